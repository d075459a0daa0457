// A BERT-style encoder with random weights, as an ONNX file and as the right answer for one input.

#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace rocmlir {

struct SmallEncoder {
  std::string onnx;
  /// The input is "x" and the output "y". Both have this shape.
  std::vector<int64_t> shape;
  std::vector<double> input, output;
};

SmallEncoder makeSmallEncoder(int64_t layers, int64_t tokens, int64_t heads, int64_t headSize);

} // namespace rocmlir
