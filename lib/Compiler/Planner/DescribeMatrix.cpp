// How a kernel's matrices lie in memory, and which instructions can multiply them.

#include "DescribeSteps.h"
#include "SampledPoints.h"

#include "lib/Compiler/Common/KernelInfo.h"
#include "mlir/Rock/ThreadOps.h"
#include "rocmlir/Core/Box.h"

#include <numeric>

using namespace mlir;
using namespace rocmlir;
using rock::GemmFeatures;

void rocmlir::measureRuns(MatrixTraits &traits, const View &view, unsigned rows, const Chip &chip) {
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

int rocmlir::countStoredBits(rock::InputOp input) {
  Type declared = getElementTypeOrSelf(input.getBuffer());
  return declared.isIntOrFloat() && declared.getIntOrFloatBitWidth() == 4
             ? 4
             : input.getType().getElementTypeBitWidth();
}

MatrixTraits rocmlir::describeMatrix(Value value, Type type, const View &position, unsigned rows,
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

View rocmlir::coverOperand(Value value, const KernelProblem &problem,
                           const std::array<SizedAxis, 3> &axes, Point steps) {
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

MatrixTraits rocmlir::describeOperand(Value value, Type type, const KernelProblem &problem,
                                      const std::array<SizedAxis, 3> &axes, Point steps) {
  if (auto scaled = value.getDefiningOp<rock::ScaledOp>())
    value = scaled.getValues();
  return describeMatrix(value, type, coverOperand(value, problem, axes, steps), 1, problem);
}

MatrixTraits rocmlir::describeOutput(func::FuncOp kernel, const Paths &paths, Value root,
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

SmallVector<KernelProblem::AtomChoice> rocmlir::findAtoms(const Chip &chip, StringRef a,
                                                          StringRef b) {
  SmallVector<KernelProblem::AtomChoice> choices;
  for (const MmaAtom &atom : chip.atoms)
    if (atom.aType == a && atom.bType == b)
      choices.push_back({&atom, atom.shape.m(), atom.shape.n(), atom.shape.k(),
                         atom.shape.threads() / chip.waveSize});
  return choices;
}

bool rocmlir::hasFeature(func::FuncOp kernel, const Chip &chip, GemmFeatures feature) {
  std::optional<GemmFeatures> features = rock::lookupFeatures(kernel);
  return llvm::is_contained(chip.features, rock::stringifyGemmFeatures(feature)) &&
         (!features || rock::bitEnumContainsAny(*features, feature));
}
