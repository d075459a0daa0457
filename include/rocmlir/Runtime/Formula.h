// A whole number that depends on a kernel's scalar arguments, such as its count of workgroups.

#pragma once

#include "rocmlir/Support/Result.h"

#include <cstdint>
#include <span>
#include <vector>

namespace rocmlir {

struct Formula {
  enum class Op : uint8_t { Number, Argument, Add, Multiply, FloorDivide, CeilDivide, Modulo };
  struct Step {
    Op op = Op::Number;
    /// The number, or the position of the argument.
    int64_t value = 0;
  };
  /// In postfix order.
  std::vector<Step> steps;

  /// Fails on an overflow, a divisor below 1, or steps that make no formula.
  Result<int64_t> evaluate(std::span<const uint64_t> arguments) const;
  /// In MLIR's affine syntax, such as "(arg2 ceildiv 64)", or with these names for the arguments.
  Result<std::string> spell(std::span<const std::string> names = {}) const;

  static Formula number(int64_t value) { return {{{Op::Number, value}}}; }
  static Formula argument(int64_t position) { return {{{Op::Argument, position}}}; }
  /// This formula and `right`, joined by an operator.
  Formula join(Op op, const Formula &right) const;
};

} // namespace rocmlir
