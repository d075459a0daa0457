// For targets with a mutator of their own. Bytes changed at random seldom leave a structured input
// whole enough to reach our code, so those targets change one piece of it at a time.

#pragma once

#include <array>
#include <cstdint>
#include <random>
#include <string>

/// libFuzzer's own mutations. Weak, since a build that only replays has none and calls none.
extern "C" __attribute__((weak)) size_t LLVMFuzzerMutate(char *data, size_t size, size_t capacity);

namespace rocmlir::fuzz {

class Dice {
public:
  explicit Dice(unsigned seed) : engine(seed) {}

  size_t below(size_t count) { return engine() % count; }
  bool oneIn(size_t count) { return below(count) == 0; }
  template <typename List>
  const auto &pick(const List &list) {
    return list[below(std::size(list))];
  }

  /// A small number, or one beside a power of two at which arithmetic tends to go wrong.
  int64_t edgeNumber() {
    if (oneIn(2))
      return int64_t(below(9)) - 2;
    uint64_t number = (uint64_t(1) << pick(std::array{4, 5, 6, 16, 20, 31, 32, 62, 63})) - below(2);
    return int64_t(oneIn(4) ? -number : number);
  }

private:
  std::mt19937 engine;
};

/// Puts `mutant` in the input's place if it fits, and returns the input's size.
inline size_t deliver(const std::string &mutant, char *data, size_t size, size_t capacity) {
  if (mutant.size() > capacity)
    return LLVMFuzzerMutate(data, size, capacity);
  return mutant.copy(data, mutant.size());
}

} // namespace rocmlir::fuzz
