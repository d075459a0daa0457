// The steps of makePlan. Each adds to a plan whose config is checked and whose threads are known.

#pragma once

#include "Plan.h"

namespace rocmlir {

using AtomChoice = KernelProblem::AtomChoice;

/// The choices that any product needs.
class ProductPlanner {
public:
  ProductPlanner(const KernelProblem &problem, const Plan &plan)
      : problem(problem), chip(*problem.chip), plan(plan), config(plan.config) {}

  /// The deepest instruction of the config's size that divides `k`, or else the shallowest.
  Result<AtomChoice> chooseAtom(llvm::ArrayRef<AtomChoice> choices, int64_t k) const;
  /// Shares `tile` out among `waves`, and cuts `k` into slices in which a lane has runs of `runK`.
  Result<ProductPlan> cut(const AtomChoice &choice, Point tile, Point waves, int64_t k,
                          int64_t runK, int64_t mostSlices) const;
  /// How a tile of `matrix` reaches LDS.
  Staging stage(const ProductPlan &product, const MatrixTraits &matrix, Point shape) const;
  /// All three, for a product that streams both operands from memory.
  Result<ProductPlan> planStreamed(Point tile, Point waves, int64_t k, const MatrixTraits &a,
                                   const MatrixTraits &b) const;
  /// Brings scales that lie along k for as many steps at once as registers and LDS have room for.
  void deepenScales(ProductPlan &product) const;
  /// The LDS of such a product.
  int64_t countLdsBytes(const ProductPlan &product) const;
  bool canReadTransposed(int bits) const;

private:
  bool suitsBypass(const AtomChoice &choice, const MatrixTraits &matrix, int64_t rowsOfWave,
                   int64_t k) const;
  Staging stageScales(const MatrixTraits &matrix, Point shape) const;
  static Staging stageScalesAtOnce(const MatrixTraits &matrix, Point shape, int64_t steps);
  Staging chooseDirectCopy(Staging staging, const MatrixTraits &matrix) const;

  const KernelProblem &problem;
  const Chip &chip;
  const Plan &plan;
  const PerfConfig &config;
};

Status planGemm(const KernelProblem &problem, Plan &plan);
Status planAttention(const KernelProblem &problem, Plan &plan);

/// Settles how the last product's result is stored.
void planStores(const KernelProblem &problem, Plan &plan);
RegisterUse countRegisters(const KernelProblem &problem, const Plan &plan);

/// The run of neighbouring elements along axis 1 that a thread holds of `layout`.
int64_t naturalRun(const Layout &layout);
/// The longest run along k that is worth giving a thread.
int64_t widestRunK(const AtomChoice &choice, int bits);
/// Whether `matrix` is packed, and a wave can load it by whole runs without the LDS's help.
bool canBypassLds(const KernelProblem &problem, const PerfConfig &config,
                  const MatrixTraits &matrix);

} // namespace rocmlir
