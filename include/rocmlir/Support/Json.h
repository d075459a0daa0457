// All JSON that the tools write. The library is header-only, so the launcher still needs no LLVM.

#pragma once

#include <nlohmann/json.hpp>

namespace rocmlir {

using Json = nlohmann::ordered_json;

/// Ends with a line end. Bytes that are not UTF-8 become U+FFFD, and NaN and infinity become null.
std::string formatJson(const Json &document, bool isIndented = true);

} // namespace rocmlir
