// One workgroup's LDS, which knows who has read and written each byte since the last barrier.
//
// Two accesses race if different waves make them, one is a write, and no barrier lies between the
// completion of the first and the start of the second. Waves that write the same value do not race.

#pragma once

#include "lib/Sim/Code/Chip.h"

#include "llvm/ADT/STLFunctionalExtras.h"

#include <optional>
#include <vector>

namespace rocmlir::sim {

struct LdsAccess {
  /// A direct write comes from global memory and is not ordered with its own wave's accesses.
  enum Kind : uint8_t { Read, Write, DirectWrite, Atomic };
  uint32_t addresses[64];
  uint64_t lanes;
  uint8_t bytes;
  Kind kind;
};

class Lds {
public:
  struct Clash {
    uint32_t address;
    /// Empty when there were several.
    std::optional<unsigned> wave;
    LdsAccess::Kind kind;
  };

  explicit Lds(uint32_t bytes);

  /// Makes every byte unwritten.
  void reset();
  void passBarrier();
  uint8_t *data() { return planes.data(); }
  /// From a byte to its doubt.
  ptrdiff_t doubtOffset() const { return stride; }

  /// Notes an access, and returns an earlier one that it races with. `changed` says whether a lane
  /// of a write altered what was there.
  std::optional<Clash> record(const LdsAccess &access, unsigned wave,
                              llvm::function_ref<bool(unsigned lane)> changed);
  /// A direct write has landed.
  void complete(const LdsAccess &access);

  /// The cycles that the banks take, conflicts included.
  unsigned bankCycles(const LdsAccess &access, const LdsPhases &phases);

private:
  uint8_t *readers() { return data() + 2 * stride; }
  uint8_t *writers() { return data() + 3 * stride; }
  template <typename Bytes>
  bool recordIfAlone(const LdsAccess &access, uint8_t self);

  size_t stride;
  std::vector<uint8_t> planes;
  /// Loops repeat their address patterns, so the cycles are remembered by a hash of the pattern.
  struct Remembered {
    uint64_t hash = 0;
    unsigned cycles = 0;
  };
  std::vector<Remembered> remembered{1024};
};

} // namespace rocmlir::sim
