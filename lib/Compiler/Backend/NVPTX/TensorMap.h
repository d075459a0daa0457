// The 128 bytes that tell Hopper's copy engine (TMA) what a box looks like.
//
// A tensor map usually holds a buffer's address and lengths, so the host must build one for each
// launch. Ours are constants. The tensor starts at a variable of the module and is just one box
// wide and high. Two further axes, whose steps are 16 and 2^34 bytes, reach any address from there,
// since addresses wrap around. A box that an edge cuts starts so far within the tensor that just
// its valid part lies inside.

#pragma once

#include <array>
#include <compare>
#include <cstdint>

namespace rocmlir {

struct TensorMap {
  /// As in rock.box_load.
  int64_t lines, bytes, pitch;

  static constexpr int64_t size = 128;
  /// Of a distance in bytes: the bits that are zero, and those that each further axis takes.
  static constexpr int lowBits = 4, axisBits = 30;

  /// All that follows the tensor's address.
  std::array<uint32_t, size / 4 - 2> encode() const;
  auto operator<=>(const TensorMap &) const = default;
};

} // namespace rocmlir
