#pragma once

#include "llvm/ADT/StringRef.h"

namespace rocmlir {

/// On a rock.gridwise_gemm whose operands are each `values * (scales * bias)`, seen through views
/// and conversions: the product of the two biases, by which the result is divided. A bias is a
/// power of two that lifts the least operand clear of the subnormals.
inline constexpr llvm::StringLiteral scaleBiasAttrName = "rock.scale_bias";

} // namespace rocmlir
