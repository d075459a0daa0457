// Waves with roles. A copier brings whole boxes of memory into rings of LDS buffers, and the
// workgroup's other waves read them from there.
//
// A ring is one rock.alloc of equal slots. Its `signals` are another, with 16 bytes for each slot,
// which say when it is full and when it is free. Claims, acquires and releases each go round the
// slots in order, so the nth of each kind mean the same contents.
//
// A kernel with a rock.cluster_size starts that many neighbouring workgroups together, and they can
// write to each other's LDS. A ring may then have several `sharers`: workgroups of the cluster whose
// numbers lie `distance` apart. Each fills its share of a slot for all, and all must release it.

#ifndef ROCK_ROLE_OPS_TD
#define ROCK_ROLE_OPS_TD

include "mlir/Rock/RockAttrs.td"
include "mlir/Interfaces/SideEffectInterfaces.td"
include "mlir/Interfaces/ViewLikeInterface.td"

def Rock_WithinCluster : ConfinedAttr<I64Attr, [IntMinValue<1>, IntMaxValue<8>]>;

class Rock_RoleOp<string mnemonic, list<Trait> traits = []> : Rock_Op<mnemonic, traits> {
  dag ring = (ins AnyStaticShapeMemRef:$ring, AnyStaticShapeMemRef:$signals);
  dag view = (ins Variadic<I32>:$symbols, AffineMapAttr:$view, DenseI64ArrayAttr:$bounds,
                  Rock_SharedLayoutAttr:$shared);
  dag sharing = (ins DefaultValuedAttr<Rock_WithinCluster, "1">:$sharers,
                     DefaultValuedAttr<Rock_WithinCluster, "1">:$distance);
  dag box = (ins I64:$offset, I32:$validLines, I32:$validBytes,
                 ConfinedAttr<I64Attr, [IntMinValue<1>, IntMaxValue<256>]>:$lines,
                 ConfinedAttr<I64Attr, [IntPowerOf2, IntMinValue<32>, IntMaxValue<128>]>:$bytes,
                 ConfinedAttr<I64Attr, [IntPositive]>:$pitch);
  let assemblyFormat = "operands attr-dict `:` functional-type(operands, results)";
}

def Rock_RingFillOp : Rock_RoleOp<"ring_fill"> {
  let summary = "Copies a tile into a ring's next slot, once that is free; invalid points give 0";
  let description = [{
    Its view is as in RockTileOps.td, and must be a box. Until rock-pipeline has moved it into a
    rock.copier, the products and reads that follow name the ring for the slot that it fills.
  }];
  let arguments = !con((ins Arg<AnyStaticShapeMemRef, "", [MemRead]>:$source,
                            Arg<AnyStaticShapeMemRef, "", [MemWrite]>:$ring,
                            Arg<AnyStaticShapeMemRef, "", [MemWrite]>:$signals), view, sharing);
  let hasVerifier = 1;
}

def Rock_CopierOp : Rock_Op<"copier", [NoTerminator, SingleBlock, NoRegionArguments]> {
  let summary = "Resets `signals`, and runs each region on a further wave beside the rest of the kernel";
  let description = [{
    The workgroup grows by `threads`, which no other op counts. With `registers`, they give up all
    that they can spare, so that each other thread has that many.
  }];
  let arguments = (ins Variadic<AnyStaticShapeMemRef>:$signals,
                       ConfinedAttr<I64Attr, [IntMinValue<1>, IntMaxValue<1024>]>:$threads,
                       OptionalAttr<I64Attr>:$registers);
  let regions = (region VariadicRegion<SizedRegion<1>>:$waves);
  let assemblyFormat = "operands attr-dict `:` functional-type(operands, results) $waves";
}

def Rock_RingAcquireOp : Rock_RoleOp<"ring_acquire", [ViewLikeOpInterface]> {
  let summary = "Waits until the ring's next slot is full, and gives it";
  let arguments = ring;
  let results = (outs AnyStaticShapeMemRef:$slot);
  let extraClassDeclaration = [{ ::mlir::Value getViewSource() { return getRing(); } }];
  let hasVerifier = 1;
}

def Rock_RingReleaseOp : Rock_RoleOp<"ring_release"> {
  let summary = "This wave is done with the oldest slot that it holds";
  let arguments = !con(ring, sharing);
  let hasVerifier = 1;
}

def Rock_TileSendOp : Rock_RoleOp<"tile_send"> {
  let summary = "Writes a tile to LDS, and starts copying its valid points to global memory";
  let description = [{
    Each wave sends the whole rows that it holds, so no barrier is needed. It first waits for all
    but its latest `pending` sends, none of which may use `buffer`.
  }];
  let arguments = !con((ins AnyStaticShapeTensor:$tile,
                            Arg<AnyStaticShapeMemRef, "", [MemWrite]>:$buffer,
                            Arg<AnyStaticShapeMemRef, "", [MemWrite]>:$dest), view,
                       (ins I64Attr:$pending));
  let hasVerifier = 1;
}

def Rock_SendWaitOp : Rock_RoleOp<"send_wait", [MemoryEffects<[MemWrite]>]> {
  let summary = "Waits until all but this wave's latest `pending` sends have left LDS";
  let description = [{ It counts as a write of `buffers`, which keeps their places until then. }];
  let arguments = (ins Arg<Variadic<AnyStaticShapeMemRef>, "", [MemWrite]>:$buffers, I64Attr:$pending);
}

// One thread's instructions. A box is `lines` lines of `bytes` bytes, which lie `pitch` apart in
// global memory from `offset` on. In LDS they follow each other from `start` on, swizzled as
// rock.lds_matrix expects unless there is just one. Only the first `validLines` and `validBytes` exist in global memory.
// All that count bytes are multiples of 16, and all operands are equal in the whole wave.

def Rock_RingClaimOp : Rock_RoleOp<"ring_claim", [ViewLikeOpInterface]> {
  let summary = "Waits until the ring's next slot is free, and gives it with the signal to fill it by";
  let arguments = ring;
  let results = (outs AnyStaticShapeMemRef:$slot, I32:$signal);
  let extraClassDeclaration = [{ ::mlir::Value getViewSource() { return getRing(); } }];
  let hasVerifier = 1;
}

def Rock_BoxLoadOp : Rock_RoleOp<"box_load"> {
  let summary = "Starts copying a box into a claimed slot, which is full once all its bytes are there";
  let arguments = !con((ins Arg<AnyStaticShapeMemRef, "", [MemWrite]>:$buffer, I32:$start, I32:$signal,
                            Arg<AnyStaticShapeMemRef, "", [MemRead]>:$memory), box, sharing);
}

def Rock_BoxStoreOp : Rock_RoleOp<"box_store"> {
  let summary = "Starts copying a box that this wave has written; `last` ends one rock.tile_send";
  let arguments = !con((ins Arg<AnyStaticShapeMemRef, "", [MemRead]>:$buffer, I32:$start,
                            Arg<AnyStaticShapeMemRef, "", [MemWrite]>:$memory), box,
                       (ins UnitAttr:$last));
}

def Rock_TurnOp : Rock_Op<"turn"> {
  let summary = "Waits for this group of waves' turn, or with `passes` gives it to the next group";
  let arguments = (ins UnitAttr:$passes);
  let assemblyFormat = "attr-dict";
}

#endif // ROCK_ROLE_OPS_TD
