// Clang offload bundles: one file that holds a code object for each of several AMD chips.

#pragma once

#include "rocmlir/Support/Result.h"

#include <span>
#include <string_view>
#include <vector>

namespace rocmlir {

struct BundleEntry {
  /// The chip and its features, such as "gfx942" or "gfx942:sramecc+:xnack-".
  std::string target;
  std::string binary;
};

/// Also true of a compressed bundle, which readBundle refuses by name.
bool isBundle(std::string_view bytes);
std::string writeBundle(std::span<const BundleEntry> entries);
/// The AMD GPU entries; the host's is left out.
Result<std::vector<BundleEntry>> readBundle(std::string_view bytes);

/// The code object for a device such as "gfx942:sramecc+:xnack-". A feature that either side leaves
/// out matches both settings. The error names the missing chip and those that the bundle holds.
Result<std::string> chooseBundleEntry(std::string_view bytes, std::string_view target);

/// Fails if a code object was built for the opposite xnack or sramecc setting from `features`,
/// which is such as ":sramecc+:xnack-".
Status checkFeatures(std::string_view codeObject, std::string_view features);

} // namespace rocmlir
