// What a kernel is called inside its PTX, where names are far more restricted than in MLIR.

#pragma once

#include <string>
#include <string_view>

namespace rocmlir {

/// A C identifier stays as it is, and any other byte becomes `$` and two hexadecimal digits.
/// Different names give different symbols.
inline std::string getPtxSymbol(std::string_view name) {
  bool isReserved = name == "_" || name == "WARP_SZ" || name == "function_name" ||
                    name == "inlined_at" || name.starts_with("__cuda");
  std::string symbol;
  for (unsigned char byte : name) {
    bool isLetter = (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z') || byte == '_';
    bool isDigit = byte >= '0' && byte <= '9';
    if (symbol.empty() ? isLetter && !isReserved : isLetter || isDigit)
      symbol += char(byte);
    else
      symbol += {'$', "0123456789ABCDEF"[byte >> 4], "0123456789ABCDEF"[byte & 15]};
  }
  return symbol;
}

} // namespace rocmlir
