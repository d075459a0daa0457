// How the open lengths of one kernel's values are written.

#pragma once

#include "Padding.h"

namespace rocmlir::model {

class KernelShapes {
public:
  /// `values` are all that the kernel computes or reads, and `buffers` those in memory.
  KernelShapes(Symbols &symbols, const Values &values, const Values &buffers,
               const Packing *packing, bool mayMerge);

  /// A kernel that treats all tokens alike sees batch and length as one size, and the length as 1.
  int64_t get(int64_t length);
  Integers get(const Integers &shape);
  /// The shape of `value` as an argument, in which each axis has at most one symbol, its outermost.
  Integers getInMemory(Value value);
  /// Notes that the kernel takes the symbols of `length`, unchanged.
  int64_t use(int64_t length);

  /// Whether the kernel has to read the offsets, and to mark `buffer` as packed.
  bool needsOffsets() const { return hasPacked; }
  bool isPacked(Value buffer) const {
    return hasPacked && !merged && packing->packed.contains(buffer);
  }
  bool isMerged() const { return merged.has_value(); }
  /// In ascending order.
  const std::set<int> &getSymbols() const { return used; }

private:
  struct Merge {
    int64_t outer, inner, both;
  };
  bool staysTogether(Value value, int64_t outer, int64_t inner) const;

  Symbols &symbols;
  const Packing *packing;
  bool hasPacked = false;
  std::optional<Merge> merged;
  std::set<int> used;
};

} // namespace rocmlir::model
