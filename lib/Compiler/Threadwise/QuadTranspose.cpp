#include "QuadTranspose.h"

#include "lib/Compiler/Common/Views.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"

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
  SmallVector<Value> dwords = packer.toDwords(builder, tile);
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
  return fromDwords(builder, dwords, getElementTypeOrSelf(tile.front().source));
}
