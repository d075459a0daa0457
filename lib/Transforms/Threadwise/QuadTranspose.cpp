#include "QuadTranspose.h"

#include "rocmlir/Analysis/Views.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace rocmlir;

/// Lane bit i and the register digit that it trades places with.
static constexpr Digit laneDigits[] = {{2, 1, 2}, {2, 1, 4}},
                       registerDigits[] = {{2, 1, 8}, {2, 1, 16}};

std::optional<Layout> rocmlir::transposeQuads(const Layout &layout, int64_t elementBytes) {
  SmallVector<Digit> registers(layout.registers.primes()), threads(layout.threads.primes());
  if (elementBytes != 2 || threads.size() < 2 || registers.empty() ||
      registers[0] != Digit{2, 1, 1})
    return std::nullopt;
  for (int bit : {0, 1}) {
    Digit *partner = llvm::find(registers, registerDigits[bit]);
    if (threads[bit] != laneDigits[bit] || partner == registers.end())
      return std::nullopt;
    std::swap(threads[bit], *partner);
  }
  Layout result;
  for (const Digit &digit : registers)
    result.registers.append(digit);
  for (const Digit &digit : threads)
    result.threads.append(digit);
  return result;
}

Fragment rocmlir::transposeQuads(ImplicitLocOpBuilder &builder, Packer &packer,
                                 const Layout &layout, const Fragment &tile, Value threadId) {
  auto i32 = [&](int64_t value) { return makeInteger(builder, builder.getI32Type(), value); };
  auto pairType = VectorType::get(2, getElementTypeOrSelf(tile.front().source));
  auto dwordType = VectorType::get(1, builder.getI32Type());
  SmallVector<Value> dwords;
  for (size_t reg = 0; reg < tile.size(); reg += 2) {
    Value pair = packer.pack(builder, ArrayRef(tile).slice(reg, 2));
    dwords.push_back(packer.scalar({vector::BitCastOp::create(builder, dwordType, pair)}));
  }

  for (int bit : {0, 1}) {
    size_t distance = 1;
    for (const Digit *digit = layout.registers.primes().begin() + 1; *digit != registerDigits[bit];
         ++digit)
      distance *= digit->size;
    Value isUpper =
        arith::CmpIOp::create(builder, arith::CmpIPredicate::ne,
                              arith::AndIOp::create(builder, threadId, i32(1 << bit)), i32(0));
    for (size_t i = 0; i < dwords.size(); ++i) {
      if (i / distance % 2)
        continue;
      Value &low = dwords[i], &high = dwords[i + distance];
      Value sent = arith::SelectOp::create(builder, isUpper, low, high);
      constexpr int32_t lanes = 32;
      Value received = gpu::ShuffleOp::create(builder, sent, 1 << bit, lanes, gpu::ShuffleMode::XOR)
                           .getShuffleResult();
      low = arith::SelectOp::create(builder, isUpper, received, low);
      high = arith::SelectOp::create(builder, isUpper, high, received);
    }
  }

  Fragment result;
  for (Value dword : dwords)
    appendElements(
        result, vector::BitCastOp::create(
                    builder, pairType, vector::FromElementsOp::create(builder, dwordType, dword)));
  return result;
}
