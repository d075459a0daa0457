// What front ends and the compiler agree on about reductions beside a GEMM.

#pragma once

#include "llvm/ADT/StringRef.h"

namespace mlir::rock {

/// On a GEMM kernel: it uses no atomic addition, so its results never vary and need no prefill.
/// Its sums must then be over short runs of columns.
inline constexpr llvm::StringLiteral reproducibleAttrName = "rock.reproducible";

/// The most numbers of an input that an epilogue reduces for each row. Each tile does so anew.
inline constexpr int64_t longestRowReduction = 256;

} // namespace mlir::rock
