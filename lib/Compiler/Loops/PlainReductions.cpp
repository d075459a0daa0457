#include "PlainReductions.h"

#include "lib/Compiler/Common/ScaleBias.h"
#include "lib/Compiler/Common/Steps.h"
#include "lib/Compiler/Normalize/ComputeTypes.h"
#include "lib/Compiler/Normalize/Memory.h"
#include "mlir/Rock/GraphOps.h"
#include "mlir/Rock/ThreadOps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <cmath>

using namespace mlir;
using namespace rocmlir;
using rock::ReduceMethod;

namespace {

using Shape = SmallVector<int64_t>;

/// About the root of `depth`. One that divides it needs no padding, and an even one unrolls.
int64_t chooseChunk(int64_t depth) {
  constexpr int64_t unrolled = 8;
  auto root = int64_t(std::sqrt(depth));
  for (int64_t step = unrolled; step > 0; step /= 2)
    for (int64_t chunk = llvm::alignTo(root, step); chunk <= 3 * root; chunk += step)
      if (depth % chunk == 0)
        return chunk;
  return llvm::alignTo(root, unrolled);
}

class Expander {
public:
  explicit Expander(Operation *op) : b(op->getLoc(), op) {}

  Value expand(rock::GridwiseGemmOp op);
  SmallVector<Value> expand(rock::GridwiseAttentionOp op);
  Value reduce(Value source, ReduceMethod method, int64_t axis);

private:
  Value view(Value source, ArrayRef<int64_t> shape, const View &at) {
    return Reindexing(shape, at, shapeOf(source)).apply(b, source);
  }
  Value reshape(Value source, ArrayRef<int64_t> shape) {
    return Reindexing::reshape(shape, shapeOf(source)).apply(b, source);
  }
  /// Repeats `source` along the axes of `shape` that it lacks at its end, or where it has 1.
  Value spread(Value source, ArrayRef<int64_t> shape);
  Value iota(ArrayRef<int64_t> shape, int64_t axis) {
    return rock::IotaOp::create(b, RankedTensorType::get(shape, b.getI32Type()), axis);
  }
  /// `value`, with `special` replaced by `harmless`.
  Value replacing(Value value, double special, double harmless);
  Value unpackNibbles(Value bytes);
  Value multiplyElements(Value left, Type leftType, Value right, Type rightType);
  Value sumLastAxis(Value terms) {
    return reshape(reduce(terms, ReduceMethod::Sum, 3), shapeOf(terms).drop_back());
  }
  /// `otherwise` where the last key or the window hides a key, whose number is on axis 2.
  Value hideStaleKeys(rock::GridwiseAttentionOp op, Value value, double otherwise);
  Value isAbove(Value x, Value y) {
    return arith::CmpIOp::create(b, arith::CmpIPredicate::sgt, x, y);
  }
  Value wide(Value integers) { return convertElements(b, integers, b.getI64Type()); }

  ImplicitLocOpBuilder b;
};

Value Expander::spread(Value source, ArrayRef<int64_t> shape) {
  View at = View::identity(shape);
  at.coords.resize(shapeOf(source).size());
  for (auto [coord, length] : llvm::zip_equal(at.coords, shapeOf(source)))
    coord = length == 1 ? Expr(0) : coord;
  return view(source, shape, at);
}

Value Expander::replacing(Value value, double special, double harmless) {
  Value isSpecial = arith::CmpFOp::create(b, arith::CmpFPredicate::OEQ, value,
                                          makeFloat(b, value.getType(), special));
  return arith::SelectOp::create(b, isSpecial, makeFloat(b, value.getType(), harmless), value);
}

Value Expander::reduce(Value source, ReduceMethod method, int64_t axis) {
  constexpr int64_t longestLoop = 128;
  Shape shape(shapeOf(source));
  int64_t depth = shape[axis];
  if (depth <= longestLoop) {
    shape[axis] = 1;
    return rock::GridwiseReduceOp::create(
        b, RankedTensorType::get(shape, getElementTypeOrSelf(source)), source, method, axis);
  }
  int64_t chunk = chooseChunk(depth);
  shape[axis] = llvm::divideCeil(depth, chunk);
  Shape cut = shape;
  cut.push_back(chunk);
  View at = View::identity(cut);
  at.coords[axis] = at.coords[axis] * chunk + at.coords.back();
  at.coords.pop_back();
  // A repeated element changes no maximum, and padding changes no sum.
  if (method == ReduceMethod::Max)
    at.coords[axis] = at.coords[axis].mod(depth);
  at.requireBelow(at.coords[axis], depth);
  Value parts = reduce(view(source, cut, at), method, std::ssize(shape));
  return reduce(reshape(parts, shape), method, axis);
}

Value Expander::unpackNibbles(Value bytes) {
  Shape shape(shapeOf(bytes)), pairs = shape;
  shape[2] *= 2;
  pairs.push_back(2);
  Value half = convertElements(b, iota(pairs, 3), b.getI8Type());
  Value shift = arith::MulIOp::create(b, half, makeInteger(b, half.getType(), 4));
  Value shifted = arith::ShRUIOp::create(b, spread(bytes, pairs), shift);
  return reshape(arith::AndIOp::create(b, shifted, makeInteger(b, half.getType(), 15)), shape);
}

/// From g x m x k and g' x n x k to g x m x n x k. Operands widen last, so that tables stay small.
Value Expander::multiplyElements(Value left, Type leftType, Value right, Type rightType) {
  Shape shape{shapeOf(left)[0], shapeOf(left)[1], shapeOf(right)[1], shapeOf(left)[2]};
  std::vector<Expr> at = View::identity(shape).coords;
  auto read = [&](Value operand, Type type, const Expr &row) {
    View own{{at[0].floorDiv(shape[0] / shapeOf(operand)[0]), row, at[3]}};
    Value value = toComputeType(b, view(operand, shape, own), type);
    return type.isInteger() ? convertElements(b, value, b.getI32Type()) : value;
  };
  left = read(left, leftType, at[1]);
  right = read(right, rightType, at[2]);
  return leftType.isInteger() ? Value(arith::MulIOp::create(b, left, right))
                              : arith::MulFOp::create(b, left, right);
}

Value Expander::expand(rock::GridwiseGemmOp op) {
  auto a = op.getA().getDefiningOp<rock::ScaledOp>(), c = op.getB().getDefiningOp<rock::ScaledOp>();
  if (!a || !c) {
    Value sum = sumLastAxis(multiplyElements(op.getA(), op.getAType(), op.getB(), op.getBType()));
    auto bias = op->getAttrOfType<FloatAttr>(scaleBiasAttrName);
    return bias
               ? arith::DivFOp::create(b, sum, makeFloat(b, sum.getType(), bias.getValueAsDouble()))
               : sum;
  }
  bool isPacked = getElementTypeOrSelf(a.getScales()).isInteger();
  auto valuesOf = [&](rock::ScaledOp scaled) {
    return isPacked ? unpackNibbles(scaled.getValues()) : Value(scaled.getValues());
  };
  Value left = valuesOf(a), right = valuesOf(c);
  Value terms = multiplyElements(left, op.getAType(), right, op.getBType());
  Type type = isPacked ? Type(Float8E8M0FNUType::get(b.getContext())) : b.getF32Type();
  View inScales = View::identity(shapeOf(terms));
  inScales.coords[3] = inScales.coords[3].floorDiv(isPacked ? 2 : 1);
  Value scales =
      view(multiplyElements(a.getScales(), type, c.getScales(), type), shapeOf(terms), inScales);
  return sumLastAxis(arith::MulFOp::create(b, terms, scales));
}

Value Expander::hideStaleKeys(rock::GridwiseAttentionOp op, Value value, double otherwise) {
  if (!op.getLastKey())
    return value;
  ArrayRef<int64_t> shape = shapeOf(value);
  Value key = wide(iota(shape, 2)), last = wide(spread(op.getLastKey(), shape));
  Value isHidden = isAbove(key, last);
  if (std::optional<uint64_t> window = op.getWindow()) {
    Value reach = arith::AddIOp::create(b, key, makeInteger(b, key.getType(), int64_t(*window)));
    isHidden = arith::OrIOp::create(b, isHidden, isAbove(last, reach));
  }
  return arith::SelectOp::create(b, isHidden, makeFloat(b, value.getType(), otherwise), value);
}

SmallVector<Value> Expander::expand(rock::GridwiseAttentionOp op) {
  Type scoreType = op.getScoreOperandType(), valueType = op.getValueOperandType();
  Block &region = op.getScores().front();
  region.getArgument(0).replaceAllUsesWith(
      sumLastAxis(multiplyElements(op.getQueries(), scoreType, op.getKeys(), scoreType)));
  Value scores = region.getTerminator()->getOperand(0);
  op->getBlock()->getOperations().splice(op->getIterator(), region.getOperations(), region.begin(),
                                         region.getTerminator()->getIterator());
  if (!op.getSoftmax())
    return {sumLastAxis(multiplyElements(toStorageType(b, scores, valueType), valueType,
                                         op.getValues(), valueType)),
            makeFloat(b, op.getLse().getType(), 0)};

  ArrayRef<int64_t> shape = shapeOf(scores);
  scores = hideStaleKeys(op, scores, -INFINITY);
  if (op.getCausal()) {
    Value last = wide(iota(shape, 1));
    if (op.getPrefixOffset())
      last = arith::AddIOp::create(b, last, wide(spread(op.getPrefixOffset(), shape)));
    Value key = wide(iota(shape, 2)), isHidden = isAbove(key, last);
    if (int64_t window = op.getCausalWindow()) {
      Value reach = arith::AddIOp::create(b, key, makeInteger(b, key.getType(), window - 1));
      isHidden = arith::OrIOp::create(b, isHidden, isAbove(last, reach));
    }
    if (Value count = op.getCausalQueries())
      isHidden = arith::AndIOp::create(b, isHidden,
                                       isAbove(wide(spread(count, shape)), wide(iota(shape, 1))));
    scores =
        arith::SelectOp::create(b, isHidden, makeFloat(b, scores.getType(), -INFINITY), scores);
  }
  Value maximum = replacing(reduce(scores, ReduceMethod::Max, 2), -INFINITY, 0);
  Value weights = math::ExpOp::create(b, arith::SubFOp::create(b, scores, spread(maximum, shape)));
  Value sum = reduce(weights, ReduceMethod::Sum, 2);
  Value values = op.getValues();
  if (op.getLastKey()) {
    Shape perQueryHead{shape[0], shapeOf(values)[1], shape[2]};
    View at = View::identity(perQueryHead);
    at.coords[0] = at.coords[0].floorDiv(shape[0] / shapeOf(values)[0]);
    values = hideStaleKeys(op, view(values, perQueryHead, at), 0);
  }
  Value out = sumLastAxis(multiplyElements(weights, b.getF32Type(), values, valueType));
  Value lse = arith::AddFOp::create(b, maximum, math::LogOp::create(b, sum));
  return {arith::DivFOp::create(b, out, spread(replacing(sum, 0, 1), shapeOf(out))),
          reshape(lse, shapeOf(op.getLse()))};
}

/// Whether `op` has a form that only rock's own users write.
bool needsRecipe(Operation *op) {
  if (auto attention = dyn_cast<rock::GridwiseAttentionOp>(op))
    return attention.getSplits() > 1 || attention.getSinks();
  if (auto output = dyn_cast<rock::OutputOp>(op))
    return output.getMethod() != rock::StoreMethod::Set ||
           llvm::any_of(output.getBuffer().getUsers(), llvm::IsaPred<rock::InputOp>);
  auto gemm = dyn_cast<rock::GridwiseGemmOp>(op);
  return (gemm && gemm.getGroupSizes()) || isa<rock::RowGroupsOp, rock::LengthOp>(op);
}

template <typename Op, typename Expand>
void replaceEach(func::FuncOp kernel, Expand expand) {
  SmallVector<Op> ops;
  kernel.walk([&](Op op) { ops.push_back(op); });
  for (Op op : ops) {
    auto results = expand(Expander(op), op);
    IRRewriter(op).replaceOp(op, results);
  }
}

} // namespace

LogicalResult rocmlir::expandToPlainReductions(func::FuncOp kernel) {
  if (kernel.walk([](Operation *op) { return WalkResult(failure(needsRecipe(op))); })
          .wasInterrupted())
    return emitError(kernel.getLoc(), "plain loops have no groups, split keys, sinks, run-time "
                                      "lengths or updates of a buffer");
  replaceEach<rock::GridwiseReduceOp>(kernel, [](Expander expander, rock::GridwiseReduceOp op) {
    return expander.reduce(op.getSource(), op.getMethod(), op.getAxis());
  });
  auto expand = [](Expander expander, auto op) { return expander.expand(op); };
  replaceEach<rock::GridwiseGemmOp>(kernel, expand);
  replaceEach<rock::GridwiseAttentionOp>(kernel, expand);
  cleanUp(kernel);
  return success();
}
