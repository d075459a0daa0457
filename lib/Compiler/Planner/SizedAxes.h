// Which digits of a kernel's axes have a length that is known only at run time.
//
// A length's factors tell which sizes an axis holds, but not their order. That shows in the
// buffers: each of their axes that is not fixed must be read along exactly one digit.

#pragma once

#include "lib/Compiler/Common/Paths.h"
#include "lib/Compiler/Common/RealLengths.h"

namespace rocmlir {

struct SizedAxes {
  /// Of the result. In attention the batch is that of the queries.
  SizedAxis batch, rows, columns;
  /// What the first product sums over, and attention's keys. Neither has outer digits.
  SizedAxis depth, keys;
};

/// Fails, saying why, if a view mixes a run-time axis with others.
mlir::FailureOr<SizedAxes> findSizedAxes(mlir::func::FuncOp kernel, const Paths &paths,
                                         const mlir::rock::Sizes &sizes);

} // namespace rocmlir
