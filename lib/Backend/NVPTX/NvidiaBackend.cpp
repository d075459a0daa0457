#include "../Vendor.h"

#include "rocmlir/Analysis/Views.h"

#include "mlir/Conversion/GPUToNVVM/GPUToNVVMPass.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Target/LLVM/NVVM/Target.h"
#include "mlir/Target/LLVMIR/Dialect/NVVM/NVVMToLLVMIRTranslation.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/TargetSelect.h"

using namespace mlir;
using namespace rocmlir;

namespace {

class NvidiaEmitter : public Emitter {
public:
  using Emitter::Emitter;

  Value exp2(Value x) override { return callIntrinsic("llvm.nvvm.ex2.approx.ftz", x.getType(), x); }
  Value log2(Value x) override { return callIntrinsic("llvm.nvvm.lg2.approx.f", x.getType(), x); }
  Value reciprocal(Value x) override {
    return callIntrinsic("llvm.nvvm.rcp.approx.ftz.f", x.getType(), x);
  }

private:
  Type structOf(Type element, int64_t count) {
    return LLVM::LLVMStructType::getLiteral(builder.getContext(),
                                            SmallVector<Type>(count, element));
  }

  void appendRegisters(SmallVector<Value> &registers, Value vector, Type type) {
    Value dwords = bitcast(vector, dwordsFor(vector.getType()));
    for (Value dword : vector::ToElementsOp::create(builder, dwords).getResults())
      registers.push_back(bitcast(dword, type));
  }

  Value fromStruct(Value fields, Type type) {
    ArrayRef<Type> body = cast<LLVM::LLVMStructType>(fields.getType()).getBody();
    SmallVector<Value> elements;
    for (size_t i = 0; i < body.size(); ++i)
      elements.push_back(LLVM::ExtractValueOp::create(builder, fields, i));
    return bitcast(vector::FromElementsOp::create(
                       builder, VectorType::get(body.size(), body.front()), elements),
                   type);
  }

  void loadToLds(rock::GlobalLoadToLdsOp op) override {
    Value thread = convertElements(builder, gpu::ThreadIdOp::create(builder, gpu::Dimension::x),
                                   builder.getI32Type());
    Value lane = arith::RemUIOp::create(builder, thread, i32(chip.waveSize));
    Value offset = arith::AddIOp::create(
        builder, arith::MulIOp::create(builder, lane, i32(op.getBytes())), op.getWaveOffset());
    // A copy that reads no bytes fills its place with zeros.
    Value bytesRead =
        op.getValid() ? arith::SelectOp::create(builder, op.getValid(), i32(op.getBytes()), i32(0))
                      : Value();
    NVVM::CpAsyncOp::create(
        builder, ldsPointer(op.getBuffer(), offset, 0),
        globalPointer(op.getMemory(), op.getUniform(), op.getLane(), op.getConstant()),
        op.getBytes(),
        op.getBytes() == 16 ? NVVM::LoadCacheModifierKind::CG : NVVM::LoadCacheModifierKind::CA,
        bytesRead);
    if (op.getLast())
      NVVM::CpAsyncCommitGroupOp::create(builder);
  }

  Value matrixRead(StringRef name, Type type, Value pointer) override {
    StringRef intrinsic = name.ends_with("trans")
                              ? "llvm.nvvm.ldmatrix.sync.aligned.m8n8.x4.trans.b16"
                              : "llvm.nvvm.ldmatrix.sync.aligned.m8n8.x4.b16";
    return fromStruct(callIntrinsic(intrinsic, structOf(builder.getI32Type(), 4), pointer), type);
  }

  Value mma(rock::MmaOp op, const MmaAtom &atom) override {
    Type sum = getElementTypeOrSelf(op.getType());
    Type operand =
        atom.aType == "f16" ? Type(VectorType::get(2, builder.getF16Type())) : builder.getI32Type();
    SmallVector<Value> registers;
    appendRegisters(registers, op.getA(), operand);
    appendRegisters(registers, op.getB(), operand);
    appendRegisters(registers, op.getC(), sum);
    StringRef types = atom.aType == "f16" ? "f32.f32" : atom.aType == "i8" ? "s8" : atom.aType;
    std::string name = llvm::formatv("llvm.nvvm.mma.m16n8k{}.row.col.{}", atom.shape.k(), types);
    return fromStruct(callIntrinsic(name, structOf(sum, 4), registers), op.getType());
  }

  std::pair<Value, Value> exchange(Value bits, int64_t distance) override {
    return {bits, callIntrinsic("llvm.nvvm.shfl.sync.bfly.i32", bits.getType(),
                                {i32(-1), bits, i32(distance), i32(31)})};
  }

  Value anyLane(Value condition) override {
    return callIntrinsic("llvm.nvvm.vote.any.sync", condition.getType(), {i32(-1), condition});
  }

  Value firstLane(Value value) override {
    return callIntrinsic("llvm.nvvm.shfl.sync.idx.i32", value.getType(),
                         {i32(-1), value, i32(0), i32(31)});
  }

  void ldsBarrier() override { gpu::BarrierOp::create(builder); }
  void waitForCopies(rock::AsyncWaitOp op) override {
    NVVM::CpAsyncWaitGroupOp::create(builder, op.getCopies());
  }
  void annotateAtomic(LLVM::AtomicRMWOp atomic) override { atomic.setSyncscope("device"); }

  /// Static shared memory ends at 48 KiB, so all of it is asked for at launch.
  LLVM::GlobalOp declareLds(int64_t) override {
    return LLVM::GlobalOp::create(builder, LLVM::LLVMArrayType::get(builder.getI8Type(), 0), false,
                                  LLVM::Linkage::External, "rock_lds", Attribute(), 1024,
                                  ldsAddressSpace);
  }
};

class NvidiaBackend : public VendorBackend {
  StringRef dataLayout() const override {
    static const std::string layout = llvm::Triple("nvptx64-nvidia-cuda").computeDataLayout();
    return layout;
  }

  void configureTypes(LLVMTypeConverter &types) const override {
    configureGpuToNVVMTypeConverter(types);
  }

  std::unique_ptr<Emitter> makeEmitter(gpu::GPUModuleOp module, const Chip &chip,
                                       const LLVMTypeConverter &types) const override {
    return std::make_unique<NvidiaEmitter>(module, chip, types);
  }

  void addPatterns(const Chip &, LLVMTypeConverter &types, RewritePatternSet &patterns,
                   ConversionTarget &target) const override {
    populateGpuToNVVMConversionPatterns(types, patterns, /*benefit=*/0);
    target.addLegalDialect<NVVM::NVVMDialect>();
  }

  Attribute makeTargetAttr(MLIRContext *context, const Target &target,
                           unsigned optLevel) const override {
    auto [processor, features] = selectProcessor(target);
    return NVVM::NVVMTargetAttr::get(context, int(optLevel), target.triple, processor, features);
  }

  std::pair<std::string, std::string> selectProcessor(const Target &target) const override {
    [[maybe_unused]] static bool initialized = [] {
      LLVMInitializeNVPTXTargetInfo();
      LLVMInitializeNVPTXTarget();
      LLVMInitializeNVPTXTargetMC();
      LLVMInitializeNVPTXAsmPrinter();
      return true;
    }();
    return {target.chip->name.str() + "a", "+ptx85"};
  }

  Result<std::string> prepare(llvm::Function &kernel, int64_t, int64_t) const override {
    for (llvm::Function &function : *kernel.getParent())
      if (function.isDeclaration() && !function.isIntrinsic())
        return fail("the kernel needs ", function.getName().str(), " from NVIDIA's device library");
    return std::string();
  }

  bool loadsAssembly() const override { return true; }
};

} // namespace

const VendorBackend &rocmlir::getNvidiaBackend() {
  static const auto *backend = new NvidiaBackend;
  return *backend;
}

void rocmlir::registerNvidiaDialects(DialectRegistry &registry) {
  registry.insert<NVVM::NVVMDialect>();
  registerNVVMDialectTranslation(registry);
  NVVM::registerNVVMTargetInterfaceExternalModels(registry);
}
