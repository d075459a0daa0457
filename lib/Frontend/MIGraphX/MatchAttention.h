// Decides how a kernel's products and reductions fit a recipe, or says why they cannot.

#pragma once

#include "Masks.h"

#include "rocmlir/Support/Result.h"

namespace rocmlir::frontend {

/// Two products with elementwise operations, and perhaps a softmax, between them.
struct Chain {
  /// The source that the results read.
  const Source *output;
  ScoreShape shape;
  int64_t headSize;
  /// Each `headsQ / headsKV` neighbouring batch entries share one entry of `keys` and `values`.
  int64_t headsQ = 1, headsKV = 1;
  Scalar queries, keys, values;

  /// The first product, and what is made of it: the input of the softmax or of the second product.
  const Source *scores;
  Scalar between;

  bool hasSoftmax = false;
  Masks masks;
  /// Null unless a result reads it.
  const Source *logSumExp = nullptr;
};

/// In the order in which they are computed.
llvm::SmallVector<const Source *> listProducts(llvm::ArrayRef<Scalar> results);

/// Gives a chain if `results` depend on two products. Rewrites them to read only what the fused
/// operation offers.
Result<std::optional<Chain>> fuseProducts(ScalarGraph &graph,
                                          llvm::MutableArrayRef<Scalar> results);

/// A sum that follows a product is accumulated in the result itself, so nothing can come after it.
/// Moves constant factors and conversions in front of it.
Scalar moveScalingBeforeSum(ScalarGraph &graph, Scalar result);

/// A kernel stores only what follows its product. Makes a result that has as many elements, but
/// does not use it, follow it through a condition that is never true.
Scalar attachToProduct(ScalarGraph &graph, Scalar result, int64_t size, const Source *product);

/// The largest n such that each n neighbouring batch entries are equal in all of `values`, which
/// pairs each expression with its positions per entry.
int64_t countSharedEntries(ScalarGraph &graph, int64_t batch,
                           llvm::ArrayRef<std::pair<Scalar, int64_t>> values);

} // namespace rocmlir::frontend
