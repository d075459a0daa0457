// One kernel in the migraphx dialect. It holds shapes, types and scalars but no
// names or weights, so equal layers give equal text.
//
// Only memory and the operands of dots are ever floats of 16 bits; all arithmetic is written in
// f32.

#pragma once

#include "Padding.h"

#include "Precision.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"

namespace rocmlir::model {

/// A value as it lies in memory, row-major.
struct Storage {
  Value value;
  Type type;

  auto operator<=>(const Storage &) const = default;
};

struct Subgraph {
  /// Such as "gemm_384x2304x768". Different kernels may share one.
  std::string name;
  /// Names an ONNX node that it computes.
  std::string label;
  /// The inputs, then any sums of the result, and last the result.
  std::vector<Storage> arguments;
  mlir::OwningOpRef<mlir::ModuleOp> module;
  /// The symbols that it takes, in their order.
  std::vector<int> symbols;

  void makeKernel(const std::string &uniqueName, const ModelOptions &options);
  std::string print() const;
};

/// `root` is one of the stored values.
Subgraph writeSubgraph(mlir::MLIRContext &context, TensorGraph &graph, Value root,
                       const Formats &formats, const Packing *packing);

} // namespace rocmlir::model
