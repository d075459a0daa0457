// What the recipes share.

#pragma once

#include "Materializer.h"
#include "Recipes.h"

namespace rocmlir {

struct RecipeContext {
  mlir::func::FuncOp kernel;
  const KernelProblem &problem;
  const Plan &plan;
  const Paths &paths;
};

void buildGemm(TileBuilder &builder, const RecipeContext &context, mlir::rock::GridwiseGemmOp op);
void buildAttention(TileBuilder &builder, const RecipeContext &context,
                    mlir::rock::GridwiseAttentionOp op);
void buildRows(TileBuilder &builder, const RecipeContext &context);

/// A number for this workgroup such that neighbouring numbers run on one chiplet, and so share its
/// cache. Hardware deals workgroups out to the chiplets in turn.
Expr getChipletLocalId(TileBuilder &builder, const RecipeContext &context);

/// The digits of `id` in `shape`, each as a symbol of its own.
std::vector<Expr> splitId(TileBuilder &builder, const Expr &id, llvm::ArrayRef<int64_t> shape);

/// One element of a list of i32, which all threads share.
mlir::Value readUniform(TileBuilder &builder, const RecipeContext &context, mlir::Value list,
                        const Expr &index);

/// The point (batch, row, column) of `value`, valid inside it.
View pointIn(mlir::Value value, const Expr &batch, const Expr &row, const Expr &column);

} // namespace rocmlir
