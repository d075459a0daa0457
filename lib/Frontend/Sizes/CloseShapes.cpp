// From `?` to stand-ins.

#include "Equations.h"

#include "mlir/MIGraphX/MIGraphX.h"
#include "mlir/Rock/Extents.h"
#include "mlir/Rock/GraphOps.h"
#include "mlir/Rock/KernelAttrs.h"
#include "mlir/Rock/TransformBuilder.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Verifier.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace rocmlir;
using namespace rocmlir::frontend;
using migraphx::MIXRShapedType;

namespace {

bool isOpen(Type type) {
  if (auto shaped = dyn_cast<MIXRShapedType>(type))
    return ShapedType::isDynamicShape(shaped.getShape());
  auto shaped = dyn_cast<ShapedType>(type);
  return shaped && shaped.hasRank() && !shaped.hasStaticShape();
}

class ShapeCloser {
public:
  explicit ShapeCloser(func::FuncOp function) : function(function), builder(function) {}

  LogicalResult run() {
    function.walk<WalkOrder::PreOrder>([&](Block *block) {
      llvm::append_range(values, block->getArguments());
      for (Operation &op : *block)
        llvm::append_range(values, op.getResults());
    });
    for (Value value : values)
      equations.of(value);
    if (function.walk([&](Operation *op) { return WalkResult(equations.add(op)); })
            .wasInterrupted() ||
        failed(equations.solve()) || failed(nameSizes()) || failed(chooseStandIns()))
      return failure();

    for (BlockArgument argument : function.getArguments())
      if (Value axes = findAxes(argument); axes != argument && isOpen(argument.getType()))
        function.setArgAttr(argument.getArgNumber(), rock::lengthsAttrName,
                            builder.getDenseI64ArrayAttr(getShape(axes)));
    SmallVector<Type> results;
    for (auto [type, value] :
         llvm::zip(function.getResultTypes(), function.front().back().getOperands()))
      results.push_back(close(type, value));
    for (Value value : values)
      value.setType(close(value.getType(), value));
    function.setType(builder.getFunctionType(function.front().getArgumentTypes(), results));
    if (function.walk([&](Operation *op) { return WalkResult(closeAttributes(op)); })
            .wasInterrupted())
      return failure();
    for (Value value : llvm::reverse(values))
      if (Operation *op = value.getDefiningOp();
          op && value.getType().isIndex() && op->getNumResults() == 1 && isOpTriviallyDead(op))
        op->erase();
    sizes.write(function);
    return verify(function);
  }

private:
  /// A flat argument has the axes of the view that reshapes it.
  static Value findAxes(BlockArgument argument) {
    for (Operation *user : argument.getUsers()) {
      auto view = dyn_cast<rock::TransformOp>(user);
      if (isa<memref::ExpandShapeOp, tensor::ExpandShapeOp>(user))
        return user->getResult(0);
      if (!view || view.getInput().getType().getRank() != 1)
        continue;
      for (rock::TransformAttr step : view.getTransform().getSteps())
        if (step.getKind() == rock::TransformKind::Unmerge &&
            llvm::is_sorted(step.getUpperDims()) &&
            llvm::all_of(view.getTransform().getSteps(), [](rock::TransformAttr other) {
              return other.getKind() != rock::TransformKind::AddDim || other.getParams()[0] == 1;
            }))
          return view;
    }
    return argument;
  }

  /// After the first axis that shows each, as in "arg0_1".
  LogicalResult nameSizes() {
    for (BlockArgument argument : function.getArguments()) {
      Lengths axes = equations.of(findAxes(argument));
      for (auto [axis, length] : llvm::enumerate(axes)) {
        size_t named = sizes.list.size();
        for (int unknown : equations.resolve(length).unknowns) {
          if (sizeOf.try_emplace(unknown, sizes.list.size()).second) {
            if (sizes.list.size() > named)
              return emitError(argument.getLoc())
                     << "axis " << axis << " of argument " << argument.getArgNumber()
                     << " is split into several `?`, which leaves open how long each is";
            constexpr int64_t likelyBatch = 8, likelyLength = 512;
            bool isBatch = axis + 2 < axes.size();
            sizes.list.push_back({.name = llvm::formatv("arg{}_{}", argument.getArgNumber(), axis),
                                  .likely = isBatch ? likelyBatch : likelyLength,
                                  .most = usualSizeLimit});
          }
          if (int64_t &most = sizes.list[sizeOf[unknown]].most; axis + 1 == axes.size())
            most = usualStrideLimit;
        }
      }
    }
    for (Value value : values)
      for (int unknown : equations.resolve(multiply(equations.of(value))).unknowns)
        if (!sizeOf.contains(unknown))
          return emitError(value.getLoc(), "a `?` of this result follows from no argument");
    return readWishes();
  }

  /// The function may name some of its sizes, and give their limits and likely values.
  LogicalResult readWishes() {
    Attribute given = function->getAttr(rock::sizesAttrName);
    auto wishes = dyn_cast_if_present<ArrayAttr>(given);
    for (Attribute wish : wishes ? wishes.getValue() : ArrayRef(&given, given ? 1 : 0)) {
      auto entry = dyn_cast<DictionaryAttr>(wish);
      auto name = entry ? entry.getAs<StringAttr>("name") : StringAttr();
      std::optional<int> index = name ? sizes.find(name) : std::nullopt;
      if (!index)
        return emitError(function.getLoc())
               << "each entry of " << rock::sizesAttrName << " must name one of "
               << llvm::join(llvm::map_range(sizes.list, std::mem_fn(&rock::Size::name)), ", ");
      rock::Size &size = sizes.list[*index];
      auto refuse = [&] {
        return emitError(function.getLoc()) << "the size '" << size.name << "' ";
      };
      for (NamedAttribute item : entry) {
        if (item.getName() == "name")
          continue;
        int64_t *field = StringSwitch<int64_t *>(item.getName())
                             .Case("least", &size.least)
                             .Case("likely", &size.likely)
                             .Case("most", &size.most)
                             .Case("multiple", &size.multiple)
                             .Default(nullptr);
        if (!field)
          return refuse() << "may have least, likely, most and multiple, but not "
                          << item.getName().getValue();
        auto number = dyn_cast<IntegerAttr>(item.getValue());
        if (!number || rock::clampToInt64(number.getValue()) < 1)
          return refuse() << "needs a positive integer for " << item.getName().getValue();
        *field = std::min(rock::clampToInt64(number.getValue()), int64_t(1) << 30);
      }
      size.least = llvm::alignTo(size.least, size.multiple);
      size.most = llvm::alignDown(size.most, size.multiple);
      if (size.least > size.most)
        return refuse() << "has no value that suits its least, most and multiple";
      size.likely = llvm::alignTo(std::clamp(size.likely, size.least, size.most), size.multiple);
    }
    return success();
  }

  LogicalResult chooseStandIns() {
    SmallVector<SizeProduct> products;
    SmallVector<int64_t> fixed;
    auto addProduct = [&](const Length &length) {
      Length resolved = equations.resolve(length);
      products.push_back({double(resolved.coefficient),
                          llvm::map_to_vector<2>(resolved.unknowns,
                                                 [&](int unknown) { return sizeOf[unknown]; })});
      fixed.push_back(resolved.coefficient);
    };
    for (Value value : values) {
      addProduct(multiply(equations.of(value)));
      if (auto type = dyn_cast<MIXRShapedType>(value.getType()))
        llvm::copy_if(type.getStrides(), std::back_inserter(fixed), ShapedType::isStatic);
    }
    function.walk([&](Operation *op) {
      op->getAttrDictionary().walk(
          [&](IntegerAttr number) { fixed.push_back(rock::clampToInt64(number.getValue())); });
      // The scores of two products are no value, and have at most this many elements.
      if (isa<rock::AttentionOp, rock::GemmElementwiseGemmOp>(op))
        addProduct(multiply(equations.of(op->getOperand(0))) *
                   multiply(ArrayRef(equations.of(op->getOperand(1))).take_back(2)));
    });
    bool isMigraphx = isa<MIXRShapedType>(function.getArgumentTypes().front());
    if (!fitLimits(sizes, products, isMigraphx ? migraphx::maxStandInElements : INT64_MAX / 2))
      return emitError(function.getLoc(), "the function has too many `?` in one type");
    sizes.choosePrimes(fixed);
    return success();
  }

  SmallVector<int64_t> getShape(Value value) {
    return llvm::map_to_vector(equations.of(value), [&](const Length &length) {
      Length resolved = equations.resolve(length);
      for (int unknown : resolved.unknowns)
        resolved.coefficient *= sizes.list[sizeOf[unknown]].prime;
      return resolved.coefficient;
    });
  }

  Type close(Type type, Value value) {
    auto shaped = dyn_cast<MIXRShapedType>(type);
    if (!shaped)
      return isOpen(type) ? cast<ShapedType>(type).clone(getShape(value)) : type;
    // Open strides go on from the fixed ones with no gap, the last axis first.
    SmallVector<int64_t> shape = getShape(value), strides(shaped.getStrides());
    int64_t span = 1;
    for (auto [length, stride] : llvm::zip(shape, strides))
      if (ShapedType::isStatic(stride) && length > 1)
        span = std::max(span, rock::checkedProduct({length, stride}).value_or(1));
    for (auto [length, stride] : llvm::reverse(llvm::zip_equal(shape, strides)))
      if (ShapedType::isDynamic(stride))
        stride = std::exchange(span, rock::checkedProduct({span, length}).value_or(1));
    return MIXRShapedType::get(type.getContext(), shape, strides, shaped.getElementType());
  }

  LogicalResult closeTransform(rock::TransformOp view) {
    SmallVector<int64_t> upper = getShape(view), lower = getShape(view.getInput());
    SmallVector<rock::TransformAttr> steps;
    for (rock::TransformAttr step : view.getTransform().getSteps()) {
      using enum rock::TransformKind;
      SmallVector<int64_t> params(step.getParams());
      for (auto [i, param] : llvm::enumerate(params))
        if (rock::TransformKind kind = step.getKind(); ShapedType::isDynamic(param))
          param = kind == Unmerge || kind == AddDim ? upper[step.getUpperDims()[i]]
                  : kind == Embed
                      ? 0
                      : lower[step.getLowerDims()[kind == Merge || kind == Broadcast ? i : i / 2]];
      steps.push_back(rock::makeTransformStep(builder.getContext(), step.getKind(), params,
                                              step.getUpperDims(), step.getLowerDims()));
    }
    if (failed(rock::TransformMapAttr::verify([&] { return view.emitOpError(); },
                                              view.getTransform().getMap(), steps, upper, lower)))
      return failure();
    view.setTransformAttr(rock::makeTransformMap(builder.getContext(), steps, upper, lower));
    return success();
  }

  LogicalResult closeAttributes(Operation *op) {
    if (auto view = dyn_cast<rock::TransformOp>(op))
      return closeTransform(view);
    if (auto alloc = dyn_cast<memref::AllocOp>(op))
      alloc.getDynamicSizesMutable().clear();
    if (auto alloc = dyn_cast<bufferization::AllocTensorOp>(op))
      alloc.getDynamicSizesMutable().clear();
    if (isa<tensor::EmptyOp>(op))
      op->setOperands({});
    if (isa<memref::ExpandShapeOp, tensor::ExpandShapeOp>(op)) {
      op->setOperands(op->getOperand(0));
      op->setAttr("static_output_shape", builder.getDenseI64ArrayAttr(getShape(op->getResult(0))));
    }
    for (StringRef name : {"out_lens", "dims"})
      if (op->hasAttr(name) && isa<MIXRShapedType>(op->getResultTypes().front()) &&
          !equations.resolve(multiply(equations.of(op->getResult(0)))).unknowns.empty())
        op->setAttr(name, builder.getI64ArrayAttr(getShape(op->getResult(0))));
    return success();
  }

  func::FuncOp function;
  Builder builder;
  SmallVector<Value> values;
  Equations equations;
  rock::Sizes sizes;
  /// For each free unknown, its size.
  DenseMap<int, int> sizeOf;
};

struct CloseShapesPass : PassWrapper<CloseShapesPass, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(CloseShapesPass)
  StringRef getArgument() const override { return "rock-close-shapes"; }
  StringRef getDescription() const override { return "Give each `?` of a kernel a run-time size"; }
  void runOnOperation() override {
    if (failed(closeShapes(getOperation())))
      signalPassFailure();
  }
};

} // namespace

std::unique_ptr<Pass> rocmlir::createCloseShapesPass() {
  return std::make_unique<CloseShapesPass>();
}

LogicalResult rocmlir::closeShapes(ModuleOp module) {
  for (func::FuncOp kernel : rock::findKernels(module)) {
    // A kernel that is written by hand for given blocks keeps its types.
    if (kernel.isDeclaration() || kernel->hasAttr("block_size") || !kernel.getBody().hasOneBlock())
      continue;
    if (llvm::any_of(kernel.getArgumentTypes(), isOpen) && failed(ShapeCloser(kernel).run()))
      return failure();
  }
  return success();
}
