// The ONNX operators that make, inspect and rearrange tensors. Each becomes views where it can and
// a gather where it cannot; on shapes and weights, TensorGraph folds the result away.

#include "Halves.h"
#include "Import.h"

#include <algorithm>
#include <cmath>
#include <utility>

using namespace rocmlir;
using namespace rocmlir::model;

namespace {

Value convertConstant(const Call &call) {
  for (const auto &[name, attribute] : call.attributes) {
    if (attribute.tensor)
      return call.graph.constant(attribute.tensor);
    auto getShape = [&](const auto &list) {
      return name.ends_with('s') || list.size() != 1 ? Integers{std::ssize(list)} : Integers{};
    };
    if (name.starts_with("value_int"))
      return call.graph.constant(
          Tensor::fromIntegers(attribute.integers, getShape(attribute.integers)));
    if (!name.starts_with("value_float"))
      continue;
    Tensor tensor = Tensor::zeros(f32, getShape(attribute.reals));
    for (int64_t i = 0; i < tensor.size(); ++i)
      tensor.setReal(i, attribute.reals[i]);
    return call.graph.constant(std::move(tensor));
  }
  reject("only dense numbers are supported as its value");
}

Value convertConstantOfShape(const Call &call) {
  TensorGraph &graph = call.graph;
  auto given = call.attributes.find("value");
  bool isGiven = given != call.attributes.end() && given->second.tensor;
  Value fill = isGiven ? graph.reshape(graph.constant(given->second.tensor), {}) : graph.scalar(0);
  return graph.broadcast(fill, call.getLengths(0));
}

Value makeRange(const Call &call, Value positions) {
  TensorGraph &graph = call.graph;
  Value steps = graph.convert(positions, call[0]->type);
  return graph.pointwise("add", {graph.pointwise("mul", {steps, graph.reshape(call[2], {})}),
                                 graph.reshape(call[0], {})});
}

Value convertRange(const Call &call) {
  TensorGraph &graph = call.graph;
  if ((call[0]->op == Op::Lengths || call[1]->op == Op::Lengths) && call[0]->size() == 1 &&
      call[1]->size() == 1) {
    std::optional<Polynomial> count = (call.getPolynomials(1)[0] - call.getPolynomials(0)[0])
                                          .divide(call.getScalar(2)->getInteger(0));
    if (!count)
      reject("its step does not divide its open length");
    if (graph.symbols.isNeverNegative(*count * -1))
      return makeRange(call, graph.integers({}));
    return makeRange(call, graph.positions({graph.symbols.toLength(*count)}, 0));
  }
  std::shared_ptr<const Tensor> start = call.getScalar(0), limit = call.getScalar(1);
  double distance = start->type->isFloat()
                        ? limit->getReal(0) - start->getReal(0)
                        : double(__int128(limit->getInteger(0)) - start->getInteger(0));
  double count = std::ceil(distance / call.getScalar(2)->getReal(0));
  if (!(std::abs(count) < 0x1p31))
    reject("it has a step of zero, or 2^31 elements or more");
  return makeRange(call, graph.integers(iota(std::max(count, 0.0))));
}

Value convertShape(const Call &call) {
  const Integers &shape = call[0]->shape;
  int64_t rank = std::ssize(shape);
  auto place = [&](int64_t axis) { return std::clamp<int64_t>(axis + (axis < 0) * rank, 0, rank); };
  int64_t start = place(call.getInteger("start", 0)), end = place(call.getInteger("end", rank));
  std::vector<Polynomial> lengths;
  for (int64_t axis = start; axis < end; ++axis)
    lengths.push_back(call.graph.symbols.expand(shape[axis]));
  return call.graph.lengths(lengths, {std::ssize(lengths)});
}

Value convertNonZero(const Call &call) {
  std::shared_ptr<const Tensor> x = call.getConstant(0);
  Integers strides = getRowMajorStrides(x->shape), coordinates;
  int64_t rank = std::ssize(strides);
  if (rank == 0)
    reject("it needs a tensor of rank 1 or more");
  for (int64_t axis = 0; axis < rank; ++axis)
    for (int64_t i = 0; i < x->size(); ++i)
      if (x->getReal(i) != 0)
        coordinates.push_back(i / strides[axis] % x->shape[axis]);
  return call.graph.reshape(call.graph.integers(coordinates),
                            {rank, std::ssize(coordinates) / rank});
}

Values convertDropout(const Call &call) {
  if (call.has(2) && call.getScalar(2)->getInteger(0))
    reject("it is in training mode; export the model for inference");
  return {call[0], call.graph.broadcast(call.graph.scalar(1, boolean), call[0]->shape)};
}

/// A length that comes to 0 copies the input's axis. Another length may then make up for that.
void rejectOpenZeros(const Symbols &symbols, const Integers &from, const Integers &to) {
  auto mayBeZero = [&](int64_t length) {
    return !symbols.isNeverNegative(symbols.expand(length) - 1);
  };
  if (std::ranges::count_if(to, [&](int64_t length) { return length < 1 || mayBeZero(length); }) <
      2)
    return;
  for (auto [own, length] : llvm::zip(from, to))
    if (length > 0 && mayBeZero(length) && symbols.expand(own) != symbols.expand(length))
      reject("the length ", length, " may be 0, which would copy an axis of its input");
}

Value convertReshape(const Call &call) {
  Integers shape = call.getLengths(1);
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis)
    if (shape[axis] == 0 && !call.getInteger("allowzero", 0))
      shape[axis] = call[0]->shape[wrapAxis(axis, call[0]->rank())];
  if (!call.getInteger("allowzero", 0))
    rejectOpenZeros(call.graph.symbols, call[0]->shape, shape);
  if (auto open = std::ranges::find(shape, -1); open != shape.end()) {
    *open = 1;
    Symbols &symbols = call.graph.symbols;
    int64_t size = call[0]->size(), known = std::max<int64_t>(call.graph.count(shape), 1);
    *open = size / known;
    if (size % known && !symbols.isFixed({size, known})) {
      std::optional<Polynomial> rest = symbols.expand(size).divide(symbols.expand(known));
      if (!rest)
        reject(known, " does not divide ", size);
      *open = symbols.toLength(*rest);
    }
  }
  return call.graph.reshape(call[0], shape);
}

Value convertFlatten(const Call &call) {
  bool isAtEnd = call.getInteger("axis", 1) == call[0]->rank();
  return flatten(call.graph, call[0], isAtEnd ? call[0]->rank() : call.getAxis(1));
}

Value convertSqueeze(const Call &call) {
  Integers axes = wrapAxes(call.getList("axes", 1), call[0]->rank()), shape;
  if (axes.empty())
    call.graph.symbols.requireFixed(call[0]->size(), "an axis that is dropped if it is 1");
  for (int64_t axis = 0; axis < call[0]->rank(); ++axis)
    if (axes.empty() ? call[0]->shape[axis] != 1 : std::ranges::count(axes, axis) == 0)
      shape.push_back(call[0]->shape[axis]);
  return call.graph.reshape(call[0], shape);
}

Value convertUnsqueeze(const Call &call) {
  Integers axes = call.getList("axes", 1), shape = call[0]->shape;
  axes = wrapAxes(axes, call[0]->rank() + std::ssize(axes));
  std::ranges::sort(axes);
  for (int64_t axis : axes)
    shape.insert(shape.begin() + axis, 1);
  return call.graph.reshape(call[0], shape);
}

Value convertTranspose(const Call &call) {
  Integers permutation = call.getList("perm", 1);
  if (permutation.empty()) {
    permutation = iota(call[0]->rank());
    std::ranges::reverse(permutation);
  }
  return call.graph.transpose(call[0], permutation);
}

Value convertExpand(const Call &call) {
  return call.graph.broadcast(call[0],
                              call.graph.broadcastShapes(call[0]->shape, call.getLengths(1)));
}

Value convertTile(const Call &call) {
  TensorGraph &graph = call.graph;
  Integers repeats = call.getLengths(1), spaced, repeated, shape;
  if (std::ssize(repeats) != call[0]->rank())
    reject("it needs one count for each axis");
  bool onlyStretches = true;
  for (size_t axis = 0; axis < repeats.size(); ++axis) {
    int64_t length = call[0]->shape[axis];
    spaced.insert(spaced.end(), {1, length});
    repeated.insert(repeated.end(), {repeats[axis], length});
    shape.push_back(graph.count({repeats[axis], length}));
    onlyStretches &= length == 1 || repeats[axis] == 1;
  }
  if (onlyStretches)
    return graph.broadcast(call[0], shape);
  return graph.reshape(graph.broadcast(graph.reshape(call[0], spaced), repeated), shape);
}

Value convertConcat(const Call &call) {
  Values parts;
  for (size_t i = 0; i < call.inputs.size(); ++i)
    parts.push_back(call[i]);
  int64_t axis = call.getAxis(std::nullopt);
  Value joined = joinHalves(call.graph, parts, axis);
  return joined ? joined : call.graph.concat(parts, axis);
}

Values convertSplit(const Call &call) {
  int64_t axis = call.getAxis(0), total = call[0]->shape[axis], count = call.outputCount;
  call.graph.symbols.requireFixed(total, "the axis that it splits");
  Integers lengths = call.getList("split", 1);
  if (lengths.empty() && count > 0) {
    lengths.assign(count, (total + count - 1) / count);
    lengths.back() = total - (count - 1) * lengths.front();
  }
  Values parts;
  int64_t start = 0;
  for (int64_t length : lengths) {
    parts.push_back(call.graph.slice(call[0], axis, start, length));
    start += length;
  }
  if (start != total)
    reject("its parts add up to ", start, ", but the axis has ", total, " elements");
  return parts;
}

/// With a step of 1. ONNX clamps both ends, which must not depend on the sizes.
Value sliceOpenAxis(TensorGraph &graph, Value x, int64_t axis, const Polynomial &start,
                    const Polynomial &end) {
  Symbols &symbols = graph.symbols;
  x = graph.fold(x);
  Polynomial length = symbols.expand(x->shape[axis]);
  auto place = [&](Polynomial index) {
    if (std::optional<int64_t> number = index.getConstant())
      index = std::clamp<int64_t>(*number, INT32_MIN, INT32_MAX);
    // Zero counts from the start, and anything less from the end.
    if (symbols.isNeverNegative(index * -1 - 1))
      index = index + length;
    else if (!symbols.isNeverNegative(index))
      reject("it cuts an axis at ", symbols.spell(index), ", which may count from either end");
    if (symbols.isNeverNegative(index * -1))
      return Polynomial();
    if (symbols.isNeverNegative(index - length))
      return length;
    // Whoever cuts a table to a length means to get that many entries.
    if (x->isConstant) {
      symbols.require(length - index);
      symbols.require(index);
    }
    if (!symbols.isNeverNegative(length - index))
      symbols.guessJoined(length - index);
    if (!symbols.isNeverNegative(length - index) || !symbols.isNeverNegative(index))
      reject("it cuts an axis of ", symbols.spell(length), " at ", symbols.spell(index),
             ", which may lie outside it");
    return index;
  };
  Polynomial last = place(end), first = place(start);
  return graph.sliceOpen(x, axis, first, last - first);
}

Value convertSlice(const Call &call) {
  Value x = call[0];
  std::vector<Polynomial> starts = call.getPolynomials(1), ends = call.getPolynomials(2);
  Integers axes = wrapAxes(call.has(3) ? call.getIntegers(3) : iota(starts.size()), x->rank());
  Integers steps = call.has(4) ? call.getIntegers(4) : Integers(starts.size(), 1);
  if (ends.size() != starts.size() || axes.size() != starts.size() ||
      steps.size() != starts.size() || std::ranges::count(steps, 0) > 0)
    reject("it needs a start, an end and a step other than zero for each axis");
  for (size_t i = 0; i < axes.size(); ++i) {
    int64_t length = x->shape[axes[i]];
    if (length == 0)
      continue;
    if (!call.graph.symbols.isFixed(length) || !starts[i].getConstant() || !ends[i].getConstant()) {
      if (steps[i] != 1)
        reject("it takes steps other than 1 along an open length");
      x = sliceOpenAxis(call.graph, x, axes[i], starts[i], ends[i]);
      continue;
    }
    int64_t step = std::clamp(steps[i], -length, length), backwards = step < 0;
    auto place = [&](int64_t index, int64_t lowest) {
      return std::clamp(index < 0 ? index + length : index, lowest, length - backwards);
    };
    int64_t start = place(*starts[i].getConstant(), 0),
            end = place(*ends[i].getConstant(), -backwards);
    if (step == 1) {
      x = call.graph.slice(x, axes[i], start, std::max<int64_t>(end - start, 0));
      continue;
    }
    Integers indices;
    for (int64_t index = start; backwards ? index > end : index < end; index += step)
      indices.push_back(index);
    x = call.graph.gather(x, call.graph.integers(indices), axes[i]);
  }
  return x;
}

/// Where a padded axis reads the element at `index`, which may lie beyond either end.
int64_t findPadSource(const std::string &mode, int64_t index, int64_t length) {
  if (mode == "constant" || mode == "edge")
    return std::clamp<int64_t>(index, 0, length - 1);
  if (mode == "wrap")
    return (index % length + length) % length;
  if (mode != "reflect")
    reject("there is no mode '", mode, "'");
  int64_t period = std::max<int64_t>(2 * length - 2, 1), phase = std::abs(index) % period;
  return std::min(phase, period - phase);
}

Value convertPad(const Call &call) {
  TensorGraph &graph = call.graph;
  Value x = call[0], fill = call.has(2) ? graph.reshape(call[2], {}) : graph.scalar(0, x->type);
  Integers pads = call.getIntegers(1);
  Integers axes = wrapAxes(call.has(3) ? call.getIntegers(3) : iota(x->rank()), x->rank());
  std::string mode = call.getText("mode", "constant");
  if (pads.size() != 2 * axes.size() || x->size() == 0)
    reject("it needs two amounts for each axis of a tensor that is not empty");
  for (int64_t amount : pads)
    if (!std::in_range<int32_t>(amount))
      reject("it pads by ", amount, ", which does not fit 32 bits");
  for (size_t i = 0; i < axes.size(); ++i) {
    int64_t axis = axes[i], length = x->shape[axis], before = pads[i],
            after = pads[axes.size() + i];
    if (before == 0 && after == 0 && !graph.symbols.isFixed(length))
      continue;
    graph.symbols.requireFixed(length, "an axis that it pads");
    // Negative amounts crop, and only what is left is repeated.
    int64_t start = mode == "constant" ? 0 : std::max<int64_t>(-before, 0);
    int64_t kept = length - start + (mode == "constant" ? 0 : std::min<int64_t>(after, 0));
    Integers sources = iota(countChecked({length + before + after}));
    if (kept <= 0 && !sources.empty())
      reject("it crops all of axis ", axis, ", which leaves nothing to pad with");
    for (int64_t &source : sources)
      source = start + findPadSource(mode, source - before - start, kept);
    x = graph.gather(x, graph.integers(sources), axis);
    if (mode != "constant")
      continue;
    Value position = graph.pointwise("sub", graph.positions(x->shape, axis), before);
    Value isInside = graph.pointwise("logical_and", {graph.pointwise("greater", position, -1),
                                                     graph.pointwise("less", position, length)});
    x = graph.pointwise("where", {isInside, x, fill});
  }
  return x;
}

Value convertTrilu(const Call &call) {
  TensorGraph &graph = call.graph;
  Value x = call[0];
  Value diagonal = graph.pointwise("sub", {graph.positions(x->shape, wrapAxis(-1, x->rank())),
                                           graph.positions(x->shape, wrapAxis(-2, x->rank()))});
  Value limit = call.has(1) ? graph.reshape(call[1], {}) : graph.scalar(0, i64);
  Value isCut =
      graph.pointwise(call.getInteger("upper", 1) ? "less" : "greater", {diagonal, limit});
  return graph.pointwise("where", {isCut, graph.scalar(0, x->type), x});
}

Value convertGather(const Call &call) {
  int64_t axis = call.getAxis(0);
  return call.graph.gather(call[0], call.model.guardIndices(call[1], call[0]->shape[axis]), axis);
}

/// Guarded and not negative.
Value getCoordinate(const Call &call, Value indices, int64_t length) {
  TensorGraph &graph = call.graph;
  Value index = graph.convert(call.model.guardIndices(indices, length), i64);
  return graph.pointwise("where", {graph.pointwise("less", index, 0),
                                   graph.pointwise("add", {index, graph.length(length)}), index});
}

/// The row-major position of `coordinates` among as many leading axes of `shape`.
Value linearize(TensorGraph &graph, const Values &coordinates, const Integers &shape) {
  Value position = graph.scalar(0, i64);
  for (size_t axis = 0; axis < coordinates.size(); ++axis)
    position = graph.pointwise(
        "add", {graph.pointwise("mul", {position, graph.length(shape[axis])}), coordinates[axis]});
  return position;
}

Value convertGatherElements(const Call &call) {
  TensorGraph &graph = call.graph;
  Value data = call[0], indices = call[1];
  int64_t chosen = call.getAxis(0);
  Values coordinates;
  for (int64_t axis = 0; axis < data->rank(); ++axis) {
    if (indices->rank() == data->rank() && axis != chosen &&
        !graph.symbols.isFixed({indices->shape[axis], data->shape[axis]}))
      graph.symbols.require(graph.symbols.expand(data->shape[axis]) -
                            graph.symbols.expand(indices->shape[axis]));
    else if (indices->rank() != data->rank() ||
             (axis != chosen && indices->shape[axis] > data->shape[axis]))
      reject("indices of ", formatShape(indices->shape), " do not fit ", formatShape(data->shape));
    coordinates.push_back(axis == chosen ? getCoordinate(call, indices, data->shape[axis])
                                         : graph.positions(indices->shape, axis));
  }
  return graph.gather(graph.reshape(data, {data->size()}),
                      linearize(graph, coordinates, data->shape), 0);
}

/// For GatherND and ScatterND: the data with its indexed axes merged, and positions along those.
std::pair<Value, Value> resolveTuples(const Call &call, int64_t batchAxes) {
  TensorGraph &graph = call.graph;
  Value data = call[0], tuples = call[1];
  if (batchAxes < 0 || batchAxes >= tuples->rank() || tuples->shape.back() < 1 ||
      batchAxes + tuples->shape.back() > data->rank() ||
      !std::equal(data->shape.begin(), data->shape.begin() + batchAxes, tuples->shape.begin()))
    reject("indices of ", formatShape(tuples->shape), " do not fit ", formatShape(data->shape));
  Integers shape(tuples->shape.begin(), tuples->shape.end() - 1);
  Values coordinates;
  for (int64_t axis = 0; axis < batchAxes; ++axis)
    coordinates.push_back(graph.positions(shape, axis));
  for (int64_t i = 0; i < tuples->shape.back(); ++i) {
    Value column = graph.reshape(graph.slice(tuples, tuples->rank() - 1, i, 1), shape);
    coordinates.push_back(getCoordinate(call, column, data->shape[batchAxes + i]));
  }
  Integers merged(data->shape.begin() + std::ssize(coordinates) - 1, data->shape.end());
  merged[0] = countOuter(data->shape, std::ssize(coordinates));
  return {graph.reshape(data, merged), linearize(graph, coordinates, data->shape)};
}

Value convertGatherNd(const Call &call) {
  auto [table, positions] = resolveTuples(call, call.getInteger("batch_dims", 0));
  return call.graph.gather(table, positions, 0);
}

/// With constant indices, each entry of the result knows which update it takes, if any.
Value convertScatterNd(const Call &call) {
  TensorGraph &graph = call.graph;
  if (call.getText("reduction", "none") != "none" || !call[1]->isKnown)
    reject("it is supported only with constant indices and no reduction");
  auto [table, positions] = resolveTuples(call, 0);
  graph.symbols.requireFixed(table->shape[0], "the axis that it scatters along");
  if (!positions->isKnown)
    reject("its indices depend on an open length");
  Integers targets = evaluate(positions)->toIntegers(), sources(table->shape[0], -1);
  if (targets.empty())
    return call[0];
  for (size_t i = 0; i < targets.size(); ++i)
    sources[targets[i]] = i;
  Integers updates = table->shape, column(table->rank(), 1);
  updates[0] = std::ssize(targets);
  column[0] = table->shape[0];
  Value taken = graph.gather(graph.reshape(call[2], updates), graph.integers(sources), 0);
  Value isKept = graph.pointwise("less", graph.reshape(graph.integers(sources), column), 0);
  return graph.reshape(graph.pointwise("where", {isKept, table, taken}), call[0]->shape);
}

Value convertOneHot(const Call &call) {
  TensorGraph &graph = call.graph;
  int64_t depth = countChecked({call.getScalar(1)->getInteger(0)});
  int64_t axis = wrapAxis(call.getInteger("axis", -1), call[0]->rank() + 1);
  Integers shape = call[0]->shape;
  shape.insert(shape.begin() + axis, 1);
  Value index = graph.reshape(graph.convert(call[0], i64), shape);
  shape[axis] = depth;
  Value offset = graph.pointwise("sub", {graph.positions(shape, axis), index});
  Value isHot = graph.pointwise(
      "logical_or", {graph.pointwise("equal", offset, 0), graph.pointwise("equal", offset, depth)});
  Value levels = graph.reshape(call[2], {2});
  return graph.pointwise("where",
                         {isHot, graph.slice(levels, 0, 1, 1), graph.slice(levels, 0, 0, 1)});
}

} // namespace

Converters model::getMovementConverters() {
  return {{"Concat", single(convertConcat)},
          {"Constant", single(convertConstant)},
          {"ConstantOfShape", single(convertConstantOfShape)},
          {"Dropout", convertDropout},
          {"Expand", single(convertExpand)},
          {"Flatten", single(convertFlatten)},
          {"Gather", single(convertGather)},
          {"GatherElements", single(convertGatherElements)},
          {"GatherND", single(convertGatherNd)},
          {"Identity", single([](const Call &call) { return call[0]; })},
          {"NonZero", single(convertNonZero)},
          {"OneHot", single(convertOneHot)},
          {"Pad", single(convertPad)},
          {"Range", single(convertRange)},
          {"Reshape", single(convertReshape)},
          {"ScatterND", single(convertScatterNd)},
          {"Shape", single(convertShape)},
          {"Size", single([](const Call &call) { return call.graph.length(call[0]->size()); })},
          {"Slice", single(convertSlice)},
          {"Split", convertSplit},
          {"Squeeze", single(convertSqueeze)},
          {"Tile", single(convertTile)},
          {"Transpose", single(convertTranspose)},
          {"Trilu", single(convertTrilu)},
          {"Unsqueeze", single(convertUnsqueeze)}};
}
