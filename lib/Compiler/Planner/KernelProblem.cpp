#include "KernelProblem.h"
#include "ColumnRuns.h"
#include "FusedInputs.h"
#include "RowMapping.h"
#include "SampledPoints.h"

#include "lib/Compiler/Common/KernelInfo.h"
#include "lib/Compiler/Common/Paths.h"
#include "mlir/Rock/Extents.h"
#include "mlir/Rock/SumAttrs.h"
#include "mlir/Rock/ThreadOps.h"
#include "rocmlir/Core/Box.h"

#include "mlir/Dialect/Math/IR/Math.h"

#include <cmath>
#include <numeric>

using namespace mlir;
using namespace rocmlir;
using rock::GemmFeatures;

namespace {

constexpr int64_t largestExtent = int64_t(1) << 30;

/// `view` gives the flat offset; its variables `rows` and `rows` + 1 run over the matrix.
void measureRuns(MatrixTraits &traits, const View &view, unsigned rows, const Chip &chip) {
  int64_t limit = 128 / std::min(traits.bits, traits.storedBits),
          alignment = std::max(1, chip.globalAlignmentBytes * 8 / traits.bits);
  auto runIn = [&](const View &seen, unsigned id) {
    return findRun(seen, id, limit, alignment, /*mayRepeat=*/true);
  };
  int64_t down = runIn(view, rows), along = runIn(view, rows + 1);
  auto stride = [&](unsigned id) {
    Expr terms = view.coords[0].termsUsing([&](unsigned other) { return other == id; });
    if (llvm::any_of(terms.terms(),
                     [](const Term &term) { return term.atom->kind == Atom::Product; }))
      return INT64_MAX - 1;
    return terms.isConstant() ? INT64_MAX : terms.commonScale();
  };
  traits.contiguousAxis = down == along ? stride(rows + 1) <= stride(rows) : along > down;
  traits.vector = std::max(down, along);

  using enum MatrixTraits::RunLimit;
  unsigned id = rows + traits.contiguousAxis;
  traits.runLimit = traits.vector == limit                         ? None
                    : stride(id) != 1                              ? Stride
                    : runIn(View{view.coords}, id) > traits.vector ? Edge
                                                                   : Alignment;
  traits.isPlain = traits.isPlain && findRun(view, id, traits.vector, alignment) == traits.vector;

  Expr line =
      view.coords[0] - view.coords[0].termsUsing([&](unsigned other) { return other == id; });
  int64_t storedBytes = llvm::divideCeil(traits.storedBits, 8);
  traits.lineAlignment = std::gcd(std::gcd(line.commonScale(), line.constant()) * storedBytes,
                                  int64_t(chip.costs.lineBytes));
}

int countStoredBits(rock::InputOp input) {
  Type declared = getElementTypeOrSelf(input.getBuffer());
  return declared.isIntOrFloat() && declared.getIntOrFloatBitWidth() == 4
             ? 4
             : input.getType().getElementTypeBitWidth();
}

/// Judged by the largest tensor that `value` reads.
MatrixTraits describeMatrix(Value value, Type type, const View &position, unsigned rows,
                            const KernelProblem &problem) {
  const Chip &chip = *problem.chip;
  MatrixTraits traits{.type = spell(type), .isPlain = isPlainRead(value)};
  traits.storedBits = traits.bits = std::max(8u, type.getIntOrFloatBitWidth());
  traits.mayFlush = chip.flushesSubnormals && type.isF16() && needsSubnormals(value);
  std::vector<Read> reads = findReads(value, position);
  auto countBytes = [&](Read read) {
    return problem.sizes.likely(rock::getSizeInBytes(read.input.getType()));
  };
  auto largest =
      llvm::max_element(reads, [&](Read a, Read b) { return countBytes(a) < countBytes(b); });
  if (largest == reads.end())
    return traits;
  SampledPoints points(problem.sizes);
  for (Read &read : reads)
    read.view = points.place(read.input.getBuffer(), read.view, rows);
  traits.isPlain &= !points.gathersSequences;
  traits.storedBits = countStoredBits(largest->input);
  traits.storedType = spell(getElementTypeOrSelf(largest->input.getBuffer()));
  traits.canBeTraded =
      !isGathered(value) && !points.gathersSequences && llvm::all_of(reads, [](Read read) {
        return llvm::is_contained({8u, 16u, 32u}, read.input.getType().getElementTypeBitWidth());
      });
  // Packed floats reach the instruction as whole bytes.
  if (traits.bits == 8)
    traits.storedBits = std::max(traits.storedBits, 8);
  measureRuns(traits, largest->view, rows, chip);
  for (const Read &read : reads) {
    Expr down = read.view.coords[0].termsUsing([&](unsigned id) { return id == rows; });
    traits.sideLines += &read != &*largest && !down.isConstant() && down.commonScale() > 1 &&
                        read.view.coords[0].uses(rows + 1);
  }
  // A direct copy reaches only 2 GiB from its workgroup's base.
  const Expr &offset = largest->view.coords[0];
  int64_t span = offset.min() < 0
                     ? offset.max()
                     : offset.termsUsing([&](unsigned id) { return id >= rows; }).max();
  traits.isPlain &= problem.sizes.empty() ? span * traits.bits / 8 < INT32_MAX / 2
                                          : measureTile(offset, rows) * traits.bits / 8 < INT32_MAX;
  auto argument = dyn_cast<BlockArgument>(largest->input.getBuffer());
  traits.isConstant = argument && largest->input->getParentOfType<func::FuncOp>().getArgAttr(
                                      argument.getArgNumber(), rock::constantAttrName);
  unsigned run = rows + traits.contiguousAxis, line = rows + !traits.contiguousAxis;
  traits.isBox = chip.boxCopy && traits.isPlain && traits.storedBits == traits.bits &&
                 findBox(largest->view, line, run, chip.boxCopy->grain * 8 / traits.bits);
  return traits;
}

/// Any point in every `steps[0]`th row and `steps[1]`th column of `value`.
View coverOperand(Value value, const KernelProblem &problem, const std::array<SizedAxis, 3> &axes,
                  Point steps = {1, 1}) {
  if (!problem.sizes.empty())
    return SampledPoints(problem.sizes).cover(shapeOf(value), axes, steps);
  // One line more than there is, so that a ragged edge shows as a condition.
  ArrayRef<int64_t> shape = shapeOf(value);
  View position = View::identity(
      {shape[0], shape[1] / steps[0] + 1, llvm::divideCeilSigned(shape[2], steps[1]) + 1});
  for (int axis : {0, 1})
    position.coords[axis + 1] = position.coords[axis + 1] * steps[axis];
  position.requireBelow(position.coords[1], shape[1]);
  position.requireBelow(position.coords[2], shape[2]);
  return position;
}

MatrixTraits describeOperand(Value value, Type type, const KernelProblem &problem,
                             const std::array<SizedAxis, 3> &axes, Point steps = {1, 1}) {
  if (auto scaled = value.getDefiningOp<rock::ScaledOp>())
    value = scaled.getValues();
  return describeMatrix(value, type, coverOperand(value, problem, axes, steps), 1, problem);
}

MatrixTraits describeOutput(func::FuncOp kernel, const Paths &paths, Value root,
                            const KernelProblem &problem) {
  MatrixTraits traits;
  for (auto output : kernel.getOps<rock::OutputOp>()) {
    Path path = paths.lookup(output.getValue());
    if (path.root != root || path.share)
      continue;
    traits.storedBits = traits.bits =
        getElementTypeOrSelf(output.getValue()).getIntOrFloatBitWidth();
    SampledPoints points(problem.sizes);
    const SizedAxes &axes = problem.axes;
    View all = points.cover(shapeOf(root), {axes.batch, axes.rows, axes.columns});
    View dest = rock::decode(output.getView(), 1,
                             (problem.sizes.empty() ? path.view : all.then(path.view)).coords);
    measureRuns(traits, points.place(output.getBuffer(), dest, 1), 1, *problem.chip);
    break;
  }
  return traits;
}

SmallVector<KernelProblem::AtomChoice> findAtoms(const Chip &chip, StringRef a, StringRef b) {
  SmallVector<KernelProblem::AtomChoice> choices;
  for (const MmaAtom &atom : chip.atoms)
    if (atom.aType == a && atom.bType == b)
      choices.push_back({&atom, atom.shape.m(), atom.shape.n(), atom.shape.k(),
                         atom.shape.threads() / chip.waveSize});
  return choices;
}

bool hasFeature(func::FuncOp kernel, const Chip &chip, GemmFeatures feature) {
  std::optional<GemmFeatures> features = rock::lookupFeatures(kernel);
  return llvm::is_contained(chip.features, rock::stringifyGemmFeatures(feature)) &&
         (!features || rock::bitEnumContainsAny(*features, feature));
}

std::string findSplitKObstacle(func::FuncOp kernel, const Paths &paths, const Chip &chip) {
  if (kernel->hasAttr(rock::reproducibleAttrName))
    return "the kernel has " + rock::reproducibleAttrName.str();
  for (auto output : kernel.getOps<rock::OutputOp>()) {
    if (Operation *op = paths.lookup(output.getValue()).nonlinear)
      return "the fused " + op->getName().getStringRef().str() + " is not linear in the product";
    Type type = getElementTypeOrSelf(output.getBuffer());
    GemmFeatures needed = type.isF16()    ? GemmFeatures::atomic_add_f16
                          : type.isBF16() ? GemmFeatures::atomic_add_bf16
                                          : GemmFeatures::atomic_add;
    if (!(type.isF32() || type.isF16() || type.isBF16()) || !hasFeature(kernel, chip, needed))
      return "the target cannot add atomically to an output of " + spell(type);
    if (output.getMethod() == rock::StoreMethod::AtomicMax)
      return "the output is combined by a maximum";
    if (output.getMethod() != rock::StoreMethod::Set)
      continue;
    if (llvm::any_of(output.getBuffer().getUsers(), llvm::IsaPred<rock::InputOp>))
      return "the output is read as well, so it cannot be zeroed first";
    if (!coversBuffer(output))
      return "the output may have gaps, which zeroing it would wipe";
  }
  return {};
}

/// Whether `value` scales the product by a factor that could overflow a part of its sum, and not
/// the whole.
bool mayMagnify(Value value) {
  Operation *op = value.getDefiningOp();
  if (!isa<arith::MulFOp, arith::DivFOp>(op))
    return false;
  APFloat constant(0.0f);
  if (!matchPattern(op->getOperand(1), m_ConstantFloat(&constant)))
    return true;
  double size = std::fabs(constant.convertToDouble());
  return isa<arith::MulFOp>(op) ? size > 1 : size < 1;
}

/// Counts are unknown, so this plans for rows that are dealt out at random.
void dealOutRows(KernelProblem &problem) {
  problem.groupedRows = problem.m;
  double groups = problem.groups, rows = problem.m, chance = 1 / groups, mean = rows * chance;
  problem.batch = std::max<int64_t>(1, std::llround(groups * (1 - std::pow(1 - chance, rows))));
  problem.m = std::min<int64_t>(problem.m, std::ceil(mean + std::sqrt(mean * (1 - chance))));
}

void describeGroups(int64_t groups, KernelProblem &problem) {
  problem.groups = groups;
  dealOutRows(problem);
  // A group starts at any row, so no run along the rows is aligned.
  for (MatrixTraits *matrix : {&problem.a, &problem.scalesOfA}) {
    if (matrix->contiguousAxis == 0) {
      matrix->vector = 1;
      matrix->isPlain = false;
    }
  }
}

std::array<SizedAxis, 3> getAxesOfA(const KernelProblem &problem) {
  return {problem.axes.batch, problem.axes.rows, problem.axes.depth};
}

std::array<SizedAxis, 3> getAxesOfB(const KernelProblem &problem) {
  return {problem.axes.batch, problem.axes.columns, problem.axes.depth};
}

/// A thread has to hold both columns of a pair, and stores one element for the two.
void describePairs(rock::GridwiseGemmOp op, KernelProblem &problem) {
  problem.output.contiguousAxis = 1;
  problem.output.bits = std::max(8, problem.output.bits / 2);
  // Columns that alternate between two halves of a row are two runs, which a thread loads apart.
  MatrixTraits even =
      describeOperand(op.getB(), op.getBType(), problem, getAxesOfB(problem), {2, 1});
  if (even.contiguousAxis == 0 && even.vector > problem.b.vector) {
    problem.b = even;
    problem.b.isPlain = false;
  }
}

/// Keeps the instructions that suit the operands' scales: none, f32 ones, or E8M0 bytes.
void describeScales(rock::GridwiseGemmOp op, KernelProblem &problem) {
  auto a = op.getA().getDefiningOp<rock::ScaledOp>(), b = op.getB().getDefiningOp<rock::ScaledOp>();
  if (a || b) {
    if (!a || !b || a.getBlock() != b.getBlock() ||
        getElementTypeOrSelf(a.getScales()) != getElementTypeOrSelf(b.getScales()))
      return problem.firstAtoms.clear();
    auto describeOne = [&](Value scales, const std::array<SizedAxis, 3> &axes) {
      MatrixTraits traits = describeOperand(scales, getElementTypeOrSelf(scales), problem, axes,
                                            {1, problem.scaleBlock});
      constexpr int64_t instructionRows = 16;
      View first = View::identity(shapeOf(scales));
      first.coords[1] = Expr::variable(1, std::min(instructionRows, shapeOf(scales)[1]));
      traits.repeatsRows = llvm::none_of(
          findReads(scales, first), [](const Read &read) { return read.view.coords[0].uses(1u); });
      return traits;
    };
    problem.scaleBlock = a.getBlock();
    problem.scalesOfA = describeOne(a.getScales(), getAxesOfA(problem));
    problem.scalesOfB = describeOne(b.getScales(), getAxesOfB(problem));
    problem.packing = op.getAType().getIntOrFloatBitWidth() == 4 ? 2 : 1;
  }
  int64_t inHardware = problem.scalesOfA.bits == 8 ? problem.scaleBlock : 0;
  llvm::erase_if(problem.firstAtoms,
                 [&](auto choice) { return choice.atom->scaleBlock != inHardware; });
}

/// The operand without its edges, if it is plain memory whose offset grows evenly along both axes.
std::optional<MatrixTraits> describeBulk(Value value, const MatrixTraits &exact,
                                         const std::array<SizedAxis, 3> &axes,
                                         const KernelProblem &problem) {
  if (!isPlainRead(value) ||
      !findReads(value, View::identity(shapeOf(value)))[0].view.conditions.empty())
    return std::nullopt;
  Read read = findReads(value, coverOperand(value, problem, axes))[0];
  SampledPoints points(problem.sizes);
  View open{points.place(read.input.getBuffer(), read.view, 1).coords};
  for (unsigned id : {1, 2}) {
    Expr along = open.coords[0].termsUsing([&](unsigned other) { return other == id; });
    auto isEven = [](const Term &term) {
      auto isVariable = [](const Expr &factor) {
        return factor.terms()[0].atom->kind == Atom::Variable;
      };
      const Atom &atom = *term.atom;
      return term.scale > 0 &&
             (atom.kind == Atom::Variable ||
              (atom.kind == Atom::Product && isVariable(atom.operand) && isVariable(atom.factor)));
    };
    if (along.isConstant() || !llvm::all_of(along.terms(), isEven))
      return std::nullopt;
  }
  MatrixTraits traits = exact;
  traits.isPlain =
      !points.gathersSequences && measureTile(open.coords[0], 1) * traits.bits / 8 < INT32_MAX;
  measureRuns(traits, open, 1, *problem.chip);
  return traits;
}

void describeBulk(rock::GridwiseGemmOp op, KernelProblem &problem) {
  const rock::Sizes &sizes = problem.sizes;
  if (sizes.empty() || sizes.packing || op.getGroupSizes() ||
      llvm::any_of(sizes.list, [](const rock::Size &size) { return size.least < 1; }))
    return;
  std::optional<MatrixTraits> a = describeBulk(op.getA(), problem.a, getAxesOfA(problem), problem),
                              b = describeBulk(op.getB(), problem.b, getAxesOfB(problem), problem);
  if (!a || !b || (a->vector <= problem.a.vector && b->vector <= problem.b.vector))
    return;
  auto findRowRun = [](const MatrixTraits &traits) {
    return traits.contiguousAxis ? 1 : traits.vector;
  };
  problem.bulk = {*a, *b, findRowRun(*a), findRowRun(*b)};
  problem.rows.run = problem.columns.run = problem.depth.run = 1;
  problem.a = describeOperand(op.getA(), op.getAType(), problem, getAxesOfA(problem));
  problem.b = describeOperand(op.getB(), op.getBType(), problem, getAxesOfB(problem));
}

/// Moves back the last run of each axis along which that lets an operand or the epilogue read more
/// at a time.
void describeRaggedAxes(rock::GridwiseGemmOp op, bool usesPairs, KernelProblem &problem) {
  const rock::Sizes &sizes = problem.sizes;
  problem.rows = {.extent = problem.m};
  problem.columns = {.extent = problem.n};
  problem.depth = {.extent = problem.k};
  if (problem.chip->globalAlignmentBytes > 1 || problem.scaleBlock || !problem.wholeSums.empty())
    return;
  if (sizes.isFixed(problem.k) && sizes.isFixed(problem.batch))
    problem.depth = RaggedAxis::ofDepth(op.getA(), op.getB());

  auto measure = [&](bool ofB) {
    Value value = ofB ? op.getB() : op.getA();
    View point = coverOperand(value, problem, ofB ? getAxesOfB(problem) : getAxesOfA(problem));
    point = (ofB ? problem.columns : problem.rows).toElements(point, 1);
    MatrixTraits traits = describeMatrix(value, ofB ? op.getBType() : op.getAType(),
                                         problem.depth.toElements(point, 2), 1, problem);
    traits.lineAlignment = (ofB ? problem.b : problem.a).lineAlignment;
    return traits;
  };
  auto tryToMove = [&](RaggedAxis &axis, bool helpsEpilogue) {
    RaggedAxis before = std::exchange(axis, axis.inRunsOf(128 / problem.a.bits));
    if (axis.moves() && sizes.isFixed(axis.extent)) {
      MatrixTraits a = measure(false), b = measure(true);
      auto [loss, gain] = std::minmax({a.vector - problem.a.vector, b.vector - problem.b.vector});
      if (loss >= 0 && (gain > 0 || helpsEpilogue)) {
        std::tie(problem.a, problem.b) = std::pair(a, b);
        return;
      }
    }
    axis = before;
  };
  tryToMove(problem.depth, false);
  if (!op.getGroupSizes())
    tryToMove(problem.rows, problem.epilogueReadsMatrix && problem.output.contiguousAxis == 0);
  if (!usesPairs && !problem.columnRun)
    tryToMove(problem.columns, problem.epilogueReadsMatrix && problem.output.contiguousAxis == 1);
  if (!usesPairs)
    describeBulk(op, problem);
}

void describe(rock::GridwiseGemmOp op, func::FuncOp kernel, const Paths &paths,
              KernelProblem &problem) {
  const Chip &chip = *problem.chip;
  problem.recipe = Recipe::Gemm;
  std::tie(problem.batch, problem.m, problem.k) =
      std::tuple(shapeOf(op.getA())[0], shapeOf(op.getA())[1], shapeOf(op.getA())[2]);
  problem.n = shapeOf(op.getB())[1];
  problem.a = describeOperand(op.getA(), op.getAType(), problem, getAxesOfA(problem));
  problem.b = describeOperand(op.getB(), op.getBType(), problem, getAxesOfB(problem));
  problem.output = describeOutput(kernel, paths, op, problem);
  bool usesPairs = llvm::any_of(llvm::make_second_range(paths), std::mem_fn(&Path::usesPairs));
  if (usesPairs)
    describePairs(op, problem);
  problem.firstAtoms = problem.output.contiguousAxis == 0
                           ? findAtoms(chip, problem.b.type, problem.a.type)
                           : findAtoms(chip, problem.a.type, problem.b.type);
  describeScales(op, problem);
  for (auto output : kernel.getOps<rock::OutputOp>())
    for (Read &read : findReads(output.getValue(), View::identity(shapeOf(output.getValue()))))
      problem.epilogueReadsMatrix |=
          ShapedType::getNumElements(shapeOf(read.input)) / problem.m >= problem.n;
  describeRaggedAxes(op, usesPairs, problem);
  if (op.getGroupSizes())
    describeGroups(shapeOf(op.getB())[0], problem);
  if (!hasFeature(kernel, chip, GemmFeatures::mfma) && problem.a.bits == 32)
    llvm::erase_if(problem.firstAtoms,
                   [](auto choice) { return choice.atom->unit == MmaAtom::Unit::Matrix; });
  problem.splitKObstacle = findSplitKObstacle(kernel, paths, chip);
  bool isBare = llvm::all_of(llvm::make_first_range(paths), [](Value value) {
    return isa<rock::GridwiseGemmOp, rock::ReindexOp, arith::TruncFOp, arith::TruncIOp>(
        value.getDefiningOp());
  });
  bool isFloat = op.getType().getElementType().isFloat();
  problem.fusionsForbidSplitK =
      isFloat && !problem.splitKObstacle.empty() && (!isBare || rock::lookupEnableSplitK(kernel));
  if (auto shares = op->getAttrOfType<IntegerAttr>(depthSharesAttrName))
    problem.depthShares =
        std::clamp<int64_t>(rock::clampToInt64(shares.getValue()), 1, largestExtent);
  problem.ignoresSplitK = !problem.sizes.isFixed(problem.k) || problem.depthShares > 1 ||
                          llvm::any_of(kernel.getOps<rock::OutputOp>(), isNarrow) ||
                          llvm::any_of(llvm::make_first_range(paths), mayMagnify);
  problem.maySuggestSplitK =
      rock::lookupEnableSplitK(kernel) && problem.splitKObstacle.empty() && !problem.ignoresSplitK;
}

/// Whether all that `value` depends on is what it reads, with no padding and no coordinates.
bool isFunctionOfReads(Value value) {
  SetVector<Value> parts;
  parts.insert(value);
  for (size_t next = 0; next < parts.size(); ++next) {
    Operation *op = parts[next].getDefiningOp();
    if (auto reindex = dyn_cast<rock::ReindexOp>(op)) {
      if (!sourcePosition(reindex, View::identity(shapeOf(reindex))).conditions.empty())
        return false;
    } else if (isa<rock::InputOp, rock::LengthOp, arith::ConstantOp>(op)) {
      continue;
    } else if (!op->hasTrait<OpTrait::Elementwise>()) {
      return false;
    }
    parts.insert_range(op->getOperands());
  }
  return true;
}

/// Whether the `group` heads that share their keys also share this run-time limit.
bool isSharedByGroup(Value limit, int64_t group) {
  if (!limit)
    return true;
  View heads{{Expr::variable(0, shapeOf(limit)[0] / group) * group + Expr::variable(1, group)}};
  return isFunctionOfReads(limit) && llvm::none_of(findReads(limit, heads), [](const Read &read) {
           return read.view.coords[0].uses(1u);
         });
}

bool areValuesStartOfKeys(rock::GridwiseAttentionOp op) {
  auto origin = [](Value value, View position) {
    while (auto reindex = value.getDefiningOp<rock::ReindexOp>()) {
      position = sourcePosition(reindex, position);
      value = reindex.getSource();
    }
    return std::pair(value, position);
  };
  if (shapeOf(op.getValues())[1] > shapeOf(op.getKeys())[2])
    return false;
  View inValues = View::identity(shapeOf(op.getValues())), inKeys = inValues;
  std::swap(inKeys.coords[1], inKeys.coords[2]);
  return op.getScoreOperandType() == op.getValueOperandType() &&
         origin(op.getValues(), inValues) == origin(op.getKeys(), inKeys);
}

void describeScoreRuns(Value scores, KernelProblem &problem) {
  const SizedAxes &axes = problem.axes;
  SampledPoints points(problem.sizes);
  View all = points.cover(shapeOf(scores), {axes.batch, axes.rows, axes.keys});
  for (Read &read : findReads(scores, {all.coords})) {
    constexpr int64_t longestRun = 4;
    int64_t run =
        findRun(points.place(read.input.getBuffer(), read.view, 1), 2, longestRun, longestRun);
    if (read.view.coords[0].uses(2u))
      problem.scoreVector = std::min(problem.scoreVector ? problem.scoreVector : run, run);
  }
}

void describePacking(rock::GridwiseAttentionOp op, func::FuncOp kernel, KernelProblem &problem) {
  const rock::Sizes &sizes = problem.sizes;
  const SizedAxes &axes = problem.axes;
  if (!sizes.packing || !sizes.packing->length || !axes.batch.outer.empty() ||
      axes.batch.inner % sizes.list[sizes.packing->sequences].prime)
    return;
  auto isPacked = [&](Value buffer) {
    std::optional<rock::BufferLayout> layout = sizes.getLayout(buffer);
    return layout && layout->isPacked;
  };
  int64_t length = sizes.list[*sizes.packing->length].prime;
  problem.packsQueries = axes.rows.inner == length &&
                         llvm::all_of(kernel.getOps<rock::OutputOp>(), [&](rock::OutputOp output) {
                           return isPacked(output.getBuffer());
                         });
  problem.packsKeys = axes.keys.inner == length &&
                      llvm::any_of(findReads(op.getKeys(), View::identity(shapeOf(op.getKeys()))),
                                   [&](Read read) { return isPacked(read.input.getBuffer()); });
}

void describe(rock::GridwiseAttentionOp op, func::FuncOp kernel, const Paths &paths,
              KernelProblem &problem) {
  const Chip &chip = *problem.chip;
  ArrayRef<int64_t> q = shapeOf(op.getQueries()), v = shapeOf(op.getValues());
  constexpr int64_t fewQueries = 64;
  int64_t group = q[0] / v[0];
  const SizedAxes &axes = problem.axes;
  problem.recipe = Recipe::Attention;
  problem.k = q[2];
  problem.n = v[2];
  problem.o = v[1];
  problem.a =
      describeOperand(op.getQueries(), op.getScoreOperandType(), problem, getAxesOfA(problem));
  problem.b = describeOperand(op.getKeys(), op.getScoreOperandType(), problem,
                              {axes.batch, axes.keys, axes.depth});
  problem.values = describeOperand(op.getValues(), op.getValueOperandType(), problem,
                                   {axes.batch, axes.columns, axes.keys});
  problem.output = describeOutput(kernel, paths, op.getOut(), problem);
  // With many queries it saves padding and masked scores, if no run of memory lies along them.
  bool gainsByFolding =
      problem.sizes.likely(q[1]) < fewQueries ||
      (chip.keepsInstructionOrder && problem.a.contiguousAxis == 1 &&
       problem.output.contiguousAxis == 1 && problem.sizes.most(q[1]) * group <= largestExtent);
  if (gainsByFolding && !problem.sizes.packing &&
      (problem.sizes.empty() || problem.sizes.factor(axes.batch.inner).coefficient % group == 0) &&
      problem.wholeSums.empty() && isSharedByGroup(op.getLastKey(), group) &&
      isSharedByGroup(op.getPrefixOffset(), group) && isSharedByGroup(op.getCausalQueries(), group))
    problem.foldedHeads = group;
  problem.batch = q[0] / problem.foldedHeads;
  problem.m = q[1] * problem.foldedHeads;
  problem.firstAtoms = findAtoms(chip, problem.a.type, problem.a.type);
  problem.secondAtoms = findAtoms(chip, problem.values.type, problem.values.type);
  // A window cuts the values' tiles at their start.
  problem.values.isBox &= !op.getWindow() && !op.getCausalWindow();
  problem.valuesStartKeys = areValuesStartOfKeys(op);
  describePacking(op, kernel, problem);
  problem.splits = op.getSplits();
  problem.isCausal = op.getCausal();
  problem.causalWindow = op.getCausalWindow();
  problem.hasSoftmax = op.getSoftmax();
  problem.splitKObstacle = "only a GEMM can be split along K; attention has splitKV";

  Value scores = op.getScores().front().getTerminator()->getOperand(0);
  for (const Read &read : findReads(scores, View::identity(shapeOf(scores)))) {
    const Expr &offset = read.view.coords[0];
    problem.scoreReads += offset.uses(2u);
    problem.scoreBits += offset.uses(1u) && offset.uses(2u) ? countStoredBits(read.input) : 0;
  }
  if (!problem.sizes.empty())
    describeScoreRuns(scores, problem);
  op.getScores().walk([&](Operation *inner) {
    problem.scoreOps +=
        inner->hasTrait<OpTrait::Elementwise>() && paths.contains(inner->getResult(0));
  });
}

void describeEpilogue(const Paths &paths, Value root, KernelProblem &problem) {
  constexpr int64_t forFunction = 8;
  for (const auto &[value, path] : paths) {
    Operation *op = value.getDefiningOp();
    if (path.root == root && op->hasTrait<OpTrait::Elementwise>())
      problem.epilogueOps += isa<math::MathDialect>(op->getDialect()) ? forFunction : 1;
    problem.reducesResult |= path.share && !problem.columnRun;
  }
  problem.rowReductions = std::ssize(findRowReductions(paths));
}

/// A walk over whole sums may start a tile at any place where a sum starts.
void alignToSums(KernelProblem &problem) {
  bool isGemm = problem.recipe == Recipe::Gemm;
  auto align = [&](MatrixTraits &matrix, int axis) {
    if (matrix.contiguousAxis == 0)
      matrix.vector = findAlignment(problem.wholeSums, axis, matrix.vector);
  };
  align(problem.a, 1);
  align(problem.scalesOfA, 1);
  align(isGemm ? problem.b : problem.values, 2);
  align(problem.scalesOfB, 2);
  problem.valuesStartKeys &= problem.wholeSums.empty();
  // Each walk would keep rings of its own in LDS for the whole kernel.
  for (MatrixTraits *matrix : {&problem.a, &problem.b, &problem.values})
    matrix->isBox &= problem.wholeSums.empty();
}

LogicalResult describeRows(func::FuncOp kernel, KernelProblem &problem) {
  problem.recipe = Recipe::Rows;
  problem.splitKObstacle = "the kernel has no product";
  for (auto output : kernel.getOps<rock::OutputOp>()) {
    Value value = output.getValue();
    std::optional<RowMapping> mapping = mapToRows(value);
    if (!mapping)
      return emitError(output.getLoc(),
                       "cannot fuse this op: the reductions behind it run along different axes");
    problem.m = std::max(problem.m, mapping->rows);
    problem.n = std::max(problem.n, mapping->columns);
    auto describeSource = [&](Value source, const View &position) {
      Type type = getElementTypeOrSelf(value);
      problem.a = describeMatrix(source, type, position, 0, problem);
    };
    SampledPoints points(problem.sizes);
    View position =
        mapping->positionIn(shapeOf(value), points.cover(0, mapping->rows, problem.axes.rows),
                            points.cover(1, mapping->columns, problem.axes.columns));
    describeSource(value, position);
    for (const Read &read : findReads(value, position)) {
      const Expr &offset = read.view.coords[0];
      problem.sharesTable |= !offset.uses(0u) && offset.commonScale() > 2;
      problem.columnBits += !offset.uses(0u) && offset.uses(1u) ? countStoredBits(read.input) : 0;
    }
    forEachReduction(value, position, [&](rock::GridwiseReduceOp reduce, const View &source) {
      problem.reducesRows = true;
      int64_t extent = shapeOf(reduce.getSource())[reduce.getAxis()];
      problem.n = std::max(problem.n, extent);
      if (problem.sizes.likely(extent) > problem.sizes.likely(problem.longestReduction))
        problem.longestReduction = extent;
      if (mapping->columns == 1)
        describeSource(reduce.getSource(), source);
    });
  }
  return success();
}

LogicalResult describeSizes(func::FuncOp kernel, const Paths &paths, KernelProblem &problem) {
  const rock::Sizes &sizes = problem.sizes;
  auto scalars = kernel.getArgumentTypes().take_back(sizes.list.size());
  if (scalars.size() < sizes.list.size() ||
      !llvm::all_of(scalars, [](Type type) { return type.isInteger(32); }))
    return emitError(kernel.getLoc(),
                     "a normalised kernel ends with an i32 for each run-time size");
  FailureOr<SizedAxes> axes = findSizedAxes(kernel, paths, sizes);
  if (failed(axes))
    return failure();
  problem.axes = *axes;
  std::array all{axes->batch, axes->rows, axes->columns};
  for (const SizedAxis &axis :
       llvm::concat<SizedAxis>(all, MutableArrayRef(axes->depth), MutableArrayRef(axes->keys)))
    if (sizes.most(axis.inner) > largestExtent)
      return emitError(kernel.getLoc(), "an extent of the problem may be above 2^30");
  auto isOpen = [&](unsigned axis) { return !sizes.isFixed(all[axis].inner); };
  for (const WholeSums &sums : problem.wholeSums)
    if (llvm::any_of(all, [](const SizedAxis &axis) { return !axis.outer.empty(); }) ||
        sizes.packing || llvm::any_of(sums.keys, [&](const Expr &key) { return key.uses(isOpen); }))
      return emitError(kernel.getLoc(), "a sum of 16 bits cannot follow these views of run-time "
                                        "axes; give it an f32 result");
  return success();
}

} // namespace

void KernelProblem::expect(ArrayRef<int64_t> values) {
  auto likely = [&](int64_t length) {
    return std::max<int64_t>(sizes.evaluate(length, values), 1);
  };
  batch = likely(axes.batch.inner) / foldedHeads;
  for (const SizedAxis *axis : {&axes.batch, &axes.rows, &axes.columns})
    for (int64_t digit : axis->outer)
      batch *= likely(digit);
  m = likely(axes.rows.inner) * foldedHeads;
  n = likely((recipe == Recipe::Attention ? axes.keys : axes.columns).inner);
  k = llvm::divideCeil(likely(axes.depth.inner), depthShares);
  if (recipe == Recipe::Rows)
    n = std::max(n, likely(longestReduction));
  if (groups)
    dealOutRows(*this);
  for (WholeSums &sums : wholeSums)
    for (std::vector<WholeSums::Digit> &digits : sums.digits)
      for (WholeSums::Digit &digit : digits)
        digit.likelySize = likely(digit.size);
}

FailureOr<KernelProblem> rocmlir::describeProblem(func::FuncOp kernel) {
  FailureOr<Target> target = getTarget(kernel);
  FailureOr<Paths> paths = failed(target) ? FailureOr<Paths>() : tracePaths(kernel);
  FailureOr<rock::Sizes> sizes =
      failed(paths) ? FailureOr<rock::Sizes>() : rock::Sizes::read(kernel);
  if (failed(sizes))
    return failure();
  const Chip &chip = *target->chip;
  constexpr int64_t mostUnits = 1 << 16;
  KernelProblem problem{
      .chip = &chip,
      .computeUnits = std::min(mostUnits, rock::lookupNumCU(kernel).value_or(chip.computeUnits)),
      .chiplets = std::min(mostUnits, rock::lookupNumChiplets(kernel).value_or(chip.chiplets)),
      .allowsDirectCopies = hasFeature(kernel, chip, GemmFeatures::direct_to_lds_32b) ||
                            hasFeature(kernel, chip, GemmFeatures::direct_to_lds_128b)};
  if (std::optional<int64_t> version = rock::lookupScheduleVersion(kernel)) {
    const LoopSchedule *asked = findSchedule(*version);
    if (!asked)
      return emitError(kernel.getLoc()) << "there is no schedule_version " << *version;
    // rocmlir-gen names the plainest when it is asked for none.
    problem.forcedSchedule = asked == allSchedules().begin() ? nullptr : asked;
  }
  Operation *product = findProduct(kernel);
  problem.wholeSums = findWholeSums(kernel, *paths);
  if (product && kernel->hasAttr(rock::reproducibleAttrName)) {
    std::optional<int64_t> run = findColumnRun(kernel, *paths);
    if (!run)
      return emitError(product->getLoc())
             << "with " << rock::reproducibleAttrName
             << ", reductions must have f32 results and run over equally many neighbouring "
                "columns of a GEMM";
    problem.columnRun = *run;
  }
  if (!problem.wholeSums.empty() && !findRowReductions(*paths).empty())
    return emitError(product->getLoc(),
                     "a sum of 16 bits cannot share its kernel with a reduction of an input");
  problem.sizes = *sizes;
  if (!sizes->empty() && failed(describeSizes(kernel, *paths, problem)))
    return failure();
  if (auto gemm = dyn_cast_or_null<rock::GridwiseGemmOp>(product))
    describe(gemm, kernel, *paths, problem);
  else if (product)
    describe(cast<rock::GridwiseAttentionOp>(product), kernel, *paths, problem);
  else if (failed(describeRows(kernel, problem)))
    return failure();
  if (product)
    describeEpilogue(*paths, product->getResult(0), problem);
  if (product && chip.boxCopy)
    findFusedInputs(kernel, *paths, problem);
  alignToSums(problem);
  if (!sizes->empty())
    problem.expect(llvm::map_to_vector(sizes->list, std::mem_fn(&rock::Size::likely)));
  if (product && (problem.firstAtoms.empty() ||
                  (problem.recipe == Recipe::Attention && problem.secondAtoms.empty())))
    return emitError(product->getLoc())
           << chip.name << " has no instruction that multiplies these types";
  if (std::max({problem.batch, problem.m, problem.n, problem.k, problem.o, problem.groupedRows}) >
      largestExtent)
    return emitError(kernel.getLoc(), "an extent of the problem is above 2^30");
  // Each wave keeps the sizes of all groups in its registers.
  constexpr int64_t mostGroups = 4096;
  if (problem.groups > mostGroups)
    return emitError(product->getLoc()) << "a grouped GEMM has at most " << mostGroups
                                        << " groups, and this one has " << problem.groups;
  return problem;
}
