// One thread's instructions, still free of any vendor. Offsets count bytes.
//
// A global address is `uniform`, equal in the whole workgroup, plus `lane` plus `constant`. The
// first and the last are never negative, and neither is `lane` where the access is valid.

#ifndef ROCK_THREAD_OPS_TD
#define ROCK_THREAD_OPS_TD

include "mlir/Rock/RockAttrs.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

class Rock_ThreadOp<string mnemonic, list<Trait> traits = []> : Rock_Op<mnemonic, traits> {
  dag address = (ins AnyTypeOf<[I32, I64]>:$uniform, AnyTypeOf<[I32, I64]>:$lane,
                     Optional<I1>:$valid, I64Attr:$constant, I64Attr:$alignment);
  let assemblyFormat = "operands attr-dict `:` functional-type(operands, results)";
}

def Rock_GlobalLoadOp : Rock_ThreadOp<"global_load"> {
  let summary = "Reads up to 16 bytes, or gives 0 if not valid";
  let arguments = !con((ins Arg<AnyStaticShapeMemRef, "", [MemRead]>:$memory), address);
  let results = (outs AnyType:$result);
}

def Rock_GlobalStoreOp : Rock_ThreadOp<"global_store"> {
  let summary = "Writes or atomically combines up to 16 bytes, if valid";
  let arguments = !con((ins AnyType:$value, Arg<AnyStaticShapeMemRef, "", [MemWrite]>:$memory),
                       address, (ins Rock_StoreMethodAttr:$method));
}

def Rock_GlobalLoadToLdsOp : Rock_ThreadOp<"global_load_to_lds"> {
  let summary = "Starts copying `bytes`, or zeros if not valid, to waveOffset + lane number * bytes";
  let description = [{ `last` marks the final instruction of one rock.tile_copy. }];
  let arguments = !con((ins Arg<AnyStaticShapeMemRef, "", [MemWrite]>:$buffer, I32:$waveOffset,
                            Arg<AnyStaticShapeMemRef, "", [MemRead]>:$memory), address,
                       (ins I64Attr:$bytes, UnitAttr:$last));
}

def Rock_LdsLoadOp : Rock_ThreadOp<"lds_load"> {
  let summary = "Reads up to 16 aligned bytes, plainly or by the chip's named matrix read";
  let arguments = (ins Arg<AnyStaticShapeMemRef, "", [MemRead]>:$buffer, I32:$offset,
                       I64Attr:$constant, OptionalAttr<StrAttr>:$matrixRead);
  let results = (outs AnyType:$result);
}

def Rock_LdsStoreOp : Rock_ThreadOp<"lds_store"> {
  let summary = "Writes up to 16 aligned bytes";
  let arguments = (ins AnyType:$value, Arg<AnyStaticShapeMemRef, "", [MemWrite]>:$buffer,
                       I32:$offset, I64Attr:$constant);
}

def Rock_MmaOp : Rock_ThreadOp<"mma", [Pure, AllTypesMatch<["c", "result"]>]> {
  let summary = "One matrix instruction, named as in the chip's table";
  let description = [{ `scales` is empty, or this lane's E8M0 scales of a and of b. }];
  let arguments = (ins AnyType:$a, AnyType:$b, AnyType:$c, StrAttr:$atom, Variadic<I8>:$scales);
  let results = (outs AnyType:$result);
  let builders = [OpBuilder<(ins "Type":$type, "Value":$a, "Value":$b, "Value":$c, "StringRef":$atom),
                            [{ build($_builder, $_state, type, a, b, c, atom, ValueRange()); }]>];
}

// An asynchronous rock.mma runs between a fence and a commit. Until a wait has returned them, its
// registers may only go to further rock.mma ops.
def Rock_LdsMatrixOp : Rock_ThreadOp<"lds_matrix"> {
  let summary = "Describes an operand that rock.mma reads straight from LDS";
  let description = [{
    The operand starts at the unswizzled address `offset` + `constant`, both multiples of 16. Its
    lines are `swizzleBytes` long (32, 64 or 128), groups of eight lie `strideBytes` apart, and
    panels `leadingBytes`. `transposed` says that lines run along m or n, and not along k.
  }];
  let arguments = (ins Arg<AnyStaticShapeMemRef, "", [MemRead]>:$buffer, I32:$offset,
                       I64Attr:$constant,
                       ConfinedAttr<I64Attr, [IntPowerOf2, IntMinValue<32>, IntMaxValue<128>]>:$swizzleBytes,
                       I64Attr:$leadingBytes, I64Attr:$strideBytes, UnitAttr:$transposed);
  let results = (outs I64:$result);
}

def Rock_MmaFenceOp : Rock_Op<"mma_fence"> {
  let summary = "Orders earlier accesses to registers before the asynchronous products that follow";
  let assemblyFormat = "attr-dict";
}

def Rock_MmaCommitOp : Rock_Op<"mma_commit"> {
  let summary = "Closes a group of asynchronous products";
  let assemblyFormat = "attr-dict";
}

def Rock_MmaWaitOp : Rock_ThreadOp<"mma_wait",
    [PredOpTrait<"results have the operands' types",
                 CPred<"llvm::equal($_op.getOperandTypes(), $_op.getResultTypes())">>]> {
  let summary = "Waits until at most `pending` groups are unfinished, and gives back its operands";
  let arguments = (ins Variadic<AnyType>:$values, I64Attr:$pending);
  let results = (outs Variadic<AnyType>:$results);
}

// These involve other lanes, so they must not be moved under a condition.
def Rock_LaneReduceOp : Rock_ThreadOp<"lane_reduce", [NoMemoryEffect, AllTypesMatch<["value", "result"]>]> {
  let summary = "Combines a value with that of the lane whose number differs in the bit `distance`";
  let arguments = (ins AnyTypeOf<[F32, I32]>:$value, Rock_ReduceMethodAttr:$method, I64Attr:$distance);
  let results = (outs AnyTypeOf<[F32, I32]>:$result);
}

def Rock_LaneSwapOp : Rock_ThreadOp<"lane_swap", [NoMemoryEffect]> {
  let summary = "Trades `high` of each lane without the bit `distance` for `low` of the lane with it";
  let arguments = (ins I32:$low, I32:$high,
                       ConfinedAttr<I64Attr, [IntPowerOf2, IntMinValue<16>, IntMaxValue<32>]>:$distance);
  let results = (outs I32:$newLow, I32:$newHigh);
}

def Rock_LaneReadOp : Rock_ThreadOp<"lane_read", [NoMemoryEffect]> {
  let summary = "The `value` of the lane with the number `lane`";
  let arguments = (ins I32:$value, I32:$lane);
  let results = (outs I32:$result);
}

def Rock_WaveAnyOp : Rock_ThreadOp<"wave_any", [NoMemoryEffect]> {
  let summary = "Whether the condition holds in any lane of the wave";
  let arguments = (ins I1:$condition);
  let results = (outs I1:$result);
}

def Rock_WaveUniformOp : Rock_ThreadOp<"wave_uniform", [NoMemoryEffect]> {
  let summary = "A value that is known to be equal in all lanes, in a scalar register";
  let arguments = (ins I32:$value);
  let results = (outs I32:$result);
}

def Rock_ExitIfOp : Rock_Op<"exit_if"> {
  let summary = "Ends the workgroup here if the condition, which all its threads share, holds";
  let arguments = (ins I1:$condition);
  let assemblyFormat = "$condition attr-dict";
}

def Rock_OrderFenceOp : Rock_Op<"order_fence"> {
  let summary = "The code generator moves no instruction across this point";
  let assemblyFormat = "attr-dict";
}

// These two are hints: results never depend on them.
def Rock_PriorityOp : Rock_Op<"priority"> {
  let summary = "From here on the wave issues before those of a lower `level` on its SIMD";
  let arguments = (ins ConfinedAttr<I64Attr, [IntMinValue<0>, IntMaxValue<3>]>:$level);
  let assemblyFormat = "$level attr-dict";
}

def Rock_LoadWaitOp : Rock_Op<"load_wait"> {
  let summary = "Waits for all but the latest `lds` and `global` accesses, in place of many waits";
  let arguments = (ins OptionalAttr<ConfinedAttr<I32Attr, [IntNonNegative]>>:$lds,
                       OptionalAttr<ConfinedAttr<I32Attr, [IntNonNegative]>>:$global);
  let assemblyFormat = "attr-dict";
}

// Narrow floats. rock.widen stands at every level: on tensors, tiles and scalars.
def Rock_WidenOp : Rock_Op<"widen", [Pure, Elementwise]> {
  let summary = "The f32 value of a float of 8 bits or fewer, given the byte that holds it";
  let arguments = (ins SignlessIntegerLike:$bits, TypeAttrOf<AnyFloat>:$format);
  let results = (outs FloatLike:$result);
  let assemblyFormat = "$format $bits attr-dict `:` type($bits) `to` type($result)";
  let hasVerifier = 1;
}

def Rock_ScaledOp : Rock_Op<"scaled", [Pure, AllTypesMatch<["values", "result"]>,
                                       AllShapesMatch<["values", "scales"]>]> {
  let summary = "An operand of rock.gridwise_gemm whose elements the product multiplies by `scales`";
  let description = [{
    Scales are equal within each run of `block` summed elements. They are f32, and then multiply each
    run's sum, or E8M0 bytes, which the matrix instruction applies itself.
  }];
  let arguments = (ins AnyStaticShapeTensor:$values, StaticShapeTensorOf<[F32, I8]>:$scales,
                       ConfinedAttr<I64Attr, [IntPositive]>:$block);
  let results = (outs AnyStaticShapeTensor:$result);
  let assemblyFormat = "$values `by` $scales attr-dict `:` type($values) `by` type($scales)";
  let hasVerifier = 1;
}

#endif // ROCK_THREAD_OPS_TD
