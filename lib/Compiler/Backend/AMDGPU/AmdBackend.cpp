#include "lib/Compiler/Backend/Vendor.h"

#include "CodeObject.h"
#include "Conversions.h"
#include "Workarounds.h"

#include "lib/Compiler/Common/KernelInfo.h"
#include "lib/Compiler/Common/Views.h"

#include "mlir/AsmParser/AsmParser.h"
#include "mlir/Conversion/AMDGPUToROCDL/AMDGPUToROCDL.h"
#include "mlir/Conversion/GPUToROCDL/GPUToROCDLPass.h"
#include "mlir/Dialect/AMDGPU/IR/AMDGPUDialect.h"
#include "mlir/Dialect/AMDGPU/Utils/Chipset.h"
#include "mlir/Dialect/LLVMIR/ROCDLDialect.h"
#include "mlir/Target/LLVM/ROCDL/Target.h"
#include "mlir/Target/LLVMIR/Dialect/ROCDL/ROCDLToLLVMIRTranslation.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/TargetSelect.h"

using namespace mlir;
using namespace rocmlir;

namespace {

/// Buffers never have more records than this, so an access at this offset is dropped or gives 0.
constexpr int64_t outOfRange = int64_t(1) << 31;
constexpr int64_t immediateLimit = 4096;

class AmdEmitter : public Emitter {
public:
  AmdEmitter(gpu::GPUModuleOp module, const Chip &chip, const LLVMTypeConverter &types)
      : Emitter(module, chip, types) {
    auto domain =
        LLVM::AliasScopeDomainAttr::get(module.getContext(), builder.getStringAttr("lds"), nullptr);
    copyScope = builder.getArrayAttr(LLVM::AliasScopeAttr::get(
        module.getContext(), builder.getStringAttr("copies"), domain, nullptr));
    accessScope = builder.getArrayAttr(LLVM::AliasScopeAttr::get(
        module.getContext(), builder.getStringAttr("accesses"), domain, nullptr));
  }

  Value exp2(Value x) override { return ROCDL::ROCDLExp2::create(builder, x.getType(), x); }
  Value log2(Value x) override { return LLVM::Log2Op::create(builder, x); }
  Value reciprocal(Value x) override { return ROCDL::ROCDLRcp::create(builder, x.getType(), x); }

private:
  struct BufferAddress {
    Value resource, laneOffset, uniformOffset;
  };

  /// A descriptor covers 2 GiB at most, so in larger buffers it moves with the uniform offset.
  template <typename Op>
  BufferAddress addressOf(Op op, bool laneTakesUniform) {
    Value base = basePointer(op.getMemory()), lane = op.getLane(), uniform = op.getUniform();
    int64_t records = std::min(rock::getSizeInBytes(op.getMemory().getType()), outOfRange);
    if (uniform.getType().isInteger(64))
      base = offsetPointer(base, std::exchange(uniform, i32(0)));
    if (laneTakesUniform)
      lane = add(lane, std::exchange(uniform, i32(0)));
    if (op.getValid())
      lane = arith::SelectOp::create(builder, op.getValid(), lane, i32(outOfRange));
    constexpr int64_t resourceAddressSpace = 8, dwordFormat = 0x27000;
    Value resource = ROCDL::MakeBufferRsrcOp::create(
        builder, LLVM::LLVMPointerType::get(builder.getContext(), resourceAddressSpace), base,
        makeInteger(builder, builder.getI16Type(), 0),
        makeInteger(builder, builder.getI64Type(), records), i32(dwordFormat));
    return {resource, lane, uniform};
  }

  Value add(Value a, Value b) { return builder.createOrFold<arith::AddIOp>(a, b); }

  Value load(rock::GlobalLoadOp op) override {
    if (op.getLane().getType().isInteger(64))
      return Emitter::load(op);
    BufferAddress at = addressOf(op, false);
    int64_t immediate = op.getConstant() % immediateLimit;
    Value dwords = ROCDL::RawPtrBufferLoadOp::create(
        builder, dwordsFor(op.getType()), at.resource, add(at.laneOffset, i32(immediate)),
        add(at.uniformOffset, i32(op.getConstant() - immediate)), i32(0), nullptr, nullptr,
        nullptr);
    return bitcast(dwords, op.getType());
  }

  void store(rock::GlobalStoreOp op) override {
    if (op.getLane().getType().isInteger(64) || op.getMethod() != rock::StoreMethod::Set)
      return Emitter::store(op);
    // With a register as scalar offset a wide store needs a wait state that LLVM 22 leaves out.
    BufferAddress at = addressOf(op, true);
    ROCDL::RawPtrBufferStoreOp::create(
        builder, bitcast(op.getValue(), dwordsFor(op.getValue().getType())), at.resource,
        add(at.laneOffset, i32(op.getConstant())), i32(0), i32(0), nullptr, nullptr, nullptr);
  }

  void loadToLds(rock::GlobalLoadToLdsOp op) override {
    // An immediate offset would move the LDS address too.
    BufferAddress at = addressOf(op, false);
    ROCDL::RawPtrBufferLoadLdsOp::create(
        builder, at.resource, offsetPointer(basePointer(op.getBuffer()), op.getWaveOffset()),
        i32(op.getBytes()), at.laneOffset, add(at.uniformOffset, i32(op.getConstant())), i32(0),
        i32(0), copyScope, accessScope, nullptr);
  }

  /// Our waits order the copies. Unless told that they alias nothing, LLVM drains them all before
  /// each LDS access.
  void annotateLdsAccess(Operation *access) override {
    auto aliasing = cast<LLVM::AliasAnalysisOpInterface>(access);
    aliasing.setAliasScopes(accessScope);
    aliasing.setNoAliasScopes(copyScope);
  }

  Value matrixRead(StringRef, Type type, Value pointer) override {
    auto read =
        ROCDL::ds_read_tr16_b64::create(builder, withElement(type, builder.getI16Type()), pointer);
    annotateLdsAccess(read);
    return bitcast(read, type);
  }

  Value mma(rock::MmaOp op, const MmaAtom &atom) override {
    if (!op.getScales().empty())
      return scaledMma(op);
    // Small floats travel as bytes, and their type picks the instruction.
    auto typed = [&](Value bytes, StringRef name) -> Value {
      if (!name.starts_with("f8"))
        return bytes;
      return vector::BitCastOp::create(
          builder,
          cast<VectorType>(withElement(bytes.getType(), parseType(name, builder.getContext()))),
          bytes);
    };
    return amdgpu::MFMAOp::create(builder, op.getType(), atom.shape.m(), atom.shape.n(),
                                  atom.shape.k(), 1, typed(op.getB(), atom.bType),
                                  typed(op.getA(), atom.aType), op.getC());
  }

  /// The place of `byte` in a dword that holds it: the one that it came in, if there is one.
  std::pair<int64_t, Value> findInDword(Value byte) {
    Value word = byte;
    int64_t place = 0;
    if (auto elements = byte.getDefiningOp<vector::ToElementsOp>();
        elements && llvm::is_contained({2u, 4u}, elements.getNumResults())) {
      word = bitcast(elements.getSource(), dwordsFor(elements.getSource().getType()));
      place = cast<OpResult>(byte).getResultNumber();
    }
    if (int64_t count = 32 / word.getType().getIntOrFloatBitWidth(); count > 1) {
      // Clearing the other bytes would cost an instruction.
      Value words = LLVM::UndefOp::create(builder, VectorType::get(count, word.getType()));
      word = LLVM::InsertElementOp::create(builder, words, word, i32(0));
    }
    return {place, bitcast(word, builder.getI32Type())};
  }

  Value scaledMma(rock::MmaOp op) {
    constexpr int64_t fp4Format = 4;
    auto dwords = [&](Value bytes) { return bitcast(bytes, dwordsFor(bytes.getType())); };
    auto [byteOfA, scalesOfA] = findInDword(op.getScales()[0]);
    auto [byteOfB, scalesOfB] = findInDword(op.getScales()[1]);
    return callIntrinsic("llvm.amdgcn.mfma.scale.f32.16x16x128.f8f6f4", op.getType(),
                         {dwords(op.getB()), dwords(op.getA()), op.getC(), i32(fp4Format),
                          i32(fp4Format), i32(byteOfB), scalesOfB, i32(byteOfA), scalesOfA});
  }

  FailureOr<Value> replace(Operation *op) override {
    if (auto read = dyn_cast<rock::LaneReadOp>(op))
      return readLane(read.getValue(), read.getLane());
    if (auto swap = dyn_cast<rock::LaneSwapOp>(op); swap && chip.swapsLaneRows) {
      auto [low, high] = swapLaneRows(swap.getLow(), swap.getHigh(), swap.getDistance());
      swap->replaceAllUsesWith(ValueRange{low, high});
      return Value();
    }
    if (isa<rock::WorkitemIdOp>(op) && op->hasAttr(anewAttrName))
      return findThreadIdAnew(op);
    return Emitter::replace(op);
  }

  /// The wave's first thread waits in a scalar register, and the lanes count themselves.
  Value findThreadIdAnew(Operation *op) {
    Type type = builder.getI32Type();
    builder.setInsertionPointToStart(&op->getParentOfType<FunctionOpInterface>().front());
    Value first = firstLane(
        convertElements(builder, gpu::ThreadIdOp::create(builder, gpu::Dimension::x), type));
    builder.setInsertionPoint(op);
    Value zero = i32(0);
    // Empty assembly keeps LLVM from moving all that follows out of the loop again.
    if (op->getParentOp()->hasAttr(rock::interludeAttrName))
      zero = LLVM::InlineAsmOp::create(builder, type, zero, "", "=s,0", true, false,
                                       LLVM::TailCallKind::None, nullptr, nullptr)
                 .getResult(0);
    Value lane = callIntrinsic("llvm.amdgcn.mbcnt.lo", type, {i32(-1), zero});
    lane = callIntrinsic("llvm.amdgcn.mbcnt.hi", type, {i32(-1), lane});
    constexpr int64_t laneBits = 63, waveBits = 1023 & ~laneBits;
    Value id = arith::OrIOp::create(builder, arith::AndIOp::create(builder, first, i32(waveBits)),
                                    arith::AndIOp::create(builder, lane, i32(laneBits)));
    return arith::IndexCastUIOp::create(builder, builder.getIndexType(), id);
  }

  Value readLane(Value bits, Value lane) {
    return ROCDL::DsBpermuteOp::create(builder, bits.getType(),
                                       arith::MulIOp::create(builder, lane, i32(4)), bits);
  }

  std::pair<Value, Value> swapLaneRows(Value low, Value high, int64_t distance) {
    Type pair =
        LLVM::LLVMStructType::getLiteral(builder.getContext(), {low.getType(), low.getType()});
    Value both =
        distance == 16
            ? Value(ROCDL::Permlane16SwapOp::create(builder, pair, low, high, false, false))
            : ROCDL::Permlane32SwapOp::create(builder, pair, low, high, false, false);
    return {LLVM::ExtractValueOp::create(builder, both, 0),
            LLVM::ExtractValueOp::create(builder, both, 1)};
  }

  Value expectFalse(Value condition) override {
    return LLVM::ExpectOp::create(builder, condition, makeInteger(builder, condition.getType(), 0));
  }

  std::pair<Value, Value> exchange(Value bits, int64_t distance) override {
    Type type = builder.getI32Type();
    if (distance >= 16 && chip.swapsLaneRows) {
      return swapLaneRows(bits, bits, distance);
    }
    if (distance == 32) {
      Value thread =
          convertElements(builder, gpu::ThreadIdOp::create(builder, gpu::Dimension::x), type);
      Value partner =
          arith::XOrIOp::create(builder, arith::AndIOp::create(builder, thread, i32(63)), i32(32));
      return {bits, readLane(bits, partner)};
    }
    // quad_perm:[1,0,3,2], quad_perm:[2,3,0,1] and row_ror:8.
    if (int control = distance == 1 ? 0xB1 : distance == 2 ? 0x4E : distance == 8 ? 0x128 : 0)
      return {bits, ROCDL::DPPUpdateOp::create(builder, type, bits, bits, control, 0xF, 0xF, true)};
    return {bits, ROCDL::DsSwizzleOp::create(builder, type, bits, i32(distance << 10 | 0x1F))};
  }

  Value anyLane(Value condition) override {
    Type mask = builder.getI64Type();
    return arith::CmpIOp::create(builder, arith::CmpIPredicate::ne,
                                 ROCDL::BallotOp::create(builder, mask, condition),
                                 makeInteger(builder, mask, 0));
  }

  Value firstLane(Value value) override {
    return ROCDL::ReadfirstlaneOp::create(builder, value.getType(), value);
  }

  /// The fences of amdgpu.lds_barrier would also drain the copies that are meant to stay in flight.
  void ldsBarrier() override {
    // To LLVM's machine passes s_barrier touches no memory, so they would sink reads past it.
    LLVM::InlineAsmOp::create(builder, Type(), ValueRange(), "", "~{memory}", true, false,
                              LLVM::TailCallKind::None, nullptr, nullptr);
    amdgpu::MemoryCounterWaitOp::create(builder, nullptr, nullptr,
                                        /*ds=*/builder.getI32IntegerAttr(0), nullptr, nullptr);
    ROCDL::SBarrierOp::create(builder);
  }

  void waitForCopies(rock::AsyncWaitOp op) override {
    // 63 would mean no wait at all. Waiting for more is the safe side.
    constexpr uint32_t largestCount = 62;
    amdgpu::MemoryCounterWaitOp::create(
        builder, /*load=*/builder.getI32IntegerAttr(std::min(op.getInstructions(), largestCount)),
        nullptr, nullptr, nullptr, nullptr);
  }

  /// Left to itself LLVM would keep a register for every access above 64 KiB.
  Value absorbFarOffset(Value offset, int64_t &constant) override {
    constexpr int64_t reach = 1 << 16;
    int64_t far = constant / reach * reach;
    if (!far || matchPattern(offset, m_Constant()))
      return offset;
    constant -= far;
    Value &moved = farOffsets[{offset, far}];
    if (!moved) {
      OpBuilder::InsertionGuard guard(builder);
      builder.setInsertionPointAfterValue(offset);
      // Empty assembly keeps LLVM from taking the sum apart again.
      moved =
          LLVM::InlineAsmOp::create(builder, offset.getType(), add(offset, i32(far)), "", "=v,0",
                                    false, false, LLVM::TailCallKind::None, nullptr, nullptr)
              .getResult(0);
    }
    return moved;
  }

  void endThread() override {
    LLVM::CallIntrinsicOp::create(builder, builder.getStringAttr("llvm.amdgcn.endpgm"),
                                  ValueRange());
  }

  void orderFence() override { ROCDL::SchedBarrier::create(builder, 0); }

  void pin(Value value) override {
    LLVM::InlineAsmOp::create(builder, Type(), value, "", "v", true, false,
                              LLVM::TailCallKind::None, nullptr, nullptr);
  }

  void selectConversions() override { selectAmdConversions(module, chip); }

  void setPriority(int64_t level) override { ROCDL::SetPrioOp::create(builder, level); }

  void waitForLoads(rock::LoadWaitOp op) override {
    amdgpu::MemoryCounterWaitOp::create(builder, op.getGlobalAttr(), nullptr, op.getLdsAttr(),
                                        nullptr, nullptr);
  }

  void annotateAtomic(LLVM::AtomicRMWOp atomic) override {
    atomic.setSyncscope("agent");
    for (StringRef promise :
         {"rocdl.no_fine_grained_memory", "rocdl.no_remote_memory", "rocdl.ignore_denormal_mode"})
      atomic->setAttr(promise, builder.getUnitAttr());
  }

  LLVM::GlobalOp declareLds(int64_t bytes) override {
    return LLVM::GlobalOp::create(builder, LLVM::LLVMArrayType::get(builder.getI8Type(), bytes),
                                  false, LLVM::Linkage::Internal, "rock.lds", Attribute(), 1024,
                                  ldsAddressSpace);
  }

  ArrayAttr copyScope, accessScope;
  DenseMap<std::pair<Value, int64_t>, Value> farOffsets;
};

class AmdBackend : public VendorBackend {

  StringRef dataLayout() const override {
    static const std::string layout = llvm::Triple("amdgcn-amd-amdhsa").computeDataLayout();
    return layout;
  }

  void configureTypes(LLVMTypeConverter &types) const override {
    amdgpu::populateCommonGPUTypeAndAttributeConversions(types);
  }

  std::unique_ptr<Emitter> makeEmitter(gpu::GPUModuleOp module, const Chip &chip,
                                       const LLVMTypeConverter &types) const override {
    return std::make_unique<AmdEmitter>(module, chip, types);
  }

  void addPatterns(const Chip &chip, LLVMTypeConverter &types, RewritePatternSet &patterns,
                   ConversionTarget &target) const override {
    amdgpu::Chipset chipset = *amdgpu::Chipset::parse(chip.name);
    populateAMDGPUToROCDLConversionPatterns(types, patterns, chipset);
    populateGpuToROCDLConversionPatterns(types, patterns, gpu::amd::Runtime::HIP, chipset);
    configureGpuToROCDLConversionLegality(target);
    target.addLegalOp<LLVM::FFloorOp, LLVM::FCeilOp, LLVM::Log2Op>();
  }

  Attribute makeTargetAttr(MLIRContext *context, const Target &target,
                           unsigned optLevel) const override {
    return ROCDL::ROCDLTargetAttr::get(context, int(optLevel), target.triple, target.chip->name,
                                       target.llvmFeatures(), "500");
  }

  std::pair<std::string, std::string> selectProcessor(const Target &target) const override {
    [[maybe_unused]] static bool initialized = [] {
      LLVMInitializeAMDGPUTargetInfo();
      LLVMInitializeAMDGPUTarget();
      LLVMInitializeAMDGPUTargetMC();
      LLVMInitializeAMDGPUAsmPrinter();
      LLVMInitializeAMDGPUAsmParser();
      return true;
    }();
    return {target.chip->name.str(), withoutFaultyFeatures(target)};
  }

  Result<std::string> prepare(llvm::Function &kernel, int64_t threads,
                              int64_t wavesPerSimd) const override {
    kernel.addFnAttr("amdgpu-flat-work-group-size", llvm::formatv("{0},{0}", threads).str());
    // Version 5 loads on all of ROCm 6 and 7; LLVM's default, 6, only from 6.3 on.
    kernel.getParent()->addModuleFlag(llvm::Module::Error, "amdhsa_code_object_version", 500);
    kernel.addFnAttr("amdgpu-waves-per-eu", std::to_string(wavesPerSimd));
    if (Status linked = linkDeviceLibrary(*kernel.getParent()); !linked)
      return linked.failure();
    return std::string(",amdgpu-attributor");
  }

  void finish(llvm::Function &kernel, int matrixCycles) const override {
    keepVectorPhisWhole(kernel);
    keepSignsConverted(kernel);
    // The longest hazard of an MFMA lasts for its passes, of four cycles each, and four more.
    if (matrixCycles)
      padBranchesAfterMfmas(kernel, matrixCycles / 4 + 4);
  }

  std::unique_ptr<llvm::legacy::PassManager> makeCodeGenPasses() const override {
    return makeAmendedPasses();
  }

  bool loadsAssembly() const override { return false; }

  Result<std::string> link(std::string object, KernelResources &resources) const override {
    std::tie(resources.registers, resources.spills) = countRegistersAndSpills(object);
    return linkCodeObject(object);
  }
};

} // namespace

const VendorBackend &rocmlir::getAmdBackend() {
  static const auto *backend = new AmdBackend;
  return *backend;
}

void rocmlir::registerAmdDialects(DialectRegistry &registry) {
  registry.insert<amdgpu::AMDGPUDialect, ROCDL::ROCDLDialect>();
  registerROCDLDialectTranslation(registry);
  ROCDL::registerROCDLTargetInterfaceExternalModels(registry);
}
