// The algebra of index maps. Every stage is kept with as few digits as possible.

#include "IndexMap.h"

#include "mlir/MIGraphX/MIGraphX.h"

#include "llvm/ADT/STLExtras.h"

using namespace llvm;

namespace rocmlir::frontend {

static Stage coalesce(ArrayRef<Digit> digits, int64_t offset) {
  Stage stage{{}, offset};
  for (Digit digit : digits) {
    if (digit.size == 1)
      continue;
    if (!stage.digits.empty() && stage.digits.back().stride == digit.size * digit.stride)
      digit.size *= stage.digits.pop_back_val().size;
    stage.digits.push_back(digit);
  }
  return stage;
}

/// One stage for `inner(outer(position))`. It exists when each digit of `outer` can be cut into
/// pieces that each move one digit of `inner`, and no sum of pieces carries into the next digit.
static std::optional<Stage> compose(const Stage &outer, const Stage &inner) {
  Shape weights = mlir::migraphx::getRowMajorStrides(
      map_to_vector(inner.digits, [](Digit digit) { return digit.size; }));
  Shape highest;
  for (auto [digit, weight] : zip(inner.digits, weights))
    highest.push_back(outer.offset / weight % digit.size);

  Digits fastestFirst;
  for (auto [size, stride] : reverse(outer.digits)) {
    if (stride == 0) {
      fastestFirst.push_back({size, 0});
      continue;
    }
    while (size > 1) {
      size_t k = find_if(weights, [&](int64_t w) { return w <= stride; }) - weights.begin();
      if (k == weights.size() || stride % weights[k] != 0)
        return std::nullopt;
      int64_t step = stride / weights[k], room = inner.digits[k].size;
      int64_t piece = (size - 1) * step < room ? size : room / step;
      if (piece < 2 || (piece != size && (room % step != 0 || size % piece != 0)))
        return std::nullopt;
      if ((highest[k] += (piece - 1) * step) >= room)
        return std::nullopt;
      fastestFirst.push_back({piece, step * inner.digits[k].stride});
      size /= piece;
      stride *= piece;
    }
  }
  return coalesce(to_vector(reverse(fastestFirst)), inner(outer.offset));
}

int64_t Stage::size() const {
  return product_of(map_range(digits, [](Digit digit) { return digit.size; }));
}

int64_t Stage::operator()(int64_t position) const {
  int64_t result = offset;
  for (Digit digit : reverse(digits)) {
    result += position % digit.size * digit.stride;
    position /= digit.size;
  }
  return result;
}

std::optional<SmallVector<Digits>> Stage::splitByAxes(ArrayRef<int64_t> shape) const {
  SmallVector<Digits> axes(shape.size());
  Digits rest = digits;
  for (auto [axis, length] : reverse(zip_equal(axes, shape))) {
    for (int64_t missing = length; missing > 1; missing /= axis.front().size) {
      Digit digit = rest.pop_back_val();
      if (missing % digit.size != 0) {
        if (digit.size % missing != 0)
          return std::nullopt;
        rest.push_back({digit.size / missing, digit.stride * missing});
        digit.size = missing;
      }
      axis.insert(axis.begin(), digit);
    }
  }
  return axes;
}

IndexMap::IndexMap(const Digits &digits, int64_t offset) : stages{coalesce(digits, offset)} {}

IndexMap IndexMap::strided(ArrayRef<int64_t> shape, ArrayRef<int64_t> strides, int64_t offset) {
  Digits digits;
  for (auto [length, stride] : zip_equal(shape, strides))
    digits.push_back({length, stride});
  return IndexMap(digits, offset);
}

IndexMap IndexMap::transpose(ArrayRef<int64_t> shape, ArrayRef<int64_t> order) {
  Shape strides = mlir::migraphx::getRowMajorStrides(shape);
  Digits digits;
  for (int64_t axis : order)
    digits.push_back({shape[axis], strides[axis]});
  return IndexMap(digits);
}

IndexMap IndexMap::repeat(int64_t outer, int64_t length, int64_t inner) {
  return IndexMap({{outer, inner}, {length, 0}, {inner, 1}});
}

IndexMap IndexMap::first(int64_t outer, int64_t length, int64_t inner) {
  return IndexMap({{outer, length * inner}, {inner, 1}});
}

IndexMap IndexMap::then(const IndexMap &next) const {
  IndexMap result = *this;
  for (Stage stage : next.stages) {
    while (!result.stages.empty()) {
      std::optional<Stage> both = compose(result.stages.back(), stage);
      if (!both)
        break;
      stage = *both;
      result.stages.pop_back();
    }
    result.stages.push_back(stage);
  }
  return result;
}

std::optional<IndexMap> IndexMap::invert(int64_t sourceSize) const {
  IndexMap inverse = identity(sourceSize);
  for (const Stage &stage : reverse(stages)) {
    if (stage.offset != 0 || stage.size() != sourceSize)
      return std::nullopt;
    // Pairs of a digit and its weight in the view's position, by rising stride.
    SmallVector<std::pair<Digit, int64_t>> sorted;
    int64_t weight = sourceSize;
    for (Digit digit : stage.digits)
      sorted.emplace_back(digit, weight /= digit.size);
    sort(sorted, [](auto &a, auto &b) { return a.first.stride < b.first.stride; });

    Digits digits;
    int64_t covered = 1;
    for (auto [digit, position] : sorted) {
      if (digit.stride != covered)
        return std::nullopt;
      covered *= digit.size;
      digits.insert(digits.begin(), {digit.size, position});
    }
    inverse = inverse.then(IndexMap(digits));
  }
  return inverse;
}

IndexMap IndexMap::withInnerAxis(int64_t length) const {
  IndexMap result = *this;
  for (Stage &stage : result.stages) {
    for (Digit &digit : stage.digits)
      digit.stride *= length;
    stage.digits.push_back({length, 1});
    stage = coalesce(stage.digits, stage.offset * length);
  }
  return result;
}

int64_t IndexMap::operator()(int64_t position) const {
  for (const Stage &stage : stages)
    position = stage(position);
  return position;
}

hash_code IndexMap::hash() const {
  hash_code code = 0;
  for (const Stage &stage : stages) {
    code = hash_combine(code, stage.offset);
    for (Digit digit : stage.digits)
      code = hash_combine(code, digit.size, digit.stride);
  }
  return code;
}

} // namespace rocmlir::frontend
