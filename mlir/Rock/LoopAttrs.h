// How a front end asks that a kernel be compiled even if no recipe takes it.

#pragma once

#include "llvm/ADT/StringRef.h"

namespace mlir::rock {

/// On a kernel of fixed sizes: what the recipes refuse becomes plain loops, and no error.
inline constexpr llvm::StringLiteral mayLoopAttrName = "rock.may_loop";
/// The same without asking the recipes. Its text says why they would not do.
inline constexpr llvm::StringLiteral mustLoopAttrName = "rock.must_loop";

} // namespace mlir::rock
