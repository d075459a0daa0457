#include "Quantized.h"

#include "Windows.h"

#include <algorithm>
#include <numeric>

using namespace rocmlir;
using namespace rocmlir::model;

namespace {

constexpr double halfRange = 128;
/// Views that lie deeper than this are not looked through.
constexpr int deepestView = 32;

/// A scale or a zero of the operand of `view`, as one of its result.
Value followView(TensorGraph &graph, Value view, Value part) {
  if (part->size() == 1)
    return graph.reshape(part, {});
  if (view->op == Op::Broadcast)
    return part;
  return graph.rebuild(view, {graph.broadcast(part, view->operands[0]->shape)});
}

std::optional<Quantized> matchConcat(TensorGraph &graph, Value concat) {
  Values codes, scales, zeros;
  for (Value operand : concat->operands) {
    std::optional<Quantized> part = matchQuantized(graph, operand);
    if (!part || (!codes.empty() && part->codes->type != codes[0]->type))
      return std::nullopt;
    codes.push_back(part->codes);
    scales.push_back(graph.broadcast(part->scale, operand->shape));
    zeros.push_back(graph.broadcast(part->zero, operand->shape));
  }
  int64_t axis = concat->axis();
  return Quantized{graph.concat(codes, axis), graph.concat(scales, axis),
                   graph.concat(zeros, axis)};
}

/// Flips the top bit of each byte.
Value flipSigns(TensorGraph &graph, Value bytes, Type type) {
  return graph.convert(graph.pointwise("add", graph.convert(bytes, ui8), halfRange), type);
}

/// In i32, keeping the axis.
Value sumAlong(ImportedModel &model, Value bytes, int64_t axis) {
  TensorGraph &graph = model.graph;
  if (bytes->op == Op::Broadcast && bytes->operands[0]->shape[axis] == bytes->shape[axis])
    bytes = bytes->operands[0];
  if (!bytes->isConstant)
    return model.reduceExactly("reduce_sum", graph.convert(bytes, i32), axis);
  std::shared_ptr<const Tensor> tensor = evaluate(bytes);
  Integers shape = bytes->shape;
  int64_t length = std::exchange(shape[axis], 1), inner = countInner(shape, axis);
  Integers sums(multiplyAll(shape));
  for (int64_t line = 0; line * inner < tensor->size(); ++line)
    for (int64_t i = 0, first = line / length * inner; i < inner; ++i)
      sums[first + i] += int8_t(tensor->bytes[line * inner + i]);
  return graph.constant(Tensor::fromIntegers(sums, shape, i32));
}

/// The longest blocks of the last axis within which `tensor` does not change. 0 if it never does.
int64_t findBlockLength(const Tensor &tensor) {
  int64_t length = tensor.shape.empty() ? 1 : tensor.shape.back(), block = 0;
  for (int64_t start = 0; start < tensor.size(); start += length) {
    const char *row = tensor.bytes.data() + start * sizeof(float);
    for (int64_t i = 1; i < length; ++i)
      if (std::memcmp(row + i * sizeof(float), row + (i - 1) * sizeof(float), sizeof(float)) != 0)
        block = std::gcd(block, i);
  }
  return block;
}

Type chooseStoredType(const Tensor &codes) {
  if (codes.type->isFloat() || codes.shape.back() % 2)
    return codes.type;
  int shift = codes.type == i8 ? 8 : 0;
  bool fits =
      std::ranges::all_of(codes.bytes, [&](char code) { return uint8_t(code + shift) < 16; });
  return fits ? getType(codes.type == i8 ? "i4" : "ui4") : codes.type;
}

} // namespace

std::optional<Quantized> model::matchQuantized(TensorGraph &graph, Value value) {
  Values views;
  for (; value->isView() && views.size() < deepestView; value = value->operands[0])
    views.push_back(value);
  std::optional<Quantized> found;
  if (value->op == Op::Concat && value->isConstant)
    found = matchConcat(graph, value);
  else if (value->is("dequantize") && value->operands[0]->type->bits == 8)
    found = {graph.broadcast(value->operands[0], value->shape), value->operands[1],
             value->operands[2]};
  for (Value view : llvm::reverse(views)) {
    // Those two views are only ever taken on the device.
    if (!found || ((view->op == Op::Windows || view->op == Op::Swap) &&
                   (found->codes->isKnown || found->scale->size() * found->zero->size() > 1)))
      return std::nullopt;
    found = {graph.rebuild(view, {found->codes}), followView(graph, view, found->scale),
             followView(graph, view, found->zero)};
  }
  return found;
}

Value model::toUnsigned(TensorGraph &graph, Value bytes) { return flipSigns(graph, bytes, ui8); }

Value model::toSigned(TensorGraph &graph, Value bytes) {
  Values views;
  for (; bytes->isView() && !bytes->isConstant && bytes->op != Op::Windows;
       bytes = bytes->operands[0])
    views.push_back(bytes);
  bool wasSigned = bytes->is("add") && bytes->operands[1]->getScalar() == halfRange &&
                   bytes->operands[0]->is("convert") && bytes->operands[0]->operands[0]->type == i8;
  bytes = wasSigned ? bytes->operands[0]->operands[0] : flipSigns(graph, bytes, i8);
  for (Value view : llvm::reverse(views))
    bytes = graph.rebuild(view, {bytes});
  return bytes;
}

Quantized model::withSignedCodes(TensorGraph &graph, const Quantized &quantized) {
  auto [codes, scale, zero] = quantized;
  if (codes->type != ui8)
    return quantized;
  // The padding of windows stands for the zero, whichever that is.
  codes = codes->op == Op::Windows ? graph.rebuild(codes, {toSigned(graph, codes->operands[0])})
                                   : toSigned(graph, codes);
  return {codes, scale, graph.pointwise("sub", zero, halfRange)};
}

Value model::multiplyBytes(ImportedModel &model, const Quantized &left, const Quantized &right) {
  TensorGraph &graph = model.graph;
  Quantized a = withSignedCodes(graph, left), b = withSignedCodes(graph, right);
  auto isZero = [&](Value zero) { return graph.narrow(zero)->getScalar() == 0; };
  if (a.codes->op == Op::Windows) {
    Windows windows = Windows::decode(a.codes->parameters);
    Value data = a.codes->operands[0];
    Integers shape(data->shape.begin(), data->shape.end() - 1);
    llvm::append_range(shape, windows.lengths);
    // A kernel's convolution pads with 0, and does not sum its windows.
    if (!isZero(b.zero) || (windows.isPadded() && !isZero(a.zero)))
      a.codes = windows.unfold(graph, graph.reshape(data, shape), graph.convert(a.zero, i8));
  }
  auto negate = [&](Value zero) { return graph.convert(graph.pointwise("neg", {zero}), i32); };
  Value product = graph.dot(a.codes, b.codes);
  if (!isZero(a.zero)) {
    Value sums = sumAlong(model, b.codes, b.codes->rank() - 2);
    product = graph.pointwise("add", {product, graph.pointwise("mul", {negate(a.zero), sums})});
  }
  if (isZero(b.zero))
    return product;
  Value shift = graph.pointwise("mul", {negate(a.zero), graph.length(a.codes->shape.back(), i32)});
  Value sums = graph.pointwise("add", {sumAlong(model, a.codes, a.codes->rank() - 1), shift});
  return graph.pointwise("add", {product, graph.pointwise("mul", {sums, negate(b.zero)})});
}

std::optional<BlockedWeights> model::findBlockedWeights(TensorGraph &graph, Value weights) {
  std::optional<Quantized> found = matchQuantized(graph, weights);
  if (!found)
    return std::nullopt;
  std::shared_ptr<const Tensor> scales = evaluate(found->scale), zeros = evaluate(found->zero);
  int64_t length = weights->shape.back();
  int64_t block = std::gcd(std::gcd(findBlockLength(*scales), findBlockLength(*zeros)), length);
  auto takeFirsts = [&](const Tensor &all) {
    Integers shape = graph.broadcastShapes(all.shape, Integers(weights->rank(), 1));
    Integers strides = getRowMajorStrides(shape);
    shape.back() = std::max<int64_t>(shape.back() / block, 1);
    strides.back() = block;
    shape.push_back(1);
    strides.push_back(1);
    return graph.narrow(graph.constant(all.select(shape, strides)));
  };
  Integers shape = weights->shape;
  shape.back() /= block;
  shape.push_back(block);
  return BlockedWeights{
      {graph.reshape(found->codes, shape), takeFirsts(*scales), takeFirsts(*zeros)},
      chooseStoredType(*evaluate(found->codes))};
}
