// The ops that users write. They fix what a kernel computes and nothing about how.
//
// Each has a memref form, which writes its destination, and a tensor form, which returns the
// destination's new value.

#ifndef ROCK_GRAPH_OPS_TD
#define ROCK_GRAPH_OPS_TD

include "mlir/Rock/CausalWindow.td"
include "mlir/Rock/RockAttrs.td"
include "mlir/Interfaces/SideEffectInterfaces.td"
include "mlir/Interfaces/ViewLikeInterface.td"

def Rock_Data : Type<Or<[AnyMemRef.predicate, AnyRankedTensor.predicate]>, "a memref or tensor",
                     "::mlir::ShapedType">;

class Rock_ComputeOp<string mnemonic, list<Trait> traits = []>
    : Rock_Op<mnemonic, traits # [DeclareOpInterfaceMethods<MemoryEffectsOpInterface>]> {
  let hasCustomAssemblyFormat = 1;
  let hasVerifier = 1;
}

def Rock_GemmOp : Rock_ComputeOp<"gemm", [AttrSizedOperandSegments]> {
  let summary = "c = a * b, for each of G batches";
  let description = [{
    a is [G x] M x K, b is [G x] K x N and c is [G x] M x N; a transposed operand is stored with
    its last two dimensions swapped. A scale has the logical shape of its matrix and multiplies
    it element by element. Sums are kept in f32 or i32 and converted once.

    With groupSizes, which holds E counts, a and c are single matrices and b is E x K x N. Each row
    of a meets the matrix of its group, as rock.row_groups defines it. A row in no group gives 0.
  }];
  let arguments = (ins
    Rock_Data:$a, Rock_Data:$b, Rock_Data:$c,
    Optional<Rock_Data>:$scaleA, Optional<Rock_Data>:$scaleB, Optional<Rock_Data>:$groupSizes,
    UnitAttr:$aTransposed, UnitAttr:$bTransposed, UnitAttr:$cTransposed,
    UnitAttr:$aScaleTransposed, UnitAttr:$bScaleTransposed,
    OptionalAttr<Rock_GemmFeaturesAttr>:$features,
    DefaultValuedAttr<Rock_StoreMethodAttr, "StoreMethod::Set">:$storeMethod);
  let results = (outs Optional<AnyRankedTensor>:$result);
  let builders = [OpBuilder<(ins "Value":$a, "Value":$b, "Value":$c,
    CArg<"Value", "{}">:$scaleA, CArg<"Value", "{}">:$scaleB)>];
  let extraClassDeclaration = [{
    GemmSizes getSizes();
  }];
}

class Rock_ConvolutionOp<string mnemonic, dag ownAttributes = (ins)>
    : Rock_Op<mnemonic, [DeclareOpInterfaceMethods<MemoryEffectsOpInterface>]> {
  let arguments = !con((ins
    Rock_Data:$filter, Rock_Data:$input, Rock_Data:$output,
    StrArrayAttr:$filter_layout, StrArrayAttr:$input_layout, StrArrayAttr:$output_layout,
    ArrayAttr:$strides, ArrayAttr:$dilations, ArrayAttr:$padding,
    OptionalAttr<Rock_GemmFeaturesAttr>:$features), ownAttributes);
  let results = (outs Optional<AnyRankedTensor>:$result);
  let assemblyFormat = [{
    `(` $filter `,` $input `,` $output `)` (`features` `=` $features^)? attr-dict
    `:` type($filter) `,` type($input) `,` type($output) (`->` type($result)^)?
  }];
  let hasVerifier = 1;
}

def Rock_ConvOp : Rock_ConvolutionOp<"conv"> {
  let summary = "output = the convolution of input with filter, for each of G groups";
  let description = [{
    The layouts name each operand's axes in order: g, k, c and 0 to 2 in the filter; ni, gi, ci and
    0i to 2i in the input; no, go, ko and 0o to 2o in the output. Channels count one group. On each
    of one to three axes, position o and tap f meet input o * stride + f * dilation - low, which is
    0 outside. padding holds low and high for the first axis, then for the next.
  }];
}

def Rock_ConvBwdDataOp : Rock_ConvolutionOp<"conv_bwd_data",
    (ins OptionalAttr<IndexAttr>:$kernelId, OptionalAttr<BoolAttr>:$usesV4R1)> {
  let summary = "input = the transposed convolution of output with filter";
  let description = [{
    The operands are those of rock.conv. Each input element becomes the sum of filter times output
    over the pairs that meet it there. With T = stride / gcd(stride, dilation) on each axis, the
    taps with one remainder by T form a phase. With usesV4R1, only the positions of phase kernelId
    are written; phases are numbered row-major.
  }];
}

// Two products with an optional elementwise region between them. The region's arguments are
// memrefs in both forms: the first product, one for each of `otherIns`, and the buffer to write.
class Rock_TwoGemmOp<string mnemonic, list<Trait> traits = []>
    : Rock_ComputeOp<mnemonic, traits> {
  dag commonAttributes = (ins
    OptionalAttr<Rock_GemmFeaturesAttr>:$features,
    DefaultValuedAttr<Rock_StoreMethodAttr, "StoreMethod::Set">:$storeMethod,
    OptionalAttr<DenseI64ArrayAttr>:$firstGemmIndices);
  let regions = (region MaxSizedRegion<1>:$elementwise);
  code ownDeclarations = "";
  let extraClassDeclaration = ownDeclarations # [{
    TwoGemmSizes getSizes();
    /// The block between the products, or null if it is absent or holds only its terminator.
    Block *getElementwiseBlock() { return detail::getBlockUnlessTrivial(getElementwise()); }
  }];
}

def Rock_AttentionOp : Rock_TwoGemmOp<"attention", [AttrSizedOperandSegments]> {
  let summary = "out = softmax(mask(elementwise(queries * keys))) * values";
  let description = [{
    With B = batch * numHeadsQ, B' = batch * numHeadsKV and P = splitKV: queries is B x Sq x D,
    keys B' x D x Sk, values B' x Sk x Dv, out (B * P) x Sq x Dv and lse (B * P) x Sq. There is
    no implicit scale. Key j is hidden from query i when j > i + prefixOffset (`causal`), when
    j <= i + prefixOffset - causalWindow, when j > currentSeqLen, or when
    j < currentSeqLen - slidingWindowSize. The first two hold only for i < causalQueries, if that is
    given. A row that sees no key gives 0, and an lse of minus infinity. sinks holds numHeadsQ or B
    scores. Each joins the softmax of every row of its head, in the first split, and has no value.
  }];
  let arguments = !con((ins
    Rock_Data:$queries, Rock_Data:$keys, Rock_Data:$values, Variadic<Rock_Data>:$otherIns,
    Optional<Rock_Data>:$currentSeqLen, Optional<Rock_Data>:$prefixOffset,
    Rock_Data:$out, Optional<Rock_Data>:$lse, Optional<Rock_Data>:$sinks,
    Optional<Rock_Data>:$causalQueries,
    UnitAttr:$qTransposed, UnitAttr:$kTransposed, UnitAttr:$vTransposed, UnitAttr:$oTransposed,
    UnitAttr:$causal,
    OptionalAttr<I32Attr>:$slidingWindowSize,
    DefaultValuedAttr<ConfinedAttr<I32Attr, [IntPositive]>, "1">:$numHeadsQ,
    DefaultValuedAttr<ConfinedAttr<I32Attr, [IntPositive]>, "1">:$numHeadsKV,
    DefaultValuedAttr<ConfinedAttr<I32Attr, [IntPositive]>, "1">:$splitKV,
    OptionalAttr<TypeAttr>:$softmaxType), commonAttributes);
  // In the tensor form: out, then lse if there is one.
  let results = (outs Variadic<AnyRankedTensor>:$results);
  let builders = [OpBuilder<(ins "Value":$queries, "Value":$keys, "Value":$values, "Value":$out,
    CArg<"ValueRange", "{}">:$otherIns, CArg<"Value", "{}">:$currentSeqLen,
    CArg<"Value", "{}">:$prefixOffset, CArg<"Value", "{}">:$lse)>];
  let ownDeclarations = Rock_CausalWindow.accessors;
}

def Rock_GemmElementwiseGemmOp : Rock_TwoGemmOp<"gemm_elementwise_gemm"> {
  let summary = "out = elementwise(a * b) * c";
  let description = [{
    a is [G x] M x K, b is [G x] K x N, c is [G x] N x O and out is [G x] M x O.
  }];
  let arguments = !con((ins
    Rock_Data:$a, Rock_Data:$b, Rock_Data:$c, Variadic<Rock_Data>:$otherIns, Rock_Data:$out,
    UnitAttr:$aTransposed, UnitAttr:$bTransposed, UnitAttr:$cTransposed, UnitAttr:$oTransposed),
    commonAttributes);
  let results = (outs Optional<AnyRankedTensor>:$result);
  let builders = [OpBuilder<(ins "Value":$a, "Value":$b, "Value":$c, "Value":$out,
    CArg<"ValueRange", "{}">:$otherIns)>];
}

def Rock_ReduceOp : Rock_ComputeOp<"reduce"> {
  let summary = "The sum or maximum along one axis";
  let description = [{
    out has the rank and element type of in, and extent 1 on the axis. A kernel combines into out
    atomically, so its launcher fills the buffer first.
  }];
  let arguments = (ins
    Rock_Data:$in, Rock_Data:$out,
    Rock_ReduceMethodAttr:$reduceMethod, IndexAttr:$axis,
    OptionalAttr<Rock_GemmFeaturesAttr>:$features);
  let results = (outs Optional<AnyRankedTensor>:$result);
  let builders = [OpBuilder<(ins "ReduceMethod":$method, "Value":$in, "Value":$out,
    "int64_t":$axis)>];
  let extraClassDeclaration = [{
    int64_t getAxisIndex() { return getAxisAttr().getInt(); }
  }];
}

def Rock_TransformOp : Rock_Op<"transform", [Pure, ViewLikeOpInterface]> {
  let summary = "A view that can be read and written, and moves no data";
  let description = [{
    Where the map leaves the source, reads give 0 and writes are dropped.
  }];
  let arguments = (ins Rock_Data:$input, Rock_TransformMapAttr:$transform);
  let results = (outs Rock_Data:$output);
  let builders = [OpBuilder<(ins "Value":$input, "TransformMapAttr":$transform)>];
  let assemblyFormat = "$input `by` $transform attr-dict `:` type($input) `to` type($output)";
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    Value getViewSource() { return getInput(); }
  }];
}

def Rock_GatherOp : Rock_Op<"gather", [Pure, ViewLikeOpInterface]> {
  let summary = "A read-only view whose coordinate on one axis is read from memory";
  let description = [{
    output[i0, ..., in] = source[i0, ..., clamp(indices[i0, ..., in], 0, extent - 1), ..., in].
    indices has the shape of the output, and so has source except on the axis.
  }];
  let arguments = (ins Rock_Data:$source, Rock_Data:$indices, IndexAttr:$axis);
  let results = (outs Rock_Data:$output);
  let builders = [OpBuilder<(ins "Value":$source, "Value":$indices, "int64_t":$axis)>];
  let assemblyFormat = [{
    $source `[` $indices `]` attr-dict `:` type($source) `,` type($indices) `->` type($output)
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    Value getViewSource() { return getSource(); }
    int64_t getAxisIndex() { return getAxisAttr().getInt(); }
  }];
}

def Rock_RowGroupsOp : Rock_Op<"row_groups", [DeclareOpInterfaceMethods<MemoryEffectsOpInterface>]> {
  let summary = "The group of each row, when consecutive groups have the given sizes";
  let description = [{
    sizes holds E counts and the read-only result one number for each row, all i32. A negative count
    stands for 0. Rows that are left over after the last group get E.
  }];
  let arguments = (ins Rock_Data:$sizes);
  let results = (outs Rock_Data:$groups);
  let builders = [OpBuilder<(ins "Value":$sizes, "int64_t":$rows)>];
  let assemblyFormat = "$sizes attr-dict `:` type($sizes) `->` type($groups)";
  let hasVerifier = 1;
}

def Rock_LengthOp : Rock_Op<"length", [Pure]> {
  let summary = "A length as a read-only list of one i32";
  let description = [{ In a kernel with run-time sizes, a stand-in gives what it stands for. }];
  let arguments = (ins ConfinedAttr<I64Attr, [IntNonNegative]>:$value);
  let results = (outs Rock_Data:$result);
  let assemblyFormat = "$value attr-dict `:` type($result)";
  let hasVerifier = 1;
}

def Rock_TensorUntransformCastOp : Rock_Op<"tensor_untransform_cast", [Pure]> {
  let summary = "The source of a view, after an op has written through that view";
  let arguments = (ins AnyRankedTensor:$written, AnyRankedTensor:$view);
  let results = (outs AnyRankedTensor:$output);
  let hasCustomAssemblyFormat = 1;
  let hasVerifier = 1;
}

def Rock_YieldOp : Rock_Op<"yield", [Pure, Terminator]> {
  let summary = "Ends a region of a rock op";
  let arguments = (ins Variadic<AnyType>:$values);
  let builders = [OpBuilder<(ins), [{ /* no operands */ }]>];
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
}

#endif // ROCK_GRAPH_OPS_TD
