// The operations that MIGraphX sends. Its unit tests compare our printed text, so the syntax is
// fixed. It forwards every field of its operators; the ones not declared here are kept as they are.

#ifndef MIGRAPHX_TD
#define MIGRAPHX_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def MIGraphX_Dialect : Dialect {
  let name = "migraphx";
  let cppNamespace = "::mlir::migraphx";
  let summary = "Subgraphs of a model, as a graph compiler cuts them out";
  let useDefaultTypePrinterParser = 1;
}

def Shaped : TypeDef<MIGraphX_Dialect, "MIXRShaped"> {
  let mnemonic = "shaped";
  let summary = "a !migraphx.shaped value";
  let description = [{
    Lengths, an element type and one stride per length: `!migraphx.shaped<3x5xf16, 1x3>`.
    Strides describe memory on a function's arguments and results only. Operations are defined on
    logical indices and ignore them.
  }];
  let parameters = (ins ArrayRefParameter<"int64_t">:$shape, ArrayRefParameter<"int64_t">:$strides,
                        "Type":$elementType);
  let builders = [
    TypeBuilderWithInferredContext<(ins "ArrayRef<int64_t>":$shape, "Type":$elementType), [{
      return $_get(elementType.getContext(), shape, mlir::computeStrides(shape), elementType);
    }]>
  ];
  let hasCustomAssemblyFormat = 1;
  let extraClassDeclaration = [{
    int64_t getRank() const { return getShape().size(); }
    int64_t getNumElements() const { return llvm::product_of(getShape()); }
    /// The elements that a buffer holds from the first to the last, gaps included.
    int64_t getSpan() const;
  }];
}

// Prints as `%a, %b {attributes} : <a>, <b> -> <result>`. All such ops share one parser and one
// printer, which keeps the generated code small. `required` operands print their type's bare body.
class PlainOp<string mnemonic, int required, string verifier, string arrow = "->">
    : Op<MIGraphX_Dialect, mnemonic, [NoMemoryEffect]> {
  let results = (outs Shaped:$output);
  let skipDefaultBuilders = 1;
  let builders = [
    OpBuilder<(ins "Type":$type, "ValueRange":$operands,
                   CArg<"ArrayRef<NamedAttribute>", "{}">:$attributes), [{
      $_state.addTypes(type);
      $_state.addOperands(operands);
      $_state.addAttributes(attributes);
    }]>
  ];
  let hasCustomAssemblyFormat = 1;
  let hasVerifier = 1;
  let extraClassDefinition = !strconcat(
    "ParseResult $cppClass::parse(OpAsmParser &parser, OperationState &state) {",
    "  return detail::parsePlainOp(parser, state, \"", arrow, "\"); }\n",
    "void $cppClass::print(OpAsmPrinter &printer) {",
    "  detail::printPlainOp(printer, *this, ", !cast<string>(required), ", \"", arrow, "\"); }\n",
    "LogicalResult $cppClass::verify() {",
    "  return hasOpenShape(*this) ? success() : detail::", verifier, "; }");
}

//===------------------------------------------------------------------------------------------===//
// Elementwise. An operand's axes of length 1 stretch to the result's. Comparisons and logic give 1
// or 0 in the operands' type.
//===------------------------------------------------------------------------------------------===//

class UnaryOp<string mnemonic, string domain = "Any">
    : PlainOp<mnemonic, 1, "verifyElementwise(*this, detail::Domain::" # domain # ")"> {
  let arguments = (ins Shaped:$input);
}

class BinaryOp<string mnemonic, string domain = "Any">
    : PlainOp<mnemonic, 2, "verifyElementwise(*this, detail::Domain::" # domain # ")"> {
  let arguments = (ins Shaped:$lhs, Shaped:$rhs);
}

def AbsOp : UnaryOp<"abs">;
def LayoutOp : UnaryOp<"layout"> { let summary = "The input, in other strides"; }
def NegOp : UnaryOp<"neg">;
def NotOp : UnaryOp<"not">;
def ReluOp : UnaryOp<"relu">;
def SignOp : UnaryOp<"sign">;
def AcosOp : UnaryOp<"acos", "Float">;
def AcoshOp : UnaryOp<"acosh", "Float">;
def AsinOp : UnaryOp<"asin", "Float">;
def AsinhOp : UnaryOp<"asinh", "Float">;
def AtanOp : UnaryOp<"atan", "Float">;
def AtanhOp : UnaryOp<"atanh", "Float">;
def CeilOp : UnaryOp<"ceil", "Float">;
def CosOp : UnaryOp<"cos", "Float">;
def CoshOp : UnaryOp<"cosh", "Float">;
def ErfOp : UnaryOp<"erf", "Float">;
def ExpOp : UnaryOp<"exp", "Float">;
def FloorOp : UnaryOp<"floor", "Float">;
def IsInfOp : UnaryOp<"isinf", "Float">;
def IsNanOp : UnaryOp<"isnan", "Float">;
def LogOp : UnaryOp<"log", "Float">;
def Log2Op : UnaryOp<"log2", "Float">;
def NearbyIntOp : UnaryOp<"nearbyint", "Float">;
def RecipOp : UnaryOp<"recip", "Float">;
def RsqrtOp : UnaryOp<"rsqrt", "Float">;
def SigmoidOp : UnaryOp<"sigmoid", "Float">;
def SinOp : UnaryOp<"sin", "Float">;
def SinhOp : UnaryOp<"sinh", "Float">;
def SqrtOp : UnaryOp<"sqrt", "Float">;
def TanOp : UnaryOp<"tan", "Float">;
def TanhOp : UnaryOp<"tanh", "Float">;

// Stored as any attribute, since MLIR drops one of another type in silence, and the default would
// then apply.
class NumberAttr<string type, string summary, string result, string getter>
    : Attr<CPred<"::llvm::isa<::mlir::" # type # ">($_self)">, summary> {
  let returnType = result;
  let convertFromStorage = "::llvm::cast<::mlir::" # type # ">($_self)." # getter;
}
def AnyFloatAttr : NumberAttr<"FloatAttr", "a float", "double", "getValueAsDouble()">;
def CodeAttr : NumberAttr<"IntegerAttr", "an integer", "uint64_t", "getValue().getLimitedValue()">;

let arguments = (ins Shaped:$input, OptionalAttr<AnyFloatAttr>:$alpha) in {
  def EluOp : UnaryOp<"elu", "Float"> {
    let summary = "x above 0, else alpha (exp(x) - 1); alpha is 1 by default";
  }
  def LeakyReluOp : UnaryOp<"leaky_relu"> {
    let summary = "x above 0, else alpha x; alpha is 0.01 by default";
  }
}

def AddOp : BinaryOp<"add">;
def SubOp : BinaryOp<"sub">;
def MulOp : BinaryOp<"mul">;
def DivOp : BinaryOp<"div">;
def PowOp : BinaryOp<"pow">;
def MaxOp : BinaryOp<"max">;
def MinOp : BinaryOp<"min">;
def ModOp : BinaryOp<"mod"> { let summary = "Remainder with the sign of the divisor"; }
def FmodOp : BinaryOp<"fmod"> { let summary = "Remainder with the sign of the dividend"; }
def PreluOp : BinaryOp<"prelu">;
def SqDiffOp : BinaryOp<"sqdiff">;
def EqualOp : BinaryOp<"equal">;
def GreaterOp : BinaryOp<"greater">;
def LessOp : BinaryOp<"less">;
def LogicalAndOp : BinaryOp<"logical_and">;
def LogicalOrOp : BinaryOp<"logical_or">;
def LogicalXorOp : BinaryOp<"logical_xor">;
def BitwiseAndOp : BinaryOp<"bitwise_and", "Integer">;

// Unlike max and min, these pass over a NaN.
def MaxNumberOp : BinaryOp<"max_number", "Float">;
def MinNumberOp : BinaryOp<"min_number", "Float">;

def ClipOp : PlainOp<"clip", 3, "verifyElementwise(*this, detail::Domain::Any)"> {
  let summary = "Raises to `low`, then caps at `high`";
  let arguments = (ins Shaped:$input, Shaped:$low, Shaped:$high);
}

def WhereOp : PlainOp<"where", 3, "verifyOp(*this)"> {
  let arguments = (ins Shaped:$condition, Shaped:$ifNonZero, Shaped:$ifZero);
}

def ConvertOp : PlainOp<"convert", 1, "verifyStretch(*this)", "to"> {
  let summary = "Converts to the result's type, saturating; `target_type = 0` means bool";
  let arguments = (ins Shaped:$input);
}

def BitCastOp : PlainOp<"bit_cast", 1, "verifyOp(*this)"> {
  let summary = "The same bits as another type of that width";
  let arguments = (ins Shaped:$input);
}

def QuantizeLinearOp : PlainOp<"quantizelinear", 2, "verifyOp(*this)"> {
  let summary = "input / scale, rounded half to even, plus zero, saturated";
  let arguments = (ins Shaped:$input, Shaped:$scale, Optional<Shaped>:$zero);
}

def DequantizeLinearOp : PlainOp<"dequantizelinear", 2, "verifyOp(*this)"> {
  let summary = "(input - zero) * scale, without wrap-around";
  let arguments = (ins Shaped:$input, Shaped:$scale, Optional<Shaped>:$zero);
}

//===------------------------------------------------------------------------------------------===//
// Views and data movement
//===------------------------------------------------------------------------------------------===//

class AttributedOp<string mnemonic, dag attributes> : PlainOp<mnemonic, 1, "verifyOp(*this)"> {
  let arguments = !con((ins Shaped:$input), attributes);
}

def ReshapeOp : AttributedOp<"reshape", (ins I64ArrayAttr:$dims)>;
def TransposeOp : AttributedOp<"transpose", (ins I64ArrayAttr:$permutation)>;
def SliceOp
    : AttributedOp<"slice", (ins I64ArrayAttr:$axes, I64ArrayAttr:$starts, I64ArrayAttr:$ends)>;
def MultiBroadcastOp : AttributedOp<"multibroadcast", (ins I64ArrayAttr:$out_lens)> {
  let summary = "Broadcast with the axes aligned at the right";
}
def BroadcastOp : AttributedOp<"broadcast", (ins I64Attr:$axis, I64ArrayAttr:$out_lens)> {
  let summary = "Broadcast with the input's first axis at `axis`";
}
def UnpackOp : AttributedOp<"unpack", (ins I64Attr:$axis)> {
  let summary = "Splits each byte into two 4-bit integers along `axis`, the low one first";
}

def ReverseOp : AttributedOp<"reverse", (ins I64ArrayAttr:$axes)>;
def StepOp : AttributedOp<"step", (ins I64ArrayAttr:$axes, I64ArrayAttr:$steps)> {
  let summary = "Every `steps`th element along `axes`, from the first";
}
def PadOp : AttributedOp<"pad", (ins I64ArrayAttr:$pads, OptionalAttr<AnyFloatAttr>:$value,
                                     OptionalAttr<CodeAttr>:$mode)> {
  let summary = "`pads` holds all low sides, then all high ones";
  let description = [{ Mode 0 fills with `value`, 1 mirrors the input, and 2 repeats its edge. }];
}

def ConcatOp : PlainOp<"concat", 0x7fffffff, "verifyOp(*this)"> {
  let arguments = (ins Shaped:$first, Variadic<Shaped>:$others, I64Attr:$axis);
}

def GatherOp : PlainOp<"gather", 2, "verifyOp(*this)"> {
  let summary = "Replaces `axis` of `data` by the axes of `indices`; negative indices wrap";
  let arguments = (ins Shaped:$data, Shaped:$indices, I64Attr:$axis);
}

// Ours, for kernels with run-time sizes: what `value`, which may hold stand-ins, really is.
def LengthOp : Op<MIGraphX_Dialect, "length", [NoMemoryEffect]> {
  let arguments = (ins ConfinedAttr<I64Attr, [IntNonNegative]>:$value);
  let results = (outs Shaped:$output);
  let assemblyFormat = "$value attr-dict `:` type($output)";
  let hasVerifier = 1;
}

def IotaOp : Op<MIGraphX_Dialect, "iota", [NoMemoryEffect]> {
  let summary = "0, 1, 2 and so on, along the one axis of the result";
  let results = (outs Shaped:$output);
  let assemblyFormat = "attr-dict `:` type($output)";
  let hasVerifier = 1;
}

def LiteralOp : Op<MIGraphX_Dialect, "literal", [NoMemoryEffect]> {
  let arguments = (ins ElementsAttr:$value);
  let results = (outs Shaped:$output);
  let assemblyFormat = "`(` $value `)` attr-dict `:` type($output)";
  let hasVerifier = 1;
}

//===------------------------------------------------------------------------------------------===//
// Reductions and matrix products
//===------------------------------------------------------------------------------------------===//

class ReduceOp<string mnemonic>
    : PlainOp<mnemonic, 1, "verifyReduction(*this, getAxes())"> {
  let summary = "The reduced axes stay, with length 1";
  let arguments = (ins Shaped:$input, I64ArrayAttr:$axes);
}

def ReduceSumOp : ReduceOp<"reduce_sum">;
def ReduceProdOp : ReduceOp<"reduce_prod">;
def ReduceMaxOp : ReduceOp<"reduce_max">;
def ReduceMinOp : ReduceOp<"reduce_min">;
def ReduceAnyOp : ReduceOp<"reduce_any">;
def ReduceAllOp : ReduceOp<"reduce_all">;
def ReduceMeanOp : ReduceOp<"reduce_mean">;
def SoftmaxOp : AttributedOp<"softmax", (ins I64Attr:$axis)>;

def DotOp : PlainOp<"dot", 2, "verifyOp(*this)"> {
  let summary = "[..., M, K] times [..., K, N]; floats add up in f32 or f64, and integers wrap";
  let arguments = (ins Shaped:$lhs, Shaped:$rhs);
}

def QuantDotOp : Op<MIGraphX_Dialect, "quant_dot", [NoMemoryEffect, SameVariadicOperandSize]> {
  let summary = "The product of 8-bit matrices, or of scaled 4-bit floats";
  // Only some releases of MIGraphX give the segment sizes, so the count of operands decides.
  let arguments = (ins Shaped:$lhs, Shaped:$rhs, Optional<Shaped>:$lhsScale,
                       Optional<Shaped>:$rhsScale,
                       OptionalAttr<DenseI32ArrayAttr>:$operandSegmentSizes);
  let results = (outs Shaped:$output);
  let assemblyFormat = [{
    $lhs (`scaled` `by` $lhsScale^)? `,` $rhs (`scaled` `by` $rhsScale^)?
    `` custom<Unprinted>($operandSegmentSizes) attr-dict `:`
    type($lhs) (`scaled` `by` custom<FullType>(type($lhsScale))^)? `,`
    type($rhs) (`scaled` `by` custom<FullType>(type($rhsScale))^)? `->` type($output)
  }];
  let hasVerifier = 1;
}

// Lengths are batch, channels, then one to three axes of space. The filter's are outputs, the
// channels of one group, then the window. `padding` holds all low sides, then all high ones.
class AnyConvolutionOp<string mnemonic> : PlainOp<mnemonic, 2, "verifyConvolution(*this)"> {
  let arguments = (ins Shaped:$input, Shaped:$filter);
}

def ConvolutionOp : AnyConvolutionOp<"convolution">;
def QuantConvolutionOp : AnyConvolutionOp<"quant_convolution">;
def BackwardsDataConvolutionOp : AnyConvolutionOp<"backwards_data_convolution">;

#endif // MIGRAPHX_TD
