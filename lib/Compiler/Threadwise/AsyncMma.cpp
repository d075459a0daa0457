// Products whose instructions read LDS themselves and finish while the wave goes on.

#include "Lowering.h"

#include "lib/Compiler/Planner/Plan.h"

using namespace mlir;
using namespace rocmlir;

/// The fewest products that start after the one that gave `token` and before `point`. Too few is
/// the safe side: the wait is then longer than it has to be.
static int64_t countStartedSince(Value token, Operation *point) {
  int64_t count = 0;
  for (Operation *op = point->getPrevNode(); op; op = op->getPrevNode()) {
    if (op == token.getDefiningOp())
      return count;
    count += isa<rock::TileMmaAsyncOp>(op);
  }
  return count;
}

void ThreadwiseLowering::countPendingProducts() {
  function.walk([&](rock::TileMmaWaitOp wait) {
    pendingProducts[wait] = wait.getToken() ? countStartedSince(wait.getToken(), wait) : 0;
  });
  function.walk([&](rock::TileMmaAsyncOp op) {
    Digits registers = rock::getLayout(op.getResult()).registers;
    if (const MmaAtom *atom = chip.findAtom(op.getAtom()))
      accumulatorWidths[op.getC().getType()] =
          registers.countAlong(1) * atom->shape.c.registers.countAlong(0);
  });
}

/// A turn lasts for the products that start together. It ends before anything that waits for
/// another group, which may itself be waiting for its turn.
void ThreadwiseLowering::placeTurns() {
  auto findInTurn = [](Operation *op, bool isLater) {
    do
      op = isLater ? op->getNextNode() : op->getPrevNode();
    while (op && !op->getNumRegions() &&
           !isa<rock::TileMmaAsyncOp, rock::TileMmaWaitOp, rock::LDSBarrierOp,
                rock::WorkgroupBarrierOp>(op));
    return isa_and_nonnull<rock::TileMmaAsyncOp>(op);
  };
  function.walk([&](rock::TileMmaAsyncOp product) {
    ImplicitLocOpBuilder at(product.getLoc(), product);
    if (!findInTurn(product, /*isLater=*/false))
      rock::TurnOp::create(at, /*passes=*/false);
    at.setInsertionPointAfter(product);
    if (!findInTurn(product, /*isLater=*/true))
      rock::TurnOp::create(at, /*passes=*/true);
  });
}

Value ThreadwiseLowering::describeMatrix(Value buffer, rock::SharedLayoutAttr attr,
                                         const Digits &issuers, Point first) {
  SharedLayout shared = rock::decode(attr);
  int64_t elementBytes =
      rock::getSizeInBytes(cast<ShapedType>(buffer.getType())) / shared.elements();
  int64_t panelBytes = shared.panel * elementBytes, lines = shared.shape[1 - shared.contiguousAxis];
  // Issuers start on a line or a panel of their own, so their offset adds to the constant one.
  Value offset = i32(0);
  if (issuers.countAlong(0) > 1)
    offset = atEntry([&] {
      Variables variables;
      Expr row = threadOrigin(issuers, variables)[0];
      Expr plain = row * (shared.contiguousAxis == 0 ? lines : shared.panel);
      return rock::WaveUniformOp::create(
          builder, builder.getI32Type(),
          emit(plain * elementBytes, builder.getI32Type(), variables));
    });
  constexpr int64_t linesInGroup = 8, unusedLeading = 16;
  bool isTransposed = shared.contiguousAxis == 0;
  return rock::LdsMatrixOp::create(builder, builder.getI64Type(), buffer, offset,
                                   shared.plainOffset(first) * elementBytes, panelBytes,
                                   isTransposed ? lines * panelBytes : unusedLeading,
                                   linesInGroup * panelBytes, isTransposed);
}

LogicalResult ThreadwiseLowering::lower(rock::TileMmaAsyncOp op) {
  const MmaAtom *atom = chip.findAtom(op.getAtom());
  bool readsA = isa<MemRefType>(op.getA().getType());
  if (!atom || atom->source != MmaAtom::Source::Lds || readsA != op.getSharedA().has_value())
    return op.emitOpError() << "needs an instruction of " << chip.name
                            << " that reads LDS, and a layout for each operand there";
  Layout layout = rock::getLayout(op.getResult());
  std::array<Digits, 2> issuers;
  int64_t unit = 1;
  for (const Digit &digit : layout.threads.primes()) {
    for (int axis : {0, 1})
      issuers[axis].append(unit >= atom->shape.threads() && digit.axis == axis
                               ? Digit{digit.size, 0, digit.stride}
                               : Digit{digit.size});
    unit *= digit.size;
  }

  size_t width = accumulatorWidths[op.getC().getType()],
         operandWidth = atom->shape.a.registers.count();
  int64_t depth = atom->shape.k(), stepsK = op.getSharedB().getColumns() / depth;
  // Short sums are made a few columns at a time, and each part is added before the next starts.
  size_t part = atom->longestSum ? ProductPlan::countShortSums(int64_t(width)) : width;
  SmallVector<Value> sums, left;
  for (ArrayRef<Element> rest = fragments[op.getC()]; !rest.empty(); rest = rest.drop_front(part))
    sums.push_back(packer.pack(builder, rest.take_front(part)));
  for (size_t first = 0; !readsA && first < fragments[op.getA()].size(); first += operandWidth)
    left.push_back(packer.pack(builder, ArrayRef(fragments[op.getA()]).slice(first, operandWidth)));
  auto start = [&](MutableArrayRef<Value> some, size_t first) {
    rock::MmaFenceOp::create(builder);
    for (int64_t k = 0; k < stepsK; ++k) {
      for (auto [index, sum] : llvm::enumerate(some)) {
        size_t reg = (first + index) * part;
        auto [row, column] = layout.registers.at(reg);
        Value b = describeMatrix(op.getB(), op.getSharedB(), issuers[1], {column, k * depth});
        Value a = readsA ? describeMatrix(op.getA(), *op.getSharedA(), issuers[0], {row, k * depth})
                         : left[reg / width * stepsK + k];
        sum = rock::MmaOp::create(builder, sum.getType(), a, b, sum, op.getAtom());
      }
    }
    rock::MmaCommitOp::create(builder);
  };
  auto await = [&](Value sum) {
    return rock::MmaWaitOp::create(builder, sum.getType(), sum, /*pending=*/0).getResult(0);
  };
  if (atom->longestSum) {
    for (auto [index, sum] : llvm::enumerate(sums)) {
      Value own = arith::ConstantOp::create(builder, builder.getZeroAttr(sum.getType()));
      start(own, index);
      // The second wait keeps the additions here, so that the next part can have the registers.
      sum = await(arith::AddFOp::create(builder, sum, await(own)));
    }
  } else {
    start(sums, 0);
  }
  Fragment result;
  for (Value sum : sums)
    appendElements(result, sum);
  fragments[op.getResult()] = result;
  op.getToken().replaceAllUsesWith(makeInteger(builder, builder.getI1Type(), 1));
  return success();
}

void ThreadwiseLowering::lower(rock::TileMmaWaitOp op) {
  SmallVector<Value> pieces;
  if (op.getTile())
    pieces = flatten(op.getTile(), choosePackets(op.getTile()));
  auto wait =
      rock::MmaWaitOp::create(builder, ValueRange(pieces).getTypes(), pieces, pendingProducts[op]);
  for (Value piece : wait.getResults())
    appendElements(fragments[op.getResult()], piece);
}
