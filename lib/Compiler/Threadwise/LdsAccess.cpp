// LDS addresses as few registers as the swizzle allows, plus immediates.
//
// Two accesses share an address register if their addresses differ by the same amount in every
// thread. That is simply checked, thread by thread, so it holds for any layout and swizzle.

#include "Lowering.h"

using namespace mlir;
using namespace rocmlir;

Value ThreadwiseLowering::emitSwizzle(ArrayRef<int64_t> swizzle, Value offset) {
  // Flips that lie equally far below their bit take one shift and one mask together.
  std::map<int64_t, int64_t> maskByShift;
  for (auto [bit, flips] : llvm::enumerate(swizzle))
    for (size_t flipped = 0; flipped < bit; ++flipped)
      if (flips >> flipped & 1)
        maskByShift[bit - flipped] |= 1 << flipped;
  Value result = offset;
  for (auto [shift, mask] : maskByShift)
    result = arith::XOrIOp::create(
        builder, result,
        arith::AndIOp::create(builder, arith::ShRUIOp::create(builder, offset, i32(shift)),
                              i32(mask)));
  return result;
}

const ThreadwiseLowering::LdsPlan &ThreadwiseLowering::planLds(RankedTensorType tile,
                                                               rock::SharedLayoutAttr attr,
                                                               Point first, int64_t columnStep,
                                                               bool isRead, int64_t shares) {
  auto [entry, isNew] = ldsPlans.try_emplace(
      {tile.getAsOpaquePointer(), attr.getAsOpaquePointer(), first, columnStep, isRead, shares});
  LdsPlan &plan = entry->second;
  if (!isNew)
    return plan;
  SharedLayout shared = rock::decode(attr);
  int bits = tile.getElementTypeBitWidth(), along = shared.contiguousAxis;
  Layout layout = rock::getLayout(tile);
  // A panel that is no power of two, or a step, leaves only some runs whole and aligned.
  SharedLayout runs = shared;
  runs.panel = along == 1 && columnStep > 1 ? 1 : powerOfTwoPart(shared.panel | first[along]);
  plan.access = chooseLdsAccess(layout, runs, bits,
                                isRead ? ArrayRef(chip.matrixReads) : ArrayRef<MatrixRead>());
  const Layout &fetch = plan.access.fetch;

  SmallVector<Point> threadPoints;
  for (int64_t thread = 0, count = std::min(threads, fetch.threads.count()); thread < count;
       ++thread)
    threadPoints.push_back(fetch.threads.at(thread));
  for (int64_t reg = 0, count = fetch.registers.count(); reg < count; reg += plan.access.vector) {
    Point point = fetch.registers.at(reg);
    std::vector<int> bytes;
    bytes.reserve(threadPoints.size());
    for (int64_t column = first[1]; column < shared.shape[1]; column += shared.shape[1] / shares)
      for (Point thread : threadPoints)
        bytes.push_back(shared.offset({thread[0] + point[0] + first[0],
                                       (thread[1] + point[1]) * columnStep + column}) *
                        bits / 8);
    int least = *llvm::min_element(bytes);
    for (int &address : bytes)
      address -= least;
    // Threads and shares must not be taken for each other.
    bytes.push_back(shares);
    LdsBase &base = ldsBases.try_emplace(bytes, LdsBase{{}, least}).first->second;
    if (!base.offset)
      base.offset = atEntry([&] {
        Variables variables;
        std::array<Expr, 2> at = threadOrigin(fetch.threads, variables);
        at = {at[0] + point[0] + first[0], (at[1] + point[1]) * columnStep + first[1]};
        Expr plain = (at[along].floorDiv(shared.panel) * shared.shape[1 - along] + at[1 - along]) *
                         shared.panel +
                     at[along].mod(shared.panel);
        Value offset = emitSwizzle(shared.swizzle, emit(plain, builder.getI32Type(), variables));
        return arith::SubIOp::create(builder, arith::MulIOp::create(builder, offset, i32(bits / 8)),
                                     i32(least));
      });
    plan.addresses.emplace_back(base, least);
  }
  return plan;
}

void ThreadwiseLowering::lower(rock::LdsReadOp op) {
  const LdsPlan &plan =
      planLds(op.getType(), op.getShared(), {op.getFirstRow(), int64_t(op.getFirstColumn())},
              op.getColumnStep(), true, op.getShares());
  const MatrixRead *matrixRead = plan.access.matrixRead;
  Type type = vectorOf(op.getType().getElementType(), plan.access.vector);
  // A swizzle is linear, so a share flips the same bits of every address.
  Value flips;
  if (op.getShare()) {
    SharedLayout shared = rock::decode(op.getShared());
    Value share = arith::RemUIOp::create(builder, op.getShare(), i32(op.getShares()));
    Value plain =
        arith::MulIOp::create(builder, share, i32(shared.shape[1] / op.getShares() * shared.panel));
    flips = arith::MulIOp::create(builder, emitSwizzle(shared.swizzle, plain),
                                  i32(op.getType().getElementTypeBitWidth() / 8));
  }
  auto inShare = [&](const LdsBase &base) -> Value {
    if (!flips)
      return base.offset;
    Value whole = arith::AddIOp::create(builder, base.offset, i32(base.least));
    return arith::SubIOp::create(builder, arith::XOrIOp::create(builder, whole, flips),
                                 i32(base.least));
  };
  Fragment fetched;
  for (auto [base, constant] : plan.addresses)
    appendElements(fetched, rock::LdsLoadOp::create(
                                builder, type, op.getBuffer(), inShare(base), constant,
                                matrixRead ? builder.getStringAttr(matrixRead->name) : nullptr));
  fragments[op] =
      matrixRead ? fetched
                 : Fragment(llvm::map_range(*findRenaming(plan.access.fetch, rock::getLayout(op)),
                                            [&](int reg) { return fetched[reg]; }));
}

void ThreadwiseLowering::lower(rock::LdsWriteOp op) {
  const LdsPlan &plan =
      planLds(op.getTile().getType(), op.getShared(), {}, op.getColumnStep(), false);
  Layout layout = rock::getLayout(op.getTile());
  Fragment ordered = llvm::map_to_vector(*findRenaming(layout, plan.access.fetch),
                                         [&](int reg) { return fragments[op.getTile()][reg]; });
  Variables variables;
  View owners;
  threadOrigin(layout.threads, variables, &owners);
  if (Value isOwner = emit(owners.conditions, variables))
    builder.setInsertionPointToStart(scf::IfOp::create(builder, isOwner).thenBlock());
  for (auto [number, address] : llvm::enumerate(plan.addresses))
    rock::LdsStoreOp::create(
        builder,
        packer.pack(builder,
                    ArrayRef(ordered).slice(number * plan.access.vector, plan.access.vector)),
        op.getBuffer(), address.first.offset, address.second);
}
