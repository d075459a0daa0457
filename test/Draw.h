// Random choices for property tests, the same on every machine and in every run.

#pragma once

#include <cstdint>
#include <initializer_list>
#include <random>
#include <vector>

namespace rocmlir {

class Draw {
public:
  /// Both ends count.
  int64_t operator()(int64_t low, int64_t high) { return low + bits() % (high - low + 1); }

  int64_t among(std::initializer_list<int64_t> choices) {
    return choices.begin()[(*this)(0, choices.size() - 1)];
  }

  template <typename List = std::vector<int64_t>>
  List list(size_t count, int64_t low, int64_t high) {
    List values(count);
    for (int64_t &value : values)
      value = (*this)(low, high);
    return values;
  }

private:
  std::mt19937_64 bits{1};
};

} // namespace rocmlir
