#include "mlir/Rock/GridwiseOps.h"

#include "mlir/RequiredOperands.h"
#include "mlir/Rock/Encodings.h"
#include "mlir/Rock/Extents.h"
#include "mlir/Rock/SegmentSizes.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::rock;

#define GET_OP_CLASSES
#include "mlir/Rock/RockGridwiseOps.cpp.inc"

ROCK_ACCEPT_FEWER_SEGMENTS(GridwiseAttentionOp)

void RockDialect::registerGridwiseOps() {
  addOperations<
#define GET_OP_LIST
#include "mlir/Rock/RockGridwiseOps.cpp.inc"
      >();
}

static ArrayRef<int64_t> shapeOf(Value value) {
  return cast<ShapedType>(value.getType()).getShape();
}

static LogicalResult verifyView(Operation *op, AffineMap view, size_t from, size_t to) {
  if (view.getNumDims() != from || view.getNumSymbols() || view.getNumResults() < to ||
      !isLinearWithDivisions(view))
    return op->emitOpError() << "needs a view from " << from << " to " << to
                             << " coordinates that multiplies and divides only by constants";
  return success();
}

static LogicalResult verifyShape(Operation *op, StringRef name, Value value,
                                 ArrayRef<int64_t> expected) {
  if (value && shapeOf(value) != expected)
    return op->emitOpError() << "needs " << name << " of shape [" << expected << "]";
  return success();
}

LogicalResult OutputOp::verify() {
  return verifyView(*this, getView(), shapeOf(getValue()).size(), 1);
}

LogicalResult ReindexOp::verify() {
  size_t upper = shapeOf(getResult()).size(), lower = shapeOf(getSource()).size();
  return success(succeeded(verifyView(*this, getView(), upper, lower)) &&
                 (!getInverse() || succeeded(verifyView(*this, *getInverse(), lower, upper))));
}

LogicalResult IotaOp::verify() {
  return getAxis() < shapeOf(getResult()).size() ? success() : emitOpError("has no such axis");
}

LogicalResult GridwiseReduceOp::verify() {
  SmallVector<int64_t> shape(shapeOf(getSource()));
  if (getAxis() >= shape.size())
    return emitOpError("has no such axis");
  shape[getAxis()] = 1;
  return verifyShape(*this, "a result", getResult(), shape);
}

LogicalResult GridwiseGemmOp::verify() {
  ArrayRef<int64_t> c = shapeOf(getResult());
  int64_t k = shapeOf(getA())[2], matrices = c[0];
  if (Value sizes = getGroupSizes()) {
    matrices = shapeOf(getB())[0];
    if (c[0] != 1 || !getElementTypeOrSelf(sizes).isSignlessInteger(32))
      return emitOpError("needs one batch and sizes of i32 to be grouped");
  }
  return success(succeeded(verifyShape(*this, "a", getA(), {c[0], c[1], k})) &&
                 succeeded(verifyShape(*this, "b", getB(), {matrices, c[2], k})) &&
                 succeeded(verifyShape(*this, "groupSizes", getGroupSizes(), {matrices})));
}

LogicalResult GridwiseAttentionOp::verify() {
  if (failed(verifyRequiredOperands(*this, {0, 1, 2})))
    return failure();
  ArrayRef<int64_t> q = shapeOf(getQueries()), v = shapeOf(getValues());
  if (v[0] < 1 || q[0] % v[0])
    return emitOpError("needs a batch of values that divides the batch of queries");
  Block &block = getScores().front();
  auto yield = block.empty() ? YieldOp() : dyn_cast<YieldOp>(block.back());
  if (block.getNumArguments() != 1 || !yield || yield.getNumOperands() != 1 ||
      !isa<RankedTensorType>(block.getArgument(0).getType()) ||
      !isa<RankedTensorType>(yield.getOperand(0).getType()))
    return emitOpError("needs a region from one tensor of scores to another");
  std::optional<int64_t> batch = checkedProduct({q[0], int64_t(getSplits())});
  if (!batch)
    return emitOpError("needs a batch times splits below 2^63");
  const std::tuple<StringRef, Value, SmallVector<int64_t>> expected[] = {
      {"keys", getKeys(), {v[0], v[2], q[2]}},
      {"raw scores", block.getArgument(0), {q[0], q[1], v[2]}},
      {"scores", yield.getOperand(0), {q[0], q[1], v[2]}},
      {"lastKey", getLastKey(), {q[0]}},
      {"prefixOffset", getPrefixOffset(), {q[0]}},
      {"sinks", getSinks(), {q[0]}},
      {"causalQueries", getCausalQueries(), {q[0]}},
      {"out", getOut(), {*batch, q[1], v[1]}},
      {"lse", getLse(), {*batch, q[1]}}};
  for (const auto &[name, value, shape] : expected)
    if (failed(verifyShape(*this, name, value, shape)))
      return failure();
  if (!getTerms().empty() &&
      (!getSoftmax() || getSinks() ||
       !llvm::equal(getTerms().getTypes(), TypeRange{getLse().getType(), getLse().getType()})))
    return emitOpError(
        "has two terms like its lse or none, and none without a softmax or with sinks");
  return success();
}
