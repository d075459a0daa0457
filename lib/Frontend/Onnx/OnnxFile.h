// An ONNX file as plain structs, so that only the reader sees protobuf. Every tensor that was read
// has as many bytes as its shape needs, and came from inside the model's folder.

#pragma once

#include "Tensor.h"

#include <functional>
#include <map>
#include <memory>
#include <optional>

namespace rocmlir::model {

struct OnnxGraph;

/// A single number is a list of one.
struct OnnxAttribute {
  Integers integers;
  std::vector<double> reals;
  std::string text;
  std::shared_ptr<const Tensor> tensor;
  std::shared_ptr<const OnnxGraph> graph;
  /// In a function's body: the caller's attribute that this one stands for.
  std::string reference;
};

using OnnxAttributes = std::map<std::string, OnnxAttribute, std::less<>>;

struct OnnxNode {
  std::string name;
  /// Such as "Add", or "com.microsoft.Attention" outside the standard domain.
  std::string op;
  /// An empty name is an optional one that is left out.
  std::vector<std::string> inputs, outputs;
  OnnxAttributes attributes;
};

struct OnnxAxis {
  std::optional<int64_t> length;
  std::string symbol;
};

struct OnnxValue {
  std::string name;
  /// ONNX's code for the element type; 0 if the value is no tensor or has no declared type.
  int typeCode = 0;
  std::optional<std::vector<OnnxAxis>> axes;
};

struct OnnxGraph {
  std::vector<OnnxValue> inputs, outputs;
  std::map<std::string, std::shared_ptr<const Tensor>> initializers;
  std::vector<OnnxNode> nodes;
};

struct OnnxFunction {
  OnnxGraph body;
  OnnxAttributes defaults;
};

struct OnnxModel {
  OnnxGraph graph;
  std::map<std::string, OnnxFunction> functions;
  int64_t opset = 0;
  /// Element types that tensors have and we lack. Those tensors are null.
  std::vector<std::string> missingTypes;
};

/// Is shown the bytes of the model and of its external data, as they are read.
using ReadObserver = std::function<void(std::string_view)>;

OnnxModel readOnnx(const std::string &path, const ReadObserver &observe);

/// The type for one of ONNX's codes. Rejects those that we lack.
Type getOnnxType(int64_t code);

} // namespace rocmlir::model
