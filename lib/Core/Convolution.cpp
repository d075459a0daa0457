#include "rocmlir/Core/Convolution.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace rocmlir;
using llvm::formatv;

std::string Convolution::findFault() const {
  if (axes.empty() || axes.size() > mostAxes)
    return formatv("has {} axes of space, but needs 1 to {}", axes.size(), mostAxes);
  for (auto [number, axis] : llvm::enumerate(axes)) {
    for (auto [name, value, least] : {std::tuple("stride", axis.stride, 1),
                                      {"dilation", axis.dilation, 1},
                                      {"padding", axis.low, 0},
                                      {"padding", axis.high, 0},
                                      {"window", axis.window, 1},
                                      {"length", axis.input, 1}})
      if (value < least || value > largestNumber)
        return formatv("has a {} of {} on axis {}, but needs {} to 2^30", name, value, number,
                       least);
    if (int64_t padded = axis.input + axis.low + axis.high; axis.getReach() > padded)
      return formatv("has a window larger than its input on axis {}: with its dilation it spans "
                     "{}, and the padded input only {}",
                     number, axis.getReach(), padded);
  }
  if (!phase)
    return "";
  Shape taps = getFirstTaps();
  for (auto [tap, axis] : llvm::zip_equal(taps, axes))
    if (*phase < 0 || tap >= std::min(axis.window, axis.countPhases()))
      return formatv("has no phase {} that holds a tap", *phase);
  return "";
}

Convolution::Shape Convolution::getShape(Operand operand) const {
  Shape shape{groups, operand == Filter ? outChannels : batch,
              operand == Output ? outChannels : inChannels};
  for (const WindowAxis &axis : axes)
    shape.push_back(operand == Filter  ? axis.window
                    : operand == Input ? axis.input
                                       : axis.getOutput());
  return shape;
}

Convolution::Shape Convolution::getStoredShape(Operand operand) const {
  Shape shape = getShape(operand), stored;
  for (int64_t axis : orders[operand])
    stored.push_back(shape[axis]);
  return stored;
}

Convolution::Shape Convolution::getFirstTaps() const {
  Shape taps(axes.size());
  int64_t rest = phase.value_or(0);
  for (size_t axis = axes.size(); axis-- > 1; rest /= axes[axis].countPhases())
    taps[axis] = rest % axes[axis].countPhases();
  taps[0] = rest;
  return taps;
}
