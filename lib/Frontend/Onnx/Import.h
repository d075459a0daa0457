// From ONNX operators to TensorGraph's primitives, for opsets 11 to 28.
//
// Inside the graph f16 and bf16 are held as f32, and a node's `precision` says what the model
// declares. Of what the outputs need, only constants may be f64.

#pragma once

#include "OnnxFile.h"
#include "TensorGraph.h"
#include "rocmlir/Frontend/Onnx.h"

namespace rocmlir::model {

/// f32 holds every integer up to this.
constexpr double largestExact = 0x1p24;

/// An input or output of the model.
struct Port {
  std::string name;
  /// Of its buffer.
  Type type;
  Value value;
  /// For an input that indexes a table: the values that it may take.
  std::optional<NumberRange> range;
  /// An output of our own, which is zero unless the run is in error.
  bool isCheck = false;
};

struct ImportedModel {
  TensorGraph graph;
  std::vector<Port> inputs, outputs;

  Values getResults() const;
  /// Indices that lie in the table, and equal `indices` in every run that does not end in an error.
  Value guardIndices(Value indices, int64_t length);
  /// Makes an integer divisor of zero an error.
  Value guardDivisor(Value divisor);
  /// "reduce_sum", "reduce_max" or "reduce_min" of any type. Kernels reduce in f32, so large
  /// integers are reduced digit by digit.
  Value reduceExactly(std::string_view name, Value value, int64_t axis);
  /// Makes it an error for integers to lie outside `valid`, which the message calls `place`.
  Value confine(Value value, NumberRange valid, const std::string &place);

private:
  Value confineBetween(Value value, Value low, Value high, const std::string &place);
  void addCheck(Value faults, const std::string &what);
};

/// f16 or bf16 if the options ask for one, and else f32.
inline Type getAskedType(const ModelOptions &options) {
  return options.fp16 ? f16 : options.bf16 ? bf16 : f32;
}

/// The caller sees at most one error, which lists every operator that we lack. If `opensAxes`, the
/// options' shapes do not fix the axes that the model leaves open.
void importModel(const OnnxModel &onnx, const ModelOptions &options, bool opensAxes,
                 ImportedModel &model);

/// One use of an operator. The accessors reject what is missing or malformed.
struct Call {
  ImportedModel &model;
  TensorGraph &graph;
  int64_t opset;
  /// Null where an optional input is left out.
  Values inputs;
  OnnxAttributes attributes;
  size_t outputCount;
  /// The inputs' types in the model, if they are its own values.
  std::vector<Type> declared;

  bool has(size_t index) const { return index < inputs.size() && inputs[index]; }
  Value operator[](size_t index) const;
  /// An input that must be known at compile time.
  std::shared_ptr<const Tensor> getConstant(size_t index) const;
  /// The same, or one that follows from the open lengths.
  std::vector<Polynomial> getPolynomials(size_t index) const;
  /// Such an input as a shape, whose fixed lengths may be negative.
  Integers getLengths(size_t index) const;
  Integers getIntegers(size_t index) const { return getConstant(index)->toIntegers(); }
  /// Such an input with one element.
  std::shared_ptr<const Tensor> getScalar(size_t index) const;

  int64_t getInteger(std::string_view name, std::optional<int64_t> fallback = std::nullopt) const;
  double getReal(std::string_view name, double fallback) const;
  std::string getText(std::string_view name, std::string_view fallback) const;
  /// The attribute `axis`, wrapped to the first input's rank.
  int64_t getAxis(std::optional<int64_t> fallback) const;
  /// A list that is an attribute in earlier opsets and an input in later ones. Empty if absent.
  Integers getList(std::string_view name, size_t index) const;
  /// Rejects later inputs, and other attributes unless they are 0. ONNX Runtime's own operators
  /// gain both without a new version.
  void refuseOthers(size_t inputCount, std::initializer_list<std::string_view> known) const;

  /// The results of another operator, as a step of this one.
  Values apply(const std::string &op, Values operands, OnnxAttributes given = {}) const;
};

int64_t wrapAxis(int64_t axis, int64_t rank);
/// Also rejects an axis that is named twice.
Integers wrapAxes(Integers axes, int64_t rank);
/// As a matrix whose columns are the axes from `axis` on.
Value flatten(TensorGraph &graph, Value value, int64_t axis);
/// NumPy's matmul: a vector is a row on the left and a column on the right, and the result lacks
/// that axis.
Value multiplyAsMatrices(TensorGraph &graph, Value a, Value b,
                         llvm::function_ref<Value(Value, Value)> multiply);

using Converter = std::function<Values(const Call &)>;
using Converters = std::map<std::string, Converter, std::less<>>;

/// Adapts the converter of an operator with one output.
template <typename Convert>
Converter single(Convert convert) {
  return [convert](const Call &call) { return Values{convert(call)}; };
}

Converters getAttentionConverters();
Converters getConvolutionConverters();
Converters getFusedConverters();
Converters getMathConverters();
Converters getMovementConverters();
Converters getQuantizedConverters();

} // namespace rocmlir::model
