// One workgroup's program. Tiles are SSA tensors whose type carries a register layout; arith and
// math act on them as they are. Every use of LDS is one of these ops on a rock.alloc buffer.
//
// A tile's view is an affine map from its two coordinates and some symbols. Symbol i is an i32, or
// a tile of them, in [0, bounds[i]). The first result is an element offset and the others are
// conditions, as in RockGridwiseOps.td.

#ifndef ROCK_TILE_OPS_TD
#define ROCK_TILE_OPS_TD

include "mlir/Rock/RockAttrs.td"
include "mlir/Interfaces/SideEffectInterfaces.td"
include "mlir/Interfaces/ViewLikeInterface.td"

def Rock_Tile : Type<CPred<"::mlir::rock::isTile($_self)">,
                     "a tensor with a #rock.layout of its shape", "::mlir::RankedTensorType">;

def Rock_AllocOp : Rock_Op<"alloc"> {
  let summary = "A buffer in LDS (workgroup) or in registers (private)";
  let description = [{ rock-allocate-lds sets `offset`, in bytes. }];
  let arguments = (ins OptionalAttr<I64Attr>:$offset);
  let results = (outs Res<AnyStaticShapeMemRef, "", [MemAlloc]>:$result);
  let assemblyFormat = "`(` `)` attr-dict `:` type($result)";
  let hasVerifier = 1;
}

def Rock_ExtractMultiBufferOp : Rock_Op<"extract_multibuffer", [Pure]> {
  let summary = "Picks buffer `index` modulo their number";
  let arguments = (ins Variadic<AnyMemRef>:$buffers, AnySignlessIntegerOrIndex:$index);
  let results = (outs AnyMemRef:$result);
  let assemblyFormat = [{
    `(` $buffers `)` `[` $index `` custom<IndexType>(type($index)) `]` `(` type($buffers) `)`
    attr-dict `:` type($result)
  }];
  let hasVerifier = 1;
}

def Rock_StageOp : Rock_Op<"stage", [RecursiveMemoryEffects]> {
  let summary = "A part of a loop body that pipelining moves as a whole";
  let description = [{
    Stages pass data through their results or through rock.alloc buffers, and hold no barriers.
    Without `lag` and `cluster`, both follow from the loop's initiation interval. Within a cluster,
    stages of lower `rank` go first.
  }];
  let arguments = (ins OptionalAttr<StrAttr>:$name, OptionalAttr<I32Attr>:$lag,
                       OptionalAttr<I32Attr>:$cluster, DefaultValuedAttr<I32Attr, "0">:$rank);
  let results = (outs Variadic<AnyType>:$results);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = "$body attr-dict (`:` type($results)^)?";
  let hasRegionVerifier = 1;
}

def Rock_LDSBarrierOp : Rock_Op<"lds_barrier"> {
  let summary = "A workgroup barrier that orders LDS accesses";
  let assemblyFormat = "attr-dict";
}

def Rock_WorkgroupBarrierOp : Rock_Op<"workgroup_barrier"> {
  let summary = "A workgroup barrier that orders all memory accesses";
  let assemblyFormat = "attr-dict";
}

def Rock_AsyncWaitOp : Rock_Op<"async_wait"> {
  let summary = "Waits for this wave's copies into LDS, except for the latest ones";
  let description = [{ Those are `copies` rock.tile_copy ops, of `instructions` in all. }];
  let arguments = (ins I32Attr:$copies, I32Attr:$instructions);
  let assemblyFormat = "attr-dict";
}

def Rock_ClusterEndOp : Rock_Op<"cluster_end"> {
  let summary = "Ends a cluster of stages, whose instructions are to be interleaved";
  let assemblyFormat = "attr-dict";
}

class Rock_IdOp<string mnemonic> : Rock_Op<mnemonic, [Pure]> {
  let results = (outs Index:$result);
  let assemblyFormat = "attr-dict `:` type($result)";
}
def Rock_WorkitemIdOp : Rock_IdOp<"workitem_id"> {
  let summary = "The thread's number in its workgroup";
}
def Rock_WorkgroupIdOp : Rock_IdOp<"workgroup_id"> {
  let summary = "The workgroup's number in the grid";
}

class Rock_ViewedOp<string mnemonic, list<Trait> traits = []> : Rock_Op<mnemonic, traits> {
  dag view = (ins Variadic<AnyTypeOf<[I32, Rock_Tile]>>:$symbols, AffineMapAttr:$view,
                  DenseI64ArrayAttr:$bounds);
  let assemblyFormat = "operands attr-dict `:` functional-type(operands, results)";
  let hasVerifier = 1;
  let extraClassDefinition = [{
    LogicalResult $cppClass::verify() {
      return verifyTileView(*this, getView(), getSymbols().size(), getBounds().size());
    }
  }];
}

def Rock_TileLoadOp : Rock_ViewedOp<"tile_load"> {
  let summary = "Reads global memory; invalid points give 0";
  let arguments = !con((ins Arg<AnyStaticShapeMemRef, "", [MemRead]>:$source), view);
  let results = (outs Rock_Tile:$result);
}

def Rock_TileStoreOp : Rock_ViewedOp<"tile_store"> {
  let summary = "Writes the valid points to global memory, once each";
  let arguments = !con((ins Rock_Tile:$tile, Arg<AnyStaticShapeMemRef, "", [MemWrite]>:$dest), view,
                       (ins Rock_StoreMethodAttr:$method));
}

def Rock_TileCopyOp : Rock_ViewedOp<"tile_copy"> {
  let summary = "Starts a copy from global memory straight into LDS; invalid points give 0";
  let description = [{ Each thread issues `instructions` copies of `vector` elements. }];
  let arguments = !con((ins Arg<AnyStaticShapeMemRef, "", [MemRead]>:$source,
                            Arg<AnyStaticShapeMemRef, "", [MemWrite]>:$buffer), view,
                       (ins Rock_SharedLayoutAttr:$shared, I64Attr:$vector, I64Attr:$instructions));
}

def Rock_TileIndexOp : Rock_ViewedOp<"tile_index", [Pure]> {
  let summary = "The view's offset at each point if the tile is of i32, its validity if of i1";
  let arguments = view;
  let results = (outs Rock_Tile:$result);
}

def Rock_LdsWriteOp : Rock_Op<"lds_write"> {
  let summary = "Writes a tile to LDS, its columns `columnStep` apart";
  let arguments = (ins Rock_Tile:$tile, Arg<AnyStaticShapeMemRef, "", [MemWrite]>:$buffer,
                       Rock_SharedLayoutAttr:$shared, DefaultValuedAttr<I64Attr, "1">:$columnStep);
  let assemblyFormat = "$tile `to` $buffer attr-dict `:` type($tile) `to` type($buffer)";
  let hasVerifier = 1;
}

def Rock_LdsReadOp : Rock_Op<"lds_read"> {
  let summary = "Reads a tile from LDS, from `firstRow` and `firstColumn` on, `columnStep` apart";
  let description = [{
    With `share`, the columns are cut into `shares` equal parts, and count from the start of part
    `share` modulo that number.
  }];
  let arguments = (ins Arg<AnyStaticShapeMemRef, "", [MemRead]>:$buffer, Optional<I32>:$share,
                       Rock_SharedLayoutAttr:$shared, DefaultValuedAttr<I64Attr, "0">:$firstColumn,
                       DefaultValuedAttr<I64Attr, "1">:$columnStep);
  let results = (outs Rock_Tile:$result);
  let builders = [OpBuilder<(ins "Type":$type, "Value":$buffer, "SharedLayoutAttr":$shared,
                                 CArg<"uint64_t", "0">:$firstColumn, CArg<"uint64_t", "1">:$columnStep),
      [{ build($_builder, $_state, type, buffer, Value(), shared, firstColumn, columnStep); }]>];
  let extraClassDeclaration = [{
    /// No properties, because bytecode that was written without one cannot be read with it.
    static constexpr ::llvm::StringLiteral firstRowName = "firstRow", sharesName = "shares";
    int64_t getNumber(::llvm::StringRef name, int64_t otherwise) {
      auto number = (*this)->getAttrOfType<::mlir::IntegerAttr>(name);
      return number && number.getType().isSignlessInteger(64) ? number.getInt() : otherwise;
    }
    int64_t getFirstRow() { return getNumber(firstRowName, 0); }
    int64_t getShares() { return getShare() ? getNumber(sharesName, 0) : 1; }
  }];
  let assemblyFormat = "$buffer (`[` $share^ `]`)? attr-dict `:` type($buffer) `to` type($result)";
  let hasVerifier = 1;
}

def Rock_TileMmaOp : Rock_Op<"tile_mma", [Pure, AllTypesMatch<["c", "result"]>]> {
  let summary = "c[m, n] + sum over k of a[m, k] * b[n, k], in the layouts of one MmaTiling";
  let description = [{ An instruction that scales its operands takes two `scales`, for a and for b. }];
  let arguments = (ins Rock_Tile:$a, Rock_Tile:$b, Rock_Tile:$c, StrAttr:$atom,
                       Variadic<Rock_Tile>:$scales);
  let results = (outs Rock_Tile:$result);
  let assemblyFormat = [{
    $atom $a `,` $b `,` $c (`scales` `(` $scales^ `:` type($scales) `)`)? attr-dict `:` type($a) `,`
    type($b) `,` type($c)
  }];
  let builders = [OpBuilder<(ins "Type":$type, "Value":$a, "Value":$b, "Value":$c, "StringRef":$atom),
                            [{ build($_builder, $_state, type, a, b, c, atom, ValueRange()); }]>];
  let hasVerifier = 1;
}

def Rock_TileMmaAsyncOp : Rock_Op<"tile_mma_async", [AllTypesMatch<["c", "result"]>]> {
  let summary = "Starts a rock.tile_mma that reads b, and perhaps a, straight from LDS";
  let description = [{
    Until a rock.tile_mma_wait has returned it, the result may only go to further such products.
  }];
  let arguments = (ins AnyTypeOf<[Rock_Tile, AnyStaticShapeMemRef]>:$a, AnyStaticShapeMemRef:$b,
                       Rock_Tile:$c, StrAttr:$atom,
                       OptionalAttr<Rock_SharedLayoutAttr>:$sharedA, Rock_SharedLayoutAttr:$sharedB);
  let results = (outs Rock_Tile:$result, I1:$token);
  let assemblyFormat = "operands attr-dict `:` functional-type(operands, results)";
}

def Rock_TileMmaWaitOp : Rock_Op<"tile_mma_wait", [AttrSizedOperandSegments]> {
  let summary = "Waits for the product that gave `token`, or for all, and gives back `tile`";
  let description = [{ It counts as the last read of that product's `buffers`. }];
  let arguments = (ins Optional<I1>:$token, Optional<Rock_Tile>:$tile,
                       Variadic<AnyStaticShapeMemRef>:$buffers);
  let results = (outs Optional<Rock_Tile>:$result);
  let assemblyFormat = "operands attr-dict `:` functional-type(operands, results)";
}

def Rock_TileReduceOp : Rock_Op<"tile_reduce", [Pure]> {
  let summary = "Reduces along an axis, within groups of `lanes` neighbouring threads";
  let description = [{
    The result has one element on the axis for each group; see Layout::partialAlong.
    rock-assign-lds expands groups that are larger than a wave.
  }];
  let arguments = (ins Rock_Tile:$source, Rock_ReduceMethodAttr:$method, I64Attr:$axis,
                       ConfinedAttr<I64Attr, [IntPositive]>:$lanes);
  let results = (outs Rock_Tile:$result);
  let builders = [OpBuilder<(ins "Value":$source, "ReduceMethod":$method, "int":$axis,
                                 "int64_t":$lanes)>];
  let assemblyFormat = "$method $source attr-dict `:` type($source) `to` type($result)";
  let hasVerifier = 1;
}

def Rock_TileConvertOp : Rock_Op<"tile_convert", [Pure, AllElementTypesMatch<["source", "result"]>]> {
  let summary = "The same elements in another layout; an axis of extent 1 stretches";
  let description = [{
    With `firstColumn`, a run of the columns. rock-assign-lds expands the conversions that are more
    than a renaming of registers or a reordering of a wave's lanes.
  }];
  let arguments = (ins Rock_Tile:$source, DefaultValuedAttr<I64Attr, "0">:$firstColumn);
  let results = (outs Rock_Tile:$result);
  let assemblyFormat = "$source attr-dict `:` type($source) `to` type($result)";
  let hasVerifier = 1;
}

def Rock_TilePackOp : Rock_Op<"tile_pack", [Pure]> {
  let summary = "A tile from each thread's registers, or from one value for all of them";
  let arguments = (ins Variadic<AnyType>:$registers);
  let results = (outs Rock_Tile:$result);
  let assemblyFormat = "operands attr-dict `:` functional-type(operands, results)";
  let hasVerifier = 1;
}

def Rock_TileUnpackOp : Rock_Op<"tile_unpack", [Pure]> {
  let summary = "This thread's registers of a tile";
  let arguments = (ins Rock_Tile:$tile);
  let results = (outs Variadic<AnyType>:$registers);
  let builders = [OpBuilder<(ins "Value":$tile)>];
  let assemblyFormat = "operands attr-dict `:` functional-type(operands, results)";
  let hasVerifier = 1;
}

// The forms in which rocMLIR's users write low-level tests by hand.

def Rock_TransformMaps : TypedArrayAttrBase<Rock_TransformMapAttr, "a list of transform maps">;

def Rock_BlockwiseBroadcastReduceOp : Rock_Op<"blockwise_broadcast_reduce"> {
  let summary = "Gives every register the reduction of the line that its element lies on";
  let description = [{
    `tileView` maps (thread, register) to tile coordinates; `extraView` does so for `extraOut`.
    The views of a thread or a register alone follow from it and are not read.
  }];
  let arguments = (ins Arg<AnyStaticShapeMemRef, "", [MemRead]>:$input,
                       Arg<AnyStaticShapeMemRef, "", [MemRead, MemWrite]>:$workspace,
                       Arg<AnyStaticShapeMemRef, "", [MemWrite]>:$output,
                       Arg<Optional<AnyStaticShapeMemRef>, "", [MemWrite]>:$extraOut,
                       Rock_ReduceMethodAttr:$method, Rock_TransformMaps:$tileView,
                       OptionalAttr<Rock_TransformMaps>:$threadView,
                       OptionalAttr<Rock_TransformMaps>:$registerView,
                       OptionalAttr<Rock_TransformMaps>:$extraView, IndexAttr:$axis,
                       ConfinedAttr<I32Attr, [IntPositive]>:$blockSize);
  let assemblyFormat = [{
    $method $tileView `` custom<PartViews>($threadView, $registerView) $input `into` $output
    (`,` $extraView^ $extraOut)? `using` $workspace attr-dict `:` type($input) `using`
    type($workspace) `into` type($output) (`,` type($extraOut)^)?
  }];
  let hasVerifier = 1;
}

def Rock_ThreadwiseReadIntoOp : Rock_Op<"threadwise_read_into"> {
  let summary = "Fills registers through views of (indices..., register); invalid points give 0";
  let arguments = (ins Arg<AnyStaticShapeMemRef, "", [MemRead]>:$source,
                       Arg<AnyStaticShapeMemRef, "", [MemWrite]>:$registers,
                       Variadic<Index>:$indices, Rock_TransformMaps:$views);
  let assemblyFormat = [{
    attr-dict $views `(` $source `)` (`[` $indices^ `]`)? `->` $registers `:` type($source) `->`
    type($registers)
  }];
  let hasVerifier = 1;
}

def Rock_ThreadwiseWriteAllOp : Rock_Op<"threadwise_write_all"> {
  let summary = "Stores registers through views of (indices..., register), where they are valid";
  let arguments = (ins Arg<AnyStaticShapeMemRef, "", [MemRead]>:$registers,
                       Arg<AnyStaticShapeMemRef, "", [MemWrite]>:$dest, Variadic<Index>:$indices,
                       Rock_TransformMaps:$views, Rock_StoreMethodAttr:$method);
  let assemblyFormat = [{
    attr-dict $registers `->` $views `(` $dest `)` (`[` $indices^ `]`)? `by` $method `:`
    type($registers) `->` type($dest)
  }];
  let hasVerifier = 1;
}

#endif // ROCK_TILE_OPS_TD
