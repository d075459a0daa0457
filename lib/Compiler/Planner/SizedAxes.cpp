#include "SizedAxes.h"

#include "RowMapping.h"

#include "lib/Compiler/Common/ScaleBias.h"
#include "lib/Compiler/Common/Views.h"
#include "mlir/Rock/Encodings.h"
#include "mlir/Rock/ThreadOps.h"

#include <set>

using namespace mlir;
using namespace rocmlir;

namespace {

/// Variable i of every view here runs over axes[i].
class DigitFinder {
public:
  explicit DigitFinder(const rock::Sizes &sizes) : lengths{sizes}, sizes(sizes) {}

  Expr addAxis(int64_t extent) {
    axes.push_back({extent});
    return Expr::variable(axes.size() - 1, extent);
  }

  void write(rock::OutputOp output, const View &position) {
    access(output, output.getBuffer(), rock::decode(output.getView(), 1, position.coords));
  }

  /// Follows `value` down to the buffers. It does not depend on a product.
  void read(Value value, const View &position) {
    Operation *op = value.getDefiningOp();
    if (!seen.emplace(value.getAsOpaquePointer(), position.coords).second)
      return;
    View inner{position.coords};
    if (auto input = dyn_cast<rock::InputOp>(op))
      return access(op, input.getBuffer(), position);
    if (auto iota = dyn_cast<rock::IotaOp>(op))
      return note(op, position.coords[iota.getAxis()], shapeOf(value)[iota.getAxis()]);
    if (auto reindex = dyn_cast<rock::ReindexOp>(op))
      return read(reindex.getSource(), cutOverhangs(reindex, sourcePosition(reindex, inner)));
    if (auto gather = dyn_cast<rock::GatherOp>(op)) {
      read(gather.getIndices(), position);
      inner.coords[gather.getAxisIndex()] =
          addWholeAxis(op, gather.getSource(), gather.getAxisIndex());
      return read(gather.getSource(), inner);
    }
    if (auto reduce = dyn_cast<rock::GridwiseReduceOp>(op); reduce)
      inner.coords[reduce.getAxis()] = addWholeAxis(op, reduce.getSource(), reduce.getAxis());
    else if (isa<rock::RowGroupsOp>(op))
      return;
    for (Value operand : op->getOperands())
      read(operand, inner);
  }

  SizedAxis describe(unsigned number, Operation *op) {
    auto [extent, digits] = axes[number];
    SizedAxis axis{{}, extent};
    int64_t reached = 1;
    auto add = [&](int64_t place, int64_t prime) {
      if (place % reached || extent % (place * prime) || !sizes.isFixed(place / reached))
        return refuse(op, "its operands see the run-time sizes of one axis in different orders");
      if (reached == 1)
        axis.inner = place * prime;
      else
        axis.outer.insert(axis.outer.begin(), {prime, place / reached});
      reached = place * prime;
    };
    for (auto [place, prime] : digits)
      add(place, prime);
    // A size that no buffer shows is the outermost digit.
    rock::Sizes::Factors rest = sizes.factor(extent / reached);
    if (rest.sizes.size() > 1)
      refuse(op, "no buffer shows in which order one of its axes holds its run-time sizes");
    else if (!rest.sizes.empty())
      add(reached * rest.coefficient, sizes.list[rest.sizes[0]].prime);
    else if (reached > 1)
      axis.outer.insert(axis.outer.begin(), rest.coefficient);
    llvm::erase(axis.outer, 1);
    return axis;
  }

  /// An axis that one workgroup walks along, or that indices pick from.
  SizedAxis describeWhole(unsigned number, Operation *op) {
    SizedAxis axis = describe(number, op);
    if (!axis.outer.empty())
      refuse(op, "in an axis that is summed, indexed or attended to, only the outermost part may "
                 "have a run-time length");
    return axis;
  }

  void refuse(Operation *op, StringRef why) {
    if (!std::exchange(hasFailed, true))
      emitError(op->getLoc(), "cannot compile this op for run-time sizes: ") << why;
  }

  LogicalResult finish() {
    for (auto [number, op] : wholeAxes)
      describeWhole(number, op);
    return failure(hasFailed);
  }

private:
  Expr addWholeAxis(Operation *op, Value source, int64_t axis) {
    wholeAxes.emplace_back(axes.size(), op);
    return addAxis(shapeOf(source)[axis]);
  }

  bool hasOnlyFixedDigits(const Expr &coord) const {
    return llvm::all_of(coord.terms(), [&](const Term &term) {
      const Atom &atom = *term.atom;
      return atom.kind == Atom::Quotient
                 ? hasOnlyFixedDigits(atom.operand)
                 : atom.kind != Atom::Product && sizes.isFixed(atom.max + 1);
    });
  }

  /// Replaces each coordinate that runs past an end of a fixed axis, and follows no run-time digit,
  /// by one that stays inside.
  View cutOverhangs(rock::ReindexOp op, View source) {
    for (auto [coord, extent] : llvm::zip_equal(source.coords, shapeOf(op.getSource())))
      if ((coord.min() < 0 || coord.max() >= extent) && sizes.isFixed(extent) &&
          hasOnlyFixedDigits(coord))
        coord = addAxis(extent);
    return source;
  }

  /// The padding of a fixed axis would seem to carry into the axis outside it, but is never read.
  Expr leavePaddingOut(const View &flat) const {
    return flat.coords[0].substitute([&](const Atom &variable) {
      int64_t first = 0, last = variable.max;
      Expr whole = Expr::variable(variable.number, last + 1);
      for (const Expr &condition : flat.conditions) {
        if (Expr rest = condition - whole; rest.isConstant())
          first = std::max(first, -rest.constant());
        if (Expr rest = condition + whole; rest.isConstant())
          last = std::min(last, rest.constant());
      }
      return first <= last && sizes.isFixed(variable.max + 1) && sizes.isFixed(last - first + 1)
                 ? Expr::variable(variable.number, last - first + 1) + first
                 : whole;
    });
  }

  void access(Operation *op, Value buffer, const View &flat) {
    if (std::optional<rock::BufferLayout> layout = lengths.getLayout(buffer))
      for (auto [coord, length] :
           llvm::zip_equal(delinearize(leavePaddingOut(flat), layout->lengths), layout->lengths))
        note(op, coord, length);
    else if (!sizes.isFixed(ShapedType::getNumElements(shapeOf(buffer))))
      refuse(op, "only an argument other than the offsets can be read along a run-time axis");
  }

  /// `coord` runs along an axis of `length`, whose size is its outermost digit.
  void note(Operation *op, const Expr &coord, int64_t length) {
    rock::Sizes::Factors factors = sizes.factor(length);
    Expr digit = coord.floorDiv(factors.coefficient);
    if (factors.sizes.empty() || digit.isConstant())
      return;
    int64_t prime = sizes.list[factors.sizes[0]].prime, place = 1;
    const Atom *atom = digit.terms().front().atom.get();
    for (; atom->kind != Atom::Variable; atom = atom->operand.terms().front().atom.get())
      place *= atom->kind == Atom::Quotient ? atom->number : 1;
    auto &[extent, digits] = axes[atom->number];
    Expr whole = Expr::variable(atom->number, extent);
    if (factors.sizes.size() > 1 || extent % (place * prime) ||
        (digit != whole.floorDiv(place).mod(prime) &&
         digit != whole.mod(place * prime).floorDiv(place)))
      return refuse(op, "a view shifts, pads or reorders an axis whose length is not fixed");
    digits.emplace(place, prime);
  }

  struct Axis {
    int64_t extent;
    /// The place value and the prime of each digit.
    std::set<std::pair<int64_t, int64_t>> digits;
  };

  RealLengths lengths;
  const rock::Sizes &sizes;
  std::vector<Axis> axes;
  std::vector<std::pair<unsigned, Operation *>> wholeAxes;
  std::set<std::pair<void *, std::vector<Expr>>> seen;
  bool hasFailed = false;
};

enum AxisNumber : unsigned { Batch, Rows, Columns, Depth, Keys };

/// Visits what follows the result `root` at `position`.
void followResult(DigitFinder &finder, const Paths &paths, Value root, const View &position) {
  // The columns of a pair go different ways.
  SmallVector<View> points{position};
  if (llvm::any_of(llvm::make_second_range(paths), std::mem_fn(&Path::usesPairs))) {
    points[0].coords[2] = position.coords[2].floorDiv(2) * 2;
    points.push_back(position);
    points[1].coords[2] = points[0].coords[2] + 1;
  }
  for (const View &point : points)
    for (const auto &[value, path] : paths) {
      View own = path.root == root ? point.then(path.view) : View();
      if (path.root != root || llvm::is_contained(own.conditions, Expr(-1)))
        continue;
      for (Value operand : value == root ? ValueRange() : value.getDefiningOp()->getOperands())
        if (!paths.contains(operand))
          finder.read(operand, own);
      for (Operation *user : value.getUsers())
        if (auto output = dyn_cast<rock::OutputOp>(user))
          finder.write(output, own);
    }
}

SizedAxes findIn(rock::GridwiseGemmOp op, DigitFinder &finder, const Paths &paths) {
  ArrayRef<int64_t> shape = shapeOf(op);
  Expr batch = finder.addAxis(shape[0]), row = finder.addAxis(shape[1]);
  Expr column = finder.addAxis(shape[2]), k = finder.addAxis(shapeOf(op.getA())[2]);
  finder.read(op.getA(), {{batch, row, k}});
  finder.read(op.getB(), {{batch, column, k}});
  followResult(finder, paths, op, {{batch, row, column}});
  return {finder.describe(Batch, op), finder.describe(Rows, op), finder.describe(Columns, op),
          finder.describeWhole(Depth, op)};
}

SizedAxes findIn(rock::GridwiseAttentionOp op, DigitFinder &finder, const Paths &paths) {
  ArrayRef<int64_t> q = shapeOf(op.getQueries()), v = shapeOf(op.getValues());
  Expr head = finder.addAxis(q[0]), query = finder.addAxis(q[1]), column = finder.addAxis(v[1]);
  Expr k = finder.addAxis(q[2]), key = finder.addAxis(v[2]), keyHead = head.floorDiv(q[0] / v[0]);
  Expr outHead = head * op.getSplits() + finder.addAxis(op.getSplits());
  finder.read(op.getQueries(), {{head, query, k}});
  finder.read(op.getKeys(), {{keyHead, key, k}});
  finder.read(op.getValues(), {{keyHead, column, key}});
  for (Value list : op->getOperands().drop_front(3))
    finder.read(list, {{head}});
  followResult(finder, paths, op.getScores().getArgument(0), {{head, query, key}});
  followResult(finder, paths, op.getOut(), {{outHead, query, column}});
  followResult(finder, paths, op.getLse(), {{outHead, query}});
  return {finder.describe(Batch, op),
          finder.describeWhole(Rows, op),
          {{}, v[1]},
          {{}, q[2]},
          finder.describeWhole(Keys, op)};
}

SizedAxes findInRows(func::FuncOp kernel, DigitFinder &finder) {
  SmallVector<std::pair<rock::OutputOp, RowMapping>> outputs;
  int64_t rows = 1, columns = 1;
  for (auto output : kernel.getOps<rock::OutputOp>())
    if (std::optional<RowMapping> mapping = mapToRows(output.getValue())) {
      outputs.emplace_back(output, *mapping);
      rows = std::max(rows, mapping->rows);
      columns = std::max(columns, mapping->columns);
    }
  finder.addAxis(1);
  Expr row = finder.addAxis(rows), column = finder.addAxis(columns);
  for (auto [output, mapping] : outputs) {
    if (mapping.rows != rows || (mapping.columns != columns && mapping.columns > 1)) {
      finder.refuse(output, "the outputs of a kernel without a product need the same rows");
      break;
    }
    View position =
        mapping.positionIn(shapeOf(output.getValue()), row, mapping.columns > 1 ? column : 0);
    finder.read(output.getValue(), position);
    finder.write(output, position);
  }
  return {{}, finder.describe(Rows, kernel), finder.describe(Columns, kernel)};
}

} // namespace

FailureOr<SizedAxes> rocmlir::findSizedAxes(func::FuncOp kernel, const Paths &paths,
                                            const rock::Sizes &sizes) {
  DigitFinder finder(sizes);
  Operation *product = findProduct(kernel);
  auto gemm = dyn_cast_or_null<rock::GridwiseGemmOp>(product);
  SizedAxes axes = gemm      ? findIn(gemm, finder, paths)
                   : product ? findIn(cast<rock::GridwiseAttentionOp>(product), finder, paths)
                             : findInRows(kernel, finder);
  if (product && !gemm && !(sizes.isFixed(axes.depth.inner) && sizes.isFixed(axes.columns.inner)))
    finder.refuse(product, "its head sizes must be fixed");
  if (gemm && !sizes.isFixed(axes.depth.inner) &&
      (gemm.getA().getDefiningOp<rock::ScaledOp>() || gemm->hasAttr(scaleBiasAttrName)))
    finder.refuse(product, "a product with scales needs a fixed K");
  if (gemm && gemm.getGroupSizes() &&
      (!sizes.isFixed(shapeOf(gemm.getB())[0]) || !axes.rows.outer.empty() ||
       !axes.columns.outer.empty()))
    finder.refuse(product,
                  "a grouped GEMM needs a fixed number of groups, and one size in an axis");
  if (failed(finder.finish()))
    return failure();
  return axes;
}
