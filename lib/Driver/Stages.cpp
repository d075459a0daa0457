#include "rocmlir/Driver/Stages.h"

#include "rocmlir/Driver/HostPipelines.h"
#include "rocmlir/Frontend/Bufferize.h"
#include "rocmlir/Frontend/MigraphxToRock.h"

#include "rocmlir/Frontend/RunTimeSizes.h"

using namespace mlir;
using namespace rocmlir;

template <typename Stages>
using StageName = std::pair<StringRef, bool Stages::*>;

template <typename Stages>
static Result<Stages> parseStages(StringRef list, const char *side,
                                  ArrayRef<StageName<Stages>> names, Stages full) {
  Stages stages;
  for (StringRef item : llvm::split(list, ',')) {
    StringRef name = item.trim();
    auto known = llvm::find_if(names, [&](const auto &stage) { return stage.first == name; });
    if (known != names.end())
      stages.*known->second = true;
    else if (name == "full")
      stages = full;
    else if (name == "partition")
      return fail("the stage 'partition' is for TOSA, which is not supported; use rocmlir-gen "
                  "--clone-harness");
    else if (!name.empty())
      return fail("unknown ", side, " stage '", name.str(), "'; the stages are ",
                  llvm::join(llvm::make_first_range(names), ", "), " and full");
  }
  return stages;
}

Result<KernelStages> rocmlir::parseKernelStages(StringRef list) {
  using S = KernelStages;
  Result<S> stages = parseStages<S>(list, "kernel",
                                    {{"migraphx", &S::migraphx},
                                     {"migraphx-linalg", &S::migraphx},
                                     {"highlevel", &S::highlevel},
                                     {"applicability", &S::applicability},
                                     {"gpu", &S::gpu},
                                     {"rocdl", &S::rocdl},
                                     {"binary", &S::binary}},
                                    {.gpu = true, .binary = true});
  if (stages && stages->applicability && *stages != S{.applicability = true})
    return fail("'applicability' must be the only kernel stage");
  return stages;
}

Result<HostStages> rocmlir::parseHostStages(StringRef list) {
  using S = HostStages;
  return parseStages<S>(list, "host",
                        {{"migraphx", &S::migraphx},
                         {"migraphx-linalg", &S::migraphx},
                         {"highlevel", &S::highlevel},
                         {"mhal", &S::mhal},
                         {"xmodel", &S::mhal},
                         {"runner", &S::runner}},
                        {true, true, true, true});
}

void rocmlir::buildFrontStages(OpPassManager &pm, KernelStages kernel, HostStages host) {
  if (kernel.applicability || kernel.gpu)
    pm.addPass(createCloseShapesPass());
  if (kernel.migraphx)
    buildMigraphxPipeline(pm, FunctionKind::Kernel);
  if (host.migraphx)
    buildMigraphxPipeline(pm, FunctionKind::Host);
  // Either side bufferises both, since calls cross between them and older scripts expect it.
  if (host.highlevel)
    buildHostHighlevelPipeline(pm);
  else if (kernel.highlevel)
    buildBufferizePipeline(pm);
}

void rocmlir::buildKernelStages(OpPassManager &pm, KernelStages stages,
                                const CompileOptions &options) {
  if (stages.gpu && stages.binary)
    return buildWholePipeline(pm, options);
  if (stages.applicability)
    buildApplicabilityPipeline(pm, options);
  if (stages.gpu)
    buildGpuPipeline(pm, options);
  if (stages.rocdl || stages.binary)
    buildLowLevelPipeline(pm);
  if (stages.binary)
    buildBinaryPipeline(pm, options);
}

void rocmlir::buildHostStages(OpPassManager &pm, HostStages stages, StringRef chip) {
  if (stages.runner)
    buildRunnerPipeline(pm, chip);
  else if (stages.mhal)
    buildAttachPipeline(pm, chip);
}
