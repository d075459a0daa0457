#pragma once

#include "llvm/ADT/StringRef.h"

namespace rocmlir {

/// On a kernel whose perf_config is only the best for a single launch, and gives way to a split.
inline constexpr llvm::StringLiteral tunedWholeAttrName = "rock.tuned_whole";

} // namespace rocmlir
