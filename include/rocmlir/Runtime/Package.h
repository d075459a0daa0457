// A compiled program in one file: kernels, buffers, the launches that join them, and optionally
// the right results. Executor.h runs one. The format is versioned and checksummed, and a package
// that was read without error names no kernel, buffer or byte that it lacks.

#pragma once

#include "rocmlir/Runtime/Comparison.h"
#include "rocmlir/Runtime/Kernel.h"

#include <optional>

namespace rocmlir {

/// How the names of a model's checks begin. Those are outputs that hold zeros unless the run met
/// what the name says, and whoever runs the package through an Executor need not know of them.
constexpr std::string_view overflowCheckPrefix = "an overflow of f16 in ",
                           divisorCheckPrefix = "a division by zero",
                           indexCheckPrefix = "integers outside ";
/// The same for Watches::faults.
constexpr std::string_view faultsName = "the faults of the checks";

struct PackageBuffer {
  enum class Role { Input, Output, Constant, Scratch };

  std::string name;
  Role role = Role::Input;
  /// MLIR's spelling.
  std::string elementType;
  std::vector<int64_t> shape;
  /// Of a scratch buffer: where it starts in the arena. Others may overlap it.
  int64_t arenaOffset = 0;
  /// A constant's contents. Optional for an input or output: what it holds until the caller sets
  /// it. Without data or a seed, an input is random and an output is poisoned with NaN.
  std::string data;
  /// Stands for the data that makeRandomBuffer gives with this seed and `range`.
  std::optional<uint64_t> seed;
  /// Where random values are drawn from.
  std::optional<NumberRange> range;
  /// Whether an input from the caller is refused outside `range`, as an index must be.
  bool enforceRange = false;
  /// What an output holds after a run on the package's own inputs.
  std::optional<Expectation> expected;
  /// Whether there are no results unless the caller sets this input, as with a model's.
  bool isRequired = false;
  /// Optional for such an input: what it holds while the package is only timed.
  std::string sample;
  /// If not empty, how `shape` follows from the package's scalars; see PackageSizes.h.
  std::vector<Formula> lengths;
  /// Of a scratch buffer: those with the same slot, which may be none, start at the same place.
  std::optional<int64_t> slot;

  /// Whether it is one of a model's checks.
  bool isCheck() const;
  /// These need a valid `elementType`.
  const ElementType &type() const;
  int64_t bytes() const;
  /// What the buffer holds before the caller sets it. `index` is its place in the package.
  std::string makeContents(int64_t index) const;
};

struct PackageLaunch {
  /// Indexes Package::kernels; many launches may share one kernel.
  int64_t kernel = 0;
  /// For each buffer argument of the kernel but its workspace, an index into Package::buffers.
  std::vector<int64_t> buffers;
  /// What the launch is called in timings. The kernel's name if empty.
  std::string label;
  /// For each scalar argument, an index into Package::scalars.
  std::vector<int64_t> scalars;
};

/// An i32 that launches take by value, such as a length.
struct PackageScalar {
  std::string name;
  /// What it is until the caller sets it. Without that, the caller must.
  std::optional<int32_t> value;
  /// Set for a size that shapes depend on.
  std::optional<SizeLimits> limits;
  /// Set if it follows from the scalars before it, and is not the caller's to give.
  std::optional<Formula> formula;
};

/// Lets a better kernel stand in for another, with the same arguments, at some sizes.
struct KernelChoice {
  int64_t kernel = 0, replacement = 0;
  struct Condition {
    int64_t scalar = 0;
    SizeLimits limits;
  };
  std::vector<Condition> conditions;
};

/// Of a model that leaves padding out.
struct TokenCount {
  /// The buffer that tells tokens from padding.
  int64_t mask = 0;
  /// The scalar by which kernels are chosen. Its formula is a guess for when the mask is not known.
  int64_t scalar = 0;
  /// How many of the first launches it takes to find where the sequences start.
  int64_t launches = 0;
};

/// An integer input that a kernel converts and checks, so that it may have any integer type.
struct Intake {
  int64_t buffer = 0;
  /// The scalar that holds the bytes of one element, negated if the type is signed.
  int64_t format = 0;
};

/// Checks that kernels make, so that the host need not wait for them.
struct Watches {
  /// A buffer of `faultWords` i64 for each check: 1, the element's position and its value. Kernels
  /// write them only when the check fails.
  int64_t faults = 0;
  static constexpr int64_t faultWords = 3;
  /// For each check, the input whose range it is about, or the buffer that must hold zeros.
  std::vector<int64_t> buffers;
};

struct Package {
  /// For people: the model's name, or the command that made the package.
  std::string description;
  /// At least one, all for one chip.
  std::vector<Kernel> kernels;
  std::vector<PackageBuffer> buffers;
  int64_t arenaBytes = 0;
  std::vector<PackageLaunch> launches;
  std::optional<SplitKv> splitKv;
  std::vector<PackageScalar> scalars;
  /// Set on reading a model in f16 from version 1, which has no checks for an overflow. Not stored.
  bool lacksOverflowChecks = false;
  /// The first whose conditions hold is taken.
  std::vector<KernelChoice> choices;
  std::optional<TokenCount> tokenCount;
  std::vector<Intake> intakes;
  std::optional<Watches> watches;

  const std::string &chip() const { return kernels.front().chip; }
  /// The input or output of that name. The error lists the names that exist.
  Result<int64_t> findBuffer(std::string_view name) const;
  Result<int64_t> findScalar(std::string_view name) const;
  /// From `NAME=N`, as the tools take it. Shapes that depend on it follow.
  Status setScalar(std::string_view binding);
  Status validate() const;
};

/// Scratch buffers start at multiples of this.
constexpr int64_t arenaAlignment = 256;

bool isPackage(std::string_view bytes);
std::string serializePackage(const Package &package);
Result<Package> parsePackage(std::string_view bytes);
/// Errors start with the path.
Result<Package> readPackage(const std::string &path);
Status writePackage(const std::string &path, const Package &package);

/// A file for `buffer`: NumPy if the path ends in .npy, else raw bytes. A NumPy array needs the
/// right number of elements, and the buffer's shape unless one of the two is flat.
Result<std::string> readBufferFile(const std::string &path, const PackageBuffer &buffer);

} // namespace rocmlir
