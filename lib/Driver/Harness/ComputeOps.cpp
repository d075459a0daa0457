// The CPU meaning of the rock ops that compute, written from their definitions: no tiles, no
// online softmax, and sums in f64 or i64.

#include "Lowering.h"

#include "mlir/Rock/Convolutions.h"
#include "mlir/Rock/RegionInputs.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace rocmlir;

namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

bool isHalf(Type type) { return type.isF16() || type.isBF16(); }

/// `view` as f32. It is widened beneath the views, because their padding is 0 and no E8M0 is.
Value widenScales(BufferBuilder &b, Value view, SmallVectorImpl<Value> &allocated) {
  Operation *op = view.getDefiningOp();
  if (isa_and_present<memref::ExpandShapeOp, memref::CollapseShapeOp>(op))
    return b.reshape(widenScales(b, op->getOperand(0), allocated), getShape(view));
  if (!isa_and_present<rock::TransformOp, rock::GatherOp>(op))
    return allocated.emplace_back(b.convertToNew(view, b.getF32Type()));
  Value source = widenScales(b, op->getOperand(0), allocated);
  Operation *wide = b.clone(*op);
  wide->setOperand(0, source);
  wide->getResult(0).setType(cast<ShapedType>(view.getType()).clone(b.getF32Type()));
  return wide->getResult(0);
}

/// The keys that one query sees, as a half-open range. Every mask is such a range.
struct KeyRange {
  Value begin, end;
};

/// Lowers one op. Its scratch buffers are freed behind it.
class ComputeLowering {
public:
  explicit ComputeLowering(Operation *op) : b(op->getLoc(), op), f64(b.getF64Type()) {}
  ~ComputeLowering() {
    for (Value buffer : scratch)
      memref::DeallocOp::create(b, buffer);
  }

  void lower(rock::GemmOp op);
  void lower(rock::GemmElementwiseGemmOp op);
  void lower(rock::AttentionOp op);
  void lower(rock::ConvOp op) { lowerConvolution(op); }
  void lower(rock::ConvBwdDataOp op) { lowerConvolution(op); }
  void lower(rock::ReduceOp op);
  void lower(rock::RowGroupsOp op);
  void widenPaddedScales(linalg::GenericOp op);

private:
  Value own(Value buffer) { return scratch.emplace_back(buffer); }
  Value filled(ArrayRef<int64_t> shape, Type type, double value);
  Value logical(Value matrix, bool transposed);
  Value widened(Value buffer);
  Value multiply(Value left, Value right);
  void forEachGroupedRow(Value sizes, int64_t rows,
                         function_ref<void(Value group, Value row)> visit);
  Value multiplyGroups(Value left, Value right, Value sizes);
  void store(Value sums, Value destination, rock::StoreMethod method = rock::StoreMethod::Set);
  void lowerConvolution(Operation *op);
  Value applyRegion(Block *region, ValueRange otherIns, Value product);
  void computeInF32(Block &block);
  KeyRange findVisibleKeys(rock::AttentionOp op, Value head, Value split, Value query);
  Value accumulate(KeyRange keys, double start, function_ref<Value(Value key, Value)> step);

  BufferBuilder b;
  Type f64;
  SmallVector<Value> scratch;
};

Value ComputeLowering::filled(ArrayRef<int64_t> shape, Type type, double value) {
  Value buffer = own(b.alloc(shape, type));
  b.fill(buffer, value);
  return buffer;
}

/// The view of rank 3 with rows before columns.
Value ComputeLowering::logical(Value matrix, bool transposed) {
  rock::MatrixShape shape = rock::getMatrixShape(matrix, transposed);
  return b.reshape(b.transposeIf(transposed, matrix), {shape.batch, shape.rows, shape.columns});
}

Value ComputeLowering::widened(Value buffer) {
  return own(b.convertToNew(buffer, isa<FloatType>(getElementType(buffer)) ? f64 : b.getI64Type()));
}

/// Both operands are widened. Columns run innermost, so that LLVM can vectorise the loop.
Value ComputeLowering::multiply(Value left, Value right) {
  Type type = getElementType(left);
  Value sums = filled({getShape(left)[0], getShape(left)[1], getShape(right)[2]}, type, 0);
  AffineExpr g, m, k, n;
  bindDims(b.getContext(), g, m, k, n);
  auto maps = AffineMap::inferFromExprList(
      ArrayRef<ArrayRef<AffineExpr>>{{g, m, k}, {g, k, n}, {g, m, n}}, b.getContext());
  using enum utils::IteratorType;
  auto body = [&](OpBuilder &inner, Location loc, ValueRange x) {
    linalg::YieldOp::create(inner, loc, host::multiplyAdd(inner, loc, x[0], x[1], x[2]));
  };
  linalg::GenericOp::create(b, ValueRange{left, right}, sums, maps,
                            ArrayRef{parallel, parallel, reduction, parallel}, body);
  return sums;
}

void ComputeLowering::forEachGroupedRow(Value sizes, int64_t rows,
                                        function_ref<void(Value, Value)> visit) {
  sizes = b.reshape(sizes, llvm::product_of(getShape(sizes)));
  auto groups =
      scf::ForOp::create(b, b.index(0), b.index(getShape(sizes)[0]), b.index(1), b.index(0));
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(groups.getBody());
  Value group = groups.getInductionVar(), first = groups.getRegionIterArg(0);
  Value size = b.convert(memref::LoadOp::create(b, sizes, group), b.getIndexType());
  Value end = arith::AddIOp::create(b, first, arith::MaxSIOp::create(b, size, b.index(0)));
  end = arith::MinSIOp::create(b, end, b.index(rows));
  auto members = scf::ForOp::create(b, first, end, b.index(1));
  scf::YieldOp::create(b, end);
  b.setInsertionPointToStart(members.getBody());
  visit(group, members.getInductionVar());
}

Value ComputeLowering::multiplyGroups(Value left, Value right, Value sizes) {
  Type type = getElementType(left);
  Value sums = filled({1, getShape(left)[1], getShape(right)[2]}, type, 0);
  forEachGroupedRow(sizes, getShape(left)[1], [&](Value group, Value row) {
    host::forEachIndex(b, getShape(right).drop_front(), [&](ValueRange inner) {
      Value zero = b.index(0), place[] = {zero, row, inner[1]};
      Value x = memref::LoadOp::create(b, left, ValueRange{zero, row, inner[0]});
      Value y = memref::LoadOp::create(b, right, ValueRange{group, inner[0], inner[1]});
      Value sum = host::multiplyAdd(b, b.getLoc(), x, y, memref::LoadOp::create(b, sums, place));
      memref::StoreOp::create(b, sum, sums, place);
    });
  });
  return sums;
}

void ComputeLowering::store(Value sums, Value destination, rock::StoreMethod method) {
  Type wide = getElementType(sums);
  bool isFloat = wide == f64;
  SmallVector<Value> inputs{sums};
  if (method != rock::StoreMethod::Set)
    inputs.push_back(destination);
  b.map(inputs, destination, [&](ValueRange x) {
    Value value = x[0];
    if (method != rock::StoreMethod::Set) {
      using enum arith::AtomicRMWKind;
      bool adds = method == rock::StoreMethod::AtomicAdd;
      value = arith::getReductionOp(isFloat ? (adds ? addf : maximumf) : (adds ? addi : maxs), b,
                                    b.getLoc(), value, b.convert(x[1], wide));
    }
    return b.convert(value, isFloat ? Type(b.getF32Type()) : b.getI32Type());
  });
}

/// Makes the f16 and bf16 values of `block` f32. A raw score may not fit f16 until it is scaled.
void ComputeLowering::computeInF32(Block &block) {
  Type f32 = b.getF32Type();
  auto widen = [&](Value value) {
    auto memref = dyn_cast<MemRefType>(value.getType());
    if (isHalf(memref ? memref.getElementType() : value.getType()))
      value.setType(memref ? Type(memref.clone(f32)) : f32);
  };
  // What is defined elsewhere, or given as data, keeps its type and is converted.
  SetVector<Value> given;
  SmallVector<Operation *> ops;
  block.walk([&](Operation *op) {
    for (Value operand : op->getOperands())
      if (isHalf(getElementTypeOrSelf(operand)) &&
          (!block.getParent()->isAncestor(operand.getParentRegion()) ||
           isa_and_present<arith::ConstantOp, memref::GetGlobalOp>(operand.getDefiningOp())))
        given.insert(operand);
    if (!isa<arith::ConstantOp, memref::GetGlobalOp>(op))
      ops.push_back(op);
  });
  for (Value value : given) {
    Value outside = value;
    if (block.getParent()->isAncestor(value.getParentRegion()))
      outside = b.clone(*value.getDefiningOp())->getResult(0);
    Value wide = isa<MemRefType>(value.getType()) ? own(b.convertToNew(outside, f32))
                                                  : b.convert(outside, f32);
    replaceAllUsesInRegionWith(value, wide, *block.getParent());
  }

  llvm::for_each(block.getArguments(), widen);
  for (Operation *op : ops) {
    llvm::for_each(op->getResults(), widen);
    for (Region &region : op->getRegions())
      llvm::for_each(region.getArguments(), widen);
  }
  for (Operation *op : ops) {
    if (isa<arith::ExtFOp, arith::TruncFOp>(op) && op->getOperand(0).getType() == f32 &&
        op->getResult(0).getType() == f32) {
      op->replaceAllUsesWith(op->getOperands());
      op->erase();
    }
  }
}

/// Runs the region on the first product, and returns the result in the product's shape.
Value ComputeLowering::applyRegion(Block *region, ValueRange otherIns, Value product) {
  if (!region)
    return product;
  if (!region->walk([](arith::BitcastOp) { return WalkResult::interrupt(); }).wasInterrupted())
    computeInF32(*region);

  SmallVector<Value> arguments;
  for (BlockArgument argument : region->getArguments()) {
    arguments.push_back(own(b.alloc(getShape(argument), getElementType(argument))));
    argument.replaceAllUsesWith(arguments.back());
  }
  auto [scores, others] = rock::getRegionInputs(*region);
  b.convertInto(b.reshape(product, getShape(scores)), arguments[scores.getArgNumber()]);
  for (auto [operand, argument] : llvm::zip(otherIns, others))
    b.convertInto(operand, arguments[argument.getArgNumber()]);
  b.getInsertionBlock()->getOperations().splice(b.getInsertionPoint(), region->getOperations(),
                                                region->begin(), std::prev(region->end()));
  return b.reshape(arguments.back(), getShape(product));
}

void ComputeLowering::lower(rock::GemmOp op) {
  auto operand = [&](Value matrix, bool transposed, Value scale, bool scaleTransposed) {
    Value wide = widened(logical(matrix, transposed));
    if (scale)
      b.map({wide, logical(widenScales(b, scale, scratch), scaleTransposed)}, wide,
            [&](ValueRange x) { return arith::MulFOp::create(b, x[0], b.convert(x[1], f64)); });
    return wide;
  };
  Value left = operand(op.getA(), op.getATransposed(), op.getScaleA(), op.getAScaleTransposed());
  Value right = operand(op.getB(), op.getBTransposed(), op.getScaleB(), op.getBScaleTransposed());
  Value sums =
      op.getGroupSizes() ? multiplyGroups(left, right, op.getGroupSizes()) : multiply(left, right);
  store(sums, logical(op.getC(), op.getCTransposed()), op.getStoreMethod());
}

void ComputeLowering::lower(rock::GemmElementwiseGemmOp op) {
  Value left = widened(logical(op.getA(), op.getATransposed()));
  Value first = multiply(left, widened(logical(op.getB(), op.getBTransposed())));
  first = applyRegion(op.getElementwiseBlock(), op.getOtherIns(), first);
  // The second product takes both operands in the type of c.
  first = widened(
      own(b.convertToNew(own(b.convertToNew(first, b.getF32Type())), getElementType(op.getC()))));
  Value second = multiply(first, widened(logical(op.getC(), op.getCTransposed())));
  store(second, logical(op.getOut(), op.getOTransposed()), op.getStoreMethod());
}

void ComputeLowering::lowerConvolution(Operation *op) {
  Convolution convolution = *rock::readConvolution(op);
  Value destination = op->getOperand(convolution.getResult());
  std::array<Value, 3> wide;
  for (Convolution::Operand operand : {Convolution::Filter, convolution.getData()})
    wide[operand] = widened(op->getOperand(operand));
  // One phase leaves the other positions as they are.
  Value sums = wide[convolution.getResult()] =
      convolution.phase ? widened(destination)
                        : own(b.alloc(getShape(destination), getElementType(wide[0])));
  host::convolve(b, convolution, wide);
  store(sums, destination);
}

/// Splits are equal shares of all keys. A kernel's depend on its tile, so only merged results
/// agree.
KeyRange ComputeLowering::findVisibleKeys(rock::AttentionOp op, Value head, Value split,
                                          Value query) {
  int64_t keys = op.getSizes().n;
  Value share = b.index(llvm::divideCeil(keys, op.getSplitKV()));
  KeyRange range{arith::MulIOp::create(b, split, share)};
  range.end =
      arith::MinSIOp::create(b, arith::AddIOp::create(b, range.begin, share), b.index(keys));

  auto read = [&](Value positions) {
    Value flat = b.reshape(positions, llvm::product_of(getShape(positions)));
    Value index = getShape(flat)[0] == 1 ? b.index(0) : head;
    return b.convert(memref::LoadOp::create(b, flat, index), b.getIndexType());
  };
  auto endAfter = [&](Value last) {
    range.end = arith::MinSIOp::create(b, range.end, arith::AddIOp::create(b, last, b.index(1)));
  };
  KeyRange whole = range;
  Value isFree;
  if (Value count = op.getCausalQueries())
    isFree = arith::CmpIOp::create(b, arith::CmpIPredicate::sge, query, read(count));
  if (Value offset = op.getPrefixOffset())
    query = arith::AddIOp::create(b, query, read(offset));
  if (op.getCausal())
    endAfter(query);
  if (int64_t window = op.getCausalWindow())
    range.begin = arith::MaxSIOp::create(b, range.begin,
                                         arith::SubIOp::create(b, query, b.index(window - 1)));
  if (isFree)
    range = {arith::SelectOp::create(b, isFree, whole.begin, range.begin),
             arith::SelectOp::create(b, isFree, whole.end, range.end)};
  if (op.getCurrentSeqLen()) {
    Value last = read(op.getCurrentSeqLen());
    endAfter(last);
    if (std::optional<uint32_t> window = op.getSlidingWindowSize())
      range.begin =
          arith::MaxSIOp::create(b, range.begin, arith::SubIOp::create(b, last, b.index(*window)));
  }
  return range;
}

Value ComputeLowering::accumulate(KeyRange keys, double start,
                                  function_ref<Value(Value key, Value)> step) {
  auto loop = scf::ForOp::create(b, keys.begin, keys.end, b.index(1), b.constant(f64, start));
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(loop.getBody());
  scf::YieldOp::create(b, step(loop.getInductionVar(), loop.getRegionIterArg(0)));
  return loop.getResult(0);
}

void ComputeLowering::lower(rock::AttentionOp op) {
  rock::TwoGemmSizes sizes = op.getSizes();
  int64_t splits = op.getSplitKV(), group = op.getNumHeadsQ() / op.getNumHeadsKV();
  auto perQueryHead = [&](Value matrix, bool transposed) {
    return widened(b.repeat(logical(matrix, transposed), 0, group));
  };
  Value queries = widened(logical(op.getQueries(), op.getQTransposed()));
  Value scores = multiply(queries, perQueryHead(op.getKeys(), op.getKTransposed()));
  scores = applyRegion(op.getElementwiseBlock(), op.getOtherIns(), scores);
  Value values = perQueryHead(op.getValues(), op.getVTransposed());
  Value out = filled({sizes.g, splits, sizes.m, sizes.o}, f64, 0);
  Value lse = filled({sizes.g, splits, sizes.m}, f64, -infinity);

  host::forEachIndex(b, getShape(lse), [&](ValueRange row) {
    Value head = row[0], query = row[2];
    KeyRange keys = findVisibleKeys(op, head, row[1], query);
    auto score = [&](Value key) {
      return b.convert(memref::LoadOp::create(b, scores, ValueRange{head, query, key}), f64);
    };
    Value largest = accumulate(keys, -infinity, [&](Value key, Value soFar) -> Value {
      return arith::MaximumFOp::create(b, soFar, score(key));
    });
    Value sink = b.constant(f64, -infinity);
    if (Value sinks = op.getSinks()) {
      int64_t count = llvm::product_of(getShape(sinks));
      Value own = memref::LoadOp::create(b, b.reshape(sinks, count),
                                         Value(arith::RemUIOp::create(b, head, b.index(count))));
      Value isFirst = arith::CmpIOp::create(b, arith::CmpIPredicate::eq, row[1], b.index(0));
      sink = arith::SelectOp::create(b, isFirst, b.convert(own, f64), sink);
      largest = arith::MaximumFOp::create(b, largest, sink);
    }
    // A row with no visible key keeps its 0 and minus infinity.
    Value hasKeys =
        arith::CmpFOp::create(b, arith::CmpFPredicate::UNE, largest, b.constant(f64, -infinity));
    b.setInsertionPointToStart(scf::IfOp::create(b, hasKeys, false).thenBlock());

    auto weight = [&](Value key) -> Value {
      return math::ExpOp::create(b, arith::SubFOp::create(b, score(key), largest));
    };
    Value total = accumulate(keys, 0, [&](Value key, Value soFar) -> Value {
      return arith::AddFOp::create(b, soFar, weight(key));
    });
    total = arith::AddFOp::create(b, total,
                                  math::ExpOp::create(b, arith::SubFOp::create(b, sink, largest)));
    memref::StoreOp::create(b, arith::AddFOp::create(b, largest, math::LogOp::create(b, total)),
                            lse, row);

    auto eachKey = scf::ForOp::create(b, keys.begin, keys.end, b.index(1));
    b.setInsertionPointToStart(eachKey.getBody());
    Value key = eachKey.getInductionVar(),
          probability = arith::DivFOp::create(b, weight(key), total);
    host::forEachIndex(b, sizes.o, [&](ValueRange column) {
      Value place[] = {head, row[1], query, column[0]};
      Value value = memref::LoadOp::create(b, values, ValueRange{head, key, column[0]});
      Value term = arith::MulFOp::create(b, probability, value);
      Value sum = arith::AddFOp::create(b, memref::LoadOp::create(b, out, place), term);
      memref::StoreOp::create(b, sum, out, place);
    });
  });

  store(out, b.reshape(logical(op.getOut(), op.getOTransposed()), getShape(out)));
  if (op.getLse())
    store(lse, b.reshape(op.getLse(), getShape(lse)));
}

void ComputeLowering::lower(rock::ReduceOp op) {
  bool isSum = op.getReduceMethod() == rock::ReduceMethod::Sum;
  Type type = getElementType(op.getIn());
  bool isFloat = type.isFloat(), isNarrow = isFloat && !type.isF64();
  double least = isFloat ? -infinity : double(llvm::minIntN(type.getIntOrFloatBitWidth()));
  Value totals = filled(getShape(op.getOut()), isFloat ? f64 : type, isSum ? 0 : least);
  host::forEachIndex(b, getShape(op.getIn()), [&](ValueRange indices) {
    using enum arith::AtomicRMWKind;
    SmallVector<Value> place(indices);
    place[op.getAxisIndex()] = b.index(0);
    Value element =
        b.convert(memref::LoadOp::create(b, op.getIn(), indices), getElementType(totals));
    Value total =
        arith::getReductionOp(isFloat ? (isSum ? addf : maxnumf) : (isSum ? addi : maxs), b,
                              b.getLoc(), memref::LoadOp::create(b, totals, place), element);
    memref::StoreOp::create(b, total, totals, place);
  });
  if (isNarrow)
    store(totals, op.getOut());
  else
    b.convertInto(totals, op.getOut());
}

void ComputeLowering::lower(rock::RowGroupsOp op) {
  Value groups = b.alloc(getShape(op), b.getI32Type());
  b.fill(groups, getShape(op.getSizes())[0]);
  forEachGroupedRow(op.getSizes(), getShape(op)[0], [&](Value group, Value row) {
    memref::StoreOp::create(b, b.convert(group, b.getI32Type()), groups, row);
  });
  op.replaceAllUsesWith(groups);
}

void ComputeLowering::widenPaddedScales(linalg::GenericOp op) {
  for (OpOperand *input : op.getDpsInputOperands()) {
    BlockArgument scale = op.getMatchingBlockArgument(input);
    Type type = scale.getType();
    if (!isa<Float8E8M0FNUType>(type) || !isa<MemRefType>(input->get().getType()))
      continue;
    b.setInsertionPoint(op);
    input->set(widenScales(b, input->get(), scratch));
    scale.setType(b.getF32Type());
    for (OpOperand &use : llvm::make_early_inc_range(scale.getUses())) {
      Operation *user = use.getOwner();
      b.setInsertionPoint(user);
      if (!isa<arith::ExtFOp>(user)) {
        use.set(b.convert(scale, type));
        continue;
      }
      user->getResult(0).replaceAllUsesWith(b.convert(scale, user->getResult(0).getType()));
      user->erase();
    }
  }
  b.setInsertionPointAfter(op);
}

} // namespace

Value host::multiplyAdd(OpBuilder &b, Location loc, Value x, Value y, Value sum) {
  if (sum.getType().isFloat())
    return arith::AddFOp::create(b, loc, sum, arith::MulFOp::create(b, loc, x, y));
  return arith::AddIOp::create(b, loc, sum, arith::MulIOp::create(b, loc, x, y));
}

void host::lowerComputeOps(func::FuncOp function) {
  function.walk([](linalg::GenericOp op) {
    if (op.hasPureBufferSemantics())
      ComputeLowering(op).widenPaddedScales(op);
  });
  function.walk([](Operation *op) {
    TypeSwitch<Operation *>(op)
        .Case<rock::GemmOp, rock::GemmElementwiseGemmOp, rock::AttentionOp, rock::ReduceOp,
              rock::RowGroupsOp, rock::ConvOp, rock::ConvBwdDataOp>([](auto compute) {
          ComputeLowering(compute).lower(compute);
          compute.erase();
        });
  });
}
