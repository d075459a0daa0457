// A vector ALU operation is written for one lane, as a lambda. Its parameter and result types say
// how operands, constants and modifiers are read:
//
//   op("ldexp_f32", [](float a, int32_t b) { return std::ldexp(a, b); })

#pragma once

#include "Ops.h"

#include <limits>
#include <utility>

namespace rocmlir::sim {

/// The sources after their modifiers, and the results before theirs.
struct Frame {
  const uint32_t *low[5], *high[5];
  Lanes result[2], flag;
};

/// A result with a carry.
template <typename T>
struct Flagged {
  T value;
  bool flag;
};

/// The bits of a bf16, or of two, so that a constant is read as one.
enum class Bf16 : uint32_t {};

struct VectorOp {
  enum Form : unsigned {
    /// The destination is also the last source.
    Accumulates = 1,
    /// A 16-bit result leaves the other half of its register alone.
    KeepsHalf = 2,
    /// The last source is VCC, the lane's number, the bitop3 table or the compare's predicate.
    TakesVcc = 4,
    TakesLane = 8,
    TakesTable = 16,
    /// Runs at a quarter of the rate.
    Slow = 32,
    /// Runs on the transcendental unit.
    Approximate = 128,
    /// The sources are the low halves of a and b, c, and the high halves of a and b.
    Dot = 64,
  };
  std::string_view name;
  void (*kernel)(Frame &);
  Type result;
  bool hasFlag;
  uint8_t sourceCount;
  Type sources[5];
  unsigned form;
};

std::span<const VectorOp> integerOps();
std::span<const VectorOp> floatOps();

namespace detail {

template <typename T>
constexpr Type typeOf = std::is_same_v<T, bool>      ? Type::Mask
                        : std::is_same_v<T, Half>    ? Type::F16
                        : std::is_same_v<T, Bf16>    ? Type::BF16
                        : std::is_same_v<T, float>   ? Type::F32
                        : std::is_same_v<T, double>  ? Type::F64
                        : std::is_same_v<T, int64_t> ? Type::I64
                        : sizeof(T) == 8             ? Type::B64
                        : sizeof(T) == 2             ? Type::B16
                                                     : Type::B32;
template <typename T>
constexpr Type typeOf<Flagged<T>> = typeOf<T>;
template <typename T>
constexpr bool isFlagged = false;
template <typename T>
constexpr bool isFlagged<Flagged<T>> = true;

template <typename T>
ROCMLIR_INLINE T read(const uint32_t *low, const uint32_t *high, unsigned lane) {
  if constexpr (sizeof(T) == 8)
    return std::bit_cast<T>(low[lane] | uint64_t(high[lane]) << 32);
  else if constexpr (sizeof(T) == 4)
    return std::bit_cast<T>(low[lane]);
  else if constexpr (sizeof(T) == 2)
    return std::bit_cast<T>(uint16_t(low[lane]));
  else
    return low[lane];
}

template <typename T>
ROCMLIR_INLINE void write(Frame &frame, unsigned lane, T value) {
  if constexpr (isFlagged<T>) {
    write(frame, lane, value.value);
    frame.flag[lane] = value.flag;
  } else if constexpr (sizeof(T) == 8) {
    frame.result[0][lane] = std::bit_cast<uint64_t>(value);
    frame.result[1][lane] = std::bit_cast<uint64_t>(value) >> 32;
  } else if constexpr (sizeof(T) == 4) {
    frame.result[0][lane] = std::bit_cast<uint32_t>(value);
  } else if constexpr (sizeof(T) == 2) {
    frame.result[0][lane] = std::bit_cast<uint16_t>(value);
  } else {
    frame.flag[lane] = value;
  }
}

template <typename Function, typename Method, typename Positions>
struct Kernel;

template <typename Function, typename Result, typename... Sources, size_t... I>
struct Kernel<Function, Result (Function::*)(Sources...) const, std::index_sequence<I...>> {
  ROCMLIR_INLINE static void run(Frame &__restrict frame) {
    const uint32_t *low[] = {frame.low[I]...}, *high[] = {frame.high[I]...};
#pragma clang loop vectorize(assume_safety) unroll(disable) interleave_count(1)
    for (unsigned lane = 0; lane < waveSize; ++lane) [[clang::always_inline]]
      write(frame, lane, Function()(read<Sources>(low[I], high[I], lane)...));
  }
  static VectorOp describe(std::string_view name, unsigned form) {
    return {name,
            Multiversioned<run>::best(),
            typeOf<Result>,
            isFlagged<Result> || std::is_same_v<Result, bool>,
            sizeof...(Sources),
            {typeOf<Sources>...},
            form};
  }
};

template <typename Function, typename Result, typename... Sources>
std::index_sequence_for<Sources...> positions(Result (Function::*)(Sources...) const);

} // namespace detail

template <typename Function>
VectorOp op(std::string_view name, Function, unsigned form = 0) {
  using Method = decltype(&Function::operator());
  return detail::Kernel<Function, Method, decltype(detail::positions(Method()))>::describe(name,
                                                                                           form);
}

/// The bits of a compare's predicate.
enum Relation : uint32_t { Less = 1, Equal = 2, Greater = 4, Unordered = 8 };

template <typename T>
VectorOp compareOp(std::string_view name) {
  auto holds = [](T a, T b, uint32_t predicate) {
    return bool(predicate & (a < b ? Less : a == b ? Equal : a > b ? Greater : Unordered));
  };
  return op(name, holds, VectorOp::TakesTable);
}

template <typename To, typename From>
To saturated(From value) {
  using Limits = std::numeric_limits<To>;
  return value <= From(Limits::min())   ? Limits::min()
         : value >= From(Limits::max()) ? Limits::max()
         : std::isnan(value)            ? To(0)
                                        : To(value);
}

inline uint32_t packHalves(uint16_t low, uint16_t high) { return low | uint32_t(high) << 16; }

} // namespace rocmlir::sim
