// A convolution as products behind views.

#pragma once

#include "Memory.h"

#include "rocmlir/Core/Convolution.h"

namespace rocmlir {

/// The views from batch x positions x depth, batch x columns x depth and batch x positions x
/// columns to the operands as they are stored.
struct WindowMatrices {
  Reindexing data, filter, result;
};
WindowMatrices viewAsGemm(const Convolution &convolution);

/// Whether each result sums few taps of one channel, which leaves a matrix unit nothing to do.
bool isSumOfTaps(const Convolution &convolution);
/// For each tap, the views from the result to the data and to the filter, all as they are stored.
std::vector<std::array<Reindexing, 2>> viewEachTap(const Convolution &convolution);

} // namespace rocmlir
