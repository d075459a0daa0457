// The geometry of a convolution, whatever dialect or flags spell it.

#pragma once

#include "llvm/ADT/SmallVector.h"

#include <array>
#include <cstdint>
#include <numeric>
#include <optional>
#include <string>

namespace rocmlir {

/// Output o and tap f meet input o * stride + f * dilation - low.
struct WindowAxis {
  int64_t input = 1, window = 1, stride = 1, dilation = 1, low = 0, high = 0;

  bool operator==(const WindowAxis &) const = default;
  int64_t getReach() const { return dilation * (window - 1) + 1; }
  int64_t getOutput() const { return (input + low + high - getReach()) / stride + 1; }
  /// Taps that are this far apart meet the same inputs.
  int64_t countPhases() const { return stride / std::gcd(stride, dilation); }
};

/// Operands keep their forward names in both directions.
struct Convolution {
  static constexpr size_t mostAxes = 3;
  /// Bounds each number of an axis, so that no arithmetic on them overflows.
  static constexpr int64_t largestNumber = int64_t(1) << 30;

  enum Operand { Filter, Input, Output };
  /// The axes of an operand. The second counts the filter's outputs, and the others' batch.
  enum Axis { Group, Batch, Channel, FirstSpace };
  using Shape = llvm::SmallVector<int64_t>;

  bool isBackward = false;
  /// Channels count one group.
  int64_t batch = 1, groups = 1, inChannels = 1, outChannels = 1;
  llvm::SmallVector<WindowAxis, mostAxes> axes;
  /// For each operand, its axes as they are stored, the slowest first.
  std::array<Shape, 3> orders;
  /// Backward: the only phase to compute, numbered row-major.
  std::optional<int64_t> phase;

  bool operator==(const Convolution &) const = default;
  Operand getData() const { return isBackward ? Output : Input; }
  Operand getResult() const { return isBackward ? Input : Output; }
  Shape getShape(Operand operand) const;
  Shape getStoredShape(Operand operand) const;
  /// For each axis, the first tap of `phase`.
  Shape getFirstTaps() const;
  /// What is wrong with the axes or the phase, as a clause; empty if nothing is.
  std::string findFault() const;
};

} // namespace rocmlir
