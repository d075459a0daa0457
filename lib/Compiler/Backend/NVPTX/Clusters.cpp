// The instructions by which the workgroups of a cluster share their rings.

#include "RoleEmitter.h"

#include "lib/Compiler/Common/Views.h"

using namespace mlir;
using namespace rocmlir;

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
  for (int64_t number = 0; number < std::min(sharers, chip.largestCluster / distance); ++number)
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
