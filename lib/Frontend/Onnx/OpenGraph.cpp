// The builders of TensorGraph where a length is open.

#include "Digits.h"
#include "Ramps.h"

#include "mlir/MIGraphX/MIGraphX.h"
#include "mlir/Rock/Extents.h"

#include <algorithm>

using namespace rocmlir;
using namespace rocmlir::model;

/// Shapes are short.
static constexpr int64_t mostLengths = 64;

int64_t TensorGraph::count(const Integers &shape) const {
  // Only what is stored has to fit a buffer, and attention's scores are not.
  constexpr int unstoredBits = 40;
  if (symbols.isFixed(shape)) {
    if (std::ranges::any_of(shape, [](int64_t length) { return length > INT32_MAX; }))
      countChecked(shape);
    return countChecked(shape, unstoredBits);
  }
  Integers coefficients = shape;
  for (int64_t &length : coefficients)
    length = symbols.sizes.factor(length).coefficient;
  if (countChecked(coefficients) == 0)
    reject("an empty tensor cannot have the open shape ", formatShape(shape));
  int64_t size = mlir::rock::checkedProduct(shape).value_or(INT64_MAX);
  if (size > mlir::migraphx::maxStandInElements)
    reject("the shape ", formatShape(shape), " has too many open lengths");
  return size;
}

void TensorGraph::requireEqual(int64_t a, int64_t b) const {
  if (a != b && !symbols.isFixed({a, b}))
    symbols.tryToEquate(symbols.expand(a), symbols.expand(b));
}

std::optional<std::vector<Polynomial>> model::getPolynomials(Value value) {
  if (value->op == Op::Lengths)
    return value->lengths;
  if (!value->isConstant || value->type->isFloat() || value->size() > mostLengths)
    return std::nullopt;
  Integers numbers = evaluate(value)->toIntegers();
  return std::vector<Polynomial>(numbers.begin(), numbers.end());
}

Value TensorGraph::lengths(std::vector<Polynomial> values, Integers shape, Type type) {
  Integers numbers;
  std::string key = concatenate("lengths ", type->name, " ", formatShape(shape));
  for (const Polynomial &value : values) {
    if (std::optional<int64_t> number = value.getConstant())
      numbers.push_back(*number);
    key += " " + *value.toFormula().spell();
  }
  if (numbers.size() == values.size())
    return constant(Tensor::fromIntegers(numbers, shape, type));
  Node node{Op::Lengths, type, std::move(shape)};
  node.lengths = std::move(values);
  return intern(std::move(node), key);
}

Value TensorGraph::length(int64_t standIn, Type type) {
  return symbols.isFixed(standIn) ? scalar(double(standIn), type)
                                  : convert(lengths({symbols.expand(standIn)}, {}), type);
}

/// One element of a pointwise op, if the limits of the sizes decide it.
static std::optional<Polynomial> foldElement(const Symbols &symbols, const Node &node,
                                             const std::vector<Polynomial> &operands) {
  const Polynomial &a = operands.front(), &b = operands.back();
  auto isBelow = [&](const Polynomial &x, const Polynomial &y) -> std::optional<bool> {
    return symbols.isNeverNegative(y - x - 1) ? std::optional(true)
           : symbols.isNeverNegative(x - y)   ? std::optional(false)
                                              : std::nullopt;
  };
  auto toNumber = [](std::optional<bool> truth) {
    return truth ? std::optional(Polynomial(*truth)) : std::nullopt;
  };
  if (node.is("convert")) {
    NumberRange range = symbols.bound(a);
    return node.type == boolean
               ? toNumber(isBelow(0, a) == true ? std::optional(true) : std::nullopt)
           : node.type->bits >= 32 && range.low >= node.type->lowest() &&
                   range.high <= node.type->largest()
               ? std::optional(a)
               : std::nullopt;
  }
  if (node.is("add") || node.is("sub") || node.is("mul") || node.is("neg"))
    return node.is("add") ? a + b : node.is("sub") ? a - b : node.is("mul") ? a * b : a * -1;
  if (node.is("div"))
    return a.divide(b);
  if (node.is("abs"))
    return symbols.isNeverNegative(a) ? std::optional(a)
           : a.getConstant()          ? std::optional(a * -1)
                                      : std::nullopt;
  if (node.is("where"))
    return a.getConstant() ? std::optional(operands[a == 0 ? 2 : 1]) : std::nullopt;
  if (node.is("less") || node.is("greater"))
    return toNumber(node.is("less") ? isBelow(a, b) : isBelow(b, a));
  if (node.is("equal"))
    return toNumber(a == b                                           ? std::optional(true)
                    : isBelow(a, b) == true || isBelow(b, a) == true ? std::optional(false)
                                                                     : std::nullopt);
  if (node.is("max") || node.is("min"))
    for (auto [low, high] : {std::pair(&a, &b), {&b, &a}})
      if (symbols.isNeverNegative(*high - *low))
        return *(node.is("max") ? high : low);
  return std::nullopt;
}

Value TensorGraph::foldLengths(const Node &node) {
  bool moves = node.isView() || node.op == Op::Concat || node.op == Op::Gather;
  if (std::ranges::count(node.operands, Op::Lengths, &Node::op) == 0 || node.type->isFloat() ||
      node.size() > mostLengths || !(moves || node.op == Op::Pointwise))
    return nullptr;
  // Each operand becomes the places of its elements in one table, which constant folding moves.
  std::vector<Polynomial> table;
  Node moved = node;
  moved.type = i64;
  for (auto [number, operand] : llvm::enumerate(moved.operands)) {
    auto elements = getPolynomials(operand);
    bool isIndices = node.op == Op::Gather && number == 1;
    if (!elements || (isIndices && !operand->isConstant))
      return nullptr;
    if (isIndices)
      continue;
    Integers places = iota(operand->size());
    for (int64_t &place : places)
      place += std::ssize(table);
    operand = constant(Tensor::fromIntegers(places, operand->shape));
    llvm::append_range(table, *elements);
  }
  std::vector<Polynomial> results;
  if (moves) {
    for (int64_t place : evaluate(&moved)->toIntegers())
      results.push_back(table[place]);
    return lengths(results, node.shape, node.type);
  }
  std::vector<std::vector<Polynomial>> operands(node.size());
  for (Value places : moved.operands)
    for (auto [element, place] :
         llvm::zip_equal(operands, evaluate(broadcast(places, node.shape))->toIntegers()))
      element.push_back(table[place]);
  for (const std::vector<Polynomial> &element : operands) {
    std::optional<Polynomial> result = foldElement(symbols, node, element);
    if (!result)
      return nullptr;
    results.push_back(*result);
  }
  return lengths(results, node.shape, node.type);
}

Value TensorGraph::recast(Value value, Integers shape) {
  if (value->op == Op::Positions)
    value = copy(value);
  return add({Op::Recast, value->type, std::move(shape), {value}});
}

Value TensorGraph::straighten(Value value, int64_t axis) {
  if (symbols.empty() || isStraight(symbols, value->digits[axis]))
    return value;
  Integers shape = value->shape;
  shape[axis] = symbols.join(shape[axis]);
  return recast(value, shape);
}

Value TensorGraph::openPositions(const Integers &shape, int64_t axis) {
  if (symbols.sizes.factor(shape[axis]).sizes.size() > 1)
    return recast(positions({symbols.join(shape[axis])}, 0), shape);
  return reshape(
      intern({Op::Positions, i64, {shape[axis]}}, concatenate("open positions ", shape[axis])),
      shape);
}

Value TensorGraph::sliceOpen(Value value, int64_t axis, const Polynomial &start,
                             const Polynomial &length) {
  if (start == 0 && length == symbols.expand(value->shape[axis]))
    return value;
  Integers shape = value->shape;
  shape[axis] = symbols.toLength(length);
  if (symbols.isFixed({value->shape[axis], shape[axis]}) && start.getConstant())
    return slice(value, axis, *start.getConstant(), shape[axis]);
  if (value->op == Op::Broadcast && value->operands[0]->shape[axis] == 1)
    return broadcast(value->operands[0], shape);
  if (value->isConstant && evaluate(value)->isUniformAlong(axis))
    return broadcast(slice(value, axis, 0, 1), shape);
  if (std::optional<int64_t> first = start.getConstant(); first && length == 1) {
    Integers starts(value->rank());
    starts[axis] = *first;
    return sliceFrom(straighten(value, axis), starts, shape);
  }
  Value indices = pointwise("add", {positions({shape[axis]}, 0), lengths({start}, {})});
  // BERT cuts its positions out of a constant.
  if (value->isConstant && !value->type->isFloat() && value->size() == value->shape[axis] &&
      evaluate(value)->toIntegers() == iota(value->size()))
    return reshape(convert(indices, value->type), shape);
  return gather(value, indices, axis);
}

Value TensorGraph::concatOpen(const Values &parts, int64_t axis) {
  Polynomial total, start;
  for (Value part : parts)
    total = total + symbols.expand(part->shape[axis]);
  // What an input puts before newer elements is a decoder's past, which starts empty.
  if (std::optional<int> past = symbols.find(parts[0]->shape[axis]);
      past && parts[0]->op == Op::Input && symbols.isGiven(*past) &&
      parts.back()->shape[axis] != parts[0]->shape[axis] && symbols.mayLearnEmpty(*past))
    throw Lesson(*past, std::nullopt);

  symbols.noteJoined(total);
  Integers shape = parts[0]->shape;
  shape[axis] = symbols.toLength(total);
  Value place = positions({shape[axis]}, 0), result = nullptr;
  for (Value part : parts) {
    if (part->size() == 0)
      continue;
    // A kernel's gather keeps to its table, so the places of the other parts do no harm.
    Value first = lengths({start}, {}), stretched = part;
    if (part->shape[axis] != 1)
      stretched = add({Op::Gather,
                       part->type,
                       shape,
                       {straighten(part, axis), pointwise("sub", {place, first})},
                       {axis}});
    result = result ? pointwise("where", {pointwise("less", {positions(shape, axis), first}),
                                          result, stretched})
                    : stretched;
    start = start + symbols.expand(part->shape[axis]);
  }
  return result;
}

Value TensorGraph::gatherOpen(Value data, Value indices, int64_t axis, const Integers &shape) {
  Polynomial extent = symbols.expand(data->shape[axis]);
  if (std::optional<double> index = indices->getScalar())
    return reshape(sliceOpen(data, axis, (*index < 0 ? extent : 0) + int64_t(*index), 1), shape);
  // Indices that count through the table in order leave it as it is.
  if (std::optional<Ramp> ramp = matchRamp(symbols, indices); ramp && ramp->least == 0) {
    Integers compact = shape;
    Polynomial reached = 1;
    bool isInOrder = true;
    for (int64_t i = indices->rank(); i-- > 0;) {
      if (ramp->steps[i] == 0) {
        compact[axis + i] = 1;
        continue;
      }
      isInOrder &= ramp->steps[i] == reached;
      reached = reached * symbols.expand(indices->shape[i]);
    }
    if (isInOrder && reached == extent)
      return broadcast(reshape(data, compact), shape);
  }
  return add({Op::Gather, data->type, shape, {straighten(data, axis), indices}, {axis}});
}
