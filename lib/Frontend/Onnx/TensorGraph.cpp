#include "TensorGraph.h"

#include "Digits.h"
#include "Ramps.h"

#include <algorithm>
#include <cmath>
#include <utility>

using namespace rocmlir;
using namespace rocmlir::model;

namespace {

/// Constants up to this size are evaluated at once and compared by value.
constexpr int64_t smallElements = 4096;
/// A deferred constant is evaluated recursively and afresh at each use, so its steps are bounded.
constexpr int maxDeferredSteps = 256;
/// A result beyond this size that has grown so many times is left to the device.
constexpr int64_t mostSpreadElements = 1 << 16, leastSpread = 256;

std::string describe(const Node &node) {
  std::ostringstream key;
  key << int(node.op) << node.type->name << ' ' << formatShape(node.shape) << ' '
      << formatShape(node.parameters);
  for (Value operand : node.operands)
    key << ' ' << operand->id;
  key << ' ' << node.name << ' ' << node.precision->name << ' ';
  return key.str();
}

/// For a reshape that only merges neighbouring axes, the old axes in each new one.
std::optional<std::vector<Integers>> findMergedAxes(const Integers &from, const Integers &to) {
  std::vector<Integers> groups(to.size());
  size_t axis = 0;
  for (size_t group = 0; group < to.size(); ++group) {
    int64_t length = 1;
    while (axis < from.size() && (length < to[group] || from[axis] == 1)) {
      length *= from[axis];
      groups[group].push_back(axis++);
    }
    if (length != to[group])
      return std::nullopt;
  }
  return axis == from.size() ? std::optional(groups) : std::nullopt;
}

Integers permute(const Integers &values, const Integers &permutation) {
  Integers permuted;
  for (int64_t axis : permutation)
    permuted.push_back(values[axis]);
  return permuted;
}

void requireFloat(Value value) {
  if (!value->type->isFloat())
    reject("it needs floats, not ", value->type->name);
}

/// Whether it is a square, or a sum or mean of squares and positive constants.
bool isNeverNegative(Value value, int depth = 4) {
  if (std::optional<double> number = value->getScalar())
    return *number >= 0;
  if (value->is("mul") && value->operands[0] == value->operands[1])
    return true;
  return depth > 0 &&
         (value->is("add") || value->is("mul") || value->is("div") || value->is("reduce_sum")) &&
         std::ranges::all_of(value->operands,
                             [&](Value operand) { return isNeverNegative(operand, depth - 1); });
}

/// Whether a constant is left unevaluated.
bool canWait(const Node &node) {
  if (node.op == Op::Broadcast)
    return true;
  if (node.deferredSteps >= maxDeferredSteps)
    return false;
  if (node.is("dequantize"))
    return node.rank() > 1 && node.size() > 1 && node.operands[0]->type->bits == 8;
  if (!node.isView() && node.op != Op::Concat && !node.is("round"))
    return false;
  Value source = node.operands[0];
  while (source->isView() || source->op == Op::Concat)
    source = source->operands[0];
  return node.size() > smallElements || (node.size() > 1 && source->is("dequantize"));
}

/// The length of the halves that `indices` exchange in each block, or 0.
int64_t findSwappedHalf(const Integers &indices) {
  int64_t half = indices.front();
  if (half < 1 || std::ssize(indices) % (2 * half))
    return 0;
  for (int64_t place = 0; place < std::ssize(indices); ++place)
    if (indices[place] != place + (place / half % 2 ? -half : half))
      return 0;
  return half;
}

bool hasExactReciprocal(double number) {
  int exponent = 0;
  return std::abs(std::frexp(number, &exponent)) == 0.5 && std::isnormal(float(1 / number));
}

} // namespace

std::optional<double> Node::getScalar() const {
  return tensor && size() == 1 ? std::optional(tensor->getReal(0)) : std::nullopt;
}

Integers TensorGraph::broadcastShapes(const Integers &left, const Integers &right) const {
  Integers result = left.size() > right.size() ? left : right;
  for (size_t back = 1; back <= std::min(left.size(), right.size()); ++back) {
    int64_t a = left[left.size() - back], b = right[right.size() - back];
    if (a != b && a != 1 && b != 1) {
      requireEqual(a, b);
      reject("the shapes ", formatShape(left), " and ", formatShape(right), " do not broadcast");
    }
    result[result.size() - back] = a == 1 ? b : a;
  }
  return result;
}

bool model::isComparison(std::string_view name) {
  return name == "equal" || name == "greater" || name == "less" || name == "isnan" ||
         name == "isinf";
}

Value model::skipViews(Value value) {
  while (value->isView())
    value = value->operands[0];
  return value;
}

void TensorGraph::imitate(Value node) {
  label = node->label;
  precision = node->precision;
}

Value TensorGraph::intern(Node node, const std::string &key) {
  Value &entry = known[key];
  if (!entry) {
    node.id = std::ssize(nodes);
    node.label = label;
    if (!symbols.empty())
      node.digits = deriveDigits(symbols, node);
    entry = &nodes.emplace_back(std::move(node));
  }
  return entry;
}

bool TensorGraph::isFolded(const Node &node) const {
  if (!node.isKnown)
    return false;
  int64_t largest = std::ranges::max(node.operands, {}, &Node::size)->size();
  // Kernels have no doubles.
  if (node.type == f64 || std::ranges::count(node.operands, f64, &Node::type))
    return true;
  if (std::ranges::all_of(node.operands, &Node::isConstant))
    return node.op != Op::Pointwise || node.size() <= mostSpreadElements ||
           node.size() / largest < leastSpread;
  return node.size() <= mostSpreadElements && largest <= mostSpreadElements * leastSpread;
}

Value TensorGraph::add(Node node) {
  int64_t size = count(node.shape);
  if (size == 0)
    return constant(Tensor::zeros(node.type, node.shape));
  if (Value folded = foldLengths(node))
    return folded;
  node.isKnown = symbols.isFixed(node.shape) && std::ranges::all_of(node.operands, &Node::isKnown);
  for (Value operand : node.operands)
    node.deferredSteps =
        std::min(node.deferredSteps + operand->deferredSteps + 1, maxDeferredSteps);
  node.isKnown &= node.deferredSteps < maxDeferredSteps ||
                  std::ranges::all_of(node.operands, &Node::isConstant);
  node.isConstant = isFolded(node);
  node.precision = node.isConstant && !node.is("round") ? f32 : precision;
  std::string key = describe(node);
  if (!node.isConstant || (canWait(node) && std::ranges::all_of(node.operands, &Node::isConstant)))
    return intern(std::move(node), key);
  // A large constant is not compared by value, so it is known by how it was made.
  Value &folded = known[key];
  if (!folded)
    folded = constant(evaluate(&node));
  return folded;
}

Value TensorGraph::input(const std::string &name, Type type, Integers shape) {
  if (symbols.isFixed(shape))
    countChecked(shape);
  count(shape);
  Node node{Op::Input, type, std::move(shape), {}, {}, name};
  node.precision = precision;
  return intern(std::move(node), "input " + name);
}

Value TensorGraph::constant(std::shared_ptr<const Tensor> tensor) {
  for (int64_t length : tensor->shape)
    symbols.requireFixed(length, "an axis of a constant");
  Node node{Op::Constant, tensor->type, tensor->shape, {}, {}, {}, tensor};
  node.isConstant = node.isKnown = true;
  std::string key = describe(node);
  key += tensor->size() <= smallElements ? tensor->bytes : concatenate(tensor.get());
  return intern(std::move(node), key);
}

Value TensorGraph::constant(Tensor tensor) {
  return constant(std::make_shared<const Tensor>(std::move(tensor)));
}

Value TensorGraph::fold(Value value) {
  if (value->isConstant || !value->isKnown)
    return value;
  Value &folded = known[concatenate("folded ", value->id)];
  return folded = folded ? folded : constant(evaluate(value));
}

Value TensorGraph::scalar(double value, Type type) {
  Tensor tensor = Tensor::zeros(type, {});
  tensor.setReal(0, value);
  return constant(std::move(tensor));
}

Value TensorGraph::integers(const Integers &values) {
  return constant(Tensor::fromIntegers(values, {std::ssize(values)}));
}

Value TensorGraph::positions(const Integers &shape, int64_t axis) {
  Integers lengths(shape.size(), 1);
  lengths[axis] = shape[axis];
  if (!symbols.isFixed(shape[axis]))
    return openPositions(lengths, axis);
  Value &made = known["positions " + formatShape(lengths)];
  if (!made)
    made = constant(Tensor::fromIntegers(iota(shape[axis]), lengths));
  return made;
}

Value TensorGraph::positionsInPlace(const Integers &shape, int64_t axis) {
  Integers lengths(shape.size(), 1);
  lengths[axis] = shape[axis];
  Node node{Op::Positions, i32, {shape[axis]}, {}, {}, std::string(countedInPlace)};
  return reshape(intern(std::move(node), concatenate(countedInPlace, shape[axis])), lengths);
}

Value TensorGraph::raiseRank(Value value, int64_t rank) {
  if (value->op == Op::Broadcast && value->rank() < rank) {
    Integers shape = broadcastShapes(value->shape, Integers(rank, 1));
    return broadcast(value->operands[0], shape);
  }
  return reshape(value, broadcastShapes(value->shape, Integers(rank, 1)));
}

Value TensorGraph::narrow(Value value) {
  if (value->op == Op::Broadcast)
    value = value->operands[0];
  if (!value->tensor || value->size() <= 1)
    return value;
  Integers shape = value->shape;
  for (int64_t axis = 0; axis < value->rank(); ++axis)
    if (shape[axis] > 1 && value->tensor->isUniformAlong(axis))
      shape[axis] = 1;
  return shape == value->shape
             ? value
             : constant(value->tensor->select(shape, getRowMajorStrides(value->shape)));
}

/// Something cheaper that broadcasts to the op's result, or null.
Value TensorGraph::simplify(std::string_view name, const Values &operands) {
  Value left = operands.front(), right = operands.back();
  std::optional<double> first = left->getScalar(), last = right->getScalar();
  if (name == "less" && last <= 0 && last)
    if (std::optional<Ramp> ramp = matchRamp(symbols, left);
        ramp && symbols.isNeverNegative(ramp->least))
      return scalar(0, boolean);
  if (name == "where")
    return first ? operands[*first != 0 ? 1 : 2] : nullptr;
  if (operands.size() != 2 || (left->isConstant && right->isConstant))
    return nullptr;
  bool keepsOnZero = name == "add" || name == "logical_or";
  bool keepsOnOne = name == "mul" || name == "logical_and";
  if (left->isConstant && (keepsOnZero || keepsOnOne))
    return pointwise(name, {right, left});
  if ((last == 0 && (keepsOnZero || name == "sub")) ||
      (last == 1 && (keepsOnOne || name == "div" || name == "pow")))
    return left;
  if (name == "pow" && (last == 2 || last == 3))
    return pointwise("mul", {pointwise("pow", left, *last - 1), left});
  if (left->type != f32)
    return nullptr;
  if (name == "pow" && last == 0.5) {
    if (isNeverNegative(left))
      return pointwise("sqrt", {left});
    // Unlike their roots, these powers of minus infinity and of minus zero are positive.
    left = pointwise("where", {pointwise("equal", left, -INFINITY), scalar(INFINITY), left});
    return pointwise("abs", {pointwise("sqrt", {left})});
  }
  if (name == "div" && last && hasExactReciprocal(*last))
    return pointwise("mul", left, 1 / *last);
  return nullptr;
}

Value TensorGraph::buildPointwise(std::string_view name, Type type, Values operands) {
  Integers whole, needed;
  for (Value operand : operands)
    whole = broadcastShapes(whole, operand->shape);
  if (count(whole) == 0)
    return constant(Tensor::zeros(type, whole));
  for (Value &operand : operands) {
    operand = narrow(raiseRank(operand, std::ssize(whole)));
    needed = broadcastShapes(needed, operand->shape);
  }
  Value result = simplify(name, operands);
  if (!result)
    result = add({Op::Pointwise, type, needed, operands, {}, std::string(name)});
  return broadcast(result, whole);
}

Value TensorGraph::pointwise(std::string_view name, Values operands) {
  Type type = operands.back()->type;
  for (size_t i = 0; i < operands.size(); ++i) {
    Type wanted = name == "where" && i == 0 ? boolean : type;
    if (operands[i]->type != wanted)
      reject("it has an operand of type ", operands[i]->type->name, " where ", wanted->name,
             " is needed");
  }
  return buildPointwise(name, isComparison(name) ? boolean : type, std::move(operands));
}

Value TensorGraph::pointwise(std::string_view name, Value left, double right) {
  return pointwise(name, {left, scalar(right, left->type)});
}

Value TensorGraph::convert(Value value, Type type) {
  if (value->is("convert") && value->operands[0]->type == boolean)
    value = value->operands[0];
  return value->type == type ? value : buildPointwise("convert", type, {value});
}

Value TensorGraph::round(Value value, Type type) {
  Type outer = std::exchange(precision, type);
  Value rounded = buildPointwise("round", f32, {value});
  precision = outer;
  return rounded;
}

Value TensorGraph::quantize(Value value, Value scale, Value zero, Type type) {
  return buildPointwise("quantize", type, {value, scale, zero});
}

Value TensorGraph::dequantize(Value codes, Value scale, Value zero) {
  return buildPointwise("dequantize", f32, {codes, scale, zero});
}

Value TensorGraph::copy(Value value) {
  Node node{Op::Pointwise, value->type, value->shape, {value}, {}, "convert"};
  return intern(std::move(node), "copy " + std::to_string(nodes.size()));
}

Value TensorGraph::reshape(Value value, Integers shape) {
  if (value->shape == shape)
    return value;
  int64_t size = count(shape);
  if (size != value->size() && symbols.expand(size) != symbols.expand(value->size())) {
    requireEqual(size, value->size());
    reject("cannot reshape ", formatShape(value->shape), " to ", formatShape(shape));
  }
  if (value->op == Op::Reshape)
    value = value->operands[0];
  if (!symbols.isFixed(size) &&
      (size != value->size() || !regroupDigits(symbols, value->digits, shape)))
    return recast(value, shape);
  return value->shape == shape ? value : add({Op::Reshape, value->type, std::move(shape), {value}});
}

Value TensorGraph::transpose(Value value, Integers permutation) {
  if (!std::ranges::is_permutation(permutation, iota(value->rank())))
    reject("it needs a permutation of all ", value->rank(), " axes");
  Integers shape = permute(value->shape, permutation), moved = permutation;
  std::erase_if(moved, [&](int64_t axis) { return value->shape[axis] == 1; });
  if (std::ranges::is_sorted(moved))
    return reshape(value, shape);
  if (value->op == Op::Transpose)
    return transpose(value->operands[0], permute(value->parameters, permutation));
  // Exporters fold batch and heads into one axis around a transpose. Moving it above the merge
  // lets that reshape cancel against the next.
  if (value->op == Op::Reshape) {
    if (auto groups = findMergedAxes(value->operands[0]->shape, value->shape)) {
      Integers expanded;
      for (int64_t axis : permutation)
        expanded.insert(expanded.end(), (*groups)[axis].begin(), (*groups)[axis].end());
      return reshape(transpose(value->operands[0], expanded), shape);
    }
  }
  return add({Op::Transpose, value->type, shape, {value}, permutation});
}

Value TensorGraph::swapLastAxes(Value value) {
  if (value->rank() < 2)
    reject("it needs a matrix, not ", formatShape(value->shape));
  Integers permutation = iota(value->rank());
  std::swap(permutation[value->rank() - 2], permutation.back());
  return transpose(value, permutation);
}

Value TensorGraph::sliceFrom(Value value, Integers starts, Integers shape) {
  if (shape == value->shape)
    return value;
  if (value->op == Op::Slice) {
    std::ranges::transform(starts, value->parameters, starts.begin(), std::plus());
    value = value->operands[0];
  }
  return add({Op::Slice, value->type, std::move(shape), {value}, std::move(starts)});
}

Value TensorGraph::slice(Value value, int64_t axis, int64_t start, int64_t length) {
  if (!symbols.isFixed(value->shape[axis]))
    return sliceOpen(value, axis, start, symbols.expand(length));
  if (auto found = joined.find(value);
      found != joined.end() && found->second.first == axis && !symbols.empty())
    for (int64_t first = 0; Value part : found->second.second)
      if (std::exchange(first, first + part->shape[axis]) == start && part->shape[axis] == length)
        return part;
  symbols.requireFixed(length, "a part of a fixed axis");
  if (start < 0 || length < 0 || length > value->shape[axis] - start)
    reject("cannot take ", length, " elements from ", start, " of an axis of ", value->shape[axis]);
  Integers starts(value->rank()), shape = value->shape;
  starts[axis] = start;
  shape[axis] = length;
  if (value->op == Op::Broadcast && value->operands[0]->shape[axis] == 1)
    return broadcast(value->operands[0], shape);
  if (value->op == Op::Broadcast)
    return broadcast(slice(value->operands[0], axis, start, length), shape);
  return sliceFrom(value, starts, shape);
}

Value TensorGraph::broadcast(Value value, const Integers &shape) {
  if (broadcastShapes(value->shape, shape) != shape)
    reject("cannot broadcast ", formatShape(value->shape), " to ", formatShape(shape));
  if (value->op == Op::Broadcast)
    value = value->operands[0];
  value = raiseRank(value, std::ssize(shape));
  return value->shape == shape ? value : add({Op::Broadcast, value->type, shape, {value}});
}

Value TensorGraph::swapHalves(Value value, int64_t half) {
  return add({Op::Swap, value->type, value->shape, {value}, {half}});
}

Value TensorGraph::windows(Value value, Integers shape, Integers geometry) {
  return add({Op::Windows, value->type, std::move(shape), {value}, std::move(geometry)});
}

Value TensorGraph::concat(Values parts, int64_t axis) {
  Value first = parts.front();
  Integers shape = first->shape;
  shape[axis] = 0;
  for (Value part : parts) {
    Integers others = part->shape;
    if (others.size() == shape.size())
      others[axis] = shape[axis];
    for (auto [a, b] : llvm::zip(others, shape))
      requireEqual(a, b);
    if (others != shape || part->type != first->type)
      reject("cannot join ", formatShape(first->shape), " ", first->type->name, " and ",
             formatShape(part->shape), " ", part->type->name, " along axis ", axis);
    shape[axis] += part->shape[axis];
  }
  if (std::ranges::any_of(parts, [&](Value part) { return !symbols.isFixed(part->shape[axis]); }))
    return concatOpen(parts, axis);
  symbols.requireFixed(shape[axis], "a sum of fixed lengths");
  count(shape);
  std::erase_if(parts, [](Value part) { return part->size() == 0; });
  if (std::ranges::all_of(parts, &Node::isConstant) ||
      std::ranges::all_of(parts, [](Value part) { return getPolynomials(part).has_value(); }))
    return add({Op::Concat, first->type, shape, parts, {axis}});

  if (llvm::all_equal(parts)) {
    Integers spaced = parts[0]->shape;
    spaced.insert(spaced.begin() + axis, 1);
    Integers repeated = spaced;
    repeated[axis] = std::ssize(parts);
    return reshape(broadcast(reshape(parts[0], spaced), repeated), shape);
  }

  // A kernel has no concatenation: each part is stretched to the whole length, then selected.
  Value result = nullptr;
  int64_t start = 0;
  for (Value part : parts) {
    Integers indices = iota(shape[axis]);
    for (int64_t &index : indices)
      index = std::clamp<int64_t>(index - start, 0, part->shape[axis] - 1);
    Value stretched = part->shape[axis] == 1 ? part : gather(part, integers(indices), axis);
    Value isEarlier = pointwise("less", positions(shape, axis), start);
    result = result ? pointwise("where", {isEarlier, result, stretched}) : stretched;
    start += part->shape[axis];
  }
  joined[result] = {axis, parts};
  return result;
}

Value TensorGraph::gather(Value data, Value indices, int64_t axis) {
  Integers shape = data->shape;
  shape.insert(shape.erase(shape.begin() + axis), indices->shape.begin(), indices->shape.end());
  if (indices->rank() == 0)
    return reshape(gather(data, reshape(indices, {1}), axis), shape);
  if (!symbols.isFixed(data->shape[axis]))
    return gatherOpen(data, indices, axis, shape);
  if (indices->isConstant && indices->size() > 0) {
    Integers values = evaluate(indices)->toIntegers();
    int64_t length = data->shape[axis];
    for (int64_t &index : values) {
      if (index < -length || index >= length)
        reject("index ", index, " is outside a table of ", length, " entries");
      index += index < 0 ? length : 0;
    }
    auto breaksRun = [](int64_t index, int64_t next) { return next != index + 1; };
    if (std::ranges::adjacent_find(values, breaksRun) == values.end())
      return reshape(slice(data, axis, values.front(), std::ssize(values)), shape);
    if (data->type == f32 && !data->isKnown && shape == data->shape && axis == data->rank() - 1)
      if (int64_t half = findSwappedHalf(values))
        return swapHalves(data, half);
  }
  return add({Op::Gather, data->type, shape, {data, indices}, {axis}});
}

Value TensorGraph::reduce(std::string_view name, Value value, int64_t axis) {
  Integers shape = value->shape;
  shape[axis] = 1;
  if (value->shape[axis] == 0)
    reject("cannot reduce an empty axis");
  if (shape == value->shape)
    return value;
  return add(
      {Op::Reduce, value->type, shape, {straighten(value, axis)}, {axis}, std::string(name)});
}

Value TensorGraph::maximum(Value value, int64_t axis) {
  Value largest = reduce("reduce_max", value, axis);
  if (largest == value)
    return value;
  // As a reduction, and not a slice, it stays in the kernel of these rows.
  Value isFirst = pointwise("equal", positions(value->shape, axis), 0);
  Value first =
      reduce("reduce_sum", pointwise("where", {isFirst, value, scalar(0, value->type)}), axis);
  return pointwise("where", {pointwise("isnan", {first}), first, largest});
}

Value TensorGraph::mean(Value value, int64_t axis) {
  return pointwise("div",
                   {reduce("reduce_sum", value, axis), length(value->shape[axis], value->type)});
}

Value TensorGraph::softmax(Value value, int64_t axis, bool zeroesEmptyRows) {
  requireFloat(value);
  if (!value->isKnown)
    return add({Op::Softmax, value->type, value->shape, {value}, {axis, zeroesEmptyRows}});
  Value powers = pointwise("exp", {pointwise("sub", {value, reduce("reduce_max", value, axis)})});
  return pointwise("div", {powers, reduce("reduce_sum", powers, axis)});
}

Value TensorGraph::dot(Value left, Value right) {
  bool hasCodes = left->type->bits == 8 && right->type->bits == 8;
  if (left->type != i8 || right->type != i8) {
    requireFloat(left);
    requireFloat(right);
  }
  if (left->type != right->type && !hasCodes)
    reject("cannot multiply ", left->type->name, " by ", right->type->name);
  if (left->rank() >= 2 && right->rank() >= 2)
    requireEqual(left->shape.back(), right->shape.end()[-2]);
  if (left->rank() < 2 || right->rank() < 2 || left->shape.back() != right->shape.end()[-2] ||
      left->shape.back() == 0)
    reject("cannot multiply ", formatShape(left->shape), " by ", formatShape(right->shape));
  int64_t m = left->shape.end()[-2], k = left->shape.back(), n = right->shape.back();
  Integers batch = broadcastShapes({left->shape.begin(), left->shape.end() - 2},
                                   {right->shape.begin(), right->shape.end() - 2});
  auto batched = [&](int64_t rows, int64_t columns) {
    Integers shape = batch;
    shape.insert(shape.end(), {rows, columns});
    return shape;
  };
  Type type = !hasCodes ? left->type : left->type == i8 ? i32 : f32;
  if (hasCodes && left->isKnown && right->isKnown)
    return convert(dot(convert(left, f64), convert(right, f64)), type);
  // A matrix unit would only round the factors, such as the positions of a rotary embedding.
  if (k == 1 && !hasCodes && left->op != Op::Windows)
    return pointwise("mul", {left, right});
  if (right->op == Op::Broadcast && right->operands[0]->size() == k * n &&
      right->operands[0]->shape.back() == n && right->operands[0]->shape.end()[-2] == k)
    right = right->operands[0];
  if (right->size() == k * n)
    right = reshape(right, {k, n});
  else if (left->op != Op::Windows)
    right = broadcast(right, batched(k, n));
  return add({Op::Dot, type, batched(m, n), {broadcast(left, batched(m, k)), right}});
}

Value TensorGraph::rebuild(Value node, const Values &operands) {
  if (operands == node->operands)
    return node;
  imitate(node);
  switch (node->op) {
  case Op::Pointwise:
    return buildPointwise(node->name, node->type, operands);
  case Op::Reshape:
    return reshape(operands[0], node->shape);
  case Op::Recast:
    return recast(operands[0], node->shape);
  case Op::Transpose:
    return transpose(operands[0], node->parameters);
  case Op::Slice:
    return sliceFrom(operands[0], node->parameters, node->shape);
  case Op::Broadcast:
    return broadcast(operands[0], node->shape);
  case Op::Swap:
    return swapHalves(operands[0], node->parameters[0]);
  case Op::Windows:
    return windows(operands[0], node->shape, node->parameters);
  default:
    return add({node->op, node->type, node->shape, operands, node->parameters, node->name});
  }
}

Uses::Uses(const Values &roots) : roots(roots) {
  Values pending = roots;
  while (!pending.empty()) {
    Value value = pending.back();
    pending.pop_back();
    if (!users.try_emplace(value).second)
      continue;
    order.push_back(value);
    if (!value->isConstant)
      pending.insert(pending.end(), value->operands.begin(), value->operands.end());
  }
  std::ranges::sort(order, {}, &Node::id);
  for (Value value : order) {
    if (value->isConstant)
      continue;
    for (Value operand : value->operands)
      if (Values &list = users[operand]; list.empty() || list.back() != value)
        list.push_back(value);
  }
}

bool Uses::isRoot(Value value) const { return std::ranges::count(roots, value) > 0; }

Value Uses::getSoleUser(Value value) const {
  const Values &list = getUsers(value);
  return list.size() == 1 && !isRoot(value) ? list.front() : nullptr;
}
