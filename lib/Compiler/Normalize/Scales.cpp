#include "Scales.h"

#include "ComputeTypes.h"
#include "Memory.h"
#include "lib/Compiler/Common/Remarks.h"

#include "lib/Compiler/Common/KernelInfo.h"
#include "lib/Compiler/Common/Paths.h"
#include "mlir/Rock/ThreadOps.h"
#include "rocmlir/Core/PerfConfig.h"

#include <set>

using namespace mlir;
using namespace rocmlir;

/// Scaling a sum costs an instruction, which pays only for a sum at least this long. It is also the
/// depth of the instruction that takes scales.
constexpr int64_t longBlock = 128;
constexpr unsigned withinRun = 3;

/// Every point of `matrices`, with the summed axis cut into runs.
static View byRuns(Value matrices, int64_t run) {
  ArrayRef<int64_t> shape = shapeOf(matrices);
  View position = View::identity({shape[0], shape[1], llvm::divideCeilSigned(shape[2], run)});
  position.coords[2] =
      position.coords[2] * run + Expr::variable(withinRun, std::min(run, shape[2]));
  return position;
}

static bool variesWithinRun(const Expr &expr) { return expr.uses(withinRun); }

/// Where `gather` reads its source: at an index of which nothing is known, so at a new variable.
static View intoSource(rock::GatherOp gather, View position) {
  auto isTaken = [&](unsigned id) {
    return llvm::any_of(llvm::concat<Expr>(position.coords, position.conditions),
                        [&](const Expr &expr) { return expr.uses(id); });
  };
  unsigned id = withinRun + 1;
  while (isTaken(id))
    ++id;
  position.coords[gather.getAxisIndex()] =
      Expr::variable(id, shapeOf(gather.getSource())[gather.getAxisIndex()]);
  return position;
}

/// False unless it can be proved.
static bool isEqualWithinRuns(Value value, const View &position) {
  std::set<std::pair<void *, View>> seen;
  std::vector<std::pair<Value, View>> pending{{value, position}};
  while (!pending.empty()) {
    auto [current, view] = std::move(pending.back());
    pending.pop_back();
    if (llvm::any_of(view.conditions, variesWithinRun))
      return false;
    if (SplatElementsAttr splat; llvm::none_of(view.coords, variesWithinRun) ||
                                 matchPattern(current, m_Constant(&splat)) ||
                                 !seen.emplace(current.getAsOpaquePointer(), view).second)
      continue;
    Operation *op = current.getDefiningOp();
    if (auto reindex = dyn_cast<rock::ReindexOp>(op)) {
      pending.emplace_back(reindex.getSource(), sourcePosition(reindex, view));
    } else if (auto gather = dyn_cast<rock::GatherOp>(op)) {
      pending.emplace_back(gather.getIndices(), view);
      pending.emplace_back(gather.getSource(), intoSource(gather, view));
    } else if (op->hasTrait<OpTrait::Elementwise>()) {
      for (Value operand : op->getOperands())
        pending.emplace_back(operand, view);
    } else {
      return false;
    }
  }
  return true;
}

/// If the two elements of each run of `position` are the halves of one byte in memory: that byte,
/// at the place of both.
static Value findBytes(ImplicitLocOpBuilder &builder, Value nibbles, View position) {
  Operation *op = nibbles.getDefiningOp();
  if (auto mask = dyn_cast<arith::AndIOp>(op)) {
    auto shift = mask.getLhs().getDefiningOp<arith::ShRUIOp>();
    Expr first = position.coords[0] - Expr::variable(withinRun, 2);
    bool isPair = position.coords.size() == 1 && !variesWithinRun(first) &&
                  first.mod(2) == Expr(0) && llvm::none_of(position.conditions, variesWithinRun);
    // Tensors of small floats are masked only where memory is read.
    return shift && isPair && isPlainRead(shift.getLhs()) ? shift.getLhs() : Value();
  }
  if (auto reindex = dyn_cast<rock::ReindexOp>(op)) {
    position = sourcePosition(reindex, position);
  } else if (auto gather = dyn_cast<rock::GatherOp>(op);
             gather && isEqualWithinRuns(gather.getIndices(), position)) {
    position = intoSource(gather, position);
  } else {
    return {};
  }
  Value bytes = findBytes(builder, op->getOperand(0), position);
  if (!bytes)
    return {};
  Operation *same = builder.clone(*op);
  same->setOperand(0, bytes);
  return same->getResult(0);
}

static Value everyOther(ImplicitLocOpBuilder &builder, Value matrices, int64_t first) {
  SmallVector<int64_t> shape(shapeOf(matrices));
  shape[2] /= 2;
  View view = View::identity(shape);
  view.coords[2] = view.coords[2] * 2 + first;
  return Reindexing(shape, view, shapeOf(matrices)).apply(builder, matrices);
}

static Value packPairs(ImplicitLocOpBuilder &builder, Value nibbles) {
  if (Value bytes = findBytes(builder, nibbles, byRuns(nibbles, 2)))
    return everyOther(builder, bytes, 0);
  Value high = everyOther(builder, nibbles, 1);
  high = arith::ShLIOp::create(builder, high, makeInteger(builder, high.getType(), 4));
  return arith::OrIOp::create(builder, everyOther(builder, nibbles, 0), high);
}

std::optional<std::array<Value, 2>> rocmlir::keepScalesApart(ImplicitLocOpBuilder &builder,
                                                             const Chip &chip, Operation *product,
                                                             const ScaledMatrices &a,
                                                             const ScaledMatrices &b) {
  auto atom = llvm::find_if(chip.atoms, [&](const MmaAtom &atom) {
    return atom.aType == spell(a.valueType) && atom.bType == spell(b.valueType);
  });
  auto fallBack = [&](const char *reason) {
    remarkFallback(product->getParentOfType<func::FuncOp>(), "fusion",
                   "the operands are widened and their scales multiplied in, since {}", reason);
    return std::nullopt;
  };
  if (atom == chip.atoms.end() || !isSmallFloat(a.valueType) ||
      atom->source != MmaAtom::Source::Registers || !chip.multipliesScaledOperands)
    return fallBack("the chip has no scaled product of these types");
  if (StringRef text = rock::lookupPerfConfig(product).value_or(""); !text.empty()) {
    Result<PerfConfig> config = parsePerfConfig(text, chip.waveSize);
    if (!config || config->k % longBlock || !config->atomRows ||
        (atom->scaleBlock && config->atomRows != atom->shape.m()))
      return fallBack(
          "the perf_config has another instruction, or a depth that is no multiple of 128");
  }
  int64_t block = atom->scaleBlock ? 2 * atom->scaleBlock : longBlock;
  for (const ScaledMatrices &operand : {a, b})
    if (View runs = byRuns(operand.scales, block);
        findReads(operand.scales, runs).empty() || !isEqualWithinRuns(operand.scales, runs) ||
        (atom->scaleBlock &&
         (!getElementTypeOrSelf(operand.scales).isInteger() || shapeOf(operand.values)[2] % 2)))
      return fallBack("the scales do not come from memory in the blocks and the type that the "
                      "instruction needs");

  auto scale = [&](const ScaledMatrices &operand) -> Value {
    Value values = toStorageType(builder, operand.values, operand.valueType);
    if (!atom->scaleBlock)
      return rock::ScaledOp::create(builder, values.getType(), values,
                                    toComputeType(builder, operand.scales, operand.scaleType),
                                    block);
    values = packPairs(builder, values);
    return rock::ScaledOp::create(builder, values.getType(), values,
                                  everyOther(builder, operand.scales, 0), atom->scaleBlock);
  };
  return std::array{scale(a), scale(b)};
}

WidenedMatrices rocmlir::multiplyScalesIn(ImplicitLocOpBuilder &builder,
                                          const ScaledMatrices &matrices) {
  Value values = toComputeType(builder, matrices.values, matrices.valueType);
  Value scales = toComputeType(builder, matrices.scales, matrices.scaleType);
  bool arePowersOfTwo = isa<Float8E8M0FNUType>(matrices.scaleType);
  // The least value times the least scale, 2^-127, becomes the least normal bf16.
  APFloat least = APFloat::getSmallest(cast<FloatType>(matrices.valueType).getFloatSemantics());
  double bias = arePowersOfTwo ? 2 / least.convertToDouble() : 1;
  scales = arith::MulFOp::create(builder, scales, makeFloat(builder, scales.getType(), bias));
  return {arith::MulFOp::create(builder, values, scales),
          arePowersOfTwo ? builder.getBF16Type() : builder.getF32Type(), bias};
}
