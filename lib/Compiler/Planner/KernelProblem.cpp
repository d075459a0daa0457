#include "KernelProblem.h"
#include "ColumnRuns.h"
#include "DescribeSteps.h"
#include "RowMapping.h"
#include "SampledPoints.h"

#include "lib/Compiler/Common/KernelInfo.h"
#include "lib/Compiler/Common/Paths.h"
#include "mlir/Rock/Extents.h"
#include "mlir/Rock/SumAttrs.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace rocmlir;
using rock::GemmFeatures;

namespace {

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
    describeGemm(gemm, kernel, *paths, problem);
  else if (product)
    describeAttention(cast<rock::GridwiseAttentionOp>(product), kernel, *paths, problem);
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
