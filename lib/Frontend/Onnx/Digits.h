// The order of the factors in an axis. Stand-ins multiply like the real lengths, but an index of a
// batch of 2 by 3 tokens means something else than one of 3 by 2, so the order has to be followed.

#pragma once

#include "TensorGraph.h"

namespace rocmlir::model {

using Digits = std::vector<Integers>;

/// From those of its operands. Rejects operands that disagree.
Digits deriveDigits(const Symbols &symbols, const Node &node);
/// The same digits cut into the axes of `shape`, if that keeps each open one whole and in order.
std::optional<Digits> regroupDigits(const Symbols &symbols, const Digits &digits,
                                    const Integers &shape);
/// Those of all axes in one list.
Integers listDigits(const Symbols &symbols, const Digits &digits);
/// Whether only the outermost digit is open, so that the first few indices are the real ones.
bool isStraight(const Symbols &symbols, const Integers &digits);

} // namespace rocmlir::model
