#include "Halves.h"

using namespace rocmlir;
using namespace rocmlir::model;

namespace {

struct Term {
  Value value;
  int sign = 1;
};

Term takeSign(Term term) {
  while (term.value->is("neg") ||
         (term.value->is("mul") && term.value->operands[1]->getScalar() == -1))
    term = {term.value->operands[0], -term.sign};
  return term;
}

bool isSum(Value value) { return value->is("add") || value->is("sub"); }

Term getAddend(Term sum, int side) {
  return {sum.value->operands[side], side == 1 && sum.value->is("sub") ? -sum.sign : sum.sign};
}

class Joiner {
public:
  Joiner(TensorGraph &graph, Integers shape, bool interleaves)
      : graph(graph), shape(std::move(shape)), interleaves(interleaves) {}

  /// Null if no op does to whole rows what made `first` and `second` of their halves.
  Value join(Term first, Term second, int depth = 3) {
    first = takeSign(first);
    second = takeSign(second);
    Value a = first.value, b = second.value;
    if (a->shape != shape || b->shape != shape || a->isKnown || b->isKnown || depth == 0)
      return nullptr;
    if (isSum(a) && isSum(b))
      return joinSums(first, second, depth);
    Value whole = a->is("mul") && b->is("mul") ? joinProducts(a, b, depth) : joinSources(a, b);
    if (!whole)
      return nullptr;
    return graph.pointwise(
        "mul", {whole, joinTables(graph.scalar(first.sign), graph.scalar(second.sign))});
  }

private:
  Value joinSums(Term first, Term second, int depth) {
    for (int side : {0, 1})
      if (Value one = join(getAddend(first, 0), getAddend(second, side), depth - 1))
        if (Value other = join(getAddend(first, 1), getAddend(second, 1 - side), depth - 1))
          return graph.pointwise("add", {one, other});
    return nullptr;
  }

  Value joinProducts(Value a, Value b, int depth) {
    for (int left : {0, 1})
      for (int right : {0, 1})
        if (Value rows = join({a->operands[left]}, {b->operands[right]}, depth - 1))
          return graph.pointwise("mul",
                                 {rows, joinTables(a->operands[1 - left], b->operands[1 - right])});
    return nullptr;
  }

  Value joinSources(Value a, Value b) {
    if (Value rows = findRows(a, b))
      return rows;
    Value rows = findRows(b, a);
    return rows ? graph.swapHalves(rows, interleaves ? 1 : shape.back()) : nullptr;
  }

  /// What `low` and `high` are the halves of, in that order.
  Value findRows(Value low, Value high) {
    Op op = interleaves ? Op::Gather : Op::Slice;
    if (low->op != op || high->op != op || low->operands[0] != high->operands[0])
      return nullptr;
    Value rows = low->operands[0];
    if (interleaves)
      return rows->shape.back() == 2 * shape.back() && takesEverySecond(low, 0) &&
                     takesEverySecond(high, 1)
                 ? rows
                 : nullptr;
    Integers starts = low->parameters;
    starts.back() += shape.back();
    if (starts != high->parameters)
      return nullptr;
    for (int64_t axis = 0; axis < rows->rank(); ++axis)
      rows = graph.slice(rows, axis, low->parameters[axis],
                         shape[axis] * (axis == rows->rank() - 1 ? 2 : 1));
    return rows;
  }

  static bool takesEverySecond(Value gather, int64_t first) {
    Value indices = gather->operands[1];
    if (!indices->isConstant || indices->rank() != 1 || gather->axis() != gather->rank() - 1)
      return false;
    Integers wanted = iota(indices->size());
    for (int64_t &index : wanted)
      index = 2 * index + first;
    return evaluate(indices)->toIntegers() == wanted;
  }

  Value joinTables(Value a, Value b) {
    Integers own = graph.broadcastShapes(graph.broadcastShapes(a->shape, b->shape), {shape.back()});
    Integers joined = own, parted = own;
    joined.back() *= 2;
    if (interleaves)
      parted.push_back(1);
    Values parts{graph.reshape(graph.broadcast(a, own), parted),
                 graph.reshape(graph.broadcast(b, own), parted)};
    return graph.reshape(graph.concat(parts, std::ssize(parted) - 1), joined);
  }

  TensorGraph &graph;
  /// Of a half.
  Integers shape;
  bool interleaves;
};

} // namespace

Value model::joinHalves(TensorGraph &graph, const Values &parts, int64_t axis) {
  Value first = parts.front(), second = parts.back();
  if (parts.size() != 2 || first->shape != second->shape || first->type != f32 ||
      second->type != f32 || axis != first->rank() - 1 || first->size() == 0)
    return nullptr;
  Integers half = first->shape, joined = half;
  joined.back() *= 2;
  bool interleaves = half.back() == 1 && first->op == Op::Reshape && second->op == Op::Reshape;
  if (interleaves) {
    half.pop_back();
    first = first->operands[0];
    second = second->operands[0];
  }
  if (half.empty() || !graph.symbols.isFixed(half.back()))
    return nullptr;
  Value whole = Joiner(graph, half, interleaves).join({first}, {second});
  return whole ? graph.reshape(whole, joined) : nullptr;
}
