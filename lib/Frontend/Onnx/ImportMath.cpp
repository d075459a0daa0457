// The ONNX operators that compute. Composite ones are spelt out, so a layer norm or a GELU reaches
// the partitioner in the same form whether the exporter kept it whole or not.

#include "Import.h"

#include <algorithm>
#include <cmath>
#include <numbers>

using namespace rocmlir;
using namespace rocmlir::model;

namespace {

Value getFloats(const Call &call) {
  if (!call[0]->type->isFloat())
    reject("it needs floats, not ", call[0]->type->name);
  if (call[0]->type->bits == 8)
    reject("it needs floats of 16 bits or more, not ", call[0]->type->name);
  return call[0];
}

/// For a step whose operand is no value of the model's, and so may not fit the model's type.
TensorGraph &inFullPrecision(TensorGraph &graph) {
  graph.precision = f32;
  return graph;
}

Value combineAll(const Call &call, std::string_view name) {
  Value result = call[0];
  for (size_t i = 1; i < call.inputs.size(); ++i)
    result = call.graph.pointwise(name, {result, call[i]});
  return result;
}

Value compareOrEqual(const Call &call, std::string_view name) {
  TensorGraph &graph = call.graph;
  if (!call[0]->type->isFloat() && !graph.symbols.empty())
    return graph.pointwise(
        "not", {graph.pointwise(name == "less" ? "greater" : "less", {call[0], call[1]})});
  return graph.pointwise("logical_or", {graph.pointwise(name, {call[0], call[1]}),
                                        graph.pointwise("equal", {call[0], call[1]})});
}

/// Rounded down. One of Newton's steps brings the root in f32 to within 1.
Value buildIntegerRoot(TensorGraph &graph, Value square) {
  constexpr double largestRoot = 3037000499;
  Value guess = graph.convert(graph.pointwise("sqrt", {graph.convert(square, f32)}), i64);
  Value other = graph.pointwise("div", {square, graph.pointwise("max", guess, 1)});
  Value root = graph.pointwise("div", graph.pointwise("add", {guess, other}), 2);
  root = graph.pointwise("min", root, largestRoot);
  Value isAbove = graph.pointwise("greater", {graph.pointwise("mul", {root, root}), square});
  return graph.pointwise("sub", {root, graph.convert(isAbove, i64)});
}

Value raiseIn(Type type, const Call &call) {
  return call.graph.pointwise(
      "pow", {call.graph.convert(call[0], type), call.graph.convert(call[1], type)});
}

/// From 2^24 on, every f32 is even.
Value raiseFloatToInteger(const Call &call) {
  TensorGraph &graph = call.graph;
  Value power = raiseIn(call[0]->type, call);
  Value isOdd = graph.convert(graph.pointwise("fmod", call[1], 2), boolean);
  Value isKept =
      graph.pointwise("less", graph.pointwise("abs", {graph.convert(call[1], f32)}), largestExact);
  Value losesSign = graph.pointwise("logical_and", {isOdd, graph.pointwise("not", {isKept})});
  Value mended = graph.pointwise(
      "where", {graph.pointwise("less", call[0], 0), graph.pointwise("neg", {power}), power});
  return graph.pointwise("where", {losesSign, mended, power});
}

/// Whole powers and square roots are exact. The others are taken in f32, and are an error if it
/// rounds the base, or may have rounded a large result up to a whole number.
Value raiseIntegerToFloat(const Call &call) {
  constexpr double largestTrusted = 4096;
  TensorGraph &graph = call.graph;
  auto choose = [&](Value test, Value yes, Value no) {
    return graph.pointwise("where", {test, yes, no});
  };
  auto isWhole = [&](Value x) {
    return graph.pointwise("equal", {x, graph.pointwise("floor", {x})});
  };
  if (call[0]->isConstant && call[1]->isConstant)
    return choose(isWhole(call[1]), raiseIn(i64, call), graph.convert(raiseIn(f64, call), i64));

  Value base = graph.convert(call[0], i64), rough = raiseIn(f32, call);
  Value isRoot = graph.pointwise("equal", call[1], 0.5), zero = graph.scalar(0, i64);
  Value isExact = graph.pointwise("logical_or", {isRoot, isWhole(call[1])});
  Value mayBeRounded = graph.pointwise(
      "logical_and", {isWhole(rough), graph.pointwise("greater", rough, largestTrusted)});
  Value isDoubtful =
      graph.pointwise("logical_or", {mayBeRounded, graph.pointwise("greater", base, largestExact)});
  call.model.confine(choose(isExact, zero, choose(isDoubtful, base, zero)), {0, 0},
                     "those that f32 can raise to a fractional power");
  Value root = buildIntegerRoot(graph, graph.pointwise("max", base, 0));
  return choose(isExact, choose(isRoot, root, raiseIn(i64, call)), graph.convert(rough, i64));
}

Value buildPower(const Call &call) {
  Type base = call[0]->type, exponent = call[1]->type;
  if (!base->isFloat())
    return exponent->isFloat() ? raiseIntegerToFloat(call)
                               : raiseIn(base == exponent ? base : i64, call);
  if (call[0]->isConstant && call[1]->isConstant)
    return raiseIn(f64, call);
  return exponent->isFloat() ? raiseIn(base, call) : raiseFloatToInteger(call);
}

Value convertPow(Call call) {
  // Only constants are raised in double.
  if (call[0]->isKnown && call[1]->isKnown)
    call.inputs = {call.graph.fold(call[0]), call.graph.fold(call[1])};
  return call.graph.convert(buildPower(call), call[0]->type);
}

Value convertMod(const Call &call) {
  TensorGraph &graph = call.graph;
  Value divisor = call.model.guardDivisor(call[1]);
  bool truncates = call.getInteger("fmod", 0);
  if (truncates || !divisor->type->isFloat())
    return graph.pointwise(truncates ? "fmod" : "mod", {call[0], divisor});
  // Only a rest of the other sign meets the divisor, which would round a small one away.
  Value rest = graph.pointwise("fmod", {call[0], divisor});
  Value isNegative = graph.pointwise("less", divisor, 0), size = graph.pointwise("abs", {rest});
  Value differs = graph.pointwise(
      "where", {isNegative, graph.pointwise("greater", rest, 0), graph.pointwise("less", rest, 0)});
  return graph.pointwise(
      "where", {differs, graph.pointwise("add", {rest, divisor}),
                graph.pointwise("where", {isNegative, graph.pointwise("neg", {size}), size})});
}

Value convertSign(const Call &call) {
  TensorGraph &graph = call.graph;
  Value sign = graph.pointwise("sign", {call[0]});
  if (!call[0]->type->isFloat())
    return sign;
  return graph.pointwise("where", {graph.pointwise("isnan", {call[0]}), call[0], sign});
}

Value convertClip(const Call &call) {
  Value raised = call.has(1) ? call.graph.pointwise("max", {call[0], call[1]}) : call[0];
  return call.has(2) ? call.graph.pointwise("min", {raised, call[2]}) : raised;
}

Value convertIsInf(const Call &call) {
  TensorGraph &graph = call.graph;
  Value result = graph.broadcast(graph.scalar(0, boolean), call[0]->shape);
  for (auto [name, value] :
       {std::pair("detect_negative", -INFINITY), {"detect_positive", INFINITY}})
    if (call.getInteger(name, 1))
      result =
          graph.pointwise("logical_or", {result, graph.pointwise("equal", getFloats(call), value)});
  return result;
}

Value replaceNegatives(const Call &call, Value replacement) {
  TensorGraph &graph = call.graph;
  return graph.pointwise("where", {graph.pointwise("less", call[0], 0), replacement, call[0]});
}

Value convertElu(const Call &call) {
  TensorGraph &graph = call.graph;
  Value tail = graph.pointwise("sub", graph.pointwise("exp", {getFloats(call)}), 1);
  return replaceNegatives(call, graph.pointwise("mul", tail, call.getReal("alpha", 1)));
}

Value buildHardSigmoid(TensorGraph &graph, Value x, double slope, double offset) {
  Value line = graph.pointwise("add", graph.pointwise("mul", x, slope), offset);
  return graph.pointwise("min", graph.pointwise("max", line, 0), 1);
}

/// max(x, 0) + log(1 + t) with t = exp(-|x|), which cannot overflow. Adding 1 would lose a small t,
/// so the logarithm is the series of 2 atanh(t / (2 + t)).
Value buildSoftplus(TensorGraph &graph, Value x) {
  Value tail = graph.pointwise("exp", {graph.pointwise("neg", {graph.pointwise("abs", {x})})});
  Value ratio = graph.pointwise("div", {tail, graph.pointwise("add", tail, 2)});
  Value square = graph.pointwise("pow", ratio, 2), series = graph.scalar(0, x->type);
  for (int power = x->type == f64 ? 33 : 13; power > 0; power -= 2)
    series = graph.pointwise("add", graph.pointwise("mul", {square, series}), 2.0 / power);
  return graph.pointwise("add",
                         {graph.pointwise("relu", {x}), graph.pointwise("mul", {ratio, series})});
}

Value convertGelu(const Call &call) {
  TensorGraph &graph = call.graph;
  Value x = getFloats(call), step = nullptr;
  std::string form = call.getText("approximate", "none");
  if (form == "none") {
    step = graph.pointwise("erf", {graph.pointwise("div", x, std::numbers::sqrt2)});
  } else if (form == "tanh") {
    Value cubic = graph.pointwise("mul", graph.pointwise("pow", x, 3), 0.044715);
    step = graph.pointwise("tanh", {graph.pointwise("mul", graph.pointwise("add", {x, cubic}),
                                                    std::sqrt(2 / std::numbers::pi))});
  } else {
    reject("there is no approximation '", form, "'");
  }
  // Halving comes first, or twice a large x would overflow.
  return graph.pointwise("mul", {graph.pointwise("mul", x, 0.5), graph.pointwise("add", step, 1)});
}

//===------------------------------------------------------------------------------------------===//
// Reductions
//===------------------------------------------------------------------------------------------===//

Value dropAxes(const Call &call, Value reduced, const Integers &axes) {
  if (call.getInteger("keepdims", 1))
    return reduced;
  Integers shape;
  for (int64_t axis = 0; axis < reduced->rank(); ++axis)
    if (std::ranges::count(axes, axis) == 0)
      shape.push_back(reduced->shape[axis]);
  return call.graph.reshape(reduced, shape);
}

/// Halves the axis until one element is left. Exporters use it on shapes.
Value buildProduct(TensorGraph &graph, Value x, int64_t axis) {
  int64_t length = graph.symbols.requireFixed(x->shape[axis], "an axis that it multiplies along"),
          half = length / 2;
  if (length == 0) {
    Integers shape = x->shape;
    shape[axis] = 1;
    return graph.broadcast(graph.scalar(1, x->type), shape);
  }
  if (length == 1)
    return x;
  Value pairs =
      graph.pointwise("mul", {graph.slice(x, axis, 0, half), graph.slice(x, axis, half, half)});
  Value product = buildProduct(graph, pairs, axis);
  return length % 2 ? graph.pointwise("mul", {product, graph.slice(x, axis, length - 1, 1)})
                    : product;
}

/// `before` and `after` name pointwise ops, or are empty; "mul" squares.
Converter reduction(std::string_view name, std::string_view before = "",
                    std::string_view after = "") {
  return single([=](const Call &call) {
    TensorGraph &graph = call.graph;
    Value x = call[0]->type == boolean ? graph.convert(call[0], f32) : call[0];
    if (!x->type->isFloat() && (!after.empty() || name == "reduce_mean"))
      x = graph.convert(x, after == "log" ? f32 : i64);
    Integers axes = wrapAxes(call.getList("axes", 1), x->rank());
    if (axes.empty() && !call.getInteger("noop_with_empty_axes", 0))
      axes = iota(x->rank());
    if (!before.empty())
      x = graph.pointwise(before, before == "mul" ? Values{x, x} : Values{x});
    bool dividesLast = name == "reduce_mean";
    for (int64_t axis : axes)
      x = name == "product" ? buildProduct(graph, x, axis)
                            : call.model.reduceExactly(dividesLast ? "reduce_sum" : name, x, axis);
    if (dividesLast && x->size() > 0)
      x = inFullPrecision(graph).pointwise("div",
                                           {x, graph.length(call[0]->size() / x->size(), x->type)});
    if (!after.empty())
      x = x->type->isFloat() ? graph.pointwise(after, {x}) : buildIntegerRoot(graph, x);
    return dropAxes(call, graph.convert(x, call[0]->type), axes);
  });
}

Value findExtreme(const Call &call, std::string_view name) {
  TensorGraph &graph = call.graph;
  Value x = call[0];
  int64_t axis = call.getAxis(0);
  bool takesLast = call.getInteger("select_last_index", 0);
  Value extreme = call.model.reduceExactly(name, x, axis);
  Value candidates = graph.pointwise(
      "where",
      {graph.pointwise("equal", {x, extreme}), graph.positions(x->shape, axis),
       takesLast ? graph.scalar(0, i64) : graph.pointwise("sub", graph.length(x->shape[axis]), 1)});
  Value best = call.model.reduceExactly(takesLast ? "reduce_max" : "reduce_min", candidates, axis);
  if (x->type->isFloat())
    best =
        graph.pointwise("where", {graph.pointwise("isnan", {extreme}), graph.scalar(0, i64), best});
  return dropAxes(call, best, {axis});
}

constexpr int64_t scanBlock = 128;

/// Sums within blocks, and adds the sum of the blocks that come before.
Value scanInBlocks(const Call &call, int64_t axis) {
  TensorGraph &graph = inFullPrecision(call.graph);
  const Integers &shape = call[0]->shape;
  int64_t length = shape[axis], blocks = llvm::divideCeil(length, scanBlock);
  Integers padded = shape, cut = shape;
  padded[axis] = blocks * scanBlock;
  cut[axis] = scanBlock;
  cut.insert(cut.begin() + axis, blocks);
  Value x = call[0];
  if (padded != shape)
    x = call.apply(
        "Pad", {x, graph.integers({0, padded[axis] - length}), nullptr, graph.integers({axis})})[0];
  x = graph.reshape(x, cut);
  Value within = call.apply("CumSum", {x, graph.scalar(axis + 1, i64)}, call.attributes)[0];
  Value before = call.apply(
      "CumSum", {call.model.reduceExactly("reduce_sum", x, axis + 1), graph.scalar(axis, i64)},
      {{"exclusive", {{1}}}, {"reverse", {{call.getInteger("reverse", 0)}}}})[0];
  return graph.slice(graph.reshape(graph.pointwise("add", {within, before}), padded), axis, 0,
                     length);
}

/// Each output sums the inputs that a triangular mask selects.
Value convertCumSum(const Call &call) {
  TensorGraph &graph = call.graph;
  Value x = call[0];
  int64_t axis = wrapAxis(call.getScalar(1)->getInteger(0), x->rank());
  if (graph.symbols.isFixed(x->shape[axis]) && x->shape[axis] > 4 * scanBlock && x->size() > 0)
    return scanInBlocks(call, axis);
  int64_t outer = countOuter(x->shape, axis), inner = countInner(x->shape, axis);
  Integers square{outer, x->shape[axis], x->shape[axis], inner};
  Value distance = graph.pointwise("sub", {graph.positions(square, 1), graph.positions(square, 2)});
  if (call.getInteger("reverse", 0))
    distance = graph.pointwise("neg", {distance});
  Value counts = graph.pointwise("greater", distance, call.getInteger("exclusive", 0) ? 0 : -1);
  Value terms = graph.pointwise(
      "where", {counts, graph.reshape(x, {outer, 1, square[2], inner}), graph.scalar(0, x->type)});
  return graph.reshape(call.model.reduceExactly("reduce_sum", graph.broadcast(terms, square), 2),
                       x->shape);
}

/// Before opset 13 a row is all the axes from `axis` on.
template <typename Normalize>
Converter rowwise(Normalize normalize) {
  return single([=](const Call &call) {
    Value x = getFloats(call);
    int64_t axis = call.getAxis(call.opset < 13 ? 1 : -1);
    if (call.opset >= 13 || axis == x->rank() - 1)
      return normalize(call.graph, x, axis);
    return call.graph.reshape(normalize(call.graph, flatten(call.graph, x, axis), 1), x->shape);
  });
}

Value buildLogSoftmax(TensorGraph &graph, Value x, int64_t axis) {
  Value shifted = graph.pointwise("sub", {x, graph.reduce("reduce_max", x, axis)});
  Value sum = graph.reduce("reduce_sum", graph.pointwise("exp", {shifted}), axis);
  return graph.pointwise("sub", {shifted, graph.pointwise("log", {sum})});
}

/// The result, the mean if it is taken away, and the inverse deviation.
Values normalizeRows(const Call &call, bool centers) {
  TensorGraph &graph = call.graph;
  Integers shape = getFloats(call)->shape, statistics = shape;
  int64_t axis = call.getAxis(-1);
  if (getOnnxType(call.getInteger("stash_type", 1)) == f64 && !call[0]->isKnown)
    reject("it keeps its statistics in double, which kernels cannot");
  std::fill(statistics.begin() + axis, statistics.end(), 1);
  Value x = axis == call[0]->rank() - 1 ? call[0] : flatten(graph, call[0], axis);
  Value mean = centers ? graph.mean(x, x->rank() - 1) : nullptr;
  Value centered = centers ? graph.pointwise("sub", {x, mean}) : x;
  Value variance = graph.mean(graph.pointwise("pow", centered, 2), x->rank() - 1);
  Value deviation =
      graph.pointwise("sqrt", {graph.pointwise("add", variance, call.getReal("epsilon", 1e-5))});
  Value scale = graph.reshape(graph.pointwise("recip", {deviation}), statistics);
  Value y = graph.reshape(graph.pointwise("div", {centered, deviation}), shape);
  y = graph.pointwise("mul", {y, graph.broadcast(call[1], shape)});
  if (call.has(2))
    y = graph.pointwise("add", {y, graph.broadcast(call[2], shape)});
  return centers ? Values{y, graph.reshape(mean, statistics), scale} : Values{y, scale};
}

Value convertLpNormalization(const Call &call) {
  TensorGraph &graph = call.graph;
  Value x = getFloats(call);
  int64_t order = call.getInteger("p", 2);
  if (order != 1 && order != 2)
    reject("p must be 1 or 2");
  Value terms = order == 1 ? graph.pointwise("abs", {x}) : graph.pointwise("pow", x, 2);
  Value sum = graph.reduce("reduce_sum", terms, call.getAxis(-1));
  Value norm = order == 1 ? sum : graph.pointwise("sqrt", {sum});
  return graph.pointwise("where", {graph.pointwise("equal", norm, 0), graph.scalar(0, x->type),
                                   graph.pointwise("div", {x, norm})});
}

//===------------------------------------------------------------------------------------------===//
// Matrix products
//===------------------------------------------------------------------------------------------===//

Value convertMatMul(const Call &call) {
  return multiplyAsMatrices(call.graph, getFloats(call), call[1],
                            [&](Value a, Value b) { return call.graph.dot(a, b); });
}

Value convertGemm(const Call &call) {
  TensorGraph &graph = call.graph;
  if (getFloats(call)->rank() != 2 || call[1]->rank() != 2)
    reject("it needs two matrices");
  Value product = graph.dot(call.getInteger("transA", 0) ? graph.swapLastAxes(call[0]) : call[0],
                            call.getInteger("transB", 0) ? graph.swapLastAxes(call[1]) : call[1]);
  if (double alpha = call.getReal("alpha", 1); alpha != 1)
    product = inFullPrecision(graph).pointwise("mul", product, alpha);
  if (!call.has(2) || call.getReal("beta", 1) == 0)
    return product;
  Value bias = graph.pointwise("mul", call[2], call.getReal("beta", 1));
  return graph.pointwise("add", {product, graph.broadcast(bias, product->shape)});
}

/// A tensor with a letter for each axis. The axes of an ellipsis get digits, counted from the
/// right.
struct Term {
  Value value;
  std::string letters;

  bool has(char letter) const { return letters.find(letter) != letters.npos; }

  Integers getLengths(const std::string &wanted) const {
    Integers lengths;
    for (char letter : wanted)
      lengths.push_back(value->shape[letters.find(letter)]);
    return lengths;
  }

  /// Sums over the axes that `wanted` lacks and puts the others in its order.
  Value arrange(TensorGraph &graph, const std::string &wanted) const {
    Value summed = value;
    Integers permutation;
    for (char letter : wanted)
      permutation.push_back(letters.find(letter));
    for (size_t axis = 0; axis < letters.size(); ++axis) {
      if (wanted.find(letters[axis]) != wanted.npos)
        continue;
      summed = graph.reduce("reduce_sum", summed, axis);
      permutation.push_back(axis);
      inFullPrecision(graph);
    }
    return graph.reshape(graph.transpose(summed, permutation), getLengths(wanted));
  }
};

std::string expandEllipsis(std::string letters, int64_t axes) {
  constexpr std::string_view digits = "9876543210";
  size_t at = letters.find("...");
  if (at == letters.npos || axes < 0 || axes > std::ssize(digits))
    return letters;
  return letters.replace(at, 3, digits.substr(digits.size() - axes));
}

/// Sums over the letters that `needed` lacks.
Term contract(TensorGraph &graph, const Term &left, const Term &right, const std::string &needed) {
  std::string batch, rows, depth, columns;
  auto isNeeded = [&](char letter) { return needed.find(letter) != needed.npos; };
  for (char letter : left.letters)
    if (right.has(letter) || isNeeded(letter))
      (!right.has(letter) ? rows : isNeeded(letter) ? batch : depth) += letter;
  for (char letter : right.letters)
    if (!left.has(letter) && isNeeded(letter))
      columns += letter;
  auto toMatrices = [&](const Term &term, const std::string &first, const std::string &second) {
    Integers shape = term.getLengths(batch);
    for (const std::string &group : {first, second})
      shape.push_back(multiplyAll(term.getLengths(group)));
    return graph.reshape(term.arrange(graph, batch + first + second), shape);
  };
  Value product = graph.dot(toMatrices(left, rows, depth), toMatrices(right, depth, columns));
  Integers shape(product->shape.begin(), product->shape.end() - 2);
  for (const Integers &lengths : {left.getLengths(rows), right.getLengths(columns)})
    shape.insert(shape.end(), lengths.begin(), lengths.end());
  return {graph.reshape(product, shape), batch + rows + columns};
}

Value convertEinsum(const Call &call) {
  std::string equation = call.getText("equation", ""), all, output;
  std::erase(equation, ' ');
  size_t arrow = equation.find("->");
  std::vector<Term> terms;
  std::istringstream operands(equation.substr(0, arrow));
  int64_t ellipsisAxes = 0;
  for (std::string letters; std::getline(operands, letters, ',');) {
    Value value = call[terms.size()];
    if (!value->type->isFloat())
      reject("it needs floats, not ", value->type->name);
    letters = expandEllipsis(letters, value->rank() + 3 - std::ssize(letters));
    auto repeats = [&](char letter) { return std::ranges::count(letters, letter) > 1; };
    if (std::ssize(letters) != value->rank() || std::ranges::any_of(letters, repeats))
      reject("'", equation, "' does not fit its inputs, or takes a diagonal");
    ellipsisAxes = std::max<int64_t>(ellipsisAxes, std::ranges::count_if(letters, ::isdigit));
    terms.push_back({value, letters});
    all += letters;
  }
  std::ranges::sort(all);
  for (char letter : all)
    if (!std::isdigit(letter) && std::ranges::count(all, letter) == 1)
      output += letter;
  output = expandEllipsis(arrow == equation.npos ? "..." + output : equation.substr(arrow + 2),
                          ellipsisAxes);
  if (terms.empty() || terms.size() != call.inputs.size() ||
      output.find_first_not_of(all) != output.npos)
    reject("'", equation, "' does not fit its inputs");

  if (terms.size() > 2)
    inFullPrecision(call.graph);
  Term result = terms[0];
  for (size_t i = 1; i < terms.size(); ++i) {
    std::string needed = output;
    for (size_t later = i + 1; later < terms.size(); ++later)
      needed += terms[later].letters;
    result = contract(call.graph, result, terms[i], needed);
  }
  return result.arrange(call.graph, output);
}

using Renamings = std::initializer_list<std::pair<const char *, const char *>>;

void addPointwise(Converters &converters) {
  for (auto [op, name] : Renamings{{"Ceil", "ceil"},
                                   {"Cos", "cos"},
                                   {"Erf", "erf"},
                                   {"Exp", "exp"},
                                   {"Floor", "floor"},
                                   {"IsNaN", "isnan"},
                                   {"Log", "log"},
                                   {"Reciprocal", "recip"},
                                   {"Round", "nearbyint"},
                                   {"Sigmoid", "sigmoid"},
                                   {"Sin", "sin"},
                                   {"Sqrt", "sqrt"},
                                   {"Tan", "tan"},
                                   {"Tanh", "tanh"}})
    converters[op] =
        single([name](const Call &call) { return call.graph.pointwise(name, {getFloats(call)}); });
  for (auto [op, name] :
       Renamings{{"Abs", "abs"}, {"Neg", "neg"}, {"Not", "not"}, {"Relu", "relu"}})
    converters[op] =
        single([name](const Call &call) { return call.graph.pointwise(name, {call[0]}); });
  for (auto [op, name] : Renamings{{"Add", "add"},
                                   {"And", "logical_and"},
                                   {"Equal", "equal"},
                                   {"Greater", "greater"},
                                   {"Less", "less"},
                                   {"Mul", "mul"},
                                   {"Or", "logical_or"},
                                   {"Sub", "sub"},
                                   {"Xor", "logical_xor"}})
    converters[op] =
        single([name](const Call &call) { return call.graph.pointwise(name, {call[0], call[1]}); });
  for (auto [op, name] : Renamings{{"Max", "max"}, {"Min", "min"}, {"Sum", "add"}})
    converters[op] = single([name](const Call &call) { return combineAll(call, name); });
}

} // namespace

Converters model::getMathConverters() {
  Converters converters = {
      {"ArgMax", single([](const Call &call) { return findExtreme(call, "reduce_max"); })},
      {"ArgMin", single([](const Call &call) { return findExtreme(call, "reduce_min"); })},
      {"Cast", single([](const Call &call) {
         return call.graph.convert(call[0], getComputeType(getOnnxType(call.getInteger("to"))));
       })},
      {"CastLike",
       single([](const Call &call) { return call.graph.convert(call[0], call[1]->type); })},
      {"Clip", single(convertClip)},
      {"CumSum", single(convertCumSum)},
      {"Div", single([](const Call &call) {
         return call.graph.pointwise("div", {call[0], call.model.guardDivisor(call[1])});
       })},
      {"Einsum", single(convertEinsum)},
      {"Elu", single(convertElu)},
      {"Gelu", single(convertGelu)},
      {"Gemm", single(convertGemm)},
      {"GreaterOrEqual", single([](const Call &call) { return compareOrEqual(call, "greater"); })},
      {"HardSigmoid", single([](const Call &call) {
         return buildHardSigmoid(call.graph, getFloats(call), call.getReal("alpha", 0.2),
                                 call.getReal("beta", 0.5));
       })},
      {"HardSwish", single([](const Call &call) {
         Value gate = buildHardSigmoid(call.graph, getFloats(call), 1.0 / 6, 0.5);
         return call.graph.pointwise("mul", {call[0], gate});
       })},
      {"IsInf", single(convertIsInf)},
      {"LayerNormalization", [](const Call &call) { return normalizeRows(call, true); }},
      {"LeakyRelu", single([](const Call &call) {
         return replaceNegatives(
             call, call.graph.pointwise("mul", getFloats(call), call.getReal("alpha", 0.01)));
       })},
      {"LessOrEqual", single([](const Call &call) { return compareOrEqual(call, "less"); })},
      {"LogSoftmax", rowwise(buildLogSoftmax)},
      {"LpNormalization", single(convertLpNormalization)},
      {"MatMul", single(convertMatMul)},
      {"Mean", single([](const Call &call) {
         Value sum = combineAll(call, "add");
         return inFullPrecision(call.graph).pointwise("div", sum, call.inputs.size());
       })},
      {"Mod", single(convertMod)},
      {"Pow", single(convertPow)},
      {"PRelu", single([](const Call &call) {
         return replaceNegatives(call, call.graph.pointwise("mul", {call[0], call[1]}));
       })},
      {"ReduceL1", reduction("reduce_sum", "abs")},
      {"ReduceL2", reduction("reduce_sum", "mul", "sqrt")},
      {"ReduceLogSum", reduction("reduce_sum", "", "log")},
      {"ReduceMax", reduction("reduce_max")},
      {"ReduceMean", reduction("reduce_mean")},
      {"ReduceMin", reduction("reduce_min")},
      {"ReduceProd", reduction("product")},
      {"ReduceSum", reduction("reduce_sum")},
      {"ReduceSumSquare", reduction("reduce_sum", "mul")},
      {"RMSNormalization", [](const Call &call) { return normalizeRows(call, false); }},
      {"Sign", single(convertSign)},
      {"SimplifiedLayerNormalization", [](const Call &call) { return normalizeRows(call, false); }},
      {"Softmax",
       rowwise([](TensorGraph &graph, Value x, int64_t axis) { return graph.softmax(x, axis); })},
      {"Softplus",
       single([](const Call &call) { return buildSoftplus(call.graph, getFloats(call)); })},
      {"Swish", single([](const Call &call) {
         Value scaled = call.graph.pointwise("mul", getFloats(call), call.getReal("alpha", 1));
         return call.graph.pointwise("mul", {call[0], call.graph.pointwise("sigmoid", {scaled})});
       })},
      {"Where", single([](const Call &call) {
         return call.graph.pointwise("where", {call[0], call[1], call[2]});
       })}};
  addPointwise(converters);
  return converters;
}

Value model::multiplyAsMatrices(TensorGraph &graph, Value a, Value b,
                                llvm::function_ref<Value(Value, Value)> multiply) {
  Value left = a->rank() == 1 ? graph.reshape(a, {1, a->size()}) : a;
  Value product = multiply(left, b->rank() == 1 ? graph.reshape(b, {b->size(), 1}) : b);
  Integers shape = product->shape;
  if (a->rank() == 1)
    shape.erase(shape.end() - 2);
  if (b->rank() == 1)
    shape.pop_back();
  return graph.reshape(product, shape);
}
