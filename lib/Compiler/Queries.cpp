#include "rocmlir/Compiler/Queries.h"

#include "Describe.h"

#include "KernelSize.h"
#include "Passes.h"

#include "lib/Compiler/Common/KernelInfo.h"
#include "lib/Compiler/Common/Steps.h"
#include "lib/Compiler/Planner/Plan.h"

using namespace mlir;
using namespace rocmlir;

namespace {

FailureOr<func::FuncOp> findOnlyKernel(ModuleOp module) {
  SmallVector<func::FuncOp> kernels = rock::findKernels(module);
  if (kernels.size() != 1)
    return emitError(module.getLoc())
           << "tuning needs a module with one kernel, and this has " << kernels.size();
  return kernels.front();
}

} // namespace

FailureOr<Description> rocmlir::describe(ModuleOp module) {
  OwningOpRef<ModuleOp> copy = module.clone();
  FailureOr<func::FuncOp> kernel = findOnlyKernel(*copy);
  if (failed(kernel))
    return failure();
  Operation *product = rock::findRootOp(*kernel);
  std::string arch = rock::lookupArch(product ? product : *kernel).value_or("").trim().str();
  module.getContext()->loadDialect<rock::RockDialect, arith::ArithDialect, math::MathDialect>();
  (*kernel)->setAttr(rock::archAttrName, StringAttr::get(module.getContext(), arch));
  FailureOr<KernelProblem> problem;
  auto analyse = [&] {
    if (failed(checkAndNormalize(*kernel)) || failed(splitKernel(*kernel, /*mayChoose=*/false)))
      return failure();
    kernel = rock::findKernels(*copy).front();
    return LogicalResult(problem = describeProblem(*kernel));
  };
  if (failed(runWithStackFor(*kernel, analyse)))
    return failure();
  auto spelling = (*kernel)->getAttrOfType<StringAttr>(problemAttrName);
  return Description{*problem, arch,
                     spelling ? spelling.str()
                              : llvm::formatv("-rows {} -columns {}", problem->m, problem->n).str(),
                     PartsPlanner(*kernel, *problem)};
}

FailureOr<std::vector<std::string>> rocmlir::listTuningSpace(ModuleOp module, TuningSpace space) {
  FailureOr<Description> description = describe(module);
  if (failed(description))
    return failure();
  const size_t limits[] = {24, 200, SIZE_MAX};
  std::vector<std::string> configs;
  for (const PerfConfig &config : rankConfigs(description->problem, limits[int(space)]))
    configs.push_back(spell(config));
  if (configs.empty())
    return emitError(module.getLoc(), "no perf_config is applicable to this kernel");
  return configs;
}

FailureOr<std::string> rocmlir::getTuningKey(ModuleOp module) {
  FailureOr<Description> description = describe(module);
  if (failed(description))
    return failure();
  const KernelProblem &problem = description->problem;
  // Only the normalised kernel shows this. V then has no layout of its own.
  if (std::string &text = description->spelling; problem.valuesStartKeys && problem.hasSoftmax) {
    auto [before, after] = StringRef(text).split("-transV true");
    text = (before + (after.empty() ? "" : "-transV false") + after + " -shared-kv true").str();
  }
  // A winner that splits K must not reach a kernel whose fusions forbid that.
  StringRef splitK = problem.recipe == Recipe::Gemm && problem.fusionsForbidSplitK
                         ? " -fusible_split_k false"
                         : "";
  return llvm::formatv("{}\t{}\t{}\t{}{}", description->arch, problem.computeUnits,
                       problem.chiplets, description->spelling, splitK)
      .str();
}

bool rocmlir::isFusible(ModuleOp module, StringRef perfConfig) {
  ScopedDiagnosticHandler silence(module.getContext(), [](Diagnostic &) { return success(); });
  FailureOr<Description> description = describe(module);
  Result<PerfConfig> config = parsePerfConfig(perfConfig);
  // Only a GEMM is ever split by its config.
  return succeeded(description) && config &&
         (config->splitK == 1 || config->recipe != Recipe::Gemm ||
          description->problem.recipe == Recipe::Rows ||
          description->problem.splitKObstacle.empty());
}

LogicalResult rocmlir::setPerfConfig(ModuleOp module, StringRef perfConfig) {
  FailureOr<func::FuncOp> kernel = findOnlyKernel(module);
  if (failed(kernel))
    return failure();
  if (Result<PerfConfig> config = parsePerfConfig(perfConfig); !config)
    return emitError(kernel->getLoc(), config.message());
  attachPerfConfig(*kernel, perfConfig);
  return success();
}
