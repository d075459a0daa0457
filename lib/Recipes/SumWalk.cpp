#include "SumWalk.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace rocmlir;

namespace {

class SumWalk {
public:
  SumWalk(TileBuilder &builder, const RecipeContext &context, const WholeSums &sums, const Expr &id)
      : builder(builder), context(context), sums(sums) {
    std::vector<int64_t> shape = sums.getOwnerShape(context.plan.tile());
    int64_t owners = llvm::product_of(shape);
    isOwner.requireBelow(id, owners);
    own = splitId(builder, id.mod(owners), shape);
    for (int axis : {0, 1, 2})
      walks.push_back(sums.walkAlong(axis, context.plan.tile()));
  }

  /// Every element of the product counts in exactly one visit of a walk, so one of the kernel's
  /// walks also stores the outputs that are no sums.
  void build(TileRecipe recipe, bool storesOthers) {
    Value visits = builder.holds(isOwner.conditions);
    SmallVector<scf::ForOp> loops;
    TileBuilder body = builder;
    std::vector<Expr> numbers;
    for (auto [axis, walk] : llvm::enumerate(walks)) {
      Expr step;
      if (walk.steps > 1 || (axis == 0 && !isOwner.conditions.empty())) {
        Value zero = body.scalar(0);
        Value end = body.createOrFold<arith::SelectOp>(visits, body.scalar(walk.steps), zero);
        loops.push_back(scf::ForOp::create(body, zero, end, body.scalar(1)));
        body = body.in(loops.back().getBody());
        step = body.symbol(loops.back().getInductionVar(), walk.steps);
      }
      numbers.push_back(findTile(axis, step));
    }
    recipe(body, numbers, [&](TileBuilder &at, Value root, Value tile, const View &position) {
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

  Expr findTile(int axis, const Expr &step) {
    const WholeSums::Walk &walk = walks[axis];
    Expr number = own[axis] + step;
    if (walk.key)
      number = number + (own[3 + *walk.key] * walk.run).floorDiv(context.plan.tile()[axis]);
    // A step past the last tile starts again at the first, and counts for nothing.
    isInside.requireBelow(number, walk.tiles);
    return number.mod(walk.tiles);
  }

  void take(TileBuilder &at, Value root, Value tile, View position, bool storesOthers) {
    // A log-sum-exp has no columns, and belongs to the first.
    std::vector<Expr> place = position.coords;
    place.resize(3);
    position.restrictTo(isInside);
    for (auto [key, value] : llvm::zip_equal(sums.keys, llvm::drop_begin(own, 3)))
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
      Share share{output.op, *path.share, findAddress(output, place),
                  epilogue.getShare(output.op, position.then(path.view))};
      for (unsigned axis : {1, 0})
        if (!share.dest.coords[0].uses(axis))
          share.tile = rock::TileReduceOp::create(at, share.tile, share.method, axis, 1);
      shares.push_back(share);
    }
  }

  /// It depends on no loop, since a kept axis has none.
  View findAddress(WholeSums::Output output, ArrayRef<Expr> place) const {
    Expr address = output.kept.substitute(place);
    for (auto [stride, value] : llvm::zip_equal(output.strides, llvm::drop_begin(own, 3)))
      address = address + value * stride;
    View dest{{address}, isOwner.conditions};
    // A reduction fills its buffer, so whatever lies outside it is padding or was sliced away.
    dest.requireWithin(address, ShapedType::getNumElements(shapeOf(output.op.getBuffer())));
    for (int axis : {0, 1, 2})
      if (sums.isKept[axis])
        dest.requireBelow(place[axis], sums.shape[axis]);
    if (output.usesPairs && sums.isKept[2])
      dest.requireBelow(place[2].mod(2), 1);
    return dest;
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
  /// This workgroup's tile on each axis, and then its value of each key.
  std::vector<Expr> own;
  std::vector<WholeSums::Walk> walks;
  View isOwner, isInside;
  std::vector<Share> shares;
};

} // namespace

void rocmlir::buildWholeSums(TileBuilder &builder, const RecipeContext &context,
                             TileRecipe recipe) {
  Expr id = getChipletLocalId(builder, context);
  for (auto [number, sums] : llvm::enumerate(context.problem.wholeSums))
    SumWalk(builder, context, sums, id).build(recipe, number == 0);
}
