// Attention and rotary embeddings, as ONNX and ONNX Runtime's optimiser name them. All are spelt
// out as an exporter would, so that the partitioner needs to know none of them.

#include "Import.h"

#include <cmath>
#include <utility>

using namespace rocmlir;
using namespace rocmlir::model;

namespace {

void requireRank(Value value, int64_t rank, std::string_view what) {
  if (value->rank() != rank)
    reject("its ", what, " is ", formatShape(value->shape), ", but needs ", rank, " axes");
}

Value swapHeadsAndTokens(TensorGraph &graph, Value x) { return graph.transpose(x, {0, 2, 1, 3}); }

/// From batch x tokens x columns to batch x heads x tokens x size.
Value splitHeads(TensorGraph &graph, Value x, int64_t heads) {
  requireRank(x, 3, "operand");
  int64_t columns = graph.symbols.requireFixed(x->shape[2], "the axis that holds its heads");
  if (heads < 1 || columns % heads)
    reject(heads, " heads do not divide its ", columns, " columns");
  return swapHeadsAndTokens(graph,
                            graph.reshape(x, {x->shape[0], x->shape[1], heads, columns / heads}));
}

Value joinHeads(TensorGraph &graph, Value x) {
  return graph.reshape(swapHeadsAndTokens(graph, x),
                       {x->shape[0], x->shape[2], x->shape[1] * x->shape[3]});
}

/// What all the spellings share. Q, K and V are batch x heads x tokens x size, and masks broadcast
/// to batch x heads x queries x keys.
class Attention {
public:
  Attention(const Call &call, Value q, Value k, Value v)
      : q(q), k(k), v(v), offset(call.graph.scalar(0, i64)), graph(call.graph),
        declared(graph.precision) {
    for (Value operand : {q, k, v})
      requireRank(operand, 4, "query, key or value");
    graph.symbols.requireFixed(q->shape[1] * q->shape[3], "its heads and their size");
    if (k->shape[1] != v->shape[1] || k->shape[1] < 1 || q->shape[1] % k->shape[1])
      reject("its ", q->shape[1], " heads cannot share ", k->shape[1], " keys and ", v->shape[1],
             " values");
  }

  void prependPast(Value keys, Value values) {
    for (Value past : {keys, values})
      requireRank(past, 4, "past");
    offset = graph.length(keys->shape[2]);
    k = graph.concat({keys, k}, 2);
    v = graph.concat({values, v}, 2);
  }

  /// A scale of 0 stands for the usual one. From here to the softmax all is f32, since a mask may
  /// lie beyond f16.
  void score(double scale) {
    scores = graph.dot(q, graph.swapLastAxes(repeatHeads(k)));
    graph.precision = f32;
    scores = graph.pointwise("mul", scores, scale ? scale : 1 / std::sqrt(q->shape[3]));
  }
  void add(Value bias) {
    scores = graph.pointwise("add", {scores, graph.broadcast(bias, scores->shape)});
  }
  void hide(Value isHidden) {
    scores = graph.pointwise("where", {graph.broadcast(isHidden, scores->shape),
                                       graph.scalar(-INFINITY, scores->type), scores});
  }
  Value keyPositions() const { return graph.positions(scores->shape, 3); }
  /// `name` is "greater" or "less": hides the keys that far from the query's own position.
  void hideKeys(std::string_view name, int64_t distance) {
    Value ahead = graph.pointwise("sub", {keyPositions(), graph.positions(scores->shape, 2)});
    hide(graph.pointwise(name, {ahead, graph.pointwise("add", offset, double(distance))}));
  }

  /// Leaves the weights in `scores`.
  Value attend(bool zeroesEmptyRows) {
    scores = graph.softmax(scores, 3, zeroesEmptyRows);
    graph.precision = declared;
    return graph.dot(scores, repeatHeads(v));
  }

  Value q, k, v, scores = nullptr;
  /// The key that the first query stands beside.
  Value offset;

private:
  Value repeatHeads(Value x) {
    Integers shape = x->shape;
    if (shape[1] == q->shape[1])
      return x;
    x = graph.reshape(x, {shape[0], shape[1], 1, shape[2], shape[3]});
    x = graph.broadcast(x, {shape[0], shape[1], q->shape[1] / shape[1], shape[2], shape[3]});
    return graph.reshape(x, {shape[0], q->shape[1], shape[2], shape[3]});
  }

  TensorGraph &graph;
  Type declared;
};

/// A mask that is shorter than the keys hides the others.
Value lengthenMask(const Call &call, Value mask, int64_t keys) {
  TensorGraph &graph = call.graph;
  if (mask->rank() == 0)
    return mask;
  int64_t length = mask->shape.back();
  if (length == 0)
    reject("its mask is empty");
  if (length == 1)
    graph.symbols.requireFixed(keys, "the keys of a mask with one column");
  if (!graph.symbols.isFixed({length, keys}) || length >= keys)
    return mask;
  Integers pads(2 * mask->rank());
  pads.back() = keys - length;
  return call.apply("Pad", {mask, graph.integers(pads),
                            graph.scalar(mask->type == boolean ? 0 : -INFINITY, mask->type)})[0];
}

Values convertAttention(const Call &call) {
  TensorGraph &graph = call.graph;
  auto byHeads = [&](Value x, std::string_view heads) {
    return x->rank() == 3 ? splitHeads(graph, x, call.getInteger(heads)) : x;
  };
  if (call.getInteger("softmax_precision", 0) && //
      getOnnxType(call.getInteger("softmax_precision")) == f64)
    reject("it takes its softmax in double, which kernels cannot");
  Attention attention(call, byHeads(call[0], "q_num_heads"), byHeads(call[1], "kv_num_heads"),
                      byHeads(call[2], "kv_num_heads"));
  if (call.has(4) || call.has(5))
    attention.prependPast(call[4], call[5]);

  attention.score(call.getReal("scale", 0));
  Values stages{attention.scores};
  if (double cap = call.getReal("softcap", 0))
    attention.scores = graph.pointwise(
        "mul", graph.pointwise("tanh", {graph.pointwise("div", attention.scores, cap)}), cap);
  stages.push_back(attention.scores);
  if (call.has(3)) {
    Value mask = lengthenMask(call, call[3], attention.k->shape[2]);
    if (mask->type == boolean)
      attention.hide(graph.pointwise("not", {mask}));
    else
      attention.add(graph.convert(mask, attention.scores->type));
  }
  if (call.has(6)) {
    if (call.has(4))
      reject("it takes a past or the lengths of its keys, not both");
    Value lengths = graph.reshape(call[6], {attention.q->shape[0], 1, 1, 1});
    attention.hide(
        graph.pointwise("not", {graph.pointwise("less", {attention.keyPositions(), lengths})}));
    attention.offset = graph.pointwise("sub", {lengths, graph.length(attention.q->shape[2])});
  }
  int64_t left = call.getInteger("left_window_size", -1),
          right = call.getInteger("is_causal", 0) ? 0 : call.getInteger("right_window_size", -1);
  if (right >= 0)
    attention.hideKeys("greater", std::min<int64_t>(right, INT32_MAX));
  if (left >= 0)
    attention.hideKeys("less", -std::min<int64_t>(left, INT32_MAX));
  stages.push_back(attention.scores);
  Value y = attention.attend(true);
  stages.push_back(attention.scores);

  auto mode = uint64_t(call.getInteger("qk_matmul_output_mode", 0));
  if (mode >= stages.size())
    reject("there is no qk_matmul_output_mode ", int64_t(mode));
  return {call[0]->rank() == 3 ? joinHeads(graph, y) : y, attention.k, attention.v, stages[mode]};
}

/// ONNX Runtime's masks: the end of each sequence, then perhaps each one's start; or a number for
/// each key, or for each query and key, that is positive unless it is padding.
/// Gives batch x keys, or batch x queries x keys.
Value findRealKeys(TensorGraph &graph, const Attention &attention, Value mask) {
  int64_t batch = attention.q->shape[0];
  if (mask->rank() == 2 || mask->rank() == 3)
    return graph.pointwise("greater", mask, 0);
  bool hasStarts = graph.symbols.expand(mask->size()) == graph.symbols.expand(batch) * 2;
  if (mask->rank() != 1 ||
      (!hasStarts && graph.symbols.isFixed({batch, mask->size()}) && mask->size() != batch))
    reject("a mask of ", formatShape(mask->shape), " is not supported");
  Value limits = graph.reshape(graph.convert(mask, i64), {1 + hasStarts, batch, 1});
  auto isBefore = [&](int64_t row) {
    return graph.pointwise("less", {graph.positions({1, attention.k->shape[2]}, 1),
                                    graph.reshape(graph.slice(limits, 0, row, 1), {batch, 1})});
  };
  return hasStarts
             ? graph.pointwise("logical_and", {isBefore(0), graph.pointwise("not", {isBefore(1)})})
             : isBefore(0);
}

Value finishAsOnnxRuntime(const Call &call, Attention &attention, size_t mask, size_t bias) {
  TensorGraph &graph = call.graph;
  attention.score(call.getReal("scale", 0));
  if (call.has(bias))
    attention.add(call[bias]);
  if (call.has(mask)) {
    Value addend =
        graph.pointwise("where", {findRealKeys(graph, attention, call[mask]), graph.scalar(0),
                                  graph.scalar(call.getReal("mask_filter_value", -10000))});
    Integers shape{addend->shape[0], 1, addend->rank() == 3 ? addend->shape[1] : 1,
                   addend->shape.back()};
    attention.add(graph.reshape(addend, shape));
  }
  if (call.getInteger("unidirectional", 0))
    attention.hideKeys("greater", 0);
  return joinHeads(graph, attention.attend(false));
}

Values convertAttentionWithWeights(const Call &call) {
  TensorGraph &graph = call.graph;
  call.refuseOthers(6, {"num_heads", "qkv_hidden_sizes", "unidirectional", "scale",
                        "mask_filter_value", "rotary_embedding_dim"});
  requireRank(call[0], 3, "input");
  requireRank(call[1], 2, "weight");
  Value all = graph.dot(call[0], call[1]);
  if (call.has(2))
    all = graph.pointwise("add", {all, graph.broadcast(call[2], all->shape)});
  Integers widths = call.getList("qkv_hidden_sizes", SIZE_MAX);
  if (widths.empty())
    widths.assign(3, all->shape[2] / 3);
  if (widths.size() != 3)
    reject("qkv_hidden_sizes needs three numbers");
  Values parts = call.apply("Split", {all, graph.integers(widths)}, {{"axis", {{2}}}});
  for (Value &part : parts)
    part = splitHeads(graph, part, call.getInteger("num_heads"));
  Attention attention(call, parts[0], parts[1], parts[2]);
  if (call.has(4))
    attention.prependPast(graph.gather(call[4], graph.scalar(0, i64), wrapAxis(0, call[4]->rank())),
                          graph.gather(call[4], graph.scalar(1, i64), 0));
  Values results{finishAsOnnxRuntime(call, attention, 3, 5)};
  if (call.outputCount > 1 && attention.k->shape == attention.v->shape) {
    Integers shape = attention.k->shape;
    shape.insert(shape.begin(), 1);
    results.push_back(
        graph.concat({graph.reshape(attention.k, shape), graph.reshape(attention.v, shape)}, 0));
  }
  return results;
}

Values convertMultiHeadAttention(const Call &call) {
  TensorGraph &graph = call.graph;
  call.refuseOthers(8, {"num_heads", "unidirectional", "scale", "mask_filter_value"});
  int64_t heads = call.getInteger("num_heads"), biasTaken = 0;
  // Packed operands are batch x tokens x heads x 2 or 3 x size.
  auto unpack = [&](Value packed, int64_t index) {
    requireRank(packed, 5, "packed operand");
    return graph.reshape(graph.slice(packed, 3, index, 1),
                         {packed->shape[0], packed->shape[1], packed->shape[2] * packed->shape[4]});
  };
  Values operands = !call.has(1)
                        ? Values{unpack(call[0], 0), unpack(call[0], 1), unpack(call[0], 2)}
                    : !call.has(2) ? Values{call[0], unpack(call[1], 0), unpack(call[1], 1)}
                                   : Values{call[0], call[1], call[2]};
  // Keys and values that come by heads have had their bias.
  for (Value &x : operands) {
    if (x->rank() != 3)
      continue;
    if (call.has(3))
      x = graph.pointwise("add", {x, graph.slice(graph.reshape(call[3], {call[3]->size()}), 0,
                                                 biasTaken, x->shape[2])});
    biasTaken += x->shape[2];
    x = splitHeads(graph, x, heads);
  }
  Attention attention(call, operands[0], operands[1], operands[2]);
  if (int64_t columns = heads * (2 * attention.q->shape[3] + attention.v->shape[3]);
      call.has(3) && call[3]->size() != columns)
    reject("its bias has ", call[3]->size(), " elements, but needs ", columns);
  if (call.getInteger("unidirectional", 0))
    graph.requireEqual(attention.q->shape[2], attention.k->shape[2]);
  if (call.getInteger("unidirectional", 0) && attention.q->shape[2] != attention.k->shape[2])
    reject("it is unidirectional, so it needs as many new keys as queries");
  if (call.has(6) || call.has(7))
    attention.prependPast(call[6], call[7]);
  return {finishAsOnnxRuntime(call, attention, 4, 5), attention.k, attention.v};
}

/// `cosines` and `sines` have a row for each token, or for each of a batch, and a column for each
/// pair that turns.
Value rotate(const Call &call, Value cosines, Value sines, int64_t heads) {
  TensorGraph &graph = call.graph;
  Value x = call[0];
  bool isFlat = x->rank() == 3;
  // Flat input stays in its order, so that no transpose comes between it and its neighbours.
  if (isFlat)
    x = swapHeadsAndTokens(graph, splitHeads(graph, x, heads));
  requireRank(x, 4, "input");
  int64_t size = graph.symbols.requireFixed(x->shape[3], "the size of its heads");
  int64_t turned = call.getInteger("rotary_embedding_dim", 0);
  turned = turned ? turned : size;
  int64_t pairs = turned / 2;
  if (turned < 2 || turned > size || turned % 2 || cosines->shape != sines->shape ||
      cosines->rank() != 3 || cosines->shape[2] != pairs)
    reject("it cannot turn ", turned, " of ", size, " columns by tables of ",
           formatShape(cosines->shape), " and ", formatShape(sines->shape));

  int64_t tokens = x->shape[isFlat ? 1 : 2];
  graph.requireEqual(cosines->shape[1], tokens);
  if (cosines->shape[1] != tokens)
    reject("it has angles for ", cosines->shape[1], " of ", tokens, " tokens");

  bool interleaves = call.getInteger("interleaved", 0);
  Integers partners = iota(size), angles(size), signs(size);
  for (int64_t i = 0; i < turned; ++i) {
    partners[i] = interleaves ? i ^ 1 : (i + pairs) % turned;
    angles[i] = interleaves ? i / 2 : i % pairs;
    signs[i] = partners[i] > i ? -1 : 1;
  }
  auto spread = [&](Value table) {
    Integers shape{table->shape[0], table->shape[1], size};
    shape.insert(shape.begin() + (isFlat ? 2 : 1), 1);
    return graph.broadcast(graph.reshape(graph.gather(table, graph.integers(angles), 2), shape),
                           x->shape);
  };
  Value across = graph.pointwise("mul", {graph.gather(x, graph.integers(partners), 3),
                                         graph.convert(graph.integers(signs), x->type)});
  Value y = graph.pointwise("add", {graph.pointwise("mul", {x, spread(cosines)}),
                                    graph.pointwise("mul", {across, spread(sines)})});
  y = graph.pointwise(
      "where", {graph.pointwise("less", graph.positions(x->shape, 3), double(turned)), y, x});
  return graph.reshape(y, call[0]->shape);
}

Value lookUpRows(const Call &call, Value table, Value rows) {
  requireRank(table, 2, "table");
  return call.apply("Gather", {table, rows})[0];
}

Value convertRotary(const Call &call) {
  auto getAngles = [&](Value table) {
    return call.has(3) ? lookUpRows(call, table, call[3]) : table;
  };
  return rotate(call, getAngles(call[1]), getAngles(call[2]), call.getInteger("num_heads", 0));
}

Value convertRotaryOfOnnxRuntime(const Call &call) {
  TensorGraph &graph = call.graph;
  call.refuseOthers(4, {"interleaved", "num_heads", "rotary_embedding_dim", "scale"});
  if (call.getReal("scale", 1) != 1)
    reject("a scale other than 1 is not supported");
  Value x = call[0], rows = call[1];
  requireRank(call[2], 2, "table");
  int64_t tokens = x->shape[wrapAxis(-2, x->rank())], heads = call.getInteger("num_heads", 0);
  // One number is where every sequence starts.
  if (rows->rank() < 2)
    rows = graph.pointwise("add", {graph.positions({1, tokens}, 1), graph.reshape(rows, {})});
  return rotate(call, lookUpRows(call, call[2], rows), lookUpRows(call, call[3], rows),
                heads ? heads : x->shape.back() / std::max<int64_t>(2 * call[2]->shape[1], 1));
}

} // namespace

Converters model::getAttentionConverters() {
  return {{"Attention", convertAttention},
          {"RotaryEmbedding", single(convertRotary)},
          {"com.microsoft.Attention", convertAttentionWithWeights},
          {"com.microsoft.MultiHeadAttention", convertMultiHeadAttention},
          {"com.microsoft.RotaryEmbedding", single(convertRotaryOfOnnxRuntime)}};
}
