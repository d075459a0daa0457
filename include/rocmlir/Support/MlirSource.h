// What is checked of MLIR text before MLIR sees it. Its parser, printer and destructors recurse and
// its shapes overflow, so what would break them has to be found in the text.

#pragma once

#include "rocmlir/Support/Result.h"

#include <optional>
#include <string>
#include <string_view>

namespace rocmlir {

struct MlirSourceRules {
  /// Refuses text that has only comments and aliases, as an empty or cut file does.
  bool needsOperation = true;
  bool limitsShapes = true;
};

/// Decoded text that is within the limits and of a version that we read. Bytecode passes unchanged.
Result<std::string> prepareMlirSource(std::string bytes, const std::string &name,
                                      MlirSourceRules rules = {});
Result<std::string> readMlirSource(const std::string &path, MlirSourceRules rules = {});

/// If the text ends inside brackets, a clause that says so.
std::optional<std::string> explainEarlyEnd(std::string_view text);

} // namespace rocmlir
