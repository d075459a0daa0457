// Finds the values that depend only on how far a key lies from its query, as a band's mask does.

#pragma once

#include "TensorGraph.h"

namespace rocmlir::model {

/// The axes of a value that run along the queries and the keys, or -1 for one that it lacks.
struct ScoreAxes {
  int64_t query = -1, key = -1;

  auto operator<=>(const ScoreAxes &) const = default;
  bool hasBoth() const { return query >= 0 && key >= 0; }
  /// Those of operand `number` of a pointwise op or a view. Nothing if the view cuts them.
  std::optional<ScoreAxes> inOperand(Value node, size_t number) const;
};

class Diagonals {
public:
  /// For scores with at most so many queries and keys.
  Diagonals(TensorGraph &graph, int64_t queries, int64_t keys)
      : graph(graph), queries(queries), keys(keys) {}

  /// A constant with the value at each distance, key less query, from `getFirst()` on. It has one
  /// element if they are all alike. Null if `value` depends on more than that.
  Value tabulate(Value value, ScoreAxes axes, int depth = 0);
  int64_t getFirst() const { return 1 - queries; }

private:
  /// Of small whole numbers.
  struct Line {
    int64_t query = 0, key = 0, constant = 0;
  };

  std::optional<Line> findLine(Value value, ScoreAxes axes, int depth = 0) const;
  Value tabulateLine(const Line &line, Type type);
  Value tabulateConstant(Value value, ScoreAxes axes);
  Value tabulateOp(Value node, ScoreAxes axes, int depth);

  TensorGraph &graph;
  int64_t queries, keys;
  std::map<std::pair<Value, ScoreAxes>, Value> tables;
};

} // namespace rocmlir::model
