// A kernel as a graph of whole-tensor values, which is what rock-normalize leaves. Elementwise
// work between these ops is plain arith and math on tensors.
//
// A view is an affine map whose first results are coordinates. Any further results are conditions:
// the point is valid where all of them are at least 0.

#ifndef ROCK_GRIDWISE_OPS_TD
#define ROCK_GRIDWISE_OPS_TD

include "mlir/Rock/CausalWindow.td"
include "mlir/Rock/RockAttrs.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Rock_InputOp : Rock_Op<"input", [Pure]> {
  let summary = "What a buffer holds when the kernel starts, as a flat tensor";
  let description = [{ Floats of 8 bits or fewer arrive as the bytes that hold them. }];
  let arguments = (ins AnyStaticShapeMemRef:$buffer);
  let results = (outs AnyStaticShapeTensor:$result);
  let assemblyFormat = "$buffer attr-dict `:` type($buffer) `to` type($result)";
}

def Rock_OutputOp : Rock_Op<"output"> {
  let summary = "Stores each element at the flat offset that the view gives, where it is valid";
  let arguments = (ins AnyStaticShapeTensor:$value, Arg<AnyStaticShapeMemRef, "", [MemWrite]>:$buffer,
                       AffineMapAttr:$view, Rock_StoreMethodAttr:$method);
  let assemblyFormat = "$method $value `to` $buffer attr-dict `:` type($value) `to` type($buffer)";
  let hasVerifier = 1;
}

def Rock_ReindexOp : Rock_Op<"reindex", [Pure, AllElementTypesMatch<["source", "result"]>]> {
  let summary = "The source seen through a view; invalid points read as 0";
  let description = [{ `inverse` is present if no two points stand for the same element. }];
  let arguments = (ins AnyStaticShapeTensor:$source, AffineMapAttr:$view,
                       OptionalAttr<AffineMapAttr>:$inverse);
  let results = (outs AnyStaticShapeTensor:$result);
  let assemblyFormat = "$source attr-dict `:` type($source) `to` type($result)";
  let hasVerifier = 1;
}

def Rock_IotaOp : Rock_Op<"iota", [Pure]> {
  let summary = "Each element's own coordinate on one axis";
  let arguments = (ins I64Attr:$axis);
  let results = (outs StaticShapeTensorOf<[I32]>:$result);
  let assemblyFormat = "$axis attr-dict `:` type($result)";
  let hasVerifier = 1;
}

def Rock_GridwiseReduceOp : Rock_Op<"gridwise_reduce", [Pure]> {
  let summary = "The sum or maximum along one axis, which keeps extent 1";
  let arguments = (ins AnyStaticShapeTensor:$source, Rock_ReduceMethodAttr:$method, I64Attr:$axis);
  let results = (outs AnyStaticShapeTensor:$result);
  let assemblyFormat = "$method $source attr-dict `:` type($source) `to` type($result)";
  let hasVerifier = 1;
}

def Rock_Matrices : Type<And<[AnyStaticShapeTensor.predicate, HasAnyRankOfPred<[3]>]>,
                         "a batch of matrices", "::mlir::RankedTensorType">;

def Rock_GridwiseGemmOp : Rock_Op<"gridwise_gemm", [Pure]> {
  let summary = "result[g, m, n] = sum over k of a[g, m, k] * b[g, n, k]";
  let description = [{
    `aType` and `bType` are the types in which the operands are multiplied. With groupSizes the
    result has one batch, and b has one for each group, as in rock.gemm.
  }];
  let arguments = (ins Rock_Matrices:$a, Rock_Matrices:$b,
                       Optional<AnyStaticShapeTensor>:$groupSizes, TypeAttr:$aType, TypeAttr:$bType);
  let results = (outs Rock_Matrices:$result);
  let builders = [OpBuilder<(ins "Type":$result, "Value":$a, "Value":$b, "Type":$aType,
                                 "Type":$bType),
                            [{ build($_builder, $_state, result, a, b, Value(), aType, bType); }]>];
  let assemblyFormat = "operands attr-dict `:` functional-type(operands, results)";
  let hasVerifier = 1;
}

def Rock_GridwiseAttentionOp
    : Rock_Op<"gridwise_attention", [RecursiveMemoryEffects, AttrSizedOperandSegments]> {
  let summary = "Two chained products, with or without a softmax between them";
  let description = [{
    queries is B x Sq x D, keys B' x Sk x D and values B' x Dv x Sk, where B' divides B. The region
    turns the raw scores into the ones to use, and may use values from outside. lastKey,
    prefixOffset, sinks and causalQueries have B elements. The results are (B * splits) x Sq x Dv
    and (B * splits) x Sq. `terms` is empty, or else p and s of that last shape, with
    lse = p + log(s). Only those weigh the splits rightly where p is huge, as under a mask.
  }];
  let arguments = (ins Rock_Matrices:$queries, Rock_Matrices:$keys, Rock_Matrices:$values,
                       Optional<AnyStaticShapeTensor>:$lastKey,
                       Optional<AnyStaticShapeTensor>:$prefixOffset,
                       Optional<AnyStaticShapeTensor>:$sinks,
                       Optional<AnyStaticShapeTensor>:$causalQueries,
                       TypeAttr:$scoreOperandType, TypeAttr:$valueOperandType,
                       UnitAttr:$softmax, UnitAttr:$causal, OptionalAttr<I64Attr>:$window,
                       ConfinedAttr<I64Attr, [IntPositive]>:$splits);
  let results = (outs Rock_Matrices:$out, AnyStaticShapeTensor:$lse,
                      Variadic<AnyStaticShapeTensor>:$terms);
  let regions = (region SizedRegion<1>:$scores);
  let assemblyFormat = [{
    $queries `,` $keys `,` $values (`last` $lastKey^)? (`prefix` $prefixOffset^)?
    (`sinks` $sinks^)? (`queries` $causalQueries^)? $scores attr-dict
    `:` functional-type(operands, results)
  }];
  let extraClassDeclaration = Rock_CausalWindow.accessors;
  let hasVerifier = 1;
}

#endif // ROCK_GRIDWISE_OPS_TD
