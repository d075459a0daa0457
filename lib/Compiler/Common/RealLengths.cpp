#include "RealLengths.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace rocmlir;

Expr RealLengths::of(int64_t length) const {
  rock::Sizes::Factors factors = sizes.factor(length);
  Expr product = factors.coefficient;
  for (int size : factors.sizes)
    product = product.times(values[size]);
  return product;
}

void RealLengths::limit(View &view, const Expr &coord, const SizedAxis &axis) const {
  if (!sizes.isFixed(axis.inner))
    view.requireBelow(axis.outer.empty() ? coord : coord.mod(axis.inner), of(axis.inner));
}

std::optional<rock::BufferLayout> RealLengths::getLayout(Value buffer) const {
  std::optional<rock::BufferLayout> layout = sizes.getLayout(buffer);
  if (Type element = getElementTypeOrSelf(buffer);
      layout && element.isIntOrFloat() && element.getIntOrFloatBitWidth() == 4) {
    while (layout->lengths.back() % 2) {
      int64_t inner = layout->lengths.pop_back_val();
      layout->lengths.back() *= inner;
    }
    layout->lengths.back() /= 2;
    layout->strides = computeStrides(layout->lengths);
  }
  return layout;
}

View RealLengths::place(Value buffer, const View &flat,
                        function_ref<Sequence(const Expr &)> findSequence,
                        ArrayRef<Expr> known) const {
  std::optional<rock::BufferLayout> layout = getLayout(buffer);
  if (!layout)
    return flat;
  // Fixed axes that are dense keep the offset as it is, which spares cutting it into digits.
  SmallVector<int64_t> &lengths = layout->lengths, &strides = layout->strides;
  for (size_t axis = lengths.size(); axis-- > 1;) {
    if (!sizes.isFixed(lengths[axis]) || strides[axis - 1] != lengths[axis] * strides[axis] ||
        (layout->isPacked && axis <= 2) || !sizes.isFixed(lengths[axis - 1]))
      continue;
    lengths[axis - 1] *= lengths[axis];
    lengths.erase(lengths.begin() + axis);
    strides.erase(strides.begin() + axis - 1);
  }

  std::vector<Expr> coords = delinearize(flat.coords[0], lengths);
  View real{{0}, flat.conditions};
  for (auto [axis, coord] : llvm::enumerate(coords)) {
    Expr place = coord;
    if (layout->isPacked && axis == 1) {
      auto [start, length] = findSequence(coords[0]);
      real.requireBelow(coord, length);
      place = start + coord;
    } else if (layout->hasPaddedRows && axis > 0 && axis + 1 == lengths.size()) {
      real.requireBelow(coord, of(strides[axis - 1]));
    } else if (!sizes.isFixed(lengths[axis])) {
      int64_t inner = sizes.factor(lengths[axis]).coefficient;
      View digit;
      digit.requireBelow(coord.floorDiv(inner), of(lengths[axis] / inner));
      if (digit.conditions.empty() || !llvm::is_contained(known, digit.conditions[0]))
        real.requireBelow(coord, of(lengths[axis]));
    }
    if (!layout->isPacked || axis > 0)
      real.coords[0] = real.coords[0] + place.times(of(strides[axis]));
  }
  real.coords[0] = real.coords[0].recombined();
  return real;
}
