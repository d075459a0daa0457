#include "Bands.h"

#include "Diagonals.h"
#include "Rewrite.h"

#include <algorithm>
#include <cmath>

using namespace rocmlir;
using namespace rocmlir::model;

namespace {

/// A score that lies so far below another gets no weight, as in Padding.h.
constexpr double faintGap = 9000;
/// The keys around a query among which one has to be visible.
constexpr int64_t keysLookedAt = 32;
constexpr int deepestMask = 32;

/// A value with one number from distance `low` to `high`, and one on each side of that.
struct Band {
  int64_t low, high;
  Value before, within, after;

  Value at(int64_t distance) const {
    return distance < low ? before : distance > high ? after : within;
  }
};

/// Of the scores of one softmax.
class BandedScores {
public:
  BandedScores(TensorGraph &graph, Diagonals &diagonals, const std::set<Value> &afterProducts,
               Value scores)
      : graph(graph), diagonals(diagonals), afterProducts(afterProducts), scores(scores),
        axes{scores->rank() - 2, scores->rank() - 1} {}

  /// The same scores, with minus infinity at the keys that can be skipped. Null if there are none.
  Value hideOutside() {
    findBands(scores, axes, 0);
    std::set<int64_t> outside;
    int64_t low = diagonals.getFirst(), high = graph.symbols.sizes.most(scores->shape.back()) - 1;
    int64_t first = low, last = high;
    for (const Band &band : llvm::make_second_range(bands)) {
      low = std::max(low, band.low);
      high = std::min(high, band.high);
      outside.insert({band.low - 1, band.high + 1});
    }
    std::erase_if(outside, [&](int64_t distance) { return distance < first || distance > last; });
    Value ceiling = findCeiling(outside);
    if (outside.empty() || !ceiling)
      return nullptr;

    Value isHidden = graph.pointwise("greater", getDistances(scores->shape, axes), double(high));
    if (low > first)
      isHidden = graph.pointwise(
          "logical_or",
          {isHidden, graph.pointwise("less", getDistances(scores->shape, axes), double(low))});
    Value isVisible =
        ceiling->getScalar() == -INFINITY ? graph.scalar(1, boolean) : findVisible(ceiling);
    if (!isVisible || isVisible->getScalar() == 0)
      return nullptr;
    Value kept = nullptr;
    if (isVisible->getScalar()) {
      kept = substitute({.distance = 0});
    } else {
      Value reach = graph.pointwise("add", {graph.positionsInPlace(scores->shape, axes.query),
                                            countLastQueries(isVisible, low, high)});
      Value isBanded =
          graph.pointwise("less", {reach, graph.length(scores->shape[axes.query], i32)});
      isHidden = graph.pointwise("logical_and", {isBanded, isHidden});
      kept = substitute({});
    }
    graph.imitate(scores);
    return graph.broadcast(graph.pointwise("where", {isHidden, graph.scalar(-INFINITY), kept}),
                           scores->shape);
  }

private:
  /// What stands for the bands: their values at one distance, or else formulas. `isBias` also puts
  /// 0 for the product.
  struct Substitution {
    std::optional<int64_t> distance;
    bool isBias = false;
    Value product = nullptr;
    std::map<std::pair<Value, ScoreAxes>, Value> done;
  };

  std::optional<Band> readBand(Value table) {
    std::shared_ptr<const Tensor> values = evaluate(table);
    int64_t middle = -diagonals.getFirst(), last = values->size() - 1;
    if (last == 0)
      return Band{diagonals.getFirst(), INT32_MAX, table, table, table};
    auto findEnd = [&](int64_t from, int64_t step) {
      while (from + step >= 0 && from + step <= last &&
             values->getReal(from + step) == values->getReal(from))
        from += step;
      return from;
    };
    int64_t low = findEnd(middle, -1), high = findEnd(middle, 1);
    if ((low > 0 && findEnd(low - 1, -1) > 0) || (high < last && findEnd(high + 1, 1) < last))
      return std::nullopt;
    auto at = [&](int64_t index) { return graph.constant(values->select({}, {}, index)); };
    return Band{low - middle, high - middle, at(0), at(middle), at(last)};
  }

  /// Returns whether `value` is a band or follows from one.
  bool findBands(Value value, ScoreAxes own, int depth) {
    if (!own.hasBoth() || depth == deepestMask)
      return false;
    if (auto known = isBanded.find({value, own}); known != isBanded.end())
      return known->second;
    bool found = false;
    if (Value table = afterProducts.contains(value) ? nullptr : diagonals.tabulate(value, own)) {
      std::optional<Band> band = readBand(table->size() == 1 ? graph.reshape(table, {}) : table);
      if ((found = band.has_value()))
        bands[{value, own}] = *band;
    } else if (!value->isConstant) {
      for (auto [number, operand] : llvm::enumerate(value->operands))
        if (std::optional<ScoreAxes> inner = own.inOperand(value, number))
          found |= findBands(operand, *inner, depth + 1);
    }
    return isBanded[{value, own}] = found;
  }

  Value getDistances(const Integers &shape, ScoreAxes own) {
    return graph.pointwise(
        "sub", {graph.positionsInPlace(shape, own.key), graph.positionsInPlace(shape, own.query)});
  }

  Value spell(const Band &band, const Integers &shape, ScoreAxes own) {
    Value distances = getDistances(shape, own), result = band.within;
    for (auto [test, edge, beyond] :
         {std::tuple("less", band.low, band.before), {"greater", band.high, band.after}})
      if (beyond != band.within)
        result = graph.pointwise("where",
                                 {graph.pointwise(test, distances, double(edge)), beyond, result});
    return result;
  }

  /// Whether a change of the product changes `node` by about as much at most.
  static bool keepsModerate(Value node, size_t number) {
    constexpr double largestFactor = 100;
    if (node->is("mul") || node->is("div")) {
      double factor = std::abs(node->operands[1]->getScalar().value_or(NAN));
      return (node->is("mul") ? factor : 1 / factor) <= largestFactor;
    }
    bool hasScalars = llvm::all_of(llvm::drop_begin(node->operands),
                                   [](Value operand) { return operand->getScalar().has_value(); });
    return node->isView() || node->is("add") || node->is("sub") ||
           (node->is("where") && number > 0) ||
           (hasScalars &&
            llvm::is_contained({"convert", "max", "min", "round", "saturate", "tanh"}, node->name));
  }

  /// `node` with `operands`, which may lack axes, or be null for unknown ones.
  Value rebuild(Value node, ScoreAxes own, Values operands) {
    auto has = [&](double number) {
      return llvm::any_of(operands,
                          [&](Value each) { return each && each->getScalar() == number; });
    };
    if (node->is("add") && has(-INFINITY))
      return graph.scalar(-INFINITY);
    if ((node->is("logical_and") && has(0)) || (node->is("logical_or") && has(1)))
      return graph.scalar(node->is("logical_or"), boolean);
    if (node->is("where") && operands[0] && operands[0]->getScalar())
      return operands[operands[0]->getScalar() == 0 ? 2 : 1];
    if (llvm::is_contained(operands, nullptr))
      return nullptr;
    if (node->op == Op::Pointwise)
      return graph.narrow(graph.rebuild(node, operands));
    Value source = graph.narrow(graph.broadcast(operands[0], node->operands[0]->shape));
    if (source->size() == 1)
      return graph.reshape(source, {});
    if (node->op != Op::Reshape)
      return node->op == Op::Transpose ? graph.transpose(source, node->parameters) : source;
    Integers from = node->operands[0]->shape, to = node->shape;
    ScoreAxes inner = *own.inOperand(node, 0);
    for (int64_t ScoreAxes::*axis : {&ScoreAxes::query, &ScoreAxes::key})
      if (own.*axis >= 0)
        to[own.*axis] = from[inner.*axis] = source->shape[inner.*axis];
    return graph.reshape(graph.broadcast(source, from), to);
  }

  Value substitute(Value value, ScoreAxes own, Substitution &how, int depth) {
    if (auto band = bands.find({value, own}); band != bands.end())
      return how.distance ? band->second.at(*how.distance) : spell(band->second, value->shape, own);
    bool isOfProduct = how.isBias && afterProducts.contains(value);
    if (!isOfProduct && !isBanded[{value, own}])
      return value;
    // A second product may well be a mask.
    if (value->op == Op::Dot) {
      how.product = how.product ? how.product : value;
      return how.product == value ? graph.scalar(0) : nullptr;
    }
    if (auto known = how.done.find({value, own}); known != how.done.end())
      return known->second;
    Values operands;
    for (auto [number, operand] : llvm::enumerate(value->operands)) {
      std::optional<ScoreAxes> inner = own.inOperand(value, number);
      bool isUnknown =
          !inner || depth > deepestMask ||
          (isOfProduct && afterProducts.contains(operand) && !keepsModerate(value, number));
      operands.push_back(isUnknown ? nullptr : substitute(operand, *inner, how, depth + 1));
    }
    return how.done[{value, own}] = rebuild(value, own, operands);
  }

  Value substitute(Substitution how) {
    Value result = substitute(scores, axes, how, 0);
    return result ? graph.narrow(graph.broadcast(result, scores->shape)) : nullptr;
  }

  /// Null if it is unknown, or differs from query to query.
  Value getBias(int64_t distance) {
    Value bias = substitute({.distance = distance, .isBias = true});
    return bias && bias->shape[axes.query] == 1 ? bias : nullptr;
  }

  /// The largest bias of any key at those distances.
  Value findCeiling(const std::set<int64_t> &distances) {
    Value ceiling = nullptr;
    for (int64_t distance : distances) {
      Value bias = getBias(distance);
      if (!bias)
        return nullptr;
      graph.precision = f32;
      bias = graph.reduce("reduce_max", bias, axes.key);
      ceiling = ceiling && ceiling != bias ? graph.pointwise("max", {ceiling, bias}) : bias;
    }
    return ceiling;
  }

  /// For each key, whether within the band it outweighs all that lie outside.
  Value findVisible(Value ceiling) {
    Value bias = getBias(0);
    // Each query then has a key of its own in the band.
    if (!bias || scores->shape[axes.query] != scores->shape[axes.key])
      return nullptr;
    graph.precision = f32;
    return graph.narrow(
        graph.pointwise("greater", graph.pointwise("sub", {bias, ceiling}), faintGap));
  }

  /// How many queries there are from the first on that has no visible key near it. A run that only
  /// times the kernels leaves this 0, which is right for a batch without padding.
  Value countLastQueries(Value isVisible, int64_t low, int64_t high) {
    graph.label = "the queries that see all keys";
    int64_t length = scores->shape[axes.key];
    Integers shape = isVisible->shape;
    shape[axes.key] = length;
    int64_t from = std::max(low, std::min(high, keysLookedAt / 2) - keysLookedAt + 1);
    Integers near{length, std::min(high - from + 1, keysLookedAt)};
    Value keys =
        graph.pointwise("add", {graph.positionsInPlace(near, 0), graph.positionsInPlace(near, 1)});
    keys = graph.pointwise("max", graph.pointwise("add", keys, double(from)), 0);
    keys = graph.pointwise("min", {keys, graph.pointwise("sub", graph.length(length, i32), 1)});
    Value seen = graph.gather(graph.broadcast(isVisible, shape), keys, axes.key);
    seen = graph.reduce("reduce_max", graph.convert(seen, f32), axes.key + 1);
    Value seesOne = graph.convert(graph.reshape(seen, shape), boolean);
    Value following = graph.convert(
        graph.pointwise("sub", {graph.length(length), graph.positions({length}, 0)}), f32);
    Value counts = graph.pointwise("where", {seesOne, graph.scalar(0), following});
    return graph.convert(graph.reduce("reduce_max", counts, axes.key), i32);
  }

  TensorGraph &graph;
  Diagonals &diagonals;
  const std::set<Value> &afterProducts;
  Value scores;
  ScoreAxes axes;
  std::map<std::pair<Value, ScoreAxes>, Band> bands;
  std::map<std::pair<Value, ScoreAxes>, bool> isBanded;
};

} // namespace

void model::skipOutsideBands(ImportedModel &model) {
  TensorGraph &graph = model.graph;
  const mlir::rock::Sizes &sizes = graph.symbols.sizes;
  std::map<Integers, Diagonals> diagonals;
  std::set<Value> afterProducts = findAfterProducts(Uses(model.getResults()));
  rewrite(model, [&](Value node, const Replacements &done) -> Value {
    if (afterProducts.contains(node))
      afterProducts.insert(done.at(node));
    if (node->op != Op::Softmax || node->rank() < 2 || node->axis() != node->rank() - 1 ||
        !afterProducts.contains(node))
      return nullptr;
    Integers lengths(node->shape.end() - 2, node->shape.end());
    if (llvm::any_of(lengths, [&](int64_t length) {
          return length == 1 || sizes.most(length) > largestExact / 8 ||
                 sizes.factor(length).sizes.size() > 1;
        }))
      return nullptr;
    Diagonals &own =
        diagonals.try_emplace(lengths, graph, sizes.most(lengths[0]), sizes.most(lengths[1]))
            .first->second;
    Value scores =
        BandedScores(graph, own, afterProducts, done.at(node->operands[0])).hideOutside();
    return scores ? graph.rebuild(node, {scores}) : nullptr;
  });
}
