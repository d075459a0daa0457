// Removes rock views from host code. An op that uses one gets a dense copy, which is written back
// if the op writes it. Coordinates are worked out step by step, with no simplification.

#include "Lowering.h"

#include "mlir/Rock/GraphOps.h"
#include "mlir/Rock/KernelAttrs.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Iterators.h"

using namespace mlir;
using namespace rocmlir;
using rock::TransformKind;

namespace {

bool isRockView(Value value) {
  return isa_and_present<rock::TransformOp, rock::GatherOp>(value.getDefiningOp());
}

/// An element of real memory. The indices are always in range; `inside` is null if the element is
/// always part of the view.
struct Place {
  Value buffer;
  SmallVector<Value> indices;
  Value inside;
};

class ViewReader {
public:
  explicit ViewReader(BufferBuilder &builder) : b(builder) {}

  Value load(Value view, ValueRange indices) {
    Place place = locate(view, indices);
    Value element = memref::LoadOp::create(b, place.buffer, place.indices);
    if (!place.inside)
      return element;
    return arith::SelectOp::create(b, place.inside, element, b.constant(element.getType(), 0));
  }

  void store(Value element, Value view, ValueRange indices) {
    Place place = locate(view, indices);
    OpBuilder::InsertionGuard guard(b);
    if (place.inside)
      b.setInsertionPointToStart(scf::IfOp::create(b, place.inside, false).thenBlock());
    memref::StoreOp::create(b, element, place.buffer, place.indices);
  }

private:
  template <typename OpT>
  Value apply(Value left, int64_t right) {
    return b.createOrFold<OpT>(left, b.index(right));
  }

  Place locate(Value view, ValueRange indices) {
    Place place{view, indices, nullptr};
    while (isRockView(place.buffer)) {
      if (auto gather = place.buffer.getDefiningOp<rock::GatherOp>()) {
        int64_t axis = gather.getAxisIndex(), last = getShape(gather.getSource())[axis] - 1;
        Value index = b.convert(load(gather.getIndices(), place.indices), b.getIndexType());
        place.indices[axis] = apply<arith::MinSIOp>(apply<arith::MaxSIOp>(index, 0), last);
        place.buffer = gather.getSource();
        continue;
      }
      auto transform = place.buffer.getDefiningOp<rock::TransformOp>();
      place.buffer = transform.getInput();
      SmallVector<Value> upper = std::move(place.indices);
      place.indices.assign(getShape(place.buffer).size(), nullptr);
      for (rock::TransformAttr step : transform.getTransform().getSteps())
        for (auto [i, dim] : llvm::enumerate(step.getLowerDims()))
          place.indices[dim] = confine(place, step, dim, lowerCoordinate(step, i, upper));
    }
    return place;
  }

  Value confine(Place &place, rock::TransformAttr step, int64_t dim, Value coordinate) {
    if (step.getKind() != TransformKind::Pad && step.getKind() != TransformKind::Embed)
      return coordinate;
    Value inside = arith::CmpIOp::create(b, arith::CmpIPredicate::ult, coordinate,
                                         b.index(getShape(place.buffer)[dim]));
    place.inside = place.inside ? arith::AndIOp::create(b, place.inside, inside) : inside;
    return arith::SelectOp::create(b, inside, coordinate, b.index(0));
  }

  Value lowerCoordinate(rock::TransformAttr step, size_t i, ArrayRef<Value> view) {
    ArrayRef<int64_t> params = step.getParams();
    auto upper = [&](size_t n) { return view[step.getUpperDims()[n]]; };
    Value sum = b.index(0);
    switch (step.getKind()) {
    case TransformKind::PassThrough:
      return upper(i);
    case TransformKind::Pad:
      return apply<arith::SubIOp>(upper(i), params[2 * i]);
    case TransformKind::Slice:
      return apply<arith::AddIOp>(upper(i), params[2 * i]);
    case TransformKind::Embed:
      for (size_t n = 0; n < params.size(); ++n)
        sum = b.createOrFold<arith::AddIOp>(sum, apply<arith::MulIOp>(upper(n), params[n]));
      return sum;
    case TransformKind::Unmerge:
      for (size_t n = 0; n < params.size(); ++n)
        sum = b.createOrFold<arith::AddIOp>(apply<arith::MulIOp>(sum, params[n]), upper(n));
      return sum;
    case TransformKind::Merge:
      return apply<arith::RemUIOp>(
          apply<arith::DivUIOp>(upper(0), llvm::product_of(params.drop_front(i + 1))), params[i]);
    case TransformKind::Broadcast:
      return apply<arith::RemUIOp>(upper(i), params[i]);
    case TransformKind::ConstDim:
      return b.index(params[2 * i]);
    case TransformKind::AddDim:
      break;
    }
    llvm_unreachable("the step has no lower dimension");
  }

  BufferBuilder &b;
};

void copyElements(BufferBuilder &builder, Value from, Value to) {
  host::forEachIndex(builder, getShape(from), [&](ValueRange indices) {
    ViewReader reader(builder);
    reader.store(reader.load(from, indices), to, indices);
  });
}

LogicalResult removeViewsFrom(Operation *op) {
  BufferBuilder builder(op->getLoc(), op);
  if (isa<memref::ExpandShapeOp, memref::CollapseShapeOp>(op)) {
    op->getResult(0).replaceAllUsesWith(
        builder.reshape(op->getOperand(0), getShape(op->getResult(0))));
    op->erase();
    return success();
  }
  if (isa<ViewLikeOpInterface>(op) || op->hasTrait<OpTrait::IsTerminator>())
    return op->emitOpError("cannot take a rock view in host code");

  if (auto copy = dyn_cast<memref::CopyOp>(op)) {
    copyElements(builder, copy.getSource(), copy.getTarget());
    op->erase();
  } else if (auto load = dyn_cast<memref::LoadOp>(op)) {
    load.replaceAllUsesWith(ViewReader(builder).load(load.getMemRef(), load.getIndices()));
    op->erase();
  } else if (auto store = dyn_cast<memref::StoreOp>(op)) {
    ViewReader(builder).store(store.getValue(), store.getMemRef(), store.getIndices());
    op->erase();
  } else {
    for (Value view : SetVector<Value>(op->operand_begin(), op->operand_end())) {
      if (!isRockView(view))
        continue;
      builder.setInsertionPoint(op);
      Value dense = builder.alloc(getShape(view), getElementType(view));
      op->replaceUsesOfWith(view, dense);
      bool written = host::isWritten(dense);
      copyElements(builder, view, dense);
      builder.setInsertionPointAfter(op);
      if (written)
        copyElements(builder, dense, view);
      memref::DeallocOp::create(builder, dense);
    }
  }
  return success();
}

} // namespace

LogicalResult host::lowerViews(func::FuncOp function) {
  // In program order, so that a reshape has become a rock view before its users are met.
  SmallVector<Operation *> ops;
  function.walk<WalkOrder::PreOrder>([&](Operation *op) { ops.push_back(op); });
  for (Operation *op : ops)
    if (!isa<rock::TransformOp, rock::GatherOp>(op) &&
        llvm::any_of(op->getOperands(), isRockView) && failed(removeViewsFrom(op)))
      return failure();

  function.walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
    if (isa<rock::TransformOp, rock::GatherOp, arith::ConstantOp>(op) && op->use_empty())
      op->erase();
  });
  return success();
}

LogicalResult host::lowerRockOps(ModuleOp module) {
  module.getContext()->loadDialect<rock::RockDialect, linalg::LinalgDialect, scf::SCFDialect>();
  WalkResult result = module.walk([](func::FuncOp function) -> WalkResult {
    if (rock::isKernel(function))
      return success();
    lowerComputeOps(function);
    return lowerViews(function);
  });
  return failure(result.wasInterrupted());
}
