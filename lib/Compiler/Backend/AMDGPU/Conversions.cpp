#include "Conversions.h"

#include "lib/Compiler/Common/KernelInfo.h"
#include "lib/Compiler/Common/Views.h"
#include "mlir/Rock/ThreadOps.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/TypeSwitch.h"

#include <bit>

using namespace mlir;
using namespace rocmlir;

namespace {

constexpr int64_t eachByte = 0x01010101, highHalves = 0x07060302;

float fp4Magnitude(int pattern) {
  return APFloat(APFloat::Float4E2M1FN(), APInt(4, pattern)).convertToFloat();
}

/// Element `index` of those that lie side by side in `source`: a byte or a vector of them.
struct Packed {
  Value source;
  int64_t index;
  int bits;

  int64_t inDword() const { return index % (32 / bits); }
};

Packed locateByte(Value byte) {
  auto elements = byte.getDefiningOp<vector::ToElementsOp>();
  if (elements && elements.getNumResults() % 4 == 0)
    return {elements.getSource(), cast<OpResult>(byte).getResultNumber(), 8};
  return {byte, 0, 8};
}

bool isConstant(Value value, int64_t expected) {
  APInt constant;
  return matchPattern(value, m_ConstantInt(&constant)) && constant.getSExtValue() == expected;
}

/// `value` is an i4, or an i8 whose low half counts.
Packed locateNibble(Value value) {
  if (auto narrowing = value.getDefiningOp<arith::TruncIOp>();
      narrowing && value.getType().isInteger(4) && narrowing.getIn().getType().isInteger(8))
    value = narrowing.getIn();
  if (auto mask = value.getDefiningOp<arith::AndIOp>(); mask && isConstant(mask.getRhs(), 15))
    value = mask.getLhs();
  auto shift = value.getDefiningOp<arith::ShRUIOp>();
  bool isHigh = shift && value.getType().isInteger(8) && isConstant(shift.getRhs(), 4);
  Packed byte = locateByte(isHigh ? shift.getLhs() : value);
  return {byte.source, 2 * byte.index + isHigh, 4};
}

Packed locate(rock::WidenOp op) {
  return op.getFormat().getIntOrFloatBitWidth() == 4 ? locateNibble(op.getBits())
                                                     : locateByte(op.getBits());
}

/// Whether the low 16 bits of any NaN in `value` are 0, so that rounding cannot carry out of it.
bool hasShortNaNs(Value value, int depth = 4) {
  Operation *op = value.getDefiningOp();
  if (auto widen = dyn_cast_or_null<rock::WidenOp>(op))
    return isa<Float4E2M1FNType, Float8E8M0FNUType>(widen.getFormat());
  if (isa_and_nonnull<arith::ExtFOp>(op))
    return op->getOperand(0).getType().isBF16();
  if (isa_and_nonnull<arith::MulFOp, arith::AddFOp, arith::SubFOp>(op))
    return depth && llvm::all_of(op->getOperands(),
                                 [&](Value operand) { return hasShortNaNs(operand, depth - 1); });
  return isa_and_nonnull<arith::UIToFPOp, arith::SIToFPOp>(op);
}

class Selector {
public:
  Selector(Operation *op, const Chip &chip, Value &hiddenOne)
      : b(op->getLoc(), op), chip(chip), hiddenOne(hiddenOne) {}

  /// Null if the op is to be left alone.
  Value select(Operation *op) {
    return llvm::TypeSwitch<Operation *, Value>(op)
        .Case([&](arith::TruncFOp rounding) { return roundPair(rounding); })
        .Case([&](rock::WidenOp known) { return widen(known); })
        .Case([&](arith::SubFOp difference) {
          Operation *zero = difference.getRhs().getDefiningOp();
          return convertsNibble(zero) ? convertNibble(difference.getLhs().getDefiningOp(), zero)
                                      : Value();
        })
        .Case<arith::UIToFPOp, arith::SIToFPOp>([&](auto) { return convertNibble(op, nullptr); })
        .Case([&](vector::FromElementsOp known) { return gatherBytes(known); })
        .Default(Value());
  }

private:
  Value i32(int64_t value) { return makeInteger(b, b.getI32Type(), int32_t(value)); }
  template <typename Op>
  Value with(Value left, int64_t right) {
    return Op::create(b, left, i32(right));
  }
  Value call(const Twine &name, Type type, ValueRange operands) {
    return LLVM::CallIntrinsicOp::create(b, type, b.getStringAttr("llvm.amdgcn." + name), operands)
        .getResult(0);
  }

  /// Each byte of `selectors` picks one of the eight bytes of `high` and `low`.
  Value permute(Value high, Value low, Value selectors) {
    return call("perm", b.getI32Type(), {high, low, selectors});
  }

  Value dwordOf(const Packed &packed) {
    auto bytes = dyn_cast<VectorType>(packed.source.getType());
    if (!bytes)
      return arith::ExtUIOp::create(b, b.getI32Type(), packed.source);
    Value dwords = LLVM::BitcastOp::create(
        b, VectorType::get(bytes.getNumElements() / 4, b.getI32Type()), packed.source);
    return LLVM::ExtractElementOp::create(b, dwords, i32(packed.index * packed.bits / 32));
  }

  /// Bytes of different vectors, as a transposition brings them together. LLVM would move each on
  /// its own. Here the neighbouring dwords share the first two of their three steps.
  Value gatherBytes(vector::FromElementsOp op) {
    if (!op.getType().getElementType().isInteger(8) || op.getNumOperands() % 4)
      return {};
    auto bytes = llvm::map_to_vector(op.getElements(), locateByte);
    if (bytes[0].source == bytes[1].source ||
        !llvm::all_of(bytes, [](Packed byte) { return isa<VectorType>(byte.source.getType()); }))
      return {};
    auto interleave = [&](const Packed &low, const Packed &high) {
      int64_t even = (low.inDword() & 2) | (4 + (high.inDword() & 2)) << 8;
      return permute(dwordOf(high), dwordOf(low), i32(even | (even + 0x101) << 16));
    };
    SmallVector<Value> dwords;
    for (ArrayRef<Packed> rest = bytes; !rest.empty(); rest = rest.drop_front(4)) {
      int64_t selectors = 0;
      for (int place = 0; place < 4; ++place)
        selectors |= (place / 2 * 4 + rest[place].index % 2 * 2 + place % 2) << 8 * place;
      Value low = interleave(rest[0], rest[1]);
      dwords.push_back(permute(interleave(rest[2], rest[3]), low, i32(selectors)));
    }
    Value all =
        vector::FromElementsOp::create(b, VectorType::get(dwords.size(), b.getI32Type()), dwords);
    return LLVM::BitcastOp::create(b, op.getType(), all);
  }

  bool isNative(rock::WidenOp op) const {
    return op && llvm::is_contained(chip.widenedTypes, spell(op.getFormat()));
  }

  /// The element of `op` and its neighbour, in `type`, times the power of two `scale` if not null.
  Value widenPair(rock::WidenOp op, Type type, Value scale) {
    Packed packed = locate(op);
    StringRef from = packed.bits == 4                            ? "fp4"
                     : spell(op.getFormat()).starts_with("f8E4") ? "fp8"
                                                                 : "bf8";
    Value pair = makeInteger(b, b.getIntegerType(packed.bits == 4 ? 32 : 1), packed.inDword() / 2);
    Type result = VectorType::get(2, type);
    if (type.isF32() && packed.bits == 8)
      return call("cvt.pk.f32." + from, result, {dwordOf(packed), pair});
    return call("cvt.scalef32.pk." + spell(type) + "." + from, result,
                {dwordOf(packed), scale ? scale : makeFloat(b, b.getF32Type(), 1), pair});
  }

  /// Looks the two high bytes of four f32 up at once, in tables of the eight magnitudes.
  Value widenFp4ByTable(rock::WidenOp op) {
    Packed packed = locate(op);
    if (!isa<VectorType>(packed.source.getType()))
      return {};
    Value nibbles = with<arith::ShRUIOp>(dwordOf(packed), packed.index % 2 * 4);
    Value magnitudes = with<arith::AndIOp>(nibbles, 7 * eachByte);
    auto lookUp = [&](int byte) {
      uint64_t table = 0;
      for (int pattern = 0; pattern < 8; ++pattern)
        table |= uint64_t(std::bit_cast<uint32_t>(fp4Magnitude(pattern)) >> 8 * byte & 0xFF)
                 << 8 * pattern;
      return permute(i32(int64_t(table >> 32)), i32(int64_t(table)), magnitudes);
    };
    Value signs = with<arith::AndIOp>(with<arith::ShLIOp>(nibbles, 4), 0x80 * eachByte);
    constexpr int64_t twoZeroBytes = 0x0C0C;
    int64_t byte = packed.inDword() / 2;
    return arith::BitcastOp::create(b, b.getF32Type(),
                                    permute(arith::OrIOp::create(b, lookUp(3), signs), lookUp(2),
                                            i32((4 + byte) << 24 | byte << 16 | twoZeroBytes)));
  }

  Value widen(rock::WidenOp op) {
    if (!isNative(op))
      return isa<Float4E2M1FNType>(op.getFormat()) ? widenFp4ByTable(op) : Value();
    return LLVM::ExtractElementOp::create(b, widenPair(op, b.getF32Type(), {}),
                                          i32(locate(op).index % 2));
  }

  /// An E8M0 times 2^bias.
  struct Scale {
    Value value, bits;
    int bias = 0;
  };

  /// Splits `value` into a small float and the scale that multiplies it, if there is one.
  static std::pair<rock::WidenOp, Scale> splitScale(Value value) {
    if (auto product = value.getDefiningOp<arith::MulFOp>()) {
      Value scale = product.getRhs();
      APFloat factor(1.0f);
      if (auto biased = scale.getDefiningOp<arith::MulFOp>();
          biased && matchPattern(biased.getRhs(), m_ConstantFloat(&factor)))
        scale = biased.getLhs();
      if (auto byte = scale.getDefiningOp<rock::WidenOp>();
          byte && isa<Float8E8M0FNUType>(byte.getFormat()) && factor.getExactLog2() >= 0)
        return {product.getLhs().getDefiningOp<rock::WidenOp>(),
                {product.getRhs(), byte.getBits(), factor.getExactLog2()}};
    }
    return {value.getDefiningOp<rock::WidenOp>(), {}};
  }

  /// Under the least scale, bf16 has room for the bits of an fp4, and with a bias for finer ones.
  static bool isExactInBf16(Value value) {
    auto [small, scale] = splitScale(value);
    if (!small || !scale.value)
      return bool(small);
    APFloat least = APFloat::getSmallest(cast<FloatType>(small.getFormat()).getFloatSemantics());
    return std::ldexp(least.convertToDouble(), scale.bias) >= fp4Magnitude(1);
  }

  /// The fp4 at `packed` and its neighbour as bf16. The eight magnitudes are scaled once for their
  /// block, and both bytes of four elements are then looked up at a time.
  Value widenFp4PairByTable(const Packed &packed, Value scale) {
    SmallVector<Value> scaled, halves;
    for (int pattern = 0; pattern < 8; ++pattern) {
      Value value = makeFloat(b, b.getF32Type(), fp4Magnitude(pattern));
      value = scale ? arith::MulFOp::create(b, value, scale) : value;
      scaled.push_back(arith::BitcastOp::create(b, b.getI32Type(), value));
    }
    constexpr int64_t thirdThenFourthBytes = 0x07030602, lowHalves = 0x05040100;
    for (int pair = 0; pair < 4; ++pair)
      halves.push_back(permute(scaled[2 * pair + 1], scaled[2 * pair], i32(thirdThenFourthBytes)));
    auto interleave = [&](Value odd, Value even, int64_t half) {
      return permute(odd, even, i32(0x05010400 + 2 * half * eachByte));
    };
    Value dword = dwordOf(packed);
    Value nibbles = interleave(with<arith::ShRUIOp>(dword, 4), dword, packed.inDword() / 4);
    Value magnitudes = with<arith::AndIOp>(nibbles, 7 * eachByte);
    auto lookUp = [&](int64_t selectors) {
      return permute(permute(halves[3], halves[2], i32(selectors)),
                     permute(halves[1], halves[0], i32(selectors)), magnitudes);
    };
    Value signs = with<arith::AndIOp>(with<arith::ShLIOp>(nibbles, 4), 0x80 * eachByte);
    Value high = arith::OrIOp::create(b, lookUp(highHalves), signs);
    return LLVM::BitcastOp::create(b, VectorType::get(2, b.getBF16Type()),
                                   interleave(high, lookUp(lowHalves), packed.inDword() / 2 % 2));
  }

  Value widenAndRound(Value first, Value second) {
    auto [low, scale] = splitScale(first);
    auto [high, highScale] = splitScale(second);
    if (!low || !high || low.getFormat() != high.getFormat() || scale.value != highScale.value)
      return {};
    Packed one = locate(low), other = locate(high);
    if (one.source != other.source || one.index % 2 || other.index != one.index + 1)
      return {};
    if (!chip.widensWithScale || !isNative(low))
      return isa<Float4E2M1FNType>(low.getFormat()) && isa<VectorType>(one.source.getType())
                 ? widenFp4PairByTable(one, scale.value)
                 : Value();
    // The instruction reads only the exponent of its scale, and as an E8M0.
    Value exponent;
    if (scale.value) {
      exponent = arith::ExtUIOp::create(b, b.getI32Type(), scale.bits);
      if (scale.bias)
        exponent = with<arith::MinUIOp>(with<arith::AddIOp>(exponent, scale.bias), 0xFF);
      exponent = arith::BitcastOp::create(b, b.getF32Type(), with<arith::ShLIOp>(exponent, 23));
    }
    return widenPair(low, b.getBF16Type(), exponent);
  }

  /// A multiply-add can round into either half of a register, which saves packing them. LLVM takes
  /// that form only if it cannot see that the factor is 1, and loses the sign of a zero.
  Value roundToF16(ValueRange pair) {
    if (!hiddenOne) {
      OpBuilder::InsertionGuard guard(b);
      b.setInsertionPointToStart(
          &b.getBlock()->getParent()->getParentOfType<FunctionOpInterface>().front());
      hiddenOne =
          LLVM::InlineAsmOp::create(b, b.getF32Type(), makeFloat(b, b.getF32Type(), 1), "", "=s,0",
                                    false, false, LLVM::TailCallKind::None, nullptr, nullptr)
              .getResult(0);
    }
    Value both = LLVM::UndefOp::create(b, VectorType::get(2, b.getF16Type()));
    for (auto [half, value] : llvm::enumerate(pair)) {
      Value same = LLVM::FMAOp::create(b, value, hiddenOne, makeFloat(b, b.getF32Type(), -0.0));
      both = LLVM::InsertElementOp::create(
          b, both, LLVM::FPTruncOp::create(b, b.getF16Type(), same), i32(int64_t(half)));
    }
    return both;
  }

  Value roundPair(arith::TruncFOp op) {
    auto pair = op.getIn().getDefiningOp<vector::FromElementsOp>();
    if (!pair || pair.getNumOperands() != 2 || !pair.getOperand(0).getType().isF32())
      return {};
    Type element = getElementTypeOrSelf(op.getType());
    auto allows = [&](arith::FastMathFlags flag) {
      return bitEnumContainsAll(op.getFastmath().value_or(arith::FastMathFlags::none), flag);
    };
    if (element.isF16() && !chip.roundsToBf16 && allows(arith::FastMathFlags::nsz))
      return roundToF16(pair.getElements());
    if (!element.isBF16())
      return {};
    if (Value widened = widenAndRound(pair.getOperand(0), pair.getOperand(1)))
      return widened;
    auto isHarmless = [&](Value x) {
      return allows(arith::FastMathFlags::nnan) || isExactInBf16(x) || hasShortNaNs(x);
    };
    if (chip.roundsToBf16 || !llvm::all_of(pair.getElements(), isHarmless))
      return {};
    // LLVM would spend three more instructions on each element, to keep NaNs.
    auto round = [&](Value value) -> Value {
      Value bits = arith::BitcastOp::create(b, b.getI32Type(), value);
      if (isExactInBf16(value))
        return bits;
      Value isOdd = with<arith::AndIOp>(with<arith::ShRUIOp>(bits, 16), 1);
      return with<arith::AddIOp>(arith::AddIOp::create(b, bits, isOdd), 0x7FFF);
    };
    Value low = round(pair.getOperand(0));
    Value both = permute(round(pair.getOperand(1)), low, i32(highHalves));
    return LLVM::BitcastOp::create(b, op.getType(), both);
  }

  static bool convertsNibble(Operation *op) {
    return isa_and_nonnull<arith::UIToFPOp, arith::SIToFPOp>(op) &&
           op->getOperand(0).getType().isInteger(4) && op->getResult(0).getType().isF32();
  }

  /// An int4 less its zero point. Four are subtracted at once, each in a byte of its own.
  Value convertNibble(Operation *op, Operation *zero) {
    if (!convertsNibble(op))
      return {};
    Packed packed = locateNibble(op->getOperand(0));
    if (!isa<VectorType>(packed.source.getType()))
      return {};
    constexpr int64_t middle = 0x80;
    bool isSigned = isa<arith::SIToFPOp>(op);
    Value bytes = with<arith::AndIOp>(with<arith::ShRUIOp>(dwordOf(packed), packed.index % 2 * 4),
                                      15 * eachByte);
    Value offset = i32(isSigned ? middle - 8 : middle);
    if (isSigned)
      bytes = with<arith::XOrIOp>(bytes, 8 * eachByte);
    if (zero)
      offset = arith::SubIOp::create(
          b, offset, arith::FPToSIOp::create(b, b.getI32Type(), zero->getResult(0)));
    // Around the middle of a byte nothing carries into the next.
    Value offsets = permute(offset, offset, i32(0));
    bytes = with<arith::XOrIOp>(arith::AddIOp::create(b, bytes, offsets), middle * eachByte);
    Value byte = call("sbfe", b.getI32Type(), {bytes, i32(packed.inDword() / 2 * 8), i32(8)});
    return arith::SIToFPOp::create(b, b.getF32Type(), byte);
  }

  ImplicitLocOpBuilder b;
  const Chip &chip;
  Value &hiddenOne;
};

} // namespace

void rocmlir::selectAmdConversions(Operation *root, const Chip &chip) {
  SmallVector<Operation *> ops;
  root->walk([&](Operation *op) {
    if (!op->getNumRegions() && op->getNumResults())
      ops.push_back(op);
  });
  DenseMap<Operation *, Value> hiddenOnes;
  // Users go first, so that they see their operands as written and leave them dead.
  for (Operation *op : llvm::reverse(ops)) {
    if (!op->use_empty())
      if (Value selected =
              Selector(op, chip, hiddenOnes[op->getParentOfType<FunctionOpInterface>()]).select(op))
        op->getResult(0).replaceAllUsesWith(selected);
    if (isOpTriviallyDead(op))
      op->erase();
  }
}
