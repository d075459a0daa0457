// NVIDIA does not document these fields. They are where the code that ptxas makes of
// tensormap.replace puts them, so every binary for sm_90a that builds its own maps relies on them.

#include "TensorMap.h"

#include <bit>

using namespace rocmlir;

std::array<uint32_t, TensorMap::size / 4 - 2> TensorMap::encode() const {
  constexpr int format = 0, strides = 1, strideTops = 5, lengths = 6, firstSide = 11,
                otherSides = 12, boxBytes = 14, patternBytes = 16;
  constexpr uint32_t rank = 4, fetchesWholeLines = 2;
  // The elements are bytes, whose code is 0. The swizzles of 32, 64 and 128 bytes are 1 to 3.
  uint32_t swizzle = lines == 1 ? 0 : std::countr_zero(uint64_t(bytes)) - 4;
  decltype(encode()) words{};
  words[format] = (rank - 1) << 4 | swizzle << 13 | fetchesWholeLines << 17;
  const uint64_t steps[] = {uint64_t(pitch), uint64_t(1) << lowBits,
                            uint64_t(1) << (lowBits + axisBits)};
  for (unsigned axis = 0; axis + 1 < rank; ++axis) {
    words[strides + axis] = uint32_t(steps[axis] >> 4);
    words[strideTops] |= uint32_t(steps[axis] >> 36) << 4 * axis;
  }
  const int64_t extents[] = {bytes, lines, 1 << axisBits, 1 << axisBits};
  for (unsigned axis = 0; axis < rank; ++axis)
    words[lengths + axis] = uint32_t(extents[axis] - 1);
  words[firstSide] = uint32_t(bytes - 1) << 24;
  words[otherSides] = uint32_t(lines - 1);
  // The driver's maps also have these two.
  words[boxBytes] = uint32_t(bytes * lines);
  words[patternBytes] = uint32_t(swizzle ? bytes * 8 : 0);
  return words;
}
