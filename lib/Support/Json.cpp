#include "rocmlir/Support/Json.h"

std::string rocmlir::formatJson(const Json &document, bool isIndented) {
  return document.dump(isIndented ? 2 : -1, ' ', /*ensure_ascii=*/false,
                       Json::error_handler_t::replace) +
         "\n";
}
