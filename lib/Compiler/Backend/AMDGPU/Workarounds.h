// Last changes to a kernel, for what LLVM 22's AMDGPU back end gets wrong or slow.

#pragma once

#include "rocmlir/Core/Target.h"

#include "llvm/IR/LegacyPassManager.h"

#include <memory>

namespace llvm {
class Function;
} // namespace llvm

namespace rocmlir {

/// gfx950 mis-executes a v_pk_fma_f32 whose low result takes the high half of its second operand,
/// which LLVM folds in at will. So that chip gets no packed f32 arithmetic.
std::string withoutFaultyFeatures(const Target &target);

/// LLVM splits a vector phi into scalars if a constant or separate elements flow into it, and then
/// copies accumulators on every trip. This hides such inputs behind a freeze, which costs nothing.
void keepVectorPhisWhole(llvm::Function &kernel);

/// LLVM looks through the conversions of a copysign's sign, and may end at a pair of types, such as
/// f16 and bf16, for which it has no instruction. This hides them behind a freeze.
void keepSignsConverted(llvm::Function &kernel);

/// LLVM's hazard search visits a block once, so where a branch can skip some code it may count the
/// wait states of the longer way. This lets `waitStates` pass between an MFMA and such a branch.
void padBranchesAfterMfmas(llvm::Function &kernel, int waitStates);

/// LLVM counts both of two branches that end a block as wait states, although the first may be
/// taken, and lets no state pass after v_fma_mixhi_f16 has written half of a register. This pass
/// manager follows LLVM's hazard pass with one that adds both.
///
/// LLVM also lets a short MFMA write other registers than those it adds to. Accumulators then
/// wander, and leave gaps that no operand fits. So a pass ties the two.
std::unique_ptr<llvm::legacy::PassManager> makeAmendedPasses();

} // namespace rocmlir
