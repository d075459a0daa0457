#include "NarrowProducts.h"

#include "Bounds.h"
#include "Quantized.h"
#include "Rewrite.h"

#include <algorithm>
#include <cmath>

using namespace rocmlir;
using namespace rocmlir::model;

namespace {

bool passesOn(Value node) { return node->op == Op::Pointwise || node->isView(); }

/// `x` held between two constants. That is done as early as it can be, where it often meets other
/// limits, and leaves the scales and views that follow as the other rewrites know them.
Value limit(TensorGraph &graph, Value x, Value least, Value most, int depth = 8) {
  auto saturate = [&](Value value) { return graph.pointwise("saturate", {value, least, most}); };
  if (depth == 0 || x->isLeaf())
    return saturate(x);
  Value source = x->operands.front(), last = x->operands.back();
  auto limitSource = [&](std::string_view undo) {
    return graph.rebuild(x, {limit(graph, source, graph.pointwise(undo, {least, last}),
                                   graph.pointwise(undo, {most, last}), depth - 1),
                             last});
  };
  bool isUniform = least->size() == 1 && most->size() == 1;
  if (isUniform && (x->op == Op::Reshape || x->op == Op::Transpose))
    return graph.rebuild(
        x, {limit(graph, source, graph.reshape(least, {}), graph.reshape(most, {}), depth - 1)});
  if (x->is("mul") && std::isnormal(float(last->getScalar().value_or(0))) && last->getScalar() > 0)
    return limitSource("div");
  if (x->is("add") && source->is("saturate") && source->shape == x->shape && last->isConstant &&
      last->size() == last->shape.back() && evaluate(last)->isFinite())
    return limitSource("sub");
  if (x->is("saturate") && x->operands[1]->isConstant && last->isConstant)
    return graph.pointwise("saturate", {source, saturate(x->operands[1]), saturate(last)});
  return saturate(x);
}

/// What the least and the largest code of a quantiser with constant numbers stand for.
std::optional<NumberRange> getRange(Value quantize) {
  std::optional<double> step = quantize->operands[1]->getScalar(),
                        zero = quantize->operands[2]->getScalar();
  if (!step || !zero || !(*step > 0))
    return std::nullopt;
  return NumberRange{(quantize->type->lowest() - *zero) * *step,
                     (quantize->type->largest() - *zero) * *step};
}

/// Of the steps that activations are made of, and of those plus a number.
std::optional<NumberRange> getStepRange(Value x) {
  std::optional<double> shift = x->is("add") ? x->operands[1]->getScalar() : std::nullopt;
  x = shift ? x->operands[0] : x;
  if (!x->is("erf") && !x->is("tanh") && !x->is("sigmoid"))
    return std::nullopt;
  return NumberRange{shift.value_or(0) - !x->is("sigmoid"), shift.value_or(0) + 1};
}

/// `x` without limits that make no difference within `range`.
Value dropLimits(TensorGraph &graph, Value x, NumberRange range, int depth = 8) {
  if (depth == 0 || x->isLeaf())
    return x;
  Values operands = x->operands;
  if (x->is("saturate"))
    return operands[1]->getScalar().value_or(INFINITY) <= range.low &&
                   operands[2]->getScalar().value_or(-INFINITY) >= range.high
               ? operands[0]
               : x;
  double factor = x->isView() ? 1 : x->is("mul") ? operands[1]->getScalar().value_or(0) : 0;
  if (!(factor > 0))
    return x;
  operands[0] =
      dropLimits(graph, operands[0], {range.low / factor, range.high / factor}, depth - 1);
  return graph.rebuild(x, operands);
}

/// Whether a zero point is one that codes of 8 bits could hold.
bool isWholeByte(Value zero) {
  zero = skipViews(zero);
  if (zero->isKnown) {
    std::shared_ptr<const Tensor> numbers = evaluate(zero);
    return llvm::all_of(llvm::seq(numbers->size()), [&](int64_t index) {
      double number = numbers->getReal(index);
      return std::abs(number) <= ui8->largest() && number == std::trunc(number);
    });
  }
  return zero->is("convert") ? zero->operands[0]->type->bits == 8
                             : zero->is("sub") && std::ranges::all_of(zero->operands, isWholeByte);
}

class Narrower {
public:
  explicit Narrower(ImportedModel &model)
      : model(model), graph(model.graph), uses(model.getResults()),
        inexact(findAfterProducts(uses)) {}

  void run() {
    if (std::ranges::none_of(uses.nodes(), [](Value node) {
          return skipViews(node)->is("dequantize") || node->multipliesCodes();
        }))
      return;
    findAttention();
    for (Value node : uses.nodes())
      if (node->op == Op::Dot && !node->isConstant && !attention.contains(node) &&
          matchProduct(node))
        for (Value operand : node->operands)
          rounded.insert(skipViews(operand));
    findShown();
    rewrite(model, [&](Value node, const Replacements &done) { return replace(node, done); });
  }

private:
  void findAttention() {
    std::set<Value> weights, scores;
    for (Value node : uses.nodes()) {
      if (node->isLeaf())
        continue;
      if (node->op == Op::Softmax || (passesOn(node) && weights.contains(node->operands[0])))
        weights.insert(node);
      if (node->op == Op::Dot && weights.contains(node->operands[0]))
        attention.insert(node);
    }
    for (Value node : llvm::reverse(uses.nodes())) {
      if (node->op == Op::Softmax || (scores.contains(node) && passesOn(node)))
        scores.insert(node->operands.begin(), node->operands.end());
      if (node->op == Op::Dot && scores.contains(node))
        attention.insert(node);
    }
    // A classifier also ends in a softmax.
    std::erase_if(attention, [](Value dot) { return skipViews(dot->operands[1])->isConstant; });
  }

  /// Rounding shows in an output and in a comparison, unless a product or a quantiser comes first.
  void findShown() {
    std::set<Value> shown;
    for (Value node : llvm::reverse(uses.nodes())) {
      bool hides = node->op == Op::Dot || node->is("quantize");
      if (uses.isRoot(node))
        shown.insert(node);
      if (!hides &&
          (shown.contains(node) || (isStepFunction(node) && node->operands[0]->type == f32)))
        shown.insert(node->operands.begin(), node->operands.end());
    }
    rounded.merge(shown);
  }

  /// In the smallest shape, if it is a constant.
  Value shrink(Value part) {
    return graph.narrow(part->isConstant && !part->tensor ? graph.constant(evaluate(part)) : part);
  }

  /// The operands of a product, if their scales can be applied after it.
  std::optional<std::pair<Quantized, Quantized>> matchProduct(Value dot) {
    std::optional<Quantized> left = matchQuantized(graph, dot->operands[0]);
    std::optional<Quantized> right = left ? matchQuantized(graph, dot->operands[1]) : std::nullopt;
    if (!right || left->codes->type->isFloat() != right->codes->type->isFloat())
      return std::nullopt;
    auto isEven = [&](Quantized &matrix, int64_t fromEnd) {
      return llvm::all_of(std::array{&matrix.scale, &matrix.zero},
                          [&](Value *part) {
                            *part = shrink(*part);
                            return (*part)->rank() < fromEnd || (*part)->shape.end()[-fromEnd] == 1;
                          }) &&
             (matrix.codes->type->isFloat() ? matrix.zero->getScalar() == 0
                                            : isWholeByte(matrix.zero));
    };
    // Longer sums of bytes may not fit i32.
    constexpr int64_t longestSum = 1 << 15;
    bool fits = left->codes->type->isFloat() ||
                graph.symbols.sizes.most(left->codes->shape.back()) <= longestSum;
    return fits && isEven(*left, 1) && isEven(*right, 2) ? std::optional(std::pair(*left, *right))
                                                         : std::nullopt;
  }

  Value multiply(Value dot) {
    std::optional<std::pair<Quantized, Quantized>> operands = matchProduct(dot);
    if (!operands)
      return nullptr;
    auto [left, right] = *operands;
    graph.imitate(dot);
    Value product = left.codes->type->isFloat() ? graph.dot(left.codes, right.codes)
                                                : multiplyBytes(model, left, right);
    return scale(product, left.scale, right.scale);
  }

  /// The scale of the weights is spelt as a dequantising too, so that layers share their kernels.
  Value scale(Value product, Value ofLeft, Value ofRight) {
    Value zero = graph.scalar(0);
    return graph.dequantize(product, graph.dequantize(ofLeft, ofRight, zero), zero);
  }

  /// An integer product that the model converts and scales by itself.
  Value joinScaling(Value node) {
    for (int side : {0, 1}) {
      Value sums = node->operands[side], factor = node->operands[1 - side];
      if (node->type != f32 || !sums->is("convert") || sums->operands[0]->type != i32)
        continue;
      Value scales = factor->op == Op::Reshape && factor->size() == factor->shape.back()
                         ? factor->operands[0]
                         : factor;
      if (scales->is("mul") && scales->operands[1]->isConstant &&
          (scales == factor || scales->rank() <= 1))
        return scale(sums->operands[0], scales->operands[0], scales->operands[1]);
      return graph.dequantize(sums->operands[0], factor, graph.scalar(0));
    }
    return nullptr;
  }

  /// Operands that had 8 bits lose nothing in f16.
  Value multiplyInHalves(Value old, Value dot) {
    auto suits = [&](size_t side) {
      Value source = skipViews(old->operands[side]);
      return source->is("dequantize") && source->operands[0]->type->bits == 8 &&
             bounds.fitsHalf(dot->operands[side]);
    };
    if (dot->op != Op::Dot || dot->precision != f32 || !suits(0) || !suits(1))
      return nullptr;
    graph.precision = f16;
    return graph.dot(dot->operands[0], dot->operands[1]);
  }

  Value skipRounding(Value node, const Replacements &done) {
    Values views;
    Value codes = node->operands[0];
    for (; codes->op == Op::Reshape || codes->op == Op::Transpose; codes = codes->operands[0])
      views.push_back(codes);
    std::optional<NumberRange> range = codes->is("quantize") ? getRange(codes) : std::nullopt;
    std::optional<double> step = node->operands[1]->getScalar();
    if (!range || codes->operands[1]->getScalar() != step ||
        codes->operands[2]->getScalar() != node->operands[2]->getScalar() ||
        !inexact.contains(codes) || codes->operands[0]->is("saturate"))
      return nullptr;
    // Rounding the zero point has cut up to a step off the calibrated range. A ReLU stays exact.
    range = {range->low - (range->low != 0) * *step, range->high + *step};
    Value x = done.at(codes->operands[0]);
    bool weighsValues = skipViews(x)->op == Op::Softmax &&
                        std::ranges::all_of(uses.getUsers(node),
                                            [&](Value user) { return attention.contains(user); });
    std::optional<NumberRange> own = getStepRange(x);
    if (!weighsValues && !(own && own->low >= range->low && own->high <= range->high))
      x = limit(graph, x, graph.scalar(range->low), graph.scalar(range->high));
    for (Value view : llvm::reverse(views))
      x = graph.rebuild(view, {x});
    return x;
  }

  /// The last bit of what follows from a product is arbitrary, so it needs no division.
  Value useReciprocal(Value node) {
    Value step = node->operands[1];
    if (!node->is("quantize") || !step->isConstant)
      return nullptr;
    Value reciprocal = graph.pointwise("recip", {step});
    if (!evaluate(reciprocal)->isFinite())
      return nullptr;
    std::optional<NumberRange> range = getRange(node);
    Value x = range ? dropLimits(graph, node->operands[0], *range) : node->operands[0];
    return graph.buildPointwise(roughQuantize, node->type, {x, reciprocal, node->operands[2]});
  }

  /// A quantised table stays so, and only the rows that are picked are dequantised.
  Value gatherCodes(Value node) {
    Value table = node->operands[0], indices = node->operands[1];
    Value source = table->op == Op::Reshape ? table->operands[0] : table;
    int64_t axis = node->axis();
    if (!table->isConstant || !source->is("dequantize") || source->rank() <= axis ||
        !std::equal(table->shape.begin(), table->shape.begin() + axis + 1, source->shape.begin()))
      return nullptr;
    Values parts;
    for (Value part : source->operands) {
      Integers shape = part->shape;
      shape.insert(shape.erase(shape.begin() + axis), indices->rank(), 1);
      parts.push_back(part->shape[axis] > 1 ? graph.gather(part, indices, axis)
                                            : graph.reshape(part, shape));
    }
    Integers shape = source->shape;
    shape.insert(shape.erase(shape.begin() + axis), indices->shape.begin(), indices->shape.end());
    return graph.reshape(graph.broadcast(graph.dequantize(parts[0], parts[1], parts[2]), shape),
                         node->shape);
  }

  Value replace(Value old, const Replacements &done) {
    Value node = done.at(old);
    if (old->op == Op::Dot && node->op == Op::Dot && !node->multipliesCodes())
      return attention.contains(old) ? multiplyInHalves(old, node) : multiply(node);
    if (node->op == Op::Gather)
      return gatherCodes(node);
    if (old->is("dequantize") && !rounded.contains(old))
      return skipRounding(old, done);
    if (old->is("quantize") && inexact.contains(old))
      return useReciprocal(node);
    return node->is("mul") && inexact.contains(old) ? joinScaling(node) : nullptr;
  }

  ImportedModel &model;
  TensorGraph &graph;
  Uses uses;
  Bounds bounds;
  std::set<Value> inexact;
  /// The products on both sides of a softmax.
  std::set<Value> attention;
  /// The values that must be rounded as the model says.
  std::set<Value> rounded;
};

} // namespace

void model::useNarrowProducts(ImportedModel &model) { Narrower(model).run(); }
