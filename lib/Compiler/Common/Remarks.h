// What the compiler says of its choices, as MLIR's remarks. They cost nothing unless the context
// has a remark engine, as under `rocmlir-driver --explain`.

#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/Remarks.h"

namespace rocmlir {

inline mlir::remark::RemarkOpts describeRemark(mlir::func::FuncOp kernel, llvm::StringRef topic) {
  return mlir::remark::RemarkOpts::name(topic).category("rock").function(kernel.getName());
}

/// Something that was chosen.
template <typename... Arguments>
void remarkChoice(mlir::func::FuncOp kernel, llvm::StringRef topic, const char *format,
                  Arguments... arguments) {
  mlir::remark::analysis(kernel.getLoc(), describeRemark(kernel, topic))
      << mlir::remark::add(format, arguments...);
}

/// Something that takes a slower way, and why.
template <typename... Arguments>
void remarkFallback(mlir::func::FuncOp kernel, llvm::StringRef topic, const char *format,
                    Arguments... arguments) {
  mlir::remark::missed(kernel.getLoc(), describeRemark(kernel, topic))
      << mlir::remark::add(format, arguments...);
}

} // namespace rocmlir
