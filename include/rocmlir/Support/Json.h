// The little JSON that programs without LLVM write.

#pragma once

#include <string>
#include <string_view>

namespace rocmlir {

/// A string literal. Bytes that are not UTF-8 become U+FFFD.
std::string quoteJson(std::string_view text);

} // namespace rocmlir
