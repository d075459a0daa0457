#include "rocmlir/Tuning/WholeSums.h"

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

/// Whether `part`, of which only every `step`th place counts, differs at all places of `axis`.
static bool tellsPlacesApart(const Expr &part, unsigned axis, int64_t extent, int64_t step) {
  if (part.isConstant() || part.uses([&](unsigned id) { return id != axis; }))
    return false;
  Expr address = part.substitute([&](auto &) { return Expr::variable(0, extent / step) * step; });
  return invert({{address}}, extent / step, address.max() + 1).has_value();
}

static WholeSums describe(rock::OutputOp op, const Path &path, const PerAxis &shape) {
  Expr address = rock::decode(op.getView(), 1, path.view.coords).coords[0], rest = address;
  WholeSums sums{shape};
  WholeSums::Output output{.op = op, .usesPairs = path.usesPairs};
  if (!areDigits(address.terms())) {
    sums.keys = {address - address.min()};
    output.strides = {1};
    output.kept = address.min();
    sums.outputs = {output};
    return sums;
  }
  for (unsigned axis : {0, 1, 2}) {
    Expr part = address.termsUsing([&](unsigned id) { return id == axis; });
    sums.isKept[axis] =
        tellsPlacesApart(part, axis, shape[axis], axis == 2 && path.usesPairs ? 2 : 1);
    if (sums.isKept[axis])
      rest = rest - part;
  }
  output.kept = address - rest + rest.constant();
  for (const auto &[atom, scale] : rest.terms()) {
    sums.keys.push_back(Expr(Term{atom, 1}) - atom->min);
    output.strides.push_back(scale);
    output.kept = output.kept + scale * atom->min;
  }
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
      return other.isKept == sums.isKept && other.keys == sums.keys;
    });
    if (same == all.end())
      all.push_back(sums);
    else
      same->outputs.push_back(sums.outputs.front());
  }
  return all;
}

WholeSums::Walk WholeSums::walkAlong(int axis, const PerAxis &tile) const {
  int64_t size = tile[axis], tiles = divideCeilSigned(shape[axis], size);
  if (isKept[axis])
    return {tiles, 1};
  Expr place = Expr::variable(axis, shape[axis]);
  for (auto [number, key] : llvm::enumerate(keys)) {
    const Atom &atom = *key.terms().front().atom;
    if (atom.kind != Atom::Quotient || key != place.floorDiv(atom.number))
      continue;
    // Runs start at multiples of the common divisor, the last of which in a tile reaches furthest.
    int64_t run = atom.number, latestStart = size - std::gcd(size, run);
    return {tiles, std::min(tiles, divideCeilSigned(latestStart + run, size)), number, run};
  }
  return {tiles, tiles};
}

std::vector<int64_t> WholeSums::getOwnerShape(const PerAxis &tile) const {
  std::vector<int64_t> counts;
  for (int axis : {0, 1, 2})
    counts.push_back(isKept[axis] ? divideCeilSigned(shape[axis], tile[axis]) : 1);
  for (const Expr &key : keys)
    counts.push_back(key.max() + 1);
  return counts;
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
      visits *= double(sums.walkAlong(axis, tile).steps);
    work.visits += visits;
  }
  return work;
}
