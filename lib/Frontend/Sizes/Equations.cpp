#include "Equations.h"

#include "mlir/MIGraphX/MIGraphX.h"

using namespace mlir;

namespace rocmlir::frontend {

Length Length::operator*(const Length &other) const {
  Length product(
      int64_t(llvm::SaturatingMultiply<uint64_t>(coefficient, other.coefficient) & INT64_MAX));
  std::ranges::merge(unknowns, other.unknowns, std::back_inserter(product.unknowns));
  return product;
}

Length multiply(ArrayRef<Length> lengths) {
  return std::accumulate(lengths.begin(), lengths.end(), Length(), std::multiplies());
}

Length Equations::makeUnknown() {
  Length length;
  length.unknowns = {int(solutions.size())};
  solutions.emplace_back();
  return length;
}

Lengths Equations::of(Value value) {
  auto [entry, isNew] = known.try_emplace(value);
  auto migraphxType = dyn_cast<migraphx::MIXRShapedType>(value.getType());
  auto type = dyn_cast<ShapedType>(value.getType());
  if (isNew && (migraphxType || (type && type.hasRank())))
    for (int64_t length : migraphxType ? migraphxType.getShape() : type.getShape())
      entry->second.push_back(ShapedType::isDynamic(length) ? makeUnknown() : Length(length));
  return entry->second;
}

void Equations::equate(Operation *op, const Length &a, const Length &b) {
  equations.push_back({op, a, b});
}

// Ranks that differ, like fixed lengths that do, are left to the op's verifier.
void Equations::equate(Operation *op, ArrayRef<Length> a, ArrayRef<Length> b) {
  for (auto [left, right] : llvm::zip(a, b))
    equate(op, left, right);
}

Length Equations::resolve(const Length &length) const {
  Length result(length.coefficient);
  for (int unknown : length.unknowns) {
    Length free;
    free.unknowns = {unknown};
    result = result * (solutions[unknown] ? resolve(*solutions[unknown]) : free);
  }
  return result;
}

FailureOr<bool> Equations::solve(const Equation &equation) {
  Length a = resolve(equation.left), b = resolve(equation.right);
  int64_t common = std::max<int64_t>(std::gcd(a.coefficient, b.coefficient), 1);
  Length left(a.coefficient / common), right(b.coefficient / common);
  std::ranges::set_difference(a.unknowns, b.unknowns, std::back_inserter(left.unknowns));
  std::ranges::set_difference(b.unknowns, a.unknowns, std::back_inserter(right.unknowns));
  if (left.unknowns.empty() && right.unknowns.empty())
    return true;
  if (left.unknowns.empty() || right.unknowns.empty())
    return equation.op->emitOpError(
        "needs a `?` to equal a fixed length; write the number in both");
  // The older unknown stays, since it belongs to the earlier argument.
  if (left.unknowns.size() > 1 ||
      (right.unknowns.size() == 1 && right.unknowns[0] > left.unknowns[0]))
    std::swap(left, right);
  if (left.unknowns.size() > 1)
    return false;
  if (left.coefficient == 1) {
    solutions[left.unknowns[0]] = right;
  } else if (right.unknowns.size() == 1) {
    Length shared = makeUnknown();
    solutions[left.unknowns[0]] = shared * right.coefficient;
    solutions[right.unknowns[0]] = shared * left.coefficient;
  } else {
    return false;
  }
  return true;
}

LogicalResult Equations::solve() {
  while (!equations.empty()) {
    std::vector<Equation> waiting;
    for (const Equation &equation : equations) {
      FailureOr<bool> isDone = solve(equation);
      if (failed(isDone))
        return failure();
      if (!*isDone)
        waiting.push_back(equation);
    }
    if (waiting.size() == equations.size())
      return waiting[0].op->emitOpError(
          "leaves it open which of its `?` are the same size, or which takes a fixed factor");
    equations = std::move(waiting);
  }
  return success();
}

} // namespace rocmlir::frontend
