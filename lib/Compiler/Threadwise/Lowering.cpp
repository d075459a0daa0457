#include "Lowering.h"
#include "Counters.h"

#include "lib/Compiler/Common/KernelInfo.h"
#include "lib/Compiler/Common/Steps.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Transforms/LoopInvariantCodeMotionUtils.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace rocmlir;

static bool touchesTiles(Operation *op) {
  auto hasLayout = [](Type type) {
    auto tensor = dyn_cast<RankedTensorType>(type);
    return tensor && isa_and_nonnull<rock::LayoutAttr>(tensor.getEncoding());
  };
  return isa<rock::TileCopyOp, rock::RingFillOp, rock::TileMmaWaitOp>(op) ||
         llvm::any_of(op->getOperandTypes(), hasLayout) ||
         llvm::any_of(op->getResultTypes(), hasLayout);
}

static bool isScaledAndAdded(rock::TileMmaOp op) {
  return matchPattern(op.getC(), m_AnyZeroFloat()) &&
         llvm::all_of(op->getUsers(), llvm::IsaPred<math::FmaOp>);
}

bool rocmlir::usesTiles(func::FuncOp function) {
  return function.walk([](Operation *op) { return WalkResult(failure(touchesTiles(op))); })
      .wasInterrupted();
}

ThreadwiseLowering::ThreadwiseLowering(func::FuncOp function, const Chip &chip, int64_t threads)
    : function(function), chip(chip), threads(threads),
      builder(function.getLoc(), &function.front().front()), firstOp(&function.front().front()) {
  threadId = convertElements(builder, rock::WorkitemIdOp::create(builder, builder.getIndexType()),
                             builder.getI32Type());
  bool multipliesInLoop = false;
  function.walk([&](rock::TileMmaOp op) {
    multipliesInLoop |= bool(op->getParentOfType<scf::ForOp>());
    if (multipliesInLoop && chip.keepsInstructionOrder)
      afterProducts = function.front().findAncestorOpInBlock(*op)->getNextNode();
    if (const MmaAtom *atom = chip.findAtom(op.getAtom()); atom && !isScaledAndAdded(op))
      accumulatorWidths[op.getType()] = atom->shape.c.registers.count();
  });
}

Value ThreadwiseLowering::atEntry(function_ref<Value()> emit) {
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPoint(firstOp);
  return emit();
}

void ThreadwiseLowering::findThreadAnew() {
  auto id = rock::WorkitemIdOp::create(builder, builder.getIndexType());
  id->setAttr(anewAttrName, builder.getUnitAttr());
  threadId = convertElements(builder, id, builder.getI32Type());
  firstOp = &*builder.getInsertionPoint();
  threadDigits.clear();
}

LogicalResult ThreadwiseLowering::run() {
  countPendingProducts();
  if (function->removeAttr(rock::takesTurnsAttrName))
    placeTurns();
  function.walk(
      [&](Operation *op) { hasProducts |= isa<rock::TileMmaOp, rock::TileMmaAsyncOp>(op); });
  if (failed(lower(function.front())))
    return failure();
  for (Operation *op : replaced)
    op->dropAllDefinedValueUses();
  for (Operation *op : replaced)
    op->erase();
  function.walk([](LoopLikeOpInterface loop) { moveLoopInvariantCode(loop); });
  cleanUp(function);
  return success();
}

LogicalResult ThreadwiseLowering::lowerOps(Block &block) {
  for (Operation *op :
       llvm::map_to_vector(block.without_terminator(), [](Operation &op) { return &op; })) {
    builder.setInsertionPoint(op);
    builder.setLoc(op->getLoc());
    if (op == afterProducts)
      findThreadAnew();
    if (touchesTiles(op)) {
      if (failed(lower(op)))
        return failure();
      replaced.push_back(op);
      continue;
    }
    for (Region &region : op->getRegions())
      for (Block &inner : region)
        if (failed(lower(inner)))
          return failure();
  }
  return success();
}

LogicalResult ThreadwiseLowering::lower(Block &block) {
  if (!block.getParentOp()->hasAttr(rock::interludeAttrName))
    return lowerOps(block);
  // It runs so seldom that its addresses are not worth registers.
  llvm::SaveAndRestore outerStart(firstOp);
  llvm::SaveAndRestore outerThread(threadId);
  llvm::SaveAndRestore outerDigits(threadDigits);
  llvm::SaveAndRestore outerPlans(ldsPlans, decltype(ldsPlans)());
  llvm::SaveAndRestore outerBases(ldsBases, decltype(ldsBases)());
  builder.setInsertionPointToStart(&block);
  findThreadAnew();
  return lowerOps(block);
}

LogicalResult ThreadwiseLowering::lower(Operation *op) {
  for (Value operand : op->getOperands())
    if (isa<TensorType>(operand.getType()) && !fragments.contains(operand))
      return op->emitError("uses a tensor that no tile op defines");
  return llvm::TypeSwitch<Operation *, LogicalResult>(op)
      .Case<scf::ForOp, scf::IfOp, rock::TileMmaOp, rock::TileMmaAsyncOp, rock::TileReduceOp,
            rock::TileConvertOp, rock::RingFillOp, rock::TileSendOp>(
          [&](auto known) { return lower(known); })
      .Case<rock::TileLoadOp, rock::TileStoreOp, rock::TileIndexOp, rock::TileCopyOp,
            rock::LdsReadOp, rock::LdsWriteOp, rock::TileMmaWaitOp>([&](auto known) {
        lower(known);
        return success();
      })
      .Case([&](rock::TilePackOp pack) {
        for (int64_t reg = 0, count = rock::getLayout(pack).registers.count(); reg < count; ++reg)
          fragments[pack].push_back({pack.getRegisters()[reg % pack.getNumOperands()]});
        return success();
      })
      .Case([&](rock::TileUnpackOp unpack) {
        for (auto [result, element] :
             llvm::zip_equal(unpack.getResults(), fragments[unpack.getTile()]))
          result.replaceAllUsesWith(packer.scalar(element));
        return success();
      })
      .Default([&](Operation *) -> LogicalResult {
        if (SplatElementsAttr splat; matchPattern(op, m_Constant(&splat))) {
          Value scalar =
              arith::ConstantOp::create(builder, cast<TypedAttr>(splat.getSplatValue<Attribute>()));
          fragments[op->getResult(0)].assign(rock::getLayout(splat.getType()).registers.count(),
                                             {scalar});
          return success();
        }
        auto sameLayout = [&](Type type) {
          return rock::isTile(type) && rock::getLayout(type) == rock::getLayout(op->getResult(0));
        };
        if (!op->hasTrait<OpTrait::Elementwise>() || op->getNumResults() != 1 ||
            !rock::isTile(op->getResult(0).getType()) ||
            !llvm::all_of(op->getOperandTypes(), sameLayout))
          return op->emitError("cannot be distributed over threads");
        if (!lowerClearing(op))
          lowerElementwise(op);
        return success();
      });
}

bool ThreadwiseLowering::lowerClearing(Operation *op) {
  auto select = dyn_cast<arith::SelectOp>(op);
  if (!select)
    return false;
  Fragment conditions = fragments[select.getCondition()], tile = fragments[select.getTrueValue()];
  auto holds = [](Element condition) { return matchPattern(condition.source, m_One()); };
  if (llvm::all_of(conditions, holds)) {
    fragments[select] = tile;
    return true;
  }
  Type element = getElementTypeOrSelf(select);
  unsigned bits = element.getIntOrFloatBitWidth();
  Value otherwise = select.getFalseValue();
  if (!select.getTrueValue().getDefiningOp<rock::LdsReadOp>() || (bits != 8 && bits != 16) ||
      tile.size() * bits % 32 ||
      !(matchPattern(otherwise, m_Zero()) || matchPattern(otherwise, m_PosZeroFloat())))
    return false;
  SmallVector<Value> dwords = packer.toDwords(builder, tile);
  for (auto [number, dword] : llvm::enumerate(dwords)) {
    Value mask = i32(0);
    for (auto [place, condition] :
         llvm::enumerate(ArrayRef(conditions).slice(number * 32 / bits, 32 / bits))) {
      Value ones = i32(llvm::maxUIntN(bits) << place * bits);
      mask = builder.createOrFold<arith::OrIOp>(
          mask, builder.createOrFold<arith::SelectOp>(packer.scalar(condition), ones, i32(0)));
    }
    dword = builder.createOrFold<arith::AndIOp>(dword, mask);
  }
  fragments[select] = fromDwords(builder, dwords, element);
  return true;
}

void ThreadwiseLowering::lowerElementwise(Operation *op) {
  Type element = getElementTypeOrSelf(op->getResult(0));
  int64_t count = fragments[op->getOperand(0)].size();
  // Chips round two floats into one register at once. All else stays scalar: packed f32 math
  // cannot overlap matrix instructions.
  int64_t width =
      isa<arith::TruncFOp>(op) && element.getIntOrFloatBitWidth() == 16 && count % 2 == 0 ? 2 : 1;
  Fragment result;
  std::map<SmallVector<void *, 3>, Value> computed;
  for (int64_t reg = 0; reg < count; reg += width) {
    SmallVector<Value, 3> operands;
    SmallVector<void *, 3> key;
    for (Value tile : op->getOperands()) {
      operands.push_back(packer.pack(builder, ArrayRef(fragments[tile]).slice(reg, width)));
      key.push_back(operands.back().getAsOpaquePointer());
    }
    Value &value = computed[key];
    if (!value) {
      Operation *copy = builder.clone(*op);
      copy->setOperands(operands);
      value = copy->getResult(0);
      value.setType(vectorOf(element, width));
      // Which half of a byte a register holds is a constant by now, and the back end looks for it.
      if (SmallVector<Value> folded;
          element.isInteger() && succeeded(builder.tryFold(copy, folded)) && !folded.empty())
        value = folded[0];
    }
    appendElements(result, value);
  }
  fragments[op->getResult(0)] = result;
}

LogicalResult ThreadwiseLowering::lower(rock::TileMmaOp op) {
  const MmaAtom *atom = chip.findAtom(op.getAtom());
  if (!atom)
    return op.emitOpError() << "names an instruction that " << chip.name << " lacks";
  auto split = [&](Value tile, const Layout &piece) {
    SmallVector<Value> pieces;
    size_t size = piece.registers.count();
    for (ArrayRef<Element> rest = fragments[tile]; rest.size() >= size;
         rest = rest.drop_front(size))
      pieces.push_back(packer.pack(builder, rest.take_front(size)));
    return pieces;
  };
  SmallVector<Value> a = split(op.getA(), atom->shape.a), b = split(op.getB(), atom->shape.b),
                     c = split(op.getC(), atom->shape.c);
  size_t stepsK = std::max<int64_t>(op.getA().getType().getDimSize(1) / atom->shape.k(), 1);
  size_t stepsM = a.size() / stepsK, stepsN = b.size() / stepsK;
  if (c.empty() || stepsM * stepsN != c.size())
    return op.emitOpError("has layouts that do not repeat its instruction");
  for (auto [scales, operand] : llvm::zip(op.getScales(), std::array{&a, &b}))
    if (fragments[scales].size() != operand->size() || !getElementTypeOrSelf(scales).isInteger(8))
      return op.emitOpError("needs one i8 scale in each thread for each instruction's operand");
  // Consecutive instructions add to different registers, so none waits for the one before.
  // The larger operand is passed over once, which frees its registers as it goes.
  // Sums that are then scaled and added are finished a few at a time, to hold few registers.
  constexpr size_t fewSums = 4;
  // So are those of a wide, flat tile, or half of each of its many operands would wait for its
  // turn.
  bool isFlat = chip.keepsInstructionOrder && stepsN >= 4 * stepsM;
  size_t together = isScaledAndAdded(op) ? fewSums
                    : isFlat             ? std::max(fewSums, 2 * stepsM)
                                         : c.size();
  for (size_t first = 0; first < c.size(); first += together) {
    for (size_t k = 0; k < stepsK; ++k) {
      for (size_t i = first; i < std::min(first + together, c.size()); ++i) {
        auto [m, n] = stepsM >= stepsN ? std::pair(i / stepsN, i % stepsN)
                                       : std::pair(i % stepsM, i / stepsM);
        Value &sum = c[m * stepsN + n];
        size_t places[] = {m * stepsK + k, n * stepsK + k};
        SmallVector<Value, 2> scales;
        for (auto [tile, place] : llvm::zip(op.getScales(), places))
          scales.push_back(packer.scalar(fragments[tile][place]));
        sum = rock::MmaOp::create(builder, sum.getType(), a[places[0]], b[places[1]], sum,
                                  op.getAtom(), scales);
      }
    }
  }
  Fragment result;
  for (Value piece : c)
    appendElements(result, piece);
  fragments[op] = result;
  return success();
}

LogicalResult ThreadwiseLowering::lower(rock::TileReduceOp op) {
  Layout source = rock::getLayout(op.getSource()), result = rock::getLayout(op);
  int axis = op.getAxis();
  std::map<int64_t, Value> lines;
  for (auto [reg, element] : llvm::enumerate(fragments[op.getSource()])) {
    Value &line = lines[source.registers.at(reg)[1 - axis]], next = packer.scalar(element);
    line = line ? combine(builder, op.getMethod(), line, next) : next;
    // Without this LLVM quiets every operand first, which doubles the instructions.
    if (auto maximum = line.getDefiningOp<arith::MaxNumFOp>(); maximum && line != next)
      maximum.setFastmath(arith::FastMathFlags::nnan);
  }
  int64_t distance = 1;
  for (const Digit &digit : source.threads.primes()) {
    if (digit.axis == axis && distance < int64_t(op.getLanes())) {
      if (digit.size != 2 || distance >= chip.waveSize || !llvm::isPowerOf2_64(distance))
        return op.emitOpError("reaches beyond a wave: run rock-assign-lds first");
      for (auto &[_, line] : lines)
        line = rock::LaneReduceOp::create(builder, line.getType(), line, op.getMethod(), distance);
    }
    distance *= digit.size;
  }
  for (int64_t reg = 0; reg < result.registers.count(); ++reg)
    fragments[op].push_back({lines.at(result.registers.at(reg)[1 - axis])});
  return success();
}

LogicalResult ThreadwiseLowering::lower(rock::TileConvertOp op) {
  auto sources =
      findRenaming(rock::getLayout(op.getSource()), rock::getLayout(op), op.getFirstColumn());
  if (auto places = findLaneOrder(op, chip); places && !sources) {
    Fragment moved = reorderLanes(builder, packer, fragments[op.getSource()], *places, threadId);
    fragments[op] = moved;
    return success();
  }
  if (!sources)
    return op.emitOpError("moves data between threads: run rock-assign-lds first");
  Fragment result =
      llvm::map_to_vector(*sources, [&](int reg) { return fragments[op.getSource()][reg]; });
  fragments[op] = result;
  return success();
}

LogicalResult rocmlir::lowerBlockwiseToThreadwise(func::FuncOp function) {
  if (!usesTiles(function))
    return success();
  settleBranchesOnCounters(function);
  FailureOr<Target> target = getTarget(function);
  FailureOr<int64_t> threads = failed(target) ? FailureOr<int64_t>() : getBlockSize(function);
  return failed(threads) ? failure() : ThreadwiseLowering(function, *target->chip, *threads).run();
}
