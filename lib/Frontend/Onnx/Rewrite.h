// Rewrites that let a layer fit fewer kernels. Each keeps the model's meaning up to rounding.

#pragma once

#include "Import.h"

namespace rocmlir::model {

/// Joins a softmax that is spelt out, multiplies by reciprocals where that cannot show, moves
/// scales from Q and K to the scores, scales up what is too small to be multiplied in f16, and
/// merges projections of one value, such as Q, K and V, into one GEMM.
void optimize(ImportedModel &model, bool fp16);

using Replacements = std::map<Value, Value>;

/// Rebuilds the graph from its inputs on. `replace` sees each old node, with what the older ones
/// and the node itself have become, and returns a better value or null.
void rewrite(ImportedModel &model, llvm::function_ref<Value(Value, const Replacements &)> replace);

} // namespace rocmlir::model
