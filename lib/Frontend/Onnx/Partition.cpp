#include "Partition.h"

#include <algorithm>

using namespace rocmlir;
using namespace rocmlir::model;

namespace {

/// An attention kernel keeps a whole head's row of Q and of the output in registers.
constexpr int64_t maxHeadSize = 256;

bool isIndexType(Type type) { return type == i32 || type == i64; }

/// The rows that a reduction runs along.
struct Rows {
  Integers shape;
  int64_t axis;

  bool operator==(const Rows &) const = default;
  /// Whether `user` keeps to these rows, given that its operand does.
  bool areKeptBy(Value user, Value operand) const {
    Integers reduced = shape;
    reduced[axis] = 1;
    if (user->op == Op::Reshape)
      return operand->size() == multiplyAll(reduced);
    return user->op != Op::Pointwise ? !user->isView() && user->op != Op::Recast
                                     : user->shape == operand->shape ||
                                           (operand->shape == reduced && user->shape == shape);
  }
};

class Partitioner {
public:
  explicit Partitioner(const Values &roots) : uses(roots), stored(roots.begin(), roots.end()) {}

  Partition run() {
    for (Value node : uses.nodes())
      if (node->op == Op::Dot && !claimed.contains(node))
        claimAttention(node);
    for (Value node : uses.nodes())
      if (node->op == Op::Dot && !claimed.contains(node))
        claimWithEpilogue({}, node);
    storeMatrices();
    findRepeated();
    storeOperands();
    while (!separateRows())
      continue;
    storeShared();

    Partition result{.attentions = attentions};
    std::set<Value> activations = findActivations();
    for (Value node : uses.nodes()) {
      if (!stored.contains(node))
        continue;
      result.stored.push_back(node);
      if (activations.contains(node) && !isRunningSum(node))
        result.activations.insert(node);
    }
    return result;
  }

private:
  bool canFollow(Value node, const Values &region) const {
    if (claimed.contains(node))
      return false;
    if (node->op == Op::Reshape || node->op == Op::Transpose)
      return uses.getSoleUser(node->operands[0]) == node;
    return node->op == Op::Pointwise && std::ranges::all_of(node->operands, [&](Value operand) {
             return operand->shape == node->shape || std::ranges::count(region, operand) == 0;
           });
  }

  /// The views by which the users of `value` pair up its columns, as a gated activation or a rotary
  /// embedding does. Empty if they do not.
  Values findPairing(Value value) const {
    const Values &users = uses.getUsers(value);
    Values views;
    std::ranges::copy_if(users, std::back_inserter(views), &Node::isView);
    if (views.size() == 1 && views[0]->op == Op::Swap && users.size() > 1)
      return views;
    if (users.size() != 2 || value->rank() == 0)
      return {};
    Integers half = value->shape;
    half.back() /= 2;
    bool areHalves =
        std::ranges::all_of(
            users, [&](Value user) { return user->op == Op::Slice && user->shape == half; }) &&
        users[0]->parameters.back() + users[1]->parameters.back() == half.back() &&
        users[0]->parameters.back() * users[1]->parameters.back() == 0;
    return areHalves && value->shape.back() % 2 == 0 ? users : Values();
  }

  /// The longest run of ops from `start` on in which only the last value is needed elsewhere.
  Values grow(Value start, bool mayPair) const {
    Values region{start}, pairing;
    size_t closedSize = 1;
    std::map<int64_t, Value> waiting;
    while (!uses.isRoot(region.back())) {
      Value last = region.back();
      mayPair &= last->op != Op::Transpose && last->rank() > 0 &&
                 start->shape.back() % last->shape.back() == 0 && pairing.empty();
      if (mayPair && waiting.empty())
        pairing = findPairing(last);
      for (Value user : uses.getUsers(last))
        waiting[user->id] = user;
      if (waiting.empty())
        break;
      Value next = waiting.extract(waiting.begin()).mapped();
      if (!llvm::is_contained(pairing, next) &&
          (!canFollow(next, region) || (next->isView() && !waiting.empty())))
        break;
      region.push_back(next);
      if (waiting.empty())
        closedSize = region.size();
    }
    region.resize(closedSize);
    return region;
  }

  void claimWithEpilogue(Values region, Value dot) {
    Values epilogue = grow(dot, /*mayPair=*/region.empty() && dot->operands[1]->rank() == 2 &&
                                    dot->operands[0]->op != Op::Windows);
    // Views cost their reader nothing, but a GEMM reads merged heads best if they are stored so.
    bool mergesHeads = dot->operands[1]->rank() > 2 && epilogue.back()->op == Op::Reshape;
    while (!mergesHeads && epilogue.back()->isView() && !uses.isRoot(epilogue.back()))
      epilogue.pop_back();
    region.insert(region.end(), epilogue.begin(), epilogue.end());
    for (Value node : region)
      claimed[node] = region.back();
    stored.insert(region.back());
  }

  void claimAttention(Value first) {
    if (first->multipliesCodes() || first->operands[0]->op == Op::Windows)
      return;
    Values region = grow(first, /*mayPair=*/false);
    Value softmax = uses.getSoleUser(region.back());
    if (!softmax || softmax->op != Op::Softmax || softmax->axis() != softmax->rank() - 1 ||
        softmax->shape.back() != first->shape.back() ||
        std::ranges::count(region, Op::Transpose, &Node::op) > 0)
      return;
    region.push_back(softmax);
    if (Value user = uses.getSoleUser(softmax); user && user->op == Op::Reshape)
      region.push_back(user);
    Value weights = region.back(), second = uses.getSoleUser(weights);
    if (!second || second->op != Op::Dot || claimed.contains(second) ||
        second->operands[1] == weights ||
        !std::equal(first->shape.end() - 2, first->shape.end(), weights->shape.end() - 2) ||
        std::max(first->operands[0]->shape.back(), second->shape.back()) > maxHeadSize)
      return;
    attentions[second] = first;
    claimWithEpilogue(region, second);
  }

  Value findBeneathViews(Value value) const {
    while (value->isView() && !value->isConstant && !stored.contains(value))
      value = value->operands[0];
    return value;
  }

  void storeBeneathViews(Value value) {
    value = findBeneathViews(value);
    if (!value->isLeaf())
      stored.insert(value);
  }

  /// Matrices and tables are read many times over, or out of order.
  void storeMatrices() {
    for (Value node : uses.nodes()) {
      if (node->op == Op::Recast) {
        stored.insert(node);
        if (!node->operands[0]->isLeaf())
          stored.insert(node->operands[0]);
      }
      if (node->isLeaf() || (node->op != Op::Dot && node->op != Op::Gather))
        continue;
      for (Value operand : llvm::ArrayRef(node->operands).drop_back(node->op == Op::Gather))
        if (!claimed.contains(operand))
          storeBeneathViews(operand);
    }
  }

  /// Finds what costs its readers less to compute than to load, or no more than a launch.
  void findRepeated() {
    std::set<Value> ofPositions, ofScalars;
    for (Value node : uses.nodes()) {
      if (node->is(countedInPlace))
        ofPositions.insert(node);
      if (node->isLeaf() || claimed.contains(node) || stored.contains(node) ||
          (node->op != Op::Pointwise && !node->isView()))
        continue;
      Value source = findBeneathViews(node->operands[0]);
      auto isOfScalars = [&](Value each) { return each->isConstant || ofScalars.contains(each); };
      if (std::ranges::any_of(node->operands,
                              [&](Value each) { return ofPositions.contains(each); }))
        ofPositions.insert(node);
      else if ((node->op == Op::Slice && node->size() == 1 && source->op == Op::Reduce) ||
               (!node->isKnown && std::ranges::all_of(node->operands, isOfScalars) &&
                !std::ranges::all_of(node->operands, &Node::isConstant)))
        ofScalars.insert(node);
      else if (!(node->is("dequantize") && stored.contains(source) && source->type->bits == 8) &&
               !(node->is("convert") && source->op == Op::Input && isIndexType(node->type) &&
                 isIndexType(source->type)))
        continue;
      repeated.insert(node);
    }
  }

  void storeOperands() {
    for (Value node : uses.nodes()) {
      if (node->isLeaf() ||
          (!claimed.contains(node) && !repeated.contains(node) && node->op != Op::Gather))
        continue;
      for (Value operand : node->operands)
        if (!claimed.contains(operand) && !repeated.contains(findBeneathViews(operand)))
          storeBeneathViews(operand);
    }
  }

  /// What to store so that `value` no longer depends on its kernel's reductions. If it follows
  /// from a value with other users, as a square follows from its root, that one serves them all.
  Value chooseCut(Value value) const {
    Value source = value;
    while (source->op == Op::Pointwise && uses.getSoleUser(source) &&
           std::ranges::count(source->operands, source->operands[0]) ==
               std::ssize(source->operands))
      source = source->operands[0];
    return uses.getSoleUser(source) ? value : source;
  }

  /// Stores a value that came from reductions before an op that leaves their rows. Returns false if
  /// it stored an earlier value, after which the rows must be traced again.
  bool separateRows() {
    rowsOf.clear();
    for (Value node : uses.nodes()) {
      if (node->isLeaf() || claimed.contains(node))
        continue;
      std::optional<Rows> rows;
      if (node->op == Op::Reduce || node->op == Op::Softmax)
        rows = Rows{node->operands[0]->shape, node->axis()};
      for (Value operand : node->operands) {
        auto found = rowsOf.find(operand);
        if (found == rowsOf.end() || stored.contains(operand))
          continue;
        if ((!rows || rows == found->second) && found->second.areKeptBy(node, operand))
          rows = found->second;
        else if (*stored.insert(chooseCut(operand)).first != operand)
          return false;
      }
      if (rows)
        rowsOf[node] = *rows;
    }
    return true;
  }

  void storeShared() {
    // Null for a value that several kernels compute.
    std::map<Value, Value> kernelOf = claimed;
    for (size_t i = uses.nodes().size(); i-- > 0;) {
      Value node = uses.nodes()[i];
      if (node->isLeaf() || claimed.contains(node))
        continue;
      std::set<Value> readers;
      for (Value user : uses.getUsers(node))
        readers.insert(kernelOf[user]);
      Value reader = readers.size() == 1 ? *readers.begin() : nullptr;
      if (!reader && !node->isView() && !repeated.contains(node))
        stored.insert(node);
      kernelOf[node] = stored.contains(node) ? node : reader;
    }
  }

  /// A residual that is never normalised grows with each layer, in T5 beyond the range of f16.
  bool isRunningSum(Value node) const {
    return node->is("add") && claimed.contains(node) &&
           std::ranges::any_of(node->operands, [&](Value addend) {
             return stored.contains(addend) && !rowsOf.contains(addend);
           });
  }

  /// What flows from a GEMM or a table without being reduced, meeting a constant that f16 cannot
  /// hold, or leading to a softmax.
  std::set<Value> findActivations() const {
    std::set<Value> flowing, wide;
    auto passesOn = [](Value node) { return node->op == Op::Pointwise || node->isView(); };
    auto isTable = [](Value node) {
      return node->isConstant || (node->op == Op::Input && node->precision != f32);
    };
    for (Value node : uses.nodes()) {
      if (node->isLeaf() || node->type != f32)
        continue;
      if (node->op == Op::Dot || node->op == Op::Softmax || node->is("dequantize") ||
          (node->op == Op::Gather && isTable(node->operands[0])))
        flowing.insert(node);
      if (!passesOn(node) && node->op != Op::Gather)
        continue;
      for (Value operand : node->operands) {
        if (flowing.contains(operand))
          flowing.insert(node);
        if (wide.contains(operand) || (operand->isConstant && !node->is("saturate") &&
                                       operand->type == f32 && !evaluate(operand)->fitsHalf()))
          wide.insert(node);
      }
    }
    std::set<Value> scores;
    for (size_t i = uses.nodes().size(); i-- > 0;) {
      Value node = uses.nodes()[i];
      if (node->op == Op::Softmax || (scores.contains(node) && passesOn(node)))
        scores.insert(node->operands.begin(), node->operands.end());
    }
    std::erase_if(flowing,
                  [&](Value node) { return wide.contains(node) || scores.contains(node); });
    return flowing;
  }

  Uses uses;
  std::set<Value> stored;
  /// Values that each kernel which needs them computes from stored ones.
  std::set<Value> repeated;
  /// For each node of a GEMM or attention kernel, the value that the kernel stores.
  std::map<Value, Value> claimed;
  std::map<Value, Value> attentions;
  /// For each value that follows from reductions of its own kernel, their rows.
  std::map<Value, Rows> rowsOf;
};

} // namespace

Partition model::partition(const Values &roots) { return Partitioner(roots).run(); }
