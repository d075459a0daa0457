// How large a float of the graph can be, whatever the inputs are. It follows from the weights and
// from the normalisations, and tells which values cannot overflow f16.

#pragma once

#include "TensorGraph.h"

namespace rocmlir::model {

/// Values that all lie below this lose too much to the subnormals of f16.
constexpr double smallForHalf = 0x1p-6;

/// `factor` times the sum of the squares of `root` along `axis`, perhaps plus a positive constant.
struct SumOfSquares {
  Value root;
  int64_t axis;
  double factor;
};

std::optional<SumOfSquares> matchSumOfSquares(Value value);
/// x / sqrt(s) or x * rsqrt(s), where s sums the squares of x.
std::optional<SumOfSquares> matchNormalization(Value node);

class Bounds {
public:
  /// No finite element has a larger magnitude, up to rounding. Infinite if nothing is known.
  double getLargest(Value value) { return get(value).getLargest(); }
  /// With room for the rounding on the way.
  bool fitsHalf(Value value) { return getLargest(value) <= 0.9 * largestHalf; }

private:
  /// An element's magnitude is at most radius * |u| + offset, where the u of a row form a vector of
  /// length 1 at most. Without the radius, a layer norm's row would seem to be large everywhere.
  struct Column {
    double radius = 0, offset = 0;

    double getLargest() const { return radius + offset; }
  };

  /// One column for each place along the last axis, or one for them all.
  struct Bound {
    std::vector<Column> columns;

    static Bound atMost(double largest) { return {{{0, largest}}}; }
    const Column &operator[](int64_t index) const {
      return columns[columns.size() > 1 ? index : 0];
    }
    double getLargest() const;
  };

  const Bound &get(Value value);
  Bound compute(Value node);
  Bound boundConstant(Value node);
  Bound boundView(Value node);
  Bound boundPointwise(Value node);
  /// Of quantised numbers, or of their product.
  double boundCodes(Value codes, int steps = 6);
  double boundSaturated(Value node);
  Bound combineColumns(Value node);
  Bound boundDot(Value node);
  double boundRowSum(Value value);

  std::map<Value, Bound> known;
  int depth = 0;
};

} // namespace rocmlir::model
