// The instructions by which the workgroups of a cluster share their rings.

#include "RoleEmitter.h"

#include "lib/Compiler/Common/KernelInfo.h"
#include "lib/Compiler/Common/Views.h"
#include "mlir/Rock/Extents.h"

using namespace mlir;
using namespace rocmlir;

/// Workgroups that disagree about who shares a ring would wait for each other for ever.
LogicalResult RoleEmitter::formClusters(gpu::GPUFuncOp kernel) {
  auto getCount = [&](StringRef name) {
    auto number = module->getAttrOfType<IntegerAttr>(name);
    return number ? rock::clampToInt64(number.getValue()) : 0;
  };
  int64_t size = 1;
  if (module->hasAttr(rock::clusterSizeAttrName)) {
    size = getCount(rock::clusterSizeAttrName);
    int64_t grid = getCount(gridSizeAttrName);
    if (size < 1 || size > chip.largestCluster || !grid || grid % size)
      return emitError(kernel.getLoc())
             << rock::clusterSizeAttrName << " must be a number from 1 to " << chip.largestCluster
             << " that divides a fixed grid_size";
    kernel->setAttr("nvvm.cluster_dim", builder.getDenseI32ArrayAttr({int32_t(size), 1, 1}));
  }
  DenseMap<Value, std::pair<int64_t, int64_t>> rings;
  auto check = [&](auto op, Value signals) -> WalkResult {
    auto sharers = int64_t(op.getSharers()), distance = sharers > 1 ? int64_t(op.getDistance()) : 1;
    if (size % (sharers * distance))
      return op.emitOpError() << "has sharers that do not fill a cluster of " << size;
    if (!signals)
      return WalkResult::advance();
    if (rings.try_emplace(signals, sharers, distance).first->second != std::pair(sharers, distance))
      return op.emitOpError("has other sharers than the rest of its ring");
    sharersOfRings[signals] = sharers;
    return WalkResult::advance();
  };
  WalkResult walk = kernel.walk([&](Operation *op) {
    if (auto release = dyn_cast<rock::RingReleaseOp>(op))
      return check(release, release.getSignals());
    auto load = dyn_cast<rock::BoxLoadOp>(op);
    auto claim = load ? load.getSignal().getDefiningOp<rock::RingClaimOp>() : nullptr;
    return load ? check(load, claim ? claim.getSignals() : Value()) : WalkResult::advance();
  });
  return failure(walk.wasInterrupted());
}

/// The number within the cluster of the first of this workgroup's sharers.
Value RoleEmitter::findFirstSharer(int64_t sharers, int64_t distance) {
  Value rank = callIntrinsic("llvm.nvvm.read.ptx.sreg.cluster.ctarank", builder.getI32Type(), {});
  Value own = arith::RemUIOp::create(
      builder, builder.createOrFold<arith::DivUIOp>(rank, i32(distance)), i32(sharers));
  return arith::SubIOp::create(builder, rank,
                               builder.createOrFold<arith::MulIOp>(own, i32(distance)));
}

void RoleEmitter::loadForSharers(rock::BoxLoadOp op, SmallVector<Value> operands) {
  auto sharers = int64_t(op.getSharers()), distance = int64_t(op.getDistance());
  uint16_t mask = 0;
  for (int64_t number = 0; number < sharers; ++number)
    mask |= 1 << number * distance;
  operands.push_back(arith::ShLIOp::create(builder, i32(mask), findFirstSharer(sharers, distance)));
  emitPtx("{ .reg .pred p; .reg .b16 m; cvt.u16.u32 m, $7; elect.sync _|p, -1; @p "
          "cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes."
          "multicast::cluster [$5], [$0, {$1, $2, $3, $4}], [$6], m; }",
          {}, operands);
}

/// A lane for each sharer.
void RoleEmitter::releaseToSharers(rock::RingReleaseOp op, Value signal) {
  auto sharers = int64_t(op.getSharers()), distance = int64_t(op.getDistance());
  Value lane = arith::RemUIOp::create(builder, getThread(), i32(chip.waveSize));
  Value number = arith::RemUIOp::create(builder, lane, i32(sharers));
  Value peer = arith::AddIOp::create(builder, findFirstSharer(sharers, distance),
                                     arith::MulIOp::create(builder, number, i32(distance)));
  emitPtx(
      "{ .reg .pred p; .reg .b32 a; setp.lt.u32 p, $2, " + Twine(sharers) +
          "; mapa.shared::cluster.u32 a, $0, $1; @p mbarrier.arrive.shared::cluster.b64 _, [a]; }",
      {}, {signal, peer, lane});
}
