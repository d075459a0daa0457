// The header that stands before a package's fields.

#pragma once

#include <cstdint>
#include <string>

namespace rocmlir {

constexpr size_t packageVersionOffset = 16, packageHeaderBytes = 40;

constexpr uint64_t currentPackageVersion = 4;

/// Overwrites the start of `bytes` with the header that fits the rest.
void sealPackage(std::string &bytes, uint64_t version = currentPackageVersion);

} // namespace rocmlir
