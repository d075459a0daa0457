// Last changes to a kernel's LLVM IR, for what LLVM 22's AMDGPU back end gets wrong or slow.

#pragma once

namespace llvm {
class Function;
} // namespace llvm

namespace rocmlir {

/// LLVM splits a vector phi into scalars if a constant or separate elements flow into it, and then
/// copies accumulators on every trip. This hides such inputs behind a freeze, which costs nothing.
void keepVectorPhisWhole(llvm::Function &kernel);

/// LLVM's hazard search visits a block once, so where a branch can skip some code it may count the
/// wait states of the longer way. This lets `waitStates` pass between an MFMA and such a branch.
void padBranchesAfterMfmas(llvm::Function &kernel, int waitStates);

} // namespace rocmlir
