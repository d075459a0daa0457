#include "rocmlir/Frontend/Bufferize.h"

#include "rocmlir/Frontend/RunTimeSizes.h"

#include "mlir/Rock/RockDialect.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Pass/Pass.h"

using namespace mlir;
using namespace rocmlir;

namespace {

ParseResult refuseTosa(OpAsmParser &parser, OperationState &) {
  return parser.emitError(parser.getNameLoc(),
                          "is TOSA, and TOSA input is not supported: give the migraphx or the "
                          "rock dialect");
}

/// Takes TOSA's name, so that its ops get a better message than "dialect not found".
struct RefusedTosaDialect : Dialect {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(RefusedTosaDialect)
  explicit RefusedTosaDialect(MLIRContext *context)
      : Dialect(getDialectNamespace(), context, TypeID::get<RefusedTosaDialect>()) {}
  static constexpr StringLiteral getDialectNamespace() { return "tosa"; }
  std::optional<ParseOpHook> getParseOperationHook(StringRef) const override {
    return ParseOpHook(refuseTosa);
  }
};

struct BufferizePass : PassWrapper<BufferizePass, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(BufferizePass)
  StringRef getArgument() const override { return "rock-bufferize"; }
  StringRef getDescription() const override {
    return "Turn tensors into memrefs, and results into trailing arguments";
  }
  void getDependentDialects(DialectRegistry &registry) const override {
    registry.insert<rock::RockDialect, linalg::LinalgDialect, memref::MemRefDialect>();
  }
  void runOnOperation() override {
    if (failed(bufferize(getOperation())))
      signalPassFailure();
  }
};

} // namespace

void rocmlir::registerBufferizeDialects(DialectRegistry &registry) {
  registry.insert<rock::RockDialect, affine::AffineDialect, arith::ArithDialect,
                  bufferization::BufferizationDialect, func::FuncDialect, linalg::LinalgDialect,
                  math::MathDialect, memref::MemRefDialect, scf::SCFDialect, tensor::TensorDialect,
                  RefusedTosaDialect>();
}

void rocmlir::buildBufferizePipeline(OpPassManager &pm) {
  pm.addPass(std::make_unique<BufferizePass>());
}

void rocmlir::registerBufferizePasses() {
  PassRegistration<BufferizePass>();
  registerPass(createCloseShapesPass);
  PassPipelineRegistration<>("rock-bufferize-pipeline", "The highlevel stage for rock input",
                             buildBufferizePipeline);
}
