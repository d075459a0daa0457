// Checks that a workgroup reads what another of the same launch wrote only after a release and an
// acquire. The simulator's own memory is always coherent, so nothing else would show their lack.
//
// A workgroup numbers its writes. Waits and write-backs release those up to some number, and a
// signal, which is a small store or an atomic at device scope, carries these numbers to whoever
// reads it at device scope. The reader may then load the data at device scope, or in any way once
// it has invalidated its caches. Where in doubt, this errs towards silence.

#pragma once

#include "Wave.h"

#include <atomic>
#include <unordered_map>

namespace rocmlir::sim {

class Coherence {
public:
  explicit Coherence(const Dispatch &dispatch);

  /// Starts an instruction. The lock is to be held over `access` and the move itself, so that a
  /// signal's value and its news go together.
  std::unique_lock<std::mutex> begin(Wave &wave, const Instruction &instruction);
  /// Whether a load from the region needs `access`.
  bool isWritten(const Region &region) const { return tagsOf(region).load(); }
  /// Checks and notes one lane's access, which lies in `region`.
  void access(Wave &wave, const Instruction &instruction, const Region &region, uint64_t address,
              unsigned bytes);
  /// The waves share what they have learned.
  void passBarrier(std::span<Wave> waves);

private:
  /// One workgroup's released writes, and other news that came with them. News 0 is none.
  struct News {
    uint32_t workgroup = 0;
    Released released = {};
    uint32_t sources[2] = {};
  };
  struct Tag;

  std::atomic<uint64_t *> &tagsOf(const Region &region) const;
  uint64_t *makeTags(const Region &region);
  uint32_t join(uint32_t one, uint32_t other);
  void exchangeNews(Wave &wave, const Instruction &instruction, uint64_t address);
  bool covers(Workgroup &reader, uint32_t item, Tag tag);
  void checkRead(Wave &wave, const Instruction &instruction, const Region &region, uint64_t address,
                 Tag tag);

  const Dispatch &dispatch;
  /// Whether any instruction could read a signal, and whether any compares and swaps.
  bool hasListeners = false, hasSwapLoops = false;
  /// For each region that has been written, the last writer of each dword.
  mutable std::vector<std::atomic<uint64_t *>> tags;
  Memory storage;
  std::mutex tagMutex;

  std::mutex signalMutex, newsMutex;
  std::vector<News> news{1};
  /// By the address of the signal.
  std::unordered_map<uint64_t, uint32_t> carried;
};

} // namespace rocmlir::sim
