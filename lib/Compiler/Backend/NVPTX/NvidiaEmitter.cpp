// The thread ops as Hopper's instructions: mma.sync, wgmma, ldmatrix and cp.async.

#include "Nvidia.h"
#include "RoleEmitter.h"

#include "lib/Compiler/Common/Views.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

using namespace mlir;
using namespace rocmlir;

namespace {

StringRef spellType(StringRef type) {
  return StringSwitch<StringRef>(type)
      .Case("i8", "s8")
      .Case("i32", "s32")
      .Case("f8E4M3FN", "e4m3")
      .Case("f8E5M2", "e5m2")
      .Default(type);
}

class NvidiaEmitter : public RoleEmitter {
public:
  using RoleEmitter::RoleEmitter;

  LogicalResult run() override {
    module.walk([&](rock::LdsMatrixOp) { productsReadLds = true; });
    return failed(expandLibraryMath(module)) ? failure() : RoleEmitter::run();
  }

  Value exp2(Value x) override { return callIntrinsic("llvm.nvvm.ex2.approx.ftz", x.getType(), x); }
  Value log2(Value x) override { return callIntrinsic("llvm.nvvm.lg2.approx.f", x.getType(), x); }
  Value reciprocal(Value x) override {
    return callIntrinsic("llvm.nvvm.rcp.approx.ftz.f", x.getType(), x);
  }
  Value inverseRoot(Value x) override {
    return callIntrinsic("llvm.nvvm.rsqrt.approx.f", x.getType(), x);
  }

private:
  Type structOf(Type element, int64_t count) {
    return LLVM::LLVMStructType::getLiteral(builder.getContext(),
                                            SmallVector<Type>(count, element));
  }

  /// Splits `value` into 32-bit registers of `type`.
  void appendRegisters(SmallVector<Value> &registers, Value value, Type type) {
    if (!isa<VectorType>(dwordsFor(value.getType())))
      return registers.push_back(bitcast(value, type));
    if (getElementTypeOrSelf(value) != type)
      value = bitcast(value, dwordsFor(value.getType()));
    for (Value dword : vector::ToElementsOp::create(builder, value).getResults())
      registers.push_back(bitcast(dword, type));
  }

  Value pack(ValueRange elements) {
    return vector::FromElementsOp::create(
        builder, VectorType::get(elements.size(), elements.front().getType()), elements);
  }

  Value fromStruct(Value structure, Type type) { return bitcast(pack(fieldsOf(structure)), type); }

  FailureOr<Value> replace(Operation *op) override {
    if (auto matrix = dyn_cast<rock::LdsMatrixOp>(op)) {
      auto [base, low, high] = describe(matrix);
      return bitcast(pack({arith::AddIOp::create(builder, base, i32(low)), i32(high)}),
                     builder.getI64Type());
    }
    if (isa<rock::MmaFenceOp>(op))
      NVVM::WgmmaFenceAlignedOp::create(builder);
    else if (isa<rock::MmaCommitOp>(op))
      NVVM::WgmmaGroupSyncAlignedOp::create(builder);
    else if (auto wait = dyn_cast<rock::MmaWaitOp>(op))
      waitForProducts(wait);
    else
      return RoleEmitter::replace(op);
    return Value();
  }

  /// `{$first, ...}` up to `end`.
  static std::string listOperands(int64_t first, int64_t end) {
    auto name = [](int64_t i) { return "$" + std::to_string(i); };
    return "{" + llvm::join(llvm::map_range(llvm::seq(first, end), name), ", ") + "}";
  }

  /// How one instruction moves all of `type`, or nothing if none can.
  std::optional<std::string> spellAccess(Type type, int64_t alignment) {
    auto dwords = dyn_cast<VectorType>(dwordsFor(type));
    int64_t bits = dwords ? 32 * dwords.getNumElements() : dwordsFor(type).getIntOrFloatBitWidth();
    if (!llvm::isPowerOf2_64(bits) || bits > 128 || alignment * 8 < bits)
      return std::nullopt;
    return dwords ? "v" + std::to_string(bits / 32) + ".b32" : "u" + std::to_string(bits);
  }

  /// Runs `text` where the last of `operands` holds. With a branch around each masked access, LLVM
  /// would move all arithmetic behind the last, and keep every loaded value until then.
  SmallVector<Value> emitPredicated(const Twine &text, ArrayRef<Type> results,
                                    SmallVector<Value> operands) {
    operands.back() = arith::ExtUIOp::create(builder, builder.getI32Type(), operands.back());
    return emitPtx("{ .reg .pred p; setp.ne.b32 p, $" +
                       Twine(results.size() + operands.size() - 1) + ", 0; @p " + text + "; }",
                   results, operands, results.size());
  }

  Value load(rock::GlobalLoadOp op) override {
    std::optional<std::string> form = spellAccess(op.getType(), op.getAlignment());
    if (!op.getValid() || !form)
      return Emitter::load(op);
    auto dwords = dyn_cast<VectorType>(dwordsFor(op.getType()));
    int64_t count = dwords ? dwords.getNumElements() : 1;
    SmallVector<Value> operands(count, i32(0));
    operands.push_back(
        globalPointer(op.getMemory(), op.getUniform(), op.getLane(), op.getConstant()));
    operands.push_back(op.getValid());
    SmallVector<Value> loaded = emitPredicated(
        "ld.global." + *form + " " + listOperands(0, count) + ", [$" + Twine(2 * count) + "]",
        SmallVector<Type>(count, builder.getI32Type()), operands);
    return bitcast(dwords ? pack(loaded)
                          : convertElements(builder, loaded[0], dwordsFor(op.getType())),
                   op.getType());
  }

  void store(rock::GlobalStoreOp op) override {
    Value value = op.getValue();
    std::optional<std::string> form = spellAccess(value.getType(), op.getAlignment());
    if (!op.getValid() || !form || op.getMethod() != rock::StoreMethod::Set)
      return Emitter::store(op);
    if (Type bits = dwordsFor(value.getType()); bits.isInteger())
      value = convertElements(builder, bitcast(value, bits), builder.getI32Type());
    SmallVector<Value> operands{
        globalPointer(op.getMemory(), op.getUniform(), op.getLane(), op.getConstant())};
    appendRegisters(operands, value, builder.getI32Type());
    std::string data = listOperands(1, std::ssize(operands));
    operands.push_back(op.getValid());
    emitPredicated("st.global." + *form + " [$0], " + data, {}, operands);
  }

  /// The matrix descriptor of the PTX ISA, whose addresses count 16 bytes. Its low word is
  /// `base` plus `low`.
  struct Descriptor {
    Value base;
    int64_t low;
    uint32_t high;
  };
  Descriptor describe(rock::LdsMatrixOp op) {
    Value address = LLVM::PtrToIntOp::create(builder, builder.getI32Type(),
                                             ldsPointer(op.getBuffer(), op.getOffset(), 0));
    uint32_t swizzleMode = 8 - llvm::Log2_64(op.getSwizzleBytes());
    return {arith::AndIOp::create(builder, arith::ShRUIOp::create(builder, address, i32(4)),
                                  i32(0x3fff)),
            int64_t(op.getConstant() / 16 + (op.getLeadingBytes() / 16 << 16)),
            uint32_t(op.getStrideBytes() / 16 | swizzleMode << 30)};
  }

  /// The values pass through the instruction, so that LLVM cannot move their uses above it.
  void waitForProducts(rock::MmaWaitOp op) {
    SmallVector<Value> registers;
    for (Value value : op.getValues())
      appendRegisters(registers, value,
                      getElementTypeOrSelf(value).isF32() ? Type(builder.getF32Type())
                                                          : builder.getI32Type());
    registers =
        emitPtx("wgmma.wait_group.sync.aligned " + Twine(op.getPending()) + ";",
                llvm::to_vector(ValueRange(registers).getTypes()), registers, registers.size());
    ArrayRef<Value> rest = registers;
    for (Value result : op.getResults()) {
      auto dwords = dyn_cast<VectorType>(dwordsFor(result.getType()));
      size_t count = dwords ? dwords.getNumElements() : 1;
      result.replaceAllUsesWith(bitcast(pack(rest.take_front(count)), result.getType()));
      rest = rest.drop_front(count);
    }
  }

  /// Inline, because upstream's op cannot take A from registers.
  Value warpGroupMma(rock::MmaOp op, const MmaAtom &atom) {
    auto sums = cast<VectorType>(op.getType());
    int64_t count = sums.getNumElements();
    bool accumulates =
        !matchPattern(op.getC(), m_AnyZeroFloat()) && !matchPattern(op.getC(), m_Zero());
    SmallVector<Value> operands;
    if (accumulates)
      appendRegisters(operands, op.getC(), sums.getElementType());
    size_t tied = operands.size();
    std::string preparation, sources, transposes;
    for (auto [name, operand] : {std::pair("a", op.getA()), {"b", op.getB()}}) {
      int64_t first = count + operands.size();
      if (auto matrix = operand.getDefiningOp<rock::LdsMatrixOp>()) {
        // Outside the instruction, LLVM would keep each descriptor of a loop in two registers.
        auto [base, low, high] = describe(matrix);
        operands.push_back(base);
        preparation += llvm::formatv(".reg .b32 {0}low; .reg .b64 {0}; add.s32 {0}low, ${1}, {2}; "
                                     "mov.b64 {0}, {{{0}low, {3}}; ",
                                     name, first, low, high);
        sources += std::string(", ") + name;
        transposes += matrix.getTransposed() ? ", 1" : ", 0";
      } else if (operand.getType().isInteger(64)) {
        operands.push_back(operand);
        sources += ", $" + std::to_string(first);
        transposes += ", 0";
      } else {
        appendRegisters(operands, operand, builder.getI32Type());
        sources += ", " + listOperands(first, count + operands.size());
      }
    }
    // Only 16-bit operands can be transposed, and only floats negated.
    bool isInteger = atom.aType == "i8", isNarrow = atom.aType.contains('8');
    std::string text =
        llvm::formatv("wgmma.mma_async.sync.aligned.m64n{}k{}.{}.{}.{} {}{}, {}{}{};", 2 * count,
                      atom.shape.k(), spellType(atom.accumulatorType), spellType(atom.aType),
                      spellType(atom.bType), listOperands(0, count), sources, int(accumulates),
                      isInteger ? "" : ", 1, 1", isNarrow ? "" : transposes);
    return pack(emitPtx("{ " + preparation + text + " }",
                        SmallVector<Type>(count, sums.getElementType()), operands, tied));
  }

  void loadToLds(rock::GlobalLoadToLdsOp op) override {
    Value thread = convertElements(builder, gpu::ThreadIdOp::create(builder, gpu::Dimension::x),
                                   builder.getI32Type());
    Value lane = arith::RemUIOp::create(builder, thread, i32(chip.waveSize));
    Value waveOffset = op.getWaveOffset();
    APInt constant(32, 0);
    if (auto sum = waveOffset.getDefiningOp<arith::AddIOp>();
        sum && matchPattern(sum.getRhs(), m_ConstantInt(&constant)))
      waveOffset = sum.getLhs();
    Value offset = arith::AddIOp::create(
        builder, arith::MulIOp::create(builder, lane, i32(op.getBytes())), waveOffset);
    // With the constants in the instruction, the copies of a tile share their address registers.
    auto buffer = op.getBuffer().getDefiningOp<rock::AllocOp>();
    int64_t start = buffer ? int64_t(*buffer.getOffset()) : 0;
    int64_t near = llvm::isInt<24>(op.getConstant()) ? int64_t(op.getConstant()) : 0;
    SmallVector<Value> operands{
        LLVM::PtrToIntOp::create(builder, builder.getI32Type(),
                                 ldsPointer(op.getBuffer(), offset, -start)),
        globalPointer(op.getMemory(), op.getUniform(), op.getLane(), op.getConstant() - near)};
    // A copy that reads no bytes fills its place with zeros.
    if (op.getValid())
      operands.push_back(
          arith::SelectOp::create(builder, op.getValid(), i32(op.getBytes()), i32(0)));
    emitPtx(llvm::formatv("cp.async.{}.shared.global [$0+{}], [$1+{}], {}{};",
                          op.getBytes() == 16 ? "cg" : "ca", start + constant.getSExtValue(), near,
                          op.getBytes(), op.getValid() ? ", $2" : "")
                .str(),
            {}, operands);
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
    if (atom.completion == MmaAtom::Completion::Asynchronous)
      return warpGroupMma(op, atom);
    Type sum = getElementTypeOrSelf(op.getType());
    Type operand =
        atom.aType == "f16" ? Type(VectorType::get(2, builder.getF16Type())) : builder.getI32Type();
    SmallVector<Value> registers;
    appendRegisters(registers, op.getA(), operand);
    appendRegisters(registers, op.getB(), operand);
    appendRegisters(registers, op.getC(), sum);
    std::string types = atom.aType == "f16" ? "f32.f32" : spellType(atom.aType).str();
    if (atom.aType.starts_with("f8"))
      types = llvm::formatv("f32.{}.{}.f32", types, spellType(atom.bType));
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

  void endThread() override { NVVM::Exit::create(builder); }

  Value firstLane(Value value) override {
    return callIntrinsic("llvm.nvvm.shfl.sync.idx.i32", value.getType(),
                         {i32(-1), value, i32(0), i32(31)});
  }

  void ldsBarrier() override {
    // wgmma reads LDS by a path of its own, which a barrier alone does not order.
    if (productsReadLds)
      emitPtx("fence.proxy.async.shared::cta;");
    meetWithoutCopier();
  }

  void waitForCopies(rock::AsyncWaitOp op) override {
    NVVM::CpAsyncWaitGroupOp::create(builder, op.getCopies());
  }

  void annotateAtomic(LLVM::AtomicRMWOp atomic) override {
    atomic.setSyncscope("device");
    auto pair = dyn_cast<VectorType>(atomic.getType());
    if (!pair || pair.getNumElements() != 2 || pair.getElementTypeBitWidth() != 16 ||
        atomic.getBinOp() != LLVM::AtomicBinOp::fadd)
      return;
    // LLVM would make a compare-and-swap loop of it.
    emitPtx(Twine("red.global.add.noftz.") + (pair.getElementType().isF16() ? "f16" : "bf16") +
                "x2 [$0], $1;",
            {}, {atomic.getPtr(), bitcast(atomic.getVal(), builder.getI32Type())});
    atomic.erase();
  }

  /// Static shared memory ends at 48 KiB, so all of it is asked for at launch.
  LLVM::GlobalOp declareLds(int64_t) override {
    return LLVM::GlobalOp::create(builder, LLVM::LLVMArrayType::get(builder.getI8Type(), 0), false,
                                  LLVM::Linkage::External, "$lds", Attribute(), 1024,
                                  ldsAddressSpace);
  }

  bool productsReadLds = false;
};

} // namespace

std::unique_ptr<Emitter> rocmlir::makeNvidiaEmitter(gpu::GPUModuleOp module, const Chip &chip,
                                                    const LLVMTypeConverter &types) {
  return std::make_unique<NvidiaEmitter>(module, chip, types);
}
