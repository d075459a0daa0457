#include "Workarounds.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/CodeGen/MachineFunctionPass.h"
#include "llvm/CodeGen/Passes.h"
#include "llvm/CodeGen/TargetInstrInfo.h"
#include "llvm/CodeGen/TargetSubtargetInfo.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/IntrinsicsAMDGPU.h"

using namespace llvm;

std::string rocmlir::withoutFaultyFeatures(const Target &target) {
  std::string features = target.llvmFeatures();
  if (target.chip->hasFaultyPackedFma)
    features += features.empty() ? "-packed-fp32-ops" : ",-packed-fp32-ops";
  return features;
}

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

void rocmlir::keepSignsConverted(Function &kernel) {
  for (Instruction &instruction : instructions(kernel))
    if (auto *call = dyn_cast<IntrinsicInst>(&instruction);
        call && call->getIntrinsicID() == Intrinsic::copysign &&
        isa<FPExtInst, FPTruncInst>(call->getArgOperand(1)))
      call->setArgOperand(1, new FreezeInst(call->getArgOperand(1), "", call->getIterator()));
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

namespace {

class AddMissedWaitStates : public MachineFunctionPass {
public:
  AddMissedWaitStates() : MachineFunctionPass(id) {}

  StringRef getPassName() const override { return "Add missed wait states"; }

  bool runOnMachineFunction(MachineFunction &function) override {
    const TargetInstrInfo &instructions = *function.getSubtarget().getInstrInfo();
    const TargetRegisterInfo *registers = function.getSubtarget().getRegisterInfo();
    for (MachineBasicBlock &block : function) {
      auto branches =
          count_if(block.terminators(), [](MachineInstr &last) { return last.isBranch(); });
      for (; branches > 1; --branches)
        instructions.insertNoop(block, block.getFirstTerminator());

      for (MachineInstr &half : block) {
        if (instructions.getName(half.getOpcode()) != "V_FMA_MIXHI_F16")
          continue;
        auto after = std::next(MachineBasicBlock::iterator(half));
        auto next = std::find_if(after, block.end(), [](MachineInstr &later) {
          return !later.isMetaInstruction() && !later.isInlineAsm();
        });
        Register written = half.getOperand(0).getReg();
        if (next == block.end() || next->readsRegister(written, registers) ||
            next->modifiesRegister(written, registers))
          instructions.insertNoop(block, after);
      }
    }
    return true;
  }

private:
  static inline char id = 0;
};

class TieAccumulators : public MachineFunctionPass {
public:
  TieAccumulators() : MachineFunctionPass(id) {}

  StringRef getPassName() const override { return "Tie accumulators"; }

  void getAnalysisUsage(AnalysisUsage &usage) const override {
    usage.setPreservesAll();
    MachineFunctionPass::getAnalysisUsage(usage);
  }

  bool runOnMachineFunction(MachineFunction &function) override {
    const TargetInstrInfo &instructions = *function.getSubtarget().getInstrInfo();
    constexpr unsigned result = 0, addend = 3;
    for (MachineBasicBlock &block : function) {
      for (MachineInstr &mfma : block) {
        if (!instructions.getName(mfma.getOpcode()).starts_with("V_MFMA_"))
          continue;
        const MachineOperand &to = mfma.getOperand(result), &from = mfma.getOperand(addend);
        if (!to.isTied() && !to.isEarlyClobber() && from.isReg() && from.isKill() &&
            !from.getSubReg())
          mfma.tieOperands(result, addend);
      }
    }
    return true;
  }

private:
  static inline char id = 0;
};

class AmendedPasses : public legacy::PassManager {
  void add(Pass *pass) override {
    if (pass->getPassID() == &TwoAddressInstructionPassID)
      legacy::PassManager::add(new TieAccumulators);
    bool countsWaitStates = pass->getPassID() == &PostRAHazardRecognizerID;
    legacy::PassManager::add(pass);
    if (countsWaitStates)
      legacy::PassManager::add(new AddMissedWaitStates);
  }
};

} // namespace

std::unique_ptr<legacy::PassManager> rocmlir::makeAmendedPasses() {
  return std::make_unique<AmendedPasses>();
}
