#include "Digits.h"

#include <algorithm>

using namespace rocmlir;
using namespace rocmlir::model;

static void append(const Symbols &symbols, Integers &digits, int64_t digit) {
  if (!digits.empty() && symbols.isFixed(digits.back()) && symbols.isFixed(digit))
    digits.back() *= digit;
  else if (digit != 1)
    digits.push_back(digit);
}

static Integers factorize(const Symbols &symbols, int64_t length) {
  mlir::rock::Sizes::Factors factors = symbols.sizes.factor(length);
  Integers digits;
  for (int symbol : factors.sizes)
    digits.push_back(symbols.getPrime(symbol));
  append(symbols, digits, factors.coefficient);
  return digits;
}

Integers model::listDigits(const Symbols &symbols, const Digits &digits) {
  Integers all;
  for (const Integers &axis : digits)
    for (int64_t digit : axis)
      append(symbols, all, digit);
  return all;
}

bool model::isStraight(const Symbols &symbols, const Integers &digits) {
  return digits.empty() || symbols.isFixed(Integers(digits.begin() + 1, digits.end()));
}

std::optional<Digits> model::regroupDigits(const Symbols &symbols, const Digits &digits,
                                           const Integers &shape) {
  Integers rest = listDigits(symbols, digits);
  std::ranges::reverse(rest);
  Digits axes(shape.size());
  for (auto [axis, length] : llvm::zip_equal(axes, shape))
    for (int64_t missing = length; missing > 1; missing /= axis.back()) {
      int64_t digit = rest.back();
      rest.pop_back();
      if (missing % digit && digit % missing)
        return std::nullopt;
      if (missing % digit)
        rest.push_back(digit / missing);
      axis.push_back(std::min(digit, missing));
    }
  return axes;
}

Digits model::deriveDigits(const Symbols &symbols, const Node &node) {
  Digits own;
  for (int64_t length : node.shape)
    own.push_back(factorize(symbols, length));
  if (node.operands.empty() || node.op == Op::Recast || node.isConstant)
    return own;
  const Digits &first = node.operands.front()->digits, &last = node.operands.back()->digits;
  auto requireSame = [](const Integers &a, const Integers &b) {
    if (a != b && !a.empty() && !b.empty())
      reject("its operands hold the open lengths of an axis in different orders");
  };
  auto requireStraight = [&](const Integers &digits) {
    if (!isStraight(symbols, digits))
      reject("it runs along an axis that merges an open length with others");
  };
  switch (node.op) {
  case Op::Reshape:
    return symbols.isFixed(node.shape) ? own : *regroupDigits(symbols, first, node.shape);
  case Op::Transpose:
    for (auto [digits, axis] : llvm::zip_equal(own, node.parameters))
      digits = first[axis];
    return own;
  case Op::Gather:
    own = first;
    own.insert(own.erase(own.begin() + node.axis()), last.begin(), last.end());
    return own;
  case Op::Dot:
    requireStraight(first.back());
    requireStraight(last.end()[-2]);
    for (size_t axis = 0; axis + 2 < last.size(); ++axis)
      requireSame(first[axis], last[axis]);
    own = first;
    own.back() = last.back();
    return own;
  case Op::Softmax:
    requireStraight(first[node.axis()]);
    return first;
  default:
    for (int64_t axis = 0; axis < node.rank(); ++axis)
      for (bool isFirst = true; Value operand : node.operands) {
        if (operand->shape[axis] != node.shape[axis])
          continue;
        if (!std::exchange(isFirst, false))
          requireSame(own[axis], operand->digits[axis]);
        own[axis] = operand->digits[axis];
      }
    return own;
  }
}
