// libconv-validation-wrappers.so, under rocMLIR's name for it: random data, the verdict line, and
// conversions of narrow floats. A memref<?xT> arrives as its five descriptor fields.

#include "Export.h"

#include "rocmlir/Runtime/ElementTypes.h"

#include <algorithm>
#include <cinttypes>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <ctime>

using namespace rocmlir;

/// An i1, i8 or i16 argument. MLIR's calls do not extend it as C's do, so its upper bits are junk.
using Narrow = uint32_t;

RUNNER_EXPORT void seedRandomValues(uint32_t seed) { std::srand(seed ? seed : std::time(nullptr)); }

RUNNER_EXPORT float randomIntegerValue(Narrow lowestI16, Narrow limitI16) {
  int16_t lowest = lowestI16, limit = limitI16;
  return limit <= lowest ? lowest : lowest + std::rand() % (limit - lowest);
}

RUNNER_EXPORT float randomFloatValue(Narrow lowestI16, Narrow highestI16) {
  int16_t lowest = lowestI16, highest = highestI16;
  return lowest + (highest - lowest) * (double(std::rand()) / RAND_MAX);
}

namespace {

enum class Detail : uint8_t { Off, Summary, Failure, Always };

bool showsStatistics(Detail detail, bool passed) {
  return detail == Detail::Always || (!passed && detail != Detail::Off);
}

/// A failure sets the exit status, but only once the program has printed all its verdicts.
void printVerdict(bool rms, bool absolute, bool relative) {
  std::printf("[%d %d %d]\n", rms, absolute, relative);
  std::fflush(stdout);
  if (!(rms && absolute && relative))
    std::atexit([] {
      std::fflush(nullptr);
      std::_Exit(1);
    });
}

bool checkSizes(int64_t got, int64_t expected) {
  if (got != expected) {
    std::printf("The result has %" PRId64 " elements, the reference %" PRId64 "\n", got, expected);
    printVerdict(false, false, false);
  }
  return got == expected;
}

/// The largest difference so far. A NaN stays.
struct Worst {
  double difference = 0, got = 0, expected = 0;

  void update(Worst other) {
    if (!std::isnan(difference) && !(other.difference <= difference))
      *this = other;
  }
  void print(const char *kind) const {
    std::printf("Largest %s difference: %g (got %g, expected %g)\n", kind, difference, got,
                expected);
  }
};

struct FloatStatistics {
  static constexpr int firstDecade = -8, decades = 9;

  int64_t count = 0, exact = 0;
  double squares = 0, magnitude = 0;
  Worst absolute, relative;
  /// Of relative differences: up to 1e-8, up to 1e-7, ..., up to 1, and the rest.
  int64_t histogram[decades + 1] = {};

  double rms() const { return squares == 0 ? 0 : std::sqrt(squares / count) / magnitude; }

  void addError(double error, double relativeError, double got, double expected) {
    squares += error * error;
    absolute.update({error, got, expected});
    relative.update({relativeError, got, expected});
    int decade = 0;
    while (decade < decades && !(relativeError <= std::pow(10.0, firstDecade + decade)))
      ++decade;
    ++histogram[decade];
  }

  void print() const {
    std::printf("Number of elements: %" PRId64 "\n", count);
    absolute.print("absolute");
    relative.print("relative");
    std::printf("RMS = %.1e\nRelative differences:\n  %9s: %" PRId64 "\n", rms(), "none", exact);
    for (int decade = 0; decade < decades; ++decade)
      std::printf("  <= %6.0e: %" PRId64 "\n", std::pow(10.0, firstDecade + decade),
                  histogram[decade]);
    std::printf("  %9s: %" PRId64 "\n", "larger", histogram[decades]);
  }
};

/// An infinity that the other side lacks counts as the largest f16.
double boundInfinity(double value) {
  return std::isinf(value) ? std::copysign(65504, value) : value;
}

template <typename Got, typename Expected>
void verifyIntegers(const Got *got, int64_t count, const Expected *expected, int64_t expectedCount,
                    Detail detail) {
  if (!checkSizes(count, expectedCount))
    return;
  int64_t wrong = 0;
  for (int64_t i = 0; i < count; ++i) {
    if (got[i] == expected[i])
      continue;
    ++wrong;
    if (detail >= Detail::Failure)
      std::printf("%" PRId64 ": got %" PRId64 ", expected %" PRId64 "\n", i, int64_t(got[i]),
                  int64_t(expected[i]));
  }
  if (showsStatistics(detail, wrong == 0))
    std::printf("Number of elements: %" PRId64 "\nWrong elements: %" PRId64 "\n", count, wrong);
  printVerdict(wrong == 0, wrong == 0, wrong == 0);
}

struct Threshold {
  float value;
  /// Whether the user gave it. A default passes over the errors that rounding explains.
  bool isGiven;
};

struct FloatJudge {
  Threshold rms, absolute, relative;
  Detail detail;
  bool isF32;
  /// For each element, whether rounding explains its error. If null, thresholds alone judge.
  const int8_t *isAllowed = nullptr;

  void verify(const float *gots, int64_t count, const float *expecteds,
              int64_t expectedCount) const;
};

void FloatJudge::verify(const float *gots, int64_t count, const float *expecteds,
                        int64_t expectedCount) const {
  if (!checkSizes(count, expectedCount))
    return;
  FloatStatistics all{.count = count}, unexplained{.count = count};
  int64_t beyondRounding = 0;
  bool relativePasses = true;
  for (int64_t i = 0; i < count; ++i) {
    float rawGot = gots[i], rawExpected = expecteds[i];
    // Chips may flush a subnormal result, but that excuses no NaN or other large value.
    bool flushed =
        isF32 && std::fpclassify(rawExpected) == FP_SUBNORMAL && std::abs(rawGot) < 1e-30f;
    bool equal = rawGot == rawExpected || flushed;
    bool isExplained = isAllowed ? isAllowed[i] || flushed : equal;
    double got = boundInfinity(rawGot), expected = boundInfinity(rawExpected);
    // Infinities that agree must not widen the scale that other errors are measured against.
    if (!(equal && std::isinf(rawGot)))
      all.magnitude = std::max({all.magnitude, std::abs(got), std::abs(expected)});

    double error = equal ? 0 : std::abs(got - expected);
    bool isSmall = absolute.isGiven && error <= absolute.value;
    bool spared = equal || isSmall || (expected == 0 && !std::isnan(error));
    double relativeError = spared ? 0 : error / std::max(std::abs(expected), 1e-8);
    if (equal)
      ++all.exact;
    else
      all.addError(error, relativeError, rawGot, rawExpected);
    if (!isExplained)
      unexplained.addError(error, relativeError, rawGot, rawExpected);
    beyondRounding += !isExplained;

    // Below 32 bits, rocMLIR's scripts give relative thresholds that right kernels do not meet.
    bool passes = isAllowed && !relative.isGiven
                      ? isExplained || isSmall
                      : relativeError <= relative.value || (isExplained && !isF32);
    relativePasses &= passes;
    if (detail >= Detail::Failure &&
        !(passes && (error <= absolute.value || (isExplained && !absolute.isGiven))))
      std::printf("%" PRId64 ": got %g, expected %g\n", i, rawGot, rawExpected);
  }

  unexplained.magnitude = all.magnitude;
  bool rmsPasses = (rms.isGiven ? all : unexplained).rms() <= rms.value;
  bool absolutePasses =
      (absolute.isGiven ? all : unexplained).absolute.difference <= absolute.value;
  if (showsStatistics(detail, rmsPasses && absolutePasses && relativePasses)) {
    all.print();
    if (isAllowed)
      std::printf("Elements that rounding does not explain: %" PRId64 "\n", beyondRounding);
  }
  printVerdict(rmsPasses, absolutePasses, relativePasses);
}

} // namespace

/// With `sparesSmallErrors`, an element within the absolute threshold has no relative difference.
RUNNER_EXPORT void mcpuVerifyFloat(float *, float *got, int64_t gotOffset, int64_t count, int64_t,
                                   float *, float *expected, int64_t expectedOffset,
                                   int64_t expectedCount, int64_t, float rms, float absolute,
                                   float relative, Narrow detail, Narrow isF32,
                                   Narrow sparesSmallErrors) {
  FloatJudge{{rms, true},
             {absolute, bool(sparesSmallErrors & 1)},
             {relative, true},
             Detail(detail),
             bool(isF32 & 1)}
      .verify(got + gotOffset, count, expected + expectedOffset, expectedCount);
}

/// The same, knowing which thresholds were given and which errors rounding explains.
RUNNER_EXPORT void mcpuVerifyRoundedFloat(float *, float *got, int64_t gotOffset, int64_t count,
                                          int64_t, float *, float *expected, int64_t expectedOffset,
                                          int64_t expectedCount, int64_t, float rms, float absolute,
                                          float relative, Narrow detail, Narrow isF32,
                                          Narrow hasAbsolute, Narrow hasRms, Narrow hasRelative,
                                          int8_t *, int8_t *isAllowed, int64_t allowedOffset,
                                          int64_t, int64_t) {
  FloatJudge{{rms, bool(hasRms & 1)},
             {absolute, bool(hasAbsolute & 1)},
             {relative, bool(hasRelative & 1)},
             Detail(detail),
             bool(isF32 & 1),
             isAllowed + allowedOffset}
      .verify(got + gotOffset, count, expected + expectedOffset, expectedCount);
}

#define DEFINE_INTEGER_VERIFIER(GOT, EXPECTED)                                                     \
  RUNNER_EXPORT void mcpuVerifyInt##GOT##Int##EXPECTED(                                            \
      void *, int##GOT##_t *got, int64_t gotOffset, int64_t count, int64_t, void *,                \
      int##EXPECTED##_t *expected, int64_t expectedOffset, int64_t expectedCount, int64_t,         \
      Narrow detail) {                                                                             \
    verifyIntegers(got + gotOffset, count, expected + expectedOffset, expectedCount,               \
                   Detail(detail));                                                                \
  }
DEFINE_INTEGER_VERIFIER(8, 8)
DEFINE_INTEGER_VERIFIER(8, 64)
DEFINE_INTEGER_VERIFIER(32, 32)
DEFINE_INTEGER_VERIFIER(32, 64)
DEFINE_INTEGER_VERIFIER(64, 64)

// As in kernels, a finite value that is too large saturates.
#define DEFINE_CONVERSIONS(TYPE)                                                                   \
  RUNNER_EXPORT float decode_##TYPE(uint32_t code) {                                               \
    static const ElementType &type = **ElementType::get(#TYPE);                                    \
    return type.decode(code);                                                                      \
  }                                                                                                \
  RUNNER_EXPORT uint32_t encode_##TYPE(float value) {                                              \
    static const ElementType &type = **ElementType::get(#TYPE);                                    \
    return type.encode(                                                                            \
        std::isfinite(value) ? std::clamp<double>(value, type.lowest(), type.largest()) : value);  \
  }
DEFINE_CONVERSIONS(f8E4M3FN)
DEFINE_CONVERSIONS(f8E4M3FNUZ)
DEFINE_CONVERSIONS(f8E5M2)
DEFINE_CONVERSIONS(f8E5M2FNUZ)
DEFINE_CONVERSIONS(f8E8M0FNU)
DEFINE_CONVERSIONS(f4E2M1FN)
