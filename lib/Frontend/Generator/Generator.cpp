// The module, the function's attributes, and the fusions around any root op.

#include "Generator.h"

#include "ConvolutionFlags.h"

#include "mlir/Rock/GraphOps.h"
#include "mlir/Rock/KernelAttrs.h"
#include "rocmlir/Core/Target.h"
#include "rocmlir/Support/Try.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/Verifier.h"

#include <numeric>

using namespace mlir;
using namespace rocmlir;

SmallVector<int64_t> rocmlir::scatteredIndices(int64_t count, int64_t range) {
  int64_t stride = range * 5 / 8 + 1;
  while (std::gcd(stride, range) != 1)
    ++stride;
  return llvm::map_to_vector(llvm::seq(count), [&](int64_t i) { return (i + 1) * stride % range; });
}

Matrices Generator::input(int64_t batch, int64_t rows, int64_t columns, bool transposed,
                          StringRef type) {
  return {
      builder.matrices(Section::Inputs, batch, rows, columns, transposed, builder.typeNamed(type)),
      transposed};
}

Value Generator::logical(Matrices matrices) {
  return builder.transposeIf(matrices.transposed, matrices.stored);
}

Matrices Generator::convertTo(StringRef name, Matrices matrices) {
  if (Type type = builder.typeNamed(name); type != getElementType(matrices.stored))
    matrices.stored = builder.convertToNew(matrices.stored, type);
  return matrices;
}

Value Generator::applySteps(Value value, ArrayRef<std::string> steps, OperandMaker makeOperand,
                            bool isEpilogue) {
  auto newArgument = [&](ArrayRef<int64_t> shape, Type type) {
    return builder.argument(Section::FusedInputs, shape, type);
  };
  Result<Value> result =
      applyFusionSteps(builder, value, steps, makeOperand ? makeOperand : newArgument, isEpilogue);
  if (!result && !failure)
    failure = result.failure();
  return result ? *result : value;
}

Matrices Generator::withPrologue(Matrices matrices, ArrayRef<std::string> steps) {
  return steps.empty() ? matrices : Matrices{applySteps(logical(matrices), steps, nullptr)};
}

bool Generator::hasEpilogue() const {
  return !problem.epilogue.empty() || !problem.reduce.empty() || problem.scales == "tensor" ||
         problem.scales == "row";
}

Matrices Generator::destination(int64_t batch, int64_t rows, int64_t columns, bool transposed) {
  Type type = builder.typeNamed(problem.outType);
  if (hasEpilogue())
    return {builder.alloc({batch, rows, columns}, type)};
  return {builder.matrices(Section::Output, batch, rows, columns, transposed, type), transposed};
}

void Generator::finish(Value result, bool transposed) {
  if (hasEpilogue())
    finish(result, nullptr, [&](ArrayRef<int64_t> shape, Type type) {
      return logical(
          {builder.matrices(Section::Output, shape[0], shape[1], shape[2], transposed, type),
           transposed});
    });
}

void Generator::finish(Value result, OperandMaker makeOperand, OperandMaker makeOutput) {
  if (problem.storeMethod != "set")
    failure = fail("-store-method atomic_add allows nothing after the product");
  result = applySteps(result, problem.epilogue, makeOperand, /*isEpilogue=*/true);

  auto [name, axisText] = StringRef(problem.reduce).split(':');
  std::optional<rock::ReduceMethod> method = rock::symbolizeReduceMethod(name);
  unsigned axis = 0;
  if (!problem.reduce.empty() && (!method || axisText.getAsInteger(10, axis) || axis > 2)) {
    failure = fail("-reduce: '", problem.reduce, "' is not sum:AXIS or max:AXIS, with an axis of ",
                   "0, 1 or 2");
    return;
  }

  SmallVector<int64_t> shape(getShape(result));
  if (method)
    shape[axis] = 1;
  Value output = makeOutput(shape, getElementType(result));
  if (method)
    rock::ReduceOp::create(builder, *method, result, output, axis);
  else
    memref::CopyOp::create(builder, result, output);
}

void Generator::buildRegion(Region &region, MutableOperandRange otherIns, MemRefType raw,
                            RegionBuilder build) {
  OpBuilder::InsertionGuard guard(builder);
  Block *block = builder.createBlock(&region, {}, raw, builder.getLoc());
  Value result = build(block->getArgument(0), [&](ArrayRef<int64_t> shape, Type type) -> Value {
    Value operand = builder.argument(regionSection, shape, type);
    otherIns.append(operand);
    return block->addArgument(operand.getType(), builder.getLoc());
  });
  if (block->empty())
    return block->erase();
  memref::CopyOp::create(builder, result, block->addArgument(result.getType(), builder.getLoc()));
  rock::YieldOp::create(builder);
}

static rock::GemmFeatures chooseFeatures(const Problem &problem, const Chip &chip) {
  auto features = rock::GemmFeatures::none;
  auto bit = [](StringRef name) {
    return rock::symbolizeGemmFeatures(name).value_or(rock::GemmFeatures::none);
  };
  for (StringRef name : chip.features)
    features = features | bit(name);
  for (const auto &[name, setting] : problem.features)
    if (setting == "on" || setting == "off")
      features = bitEnumSet(features, bit(name), setting == "on");
  return features;
}

static void setKernelAttributes(func::FuncOp function, const Problem &problem) {
  Builder builder(function.getContext());
  function->setAttr(rock::kernelAttrName, builder.getUnitAttr());
  function->setAttr(rock::moduleArchAttrName, builder.getStringAttr(problem.arch));
  if (problem.numCU)
    function->setAttr(rock::numCUAttrName, builder.getI32IntegerAttr(problem.numCU));
  if (problem.numChiplets)
    function->setAttr(rock::numChipletsAttrName, builder.getI32IntegerAttr(problem.numChiplets));
  if (problem.parts)
    function->setAttr(rock::partsAttrName, builder.getI64IntegerAttr(problem.parts));
  if (!problem.disableSplitKForTuning)
    function->setAttr(rock::enableSplitKAttrName, builder.getUnitAttr());
  if (problem.scheduleVersion != Problem().scheduleVersion)
    function->setAttr(rock::scheduleVersionAttrName,
                      builder.getAttr<rock::ScheduleVersionAttr>(problem.scheduleVersion));
}

Result<OwningOpRef<ModuleOp>> rocmlir::generateProblem(MLIRContext &context, const Problem &given) {
  Result<Problem> problem = resolveProblem(given);
  ROCMLIR_TRY(problem);
  context.loadDialect<rock::RockDialect, func::FuncDialect, linalg::LinalgDialect>();
  ImplicitLocOpBuilder builder(NameLoc::get(StringAttr::get(&context, problem->kernelName)),
                               &context);
  OwningOpRef<ModuleOp> module = ModuleOp::create(builder.getLoc());
  module.get()->setAttr(rock::moduleArchAttrName, builder.getStringAttr(problem->arch));
  builder.setInsertionPointToEnd(module->getBody());
  auto function =
      func::FuncOp::create(builder, problem->kernelName, builder.getFunctionType({}, {}));
  setKernelAttributes(function, *problem);

  Result<OpenProblem> open = openSizes(*problem);
  ROCMLIR_TRY(open);
  if (!open->sizes.empty())
    open->sizes.write(function);
  Generator generator(*open, *problem, function);
  Operation *root = problem->operation == "gemm"        ? generator.buildGemm()
                    : isConvolution(*problem)           ? generator.buildConvolution()
                    : problem->operation == "gemm_gemm" ? generator.buildGemmGemm()
                                                        : generator.buildAttention();
  if (generator.failure)
    return *generator.failure;
  root->setAttr("features", builder.getAttr<rock::GemmFeaturesAttr>(
                                chooseFeatures(*problem, *parseTarget(problem->arch)->chip)));
  if (!isConvolution(*problem))
    root->setAttr("storeMethod", builder.getAttr<rock::StoreMethodAttr>(
                                     *rock::symbolizeStoreMethod(problem->storeMethod)));
  if (!problem->perfConfig.empty())
    root->setAttr(rock::perfConfigAttrName, builder.getStringAttr(problem->perfConfig));

  // The ops' verifiers own the rules for types.
  std::string message;
  ScopedDiagnosticHandler handler(&context, [&](Diagnostic &error) { message = error.str(); });
  if (failed(verify(*module)) || failed(rock::Sizes::read(function)))
    return fail(message);
  return module;
}
