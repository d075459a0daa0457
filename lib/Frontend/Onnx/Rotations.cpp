#include "Rotations.h"

#include "Bounds.h"
#include "Interleave.h"
#include "Rewrite.h"

#include <algorithm>
#include <cmath>

using namespace rocmlir;
using namespace rocmlir::model;

namespace {

/// Where the elements of a view lie in the row-major value beneath it.
struct Place {
  int64_t offset = 0;
  Integers strides;
};

/// Nothing if a new axis would join old ones that are not in order in memory.
std::optional<Integers> restride(const Integers &from, const Integers &strides,
                                 const Integers &to) {
  Integers result(to.size());
  size_t axis = from.size();
  int64_t left = 1, stride = 0;
  for (size_t own = to.size(); own-- > 0;) {
    while (left % to[own]) {
      --axis;
      if (from[axis] > 1 && left > 1 && strides[axis] != stride * left)
        return std::nullopt;
      stride = left == 1 ? strides[axis] : stride;
      left *= from[axis];
    }
    result[own] = stride;
    stride *= to[own];
    left /= to[own];
  }
  return result;
}

std::optional<Place> locate(Value view) {
  if (!view->isView())
    return Place{0, getRowMajorStrides(view->shape)};
  std::optional<Place> place = locate(view->operands[0]);
  if (!place)
    return place;
  Integers strides = place->strides;
  if (view->op == Op::Reshape) {
    std::optional<Integers> own = restride(view->operands[0]->shape, strides, view->shape);
    return own ? std::optional(Place{place->offset, *own}) : std::nullopt;
  }
  if (view->op != Op::Transpose && view->op != Op::Slice)
    return std::nullopt;
  for (auto [axis, number] : llvm::enumerate(view->parameters))
    if (view->op == Op::Slice)
      place->offset += number * strides[axis];
    else
      place->strides[axis] = strides[number];
  return place;
}

/// How a view lies over the rows and columns of a projection.
struct Cut {
  /// Its axes that run over the rows, the outermost first.
  Integers rowAxes;
  Integers columns;
};

/// Nothing unless it has all the rows, and the same columns of each.
std::optional<Cut> findCut(Value view, Value projection) {
  std::optional<Place> place = locate(view);
  int64_t width = projection->shape.back(), rows = 1;
  if (!place)
    return std::nullopt;
  Cut cut{{}, {place->offset}};
  for (auto [axis, length, stride] : llvm::enumerate(view->shape, place->strides)) {
    if (length == 1)
      continue;
    if (stride % width == 0) {
      cut.rowAxes.push_back(int64_t(axis));
      rows *= length;
      continue;
    }
    if (cut.columns.back() + (length - 1) * stride >= width)
      return std::nullopt;
    for (int64_t start : std::exchange(cut.columns, {}))
      for (int64_t step = 0; step < length; ++step)
        cut.columns.push_back(start + step * stride);
  }
  std::ranges::sort(cut.rowAxes, std::greater(),
                    [&](int64_t axis) { return place->strides[axis]; });
  return rows * width == projection->size() ? std::optional(cut) : std::nullopt;
}

/// Whether the model itself holds `table` in 16 bits, signs apart.
bool isRounded(Value table) {
  table = skipViews(table);
  if (table->is("mul") && table->operands[1]->isConstant)
    return isRounded(table->operands[0]) &&
           std::ranges::all_of(
               f32->decodeAll(evaluate(table->operands[1])->bytes, table->operands[1]->size()),
               [](double factor) { return std::abs(factor) == 1; });
  return table->is("round");
}

struct Rotation {
  Value result, swap;
  /// Rows x 1 x head, where the rows have the shape `rows`.
  Value cosines, sines;
  Integers rows, columns;
};

class Rotator {
public:
  Rotator(ImportedModel &model, Type asked)
      : model(model), graph(model.graph), uses(model.getResults()),
        afterProducts(findAfterProducts(uses)), asked(asked) {}

  void run() {
    std::map<Value, std::vector<Rotation>> byProjection;
    for (Value node : uses.nodes())
      if (node->op == Op::Swap)
        if (std::optional<Rotation> rotation = match(node))
          byProjection[skipViews(node)].push_back(*rotation);
    std::set<Value> results;
    for (const auto &[projection, rotations] : byProjection)
      for (const Rotation &rotation : rotations)
        results.insert(rotation.result);
    // An epilogue pairs its columns only once.
    std::erase_if(byProjection, [&](const auto &entry) {
      return results.contains(entry.first) || !canMove(entry.first, entry.second);
    });
    std::map<Value, Value> unrotated;
    for (const auto &[projection, rotations] : byProjection)
      for (const Rotation &rotation : rotations)
        unrotated[rotation.result] = rotation.swap->operands[0];
    rewrite(model, [&](Value node, const Replacements &done) -> Value {
      if (unrotated.contains(node))
        return done.at(unrotated.at(node));
      return byProjection.contains(node) ? rotate(node, done.at(node), byProjection.at(node))
                                         : nullptr;
    });
  }

private:
  /// The product that `value` follows from, column by column.
  static Value findProduct(Value value) {
    int64_t width = value->shape.back();
    while (!value->isLeaf() && (value->op == Op::Pointwise || value->op == Op::Reshape) &&
           value->rank() > 0 && value->shape.back() == width)
      value = value->operands[0];
    return value->op == Op::Dot && value->shape.back() == width ? value : nullptr;
  }

  /// Multiplies `table` by all that `term` is then multiplied by. Returns the sum that it ends in.
  Value followFactors(Value term, Value user, Value &table) {
    for (; user && user->is("mul"); user = uses.getSoleUser(term = user)) {
      Value factor = user->operands[user->operands[0] == term];
      if (user->shape != term->shape || afterProducts.contains(factor))
        return nullptr;
      table = graph.pointwise("mul", {factor, table});
    }
    return user && user->is("add") && user->shape == term->shape ? user : nullptr;
  }

  /// Null if it differs from head to head.
  Value arrangeByRows(Value table, Value x, const Cut &cut) {
    table = graph.narrow(graph.broadcast(table, x->shape));
    Integers order = cut.rowAxes, shape;
    for (int64_t axis : order)
      shape.push_back(table->shape[axis]);
    shape.insert(shape.end(), {1, table->shape.back()});
    for (int64_t axis = 0; axis < x->rank(); ++axis)
      if (!llvm::is_contained(cut.rowAxes, axis))
        order.push_back(axis);
    return multiplyAll(shape) == table->size() ? graph.reshape(graph.transpose(table, order), shape)
                                               : nullptr;
  }

  std::optional<Rotation> match(Value swap) {
    Value x = swap->operands[0], projection = skipViews(x);
    const Values &users = uses.getUsers(x);
    if (x == projection || users.size() != 2 || uses.isRoot(x) || projection->rank() == 0 ||
        !findProduct(projection) || !graph.symbols.isFixed(projection->shape.back()))
      return std::nullopt;
    graph.imitate(swap);
    Value cosines = graph.scalar(1), sines = cosines;
    Value sum = followFactors(x, users[users[0] == swap], cosines);
    std::optional<Cut> cut = findCut(x, projection);
    if (!sum || sum != followFactors(swap, uses.getSoleUser(swap), sines) || !cut)
      return std::nullopt;
    int64_t head = x->shape.back();
    if (llvm::is_contained(cut->rowAxes, x->rank() - 1) || projection->shape.back() % head ||
        std::ssize(cut->columns) % head)
      return std::nullopt;
    for (auto [index, column] : llvm::enumerate(cut->columns))
      if (column % head != int64_t(index) % head ||
          column / head != cut->columns[index / head * head] / head)
        return std::nullopt;
    Rotation rotation{sum, swap, arrangeByRows(cosines, x, *cut), arrangeByRows(sines, x, *cut)};
    for (int64_t axis : cut->rowAxes)
      rotation.rows.push_back(x->shape[axis]);
    rotation.columns = cut->columns;
    return rotation.cosines && rotation.sines ? std::optional(rotation) : std::nullopt;
  }

  /// Whether they are all alike, and nothing else reads the columns that they turn.
  bool canMove(Value projection, const std::vector<Rotation> &rotations) const {
    const Rotation &first = rotations.front();
    std::set<Value> sources;
    std::set<int64_t> turned;
    for (const Rotation &rotation : rotations) {
      if (rotation.cosines != first.cosines || rotation.sines != first.sines ||
          rotation.rows != first.rows || rotation.swap->parameters != first.swap->parameters ||
          rotation.swap->shape.back() != first.swap->shape.back())
        return false;
      sources.insert(rotation.swap->operands[0]);
      turned.insert(rotation.columns.begin(), rotation.columns.end());
    }
    for (Values pending{projection}; !pending.empty();) {
      Value view = pending.back();
      pending.pop_back();
      std::optional<Cut> cut = findCut(view, projection);
      auto isTurned = [&](int64_t column) { return turned.contains(column); };
      if (sources.contains(view) || (cut && std::ranges::none_of(cut->columns, isTurned)))
        continue;
      if (uses.isRoot(view) || !std::ranges::all_of(uses.getUsers(view), [](Value user) {
            return user->op == Op::Reshape || user->op == Op::Transpose || user->op == Op::Slice;
          }))
        return false;
      llvm::append_range(pending, uses.getUsers(view));
    }
    return true;
  }

  /// An epilogue loads a table for each element, so it gets no more bits than its result will have.
  Value prepare(Value table, const Integers &rows, bool isNarrow, int64_t interleavedHalf) {
    Value &prepared = tables[{table, rows, isNarrow, interleavedHalf}];
    if (prepared)
      return prepared;
    isNarrow |= isRounded(table);
    prepared = interleavedHalf > 1 ? Interleaving{interleavedHalf, {1}}.view(graph, table) : table;
    Integers shape = table->shape;
    // With a row for each token, the GEMM need not end a tile where a sequence ends.
    if (std::ranges::count_if(rows, [&](int64_t each) { return !graph.symbols.isFixed(each); }) > 1)
      std::ranges::copy(rows, shape.begin());
    if (shape != table->shape || (prepared != table && !table->isConstant))
      prepared = graph.copy(graph.broadcast(prepared, shape));
    if (isNarrow && !skipViews(prepared)->is("round") && bounds.fitsHalf(table) &&
        bounds.getLargest(table) >= smallForHalf)
      prepared = graph.round(prepared, f16);
    return prepared;
  }

  Value rotate(Value old, Value projection, const std::vector<Rotation> &rotations) {
    const Rotation &first = rotations.front();
    int64_t head = first.swap->shape.back(), heads = projection->shape.back() / head;
    Integers shape = first.rows, isTurned(heads);
    shape.insert(shape.end(), {heads, head});
    for (const Rotation &rotation : rotations)
      for (int64_t column : rotation.columns)
        isTurned[column / head] = 1;
    bool isNarrow = asked != f32 || first.result->precision != f32;
    std::set<Value> results;
    for (const Rotation &rotation : rotations)
      results.insert(rotation.result);
    int64_t half = first.swap->parameters[0], interleaved = 1;
    if (half > 1 && onlyMeetEachOther(uses, results) && canReorderColumns(uses, old)) {
      projection = Interleaving{half, isTurned}.applyToConstants(graph, projection);
      std::swap(half, interleaved);
    }
    graph.imitate(old);
    auto times = [&](Value rows, Value table) {
      return graph.pointwise("mul", {rows, prepare(table, first.rows, isNarrow, interleaved)});
    };
    Value x = graph.reshape(projection, shape), straight = times(x, first.cosines);
    Value across = times(graph.swapHalves(x, half), first.sines);
    Value turns = graph.constant(Tensor::fromIntegers(isTurned, {heads, 1}, boolean));
    return graph.reshape(
        graph.pointwise("where", {turns, graph.pointwise("add", {straight, across}), x}),
        projection->shape);
  }

  ImportedModel &model;
  TensorGraph &graph;
  Uses uses;
  std::set<Value> afterProducts;
  Type asked;
  Bounds bounds;
  std::map<std::tuple<Value, Integers, bool, int64_t>, Value> tables;
};

} // namespace

void model::rotateInProjections(ImportedModel &model, Type asked) { Rotator(model, asked).run(); }
