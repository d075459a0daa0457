#pragma once

#include "llvm/ADT/APFloat.h"

#include <cmath>

namespace rocmlir {

/// LLVM's own conversion turns the NaN of E8M0, which has no mantissa, into infinity.
inline double toDouble(const llvm::APFloat &number) {
  return number.isNaN() ? NAN : number.convertToDouble();
}

} // namespace rocmlir
