#include "Padding.h"

#include "Digits.h"
#include "MaskFacts.h"
#include "Quantized.h"

#include <algorithm>

using namespace rocmlir;
using namespace rocmlir::model;

namespace {

/// What must hold of a value at the dropped tokens of one axis. Each includes those before it.
enum class Need {
  Nothing,
  /// A weight of 0, or a faint addend, meets it.
  Finite,
  /// It stays too small for a softmax to see.
  Faint,
  Exact,
  /// Also of its operands, since attention skips the keys that are not stored.
  ExactWithOperands
};

bool isPackable(const Symbols &symbols, Value value, int64_t batch, int64_t length) {
  Integers digits = listDigits(symbols, value->digits);
  return digits.size() >= 2 && digits[0] == batch && digits[1] == length &&
         symbols.isFixed(Integers(digits.begin() + 2, digits.end()));
}

/// Whether a pointwise op makes nothing infinite of a finite operand `number`.
bool keepsFinite(Value node, size_t number) {
  return node->is("add") || node->is("sub") || node->is("mul") || node->is("neg") ||
         node->is("convert") || node->is("where") || node->is("tanh") || node->is("saturate") ||
         node->is("quantize") || node->is(roughQuantize) || node->is("dequantize") ||
         (node->is("div") && number == 0);
}

/// Whether `node` multiplies operand `number` by a mask that is 0 at the dropped tokens.
bool isMaskedOut(const MaskFacts &dropped, Value node, size_t number, int64_t axis) {
  return node->is("mul") && node->type == f32 &&
         dropped.get(node->operands[1 - number], axis).is(0) &&
         dropped.get(node, axis).kind != MaskFacts::Fact::Known;
}

class NeedTracer {
public:
  NeedTracer(TensorGraph &graph, const Values &roots, Value mask)
      : symbols(graph.symbols), roots(roots), uses(roots), batch(mask->shape[0]),
        length(mask->shape[1]), dropped(graph, uses, mask, 0), kept(graph, uses, mask, 1) {}

  std::set<Value> findPacked(const Values &stored) {
    std::set<Value> padded(roots.begin(), roots.end()), isStored(stored.begin(), stored.end()),
        packed;
    for (Value value : stored)
      if (!isPackable(symbols, value, batch, length))
        padded.insert(value);
    for (Value node : llvm::reverse(uses.nodes())) {
      if (padded.contains(node) || countDigits(node, batch) != 1)
        for (int64_t axis : findTokenAxes(node, length))
          raise(node, axis, Need::Exact);
      // Where it is not stored it reads as 0, which is finite.
      if (isStored.contains(node) && !padded.contains(node))
        if (Need &need = needs[{node, findTokenAxes(node, length).front()}]; need <= Need::Finite) {
          need = Need::Nothing;
          packed.insert(node);
        }
      if (!node->isLeaf())
        passOn(node);
    }
    return packed;
  }

private:
  int64_t countDigits(Value value, int64_t prime) const {
    return std::ranges::count(listDigits(symbols, value->digits), prime);
  }

  void raise(Value value, int64_t axis, Need need) {
    Need &own = needs[{value, axis}];
    own = std::max(own, need);
  }

  /// Whether an element of the result may come from another sequence.
  bool mixesSequences(Value node, size_t number) const {
    Value operand = node->operands[number];
    auto holdsBatch = [&](int64_t axis) { return operand->shape[axis] % batch == 0; };
    switch (node->op) {
    case Op::Gather:
      return number == 0 && holdsBatch(node->axis());
    case Op::Reduce:
    case Op::Softmax:
      return holdsBatch(node->axis());
    case Op::Dot:
      return holdsBatch(operand->rank() - 1 - int64_t(number));
    default:
      return node->op == Op::Recast || countDigits(node, batch) != 1;
    }
  }

  void passOn(Value node) {
    for (auto [number, operand] : llvm::enumerate(node->operands)) {
      std::map<int64_t, Need> own;
      for (int64_t axis : findTokenAxes(node, length))
        if (std::optional<int64_t> source = findSourceAxis(node, number, axis, length))
          own[*source] = getNeedThrough(node, number, axis);
      for (int64_t axis : findTokenAxes(operand, length)) {
        Need need = own.contains(axis) ? own[axis] : getNeedAlong(node, number, axis);
        raise(operand, axis, mixesSequences(node, number) ? std::max(need, Need::Exact) : need);
      }
    }
  }

  /// Of an operand whose tokens are those of `axis`.
  Need getNeedThrough(Value node, size_t number, int64_t axis) {
    Need need = needs[{node, axis}];
    Value operand = node->operands[number];
    if (node->op == Op::Softmax && axis == node->axis())
      return isIgnored(node) ? Need::Faint : Need::ExactWithOperands;
    if (need == Need::Nothing || node->isView())
      return need;
    if (node->op != Op::Pointwise)
      return need == Need::Finite && node->op == Op::Dot ? need : Need::Exact;
    if (need == Need::ExactWithOperands)
      return need;
    if (MaskFacts::Fact test = dropped.get(node->operands[0], axis);
        node->is("where") && test.kind == MaskFacts::Fact::Known && number == (test.is(0) ? 1 : 2))
      return Need::Nothing;
    if (isMaskedOut(dropped, node, number, axis))
      return Need::Finite;
    if (need == Need::Faint && node->is("add"))
      return dropped.get(operand, axis).kind == MaskFacts::Fact::Unrelated ? Need::Finite
                                                                           : Need::Faint;
    return need == Need::Finite && keepsFinite(node, number) ? need : Need::Exact;
  }

  /// Of an operand whose tokens along `axis` are summed up or picked from.
  Need getNeedAlong(Value node, size_t number, int64_t axis) const {
    // A sequence always keeps its first token.
    if (node->op == Op::Slice && node->parameters[axis] == 0 &&
        node->operands[0]->shape[axis] == length)
      return Need::Nothing;
    if (node->op != Op::Dot)
      return Need::Exact;
    Value other = node->operands[1 - number],
          weights = other->op == Op::Reshape ? other->operands[0] : other;
    if (number == 1 && weights->op == Op::Softmax && weights->axis() == weights->rank() - 1 &&
        weights->shape.back() == other->shape.back() && isIgnored(weights))
      return Need::Finite;
    return dropped.get(other, other->rank() - 2 + int64_t(number)).is(0) ? Need::Finite
                                                                         : Need::Exact;
  }

  /// Whether a softmax gives dropped tokens no weight.
  bool isIgnored(Value softmax) const {
    Value scores = softmax->operands[0];
    int64_t axis = softmax->axis();
    // A second mask may hide every kept key as well, and then the dropped ones count.
    constexpr double moderate = 2000;
    return dropped.get(scores, axis).isFaint() && kept.get(scores, axis).isOrdinary() &&
           dropped.measureUnrelated(scores, axis) < moderate &&
           kept.measureUnrelated(scores, axis) < moderate;
  }

  const Symbols &symbols;
  Values roots;
  Uses uses;
  int64_t batch, length;
  MaskFacts dropped, kept;
  std::map<std::pair<Value, int64_t>, Need> needs;
};

/// Those whose names say so first.
Values listMasks(const ImportedModel &model) {
  Values masks;
  for (bool isNamed : {true, false})
    for (const Port &input : model.inputs)
      if (input.value->rank() == 2 &&
          llvm::StringRef(input.name).contains_insensitive("mask") == isNamed)
        masks.push_back(input.value);
  return masks;
}

/// Whether the tokens of `mask` can be followed through the graph.
bool canTrace(const Symbols &symbols, const Uses &uses, Value mask) {
  return symbols.find(mask->shape[1]) && std::ranges::all_of(uses.nodes(), [&](Value node) {
           Integers axes = findTokenAxes(node, mask->shape[1]);
           return std::ranges::adjacent_find(axes) == axes.end();
         });
}

/// Not a ModelError, since fixed sizes would not help.
template <typename... Parts>
[[noreturn]] void refuseToSkip(const Parts &...parts) {
  throw std::runtime_error(concatenate("to skip padding it needs ", parts...));
}

/// The one input in which 0 marks padding.
Value choosePaddingMask(ImportedModel &model) {
  Uses uses(model.getResults());
  auto hidesKeys = [&](Value mask, double value) {
    if (!model.graph.symbols.isFixed(mask->shape[1]) && !canTrace(model.graph.symbols, uses, mask))
      return false;
    MaskFacts facts(model.graph, uses, mask, value);
    return std::ranges::any_of(uses.nodes(), [&](Value node) {
      return node->op == Op::Softmax && facts.get(node->operands[0], node->axis()).isFaint();
    });
  };
  auto isCalled = [](Value mask, llvm::StringRef word) {
    return llvm::StringRef(mask->name).contains_insensitive(word);
  };
  Values masks = listMasks(model);
  std::erase_if(masks, [&](Value mask) { return !isCalled(mask, "mask"); });
  if (masks.empty())
    refuseToSkip("an input of batch by length with 'mask' in its name");
  auto prefer = [&](auto test) {
    if (std::ranges::any_of(masks, test))
      std::erase_if(masks, std::not_fn(test));
  };
  prefer([&](Value mask) { return hidesKeys(mask, 0); });
  prefer([&](Value mask) { return isCalled(mask, "attention"); });
  if (masks.size() > 1)
    refuseToSkip("one mask, but both '", masks[0]->name, "' and '", masks[1]->name, "' may be it");
  // In PyTorch's key_padding_mask it is true that marks padding.
  if (hidesKeys(masks[0], 1) || (isCalled(masks[0], "pad") && !hidesKeys(masks[0], 0)))
    refuseToSkip("a mask in which 0 marks padding, and in '", masks[0]->name, "' it may be 1");
  return masks[0];
}

/// Whether `value` is finite if the products that it follows from are.
bool isAsFiniteAsProducts(Value value, int depth = 0) {
  constexpr int longestEpilogue = 8;
  if (value->isLeaf() || value->op == Op::Dot)
    return true;
  return depth < longestEpilogue &&
         llvm::all_of(
             llvm::enumerate(value->operands),
             [&](auto operand) {
               return operand.value()->isConstant ||
                      ((value->isView() || keepsFinite(value, operand.index())) &&
                       isAsFiniteAsProducts(operand.value(), depth + 1));
             });
}

Value buildOffsets(TensorGraph &graph, Value input) {
  graph.label = "the offsets of the sequences";
  graph.precision = f32;
  // The copy keeps these nodes apart from the model's own.
  Value mask = graph.copy(input), zero = graph.scalar(0);
  int64_t batch = mask->shape[0];
  Value ends = graph.convert(graph.pointwise("add", graph.positions(mask->shape, 1), 1), f32);
  Value last = graph.reduce(
      "reduce_max", graph.pointwise("where", {graph.pointwise("equal", mask, 0), zero, ends}), 1);
  Value ones = graph.reduce("reduce_max", graph.convert(graph.pointwise("equal", mask, 1), f32), 1);
  Value lengths = graph.pointwise(
      "where", {graph.pointwise("equal", ones, 0), graph.length(mask->shape[1], f32), last});
  Integers square{graph.symbols.toLength(graph.symbols.expand(batch) + 1), batch};
  Value isEarlier =
      graph.pointwise("less", {graph.positions(square, 1), graph.positions(square, 0)});
  Value terms = graph.pointwise("where", {isEarlier, graph.reshape(lengths, {1, batch}), zero});
  return graph.convert(graph.reduce("reduce_sum", terms, 1), i32);
}

} // namespace

void model::zeroMaskedRows(ImportedModel &model) {
  Value mask = choosePaddingMask(model);
  TensorGraph &graph = model.graph;
  for (Port &output : model.outputs) {
    Integers rows = mask->shape;
    Value value = output.value;
    if (output.isCheck || value->rank() < 2 ||
        !std::equal(rows.begin(), rows.end(), value->shape.begin()))
      continue;
    graph.imitate(value);
    rows.resize(value->rank(), 1);
    Value isPadding = graph.pointwise("equal", graph.reshape(mask, rows), 0);
    output.value = graph.pointwise("where", {isPadding, graph.scalar(0, value->type), value});
  }
}

Partition model::partitionForPacking(TensorGraph &graph, Values roots, Value mask) {
  Uses uses(roots);
  MaskFacts dropped(graph, uses, mask, 0);
  // Padding reads as 0 from a packed buffer, but ops after that could make it NaN, which a mask of
  // 0 does not cancel.
  for (Value node : uses.nodes())
    for (int64_t axis : findTokenAxes(node, mask->shape[1]))
      for (auto [number, operand] : llvm::enumerate(node->operands)) {
        if (!isMaskedOut(dropped, node, number, axis))
          continue;
        Value source = operand;
        while (source->isView() && !source->isLeaf())
          source = source->operands[0];
        if (!isAsFiniteAsProducts(source) && !llvm::is_contained(roots, source) &&
            isPackable(graph.symbols, source, mask->shape[0], mask->shape[1]))
          roots.push_back(source);
      }
  return partition(roots);
}

Value model::findPackingMask(ImportedModel &model) {
  const Symbols &symbols = model.graph.symbols;
  for (Value mask : listMasks(model)) {
    auto isOwnSymbol = [&](int64_t length) {
      std::optional<int> symbol = symbols.find(length);
      return symbol && symbols.isGiven(*symbol) && symbols.sizes.list[*symbol].least > 0;
    };
    Uses uses(model.getResults());
    if (!std::ranges::all_of(mask->shape, isOwnSymbol) || mask->shape[0] == mask->shape[1] ||
        !canTrace(symbols, uses, mask))
      continue;
    Values roots = model.getResults();
    // Packing costs two launches, which only a product can win back.
    std::set<Value> packed = NeedTracer(model.graph, roots, mask)
                                 .findPacked(partitionForPacking(model.graph, roots, mask).stored);
    for (Uses behind(Values(packed.begin(), packed.end())); Value node : behind.nodes())
      if (node->op == Op::Dot)
        return mask;
  }
  return nullptr;
}

Packing model::pack(TensorGraph &graph, Value mask, const Values &roots, const Partition &cut) {
  Symbols &symbols = graph.symbols;
  Polynomial all = symbols.expand(mask->size());
  // The limit is reported under this symbol's name.
  symbols.addDerived(all);
  return {mask,
          *symbols.find(mask->shape[0]),
          *symbols.find(mask->shape[1]),
          symbols.addDerived(all, "tokens"),
          buildOffsets(graph, mask),
          NeedTracer(graph, roots, mask).findPacked(cut.stored)};
}
