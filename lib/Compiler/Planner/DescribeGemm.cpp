// What planning needs to know about a GEMM.

#include "DescribeSteps.h"
#include "SampledPoints.h"

#include "lib/Compiler/Common/KernelInfo.h"
#include "mlir/Rock/Extents.h"
#include "mlir/Rock/SumAttrs.h"
#include "mlir/Rock/ThreadOps.h"

#include <cmath>

using namespace mlir;
using namespace rocmlir;
using rock::GemmFeatures;

static std::string findSplitKObstacle(func::FuncOp kernel, const Paths &paths, const Chip &chip) {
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
static bool mayMagnify(Value value) {
  Operation *op = value.getDefiningOp();
  if (!isa<arith::MulFOp, arith::DivFOp>(op))
    return false;
  APFloat constant(0.0f);
  if (!matchPattern(op->getOperand(1), m_ConstantFloat(&constant)))
    return true;
  double size = std::fabs(constant.convertToDouble());
  return isa<arith::MulFOp>(op) ? size > 1 : size < 1;
}

void rocmlir::dealOutRows(KernelProblem &problem) {
  problem.groupedRows = problem.m;
  double groups = problem.groups, rows = problem.m, chance = 1 / groups, mean = rows * chance;
  problem.batch = std::max<int64_t>(1, std::llround(groups * (1 - std::pow(1 - chance, rows))));
  problem.m = std::min<int64_t>(problem.m, std::ceil(mean + std::sqrt(mean * (1 - chance))));
}

static void describeGroups(int64_t groups, KernelProblem &problem) {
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

std::array<SizedAxis, 3> rocmlir::getAxesOfA(const KernelProblem &problem) {
  return {problem.axes.batch, problem.axes.rows, problem.axes.depth};
}

static std::array<SizedAxis, 3> getAxesOfB(const KernelProblem &problem) {
  return {problem.axes.batch, problem.axes.columns, problem.axes.depth};
}

/// A thread has to hold both columns of a pair, and stores one element for the two.
static void describePairs(rock::GridwiseGemmOp op, KernelProblem &problem) {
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
static void describeScales(rock::GridwiseGemmOp op, KernelProblem &problem) {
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
static std::optional<MatrixTraits> describeBulk(Value value, const MatrixTraits &exact,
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

static void describeBulk(rock::GridwiseGemmOp op, KernelProblem &problem) {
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
static void describeRaggedAxes(rock::GridwiseGemmOp op, bool usesPairs, KernelProblem &problem) {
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

void rocmlir::describeGemm(rock::GridwiseGemmOp op, func::FuncOp kernel, const Paths &paths,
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
