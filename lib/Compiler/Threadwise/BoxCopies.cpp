// Copies of tiles as boxes: one instruction for each panel, or for each part of one.

#include "Lowering.h"

#include "lib/Compiler/Common/TileBox.h"

using namespace mlir;
using namespace rocmlir;

template <typename Op>
FailureOr<ThreadwiseLowering::BoxOperands>
ThreadwiseLowering::emitBox(Op op, std::array<Expr, 2> first, int64_t lines, int64_t elementBytes,
                            Variables variables) {
  SharedLayout shared = rock::decode(op.getShared());
  std::optional<Box> whole;
  if (chip.boxCopy && elementBytes > 0)
    whole = findTileBox(op.getView(), op.getBounds(), shared,
                        llvm::divideCeilSigned(chip.boxCopy->grain, elementBytes));
  if (!whole)
    return op.emitOpError() << "needs a tile that " << chip.name << " can copy as boxes";
  SmallVector<Expr> inputs(2);
  for (auto [symbol, bound] : llvm::zip_equal(op.getSymbols(), op.getBounds()))
    inputs.push_back(variables.add(symbol, bound, false));
  auto bind = [&](const Expr &expr) {
    return expr.substitute([&](const Atom &variable) { return inputs[variable.number]; });
  };
  const Expr &firstRun = first[shared.contiguousAxis],
             &firstLine = first[1 - shared.contiguousAxis];

  auto count = [&](ArrayRef<Expr> limits, const Expr &skipped, int64_t most) {
    Value least = i32(most);
    for (const Expr &ofTile : limits) {
      Expr limit = bind(ofTile) - skipped;
      if (limit.min() >= most)
        continue;
      Type type = typeFor(builder, limit);
      Value own = builder.createOrFold<arith::MaxSIOp>(emit(limit, type, variables),
                                                       makeInteger(builder, type, 0));
      own = builder.createOrFold<arith::MinSIOp>(own, convertElements(builder, least, type));
      least = convertElements(builder, own, builder.getI32Type());
    }
    return least;
  };
  Value validLines = count(whole->lineCounts, firstLine, lines);
  View exists;
  for (const Expr &condition : whole->conditions)
    exists.require(bind(condition));
  if (Value holds = emit(exists.conditions, variables))
    validLines = arith::SelectOp::create(builder, holds, validLines, i32(0));
  Expr origin = bind(whole->origin) + firstLine * whole->pitch + firstRun;
  return BoxOperands{emit(origin * elementBytes, builder.getI64Type(), variables), validLines,
                     builder.createOrFold<arith::MulIOp>(
                         count(whole->runLengths, firstRun, shared.panel), i32(elementBytes)),
                     whole->pitch * elementBytes};
}

LogicalResult ThreadwiseLowering::lower(rock::RingFillOp op) {
  if (!op->getParentOfType<rock::CopierOp>() || !chip.boxCopy)
    return op.emitOpError("is in no rock.copier: run rock-pipeline first");
  SharedLayout shared = rock::decode(op.getShared());
  MemRefType ring = op.getRing().getType();
  int64_t bytes = ring.getNumElements() / rock::countSlots(op.getSignals()),
          elementBytes = bytes / shared.elements();
  int along = shared.contiguousAxis;
  // A part starts where the swizzle's pattern does.
  constexpr int64_t pattern = 8;
  auto sharers = int64_t(op.getSharers());
  int64_t all = shared.shape[1 - along] / sharers, lines = std::min(all, chip.boxCopy->mostLines);
  if (sharers > 1 && shared.shape[1 - along] % (sharers * pattern))
    return op.emitOpError("needs a multiple of 8 lines for each of its sharers");
  while (lines > pattern && (all % lines || lines % pattern))
    --lines;
  Variables variables;
  Expr own;
  if (sharers > 1) {
    Value number =
        convertElements(builder, rock::WorkgroupIdOp::create(builder, builder.getIndexType()),
                        builder.getI32Type());
    own = variables.add(number, INT32_MAX, false).floorDiv(int64_t(op.getDistance())).mod(sharers) *
          all;
  }

  // The operands come first, so that they are ready when the slot is.
  SmallVector<std::pair<BoxOperands, Value>> boxes;
  Point first;
  for (first[along] = 0; first[along] < shared.shape[along]; first[along] += shared.panel) {
    for (first[1 - along] = 0; first[1 - along] < all; first[1 - along] += lines) {
      std::array<Expr, 2> corner{first[0], first[1]};
      corner[1 - along] = corner[1 - along] + own;
      FailureOr<BoxOperands> box = emitBox(op, corner, lines, elementBytes, variables);
      if (failed(box))
        return failure();
      Expr start = (own * shared.panel + shared.plainOffset(first)) * elementBytes;
      boxes.emplace_back(*box, emit(start, builder.getI32Type(), variables));
    }
  }
  auto claim = rock::RingClaimOp::create(builder, ring.clone(bytes), builder.getI32Type(),
                                         op.getRing(), op.getSignals());
  for (auto [box, start] : boxes)
    rock::BoxLoadOp::create(builder, claim.getSlot(), start, claim.getSignal(), op.getSource(),
                            box.offset, box.validLines, box.validBytes, lines,
                            shared.panel * elementBytes, box.pitch, sharers, op.getDistance());
  return success();
}

LogicalResult ThreadwiseLowering::lower(rock::TileSendOp op) {
  SharedLayout shared = rock::decode(op.getShared());
  Layout layout = rock::getLayout(op.getTile());
  int64_t elementBytes = getElementTypeOrSelf(op.getTile()).getIntOrFloatBitWidth() / 8;
  // A wave holds strips of neighbouring rows.
  SmallVector<Digit> inWave(layout.registers.primes());
  Digits waves;
  for (const Digit &digit : layout.threads.primes()) {
    bool isLane = waves.count() < chip.waveSize;
    if (!isLane && digit.axis != 0)
      return op.emitOpError("needs waves that each hold rows of their own");
    if (isLane)
      inWave.push_back(digit);
    waves.append(isLane ? Digit{digit.size} : digit);
  }
  int64_t strip = 1;
  while (llvm::is_contained(inWave, Digit{2, 0, strip}))
    strip *= 2;
  SmallVector<int64_t> starts;
  for (int64_t reg = 0; reg < layout.registers.count(); ++reg)
    if (auto [row, column] = layout.registers.at(reg); row % strip == 0 && column == 0)
      starts.push_back(row);

  rock::SendWaitOp::create(builder, ValueRange(), op.getPending());
  auto write = rock::LdsWriteOp::create(builder, op.getTile(), op.getBuffer(), op.getShared());
  lower(write);
  write.erase();

  Variables variables;
  Expr own = threadOrigin(waves, variables)[0].floorDiv(strip);
  Value number = atEntry([&] {
    return rock::WaveUniformOp::create(builder, builder.getI32Type(),
                                       emit(own, builder.getI32Type(), variables));
  });
  own = variables.add(number, own.max() + 1, false) * strip;
  int64_t lineBytes = shared.panel * elementBytes;
  for (int64_t start : starts) {
    FailureOr<BoxOperands> box = emitBox(op, {own + start, 0}, strip, elementBytes, variables);
    if (failed(box))
      return failure();
    rock::BoxStoreOp::create(builder, op.getBuffer(),
                             emit((own + start) * lineBytes, builder.getI32Type(), variables),
                             op.getDest(), box->offset, box->validLines, box->validBytes, strip,
                             lineBytes, box->pitch, start == starts.back());
  }
  return success();
}
