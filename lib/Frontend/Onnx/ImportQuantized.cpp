// The operators of quantised files. Most become a quantising and a dequantising around the plain
// operator, and NarrowProducts.cpp then finds what can be multiplied in 8 bits.

#include "Quantized.h"

#include <algorithm>

using namespace rocmlir;
using namespace rocmlir::model;

namespace {

Value toFloats(const Call &call, size_t index) {
  return call.has(index) ? call.graph.convert(call[index], f32) : call.graph.scalar(0);
}

/// Calls `build` with the first input, its scale and its zero, in shapes that broadcast.
Value alignScales(const Call &call, llvm::function_ref<Value(Value, Value, Value)> build) {
  TensorGraph &graph = call.graph;
  Value x = call[0], scale = graph.convert(call[1], f32), zero = toFloats(call, 2);
  if (zero->size() != scale->size() && zero->size() != 1)
    reject("its zero point is ", formatShape(zero->shape), " and its scale ",
           formatShape(scale->shape));
  if (scale->size() == 1)
    return build(x, graph.reshape(scale, {}), graph.reshape(zero, {}));
  zero = zero->size() == 1 ? graph.broadcast(graph.reshape(zero, {}), scale->shape)
                           : graph.reshape(zero, scale->shape);
  int64_t axis = call.getAxis(1), block = call.getInteger("block_size", 0), length = x->shape[axis];
  Integers expected = block > 0 ? x->shape : Integers{length};
  if (block > 0)
    expected[axis] =
        llvm::divideCeil(graph.symbols.requireFixed(length, "an axis in blocks"), block);
  else if (scale->rank() == 1)
    graph.requireEqual(length, scale->size());
  if (scale->shape != expected)
    reject("its scale is ", formatShape(scale->shape), ", but needs to be ", formatShape(expected));
  if (block <= 0) {
    expected.resize(x->rank() - axis, 1);
    return build(x, graph.reshape(scale, expected), graph.reshape(zero, expected));
  }
  if (length % block) {
    Value blocks = graph.pointwise("div", graph.positions({length}, 0), double(block));
    return build(x, graph.gather(scale, blocks, axis), graph.gather(zero, blocks, axis));
  }
  Integers cut = expected;
  cut.insert(cut.begin() + axis + 1, block);
  expected.insert(expected.begin() + axis + 1, 1);
  return graph.reshape(
      build(graph.reshape(x, cut), graph.reshape(scale, expected), graph.reshape(zero, expected)),
      x->shape);
}

Value quantizeTo(TensorGraph &graph, Type declared, Value x, Value scale, Value zero) {
  if (declared->bits == 4) {
    auto edge = [&](double code) {
      return graph.pointwise("mul", {graph.pointwise("sub", {graph.scalar(code), zero}), scale});
    };
    Value first = edge(declared->lowest()), last = edge(declared->largest());
    x = graph.pointwise("saturate", {x, graph.pointwise("min", {first, last}),
                                     graph.pointwise("max", {first, last})});
  }
  if (getComputeType(declared) != ui8 || x->isConstant)
    return graph.quantize(x, scale, zero, getComputeType(declared));
  return toUnsigned(graph, graph.quantize(x, scale, graph.pointwise("sub", zero, 128), i8));
}

Value convertQuantize(const Call &call) {
  Type type = call.getInteger("output_dtype", 0) ? getOnnxType(call.getInteger("output_dtype"))
              : !call.has(2)                     ? ui8
              : call.declared.empty()            ? call[2]->type
                                                 : call.declared[2];
  if (type->bits > (type->isFloat() ? 8 : 16) || type == boolean)
    reject("it cannot quantise to ", type->name);
  if (type->isFloat() && !call.getInteger("saturate", 1))
    reject("quantising to 8-bit floats is supported only if it saturates");
  return alignScales(call, [&](Value x, Value scale, Value zero) {
    return quantizeTo(call.graph, type, call.graph.convert(x, f32), scale, zero);
  });
}

Value convertDequantize(const Call &call) {
  if (Type type = call[0]->type; type->bits > (type->isFloat() ? 8 : 32) || type == boolean)
    reject("it cannot dequantise ", type->name);
  return alignScales(call, [&](Value codes, Value scale, Value zero) {
    Quantized x{codes, scale, zero};
    // Only what this model quantised itself is stored in signed bytes.
    if (skipViews(codes)->is("add") && !codes->isConstant)
      x = withSignedCodes(call.graph, x);
    return call.graph.dequantize(x.codes, x.scale, x.zero);
  });
}

Values convertDynamicQuantize(const Call &call) {
  TensorGraph &graph = call.graph;
  Value x = call[0];
  if (x->type != f32 || x->size() == 0)
    reject("it needs floats, and at least one");
  // Both ends of the range are found in one pass, as the maxima of x and of -x.
  int64_t columns = x->rank() ? x->shape.back() : 1;
  Integers rows{x->size() / columns};
  if (!graph.symbols.isFixed(rows))
    rows.assign(x->shape.begin(), x->shape.end() - 1);
  int64_t signAxis = std::ssize(rows);
  rows.insert(rows.end(), {1, columns});
  Value signs = graph.convert(graph.reshape(graph.integers({1, -1}), {2, 1}), f32);
  Value ends = graph.pointwise("mul", {graph.reshape(x, rows), signs});
  for (int64_t axis = ends->rank(); axis-- > 0;)
    if (axis != signAxis)
      ends = graph.reduce("reduce_max", ends, axis);
  auto getReach = [&](int64_t side) {
    return graph.pointwise("max", graph.reshape(graph.slice(ends, signAxis, side, 1), {}), 0);
  };
  Value below = getReach(1), range = graph.pointwise("add", {getReach(0), below});
  Value scale = graph.pointwise("where", {graph.pointwise("equal", range, 0), graph.scalar(1),
                                          graph.pointwise("div", range, ui8->largest())});
  Value zero = graph.pointwise("nearbyint", {graph.pointwise("div", {below, scale})});
  return {quantizeTo(graph, ui8, x, scale, zero), scale, graph.convert(zero, ui8)};
}

/// With the input `index`, its scale and its zero. Several of those run along `axis`.
Value dequantizeInput(const Call &call, size_t index, size_t scale, size_t zero, int64_t axis) {
  // A batch of matrices may have a scale for each row or column of each.
  if (call[scale]->rank() > 1)
    return call.graph.dequantize(call[index], call.graph.convert(call[scale], f32),
                                 toFloats(call, zero));
  return call.apply("DequantizeLinear",
                    {call[index], call[scale], call.has(zero) ? call[zero] : nullptr},
                    {{"axis", {{axis}}}})[0];
}

Value quantizeResult(const Call &call, Value result, size_t scale, Type type) {
  Value zero = call.has(scale + 1) ? call[scale + 1] : call.graph.scalar(0, type);
  return call.apply("QuantizeLinear", {result, call[scale], zero})[0];
}

Value addBias(const Call &call, Value x, size_t index) {
  return call.has(index)
             ? call.graph.pointwise("add", {x, call.graph.broadcast(call[index], x->shape)})
             : x;
}

Value convertMatMulInteger(const Call &call) {
  TensorGraph &graph = call.graph;
  Value a = call[0], b = call[1], zeroA = toFloats(call, 2), zeroB = toFloats(call, 3);
  for (Value matrix : {a, b})
    if ((matrix->type != i8 && matrix->type != ui8) || matrix->rank() == 0)
      reject("it needs matrices of bytes, not ", formatShape(matrix->shape), " ",
             matrix->type->name);
  if (zeroA->rank() == 1)
    zeroA = graph.reshape(zeroA, {zeroA->size(), 1});
  if ((zeroA->rank() && zeroA->shape.back() > 1) ||
      (zeroB->rank() > 1 && zeroB->shape.end()[-2] > 1))
    reject("it takes a zero point for each row on the left, and for each column on the right");
  return multiplyAsMatrices(graph, a, b, [&](Value left, Value right) {
    return multiplyBytes(call.model, {left, nullptr, zeroA}, {right, nullptr, zeroB});
  });
}

Value convertQLinearMatMul(const Call &call) {
  Value product = call.apply(
      "MatMul", {dequantizeInput(call, 0, 1, 2, -2), dequantizeInput(call, 3, 4, 5, -1)})[0];
  return quantizeResult(call, product, 6, call[0]->type);
}

/// A bias of integers counts in the steps of the product.
Value scaleBias(const Call &call, size_t index) {
  TensorGraph &graph = call.graph;
  if (!call.has(index))
    return nullptr;
  return graph.pointwise("mul",
                         {toFloats(call, index), graph.pointwise("mul", {call[1], call[4]})});
}

Value convertQLinearConv(const Call &call) {
  Value y = call.apply(
      "Conv",
      {dequantizeInput(call, 0, 1, 2, 1), dequantizeInput(call, 3, 4, 5, 0), scaleBias(call, 8)},
      call.attributes)[0];
  return quantizeResult(call, y, 6, call[0]->type);
}

Value convertQGemm(const Call &call) {
  call.refuseOthers(9, {"alpha", "transA", "transB"});
  OnnxAttributes attributes = call.attributes;
  attributes["beta"].reals = {call.getReal("alpha", 1)};
  Value y = call.apply("Gemm",
                       {dequantizeInput(call, 0, 1, 2, 0),
                        dequantizeInput(call, 3, 4, 5, !call.getInteger("transB", 0)),
                        scaleBias(call, 6)},
                       attributes)[0];
  return call.has(7) ? quantizeResult(call, y, 7, call[0]->type) : y;
}

Converter quantizedBinary(const char *op) {
  return single([op](const Call &call) {
    call.refuseOthers(8, {});
    Value y =
        call.apply(op, {dequantizeInput(call, 0, 1, 2, 0), dequantizeInput(call, 3, 4, 5, 0)})[0];
    return quantizeResult(call, y, 6, call[0]->type);
  });
}

/// With the attributes that the plain operator has too.
Converter quantizedUnary(const char *op) {
  return single([op](const Call &call) {
    TensorGraph &graph = call.graph;
    Value x = dequantizeInput(call, 0, 1, 2, 0);
    Integers shape = x->shape, toFirst = iota(x->rank()), toLast = toFirst;
    OnnxAttributes attributes = call.attributes;
    if (call.getInteger("channels_last", 0) && x->rank() > 2) {
      std::rotate(toFirst.begin() + 1, toFirst.end() - 1, toFirst.end());
      std::rotate(toLast.begin() + 1, toLast.begin() + 2, toLast.end());
    }
    // A softmax of such an opset takes all the axes from its own on.
    if (call.getInteger("opset", 13) < 13) {
      attributes["axis"].integers = {1};
      x = graph.reshape(call.apply(op, {flatten(graph, x, call.getAxis(-1))}, attributes)[0],
                        shape);
    } else {
      x = graph.transpose(call.apply(op, {graph.transpose(x, toFirst)}, attributes)[0], toLast);
    }
    return quantizeResult(call, x, 3, call[0]->type);
  });
}

Value convertQLinearConcat(const Call &call) {
  Values parts{dequantizeInput(call, 2, 3, 4, 0)};
  for (size_t first = 5; first < call.inputs.size(); first += 3)
    parts.push_back(dequantizeInput(call, first, first + 1, first + 2, 0));
  return quantizeResult(call, call.apply("Concat", parts, call.attributes)[0], 0, call[2]->type);
}

Value convertQLinearWhere(const Call &call) {
  Values operands{call[0], dequantizeInput(call, 1, 2, 3, 0), dequantizeInput(call, 4, 5, 6, 0)};
  return quantizeResult(call, call.apply("Where", operands)[0], 7, call[1]->type);
}

Value convertDynamicQuantizeMatMul(const Call &call) {
  call.refuseOthers(5, {});
  Value left = call.apply("DequantizeLinear", call.apply("DynamicQuantizeLinear", {call[0]}))[0];
  return addBias(call, call.apply("MatMul", {left, dequantizeInput(call, 1, 2, 3, -1)})[0], 4);
}

Value convertMatMulIntegerToFloat(const Call &call) {
  call.refuseOthers(7, {});
  Values matrices{dequantizeInput(call, 0, 2, 4, -1), dequantizeInput(call, 1, 3, 5, -1)};
  return addBias(call, call.apply("MatMul", matrices)[0], 6);
}

Values convertQAttention(const Call &call) {
  enum { Input, Weight, Bias, InputScale, WeightScale, Mask, InputZero, WeightZero, Past };
  call.refuseOthers(Past, {"num_heads", "unidirectional", "scale", "mask_filter_value"});
  return call.apply("com.microsoft.Attention",
                    {dequantizeInput(call, Input, InputScale, InputZero, -1),
                     dequantizeInput(call, Weight, WeightScale, WeightZero, -1), call[Bias],
                     call.has(Mask) ? call[Mask] : nullptr},
                    call.attributes);
}

/// The constant input `index`, whose bytes hold integers of `bits` bits, as `rows` of `columns`.
/// Each row starts with a new byte.
Value unpackRows(const Call &call, size_t index, int64_t bits, int64_t rows, int64_t columns) {
  std::shared_ptr<const Tensor> packed = call.getConstant(index);
  int64_t rowBytes = llvm::divideCeil(columns * bits, 8);
  if (packed->type != ui8 || packed->size() != countChecked({rows, rowBytes}))
    reject("its input number ", index, " is ", formatShape(packed->shape), " ", packed->type->name,
           ", but needs ", rows, " rows of ", rowBytes, " unsigned bytes");
  Tensor codes = Tensor::unpack(packed->bytes, int(bits), ui8, {rows, rowBytes * 8 / bits});
  return call.graph.slice(call.graph.constant(std::move(codes)), 1, 0, columns);
}

int64_t getBits(const Call &call) {
  int64_t bits = call.getInteger("bits", 4);
  if (bits != 2 && bits != 4 && bits != 8)
    reject("it takes 2, 4 or 8 bits, not ", bits);
  return bits;
}

Value convertMatMulNBits(const Call &call) {
  enum { Left, Codes, Scales, Zeros, Groups, Bias };
  TensorGraph &graph = call.graph;
  call.refuseOthers(Bias + 1, {"K", "N", "bits", "block_size", "accuracy_level"});
  int64_t k = call.getInteger("K"), n = call.getInteger("N"), block = call.getInteger("block_size");
  int64_t bits = getBits(call);
  if (countChecked({k, n}) == 0 || countChecked({block}) == 0 || block * bits % 8)
    reject("it cannot have ", n, " rows of ", k, " weights in blocks of ", block);
  int64_t blocks = llvm::divideCeil(k, block);
  Value codes = graph.slice(unpackRows(call, Codes, bits, n, blocks * block), 1, 0, k);
  Value scales = graph.reshape(graph.constant(call.getConstant(Scales)), {n, blocks});
  Value zeros = !call.has(Zeros)           ? graph.scalar(1 << (bits - 1))
                : call[Zeros]->type == ui8 ? unpackRows(call, Zeros, bits, n, blocks)
                                           : graph.reshape(call[Zeros], {n, blocks});
  zeros = graph.broadcast(graph.convert(zeros, f32), scales->shape);
  if (call.has(Groups)) {
    Value groups = graph.slice(graph.integers(call.getIntegers(Groups)), 0, 0, k);
    scales = graph.gather(scales, groups, 1);
    zeros = graph.gather(zeros, groups, 1);
    block = 1;
  }
  Value weights =
      call.apply("DequantizeLinear", {codes, scales, zeros}, {{"block_size", {{block}}}})[0];
  return addBias(call, call.apply("MatMul", {call[Left], graph.swapLastAxes(weights)})[0], Bias);
}

Value convertGatherBlockQuantized(const Call &call) {
  enum { Codes, Indices, Scales, Zeros };
  TensorGraph &graph = call.graph;
  call.refuseOthers(Zeros + 1, {"bits", "block_size", "gather_axis", "quantize_axis"});
  Value codes = call[Codes], zeros = call.has(Zeros) ? call[Zeros] : graph.scalar(0);
  int64_t axis = wrapAxis(call.getInteger("quantize_axis", 1), codes->rank());
  // Unsigned bytes are packed as for MatMulNBits.
  if (call.declared[Codes] == ui8) {
    int64_t bits = getBits(call), rows = countOuter(codes->shape, axis);
    if (axis != codes->rank() - 1 || call[Scales]->rank() != codes->rank())
      reject("it takes packed bytes only along their last axis");
    Integers shape = codes->shape, ofScales = call[Scales]->shape;
    shape.back() *= 8 / bits;
    codes = graph.reshape(unpackRows(call, Codes, bits, rows, shape.back()), shape);
    zeros = call.has(Zeros)
                ? graph.reshape(unpackRows(call, Zeros, bits, rows, ofScales.back()), ofScales)
                : graph.scalar(1 << (bits - 1));
  }
  Value table =
      call.apply("DequantizeLinear", {codes, call[Scales], zeros},
                 {{"axis", {{axis}}}, {"block_size", {{call.getInteger("block_size", 128)}}}})[0];
  return call.apply("Gather", {table, call[Indices]},
                    {{"axis", {{call.getInteger("gather_axis", 0)}}}})[0];
}

} // namespace

Converters model::getQuantizedConverters() {
  return {{"DequantizeLinear", single(convertDequantize)},
          {"DynamicQuantizeLinear", convertDynamicQuantize},
          {"MatMulInteger", single(convertMatMulInteger)},
          {"QLinearConv", single(convertQLinearConv)},
          {"QLinearMatMul", single(convertQLinearMatMul)},
          {"QuantizeLinear", single(convertQuantize)},
          {"com.microsoft.DequantizeLinear", single(convertDequantize)},
          {"com.microsoft.DynamicQuantizeMatMul", single(convertDynamicQuantizeMatMul)},
          {"com.microsoft.GatherBlockQuantized", single(convertGatherBlockQuantized)},
          {"com.microsoft.MatMulIntegerToFloat", single(convertMatMulIntegerToFloat)},
          {"com.microsoft.MatMulNBits", single(convertMatMulNBits)},
          {"com.microsoft.QAttention", convertQAttention},
          {"com.microsoft.QGemm", single(convertQGemm)},
          {"com.microsoft.QLinearAdd", quantizedBinary("Add")},
          {"com.microsoft.QLinearAveragePool", quantizedUnary("AveragePool")},
          {"com.microsoft.QLinearConcat", single(convertQLinearConcat)},
          {"com.microsoft.QLinearGlobalAveragePool", quantizedUnary("GlobalAveragePool")},
          {"com.microsoft.QLinearLeakyRelu", quantizedUnary("LeakyRelu")},
          {"com.microsoft.QLinearMul", quantizedBinary("Mul")},
          {"com.microsoft.QLinearSigmoid", quantizedUnary("Sigmoid")},
          {"com.microsoft.QLinearSoftmax", quantizedUnary("Softmax")},
          {"com.microsoft.QLinearWhere", single(convertQLinearWhere)},
          {"com.microsoft.QuantizeLinear", single(convertQuantize)}};
}
