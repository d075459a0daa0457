// The migraphx dialect. A verified op has static, positive lengths that agree with its attributes;
// strides are never compared.

#pragma once

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "mlir/MIGraphX/MIGraphXDialect.h.inc"

#define GET_TYPEDEF_CLASSES
#include "mlir/MIGraphX/MIGraphXTypes.h.inc"

#define GET_OP_CLASSES
#include "mlir/MIGraphX/MIGraphXOps.h.inc"

namespace mlir::migraphx {

/// No value has more elements or spans more, so index arithmetic on a product fits 64 bits.
constexpr int64_t maxElements = int64_t(1) << 40;
/// The same where lengths stand in for run-time sizes.
constexpr int64_t maxStandInElements = int64_t(1) << 52;

inline MIXRShapedType getShapedType(Value value) { return cast<MIXRShapedType>(value.getType()); }

/// The entries of a verified list attribute.
SmallVector<int64_t> getIntegers(ArrayAttr list);

/// Negative axes count from the end.
inline int64_t wrapAxis(int64_t axis, int64_t rank) { return axis < 0 ? axis + rank : axis; }

/// Fails unless the lengths are static, positive and within `maxElements`, and the elements are
/// numbers.
LogicalResult verifyShapedType(MIXRShapedType type, Operation *function,
                               function_ref<InFlightDiagnostic()> emitError);

/// Whether a length of `op` is `?`. Such an op is verified once its sizes have stand-ins.
bool hasOpenShape(Operation *op);

} // namespace mlir::migraphx
