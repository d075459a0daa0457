// Adds a host program to a module of kernels: it fills buffers, runs a kernel on the device, and
// prints or checks the results. Failures are MLIR diagnostics.
//
// Each field is the rocmlir-gen flag of the same meaning; docs/commands.md describes them.

#pragma once

#include "mlir/IR/BuiltinOps.h"

#include <optional>
#include <string>
#include <vector>

namespace rocmlir {

struct FillOptions {
  enum class Kind { Pattern, Constant, Random };
  Kind kind = Kind::Pattern;
  /// 0 takes the seed from the clock.
  int32_t seed = 0;
  /// Uniform reals instead of whole numbers.
  bool reals = false;
  int64_t lowestReal = 0, highestReal = 1;
  /// The range is half open.
  int64_t lowestInteger = -5, integerLimit = 5;
  /// Arguments that get whole numbers whatever `reals` says.
  std::vector<int64_t> integerArguments;
  /// If set, only this argument is random and the others are constant.
  std::optional<int64_t> onlyRandomArgument;
};

struct VerdictOptions {
  /// In the order that mcpuVerifyFloat expects.
  enum class Detail { Off, Summary, Failure, Always };
  Detail detail = Detail::Summary;
  std::optional<double> rms, absolute, relative;
};

struct HarnessOptions {
  enum class Reference {
    None,
    /// A copy of the function under test, with every kernel run on the CPU.
    Cpu,
    /// The same, with outputs starting at 100 so that unwritten elements show.
    Clone,
    /// The kernel named by `referenceKernel`, whose element types may be wider.
    Kernel
  };
  Reference reference = Reference::None;
  std::string referenceKernel;
  /// If empty, the module's kernels in launch order, or else its only uncalled function.
  std::string function;
  /// Runs the function on the CPU, and drops the kernels.
  bool cpuOnly = false;
  /// Whether the CPU's rock ops become loops now, and not in a later host stage.
  bool lowerReference = true;
  bool printInputs = false, printResults = false, printReference = false;
  std::optional<int64_t> device;
  int64_t repeats = 1;
  FillOptions fill;
  VerdictOptions verdict;
};

/// Adds `@main`. Tensor functions are bufferised first.
mlir::LogicalResult addHarness(mlir::ModuleOp module, const HarnessOptions &options);

struct CloneOptions {
  std::string function;
  std::string arch;
  /// 0 keeps what the function says.
  int64_t numCU = 0, numChiplets = 0;
};

/// Keeps the function as host code, adds `@F_wrapper` that calls it, and puts a copy that is a
/// kernel in `module @__xmodule_`.
mlir::LogicalResult addCloneHarness(mlir::ModuleOp module, const CloneOptions &options);

} // namespace rocmlir
