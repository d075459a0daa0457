#include "Paths.h"

#include "mlir/Rock/Sizes.h"

#include "mlir/Rock/GraphOps.h"
#include "mlir/Rock/KernelAttrs.h"
#include "mlir/Rock/SumAttrs.h"

#include "mlir/Analysis/SliceAnalysis.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

#include <set>

using namespace mlir;
using namespace rocmlir;

static bool isProduct(Operation *op) {
  return isa<rock::GridwiseGemmOp, rock::GridwiseAttentionOp>(op);
}

Operation *rocmlir::findProduct(func::FuncOp kernel) {
  auto found = llvm::find_if(kernel.front(), [](Operation &op) { return isProduct(&op); });
  return found == kernel.front().end() ? nullptr : &*found;
}

namespace {

/// Whether, in each block of 2 `distance` columns of a GEMM, `low` has only the first half and
/// `high` only the second, and columns `distance` apart meet in one element. Or else both have all
/// columns, and `high` has the two halves exchanged.
bool arePaired(const Path &low, const Path &high, int64_t distance) {
  ArrayRef<int64_t> shape = shapeOf(low.root);
  if (!low.root.getDefiningOp<rock::GridwiseGemmOp>() || high.root != low.root || low.share ||
      high.share || shape[2] % (2 * distance))
    return false;
  auto inHalf = [&](const Path &path, int64_t half) {
    Expr column = Expr::variable(2, shape[2] / distance / 2) * (2 * distance) + half * distance +
                  Expr::variable(3, distance);
    return path.view.at({Expr::variable(0, shape[0]), Expr::variable(1, shape[1]), column});
  };
  auto isEmpty = [](const View &view) { return llvm::is_contained(view.conditions, Expr(-1)); };
  if (inHalf(low, 0) != inHalf(high, 1))
    return false;
  if (isEmpty(inHalf(low, 1)))
    return isEmpty(inHalf(high, 0));
  return inHalf(low, 1) == inHalf(high, 0);
}

class PathTracer {
public:
  Paths paths;
  /// Where tracing failed, and why.
  Operation *refused = nullptr;
  std::string reason;

  LogicalResult run(func::FuncOp kernel) {
    auto step = [&](Operation *op) {
      if (!isProduct(op))
        return WalkResult(visit(op));
      for (Value result : op->getResults())
        addRoot(result);
      for (Region &scores : op->getRegions())
        addRoot(scores.getArgument(0));
      return WalkResult::advance();
    };
    if (findProduct(kernel) && kernel.getBody().walk<WalkOrder::PreOrder>(step).wasInterrupted())
      return failure();
    for (rock::GridwiseReduceOp op : ofInputs)
      if (!isRowReduction(op, findProduct(kernel)))
        return refuse(op, "only a reduction of the product's result can share its kernel, or a "
                          "short one of an input that gives a GEMM's epilogue one number a row");
    return success();
  }

private:
  SmallVector<rock::GridwiseReduceOp> ofInputs;

  bool isRowReduction(rock::GridwiseReduceOp op, Operation *product) const {
    auto gemm = dyn_cast<rock::GridwiseGemmOp>(product);
    if (!gemm || gemm.getGroupSizes() || !isPlainRead(op.getSource()) ||
        shapeOf(op.getSource())[op.getAxis()] > rock::longestRowReduction ||
        llvm::any_of(llvm::make_second_range(paths), std::mem_fn(&Path::usesPairs)))
      return false;
    SetVector<Operation *> users(op->user_begin(), op->user_end());
    for (size_t next = 0; next < users.size(); ++next) {
      Operation *user = users[next];
      if (!isa<rock::ReindexOp>(user) && !user->hasTrait<OpTrait::Elementwise>())
        return false;
      if (!paths.contains(user->getResult(0)))
        users.insert_range(user->getUsers());
    }
    std::vector<RowReduction> seen = findRowReductions(paths);
    std::erase_if(seen, [&](const RowReduction &other) { return other.result != op; });
    return seen.size() == 1 && seen[0].view.conditions.empty() &&
           llvm::none_of(seen[0].view.coords, [](const Expr &coord) { return coord.uses(2u); });
  }

  void addRoot(Value root) { paths[root] = {root, View::identity(shapeOf(root))}; }

  LogicalResult visit(Operation *op) {
    SmallVector<const Path *> inputs;
    for (Value operand : op->getOperands())
      if (auto *found = paths.find(operand); found != paths.end())
        inputs.push_back(&found->second);
    if (inputs.empty()) {
      if (auto reduce = dyn_cast<rock::GridwiseReduceOp>(op))
        ofInputs.push_back(reduce);
      if (isa<rock::OutputOp, rock::YieldOp>(op))
        return refuse(op, "the value that it writes does not depend on the product");
      return success();
    }
    Path path = *inputs.front();
    if (auto output = dyn_cast<rock::OutputOp>(op))
      return path.share && output.getMethod() == rock::StoreMethod::Set && !coversBuffer(output)
                 ? refuse(
                       op,
                       "a reduction needs a whole buffer to itself, since all of that is prefilled")
                 : success();
    if (isa<rock::YieldOp>(op))
      return !path.share && path.view == View::identity(shapeOf(path.root))
                 ? success()
                 : refuse(op, "the scores must leave their region where they entered it");
    if (isa<rock::GatherOp>(op))
      return refuse(op, "a gather cannot use the product's result");
    if (isa<rock::RowGroupsOp>(op))
      return refuse(op, "the sizes of groups cannot come from the product");
    LogicalResult followed = isa<rock::ReindexOp>(op) ? follow(cast<rock::ReindexOp>(op), path)
                             : isa<rock::GridwiseReduceOp>(op)
                                 ? follow(cast<rock::GridwiseReduceOp>(op), path)
                                 : followElementwise(op, inputs, path);
    paths[op->getResult(0)] = path;
    return followed;
  }

  static constexpr StringLiteral splitReason =
      "with splitKV above 1 the results are partial until the caller merges them";
  static bool isSplit(const Path &path) {
    auto attention = path.root.getDefiningOp<rock::GridwiseAttentionOp>();
    return attention && attention.getSplits() > 1;
  }

  LogicalResult refuse(Operation *op, StringRef why) {
    refused = op;
    reason = why;
    return failure();
  }

  LogicalResult follow(rock::ReindexOp op, Path &path) {
    if (!op.getInverse())
      return refuse(op, "its view repeats elements of the product's result");
    if (!sourcePosition(op, View::identity(shapeOf(op))).conditions.empty())
      return refuse(op, "its view pads the product's result");
    View view = rock::decode(*op.getInverse(), shapeOf(op).size(), path.view.coords);
    view.restrictTo(path.view);
    path.view = view;
    return success();
  }

  LogicalResult follow(rock::GridwiseReduceOp op, Path &path) {
    if (isSplit(path))
      return refuse(op, splitReason);
    if (path.share && path.share != op.getMethod())
      return refuse(op, "a sum and a maximum cannot follow each other in one kernel");
    path.share = op.getMethod();
    path.view.coords[op.getAxis()] = 0;
    if (!path.nonlinear && path.share == rock::ReduceMethod::Max)
      path.nonlinear = op;
    return success();
  }

  LogicalResult followElementwise(Operation *op, ArrayRef<const Path *> inputs, Path &path) {
    for (const Path *other : inputs)
      if (other->view != path.view && arePaired(*other, path, 1) &&
          !(llvm::any_of(other->view.coords, runsBackwards) && arePaired(path, *other, 1)))
        path.view = other->view;
    for (const Path *other : inputs) {
      bool isSame =
          other->root == path.root && other->view == path.view && other->share == path.share;
      if (!isSame && !arePaired(path, *other, 1))
        return refuse(op, "it combines different elements of the product's result, which are not "
                          "one pairing of a GEMM's columns");
      path.usesPairs |= other->usesPairs || !isSame;
      path.nonlinear = path.nonlinear ? path.nonlinear : other->nonlinear;
    }
    bool converts = isa<arith::ExtFOp, arith::TruncFOp>(op);
    bool scales = isa<arith::NegFOp>(op) || (isa<arith::MulFOp>(op) && inputs.size() == 1) ||
                  (isa<arith::DivFOp>(op) && !paths.contains(op->getOperand(1)));
    if (isSplit(path) && !converts)
      return refuse(op, splitReason);
    if (path.share && !converts && !(scales && path.share == rock::ReduceMethod::Sum))
      return refuse(op, "it needs the finished reduction, which other workgroups also add to");
    if (!path.nonlinear && !converts && !scales && !isa<arith::AddFOp, arith::SubFOp>(op))
      path.nonlinear = op;
    return success();
  }
};

} // namespace

FailureOr<Paths> rocmlir::tracePaths(func::FuncOp kernel) {
  PathTracer tracer;
  if (failed(tracer.run(kernel)))
    return emitError(tracer.refused->getLoc(), "cannot fuse this op: ") << tracer.reason;
  return std::move(tracer.paths);
}

std::vector<RowReduction> rocmlir::findRowReductions(const Paths &paths) {
  std::vector<RowReduction> found;
  if (paths.empty() ||
      llvm::all_of(Value(paths.front().first).getParentBlock()->getOps<rock::GridwiseReduceOp>(),
                   [&](Value result) { return paths.contains(result); }))
    return found;
  std::set<std::pair<void *, View>> seen;
  std::vector<std::pair<Value, View>> pending;
  for (const auto &[value, path] : paths)
    if (value != path.root)
      for (Value operand : value.getDefiningOp()->getOperands())
        pending.emplace_back(operand, path.view);
  while (!pending.empty()) {
    auto [value, view] = std::move(pending.back());
    pending.pop_back();
    Operation *op = value.getDefiningOp();
    if (!op || paths.contains(value) || !seen.emplace(value.getAsOpaquePointer(), view).second)
      continue;
    if (isa<rock::GridwiseReduceOp>(op))
      found.push_back({value, view});
    else if (auto reindex = dyn_cast<rock::ReindexOp>(op))
      pending.emplace_back(reindex.getSource(), sourcePosition(reindex, view));
    else if (op->hasTrait<OpTrait::Elementwise>())
      for (Value operand : op->getOperands())
        pending.emplace_back(operand, view);
  }
  return found;
}

int64_t rocmlir::findPairDistance(func::FuncOp kernel) {
  PathTracer tracer;
  bool isRefused = failed(tracer.run(kernel));
  SmallVector<Path> operands;
  for (const auto &[value, path] : tracer.paths) {
    if (path.usesPairs && value.getDefiningOp() != tracer.refused)
      return 1;
    if (isRefused && llvm::is_contained(tracer.refused->getOperands(), value))
      operands.push_back(path);
  }
  for (const Path &low : operands) {
    int64_t pairs = shapeOf(low.root).back() / 2;
    for (const Path &high : operands)
      for (int64_t factor = 1; factor * factor <= pairs; ++factor)
        for (int64_t distance : {pairs / factor, factor})
          if (pairs % factor == 0 && arePaired(low, high, distance))
            return distance;
  }
  return 0;
}

std::vector<Read> rocmlir::findReads(Value value, const View &position) {
  std::vector<Read> reads;
  std::set<std::pair<void *, View>> seen;
  std::vector<std::pair<Value, View>> pending{{value, position}};
  while (!pending.empty()) {
    auto [current, view] = std::move(pending.back());
    pending.pop_back();
    Operation *op = current.getDefiningOp();
    if (!op || isProduct(op) || isa<rock::GridwiseReduceOp>(op) ||
        !seen.emplace(current.getAsOpaquePointer(), view).second)
      continue;
    if (auto input = dyn_cast<rock::InputOp>(op)) {
      reads.push_back({input, view});
    } else if (auto reindex = dyn_cast<rock::ReindexOp>(op)) {
      pending.emplace_back(reindex.getSource(), sourcePosition(reindex, view));
    } else if (auto gather = dyn_cast<rock::GatherOp>(op)) {
      // An unknown index changes with the place that it is read from, and never by small steps.
      constexpr int64_t farApart = 1024;
      Expr index;
      for (const Read &read : findReads(gather.getIndices(), view))
        index = index + read.view.coords[0] * farApart;
      view.coords[gather.getAxisIndex()] = index;
      pending.emplace_back(gather.getSource(), view);
    } else {
      for (Value operand : op->getOperands())
        pending.emplace_back(operand, view);
    }
  }
  return reads;
}

int64_t rocmlir::findRun(const View &view, unsigned id, int64_t limit, int64_t alignment,
                         bool mayRepeat) {
  auto at = [&](int64_t run, int64_t element) {
    auto replace = [&](const Atom &variable) {
      Expr same = Expr::variable(variable.number, variable.max + 1);
      return variable.number != id
                 ? same
                 : Expr::variable(id, llvm::divideCeil(variable.max + 1, run)) * run + element;
    };
    View point{{view.coords[0].substitute(replace)}};
    for (const Expr &condition : view.conditions)
      point.require(condition.substitute(replace));
    return point;
  };
  // The ends alone prove nothing, since the elements between them may be in any order.
  auto isInOrder = [&](int64_t run, View previous) {
    for (int64_t element = 1; element < run; ++element) {
      View next = at(run, element);
      Expr step = next.coords[0] - previous.coords[0];
      if (!(step == Expr(1) || (mayRepeat && step == Expr(0))) ||
          next.conditions != previous.conditions)
        return false;
      previous = std::move(next);
    }
    return true;
  };
  for (int64_t run = limit; run > 1; run /= 2) {
    View first = at(run, 0);
    Expr span = at(run, run - 1).coords[0] - first.coords[0] + 1;
    if (span.isConstant() && span.constant() * 2 >= run && span.constant() > 1 &&
        first.coords[0].mod(std::min(span.constant(), alignment)) == Expr(0) &&
        isInOrder(run, first))
      return run;
  }
  return 1;
}

bool rocmlir::coversBuffer(rock::OutputOp output) {
  if (FailureOr<rock::Sizes> sizes = rock::Sizes::read(output->getParentOfType<func::FuncOp>());
      succeeded(sizes))
    if (auto layout = sizes->getLayout(output.getBuffer()); layout && !layout->isDense())
      return false;
  ArrayRef<int64_t> shape = shapeOf(output.getValue());
  int64_t elements = ShapedType::getNumElements(shapeOf(output.getBuffer()));
  View view = rock::decode(output.getView(), 1, View::identity(shape).coords);
  // An output that sets its elements never writes one twice, so counting them is enough.
  if (view.conditions.empty())
    return ShapedType::getNumElements(shape) == elements;
  std::optional<View> inverse = invert(view, shape, elements);
  return inverse && inverse->conditions.empty();
}

bool rocmlir::isPlainRead(Value value) {
  while (auto reindex = value.getDefiningOp<rock::ReindexOp>())
    value = reindex.getSource();
  return value.getDefiningOp<rock::InputOp>();
}

bool rocmlir::needsSubnormals(Value value) {
  while (isa<rock::ReindexOp, rock::GatherOp>(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  auto input = value.getDefiningOp<rock::InputOp>();
  auto argument = input ? dyn_cast<BlockArgument>(input.getBuffer()) : nullptr;
  return !input || (argument && input->getParentOfType<func::FuncOp>().getArgAttr(
                                    argument.getArgNumber(), rock::keepSubnormalsAttrName));
}

bool rocmlir::isGathered(Value value) {
  SetVector<Operation *> behind;
  BackwardSliceOptions options;
  options.inclusive = options.omitBlockArguments = true;
  return succeeded(getBackwardSlice(value, &behind, options)) &&
         llvm::any_of(behind, llvm::IsaPred<rock::GatherOp>);
}

bool rocmlir::isGraph(func::FuncOp kernel) {
  return !kernel.isDeclaration() && !kernel.getOps<rock::OutputOp>().empty();
}
