// Rewrites that let a layer fit fewer kernels. Each keeps the model's meaning up to rounding.

#pragma once

#include "Import.h"

namespace rocmlir::model {

/// Joins a softmax that is spelt out, multiplies by reciprocals where that cannot show, moves
/// scales from Q and K to the scores, scales up what is too small to be multiplied in f16, and
/// applies the rewrites that have files of their own. `asked` is as for chooseFormats.
void optimize(ImportedModel &model, Type asked);

/// Whether an operand's last bit can change its result by a whole step.
bool isStepFunction(Value node);
/// The nodes that depend on a product of matrices, and those products.
std::set<Value> findAfterProducts(const Uses &uses);

using Replacements = std::map<Value, Value>;

/// Rebuilds the graph from its inputs on. `replace` sees each old node, with what the older ones
/// and the node itself have become, and returns a better value or null.
void rewrite(ImportedModel &model, llvm::function_ref<Value(Value, const Replacements &)> replace);

} // namespace rocmlir::model
