// Composing and inverting are left to Expr and View. Their results are read back as digits, as few
// as possible, since that form is unique.

#include "IndexMap.h"

#include "rocmlir/Core/View.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

#include <set>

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

static Shape getSizes(const Stage &stage) {
  return map_to_vector<4>(stage.digits, [](Digit digit) { return digit.size; });
}

static Expr apply(const Stage &stage, const Expr &position) {
  Expr result = stage.offset;
  for (auto [value, digit] : zip_equal(delinearize(position, getSizes(stage)), stage.digits))
    result = result + value * digit.stride;
  return result.recombined();
}

/// The place values between which `atom` is a digit of a position below `size`.
static std::optional<std::pair<int64_t, int64_t>> findPlaces(const Atom &atom, int64_t size) {
  if (atom.kind == Atom::Variable)
    return std::pair(int64_t(1), size);
  ArrayRef<Term> terms = atom.operand.terms();
  if (terms.size() != 1 || terms[0].scale != 1 || atom.operand.constant() != 0)
    return std::nullopt;
  auto places = findPlaces(*terms[0].atom, size);
  if (!places || places->second / places->first % atom.number != 0)
    return std::nullopt;
  int64_t cut = places->first * atom.number;
  return atom.kind == Atom::Quotient ? std::pair(cut, places->second)
                                     : std::pair(places->first, cut);
}

/// Exists if `value` is linear in the digits of a position below `size`.
static std::optional<Stage> readStage(const Expr &value, int64_t size) {
  std::vector<std::tuple<int64_t, int64_t, int64_t>> parts;
  std::set<int64_t, std::greater<>> cuts{1, size};
  for (const auto &[atom, scale] : value.terms()) {
    auto places = findPlaces(*atom, size);
    if (!places)
      return std::nullopt;
    parts.emplace_back(places->first, places->second, scale);
    cuts.insert({places->first, places->second});
  }
  Digits digits;
  for (auto [above, place] : zip(cuts, drop_begin(cuts))) {
    if (above % place != 0)
      return std::nullopt;
    digits.push_back({above / place, 0});
    for (auto [low, high, scale] : parts)
      digits.back().stride += low <= place && place < high ? scale * (place / low) : 0;
  }
  return coalesce(digits, value.constant());
}

static std::optional<Stage> compose(const Stage &outer, const Stage &inner) {
  return readStage(apply(inner, apply(outer, Expr::variable(0, outer.size()))), outer.size());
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
  Shape strides = mlir::computeStrides(shape);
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
    Shape sizes = getSizes(stage);
    View forward = View::identity(sizes);
    forward.coords = {apply(stage, linearize(forward.coords, sizes))};
    std::optional<View> back = rocmlir::invert(forward, sizes, sourceSize);
    std::optional<Stage> step = back && back->conditions.empty()
                                    ? readStage(linearize(back->coords, sizes), sourceSize)
                                    : std::nullopt;
    if (!step)
      return std::nullopt;
    inverse = inverse.then(IndexMap(step->digits));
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
