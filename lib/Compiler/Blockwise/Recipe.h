// A recipe writes what a workgroup computes for one tile. Work.h says which tiles those are.

#pragma once

#include "Materializer.h"
#include "lib/Compiler/Planner/Plan.h"

namespace rocmlir {

/// On a kernel, for rock-interleave: its loop has few registers for operands that are read ahead.
inline constexpr llvm::StringLiteral shortOfRegistersAttrName = "rock.short_of_registers";

struct RecipeContext {
  mlir::func::FuncOp kernel;
  const KernelProblem &problem;
  const Plan &plan;
  const Paths &paths;
};

/// One tile of the kernel's result.
struct Work {
  Expr batch, firstRow, firstColumn;
  /// Which share of the summed axis it covers, under split K or split KV.
  Expr part;
  /// A GEMM's steps along k.
  Expr firstStep;
  int64_t steps = 0;

  /// In a grouped GEMM: the group of all the tile's rows. Without it a tile may span groups.
  struct Group {
    Expr number;
    /// How many of the tile's rows count.
    Expr rows;
    /// An i1: false for the rows that no group has, whose product is zero.
    mlir::Value exists;
  };
  std::optional<Group> group;
  /// If set, the tile was moved up towards the first row, and rows before this are another's.
  std::optional<Expr> firstOwnRow;
};

/// Takes `tile`, which holds the product's result `root` at `position`.
using ResultSink = llvm::function_ref<void(TileBuilder &builder, mlir::Value root, mlir::Value tile,
                                           const View &position)>;

using TileRecipe = void (*)(TileBuilder &builder, const RecipeContext &context, const Work &work,
                            ResultSink sink);

void buildGemm(TileBuilder &builder, const RecipeContext &context, const Work &work,
               ResultSink sink);
void buildAttention(TileBuilder &builder, const RecipeContext &context, const Work &work,
                    ResultSink sink);
/// With no product there is nothing for `sink`, and the recipe stores the outputs itself.
void buildRows(TileBuilder &builder, const RecipeContext &context, const Work &work,
               ResultSink sink);

/// One element of a list of i32, which all threads share.
mlir::Value readUniform(TileBuilder &builder, const RecipeContext &context, mlir::Value list,
                        const Expr &index);

/// The point (batch, row, column) of `value`, valid inside it.
View pointIn(mlir::Value value, const Expr &batch, const Expr &row, const Expr &column);

} // namespace rocmlir
