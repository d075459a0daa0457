#include "Windows.h"

#include "llvm/ADT/STLExtras.h"

#include <algorithm>

using namespace rocmlir;
using namespace rocmlir::model;

static constexpr int64_t firstSpace = 3;
static constexpr Integers Windows::*lists[] = {
    &Windows::lengths,   &Windows::places, &Windows::taps, &Windows::strides,
    &Windows::dilations, &Windows::before, &Windows::after};

Integers Windows::encode() const {
  Integers parameters;
  for (Integers Windows::*list : lists)
    llvm::append_range(parameters, this->*list);
  return parameters;
}

Windows Windows::decode(const Integers &parameters) {
  Windows windows;
  int64_t rank = std::ssize(parameters) / std::ssize(lists);
  for (auto next = parameters.begin(); Integers Windows::*list : lists) {
    (windows.*list).assign(next, next + rank);
    next += rank;
  }
  return windows;
}

bool Windows::isPadded() const {
  return llvm::any_of(llvm::concat<const int64_t>(before, after), std::identity());
}

Value Windows::locate(TensorGraph &graph, size_t axis, int64_t firstTap, int64_t count) const {
  Integers shape{count, places[axis]};
  Value starts = graph.pointwise("mul", graph.positions(shape, 1), double(strides[axis]));
  Value steps = graph.pointwise("mul", graph.positions(shape, 0), double(dilations[axis]));
  steps = graph.pointwise("add", steps, double(firstTap * dilations[axis] - before[axis]));
  return graph.broadcast(graph.pointwise("add", {starts, steps}), shape);
}

Value Windows::view(TensorGraph &graph, Value data) const {
  constexpr size_t mostAxes = 3;
  // A kernel's convolution takes only its batch at run time.
  if (data->isKnown || lengths.size() > mostAxes || !graph.symbols.isFixed(lengths))
    return unfold(graph, data, graph.scalar(0, data->type));
  const Integers &shape = data->shape;
  return graph.windows(graph.reshape(data, {shape[0], shape[1], shape[2], multiplyAll(lengths)}),
                       {shape[0], shape[1], multiplyAll(places), shape[2] * multiplyAll(taps)},
                       encode());
}

Value Windows::unfold(TensorGraph &graph, Value data, Value fill) const {
  Integers shape{data->shape[0], data->shape[1], multiplyAll(places),
                 data->shape[2] * multiplyAll(taps)};
  Integers order{0, 1}, columns{2};
  for (size_t axis = 0; axis < lengths.size(); ++axis) {
    int64_t at = firstSpace + 2 * int64_t(axis);
    Value indices = locate(graph, axis, 0, taps[axis]);
    data = before[axis] || after[axis] ? gatherOrFill(graph, data, indices, at, fill)
                                       : graph.gather(data, indices, at);
    columns.push_back(at);
    order.push_back(at + 1);
  }
  llvm::append_range(order, columns);
  // In memory a product reads it along its rows.
  data = graph.reshape(graph.transpose(data, order), shape);
  return data->isKnown ? data : graph.copy(data);
}

Value model::isWithin(TensorGraph &graph, Value indices, int64_t low, Value end) {
  return graph.pointwise("logical_and", {graph.pointwise("greater", indices, double(low - 1)),
                                         graph.pointwise("less", {indices, end})});
}

Value model::gatherOrFill(TensorGraph &graph, Value data, Value indices, int64_t axis, Value fill) {
  Value length = graph.length(data->shape[axis]);
  Value nearest = graph.pointwise(
      "min", {graph.pointwise("max", indices, 0), graph.pointwise("sub", length, 1)});
  Value picked = graph.gather(data, nearest, axis);
  Integers shape = indices->shape;
  shape.resize(picked->rank() - axis, 1);
  return graph.pointwise("where",
                         {graph.reshape(isWithin(graph, indices, 0, length), shape), picked, fill});
}
