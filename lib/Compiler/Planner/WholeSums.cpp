#include "WholeSums.h"

using namespace mlir;
using namespace rocmlir;
using llvm::divideCeilSigned;

/// Whether, as with the digits of a number, each value of the sum has only one value of each term.
static bool areDigits(ArrayRef<Term> terms) {
  std::vector<Term> sorted = terms;
  llvm::sort(sorted, [](auto &a, auto &b) { return std::abs(a.scale) < std::abs(b.scale); });
  int64_t reach = 0;
  for (const auto &[atom, scale] : sorted) {
    if (std::abs(scale) <= reach)
      return false;
    reach += std::abs(scale) * (atom->max - atom->min);
  }
  return true;
}

/// `atom` as a digit of `place`, if it is one.
static std::optional<WholeSums::Digit> asDigit(const std::shared_ptr<const Atom> &atom,
                                               const Expr &place) {
  int64_t divisor = 1, size = atom->max + 1;
  for (const Atom *inner = atom.get(); inner->kind != Atom::Variable;
       inner = inner->operand.terms().front().atom.get())
    divisor *= inner->kind == Atom::Quotient ? inner->number : 1;
  Expr digit(Term{atom, 1});
  if (digit != place.floorDiv(divisor).mod(size) &&
      digit != place.mod(divisor * size).floorDiv(divisor))
    return std::nullopt;
  return WholeSums::Digit{divisor, size, true};
}

/// Nothing unless each of `terms` is a digit of the axis, and none overlaps another. Of a pair of
/// columns only one has a result, so `hasPairs` makes the lowest bit tell as much as the next.
static std::optional<std::vector<WholeSums::Digit>> cutAxis(ArrayRef<Term> terms, unsigned axis,
                                                            int64_t extent, bool hasPairs) {
  std::vector<WholeSums::Digit> kept, all;
  for (const Term &term : terms) {
    std::optional<WholeSums::Digit> digit = asDigit(term.atom, Expr::variable(axis, extent));
    if (!digit)
      return std::nullopt;
    kept.push_back(hasPairs && digit->place == 2 ? WholeSums::Digit{1, 2 * digit->size, true}
                                                 : *digit);
  }
  llvm::sort(kept, [](auto &a, auto &b) { return a.place < b.place; });
  int64_t next = 1;
  for (const WholeSums::Digit &digit : kept) {
    if (digit.place % next)
      return std::nullopt;
    if (digit.place > next)
      all.push_back({next, digit.place / next, false});
    if (!all.empty() && all.back().isKept)
      all.back().size *= digit.size;
    else
      all.push_back(digit);
    next = digit.place * digit.size;
  }
  if (next < extent || all.empty())
    all.push_back({next, divideCeilSigned(extent, next), false});
  return all;
}

static WholeSums describe(rock::OutputOp op, const Path &path, const PerAxis &shape) {
  Expr address = rock::decode(op.getView(), 1, path.view.coords).coords[0], rest = address;
  bool isSeparable = areDigits(address.terms());
  WholeSums sums{shape};
  for (unsigned axis : {0, 1, 2}) {
    Expr part = address.termsUsing([&](unsigned id) { return id == axis; });
    auto digits = isSeparable
                      ? cutAxis(part.terms(), axis, shape[axis], axis == 2 && path.usesPairs)
                      : std::nullopt;
    sums.digits[axis] = digits.value_or(std::vector<WholeSums::Digit>{{1, shape[axis], false}});
    if (digits)
      rest = rest - part;
  }
  WholeSums::Output output{op, address - rest + rest.constant(), {}, path.usesPairs};
  auto addKey = [&](const Expr &value, int64_t stride) {
    sums.keys.push_back(value - value.min());
    output.strides.push_back(stride);
    output.kept = output.kept + stride * value.min();
  };
  if (!isSeparable)
    addKey(rest - rest.constant(), 1);
  for (const auto &[atom, scale] : isSeparable ? rest.terms() : ArrayRef<Term>())
    addKey(Expr(Term{atom, 1}), scale);
  sums.outputs = {output};
  return sums;
}

bool rocmlir::isNarrow(rock::OutputOp output) {
  Type type = getElementTypeOrSelf(output.getBuffer());
  return type.isFloat() && type.getIntOrFloatBitWidth() < 32;
}

std::vector<WholeSums> rocmlir::findWholeSums(func::FuncOp kernel, const Paths &paths) {
  std::vector<WholeSums> all;
  if (llvm::none_of(kernel.getOps<rock::OutputOp>(), [&](rock::OutputOp output) {
        return paths.lookup(output.getValue()).share == rock::ReduceMethod::Sum && isNarrow(output);
      }))
    return all;
  ArrayRef<int64_t> shape = shapeOf(findProduct(kernel)->getResult(0));
  for (auto output : kernel.getOps<rock::OutputOp>()) {
    Path path = paths.lookup(output.getValue());
    if (!path.share)
      continue;
    WholeSums sums = describe(output, path, {shape[0], shape[1], shape[2]});
    auto same = llvm::find_if(all, [&](const WholeSums &other) {
      return other.digits == sums.digits && other.keys == sums.keys;
    });
    if (same == all.end())
      all.push_back(sums);
    else
      same->outputs.push_back(sums.outputs.front());
  }
  return all;
}

std::vector<int64_t> WholeSums::getOwnerShape(const PerAxis &tile) const {
  std::vector<int64_t> counts;
  for (const Expr &key : keys)
    counts.push_back(key.max() + 1);
  for (int axis : {0, 1, 2})
    for (const Digit &digit : llvm::reverse(digits[axis]))
      if (digit.isKept)
        counts.push_back(countSteps(digit, tile[axis]));
  return counts;
}

int64_t rocmlir::findAlignment(ArrayRef<WholeSums> all, int axis, int64_t limit) {
  for (const WholeSums &sums : all)
    if (sums.digits[axis].size() > 1)
      limit = std::gcd(limit, sums.digits[axis][1].place);
  return limit;
}

WholeSumsWork rocmlir::measureWork(ArrayRef<WholeSums> all, const PerAxis &tile) {
  WholeSumsWork work;
  for (const WholeSums &sums : all) {
    uint64_t owners = 1;
    for (int64_t count : sums.getOwnerShape(tile))
      owners = llvm::SaturatingMultiply<uint64_t>(owners, count);
    work.workgroups = std::max<int64_t>(work.workgroups, owners & INT64_MAX);
    double visits = 1;
    for (int axis : {0, 1, 2})
      for (const WholeSums::Digit &digit : sums.digits[axis])
        visits *= digit.isKept ? 1 : double(WholeSums::countSteps(digit, tile[axis]));
    work.visits += visits;
  }
  return work;
}
