// Runs a recipe over all the tiles that a sum has.

#include "Work.h"

#include "Counts.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace rocmlir;

namespace {

class SumWalk {
public:
  SumWalk(TileBuilder &builder, const RecipeContext &context, const WholeSums &sums, const Expr &id)
      : builder(builder), context(context), sums(sums) {
    if (!context.problem.sizes.empty()) {
      locateSized(id);
      return;
    }
    std::vector<int64_t> shape = sums.getOwnerShape(context.plan.tile());
    int64_t owners = llvm::product_of(shape);
    isOwner.requireBelow(id, owners);
    own = splitId(builder, id.mod(owners), shape);
  }

  /// Every element of the product counts in exactly one visit of a walk, so one of the kernel's
  /// walks also stores the outputs that are no sums.
  void build(TileRecipe recipe, bool storesOthers) {
    TileBuilder body = builder;
    SmallVector<scf::ForOp> loops;
    auto enterLoop = [&](Value steps) {
      loops.push_back(scf::ForOp::create(body, body.scalar(0), steps, body.scalar(1)));
      body = body.in(loops.back().getBody());
      return loops.back().getInductionVar();
    };
    // As a branch around all of this, the test would keep the LDS of the loop from being reused.
    if (!isOwner.conditions.empty())
      enterLoop(arith::ExtUIOp::create(body, body.getI32Type(), body.holds(isOwner.conditions)));

    ArrayRef<Expr> unused = ArrayRef(own).drop_front(sums.keys.size());
    std::vector<Expr> starts;
    for (auto [digits, walk, tile, extent] :
         llvm::zip_equal(sums.digits, walks, context.plan.tile(), sums.shape)) {
      for (const WholeSums::Digit &digit : llvm::reverse(digits)) {
        Expr steps = countSteps(digit, tile);
        Expr value = digit.isKept ? unused.consume_front() : 0;
        if (!digit.isKept && (steps.max() > 1 || !steps.isConstant())) {
          Value step = enterLoop(body.scalar(steps));
          value = body.symbol(step, steps.max());
        }
        walk.inRun = value * (digit.place == 1 ? tile : digit.place);
        walk.start = walk.start + walk.inRun;
        walk.keptStart = walk.keptStart + (digit.isKept ? walk.inRun : 0);
      }
      // A tile past the end starts again at the beginning, and counts for nothing.
      isInside.requireBelow(walk.start, extent);
      starts.push_back(walk.start = walk.start.mod(extent));
    }
    Work work{.batch = starts[0],
              .firstRow = starts[1],
              .firstColumn = starts[2],
              .steps = context.plan.steps};
    recipe(body, context, work, [&](TileBuilder &at, Value root, Value tile, const View &position) {
      take(at, root, tile, position, storesOthers);
    });
    for (scf::ForOp loop : llvm::reverse(loops))
      carryThrough(loop);
    for (Share &share : shares)
      store(share);
  }

private:
  /// Of one output, with a column for each thread that has a part of it.
  struct Share {
    rock::OutputOp output;
    rock::ReduceMethod method;
    View dest;
    Value tile;
  };

  /// Where the tile starts on one axis: in all, by its kept digits alone, and in the lowest digit.
  struct Walk {
    Expr start, keptStart, inRun;
  };

  Expr countSteps(const WholeSums::Digit &digit, int64_t tile) const {
    Expr size = builder.lengths().of(digit.size);
    return digit.place == 1 ? (size + tile - 1).floorDiv(tile) : size;
  }

  void locateSized(const Expr &id) {
    std::vector<Expr> shape;
    for (const Expr &key : sums.keys)
      shape.emplace_back(key.max() + 1);
    for (auto [digits, tile] : llvm::zip_equal(sums.digits, context.plan.tile()))
      for (const WholeSums::Digit &digit : llvm::reverse(digits))
        if (digit.isKept)
          shape.push_back(countSteps(digit, tile));
    Counts counts(builder, context);
    Value owners = counts.number(1);
    SmallVector<Value> divisors;
    for (const Expr &length : shape) {
      owners = counts.multiply(owners, counts.number(length));
      divisors.push_back(counts.op<arith::MaxUIOp>(counts.number(length), counts.number(1)));
    }
    isOwner.requireBelow(id, builder.symbol(owners, INT32_MAX));
    for (auto [digit, length] : llvm::zip_equal(counts.split(counts.number(id), divisors), shape))
      own.push_back(builder.symbol(digit, length.max()));
  }

  void take(TileBuilder &at, Value root, Value tile, View position, bool storesOthers) {
    // The first element of each of the workgroup's sums, which depends on no loop.
    View first{{0, 0, 0}, isOwner.conditions};
    // A log-sum-exp has no columns, and belongs to the first.
    std::vector<Expr> place = position.coords;
    for (auto [axis, coord] : llvm::enumerate(place)) {
      const WholeSums::Digit &lowest = sums.digits[axis].front();
      Expr inTile = coord - walks[axis].start;
      position.requireBelow(walks[axis].inRun + inTile, lowest.size);
      first.coords[axis] = walks[axis].keptStart + (lowest.isKept ? inTile : 0);
      first.requireBelow(first.coords[axis], sums.shape[axis]);
      if (lowest.isKept)
        first.requireBelow(walks[axis].inRun + inTile, lowest.size);
    }
    place.resize(3);
    position.restrictTo(isInside);
    for (auto [key, value] : llvm::zip(sums.keys, own))
      position.requireWithin(key.substitute(place) - value, 1);

    Materializer epilogue(at);
    epilogue.bind(context.paths, root, tile, position);
    for (auto output : func::FuncOp(context.kernel).getOps<rock::OutputOp>())
      if (Path path = context.paths.lookup(output.getValue());
          storesOthers && path.root == root && !path.share)
        epilogue.store(output, position.then(path.view), rock::getLayout(tile));

    for (WholeSums::Output output : sums.outputs) {
      Path path = context.paths.lookup(output.op.getValue());
      if (path.root != root)
        continue;
      Share share{output.op, *path.share, findAddress(output, first),
                  epilogue.getShare(output.op, position.then(path.view))};
      for (unsigned axis : {1, 0})
        if (!share.dest.coords[0].uses(axis))
          share.tile = rock::TileReduceOp::create(at, share.tile, share.method, axis, 1);
      shares.push_back(share);
    }
  }

  View findAddress(WholeSums::Output output, const View &first) const {
    Expr address = output.kept.substitute(first.coords);
    for (auto [stride, value] : llvm::zip(output.strides, own))
      address = address + value * stride;
    View dest{{address}, first.conditions};
    // A reduction fills its buffer, so whatever lies outside it is padding or was sliced away.
    dest.requireWithin(address, ShapedType::getNumElements(shapeOf(output.op.getBuffer())));
    if (output.usesPairs)
      dest.requireWithin(
          first.coords[2].mod(2) - (sums.digits[2].front().isKept && liesInOddColumns(output)), 1);
    return dest;
  }

  /// A pair's result stays in one of its two columns, and the other holds the identity.
  bool liesInOddColumns(WholeSums::Output output) const {
    Path path = context.paths.lookup(output.op.getValue());
    View even = path.view.at({Expr::variable(0, sums.shape[0]), Expr::variable(1, sums.shape[1]),
                              Expr::variable(2, (sums.shape[2] + 1) / 2) * 2});
    return llvm::any_of(even.conditions, [](const Expr &condition) { return condition.max() < 0; });
  }

  /// Turns the shares of one iteration into those of the whole loop.
  void carryThrough(scf::ForOp loop) {
    TileBuilder before = builder;
    before.setInsertionPoint(loop);
    auto starts = llvm::map_to_vector(shares, [&](const Share &share) {
      return makeIdentity(before, share.method, share.tile.getType());
    });
    IRRewriter rewriter(loop);
    auto longer = loop.replaceWithAdditionalYields(
        rewriter, starts, /*replaceInitOperandUsesInLoop=*/false,
        [&](OpBuilder &end, Location loc, ArrayRef<BlockArgument> totals) {
          ImplicitLocOpBuilder at(loc, end);
          SmallVector<Value> next;
          for (auto [share, total] : llvm::zip_equal(shares, totals))
            next.push_back(combine(at, share.method, total, share.tile));
          return next;
        });
    for (auto [share, total] : llvm::zip_equal(shares, (*longer)->getResults()))
      share.tile = total;
  }

  void store(Share &share) {
    for (unsigned axis : {1, 0})
      if (!share.dest.coords[0].uses(axis))
        share.tile = builder.reduce(share.tile, share.method, axis);
    Type stored = getElementTypeOrSelf(share.output.getValue());
    builder.store(convertElements(builder, share.tile, stored), share.output.getBuffer(),
                  share.dest, rock::StoreMethod::Set);
  }

  TileBuilder &builder;
  const RecipeContext &context;
  const WholeSums &sums;
  /// This workgroup's value of each key, and then of each kept digit.
  std::vector<Expr> own;
  std::array<Walk, 3> walks;
  View isOwner, isInside;
  std::vector<Share> shares;
};

} // namespace

void rocmlir::walkWholeSums(TileBuilder &builder, const RecipeContext &context, TileRecipe recipe) {
  Expr id = context.problem.sizes.empty()
                ? getChipletLocalId(builder, context)
                : builder.symbol(Counts(builder, context).getWorkgroupId(), INT32_MAX);
  for (auto [number, sums] : llvm::enumerate(context.problem.wholeSums))
    SumWalk(builder, context, sums, id).build(recipe, number == 0);
}
