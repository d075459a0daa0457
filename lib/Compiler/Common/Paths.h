// Questions about a kernel in the form that rock-normalize leaves.

#pragma once

#include "Views.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/MapVector.h"

namespace rocmlir {

/// The rock.gridwise_gemm or rock.gridwise_attention of `kernel`, or null.
mlir::Operation *findProduct(mlir::func::FuncOp kernel);

/// How a value that is computed from a product, element by element, lines up with it.
struct Path {
  /// The product's result, or the raw scores.
  mlir::Value root;
  /// From the root's coordinates to the value's.
  View view;
  /// Set after a reduction: the value is then only one share, to be combined with the others.
  std::optional<mlir::rock::ReduceMethod> share;
  /// The first op that would go wrong on partial sums of the root, or null.
  mlir::Operation *nonlinear = nullptr;
  /// The value needs both columns of a pair of neighbours. It lines up with the even one, or has an
  /// element for each. An operand whose view differs from its op's lines up with the other one.
  bool usesPairs = false;
};
using Paths = llvm::MapVector<mlir::Value, Path>;

/// The paths from the results and the scores of the kernel's product. This is the test of whether
/// a kernel can be fused: it fails, saying why, if one thread cannot compute an output from the
/// element of the product that it holds, or in a GEMM from two neighbouring columns.
mlir::FailureOr<Paths> tracePaths(mlir::func::FuncOp kernel);

/// A short reduction of an input, of which an epilogue needs one result for each row.
struct RowReduction {
  mlir::Value result;
  /// From the product's coordinates to the result's.
  View view;
};
/// Those that the values on `paths` use through views and elementwise ops, once for each view.
std::vector<RowReduction> findRowReductions(const Paths &paths);

/// How far apart the columns lie that the first op to combine two of a GEMM's takes: 1 if they
/// alternate, half the width for two halves. 0 if no op does, or in no such pattern.
int64_t findPairDistance(mlir::func::FuncOp kernel);

/// A read of memory on which a value depends.
struct Read {
  mlir::rock::InputOp input;
  /// Its one coordinate is the flat offset.
  View view;
};
/// The reads behind `value` at `position`, not counting those behind a product or a reduction.
/// Behind a gather a read's view is a guess, good for costs and never for a proof.
std::vector<Read> findReads(mlir::Value value, const View &position);

/// The longest aligned runs, up to `limit`, that variable `id` of `view` makes in memory. With
/// `mayRepeat` a run may repeat elements, as unpacked nibbles do.
int64_t findRun(const View &view, unsigned id, int64_t limit, int64_t alignment,
                bool mayRepeat = false);

/// Whether `output` writes every element of its buffer, so that a prefill wipes nothing else.
bool coversBuffer(mlir::rock::OutputOp output);

/// Whether `value` is memory seen through views alone, so that it can be copied as it is.
bool isPlainRead(mlir::Value value);
/// Whether fused ops may make subnormals in `value`, or it is an argument that asks to keep its
/// own.
bool needsSubnormals(mlir::Value value);
/// Whether a gather lies anywhere behind `value`.
bool isGathered(mlir::Value value);

/// Whether the kernel is normalised, and not yet lowered.
bool isGraph(mlir::func::FuncOp kernel);

} // namespace rocmlir
