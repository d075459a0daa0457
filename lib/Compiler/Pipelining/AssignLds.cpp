#include "BlockReduce.h"

#include "lib/Compiler/Common/KernelInfo.h"
#include "lib/Compiler/Common/Steps.h"
#include "mlir/Rock/RoleOps.h"

using namespace mlir;
using namespace rocmlir;

namespace {

class LdsAssigner {
public:
  LdsAssigner(func::FuncOp function, const Chip &chip) : function(function), chip(chip) {}

  void run() {
    function.walk([&](rock::TileReduceOp op) { expand(op); });
    function.walk([&](rock::TileConvertOp op) { expand(op); });
    function.walk([&](rock::AllocOp buffer) { solve(buffer); });
  }

private:
  Value allocateFor(Value tile) {
    TileBuilder top(tile.getLoc(), OpBuilder::atBlockBegin(&function.front()), symbols);
    return top.allocateLds(rock::getSizeInBytes(cast<ShapedType>(tile.getType())));
  }

  void expand(rock::TileReduceOp op) {
    Layout source = rock::getLayout(op.getSource()), result = rock::getLayout(op);
    int axis = op.getAxis();
    if (int64_t(op.getLanes()) <= chip.waveSize ||
        source.partialAlong(axis, chip.waveSize) == result)
      return;
    TileBuilder builder(op.getLoc(), OpBuilder(op), symbols);
    Value partials =
        rock::TileReduceOp::create(builder, op.getSource(), op.getMethod(), axis, chip.waveSize);
    if (axis == 0)
      partials = builder.transpose(partials);
    Value line =
        reduceThroughLds(builder, partials, op.getMethod(), allocateFor(partials),
                         source.threads.count(), axis == 0 ? transposed(result) : result)[0];
    op.replaceAllUsesWith(axis == 0 ? builder.transpose(line) : line);
    op.erase();
  }

  void expand(rock::TileConvertOp op) {
    Layout source = rock::getLayout(op.getSource()), result = rock::getLayout(op);
    if (findRenaming(source, result, op.getFirstColumn()) || findLaneOrder(op, chip))
      return;
    TileBuilder builder(op.getLoc(), OpBuilder(op), symbols);
    Point shape = source.shape();
    for (int axis : {0, 1})
      if (shape[axis] == 1)
        result = result.withoutAxis(axis);
    Value buffer = allocateFor(op.getSource());
    auto shared = rock::encode(op.getContext(), {shape, 1, powerOfTwoPart(shape[1])});
    rock::LdsWriteOp::create(builder, op.getSource(), buffer, shared);
    Type type = rock::getTileType(result, getElementTypeOrSelf(op.getType()));
    Value read = rock::LdsReadOp::create(builder, type, buffer, shared, op.getFirstColumn());
    op.replaceAllUsesWith(builder.convert(read, rock::getLayout(op)));
    op.erase();
  }

  /// Finds the swizzle under which all accesses to `buffer` have the fewest bank conflicts.
  void solve(rock::AllocOp buffer) {
    constexpr StringLiteral layoutName = "shared";
    rock::SharedLayoutAttr attr;
    std::vector<BankedAccess> accesses;
    SmallVector<Type> seen;
    int bits = 0;
    int64_t keptRun = 1;
    for (Operation *user : buffer->getUsers()) {
      auto own = user->getAttrOfType<rock::SharedLayoutAttr>(layoutName);
      if (!own || isa<rock::RingFillOp>(user) || (attr && attr != own) || !own.getSwizzle().empty())
        return;
      attr = own;
      if (auto copy = dyn_cast<rock::TileCopyOp>(user)) {
        keptRun = copy.getVector();
        continue;
      }
      bool isWrite = isa<rock::LdsWriteOp>(user);
      Type tile = isWrite ? user->getOperand(0).getType() : user->getResult(0).getType();
      if (llvm::is_contained(seen, tile))
        continue;
      seen.push_back(tile);
      bits = getElementTypeOrSelf(tile).getIntOrFloatBitWidth();
      LdsAccess access =
          chooseLdsAccess(rock::getLayout(tile), rock::decode(attr), bits,
                          isWrite ? ArrayRef<MatrixRead>() : ArrayRef(chip.matrixReads));
      accesses.push_back({access, chip.bankRule(isWrite, access.vector * bits / 8)});
    }
    if (accesses.empty() || bits > 32)
      return;
    SharedLayout shared = rock::decode(attr);
    shared.swizzle = solveSwizzle(shared, bits, chip.waveSize, keptRun, accesses);
    for (Operation *user : buffer->getUsers())
      user->setAttr(layoutName, rock::encode(buffer.getContext(), shared));
  }

  func::FuncOp function;
  const Chip &chip;
  Symbols symbols;
};

} // namespace

LogicalResult rocmlir::assignLds(func::FuncOp function) {
  if (!usesTiles(function))
    return success();
  FailureOr<Target> target = getTarget(function);
  if (failed(target))
    return failure();
  LdsAssigner(function, *target->chip).run();
  return success();
}
