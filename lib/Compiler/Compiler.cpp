#include "Passes.h"

#include "lib/Compiler/Backend/Backend.h"
#include "lib/Compiler/Common/KernelInfo.h"
#include "mlir/Rock/Encodings.h"
#include "mlir/Rock/Extents.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

#include <map>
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
  addPasses(pm,
            {"rock-normalize", "rock-plan", "rock-gridwise-to-blockwise", "rock-assign-lds",
             "rock-pipeline", "rock-lower-hand-written", "rock-allocate-lds", "rock-place-sync"});
}

void rocmlir::buildGpuPipeline(OpPassManager &pm, const CompileOptions &options) {
  buildApplicabilityPipeline(pm, options);
  addPasses(pm, {"rock-blockwise-to-threadwise", "rock-interleave", "convert-rock-to-gpu"});
}

void rocmlir::buildLowLevelPipeline(OpPassManager &pm) { addPasses(pm, {"rock-to-llvm"}); }

void rocmlir::buildBinaryPipeline(OpPassManager &pm, const CompileOptions &options) {
  pm.addPass(createBinaryPass(options));
}

static KernelArgument describeArgument(MemRefType type, DictionaryAttr attrs) {
  KernelArgument argument{spell(type.getElementType()), type.getShape().vec(),
                          rock::getSizeInBytes(type), attrs && attrs.contains(writtenAttrName)};
  Attribute prefill = attrs ? attrs.get(rock::prefillAttrName) : Attribute();
  if (!isa_and_nonnull<FloatAttr, IntegerAttr>(prefill))
    return argument;
  auto real = dyn_cast<FloatAttr>(prefill);
  double value = real ? real.getValueAsDouble()
                      : double(rock::clampToInt64(cast<IntegerAttr>(prefill).getValue()));
  uint64_t bits =
      isa<FloatType>(type.getElementType())
          ? FloatAttr::get(type.getElementType(), value).getValue().bitcastToAPInt().getZExtValue()
          : uint64_t(int64_t(value));
  for (int64_t byte = 0; byte < rock::getSizeInBytes(type.clone(ArrayRef<int64_t>{1})); ++byte)
    argument.prefill.push_back(bits >> 8 * byte);
  return argument;
}

std::vector<Kernel> rocmlir::collectKernels(ModuleOp module) {
  std::multimap<int64_t, Kernel> kernels;
  auto collect = [&](gpu::ObjectAttr object, gpu::KernelMetadataAttr entry) {
    auto text = [&](StringRef name) {
      return entry.getAttr<StringAttr>(name) ? entry.getAttr<StringAttr>(name).str() : "";
    };
    auto number = [&](StringRef name) {
      return entry.getAttr<IntegerAttr>(name)
                 ? rock::clampToInt64(entry.getAttr<IntegerAttr>(name).getValue())
                 : 0;
    };
    auto signatureAttr = entry.getAttr<TypeAttr>(signatureAttrName);
    auto signature =
        signatureAttr ? dyn_cast<FunctionType>(signatureAttr.getValue()) : FunctionType();
    Result<Target> target = parseTarget(text(rock::archAttrName));
    if (!signature || !target || !llvm::all_of(signature.getInputs(), llvm::IsaPred<MemRefType>))
      return;
    Kernel kernel{entry.getName().str(),     target->chip->name.str(), object.getObject().str(),
                  text(rock::planAttrName),  number(gridSizeAttrName), number(blockSizeAttrName),
                  number(dynamicLdsAttrName)};
    auto attrs = entry.getAttr<ArrayAttr>(argumentsAttrName);
    for (auto [index, type] : llvm::enumerate(signature.getInputs()))
      kernel.arguments.push_back(describeArgument(
          cast<MemRefType>(type),
          attrs && index < attrs.size() ? dyn_cast<DictionaryAttr>(attrs[index]) : nullptr));
    kernels.emplace(number(launchOrderAttrName), std::move(kernel));
  };
  module.walk([&](gpu::BinaryOp binary) {
    auto object = cast<gpu::ObjectAttr>(binary.getObjects()[0]);
    if (object.getKernels())
      for (gpu::KernelMetadataAttr entry : object.getKernels())
        collect(object, entry);
  });
  auto ordered = llvm::make_second_range(kernels);
  return {ordered.begin(), ordered.end()};
}

FailureOr<std::vector<Kernel>> rocmlir::compile(ModuleOp module, const CompileOptions &options) {
  PassManager pm(module.getContext());
  pm.enableVerifier(false);
  buildWholePipeline(pm, options);
  if (failed(verify(module)) || failed(pm.run(module)))
    return failure();
  return collectKernels(module);
}
