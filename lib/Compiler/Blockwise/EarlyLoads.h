// Lets an epilogue's loads run during the product, in registers that the product leaves free.

#pragma once

#include "Recipe.h"

namespace rocmlir {

/// How many more registers a lane can have before it spills, or fewer workgroups run at once.
double countSpareRegisters(const KernelProblem &problem, const Plan &plan);

/// Moves as many of the loads that follow `beforeProduct` up to it as have room.
void loadEarly(const RecipeContext &context, mlir::Operation *beforeProduct);

} // namespace rocmlir
