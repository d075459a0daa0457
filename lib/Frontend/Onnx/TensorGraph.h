// The graph that a model is imported into: a dozen primitives. Symbols.h explains open lengths.
//
// Nodes never change, and asking twice for the same one gives the same pointer. The builders check
// their operands, fold constants and simplify, so these hold of every node:
//   - its operands are older than it is;
//   - if it depends on no input and no open length it is a Constant. A view, Concat or dequantising
//     of constants is left unevaluated, so that a weight is copied only into its final form. What
//     is as large as the square of its operands, like a mask, is left to the device;
//   - a pointwise node's operands have its rank and stretch their axes of length 1. None is a
//     Broadcast, so a padding mask stays [batch, 1, 1, keys] however early an exporter expands it.

#pragma once

#include "Symbols.h"

#include <deque>
#include <map>
#include <memory>
#include <optional>

namespace rocmlir::model {

enum class Op {
  Input,
  Constant,
  /// Integers that follow from the open lengths, such as a shape.
  Lengths,
  /// The indices of its one axis, which is open unless they are `countedInPlace`.
  Positions,
  Pointwise,
  Reshape,
  /// A reshape that cuts open lengths differently, and so has to go through memory.
  Recast,
  /// `parameters` is the permutation.
  Transpose,
  /// `parameters` is the start on each axis.
  Slice,
  /// Keeps the rank.
  Broadcast,
  /// Exchanges the halves of each block of its last axis. `parameters[0]` is their length.
  Swap,
  /// What a convolution multiplies, as the left operand of a Dot alone. See Windows.h.
  Windows,
  // For these four, `parameters[0]` is the axis.
  Concat,
  Gather,
  /// Keeps the axis, with length 1.
  Reduce,
  /// If `parameters[1]` is set, a row that is all minus infinity gives zeros.
  Softmax,
  /// The right operand has the left one's batch axes, or none. Operands of 8 bits give i32 or f32.
  Dot
};

/// The name of Positions whose every reader computes them, and what follows from them, by itself.
constexpr std::string_view countedInPlace = "counted in place";

struct Node;
using Value = const Node *;
using Values = std::vector<Value>;

struct Node {
  Op op;
  Type type;
  Integers shape;
  Values operands;
  Integers parameters;
  /// The migraphx name of a pointwise op or reduction, or the name of an input.
  std::string name;
  std::shared_ptr<const Tensor> tensor;

  int64_t id = 0;
  bool isConstant = false;
  /// It depends on no input and no open length, so it can be evaluated even if it is no constant.
  bool isKnown = false;
  /// Of a constant that is left unevaluated: how many operands evaluating it visits.
  int deferredSteps = 0;
  /// The float type in which the model computes it, or reads its operands: f32, f16 or bf16.
  Type precision = f32;
  /// The ONNX node that it first came from.
  std::string label;
  /// The elements of Lengths.
  std::vector<Polynomial> lengths;
  /// With open lengths: for each axis its factors, the outermost first. Each is a prime or fixed.
  std::vector<Integers> digits;

  bool isLeaf() const { return isConstant || operands.empty(); }
  int64_t rank() const { return std::ssize(shape); }
  int64_t size() const { return multiplyAll(shape); }
  int64_t axis() const { return parameters[0]; }
  bool is(std::string_view wanted) const { return op != Op::Input && name == wanted; }
  bool isView() const {
    return op == Op::Reshape || op == Op::Transpose || op == Op::Slice || op == Op::Broadcast ||
           op == Op::Swap || op == Op::Windows;
  }
  bool multipliesCodes() const { return op == Op::Dot && operands[0]->type->bits == 8; }
  /// The value of a constant with one element.
  std::optional<double> getScalar() const;
};

class TensorGraph {
public:
  Value input(const std::string &name, Type type, Integers shape);
  Value constant(std::shared_ptr<const Tensor> tensor);
  Value constant(Tensor tensor);
  /// As a constant, if it is known.
  Value fold(Value value);
  Value scalar(double value, Type type = f32);
  /// Of rank 1.
  Value integers(const Integers &values);
  /// Holds each element's index along `axis`; the other axes have length 1.
  Value positions(const Integers &shape, int64_t axis);
  /// The same as i32, `countedInPlace`. The length has at most one symbol.
  Value positionsInPlace(const Integers &shape, int64_t axis);

  /// A constant if none of them is open.
  Value lengths(std::vector<Polynomial> values, Integers shape, Type type = i64);
  /// What a length of a shape really is, as a scalar.
  Value length(int64_t standIn, Type type = i64);
  /// Rejects a shape that is negative or too large.
  int64_t count(const Integers &shape) const;
  /// Makes two open lengths one, by starting the import again. Does nothing to fixed ones.
  void requireEqual(int64_t a, int64_t b) const;
  Integers broadcastShapes(const Integers &left, const Integers &right) const;

  /// Broadcasts as NumPy does. Comparisons give booleans.
  Value pointwise(std::string_view name, Values operands);
  Value pointwise(std::string_view name, Value left, double right);
  /// The same for an op whose operands may differ in type from each other and from its result.
  Value buildPointwise(std::string_view name, Type type, Values operands);
  Value convert(Value value, Type type);
  /// The nearest value of a narrower float type, still held as f32.
  Value round(Value value, Type type);
  /// The nearest code of `type` to value / scale + zero. The last two are f32.
  Value quantize(Value value, Value scale, Value zero, Type type);
  /// (codes - zero) * scale in f32.
  Value dequantize(Value codes, Value scale, Value zero);
  /// A node that is computed on the device, and differs from every other.
  Value copy(Value value);

  Value reshape(Value value, Integers shape);
  Value transpose(Value value, Integers permutation);
  Value swapLastAxes(Value value);
  Value slice(Value value, int64_t axis, int64_t start, int64_t length);
  /// The same where any of the three may be open.
  Value sliceOpen(Value value, int64_t axis, const Polynomial &start, const Polynomial &length);
  Value broadcast(Value value, const Integers &shape);
  /// The smallest value that broadcasts to `value`.
  Value narrow(Value value);
  Value swapHalves(Value value, int64_t half);
  Value windows(Value value, Integers shape, Integers geometry);
  Value concat(Values parts, int64_t axis);
  /// Negative indices wrap. Those that are not constant must be known to be in range.
  Value gather(Value data, Value indices, int64_t axis);

  /// "reduce_sum", or "reduce_max", which skips NaN. Of floats.
  Value reduce(std::string_view name, Value value, int64_t axis);
  /// As in ONNX Runtime: NaN if the first element is, and any other NaN is skipped.
  Value maximum(Value value, int64_t axis);
  Value mean(Value value, int64_t axis);
  Value softmax(Value value, int64_t axis, bool zeroesEmptyRows = false);
  /// NumPy's matmul, for operands of rank 2 or more.
  Value dot(Value left, Value right);

  /// `node` with other operands of the same shapes.
  Value rebuild(Value node, const Values &operands);

  Symbols symbols;
  /// Given to new nodes.
  std::string label;
  Type precision = f32;
  /// Takes those two from `node`.
  void imitate(Value node);

private:
  Value add(Node node);
  bool isFolded(const Node &node) const;
  Value intern(Node node, const std::string &key);
  Value raiseRank(Value value, int64_t rank);
  Value simplify(std::string_view name, const Values &operands);
  Value sliceFrom(Value value, Integers starts, Integers shape);

  // OpenGraph.cpp
  /// Null unless the node's result follows from the open lengths alone.
  Value foldLengths(const Node &node);
  Value recast(Value value, Integers shape);
  /// With that axis as one symbol, unless only its outermost digit is open.
  Value straighten(Value value, int64_t axis);
  Value openPositions(const Integers &shape, int64_t axis);
  Value concatOpen(const Values &parts, int64_t axis);
  Value gatherOpen(Value data, Value indices, int64_t axis, const Integers &shape);

  std::deque<Node> nodes;
  /// The axis and the parts of each concatenation that is no constant.
  std::map<Value, std::pair<int64_t, Values>> joined;
  std::map<std::string, Value> known;
};

/// The elements of Lengths or of a small integer constant.
std::optional<std::vector<Polynomial>> getPolynomials(Value value);
bool isComparison(std::string_view name);
Value skipViews(Value value);

/// The elements of a node that depends on no input.
std::shared_ptr<const Tensor> evaluate(Value value);

/// The nodes that some roots depend on, oldest first, and who uses each. Constants are leaves.
class Uses {
public:
  explicit Uses(const Values &roots);

  const Values &nodes() const { return order; }
  const Values &getUsers(Value value) const { return users.at(value); }
  bool isRoot(Value value) const;
  /// Null for a root, or if there are several.
  Value getSoleUser(Value value) const;

private:
  Values roots, order;
  std::map<Value, Values> users;
};

} // namespace rocmlir::model
