// A package with run-time sizes: from the shapes of its inputs to its scalars, and from those to
// its other shapes, its arena and its kernels.

#pragma once

#include "rocmlir/Runtime/Package.h"

namespace rocmlir {

/// One for each scalar of a package, as launches take them.
using ScalarValues = std::vector<uint64_t>;

/// The values that the package itself holds; 0 where it has none.
ScalarValues getScalarValues(const Package &package);

/// Works out the scalars from what the caller gives. Errors name the input and the limit.
class SizeSolver {
public:
  explicit SizeSolver(const Package &package);

  /// From `NAME=N`.
  Status set(std::string_view binding);
  /// `shape` must outlive the solver. If `mayBeReshaped`, axes of length 1 do not count, and a
  /// flat array needs only the right number of elements.
  void bind(int64_t buffer, std::span<const int64_t> shape, bool mayBeReshaped = false);
  /// Sizes that nothing decides keep the package's own value.
  Result<ScalarValues> solve();

private:
  struct Binding {
    int64_t buffer;
    std::span<const int64_t> shape;
    bool mayBeReshaped;
  };
  /// True if `formula` has just one unknown, which is then set so that it gives `length`.
  bool solveFor(const Formula &formula, int64_t length, int64_t buffer);
  bool learnFrom(const Binding &binding);
  Status checkLimits();
  Status checkShape(const Binding &binding) const;
  std::string describeSizes(std::span<const Formula> formulas) const;

  static constexpr int64_t unknown = -2, byName = -1;
  const Package &package;
  ScalarValues values;
  /// For each scalar, the buffer that gave it, or one of those two.
  std::vector<int64_t> sources;
  std::vector<Binding> bindings;
};

Result<std::vector<int64_t>> getShape(const PackageBuffer &buffer, const ScalarValues &values);

struct Arena {
  /// For each buffer; 0 for those that are not scratch.
  std::vector<int64_t> offsets;
  int64_t bytes = 0;
};
Result<Arena> layOutArena(const Package &package, const ScalarValues &values);

/// The kernel that runs in place of each.
std::vector<int64_t> chooseKernels(const Package &package, const ScalarValues &values);

/// Replaces the guess at how many tokens a model computes by the count in this mask.
void countTokens(const Package &package, const ElementType &type, std::string_view mask,
                 ScalarValues &values);

/// Gives the package these values, and its buffers the shapes that follow. A buffer whose shape
/// changes loses its contents, and then the package loses its expected results.
Status resize(Package &package, const ScalarValues &values);

/// The same for the sizes of a command line: `NAME=N` bindings, and files for some buffers.
Status resizeFor(Package &package, std::span<const std::string> bindings,
                 std::span<const std::pair<int64_t, std::string>> files = {});

} // namespace rocmlir
