#include "Workarounds.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/IntrinsicsAMDGPU.h"

using namespace llvm;

void rocmlir::keepVectorPhisWhole(Function &kernel) {
  for (BasicBlock &block : kernel)
    for (PHINode &phi : block.phis())
      for (BasicBlock *from : phi.blocks())
        if (Value *input = phi.getIncomingValueForBlock(from);
            phi.getType()->isVectorTy() &&
            isa<Constant, InsertElementInst, ShuffleVectorInst>(input))
          phi.setIncomingValueForBlock(
              from, new FreezeInst(input, "", from->getTerminator()->getIterator()));
}

static bool isMfma(const Instruction &instruction) {
  const auto *call = dyn_cast<CallInst>(&instruction);
  return call && call->getCalledFunction() &&
         call->getCalledFunction()->getName().starts_with("llvm.amdgcn.mfma");
}

void rocmlir::padBranchesAfterMfmas(Function &kernel, int waitStates) {
  DominatorTree dominators(kernel);
  SetVector<BasicBlock *> reached;
  for (BasicBlock &block : kernel)
    if (any_of(block, isMfma))
      reached.insert(&block);
  for (size_t i = 0; i < reached.size(); ++i) {
    BasicBlock *block = reached[i];
    auto closesLoop = [&](BasicBlock *next) { return dominators.dominates(next, block); };
    if (succ_size(block) < 2 || any_of(successors(block), closesLoop)) {
      reached.insert_range(successors(block));
      continue;
    }
    IRBuilder<> builder(block->getTerminator());
    builder.CreateIntrinsic(Intrinsic::amdgcn_sched_barrier, builder.getInt32(0));
    // The branch is one of the wait states, and s_nop n gives n + 1.
    constexpr int longestNop = 16;
    for (int left = waitStates - 1; left > 0; left -= longestNop)
      builder.CreateIntrinsic(Intrinsic::amdgcn_s_nop,
                              builder.getInt16(std::min(left, longestNop) - 1));
  }
}
