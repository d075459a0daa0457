// What the interpreters of the two dialects have in common.

#pragma once

#include "Sums.h"
#include "rocmlir/Support/Try.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace rocmlir::reference {

/// A buffer of the kernel, or an intermediate.
struct Storage {
  Numbers data;
  /// The rest is set only for the kernel's buffers.
  const ElementType *type = nullptr;
  std::vector<bool> written;

  void write(int64_t offset, Number number);
};

struct Environment {
  std::vector<Storage> buffers;
  MatrixUnit matrixUnit;
  /// Makes attention write, in place of results, marks that show where each one ends up.
  bool marksOnly = false;
};

/// The mark of an attention result's element: positive for the output, negative for the
/// log-sum-exp, and small enough to pass through any conversion.
inline constexpr double markStep = 0x1p-40;

Status interpretRock(mlir::func::FuncOp function, Environment &environment);
Status interpretMigraphx(mlir::func::FuncOp function, Environment &environment);

/// An op of the arith or math dialect on scalars.
Result<ScalarFunction> getScalarFunction(mlir::Operation *op);
/// A float function by its name in the math dialect, or by MIGraphX's if it has only that.
std::optional<ScalarFunction> findFloatFunction(llvm::StringRef name);

/// Of a scalar, memref or migraphx type. `index` is i64.
Result<const ElementType *> getElementType(mlir::Type type);
/// The elements of a scalar or dense constant, or one element for a splat.
Result<Numbers> readConstant(mlir::Attribute attribute);
/// The kernel that `call` launches. Null for any other callee, and for a call within a kernel.
mlir::func::FuncOp findKernel(mlir::func::CallOp call);
Failure refuse(mlir::Operation *op);

} // namespace rocmlir::reference
