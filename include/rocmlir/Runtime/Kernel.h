// A compiled kernel and all that a launcher must know about it. No LLVM is needed to use one.

#pragma once

#include "rocmlir/Runtime/Formula.h"

#include <optional>
#include <string>

namespace rocmlir {

/// The values that a size may have at run time.
struct SizeLimits {
  int64_t least = 0, most = INT32_MAX, multiple = 1;

  /// Empty if `value` is one of them; else what it must be, such as "at most 512".
  std::string findFault(int64_t value) const;
};

/// A buffer, passed as a bare device pointer, or else an i32 passed by value.
struct KernelArgument {
  /// MLIR's spelling of the element type, such as "f16", "i8" or "f8E4M3FN".
  std::string elementType;
  std::vector<int64_t> shape;
  int64_t bytes = 0;
  bool written = false;
  /// The bytes of one element, with which the launcher fills the buffer before every launch.
  /// Empty when the kernel does not accumulate into the buffer.
  std::vector<uint8_t> prefill;
  bool isScalar = false;
  /// If not empty, the shape as it follows from the scalars. `shape` and `bytes` are the likely
  /// ones.
  std::vector<Formula> lengths;
  /// Of a scalar that is a run-time size.
  std::string name;
  std::optional<SizeLimits> limits;
  int64_t likely = 0;
  /// Memory of the launcher's, whose contents matter only until the merge has read them.
  bool isWorkspace = false;

  /// `values` has an entry for each argument of the kernel.
  Result<int64_t> countBytes(std::span<const uint64_t> values) const;
};

struct Kernel {
  std::string name;
  /// The chip alone, such as "gfx942" or "sm_90".
  std::string chip;
  /// A linked code object for AMD chips, PTX text for NVIDIA's.
  std::string binary;
  std::string perfConfig;
  /// 0 if there is a `grid`.
  int64_t workgroups = 0;
  int64_t workgroupSize = 0;
  /// Always 0 on AMD chips, where all LDS is static.
  int64_t dynamicLdsBytes = 0;
  std::vector<KernelArgument> arguments;
  /// The count of workgroups, if that depends on scalar arguments.
  std::optional<Formula> grid;

  /// Whether it leaves parts in a workspace. Its merge takes the same arguments and must run next,
  /// and in a package it is the next kernel.
  bool leavesParts() const;
  /// `values` has an entry for each argument. Fails if a size is past its limits, or if no device
  /// could launch that many.
  Result<int64_t> countWorkgroups(std::span<const uint64_t> values) const;
};

/// The product of `lengths` at `values`. Fails if one is negative, or if no memory could hold it.
Result<int64_t> countElements(std::span<const Formula> lengths, std::span<const uint64_t> values);

} // namespace rocmlir
