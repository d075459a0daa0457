// The pass: it checks signatures, lowers each chosen function, and keeps calls in step.

#include "Import.h"
#include "RockWriter.h"
#include "Scalars.h"

#include "mlir/MIGraphX/MIGraphX.h"
#include "mlir/Rock/KernelAttrs.h"
#include "mlir/Rock/LoopAttrs.h"
#include "mlir/Rock/SumAttrs.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Pass/Pass.h"

#include "rocmlir/Frontend/RunTimeSizes.h"
#include "rocmlir/Support/Try.h"

using namespace mlir;
using migraphx::MIXRShapedType;

namespace rocmlir::frontend {
namespace {

SmallVector<Type> listParameters(func::FuncOp function) {
  return llvm::to_vector_of<Type>(
      llvm::concat<const Type>(function.getArgumentTypes(), function.getResultTypes()));
}

bool usesShapedTypes(func::FuncOp function) {
  return llvm::any_of(listParameters(function), llvm::IsaPred<MIXRShapedType>);
}

bool hasGaps(Type type) {
  auto shaped = cast<MIXRShapedType>(type);
  return shaped.getSpan() != shaped.getNumElements();
}

MemRefType getBufferType(Type shaped) {
  return MemRefType::get(cast<MIXRShapedType>(shaped).getSpan(),
                         getSignlessType(getElementType(shaped)));
}

LogicalResult verifyStrides(MIXRShapedType type, bool isResult, int64_t longestSpan,
                            function_ref<InFlightDiagnostic()> emitError) {
  SmallVector<std::pair<int64_t, int64_t>> axes;
  for (auto [stride, length] : llvm::zip(type.getStrides(), type.getShape()))
    if (length > 1)
      axes.emplace_back(stride, length);
  llvm::sort(axes);
  int64_t span = 1;
  for (auto [stride, length] : axes) {
    if (stride < 0)
      return emitError() << "needs static strides of 0 or more, which " << type << " lacks";
    if (isResult && stride < span)
      return emitError() << "would write some elements of " << type << " to the same place";
    if (stride > (longestSpan - span) / (length - 1))
      return emitError() << "spans more than 2^40 elements in " << type;
    span += (length - 1) * stride;
  }
  return success();
}

MIXRShapedType atSizes(MIXRShapedType type, const rock::Sizes &sizes) {
  auto most = [&](int64_t length) { return sizes.most(length); };
  return MIXRShapedType::get(type.getContext(), llvm::map_to_vector(type.getShape(), most),
                             llvm::map_to_vector(type.getStrides(), most), type.getElementType());
}

/// A kernel sees a buffer of run-time size as dense, and `attributes` say how it really lies.
Type makeDense(Type given, const rock::Sizes &sizes, NamedAttrList &attributes) {
  auto type = cast<MIXRShapedType>(given);
  SmallVector<int64_t> order, lengths, strides;
  for (auto [axis, length, stride] : llvm::enumerate(type.getShape(), type.getStrides()))
    if (length > 1 && stride)
      order.push_back(axis);
  llvm::sort(order, [&](int64_t a, int64_t b) {
    return std::pair(sizes.most(type.getStrides()[a]), b) >
           std::pair(sizes.most(type.getStrides()[b]), a);
  });
  for (int64_t axis : order) {
    lengths.push_back(type.getShape()[axis]);
    strides.push_back(type.getStrides()[axis]);
  }
  if (llvm::all_of(llvm::concat<int64_t>(lengths, strides),
                   [&](int64_t number) { return sizes.isFixed(number); }))
    return type;
  SmallVector<int64_t> dense = computeStrides(lengths), seen(type.getRank(), 0);
  for (auto [axis, stride] : llvm::zip_equal(order, dense))
    seen[axis] = stride;
  bool hasGaps = strides != dense;
  // An axis that joins several sizes is listed as one for each, in the order of the sizes.
  for (size_t axis = 0; axis < lengths.size(); ++axis)
    if (SmallVector<int, 2> joined = sizes.factor(lengths[axis]).sizes; joined.size() > 1) {
      int64_t outer = sizes.list[joined.front()].standIn(), inner = lengths[axis] / outer;
      lengths[axis] = inner;
      lengths.insert(lengths.begin() + axis, outer);
      strides.insert(strides.begin() + axis, strides[axis] * inner);
    }
  attributes.set(rock::lengthsAttrName, DenseI64ArrayAttr::get(type.getContext(), lengths));
  if (hasGaps)
    attributes.set(rock::stridesAttrName, DenseI64ArrayAttr::get(type.getContext(), strides));
  return MIXRShapedType::get(type.getContext(), type.getShape(), seen, type.getElementType());
}

/// Returns the attributes of the buffers that the arguments and then the results become.
SmallVector<DictionaryAttr> describeBuffers(func::FuncOp function, const rock::Sizes &sizes) {
  Builder builder(function);
  unsigned inputs = function.getNumArguments();
  SmallVector<Type> types = listParameters(function);
  SmallVector<DictionaryAttr> all;
  for (auto [position, type] : llvm::enumerate(types)) {
    NamedAttrList attributes;
    if (position < inputs) {
      attributes.append(function.getArgAttrDict(position)
                            ? function.getArgAttrDict(position).getValue()
                            : ArrayRef<NamedAttribute>());
    } else {
      attributes.set("mhal.write_access", builder.getUnitAttr());
      if (Attribute packed = function.getResultAttr(position - inputs, rock::packedAttrName))
        attributes.set(rock::packedAttrName, packed);
    }
    type = makeDense(type, sizes, attributes);
    if (position < inputs)
      function.getArgument(position).setType(type);
    all.push_back(attributes.getDictionary(builder.getContext()));
  }
  function.setType(builder.getFunctionType(ArrayRef(types).take_front(inputs),
                                           ArrayRef(types).drop_front(inputs)));
  return all;
}

LogicalResult verifySignature(func::FuncOp function) {
  FailureOr<rock::Sizes> read = rock::Sizes::read(function);
  if (failed(read))
    return failure();
  const rock::Sizes &sizes = *read;
  if (!function.getBody().hasOneBlock() || !isa<func::ReturnOp>(function.front().back()) ||
      function.getNumResults() == 0)
    return function.emitError("a function of migraphx ops needs one block that returns a result");
  for (auto [position, type] : llvm::enumerate(listParameters(function))) {
    bool isResult = position >= function.getNumArguments();
    auto emitError = [&] {
      return mlir::emitError(function.getLoc())
             << (isResult ? "result " : "argument ")
             << position - (isResult ? function.getNumArguments() : 0) << " ";
    };
    auto shaped = dyn_cast<MIXRShapedType>(type);
    if (!shaped)
      return emitError() << "must be a !migraphx.shaped, not " << type;
    if (failed(migraphx::verifyShapedType(shaped, function, emitError)))
      return failure();
    if (failed(verifyStrides(atSizes(shaped, sizes), isResult,
                             sizes.empty() ? migraphx::maxElements : migraphx::maxStandInElements,
                             emitError)))
      return failure();
  }
  return success();
}

/// Whether an epilogue may be able to compute it; rock-normalize decides.
bool isShortReductionOfArgument(const Source *reduction) {
  Scalar terms = reduction->operands[0];
  return reduction->depth <= rock::longestRowReduction && terms->is(Opcode::Read) &&
         terms->source->kind == Source::Argument;
}

Status fitResultsToProduct(ScalarGraph &graph, func::FuncOp kernel, MutableArrayRef<Scalar> results,
                           const std::optional<Chain> &chain, Prefills prefills) {
  SmallVector<const Source *> products = listProducts(results);
  if (products.empty())
    return ok();
  if (products.size() > 1 && !chain)
    return fail(
        "a product can be sliced or broadcast only if all its users see the same view of it");
  for (auto [result, type] : llvm::zip(results, kernel.getResultTypes())) {
    int64_t size = cast<MIXRShapedType>(type).getNumElements();
    result = attachToProduct(graph, moveScalingBeforeSum(graph, result), size, products.back());
    for (const Source *source : listSources(result, chain ? chain->output : nullptr)) {
      if (!source->isReduction() ||
          (source != result->source && isShortReductionOfArgument(source)))
        continue;
      if (source != result->source)
        return fail("a reduction that shares a kernel with a product is summed up in a result, so "
                    "only a constant factor can follow it");
      // A launcher zeroes such a buffer from end to end.
      if (hasGaps(type))
        return fail("a reduction cannot be accumulated into a result that has gaps");
      if (source->kind == Source::Max && prefills == Prefills::OnlyZeros)
        return fail("a maximum of a product's result would have to start from minus infinity, and "
                    "the launcher can only fill in zeros");
    }
  }
  return ok();
}

/// Brings `results` to the form of a recipe, or leaves them as written, for plain loops.
FailureOr<std::optional<Chain>> chooseForm(ScalarGraph &graph, func::FuncOp kernel,
                                           SmallVector<Scalar> &results, Prefills prefills) {
  SmallVector<const Source *> products = listProducts(results);
  for (const Source *product : products)
    if (product->convolution && products.size() > 1)
      return emitError(product->loc, "a convolution cannot share a kernel with another product");

  SmallVector<Scalar> fused = results;
  Result<std::optional<Chain>> chain = fuseProducts(graph, fused);
  Status fits =
      chain ? fitResultsToProduct(graph, kernel, fused, *chain, prefills) : Status(chain.failure());
  Builder builder(kernel);
  bool isFixed = rock::Sizes::read(kernel)->empty();
  if (fits) {
    if (isFixed)
      kernel->setAttr(rock::mayLoopAttrName, builder.getUnitAttr());
    results = fused;
    return *chain;
  }
  if (!isFixed)
    return emitError(kernel.getLoc()) << fits.message() << "; plain loops would need fixed sizes";
  kernel->setAttr(rock::mustLoopAttrName, builder.getStringAttr(fits.message()));
  return std::optional<Chain>();
}

LogicalResult emitOperations(func::FuncOp function, Block *body, SymbolTable &symbols,
                             Prefills prefills) {
  ScalarGraph graph(function.getContext(), *rock::Sizes::read(function));
  FailureOr<SmallVector<Scalar>> results = importFunction(graph, function);
  if (failed(results))
    return failure();

  FunctionKind kind = rock::isKernel(function) ? FunctionKind::Kernel : FunctionKind::Host;
  FailureOr<std::optional<Chain>> chain = std::optional<Chain>();
  if (kind == FunctionKind::Kernel &&
      failed(chain = chooseForm(graph, function, *results, prefills)))
    return failure();

  RockWriter writer(graph, body, function.getLoc(), symbols, kind, *chain);
  auto destinations = body->getArguments().take_back(results->size());
  for (auto [result, type, flat] : llvm::zip(*results, function.getResultTypes(), destinations)) {
    auto shaped = cast<MIXRShapedType>(type);
    writer.store(result, Shape(shaped.getShape()), flat,
                 IndexMap::strided(shaped.getShape(), shaped.getStrides()));
  }
  return success();
}

/// For a function that only hands buffers from call to call, such as a test harness's wrapper.
LogicalResult emitCalls(func::FuncOp function, Block *body) {
  OpBuilder builder = OpBuilder::atBlockEnd(body);
  auto destinations = body->getArguments().take_back(function.getNumResults());
  OperandRange returned = function.front().back().getOperands();
  IRMapping buffers;
  buffers.map(returned, destinations);
  buffers.map(function.getArguments(), body->getArguments());

  for (Operation &op : function.front().without_terminator()) {
    auto call = dyn_cast<func::CallOp>(op);
    if (!call || !llvm::all_of(call.getResultTypes(), llvm::IsaPred<MIXRShapedType>))
      return op.emitOpError("cannot stand in a function that calls functions of migraphx ops");
    for (Value result : call.getResults())
      if (!buffers.contains(result))
        buffers.map(result,
                    memref::AllocOp::create(builder, op.getLoc(), getBufferType(result.getType())));
    SmallVector<Value> operands;
    for (Value value : llvm::concat<Value>(call.getOperands(), ValueRange(call.getResults())))
      operands.push_back(buffers.lookup(value));
    func::CallOp::create(builder, op.getLoc(), call.getCallee(), TypeRange(), operands);
  }
  for (auto [value, destination] : llvm::zip(returned, destinations))
    if (buffers.lookup(value) != destination)
      memref::CopyOp::create(builder, function.getLoc(), buffers.lookup(value), destination);
  return success();
}

LogicalResult lowerFunction(func::FuncOp function, SymbolTable &symbols, Prefills prefills) {
  OpBuilder builder(function.getContext());
  SmallVector<DictionaryAttr> attributes = describeBuffers(function, *rock::Sizes::read(function));
  Block *old = &function.front(), *body = builder.createBlock(&function.getBody());
  for (Type type : listParameters(function))
    body->addArgument(getBufferType(type), function.getLoc());
  bool calls = !old->getOps<func::CallOp>().empty();
  if (failed(calls ? emitCalls(function, body)
                   : emitOperations(function, body, symbols, prefills))) {
    body->erase();
    return failure();
  }
  func::ReturnOp::create(builder, function.getLoc());
  old->erase();

  function.removeResAttrsAttr();
  function.setType(builder.getFunctionType(body->getArgumentTypes(), {}));
  function.setAllArgAttrs(attributes);
  return success();
}

/// A caller and its callee must change their signatures together, whatever their kinds.
SetVector<func::FuncOp> selectFunctions(ModuleOp module, bool kernels) {
  SetVector<func::FuncOp> selected;
  for (auto function : module.getOps<func::FuncOp>())
    if (usesShapedTypes(function) && rock::isKernel(function) == kernels)
      selected.insert(function);
  for (size_t known = 0; std::exchange(known, selected.size()) != selected.size();)
    for (auto caller : module.getOps<func::FuncOp>())
      caller.walk([&](func::CallOp call) {
        auto callee = module.lookupSymbol<func::FuncOp>(call.getCallee());
        if (callee && usesShapedTypes(callee) &&
            (selected.contains(caller) || selected.contains(callee)))
          selected.insert_range(ArrayRef{caller, callee});
      });
  return selected;
}

void insertDialects(DialectRegistry &registry) {
  registry.insert<arith::ArithDialect, func::FuncDialect, linalg::LinalgDialect, math::MathDialect,
                  memref::MemRefDialect, migraphx::MIGraphXDialect, rock::RockDialect>();
}

struct MigraphxToRock : PassWrapper<MigraphxToRock, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(MigraphxToRock)

  MigraphxToRock() = default;
  MigraphxToRock(const MigraphxToRock &other) : PassWrapper(other) {}
  MigraphxToRock(FunctionKind kind, Prefills prefills) {
    host = kind == FunctionKind::Host;
    onlyZeros = prefills == Prefills::OnlyZeros;
  }

  StringRef getName() const override { return "MigraphxToRock"; }
  StringRef getArgument() const override { return "migraphx-to-rock"; }
  StringRef getDescription() const override { return "Lower migraphx ops to bufferised rock"; }
  void getDependentDialects(DialectRegistry &registry) const override { insertDialects(registry); }

  void runOnOperation() override {
    // A module built through the C API has never been verified.
    if (failed(verify(getOperation())) || failed(closeShapes(getOperation())))
      return signalPassFailure();
    Prefills prefills = onlyZeros ? Prefills::OnlyZeros : Prefills::Any;
    WalkResult walk = getOperation().walk([&](ModuleOp module) -> WalkResult {
      SetVector<func::FuncOp> functions = selectFunctions(module, !host);
      SymbolTable symbols(module);
      return success(
          llvm::all_of(functions, [](func::FuncOp f) { return succeeded(verifySignature(f)); }) &&
          llvm::all_of(functions, [&](func::FuncOp f) {
            return succeeded(lowerFunction(f, symbols, prefills));
          }));
    });
    if (walk.wasInterrupted())
      signalPassFailure();
  }

  Option<bool> host{*this, "host", llvm::cl::desc("Lower the functions that are not kernels")};
  Option<bool> onlyZeros{
      *this, "zero-prefills",
      llvm::cl::desc("Ask the launcher for no prefill but 0, as the C API does")};
};

} // namespace
} // namespace rocmlir::frontend

void rocmlir::registerMigraphxDialects(DialectRegistry &registry) {
  frontend::insertDialects(registry);
}

void rocmlir::registerMigraphxPasses() { PassRegistration<frontend::MigraphxToRock>(); }

void rocmlir::buildMigraphxPipeline(OpPassManager &pm, FunctionKind kind, Prefills prefills) {
  pm.addPass(std::make_unique<frontend::MigraphxToRock>(kind, prefills));
}
