// Convolutions from their definition, with the bounds of a matrix product.

#pragma once

#include "Sums.h"

namespace rocmlir::reference {

/// Dense and row-major. Data is batch, channels and space; a filter is the channels of the forward
/// output, those of one group of the forward input, and the window.
struct Tensor {
  std::vector<int64_t> shape;
  Numbers data;
  const ElementType *type = nullptr;
};

/// Forward, output o and tap f meet input o * stride + f * dilation - low.
struct Windows {
  bool isBackward = false;
  int64_t groups = 1;
  std::vector<int64_t> strides, dilations, lows;
};

/// Data outside its tensor is 0, in both directions.
Numbers convolve(const Tensor &data, const Tensor &filter, const std::vector<int64_t> &resultShape,
                 const Windows &windows, const MatrixUnit &unit);

} // namespace rocmlir::reference
