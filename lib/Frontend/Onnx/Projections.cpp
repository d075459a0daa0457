#include "Projections.h"

#include "Bounds.h"
#include "Rewrite.h"

#include <algorithm>
#include <cmath>

using namespace rocmlir;
using namespace rocmlir::model;

namespace {

/// A pointwise op of the merged product.
struct Step {
  std::string_view name;
  /// For each further operand, what each projection has there.
  std::vector<Values> operands;
};

struct Group {
  Values dots;
  std::vector<Step> steps;
  /// What each projection has become after the steps.
  Values results;
};

bool isRow(Value value) { return value->rank() == 0 || value->size() == value->shape.back(); }

Values collect(const Values &nodes, size_t operand) {
  Values operands;
  for (Value node : nodes)
    operands.push_back(node->operands[operand]);
  return operands;
}

Value skipReshape(Value value) {
  return value->op == Op::Reshape && !value->isConstant ? value->operands[0] : value;
}

/// Whether rows can be laid side by side: constants, one shared number, or the same op on such.
bool canJoin(Values rows, int depth = 4) {
  std::ranges::transform(rows, rows.begin(), skipReshape);
  Value first = rows.front();
  if (!std::ranges::all_of(rows, isRow))
    return false;
  if (std::ranges::all_of(rows, &Node::isConstant) || (llvm::all_equal(rows) && first->size() == 1))
    return true;
  auto isAlike = [&](Value row) {
    return row->op == Op::Pointwise && !row->isConstant && row->name == first->name &&
           row->type == first->type && row->operands[0]->type == first->operands[0]->type;
  };
  return depth > 0 && std::ranges::all_of(rows, isAlike) &&
         llvm::all_of(llvm::seq(first->operands.size()),
                      [&](size_t operand) { return canJoin(collect(rows, operand), depth - 1); });
}

class Merger {
public:
  explicit Merger(ImportedModel &model)
      : model(model), graph(model.graph), uses(model.getResults()) {}

  void run() {
    std::map<std::tuple<Value, Type, Type, bool>, Group> groups;
    for (Value node : uses.nodes())
      if (node->op == Op::Dot && isProjection(node)) {
        Value weights = node->operands[1];
        groups[{node->operands[0], node->precision, weights->type,
                skipViews(weights)->is("dequantize")}]
            .dots.push_back(node);
      }
    std::map<Value, const Group *> groupOf;
    for (Group &group : llvm::make_second_range(groups)) {
      group.results = group.dots;
      for (std::string_view name : {"add", "dequantize", "saturate", "add", "saturate"})
        addStep(group, name);
      // Sums of bytes that each still need their own scale are too large to be worth storing.
      if (group.dots.size() > 1 && group.results[0]->type == f32)
        for (Value result : group.results)
          groupOf[result] = &group;
    }
    std::map<const Group *, Value> merged;
    rewrite(model, [&](Value node, const Replacements &done) -> Value {
      if (!groupOf.contains(node))
        return nullptr;
      const Group &group = *groupOf.at(node);
      Value &whole = merged[&group];
      whole = whole ? whole : merge(group, done);
      int64_t start = 0, index = 0;
      for (; group.results[index] != node; ++index)
        start += group.dots[index]->shape.back();
      Value own = graph.slice(whole, whole->rank() - 1, start, group.dots[index]->shape.back());
      return graph.reshape(own, node->shape);
    });
  }

private:
  bool isProjection(Value dot) {
    Value weights = dot->operands[1], user = uses.getSoleUser(dot);
    if (!weights->isConstant || weights->rank() != 2)
      return false;
    // Beside larger weights, small ones could not be scaled up.
    if (bounds.getLargest(weights) < smallForHalf)
      return false;
    // A merged product is stored, and this one is wanted wider than its operands.
    return !user || !user->is("mul") || user->precision == dot->precision;
  }

  /// The op `name` that alone uses `value`, with constants or single numbers for each column.
  Value findNext(Value value, Value dot, std::string_view name) const {
    Value user = uses.getSoleUser(value);
    if (user && user->op == Op::Reshape)
      user = uses.getSoleUser(value = user);
    if (!user || !user->is(name) || user->operands[0] != value || user->shape != value->shape ||
        user->rank() == 0 || user->shape.back() != dot->shape.back() ||
        user->precision != dot->precision)
      return nullptr;
    // What is no constant has to be at hand before the first of the projections.
    bool isJoinable = llvm::all_of(llvm::drop_begin(user->operands), [&](Value operand) {
      return operand->isConstant ? isRow(operand) : dot->multipliesCodes();
    });
    return isJoinable ? user : nullptr;
  }

  /// A projection that lacks the op gets operands that change nothing.
  void addStep(Group &group, std::string_view name) {
    Values nexts;
    for (auto [result, dot] : llvm::zip_equal(group.results, group.dots))
      nexts.push_back(findNext(result, dot, name));
    int64_t missing = std::ranges::count(nexts, nullptr);
    // Even infinite limits would drop a NaN.
    bool hasIdleForm = name == "add" || (name == "saturate" && group.dots[0]->type == i32);
    if (missing == std::ssize(nexts) || (missing > 0 && !hasIdleForm))
      return;
    Values idle = name == "add" ? Values{graph.scalar(0, group.results[0]->type)}
                                : Values{graph.scalar(-INFINITY), graph.scalar(INFINITY)};
    Step step{name, std::vector<Values>(idle.size())};
    for (auto [index, rows] : llvm::enumerate(step.operands)) {
      for (Value next : nexts)
        rows.push_back(next ? next->operands[index + 1] : idle[index]);
      if (!canJoin(rows) || (missing > 0 && !std::ranges::all_of(rows, &Node::isConstant)))
        return;
    }
    group.steps.push_back(std::move(step));
    for (auto [result, next] : llvm::zip_equal(group.results, nexts))
      result = next ? next : result;
  }

  Value join(Values rows, const Values &dots, const Replacements &done) {
    std::ranges::transform(rows, rows.begin(), skipReshape);
    Value first = rows.front();
    if (llvm::all_equal(rows) && first->size() == 1)
      return graph.reshape(first->isConstant ? first : done.at(first), {});
    if (first->isConstant) {
      for (auto [row, dot] : llvm::zip_equal(rows, dots))
        row = graph.broadcast(graph.reshape(row, {row->size()}), {dot->shape.back()});
      return graph.concat(rows, 0);
    }
    Values operands;
    for (size_t operand = 0; operand < first->operands.size(); ++operand)
      operands.push_back(join(collect(rows, operand), dots, done));
    return graph.buildPointwise(first->name, first->type, operands);
  }

  Value merge(const Group &group, const Replacements &done) {
    Value first = group.dots[0];
    graph.imitate(first);
    graph.label += concatenate(" and ", group.dots.size() - 1, " more");
    Value whole = graph.dot(done.at(first->operands[0]), graph.concat(collect(group.dots, 1), 1));
    for (const Step &step : group.steps) {
      Values operands{whole};
      for (const Values &rows : step.operands)
        operands.push_back(join(rows, group.dots, done));
      whole = graph.buildPointwise(step.name, operands.back()->type, operands);
    }
    return whole;
  }

  ImportedModel &model;
  TensorGraph &graph;
  Uses uses;
  Bounds bounds;
};

} // namespace

void model::mergeProjections(ImportedModel &model) { Merger(model).run(); }
