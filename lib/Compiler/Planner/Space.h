// What the lists of each recipe's perf_configs share.

#pragma once

#include "PlanSteps.h"

namespace rocmlir {

using ConfigVisitor = llvm::function_ref<void(const PerfConfig &)>;

/// The sizes up to the first that covers `extent`, and at least up to `least`.
llvm::ArrayRef<int64_t> upTo(llvm::ArrayRef<int64_t> sizes, int64_t extent, int64_t least = 0);
bool isAsync(const AtomChoice &choice);
bool mayBypassLds(const KernelProblem &problem, const PerfConfig &config);
/// Adds every in-order matrix instruction, schedule and prefetch to `config`.
void forEachPipeline(const KernelProblem &problem, PerfConfig config, ConfigVisitor visit);

/// Configs with only a tile and a split, the most promising first.
std::vector<PerfConfig> listGemmTiles(const KernelProblem &problem);
/// The configs with the tile and the split of `config`.
void forEachGemmVariant(const KernelProblem &problem, PerfConfig config, ConfigVisitor visit);

void forEachAttentionConfig(const KernelProblem &problem, ConfigVisitor visit);

} // namespace rocmlir
