#include "Precision.h"

#include "Subnormals.h"

#include <algorithm>
#include <cmath>

using namespace rocmlir;
using namespace rocmlir::model;

namespace {

/// The least magnitude that rounds to infinity in f16, and the f16 value before the largest.
constexpr double firstOverflow = 65520, secondLargestHalf = 65472;
/// A factor that stays below this, such as a sigmoid or a mask, only gates the other.
constexpr double largestGate = 16;
/// The most elements that a check reduces to one.
constexpr int64_t longestCheckedRow = 2048;

class Chooser {
public:
  Chooser(TensorGraph &graph, const Values &roots, const Partition &cut, Type asked,
          Formats &formats)
      : graph(graph), uses(roots), cut(cut), stored(cut.stored.begin(), cut.stored.end()),
        fp16(asked == f16), asked(asked), formats(formats) {}

  std::multimap<Value, Value> run() {
    findGated();
    for (Value node : uses.nodes())
      if (Type type = chooseOperandType(node))
        formats.narrowOperands[node] = type;
    for (auto [second, first] : cut.attentions) {
      if (formats.getOperandType(first) == formats.getOperandType(second))
        continue;
      formats.narrowOperands.erase(first);
      formats.narrowOperands.erase(second);
    }
    for (Value value : cut.stored)
      if (!formats.buffers.contains(value))
        formats.buffers[value] = value->type != f32     ? value->type
                                 : storesHalves(value)  ? f16
                                 : storesBfloats(value) ? bf16
                                                        : f32;
    for (Value node : uses.nodes())
      if (isHalfProduct(node) && node->precision != f16)
        for (size_t i = cut.attentions.contains(node); i < node->operands.size(); ++i)
          checkOperand(node->operands[i], node);
    keepSubnormals();
    return std::move(checks);
  }

private:
  /// Null unless `node` is a product or a table's gather that reads 16 bits.
  Type chooseOperandType(Value node) {
    bool isProduct = node->op == Op::Dot && !node->multipliesCodes();
    bool readsTable = node->op == Op::Gather && node->type == f32 && node->operands[0]->isConstant;
    if (node->isConstant || !(isProduct || readsTable))
      return nullptr;
    if (isProduct ? multipliesHalves(node) : hasHalfTable(node))
      return f16;
    if (node->precision == bf16)
      return bf16;
    // A table of masks would round to infinity.
    return asked == bf16 && node->precision == f32 &&
                   (isProduct || evaluate(node->operands[0])->fitsHalf())
               ? bf16
               : nullptr;
  }

  /// Products of two activations or float inputs, which reach the square of either's size, and what
  /// follows from them element by element.
  void findGated() {
    std::set<Value> activations;
    for (Value node : uses.nodes()) {
      auto isActivation = [&](Value operand) { return activations.contains(operand); };
      auto isGated = [&](Value operand) { return gated.contains(operand); };
      auto isLarge = [&](Value operand) {
        return isActivation(operand) && bounds.getLargest(operand) > largestGate;
      };
      if (node->isConstant || node->type != f32)
        continue;
      // A vector of halves is a weight that comes as an input, such as a norm's gain.
      bool isGain = node->rank() < 2 && node->precision != f32;
      if ((node->op == Op::Input && !isGain) || node->op == Op::Dot || node->is("dequantize") ||
          (node->op == Op::Gather && node->operands[0]->isConstant) ||
          std::ranges::any_of(node->operands, isActivation))
        activations.insert(node);
      bool mayBe = node->op != Op::Dot && (std::ranges::any_of(node->operands, isGated) ||
                                           (node->is("mul") && (fp16 || node->precision == f16) &&
                                            std::ranges::all_of(node->operands, isLarge)));
      if (mayBe && !bounds.fitsHalf(node))
        gated.insert(node);
    }
  }

  void keepSubnormals() {
    if (!llvm::is_contained(llvm::make_second_range(formats.narrowOperands), f16))
      return;
    formats.mayBeTiny = findTiny(uses, cut, bounds);
    for (Value node : uses.nodes()) {
      if (!isHalfProduct(node))
        continue;
      for (Value operand : node->operands) {
        if (operand->op == Op::Broadcast)
          operand = operand->operands[0];
        // A right operand is stored transposed.
        if (operand->isConstant && dependsOnSubnormals(*evaluate(skipViews(operand))))
          formats.mayBeTiny.insert({operand, graph.swapLastAxes(operand)});
      }
    }
  }

  bool multipliesHalves(Value dot) const {
    if (dot->precision == f16)
      return std::ranges::all_of(dot->operands, [](Value operand) {
        return !operand->isConstant || evaluate(skipViews(operand))->fitsHalf();
      });
    return fp16 && !gated.contains(dot->operands[0]) && !gated.contains(dot->operands[1]);
  }

  bool hasHalfTable(Value node) {
    return (node->precision == f16 || (fp16 && bounds.getLargest(node) >= smallForHalf)) &&
           evaluate(node->operands[0])->fitsHalf();
  }

  bool isHalfProduct(Value node) const {
    return node->op == Op::Dot && formats.getOperandType(node) == f16;
  }

  /// Its users, and those of its views.
  Values listReaders(Value value) const {
    Values readers;
    for (Values pending = uses.getUsers(value); !pending.empty();) {
      Value user = pending.back();
      pending.pop_back();
      if (user->isView() && !stored.contains(user))
        pending.insert(pending.end(), uses.getUsers(user).begin(), uses.getUsers(user).end());
      else
        readers.push_back(user);
    }
    return readers;
  }

  bool storesHalves(Value value) {
    Values readers = listReaders(value);
    auto declaresHalf = [](Value node) { return node->precision == f16; };
    bool isOnlyMultiplied =
        std::ranges::all_of(readers, [&](Value reader) { return isHalfProduct(reader); });
    bool isActivation = cut.activations.contains(value);
    if (std::ranges::all_of(readers, declaresHalf) || (declaresHalf(value) && !fp16))
      return isOnlyMultiplied || (isActivation && !gated.contains(value));
    if (!fp16)
      return false;
    if (bounds.fitsHalf(value))
      return isOnlyMultiplied || (isActivation && bounds.getLargest(value) >= smallForHalf);
    if (isOnlyMultiplied)
      markOverflows(value);
    return isOnlyMultiplied;
  }

  bool storesBfloats(Value value) const {
    Values readers = listReaders(value);
    auto multiplies = [&](Value reader) {
      return reader->op == Op::Dot && formats.getOperandType(reader) == bf16;
    };
    auto declares = [](Value node) { return node->precision == bf16; };
    return std::ranges::all_of(readers, multiplies) ||
           (cut.activations.contains(value) &&
            (asked == bf16 || declares(value) || std::ranges::all_of(readers, declares)));
  }

  void markOverflows(Value value) {
    graph.imitate(value);
    Value magnitude = graph.pointwise("abs", {value}), limit = graph.scalar(INFINITY);
    for (auto [below, largest] :
         {std::pair<double, double>(INFINITY, largestHalf), {firstOverflow, secondLargestHalf}})
      limit = graph.pointwise(
          "where", {graph.pointwise("less", magnitude, below), graph.scalar(largest), limit});
    Value raised = graph.pointwise("max", {value, graph.pointwise("neg", {limit})});
    formats.storedAs[value] = graph.pointwise("min", {raised, limit});
    addCheck(value, value, largestHalf);
  }

  /// For an operand that the product itself narrows as it loads it.
  void checkOperand(Value operand, Value dot) {
    if (operand->isConstant || bounds.fitsHalf(operand))
      return;
    auto isWholeView = [&](Value view) {
      return !formats.buffers.contains(view) && view->op != Op::Slice;
    };
    while (isWholeView(operand))
      operand = operand->operands[0];
    Value source = operand;
    while (!formats.buffers.contains(source))
      source = source->operands[0];
    graph.imitate(dot);
    if (formats.buffers[source] != f16 && checkedOperands.insert(operand).second)
      addCheck(source, operand, firstOverflow);
  }

  /// Finds the finite elements of `view` whose magnitude is `least` or more.
  void addCheck(Value source, Value view, double least) {
    // With open lengths the rows stay as they are, so that the check can leave padding out too.
    Integers shape = view->shape;
    if (graph.symbols.isFixed(shape)) {
      int64_t length = std::min(view->size(), longestCheckedRow);
      while (view->size() % length != 0)
        --length;
      shape = {view->size() / length, length};
    } else if (!graph.symbols.isFixed(shape.back())) {
      shape.push_back(1);
    }
    // The copy keeps these nodes apart from any of the model's own.
    Value rows = graph.reshape(graph.copy(view), shape);
    Value magnitude = graph.pointwise("abs", {rows});
    Value isFinite = graph.pointwise("less", magnitude, INFINITY);
    Value fits = graph.pointwise("less", magnitude, least);
    Value isFault = graph.pointwise("logical_xor", {isFinite, fits});
    checks.emplace(source,
                   graph.reduce("reduce_max", graph.convert(isFault, f32), rows->rank() - 1));
  }

  TensorGraph &graph;
  Uses uses;
  const Partition &cut;
  std::set<Value> stored;
  bool fp16;
  Type asked;
  Formats &formats;
  Bounds bounds;
  std::set<Value> gated, checkedOperands;
  std::multimap<Value, Value> checks;
};

} // namespace

std::multimap<Value, Value> model::chooseFormats(TensorGraph &graph, const Values &roots,
                                                 const Partition &cut, Type asked,
                                                 Formats &formats) {
  return Chooser(graph, roots, cut, asked, formats).run();
}
