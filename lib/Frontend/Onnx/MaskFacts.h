// What the values of a graph are at a token whose mask has one given value.

#pragma once

#include "TensorGraph.h"

namespace rocmlir::model {

/// The axes of a value that run along the tokens. One that does so twice is listed twice.
Integers findTokenAxes(Value value, int64_t length);
/// The axis of operand `number` that becomes `axis` of `node`, if it runs along the tokens too.
std::optional<int64_t> findSourceAxis(Value node, size_t number, int64_t axis, int64_t length);

class MaskFacts {
public:
  struct Fact {
    enum Kind {
      /// The mask has no say in it.
      Unrelated,
      /// It is `constant`.
      Known,
      /// It is something unrelated plus `constant`.
      Shifted,
      Unknown
    } kind = Unrelated;
    Value constant = nullptr;

    bool is(double value) const { return kind == Known && constant->getScalar() == value; }
    /// Whether a softmax gives it no weight, or may give it some, beside an unrelated score.
    bool isFaint() const;
    bool isOrdinary() const;
  };

  MaskFacts(TensorGraph &graph, const Uses &uses, Value mask, double maskValue);
  /// At the tokens along `axis`.
  Fact get(Value value, int64_t axis) const;
  /// How far from 0 the unrelated part of a score may be, such as another mask. A product of
  /// matrices is taken to be small.
  double measureUnrelated(Value value, std::optional<int64_t> axis) const;

private:
  double measureOperands(Value node, std::optional<int64_t> axis) const;
  Fact derive(Value node, int64_t axis);
  Fact derivePointwise(Value node, int64_t axis);

  TensorGraph &graph;
  int64_t length;
  /// A fixed length cannot be followed from axis to axis, so the whole mask has that value.
  bool isWhole;
  std::map<std::pair<Value, int64_t>, Fact> facts;
  mutable std::map<std::pair<Value, std::optional<int64_t>>, double> magnitudes;
};

} // namespace rocmlir::model
