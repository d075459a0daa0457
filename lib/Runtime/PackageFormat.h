// The header that stands before a package's fields.

#pragma once

#include <string>

namespace rocmlir {

constexpr size_t packageHeaderBytes = 40;

/// Overwrites the start of `bytes` with the header that fits the rest.
void sealPackage(std::string &bytes);

} // namespace rocmlir
