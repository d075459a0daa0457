// What each op requires of its lengths.

#include "Equations.h"

#include "mlir/MIGraphX/Convolutions.h"
#include "mlir/Rock/Convolutions.h"
#include "mlir/Rock/RegionInputs.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace rocmlir::frontend {

static bool isOpen(const Length &length) { return !length.unknowns.empty(); }

static LogicalResult refuse(Operation *op) {
  return op->emitOpError("cannot pad, shift or cut an axis whose length is `?`");
}

void Equations::stretch(Operation *op, Value from, Value to, std::optional<int64_t> first) {
  Lengths source = of(from), result = of(to);
  int64_t start = std::clamp<int64_t>(first.value_or(std::ssize(result) - std::ssize(source)), 0,
                                      std::ssize(result));
  for (auto [length, stretched] : llvm::zip(source, ArrayRef(result).drop_front(start)))
    if (isOpen(length) || length.coefficient != 1)
      equate(op, length, stretched);
}

/// Up to and with the last `?`.
static Length takeLast(ArrayRef<Length> &lengths) {
  Length part;
  while (!isOpen(part))
    part = part * lengths.consume_back();
  return part;
}

/// With as many `?` on both sides, each keeps its place in the order. If the fixed lengths between
/// two of them change, either could take the factor, so other ops must say which.
void Equations::reshape(Operation *op, ArrayRef<Length> from, ArrayRef<Length> to) {
  auto takeFixed = [](ArrayRef<Length> &lengths) {
    Length part;
    while (!lengths.empty() && !isOpen(lengths.back()))
      part = part * lengths.consume_back();
    return part;
  };
  Length left, right;
  while (llvm::count_if(from, isOpen) == llvm::count_if(to, isOpen) &&
         llvm::count_if(to, isOpen) > 1) {
    left = left * takeLast(from);
    right = right * takeLast(to);
    Length before = takeFixed(from), after = takeFixed(to);
    if (before.coefficient == after.coefficient) {
      equate(op, std::exchange(left, 1), std::exchange(right, 1));
    } else {
      left = left * before;
      right = right * after;
    }
  }
  equate(op, left * multiply(from), right * multiply(to));
}

void Equations::splitBatch(Operation *op, ArrayRef<Length> from, ArrayRef<Length> to) {
  while (llvm::count_if(from, isOpen) == llvm::count_if(to, isOpen) &&
         llvm::count_if(to, isOpen) > 1)
    equate(op, takeLast(from), takeLast(to));
  equate(op, multiply(from), multiply(to));
}

LogicalResult Equations::addMigraphx(Operation *op) {
  using namespace migraphx;
  if (!op->getNumOperands())
    return success();
  Lengths in = of(op->getOperand(0)), out = of(op->getResult(0));
  auto wrap = [&](int64_t axis) {
    return std::clamp<int64_t>(wrapAxis(axis, std::ssize(in)), 0,
                               std::max<int64_t>(std::ssize(in), 1) - 1);
  };
  if (in.empty())
    return success();
  if (auto view = dyn_cast<ReshapeOp>(op)) {
    SmallVector<int64_t> dims = llvm::to_vector(getIntegers(view.getDims()));
    for (size_t axis = std::min(dims.size(), out.size()); axis-- > 0;) {
      if (dims[axis] > 0)
        equate(op, out[axis], dims[axis]);
      if (dims[axis] != 0 || (!isOpen(out[axis]) && (axis >= in.size() || !isOpen(in[axis]))))
        continue;
      // A 0 copies the input's axis, which leaves the others to share the rest.
      if (axis >= in.size())
        return op->emitOpError("has a 0 in `dims` where its input has no axis to copy");
      equate(op, in[axis], out[axis]);
      in.erase(in.begin() + axis);
      out.erase(out.begin() + axis);
    }
    reshape(op, in, out);
  } else if (auto transpose = dyn_cast<TransposeOp>(op)) {
    for (auto [axis, length] : llvm::zip(getIntegers(transpose.getPermutation()), out))
      equate(op, in[wrap(axis)], length);
  } else if (auto broadcast = dyn_cast<BroadcastOp>(op)) {
    stretch(op, broadcast.getInput(), broadcast, broadcast.getAxis());
  } else if (auto slice = dyn_cast<SliceOp>(op)) {
    for (int64_t axis : getIntegers(slice.getAxes())) {
      if (isOpen(in[wrap(axis)]))
        return refuse(op);
    }
    for (auto [length, result] : llvm::zip(in, out))
      if (isOpen(length) || isOpen(result))
        equate(op, length, result);
  } else if (auto gather = dyn_cast<GatherOp>(op)) {
    auto *axis = in.erase(in.begin() + wrap(gather.getAxisAttr().getInt()));
    Lengths indices = of(gather.getIndices());
    in.insert(axis, indices.begin(), indices.end());
    equate(op, in, out);
  } else if (auto unpack = dyn_cast<UnpackOp>(op)) {
    Length &length = in[wrap(unpack.getAxisAttr().getInt())];
    length = length * 2;
    equate(op, in, out);
  } else if (isa<ConcatOp, PadOp, ReverseOp, StepOp>(op)) {
    for (Value value : llvm::concat<Value>(op->getOperands(), ValueRange(op->getResults())))
      if (isOpen(multiply(of(value))))
        return op->emitOpError("may have no length `?`");
  } else if (isa<ReduceSumOp, ReduceProdOp, ReduceMaxOp, ReduceMinOp, ReduceMeanOp, ReduceAnyOp,
                 ReduceAllOp>(op)) {
    for (int64_t axis : getIntegers(op->getAttrOfType<ArrayAttr>("axes")))
      in[wrap(axis)] = 1;
    equate(op, in, out);
  } else if (isa<DotOp, QuantDotOp>(op)) {
    Lengths right = of(op->getOperand(1));
    if (in.size() < 2 || right.size() < 2)
      return op->emitOpError("needs operands of rank 2 or more");
    equate(op, in.back(), right.end()[-2]);
    for (auto [own, left] : llvm::drop_begin(llvm::zip(llvm::reverse(right), llvm::reverse(in)), 2))
      if (isOpen(own) || own.coefficient != 1)
        equate(op, own, left);
    in.back() = right.back();
    equate(op, in, out);
    for (auto [scale, matrix] : llvm::zip(op->getOperands().drop_front(2), op->getOperands()))
      stretch(op, scale, matrix);
  } else if (migraphx::isConvolution(op)) {
    if (out.empty() ||
        isOpen(multiply(ArrayRef(in).drop_front()) * multiply(ArrayRef(out).drop_front()) *
               multiply(of(op->getOperand(1)))))
      return op->emitOpError("may have a length `?` only for its batch");
    equate(op, in.front(), out.front());
  } else {
    for (Value operand : op->getOperands())
      stretch(op, operand, op->getResult(0));
  }
  return success();
}

LogicalResult Equations::addTransform(Operation *op) {
  auto view = cast<rock::TransformOp>(op);
  Lengths allUpper = of(view), allLower = of(view.getInput());
  for (rock::TransformAttr step : view.getTransform().getSteps()) {
    auto upper =
        llvm::map_to_vector(step.getUpperDims(), [&](int64_t dim) { return allUpper[dim]; });
    auto lower =
        llvm::map_to_vector(step.getLowerDims(), [&](int64_t dim) { return allLower[dim]; });
    ArrayRef<int64_t> params = step.getParams();
    switch (step.getKind()) {
    case rock::TransformKind::Unmerge:
    case rock::TransformKind::Merge:
      equate(op, multiply(upper), multiply(lower));
      break;
    case rock::TransformKind::AddDim:
    case rock::TransformKind::ConstDim:
      break;
    case rock::TransformKind::Embed:
      if (llvm::any_of(llvm::concat<Length>(upper, lower), isOpen))
        return op->emitOpError("cannot embed an axis whose length is `?`; use Unmerge");
      break;
    default:
      for (auto [i, length, source] : llvm::enumerate(upper, lower)) {
        bool isPad = step.getKind() == rock::TransformKind::Pad,
             isSlice = step.getKind() == rock::TransformKind::Slice;
        if ((!isOpen(length) && !isOpen(source)) ||
            (step.getKind() == rock::TransformKind::Broadcast && !isOpen(source) &&
             source.coefficient == 1))
          continue;
        if (((isPad || isSlice) && params[2 * i]) || (isPad && params[2 * i + 1]))
          return refuse(op);
        equate(op, length, source);
      }
    }
  }
  return success();
}

std::array<Length, 3> Equations::matrices(Value value, bool isTransposed) {
  Lengths lengths = of(value);
  return {lengths.size() == 3 ? lengths[0] : 1, lengths.end()[isTransposed ? -1 : -2],
          lengths.end()[isTransposed ? -2 : -1]};
}

void Equations::addRegion(Operation *op, ValueRange others, ArrayRef<Length> scores) {
  Block *block = rock::detail::getBlockUnlessTrivial(op->getRegion(0));
  if (!block)
    return;
  rock::RegionInputs inputs = rock::getRegionInputs(*block);
  for (auto [operand, argument] : llvm::zip(others, inputs.others))
    equate(op, of(operand), of(argument));
  splitBatch(op, scores, of(inputs.product));
  splitBatch(op, scores, of(block->getArguments().back()));
}

bool Equations::addProduct(Operation *op) {
  auto expect = [&](Value value, bool isTransposed, std::array<Length, 3> lengths) {
    if (value)
      equate(op, matrices(value, isTransposed), lengths);
  };
  if (auto gemm = dyn_cast<rock::GemmOp>(op)) {
    auto [batch, m, k] = matrices(gemm.getA(), gemm.getATransposed());
    auto [groups, depth, n] = matrices(gemm.getB(), gemm.getBTransposed());
    equate(op, {k, gemm.getGroupSizes() ? multiply(of(gemm.getGroupSizes())) : batch},
           {depth, groups});
    expect(gemm.getC(), gemm.getCTransposed(), {batch, m, n});
    expect(gemm.getScaleA(), gemm.getAScaleTransposed(), {batch, m, k});
    expect(gemm.getScaleB(), gemm.getBScaleTransposed(), {groups, k, n});
  } else if (rock::isConvolution(op)) {
    Convolution convolution = *rock::readConvolution(op);
    auto batchOf = [&](Convolution::Operand operand) {
      ArrayRef<int64_t> order = convolution.orders[operand];
      return of(op->getOperand(operand))[llvm::find(order, Convolution::Batch) - order.begin()];
    };
    equate(op, batchOf(Convolution::Input), batchOf(Convolution::Output));
  } else if (auto gemms = dyn_cast<rock::GemmElementwiseGemmOp>(op)) {
    auto [batch, m, k] = matrices(gemms.getA(), gemms.getATransposed());
    auto [same, n, o] = matrices(gemms.getC(), gemms.getCTransposed());
    equate(op, batch, same);
    expect(gemms.getB(), gemms.getBTransposed(), {batch, k, n});
    expect(gemms.getOut(), gemms.getOTransposed(), {batch, m, o});
    addRegion(op, gemms.getOtherIns(), {batch, m, n});
  } else if (auto attention = dyn_cast<rock::AttentionOp>(op)) {
    auto [heads, m, k] = matrices(attention.getQueries(), attention.getQTransposed());
    auto [keyHeads, n, o] = matrices(attention.getValues(), attention.getVTransposed());
    Length outputs = heads * attention.getSplitKV();
    equate(op, heads * attention.getNumHeadsKV(), keyHeads * attention.getNumHeadsQ());
    if (isOpen(heads))
      equate(op, heads, makeUnknown() * attention.getNumHeadsQ());
    expect(attention.getKeys(), attention.getKTransposed(), {keyHeads, k, n});
    expect(attention.getOut(), attention.getOTransposed(), {outputs, m, o});
    if (attention.getLse())
      splitBatch(op, of(attention.getLse()), {outputs, m});
    for (Value list : {attention.getCurrentSeqLen(), attention.getPrefixOffset(),
                       attention.getSinks(), attention.getCausalQueries()})
      if (list && isOpen(multiply(of(list))))
        equate(op, multiply(of(list)), heads);
    addRegion(op, attention.getOtherIns(), {heads, m, n});
  } else {
    return false;
  }
  return true;
}

LogicalResult Equations::add(Operation *op) {
  if (isa_and_present<migraphx::MIGraphXDialect>(op->getDialect()))
    return addMigraphx(op);
  if (isa<rock::TransformOp>(op))
    return addTransform(op);
  if (addProduct(op) || isa<rock::ReduceOp, linalg::LinalgOp>(op)) {
    // The tensor form returns its destinations, which come last but for scales and sinks.
    SmallVector<Value> destinations =
        TypeSwitch<Operation *, SmallVector<Value>>(op)
            .Case([](rock::GemmOp gemm) { return SmallVector<Value>{gemm.getC()}; })
            .Case([](rock::ConvBwdDataOp conv) { return SmallVector<Value>{conv.getInput()}; })
            .Case([](rock::AttentionOp attention) {
              return SmallVector<Value>{attention.getOut(), attention.getLse()};
            })
            .Default([](Operation *other) {
              return SmallVector<Value>(other->getOperands().take_back(other->getNumResults()));
            });
    for (auto [result, destination] : llvm::zip(op->getResults(), destinations))
      equate(op, of(result), of(destination));
  }
  TypeSwitch<Operation *>(op)
      .Case([&](rock::ReduceOp reduce) {
        Lengths kept = of(reduce.getIn());
        kept[reduce.getAxisIndex()] = 1;
        equate(op, kept, of(reduce.getOut()));
      })
      .Case([&](rock::GatherOp gather) {
        Lengths picked = of(gather.getSource()), result = of(gather);
        picked[gather.getAxisIndex()] = result[gather.getAxisIndex()];
        equate(op, picked, result);
        equate(op, of(gather.getIndices()), result);
      })
      .Case([&](rock::TensorUntransformCastOp cast) {
        Value source = cast.getView();
        while (source.getType() != cast.getType())
          source = source.getDefiningOp<rock::TransformOp>().getInput();
        equate(op, of(source), of(cast));
      })
      .Case([&](linalg::LinalgOp generic) {
        DenseMap<AffineExpr, Length> loops;
        for (OpOperand &operand : op->getOpOperands())
          for (auto [index, length] :
               llvm::zip(generic.getMatchingIndexingMap(&operand).getResults(), of(operand.get())))
            if (isa<AffineDimExpr>(index))
              equate(op, loops.try_emplace(index, length).first->second, length);
      })
      .Case<memref::CollapseShapeOp, tensor::CollapseShapeOp, memref::ExpandShapeOp,
            tensor::ExpandShapeOp>([&](auto view) {
        Lengths fine = of(view.getSrc()), coarse = of(view);
        if (isa<memref::ExpandShapeOp, tensor::ExpandShapeOp>(op))
          std::swap(fine, coarse);
        for (auto [group, length] : llvm::zip(view.getReassociationIndices(), coarse))
          equate(op, multiply(ArrayRef(fine).slice(group.front(), group.size())), length);
      })
      .Case([&](memref::CopyOp copy) { equate(op, of(copy.getSource()), of(copy.getTarget())); })
      .Case<memref::CastOp, tensor::CastOp, bufferization::ToTensorOp, bufferization::ToBufferOp>(
          [&](Operation *) { equate(op, of(op->getOperand(0)), of(op->getResult(0))); })
      .Default([&](Operation *) {
        if (op->hasTrait<OpTrait::Elementwise>() && op->getNumResults())
          for (Value operand : op->getOperands())
            equate(op, of(operand), of(op->getResult(0)));
      });
  return success();
}

} // namespace rocmlir::frontend
