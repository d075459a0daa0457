#include "Passes.h"

#include "lib/Compiler/Backend/Backend.h"
#include "mlir/Rock/RockDialect.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

#include <mutex>

using namespace mlir;
using namespace rocmlir;

void rocmlir::registerCompilerDialects(DialectRegistry &registry) {
  registry.insert<rock::RockDialect, arith::ArithDialect, func::FuncDialect, gpu::GPUDialect,
                  linalg::LinalgDialect, math::MathDialect, memref::MemRefDialect, scf::SCFDialect,
                  vector::VectorDialect>();
  registerBackendDialects(registry);
}

void rocmlir::registerCompilerPasses() {
  static std::once_flag once;
  std::call_once(once, [] {
    registerPasses();
    PassPipelineRegistration<>("rock-kernel-pipeline", "From a bufferized kernel to a GPU module",
                               [](OpPassManager &pm) { buildGpuPipeline(pm, {}); });
    PassPipelineRegistration<>("rock-backend-pipeline", "From a GPU module to a binary",
                               [](OpPassManager &pm) {
                                 buildLowLevelPipeline(pm);
                                 buildBinaryPipeline(pm, {});
                               });
  });
}

static void addPasses(OpPassManager &pm, ArrayRef<StringRef> flags) {
  for (StringRef flag : flags)
    pm.addPass(createPass(flag));
}

void rocmlir::buildApplicabilityPipeline(OpPassManager &pm, const CompileOptions &options) {
  pm.addPass(createAttachOptionsPass(options));
  pm.addPass(createPass("rock-normalize"));
  pm.addPass(createSplitPass(options));
  addPasses(pm, {"rock-plan", "rock-gridwise-to-blockwise", "rock-assign-lds", "rock-pipeline",
                 "rock-lower-hand-written", "rock-allocate-lds", "rock-place-sync"});
}

void rocmlir::buildGpuPipeline(OpPassManager &pm, const CompileOptions &options) {
  buildApplicabilityPipeline(pm, options);
  addPasses(pm, {"rock-blockwise-to-threadwise", "rock-interleave", "convert-rock-to-gpu"});
}

void rocmlir::buildLowLevelPipeline(OpPassManager &pm) { addPasses(pm, {"rock-to-llvm"}); }

void rocmlir::buildBinaryPipeline(OpPassManager &pm, const CompileOptions &options) {
  pm.addPass(createBinaryPass(options));
}

FailureOr<std::vector<Kernel>> rocmlir::compile(ModuleOp module, const CompileOptions &options) {
  PassManager pm(module.getContext());
  pm.enableVerifier(false);
  buildWholePipeline(pm, options);
  if (failed(verify(module)) || failed(pm.run(module)))
    return failure();
  return collectKernels(module);
}
