// Arithmetic on extents and numbers that nothing has checked yet.

#pragma once

#include "llvm/ADT/APInt.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/CheckedArithmetic.h"

namespace mlir::rock {

/// Empty if the product does not fit 64 bits.
inline std::optional<int64_t> checkedProduct(llvm::ArrayRef<int64_t> factors) {
  std::optional<int64_t> product = 1;
  for (int64_t factor : factors)
    product = product ? llvm::checkedMul(*product, factor) : std::nullopt;
  return product;
}

/// The nearest to a signed number of any width, which in a file may be 0 bits or thousands.
inline int64_t clampToInt64(const llvm::APInt &number) {
  if (!number.getBitWidth())
    return 0;
  return number.trySExtValue().value_or(number.isNegative() ? INT64_MIN : INT64_MAX);
}

} // namespace mlir::rock
