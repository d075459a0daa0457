// The calls of MLIR's runner libraries that host code makes: printing, copying, the clock and the
// rounding of narrow floats. A portable build has this in place of the stock libraries.

#include "Export.h"
#include "rocmlir/Runtime/ElementTypes.h"

#include "mlir/ExecutionEngine/RunnerUtils.h"

#include <bit>
#include <chrono>
#include <cinttypes>
#include <cstring>

using rocmlir::ElementType;

#define PRINT_MEMREF(Suffix, Element)                                                              \
  RUNNER_EXPORT void _mlir_ciface_printMemref##Suffix(UnrankedMemRefType<Element> *memref) {       \
    impl::printMemRef(*memref);                                                                    \
    std::cout.flush();                                                                             \
  }                                                                                                \
  RUNNER_EXPORT void printMemref##Suffix(int64_t rank, void *descriptor) {                         \
    UnrankedMemRefType<Element> memref{rank, descriptor};                                          \
    _mlir_ciface_printMemref##Suffix(&memref);                                                     \
  }
PRINT_MEMREF(I8, int8_t)
PRINT_MEMREF(I16, int16_t)
PRINT_MEMREF(I32, int32_t)
PRINT_MEMREF(I64, int64_t)
PRINT_MEMREF(F32, float)
PRINT_MEMREF(F64, double)

RUNNER_EXPORT void printI64(int64_t value) { std::printf("%" PRId64, value); }
RUNNER_EXPORT void printU64(uint64_t value) { std::printf("%" PRIu64, value); }
RUNNER_EXPORT void printF32(float value) { std::printf("%g", value); }
RUNNER_EXPORT void printF64(double value) { std::printf("%g", value); }
RUNNER_EXPORT void printString(const char *text) { std::fputs(text, stdout); }
RUNNER_EXPORT void printOpen() { printString("( "); }
RUNNER_EXPORT void printClose() { printString(" )"); }
RUNNER_EXPORT void printComma() { printString(", "); }
RUNNER_EXPORT void printNewline() { printString("\n"); }

RUNNER_EXPORT double rtclock() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

static void copyAxis(const DynamicMemRefType<char> &from, const DynamicMemRefType<char> &to,
                     int64_t width, int64_t axis, int64_t source, int64_t target) {
  if (axis == from.rank)
    std::memcpy(to.data + target * width, from.data + source * width, width);
  for (int64_t i = 0; axis < from.rank && i < from.sizes[axis]; ++i)
    copyAxis(from, to, width, axis + 1, source + i * from.strides[axis],
             target + i * to.strides[axis]);
}

RUNNER_EXPORT void memrefCopy(int64_t width, UnrankedMemRefType<char> *source,
                              UnrankedMemRefType<char> *target) {
  DynamicMemRefType<char> from(*source), to(*target);
  copyAxis(from, to, width, 0, from.offset, to.offset);
}

/// x86 passes both narrow types in the low bits of the register that a float would take.
static float roundTo(std::string_view type, double value) {
  return std::bit_cast<float>(uint32_t((*ElementType::get(type))->encode(value)));
}

RUNNER_EXPORT float __truncsfbf2(float value) { return roundTo("bf16", value); }
RUNNER_EXPORT float __truncdfbf2(double value) { return roundTo("bf16", value); }
RUNNER_EXPORT float __truncsfhf2(float value) { return roundTo("f16", value); }
RUNNER_EXPORT float __truncdfhf2(double value) { return roundTo("f16", value); }
RUNNER_EXPORT float __extendhfsf2(float half) {
  return float((*ElementType::get("f16"))->decode(uint16_t(std::bit_cast<uint32_t>(half))));
}
