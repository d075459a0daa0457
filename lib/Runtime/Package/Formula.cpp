#include "rocmlir/Runtime/Formula.h"

#include <array>

using namespace rocmlir;
using Op = Formula::Op;

/// Gives each number or argument to `leaf`, and each operator with its two operands to `combine`.
template <typename T, typename Leaf, typename Combine>
static Result<T> fold(const Formula &formula, Leaf leaf, Combine combine) {
  // A server evaluates hundreds of formulas for each request, so this allocates nothing.
  std::array<T, 64> stack;
  size_t depth = 0;
  for (const Formula::Step &step : formula.steps) {
    bool isLeaf = step.op <= Op::Argument;
    if (isLeaf ? depth == stack.size() : step.op > Op::Modulo || depth < 2)
      return fail("the formula is malformed, or nested too deeply");
    Result<T> value = isLeaf ? leaf(step) : combine(step.op, stack[depth - 2], stack[depth - 1]);
    if (!value)
      return value;
    depth -= isLeaf ? 0 : 2;
    stack[depth++] = std::move(*value);
  }
  if (depth != 1)
    return fail("the formula is malformed");
  return stack.front();
}

Formula Formula::join(Op op, const Formula &right) const {
  Formula both = *this;
  both.steps.insert(both.steps.end(), right.steps.begin(), right.steps.end());
  both.steps.push_back({op});
  return both;
}

Result<int64_t> Formula::evaluate(std::span<const uint64_t> arguments) const {
  auto leaf = [&](const Step &step) -> Result<int64_t> {
    if (step.op == Op::Number)
      return step.value;
    if (uint64_t(step.value) >= arguments.size())
      return fail("there is no argument ", step.value);
    return int64_t(int32_t(arguments[step.value]));
  };
  return fold<int64_t>(*this, leaf, [](Op op, int64_t a, int64_t b) -> Result<int64_t> {
    if (int64_t result = 0; op == Op::Add || op == Op::Multiply) {
      if (op == Op::Add ? __builtin_add_overflow(a, b, &result)
                        : __builtin_mul_overflow(a, b, &result))
        return fail("the formula overflows 64 bits");
      return result;
    }
    if (b < 1)
      return fail("the formula divides by ", b);
    int64_t quotient = a / b, rest = a % b;
    return op == Op::FloorDivide  ? quotient - (rest < 0)
           : op == Op::CeilDivide ? quotient + (rest > 0)
                                  : rest + (rest < 0 ? b : 0);
  });
}

Result<std::string> Formula::spell(std::span<const std::string> names) const {
  auto leaf = [&](const Step &step) -> Result<std::string> {
    if (step.op == Op::Argument && uint64_t(step.value) < names.size())
      return names[step.value];
    return (step.op == Op::Argument ? "arg" : "") + std::to_string(step.value);
  };
  return fold<std::string>(
      *this, leaf, [](Op op, const std::string &a, const std::string &b) -> Result<std::string> {
        const char *const symbols[] = {" + ", " * ", " floordiv ", " ceildiv ", " mod "};
        return "(" + a + symbols[int(op) - int(Op::Add)] + b + ")";
      });
}
