// Picks a few plans of which one is nearly the best at each of a grid of sample sizes.

#pragma once

#include "Describe.h"
#include "rocmlir/Compiler/Variants.h"

namespace rocmlir {

std::vector<int64_t> listOfSizes(const mlir::rock::Sizes &sizes, int64_t mlir::rock::Size::*member);

/// At most `mostPlans` that are not split, and a few that are. With one plan, that is the default
/// for the likely sizes, and rows and columns are taken to stay near those.
Variants coverSizes(const Description &description, size_t mostPlans, bool maySplit);

} // namespace rocmlir
