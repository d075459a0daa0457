// Convolutions, and the pooling and normalising that go with them. Their operands are batch x
// channels, and then have the axes of space.

#include "Quantized.h"
#include "Windows.h"

#include <cmath>

using namespace rocmlir;
using namespace rocmlir::model;

namespace {

constexpr int64_t firstSpace = 2;

Integers getSpace(Value x) {
  if (x->rank() <= firstSpace || x->size() == 0)
    reject("it needs a batch, channels and an axis of space, none empty, not ",
           formatShape(x->shape));
  return {x->shape.begin() + firstSpace, x->shape.end()};
}

Integers getPerAxis(const Call &call, std::string_view name, size_t count, int64_t least) {
  constexpr int64_t most = 1 << 30;
  Integers values = call.getList(name, SIZE_MAX);
  if (values.empty())
    values.assign(count, least);
  if (values.size() != count ||
      llvm::any_of(values, [&](int64_t value) { return value < least || value > most; }))
    reject("its attribute '", name, "' needs ", count, " numbers from ", least, " to 2^30");
  return values;
}

/// Appends the padding and the places of the next axis.
void addAxis(const Call &call, Windows &windows, int64_t before, int64_t after) {
  Symbols &symbols = call.graph.symbols;
  size_t axis = windows.places.size();
  int64_t length = windows.lengths[axis], stride = windows.strides[axis];
  int64_t span = (windows.taps[axis] - 1) * windows.dilations[axis] + 1;
  if (stride > 1)
    symbols.requireFixed(length, "an axis that it takes strides along");
  std::string mode = call.getText("auto_pad", "NOTSET");
  if (mode == "SAME_UPPER" || mode == "SAME_LOWER") {
    int64_t total = std::max<int64_t>(span - 1 - (length - 1) % stride, 0);
    before = (total + (mode == "SAME_LOWER")) / 2;
    after = total - before;
  } else if (mode == "VALID") {
    before = after = 0;
  } else if (mode != "NOTSET") {
    reject("there is no auto_pad '", mode, "'");
  }
  windows.before.push_back(before);
  windows.after.push_back(after);
  Polynomial room = symbols.expand(length) + before + after - span;
  std::optional<int64_t> fixed = room.getConstant();
  if (!fixed) {
    symbols.require(room);
    return windows.places.push_back(symbols.toLength(room + 1));
  }
  int64_t steps = llvm::divideFloorSigned(*fixed, stride);
  // A last window that is cut short counts unless it starts beyond the input.
  if (call.getInteger("ceil_mode", 0) && *fixed % stride && (steps + 1) * stride < length + before)
    ++steps;
  if (steps < 0)
    reject("its window of ", span, " is longer than an axis of ", length, " with its padding");
  windows.places.push_back(symbols.requireFixed(steps + 1, "the places of a window"));
}

Windows readWindows(const Call &call, Integers taps) {
  Windows windows{.lengths = getSpace(call[0]), .taps = std::move(taps)};
  size_t rank = windows.lengths.size();
  windows.strides = getPerAxis(call, "strides", rank, 1);
  windows.dilations = getPerAxis(call, "dilations", rank, 1);
  Integers pads = getPerAxis(call, "pads", 2 * rank, 0);
  for (size_t axis = 0; axis < rank; ++axis)
    addAxis(call, windows, pads[axis], pads[rank + axis]);
  return windows;
}

/// In a shape that broadcasts to `x`.
Value perChannel(TensorGraph &graph, Value list, Value x) {
  Integers shape(x->rank() - 1, 1);
  shape[0] = x->shape[1];
  graph.requireEqual(shape[0], list->size());
  return graph.reshape(list, shape);
}

/// `multiply` gets the data by groups, and the filter as the right operand of Windows.h.
Value convolve(const Call &call,
               llvm::function_ref<Value(const Windows &, Value, Value)> multiply) {
  TensorGraph &graph = call.graph;
  Value x = call[0], filter = call[1];
  Integers taps = getSpace(filter);
  graph.symbols.requireFixed(filter->size(), "an axis of its filter");
  int64_t groups = call.getInteger("group", 1), filters = filter->shape[0],
          channels = filter->shape[1];
  if (x->rank() == filter->rank() && !graph.symbols.isFixed(x->shape[1]) && groups > 0 &&
      groups <= filters)
    graph.requireEqual(x->shape[1], groups * channels);
  if (x->rank() != filter->rank() || groups < 1 || filters % groups ||
      x->shape[1] != groups * channels)
    reject("a filter of ", formatShape(filter->shape), " in ", groups, " groups does not fit ",
           formatShape(x->shape));
  if (Integers stated = call.getList("kernel_shape", SIZE_MAX); !stated.empty() && stated != taps)
    reject("its kernel_shape is ", formatShape(stated), ", but its filter has ", formatShape(taps));
  Windows windows = readWindows(call, taps);

  Integers byGroups{x->shape[0], groups, channels}, result{x->shape[0], filters};
  llvm::append_range(byGroups, windows.lengths);
  llvm::append_range(result, windows.places);
  filter = graph.reshape(filter, {1, groups, filters / groups, filter->size() / filters});
  Value product = multiply(windows, graph.reshape(x, byGroups), graph.swapLastAxes(filter));
  return graph.reshape(graph.swapLastAxes(product), result);
}

Value convertConv(const Call &call) {
  TensorGraph &graph = call.graph;
  if (call[0]->type->bits == 8)
    reject("it needs floats of 16 bits or more, not ", call[0]->type->name);
  return convolve(call, [&](const Windows &windows, Value x, Value filter) {
    Value product = graph.dot(windows.view(graph, x), filter);
    if (!call.has(2))
      return product;
    return graph.pointwise(
        "add", {product, graph.reshape(call[2], {filter->shape[1], 1, filter->shape[3]})});
  });
}

Value convertConvInteger(const Call &call) {
  TensorGraph &graph = call.graph;
  for (Value operand : {call[0], call[1]})
    if (operand->type != i8 && operand->type != ui8)
      reject("it needs bytes, not ", operand->type->name);
  auto getZero = [&](size_t index) {
    return call.has(index) ? graph.convert(call[index], f32) : graph.scalar(0);
  };
  return convolve(call, [&](const Windows &windows, Value x, Value filter) {
    Value ofFilters = getZero(3);
    ofFilters = graph.reshape(ofFilters, ofFilters->size() == 1
                                             ? Integers()
                                             : Integers{filter->shape[1], 1, filter->shape[3]});
    Quantized data = withSignedCodes(graph, {x, nullptr, graph.reshape(getZero(2), {})});
    Value view = windows.view(graph, data.codes);
    data.codes = view->op == Op::Windows
                     ? view
                     : windows.unfold(graph, data.codes, graph.convert(data.zero, i8));
    return multiplyBytes(call.model, data, {filter, nullptr, ofFilters});
  });
}

/// The sums or the maxima of the windows along one axis.
Value poolAxis(TensorGraph &graph, Value x, const Windows &windows, size_t axis, bool sums) {
  constexpr int64_t mostUnrolled = 16;
  int64_t at = firstSpace + int64_t(axis), taps = windows.taps[axis];
  Value fill = graph.scalar(sums ? 0 : -INFINITY), result = nullptr;
  Integers shape = x->shape;
  shape[at] = windows.places[axis];
  if (taps > mostUnrolled) {
    Value all = gatherOrFill(graph, x, windows.locate(graph, axis, 0, taps), at, fill);
    return graph.reshape(graph.reduce(sums ? "reduce_sum" : "reduce_max", all, at), shape);
  }
  for (int64_t tap = 0; tap < taps; ++tap) {
    Value indices = graph.reshape(windows.locate(graph, axis, tap, 1), {shape[at]});
    Value own = gatherOrFill(graph, x, indices, at, fill);
    result = result ? graph.pointwise(sums ? "add" : "max", {result, own}) : own;
  }
  return result;
}

/// How many elements each mean along one axis has.
Value countTaps(const Call &call, const Windows &windows, size_t axis) {
  TensorGraph &graph = call.graph;
  int64_t padding = call.getInteger("count_include_pad", 0) ? 1 : 0;
  Value end = graph.pointwise("add", graph.length(windows.lengths[axis]),
                              double(padding * windows.after[axis]));
  Value counts = isWithin(graph, windows.locate(graph, axis, 0, windows.taps[axis]),
                          -padding * windows.before[axis], end);
  Integers shape(windows.places.size() - axis, 1);
  shape[0] = windows.places[axis];
  return graph.reshape(graph.reduce("reduce_sum", graph.convert(counts, f32), 0), shape);
}

Converter pooling(bool averages) {
  return single([averages](const Call &call) {
    TensorGraph &graph = call.graph;
    if (call.getList("kernel_shape", SIZE_MAX).empty())
      reject("it lacks the attribute 'kernel_shape'");
    if (call[0]->type != f32 && (averages || call[0]->type->bits != 8))
      reject("it cannot pool ", call[0]->type->name);
    Windows windows =
        readWindows(call, getPerAxis(call, "kernel_shape", getSpace(call[0]).size(), 1));
    // A sum may not fit the model's type.
    if (averages)
      graph.precision = f32;
    Value x = graph.convert(call[0], f32);
    for (size_t axis = 0; axis < windows.taps.size(); ++axis) {
      x = poolAxis(graph, x, windows, axis, averages);
      if (averages)
        x = graph.pointwise("div", {x, countTaps(call, windows, axis)});
    }
    return graph.convert(x, call[0]->type);
  });
}

/// The axes of space as one, unless that would join open lengths.
Value mergeSpace(TensorGraph &graph, Value x, int64_t groups) {
  Integers space = getSpace(x);
  Integers shape{x->shape[0], groups, x->shape[1] / groups};
  if (graph.symbols.isFixed(space))
    shape.back() *= multiplyAll(space);
  else
    llvm::append_range(shape, space);
  return graph.reshape(x, shape);
}

Value reduceSpace(const Call &call, const char *op, Value x) {
  Integers axes = iota(x->rank());
  axes.erase(axes.begin(), axes.begin() + firstSpace);
  return call.apply(op, {x, call.graph.integers(axes)})[0];
}

Converter globalPooling(const char *op) {
  return single([op](const Call &call) {
    Value x = call[0];
    Integers shape(firstSpace + getSpace(x).size(), 1);
    std::copy_n(x->shape.begin(), firstSpace, shape.begin());
    return call.graph.reshape(reduceSpace(call, op, mergeSpace(call.graph, x, shape[1])), shape);
  });
}

Value convertBatchNormalization(const Call &call) {
  enum { Input, Gain, Bias, Mean, Variance };
  TensorGraph &graph = call.graph;
  if (call.getInteger("training_mode", 0) || call.outputCount > 1)
    reject("it is in training mode; export the model for inference");
  Value x = call[Input];
  if (x->rank() < firstSpace)
    reject("it needs a batch and channels, not ", formatShape(x->shape));
  Value deviation = graph.pointwise(
      "sqrt", {graph.pointwise("add", call[Variance], call.getReal("epsilon", 1e-5))});
  Value scale = perChannel(graph, graph.pointwise("div", {call[Gain], deviation}), x);
  x = graph.pointwise("mul",
                      {graph.pointwise("sub", {x, perChannel(graph, call[Mean], x)}), scale});
  return graph.pointwise("add", {x, perChannel(graph, call[Bias], x)});
}

Value normalizeGroups(const Call &call, int64_t groups) {
  TensorGraph &graph = call.graph;
  Value x = call[0];
  int64_t channels = x->shape[wrapAxis(1, x->rank())];
  if (groups < 1 || channels % groups)
    reject(groups, " groups do not divide its ", channels, " channels");
  Value rows = mergeSpace(graph, x, groups);
  rows = graph.pointwise("sub", {rows, reduceSpace(call, "ReduceMean", rows)});
  Type declared = std::exchange(graph.precision, f32);
  Value variance = reduceSpace(call, "ReduceMean", graph.pointwise("pow", rows, 2));
  Value deviation =
      graph.pointwise("sqrt", {graph.pointwise("add", variance, call.getReal("epsilon", 1e-5))});
  graph.precision = declared;
  x = graph.reshape(graph.pointwise("div", {rows, deviation}), x->shape);
  // Before opset 21 each group had one gain and one bias.
  auto spread = [&](Value list) {
    if (list->size() == groups)
      list = graph.broadcast(graph.reshape(list, {groups, 1}), {groups, channels / groups});
    return perChannel(graph, list, x);
  };
  return graph.pointwise("add", {graph.pointwise("mul", {x, spread(call[1])}), spread(call[2])});
}

} // namespace

Converters model::getConvolutionConverters() {
  return {{"AveragePool", pooling(true)},
          {"BatchNormalization", single(convertBatchNormalization)},
          {"Conv", single(convertConv)},
          {"ConvInteger", single(convertConvInteger)},
          {"GlobalAveragePool", globalPooling("ReduceMean")},
          {"GlobalMaxPool", globalPooling("ReduceMax")},
          {"GroupNormalization", single([](const Call &call) {
             return normalizeGroups(call, call.getInteger("num_groups"));
           })},
          {"InstanceNormalization", single([](const Call &call) {
             return normalizeGroups(call, call[0]->shape[wrapAxis(1, call[0]->rank())]);
           })},
          {"MaxPool", pooling(false)}};
}
