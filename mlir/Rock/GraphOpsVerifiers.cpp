// Verifiers of the ops that users write. Each message names the operand, what it is and what it
// has to be.

#include "mlir/Rock/GraphOps.h"

#include "mlir/RequiredOperands.h"
#include "mlir/Rock/Convolutions.h"
#include "mlir/Rock/Extents.h"
#include "mlir/Rock/RegionInputs.h"

#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::rock;

namespace {

struct TypeSet {
  bool (*contains)(Type);
  const char *text;
};

bool isWideFloat(Type type) { return type.isF32() || type.isF16() || type.isBF16(); }
bool isFloat8(Type type) {
  return isa<Float8E4M3FNType, Float8E4M3FNUZType, Float8E5M2Type, Float8E5M2FNUZType>(type);
}
bool isNarrowFloat(Type type) { return isFloat8(type) || isa<Float4E2M1FNType>(type); }
bool isI8(Type type) { return type.isSignlessInteger(8); }
bool isI32(Type type) { return type.isSignlessInteger(32); }

constexpr TypeSet wideFloats{isWideFloat, "f32, f16 or bf16"};
constexpr TypeSet gemmInputs{[](Type t) { return isWideFloat(t) || isNarrowFloat(t) || isI8(t); },
                             "f32, f16, bf16, i8, an 8-bit float or f4E2M1FN"};
constexpr TypeSet gemmOutputs{
    [](Type t) { return isWideFloat(t) || isFloat8(t) || isI8(t) || isI32(t); },
    "f32, f16, bf16, i32, i8 or an 8-bit float"};
constexpr TypeSet scaledInputs{isNarrowFloat, "f4E2M1FN or an 8-bit float to take a scale"};
constexpr TypeSet scales{[](Type t) { return t.isF32() || isa<Float8E8M0FNUType>(t); },
                         "f8E8M0FNU or f32"};
constexpr TypeSet scoreInputs{[](Type t) { return isWideFloat(t) || isFloat8(t) || isI8(t); },
                              "f32, f16, bf16, i8 or an 8-bit float"};
constexpr TypeSet attentionValues{[](Type t) { return isWideFloat(t) || isFloat8(t); },
                                  "f32, f16, bf16 or an 8-bit float"};
constexpr TypeSet reducible{
    [](Type t) { return isWideFloat(t) || t.isF64() || isI32(t) || t.isSignlessInteger(64); },
    "f32, f16, bf16, f64, i32 or i64"};
constexpr TypeSet positions{isI32, "i32"};
constexpr TypeSet gatherIndices{[](Type t) { return isI32(t) || t.isSignlessInteger(64); },
                                "i32 or i64"};

ShapedType typeOf(Value value) { return cast<ShapedType>(value.getType()); }
bool isInteger(Value value) { return isa<IntegerType>(getElementTypeOrSelf(value)); }

bool hasOpenShape(Operation *op) {
  return llvm::any_of(llvm::concat<Value>(op->getOperands(), ValueRange(op->getResults())),
                      [](Value value) { return !typeOf(value).hasStaticShape(); });
}

/// Runs checks until one fails, so that each may rely on those before it.
class Checker {
public:
  explicit Checker(Operation *op) : isOpen(hasOpenShape(op)), op(op) {}
  /// Lengths are then checked once they have stand-ins.
  const bool isOpen;
  operator LogicalResult() const { return success(passing); }
  bool hasFailed() const { return !passing; }

  template <typename... Parts>
  Checker &require(bool condition, const Parts &...message) {
    if (passing && !condition) {
      InFlightDiagnostic error = op->emitOpError();
      (error << ... << message);
      passing = false;
    }
    return *this;
  }

  /// All operands are memrefs or all are tensors, and tensor destinations are returned.
  Checker &form(ArrayRef<Value> destinations) {
    bool tensors = isa<TensorType>(op->getOperand(0).getType());
    for (Value operand : op->getOperands()) {
      require(isa<TensorType>(operand.getType()) == tensors, "mixes tensor and memref operands");
      require(!llvm::is_contained(typeOf(operand).getShape(), 0), "has the empty operand ",
              operand.getType());
    }
    SmallVector<Type> expected;
    for (Value destination : destinations)
      if (destination && tensors)
        expected.push_back(destination.getType());
    return require(llvm::equal(expected, op->getResultTypes()),
                   tensors ? "must return the type of each tensor destination"
                           : "writes to a memref, so it has no result");
  }

  Checker &elements(StringRef name, Value operand, TypeSet allowed) {
    if (!operand)
      return *this;
    Type type = getElementTypeOrSelf(operand);
    return require(allowed.contains(type), name, " has elements of type ", type, ", but must be ",
                   allowed.text);
  }

  Checker &matrix(StringRef name, Value operand, TypeSet allowed) {
    if (!operand)
      return *this;
    int64_t rank = typeOf(operand).getRank();
    return require(rank == 2 || rank == 3, name, " has rank ", rank, ", but must have rank 2 or 3")
        .elements(name, operand, allowed);
  }

  Checker &agree(StringRef extent, StringRef name, int64_t value, StringRef otherName,
                 int64_t otherValue) {
    return require(value == otherValue || isOpen, extent, " is ", value, " in ", name, " but ",
                   otherValue, " in ", otherName);
  }

  Checker &shape(StringRef name, Value operand, ArrayRef<int64_t> expected, StringRef meaning) {
    if (!operand)
      return *this;
    ArrayRef<int64_t> actual = typeOf(operand).getShape();
    // A batch of one may be left out.
    bool matches =
        isOpen || actual == expected || (expected[0] == 1 && actual == expected.drop_front());
    return require(matches, name, " has shape [", actual, "], but must have [", expected, "] (",
                   meaning, ")");
  }

  Checker &axis(int64_t axis, int64_t rank) {
    return require(axis >= 0 && axis < rank, "axis ", axis, " does not exist at rank ", rank);
  }

  /// The region between two products, where the first has the extents `product`.
  Checker &elementwise(Region &region, OperandRange otherIns, ArrayRef<int64_t> product,
                       bool integer) {
    int64_t productSize = isOpen ? 1 : checkedProduct(product).value_or(0);
    require(productSize > 0, "the first product, of shape [", product,
            "], has 2^63 elements or more");
    if (!region.empty()) {
      Block &block = region.front();
      require(!block.empty() && isa<YieldOp>(block.back()) && block.back().getNumOperands() == 0,
              "region must end in a rock.yield with no operands");
    }
    ArrayRef<int64_t> indices = getFirstGemmIndices(op);
    int64_t scores = indices.empty() ? 0 : indices.front();
    require(llvm::all_equal(indices) && scores >= 0 && scores <= int64_t(otherIns.size()),
            "has firstGemmIndices [", indices,
            "], but they must name one region argument from 0 to ", otherIns.size());
    Block *block = passing ? rock::detail::getBlockUnlessTrivial(region) : nullptr;
    if (!block)
      return require(otherIns.empty(), "has otherIns, but no region that uses them");

    require(block->getNumArguments() == otherIns.size() + 2, "region has ",
            block->getNumArguments(), " arguments, but needs ", otherIns.size() + 2,
            ": the product, one for each of otherIns, and the buffer to write");
    for (BlockArgument argument : block->getArguments()) {
      auto type = dyn_cast<MemRefType>(argument.getType());
      unsigned number = argument.getArgNumber();
      require(type && (isOpen || type.hasStaticShape()), "region argument ", number,
              " must be a memref of static shape");
      if (!passing || isOpen)
        continue;
      if (number == scores || number == otherIns.size() + 1) {
        require(type.getNumElements() == productSize, "region argument ", number, " has ",
                type.getNumElements(), " elements, but the first product has ", productSize);
        bool wantsInteger = number == scores && integer;
        require(wantsInteger ? isI32(type.getElementType()) : isa<FloatType>(type.getElementType()),
                "region argument ", number, " must hold ", wantsInteger ? "i32" : "floats");
        continue;
      }
      ShapedType given = typeOf(otherIns[number - (number > scores)]);
      require(type.getShape() == given.getShape() &&
                  type.getElementType() == given.getElementType(),
              "region argument ", number, " is ", type, ", but its operand is ", given);
    }
    return *this;
  }

private:
  Operation *op;
  bool passing = true;
};

} // namespace

LogicalResult GemmOp::verify() {
  if (failed(verifyRequiredOperands(*this, {0, 1, 2})))
    return failure();
  Checker check(*this);
  check.form({getC()})
      .matrix("A", getA(), gemmInputs)
      .matrix("B", getB(), gemmInputs)
      .matrix("C", getC(), gemmOutputs)
      .require(isInteger(getA()) == isInteger(getB()), "mixes integer and float inputs")
      .require(isInteger(getA()) || !isInteger(getC()), "needs a float output for float inputs")
      .require(!getScaleA() == !getScaleB(), "needs a scale for both A and B, or for neither")
      .matrix("the scale of A", getScaleA(), scales)
      .matrix("the scale of B", getScaleB(), scales);
  if (check.hasFailed())
    return failure();

  MatrixShape a = getMatrixShape(getA(), getATransposed());
  MatrixShape b = getMatrixShape(getB(), getBTransposed());
  MatrixShape c = getMatrixShape(getC(), getCTransposed());
  if (Value sizes = getGroupSizes())
    check.require(a.batch == 1, "A has ", a.batch, " batches, but must have 1 with groupSizes")
        .elements("groupSizes", sizes, positions)
        .shape("groupSizes", sizes, b.batch, "one for each matrix of B");
  else
    check.agree("G", "A", a.batch, "B", b.batch);
  check.agree("G", "A", a.batch, "C", c.batch)
      .agree("M", "A", a.rows, "C", c.rows)
      .agree("K", "A", a.columns, "B", b.rows)
      .agree("N", "B", b.columns, "C", c.columns);
  if (!getScaleA())
    return check;

  MatrixShape scaleA = getMatrixShape(getScaleA(), getAScaleTransposed());
  MatrixShape scaleB = getMatrixShape(getScaleB(), getBScaleTransposed());
  return check.elements("A", getA(), scaledInputs)
      .elements("B", getB(), scaledInputs)
      .agree("G", "A", a.batch, "its scale", scaleA.batch)
      .agree("M", "A", a.rows, "its scale", scaleA.rows)
      .agree("K", "A", a.columns, "its scale", scaleA.columns)
      .agree("G", "B", b.batch, "its scale", scaleB.batch)
      .agree("K", "B", b.rows, "its scale", scaleB.rows)
      .agree("N", "B", b.columns, "its scale", scaleB.columns);
}

LogicalResult ConvOp::verify() {
  Checker check(*this);
  check.form({getOutput()})
      .elements("the filter", getFilter(), gemmInputs)
      .elements("the input", getInput(), gemmInputs)
      .elements("the output", getOutput(), gemmOutputs)
      .require(isInteger(getFilter()) == isInteger(getInput()), "mixes integer and float inputs")
      .require(isInteger(getInput()) || !isInteger(getOutput()),
               "needs a float output for float inputs");
  return failure(check.hasFailed() || failed(readConvolution(*this)));
}

LogicalResult ConvBwdDataOp::verify() {
  Checker check(*this);
  check.form({getInput()})
      .elements("the filter", getFilter(), wideFloats)
      .elements("the input", getInput(), wideFloats)
      .elements("the output", getOutput(), wideFloats);
  return failure(check.hasFailed() || failed(readConvolution(*this)));
}

static void checkMasks(Checker &check, AttentionOp op, int64_t heads, int64_t keys) {
  Value last = op.getCurrentSeqLen(), offset = op.getPrefixOffset();
  check.elements("currentSeqLen", last, positions)
      .shape("currentSeqLen", last, heads, "one for each query head of each batch")
      .elements("prefixOffset", offset, positions)
      .require(!offset || op.getCausal(), "needs 'causal' with prefixOffset");
  if (offset && typeOf(offset).getShape() != ArrayRef<int64_t>{1})
    check.shape("prefixOffset", offset, heads, "one for each query head of each batch, or [1]");
  if (IntegerAttr window = op.getSlidingWindowSizeAttr())
    check.require(window.getInt() > 0, "slidingWindowSize must be positive")
        .require(!!last, "needs currentSeqLen with slidingWindowSize");
  if (op->hasAttr(AttentionOp::causalWindowName))
    check.require(op.getCausalWindow() > 0, "causalWindow must be a positive i32")
        .require(op.getCausal(), "needs 'causal' with causalWindow");
  if (Value count = op.getCausalQueries())
    check.elements("causalQueries", count, positions)
        .shape("causalQueries", count, heads, "one for each query head of each batch")
        .require(op.getCausal(), "needs 'causal' with causalQueries")
        .require(llvm::all_of(typeOf(op.getQueries()).getShape().take_back(2),
                              [&](int64_t length) {
                                return std::max(length, keys) <=
                                       AttentionOp::longestWithCausalQueries;
                              }),
                 "takes causalQueries only for up to 2^27 queries and keys");

  DenseIntElementsAttr constant;
  if (last && !check.hasFailed() && matchPattern(last, m_Constant(&constant)))
    for (const APInt &index : constant)
      check.require(index.slt(keys), "currentSeqLen ", index.getSExtValue(),
                    " is the index of the last valid key, but there are only ", keys, " keys");
}

LogicalResult AttentionOp::verify() {
  if (failed(verifyRequiredOperands(*this, {0, 1, 2, 6})))
    return failure();
  Checker check(*this);
  int64_t headsQ = getNumHeadsQ(), headsKV = getNumHeadsKV(), splits = getSplitKV();
  check.form({getOut(), getLse()})
      .matrix("Q", getQueries(), scoreInputs)
      .matrix("K", getKeys(), scoreInputs)
      .matrix("V", getValues(), attentionValues)
      .matrix("the output", getOut(), wideFloats)
      .elements("lse", getLse(), wideFloats)
      .elements("sinks", getSinks(), wideFloats)
      .require(isInteger(getQueries()) == isInteger(getKeys()), "mixes integer and float Q and K")
      .require(!getSoftmaxType() || isWideFloat(*getSoftmaxType()),
               "softmaxType must be f32, f16 or bf16")
      .require(getStoreMethod() == StoreMethod::Set, "only allows the store method 'set'")
      .require(headsQ % headsKV == 0, "numHeadsKV (", headsKV, ") must divide numHeadsQ (", headsQ,
               ")")
      .require(splits == 1 || getLse(), "needs lse with splitKV above 1, to merge the splits");
  if (check.hasFailed())
    return failure();

  MatrixShape q = getMatrixShape(getQueries(), getQTransposed());
  MatrixShape k = getMatrixShape(getKeys(), getKTransposed());
  MatrixShape v = getMatrixShape(getValues(), getVTransposed());
  MatrixShape out = getMatrixShape(getOut(), getOTransposed());
  if (check.isOpen)
    return check.elementwise(getElementwise(), getOtherIns(), {}, isInteger(getQueries()));
  if (!checkedProduct({q.batch, splits}))
    return emitOpError("the batch of Q times splitKV is 2^63 or more");
  check
      .require(q.batch % headsQ == 0, "numHeadsQ (", headsQ, ") must divide the batch of Q (",
               q.batch, ")")
      .require(k.batch == q.batch / headsQ * headsKV, "the batch of K is ", k.batch,
               ", but must be ", q.batch / headsQ * headsKV,
               " (batch of Q / numHeadsQ * numHeadsKV)")
      .agree("the batch", "K", k.batch, "V", v.batch)
      .agree("the head size", "Q", q.columns, "K", k.rows)
      .agree("the key length", "K", k.columns, "V", v.rows)
      .require(out.batch == q.batch * splits, "the batch of the output is ", out.batch,
               ", but must be ", q.batch * splits, " (batch of Q * splitKV)")
      .agree("the query length", "Q", q.rows, "the output", out.rows)
      .agree("the head size", "V", v.columns, "the output", out.columns)
      .shape("lse", getLse(), {out.batch, q.rows}, "one for each row of the output");
  if (getSinks() && typeOf(getSinks()).getShape() != ArrayRef(q.batch))
    check.shape("sinks", getSinks(), headsQ, "one for each query head, or for each of each batch");
  checkMasks(check, *this, q.batch, k.columns);
  return check.elementwise(getElementwise(), getOtherIns(), {q.batch, q.rows, k.columns},
                           isInteger(getQueries()));
}

LogicalResult GemmElementwiseGemmOp::verify() {
  Checker check(*this);
  check.form({getOut()})
      .matrix("A", getA(), wideFloats)
      .matrix("B", getB(), wideFloats)
      .matrix("C", getC(), wideFloats)
      .matrix("the output", getOut(), wideFloats);
  if (check.hasFailed())
    return failure();

  MatrixShape a = getMatrixShape(getA(), getATransposed());
  MatrixShape b = getMatrixShape(getB(), getBTransposed());
  MatrixShape c = getMatrixShape(getC(), getCTransposed());
  MatrixShape out = getMatrixShape(getOut(), getOTransposed());
  return check.agree("G", "A", a.batch, "B", b.batch)
      .agree("G", "A", a.batch, "C", c.batch)
      .agree("G", "A", a.batch, "the output", out.batch)
      .agree("K", "A", a.columns, "B", b.rows)
      .agree("N", "B", b.columns, "C", c.rows)
      .agree("M", "A", a.rows, "the output", out.rows)
      .agree("O", "C", c.columns, "the output", out.columns)
      .elementwise(getElementwise(), getOtherIns(), {a.batch, a.rows, b.columns}, false);
}

LogicalResult ReduceOp::verify() {
  ShapedType in = getIn().getType(), out = getOut().getType();
  Checker check(*this);
  check.form({getOut()})
      .elements("the input", getIn(), reducible)
      .require(in.getElementType() == out.getElementType(), "must keep the element type")
      .axis(getAxisIndex(), in.getRank());
  if (check.hasFailed())
    return failure();
  SmallVector<int64_t> expected(in.getShape());
  expected[getAxisIndex()] = 1;
  return check.require(out.getShape() == ArrayRef(expected), "the output has shape [",
                       out.getShape(), "], but must have [", expected, "]");
}

static void checkIsViewOf(Checker &check, ShapedType view, ShapedType source) {
  check.require(isa<TensorType>(view) == isa<TensorType>(source), "mixes a tensor and a memref")
      .require(view.getElementType() == source.getElementType(), "must keep the element type");
  if (auto memref = dyn_cast<MemRefType>(view); memref && !check.hasFailed())
    check.require(memref.getMemorySpace() == cast<MemRefType>(source).getMemorySpace(),
                  "must keep the memory space");
}

LogicalResult TransformOp::verify() {
  ShapedType source = getInput().getType(), view = getOutput().getType();
  ArrayRef<int64_t> upper = getTransform().getUpperBounds();
  ArrayRef<int64_t> lower = getTransform().getLowerBounds();
  Checker check(*this);
  checkIsViewOf(check, view, source);
  return check
      .require(source.getShape() == lower, "the source has shape [", source.getShape(),
               "], but the map's lower bounds are [", lower, "]")
      .require(view.getShape() == upper, "the view has shape [", view.getShape(),
               "], but the map's upper bounds are [", upper, "]");
}

LogicalResult GatherOp::verify() {
  ShapedType source = getSource().getType(), indices = getIndices().getType();
  ShapedType view = getOutput().getType();
  Checker check(*this);
  checkIsViewOf(check, view, source);
  check.require(isa<TensorType>(indices) == isa<TensorType>(source), "mixes a tensor and a memref")
      .elements("indices", getIndices(), gatherIndices)
      .require(indices.getShape() == view.getShape(), "indices must have the shape of the view")
      .agree("the rank", "the source", source.getRank(), "the view", view.getRank())
      .axis(getAxisIndex(), source.getRank())
      .require(!llvm::is_contained(source.getShape(), 0), "has an empty source");
  for (int64_t dim = 0; dim < source.getRank() && !check.hasFailed(); ++dim)
    if (dim != getAxisIndex())
      check.agree("dimension " + std::to_string(dim), "the source", source.getDimSize(dim),
                  "the view", view.getDimSize(dim));
  return check;
}

LogicalResult RowGroupsOp::verify() {
  ShapedType sizes = getSizes().getType(), groups = getGroups().getType();
  Checker check(*this);
  checkIsViewOf(check, groups, sizes);
  check.elements("sizes", getSizes(), positions);
  for (ShapedType type : {sizes, groups})
    check.require(type.getRank() == 1 && (check.isOpen || (type.getNumElements() > 0 &&
                                                           type.getNumElements() <= INT32_MAX)),
                  "needs a list of 1 to 2^31 - 1 numbers, not ", type);
  return check;
}

LogicalResult LengthOp::verify() {
  return Checker(*this)
      .elements("the result", getResult(), positions)
      .require(getType().getShape() == ArrayRef<int64_t>{1}, "gives a list of one number");
}

LogicalResult TensorUntransformCastOp::verify() {
  if (getWritten().getType() != getView().getType())
    return emitOpError("the written value must have the type of the view");
  Value source = getView();
  // MLIR checks dominance later, so views may still form a cycle.
  llvm::SmallPtrSet<Operation *, 8> visited;
  while (auto transform = source.getDefiningOp<TransformOp>()) {
    if (!visited.insert(transform).second)
      break;
    source = transform.getInput();
    if (source.getType() == getType())
      return success();
  }
  if (getView().getType() == getType())
    return success();
  return emitOpError("the value after 'aka' is not a view of a ") << getType();
}
