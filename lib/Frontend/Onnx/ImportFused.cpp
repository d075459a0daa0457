// The operators into which ONNX Runtime's optimiser fuses others. Each is taken apart again, so
// that an optimised file gets the kernels of the plain one.

#include "Import.h"

#include <algorithm>

using namespace rocmlir;
using namespace rocmlir::model;

namespace {

Value addIfGiven(const Call &call, Value x, size_t index) {
  return call.has(index)
             ? call.graph.pointwise("add", {x, call.graph.broadcast(call[index], x->shape)})
             : x;
}

/// Of the norms in ONNX Runtime's own domain.
OnnxAttributes getEpsilon(const Call &call) {
  return {{"epsilon", {.reals = {call.getReal("epsilon", 1e-12)}}}};
}

Values convertSkipLayerNorm(const Call &call) {
  call.refuseOthers(5, {"epsilon"});
  Value sum = call.graph.pointwise("add", {addIfGiven(call, call[0], 4), call[1]});
  Values results = call.apply("LayerNormalization", {sum, call[2], call.has(3) ? call[3] : nullptr},
                              getEpsilon(call));
  results.push_back(sum);
  return results;
}

Values convertSkipRmsNorm(const Call &call) {
  call.refuseOthers(4, {"epsilon"});
  Value sum = call.graph.pointwise("add", {addIfGiven(call, call[0], 3), call[1]});
  Values results = call.apply("SimplifiedLayerNormalization", {sum, call[2]}, getEpsilon(call));
  return {results[0], call.graph.broadcast(call.graph.scalar(0), results[1]->shape), results[1],
          sum};
}

Values convertEmbedLayerNorm(const Call &call) {
  enum { Words, Segments, WordTable, PositionTable, SegmentTable, Scale, Bias, Mask, Positions };
  TensorGraph &graph = call.graph;
  call.refuseOthers(Positions + 1, {"epsilon", "mask_index_type"});
  if (call[Words]->rank() != 2 || call[PositionTable]->rank() != 2)
    reject("it needs a matrix of tokens, and one of positions");
  auto lookUp = [&](size_t table, size_t rows) {
    return call.apply("Gather", {call[table], call[rows]})[0];
  };
  int64_t batch = call[Words]->shape[0], tokens = call[Words]->shape[1];
  Value sum = lookUp(WordTable, Words);
  if (call.has(Segments) || call.has(SegmentTable))
    sum = graph.pointwise("add", {sum, lookUp(SegmentTable, Segments)});
  Value places = call.has(Positions)
                     ? lookUp(PositionTable, Positions)
                     : call.apply("Slice", {call[PositionTable], graph.integers({0}),
                                            graph.reshape(graph.length(tokens), {1})})[0];
  sum = graph.pointwise("add", {sum, graph.broadcast(places, sum->shape)});

  Value lengths = graph.broadcast(graph.scalar(0, i32), {batch});
  if (call.has(Mask)) {
    Value isReal = graph.broadcast(graph.pointwise("equal", call[Mask], 1), call[Words]->shape);
    lengths = graph.reshape(call.model.reduceExactly("reduce_sum", graph.convert(isReal, i32), 1),
                            {batch});
  }
  return {call.apply("LayerNormalization", {sum, call[Scale], call[Bias]}, getEpsilon(call))[0],
          lengths, sum};
}

Value applyGelu(const Call &call, Value x, const char *form) {
  return call.apply("Gelu", {x}, {{"approximate", {.text = form}}})[0];
}

Converter geluAfterBias(const char *form) {
  return single([form](const Call &call) {
    call.refuseOthers(2, {});
    return applyGelu(call, addIfGiven(call, call[0], 1), form);
  });
}

Value convertGemmFastGelu(const Call &call) {
  call.refuseOthers(3, {});
  return applyGelu(call, addIfGiven(call, call.apply("MatMul", {call[0], call[1]})[0], 2), "tanh");
}

Value convertQuickGelu(const Call &call) {
  call.refuseOthers(1, {"alpha"});
  return call.apply("Swish", {call[0]}, {{"alpha", {.reals = {call.getReal("alpha", 1.702)}}}})[0];
}

Value convertFusedMatMul(const Call &call) {
  TensorGraph &graph = call.graph;
  call.refuseOthers(2, {"alpha", "transA", "transB", "transBatchA", "transBatchB"});
  auto arrange = [&](Value x, const std::string &letter) {
    if (x->rank() < 2)
      return x;
    // The first axis then holds the rows.
    if (call.getInteger("transBatch" + letter, 0)) {
      Integers order = iota(x->rank());
      std::rotate(order.begin(), order.begin() + 1, order.end() - 1);
      x = graph.transpose(x, order);
    }
    return call.getInteger("trans" + letter, 0) ? graph.swapLastAxes(x) : x;
  };
  Value product = call.apply("MatMul", {arrange(call[0], "A"), arrange(call[1], "B")})[0];
  graph.precision = f32;
  return graph.pointwise("mul", product, call.getReal("alpha", 1));
}

Value convertFusedGemm(const Call &call) {
  call.refuseOthers(3, {"alpha", "beta", "transA", "transB", "activation", "activation_alpha",
                        "activation_beta"});
  std::string activation = call.getText("activation", "");
  if (!llvm::is_contained(
          {"Elu", "HardSigmoid", "LeakyRelu", "Relu", "Sigmoid", "Softplus", "Tanh"}, activation))
    reject("the activation '", activation, "' is not supported");
  OnnxAttributes parameters;
  for (const std::string name : {"alpha", "beta"})
    if (auto given = call.attributes.find("activation_" + name); given != call.attributes.end())
      parameters[name] = given->second;
  return call.apply(activation, call.apply("Gemm", call.inputs, call.attributes), parameters)[0];
}

} // namespace

Converters model::getFusedConverters() {
  return {{"com.microsoft.BiasGelu", geluAfterBias("none")},
          {"com.microsoft.EmbedLayerNormalization", convertEmbedLayerNorm},
          {"com.microsoft.FastGelu", geluAfterBias("tanh")},
          {"com.microsoft.FusedGemm", single(convertFusedGemm)},
          {"com.microsoft.FusedMatMul", single(convertFusedMatMul)},
          {"com.microsoft.Gelu", geluAfterBias("none")},
          {"com.microsoft.GemmFastGelu", single(convertGemmFastGelu)},
          {"com.microsoft.QuickGelu", single(convertQuickGelu)},
          {"com.microsoft.SkipLayerNormalization", convertSkipLayerNorm},
          {"com.microsoft.SkipSimplifiedLayerNormalization", convertSkipRmsNorm}};
}
