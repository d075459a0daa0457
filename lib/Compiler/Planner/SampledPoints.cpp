#include "SampledPoints.h"

using namespace mlir;
using namespace rocmlir;

// Variables below these belong to the caller.
static constexpr unsigned sequenceStart = 8, sequenceLength = 9, firstSize = 16, firstDigit = 64;

SampledPoints::SampledPoints(const rock::Sizes &sizes) : lengths{sizes}, nextDigit(firstDigit) {
  for (auto [index, size] : llvm::enumerate(sizes.list))
    lengths.values.push_back(Expr::variable(firstSize + index, size.most / size.multiple + 1) *
                             (size.multiple / size.unit));
}

Expr SampledPoints::cover(unsigned id, int64_t extent, const SizedAxis &axis, int64_t step) {
  const rock::Sizes &sizes = lengths.sizes;
  if (sizes.isFixed(extent))
    return Expr::variable(id, llvm::divideCeilSigned(extent, step)) * step;
  Expr outer;
  for (int64_t digit : axis.outer)
    outer = outer * digit + Expr::variable(nextDigit++, sizes.most(digit));
  return outer * axis.inner + Expr::variable(id, sizes.most(axis.inner) / step + 1) * step;
}

View SampledPoints::cover(ArrayRef<int64_t> shape, const std::array<SizedAxis, 3> &axes,
                          Point steps) {
  int64_t batches = llvm::product_of(axes[0].outer) * axes[0].inner;
  Expr batch = cover(0, batches, axes[0]);
  View point{{lengths.sizes.isFixed(shape[0]) ? Expr::variable(0, shape[0])
              : shape[0] < batches            ? batch.floorDiv(batches / shape[0])
                                              : batch * (shape[0] / batches)}};
  for (unsigned axis : {1, 2}) {
    // One line more than there is, so that a ragged edge shows as a condition.
    int64_t step = steps[axis - 1], extent = shape[axis];
    bool isFixed = lengths.sizes.isFixed(extent);
    point.coords.push_back(cover(axis, extent + (isFixed ? step : 0), axes[axis], step));
    point.requireBelow(point.coords.back(), extent);
    lengths.limit(point, point.coords.back(), axes[axis]);
  }
  return point;
}

View SampledPoints::place(Value buffer, const View &flat, unsigned rows) {
  return lengths.place(buffer, flat, [&](const Expr &number) {
    const rock::Sizes &sizes = lengths.sizes;
    Expr start = Expr::variable(sequenceStart, sizes.list[sizes.packing->tokens].most + 1);
    if (number.uses(rows) || number.uses(rows + 1)) {
      constexpr int64_t farApart = 1023;
      gathersSequences = true;
      start = start + number * farApart;
    }
    return Sequence{start,
                    Expr::variable(sequenceLength, sizes.list[*sizes.packing->length].most + 1)};
  });
}

int64_t rocmlir::measureTile(const Expr &offset, unsigned rows) {
  auto isInTile = [&](unsigned id) { return id == rows || id == rows + 1; };
  // A tile's start drops out of a sum, but not out of a quotient or a remainder.
  auto measure = [&](const auto &self, const Atom &atom) -> int64_t {
    if (atom.kind == Atom::Product)
      return self(self, *atom.operand.terms()[0].atom) * self(self, *atom.factor.terms()[0].atom);
    return atom.kind == Atom::Variable && isInTile(atom.number)
               ? std::min(atom.max, longestSizedTile)
               : atom.max;
  };
  if (offset.min() < 0)
    return offset.max();
  int64_t span = offset.constant();
  for (Expr inTile = offset.termsUsing(isInTile); const auto &[atom, scale] : inTile.terms())
    span += std::abs(scale) * measure(measure, *atom);
  return span;
}
