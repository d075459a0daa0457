#include "rocmlir/Runtime/ElementTypes.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

using namespace rocmlir;

static_assert(std::endian::native == std::endian::little);

namespace {

using enum ElementType::Kind;
using enum ElementType::Specials;

constexpr ElementType elementTypes[] = {
    {"f32", "f4", Float, 32, 23, 127, Ieee},
    {"f16", "f2", Float, 16, 10, 15, Ieee},
    {"bf16", "", Float, 16, 7, 127, Ieee},
    {"f64", "f8", Float, 64, 52, 1023, Ieee},
    {"f8E4M3FN", "", Float, 8, 3, 7, FiniteWithNan},
    {"f8E4M3FNUZ", "", Float, 8, 3, 8, UnsignedZero},
    {"f8E5M2", "", Float, 8, 2, 15, Ieee},
    {"f8E5M2FNUZ", "", Float, 8, 2, 16, UnsignedZero},
    {"f4E2M1FN", "", Float, 4, 1, 1, None},
    {"f8E8M0FNU", "", Float, 8, 0, 127, PowerOfTwo},
    {"i1", "b1", Unsigned, 8},
    {"i4", "", Signed, 4},
    {"i8", "i1", Signed, 8},
    {"i16", "i2", Signed, 16},
    {"i32", "i4", Signed, 32},
    {"i64", "i8", Signed, 64},
    {"ui4", "", Unsigned, 4},
    {"ui8", "u1", Unsigned, 8},
    {"ui16", "u2", Unsigned, 16},
    {"ui32", "u4", Unsigned, 32},
    {"ui64", "u8", Unsigned, 64},
};

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double notANumber = std::numeric_limits<double>::quiet_NaN();

uint64_t lowBits(int count) { return count == 64 ? ~uint64_t(0) : (uint64_t(1) << count) - 1; }

/// For exponents of normal doubles.
double powerOfTwo(int exponent) { return std::bit_cast<double>(uint64_t(exponent + 1023) << 52); }

/// A float's codes ascend with its magnitude, so this bounds the finite ones.
uint64_t largestCode(const ElementType &type) {
  uint64_t allOnes = lowBits(type.bits - 1);
  if (type.specials == Ieee)
    return allOnes - (uint64_t(1) << type.mantissaBits);
  return type.specials == FiniteWithNan ? allOnes - 1 : allOnes;
}

uint64_t encodeNan(const ElementType &type) {
  if (type.specials == None)
    return 0;
  return type.specials == UnsignedZero ? uint64_t(1) << (type.bits - 1) : lowBits(type.bits - 1);
}

uint64_t encodeFloat(const ElementType &type, double value) {
  if (std::isnan(value))
    return encodeNan(type);
  double magnitude = std::fabs(value);
  int exponent = std::max(int(std::bit_cast<uint64_t>(magnitude) >> 52) - 1023, 1 - type.bias);
  uint64_t code = ~uint64_t(0);
  // A mantissa that rounds up to 2 carries into the exponent field, as it should.
  if (exponent <= 128)
    code = (uint64_t(exponent + type.bias - 1) << type.mantissaBits) +
           uint64_t(std::llrint(magnitude * powerOfTwo(type.mantissaBits - exponent)));
  // Floats of 8 bits saturate, as in kernels, but can be given an infinity.
  bool overflows = type.specials == Ieee && (type.bits > 8 || std::isinf(value));
  code = std::min(code, largestCode(type) + overflows);
  bool negative = std::signbit(value) && (code || type.specials != UnsignedZero);
  return code | uint64_t(negative) << (type.bits - 1);
}

double decodeFloat(const ElementType &type, uint64_t code) {
  bool negative = code >> (type.bits - 1) & 1;
  code &= lowBits(type.bits - 1);
  if (type.specials == UnsignedZero && negative && !code)
    return notANumber;
  double magnitude = infinity;
  if (code <= largestCode(type)) {
    int field = code >> type.mantissaBits;
    uint64_t mantissa = (code & lowBits(type.mantissaBits)) | uint64_t(field > 0)
                                                                  << type.mantissaBits;
    magnitude = double(mantissa) * powerOfTwo(std::max(field, 1) - type.bias - type.mantissaBits);
  } else if (type.specials != Ieee || code > largestCode(type) + 1) {
    return notANumber;
  }
  return negative ? -magnitude : magnitude;
}

/// SplitMix64, because the standard distributions differ between libraries.
class RandomNumbers {
public:
  explicit RandomNumbers(uint64_t seed) : state(mix(seed)) {}
  /// In [0, 1).
  double next() { return double(mix(state += 0x9E3779B97F4A7C15) >> 11) * 0x1p-53; }

private:
  static uint64_t mix(uint64_t bits) {
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
    return bits ^ bits >> 31;
  }
  uint64_t state;
};

NumberRange getDefaultRange(const ElementType &type) {
  if (type.specials == PowerOfTwo)
    return {0.2, 3};
  if (type.bits == 4 || (!type.isFloat() && type.bits == 8))
    return {type.lowest(), type.largest()};
  return type.isFloat() ? NumberRange{-1, 1} : NumberRange{std::max(type.lowest(), -100.0), 100};
}

} // namespace

Result<const ElementType *> ElementType::get(std::string_view name) {
  std::string_view plain = name.starts_with("si") ? name.substr(1) : name;
  for (const ElementType &type : elementTypes)
    if (type.name == plain)
      return &type;
  return fail("'", name, "' is not an element type that buffers can have");
}

std::span<const ElementType> ElementType::all() { return elementTypes; }

double ElementType::lowest() const {
  if (specials == PowerOfTwo)
    return decode(0);
  return kind == Unsigned ? 0 : -largest() - (kind == Signed);
}

double ElementType::largest() const {
  if (isFloat())
    return decode(specials == PowerOfTwo ? 0xFE : largestCode(*this));
  return name == "i1" ? 1 : double(lowBits(bits - (kind == Signed)));
}

double ElementType::smallestNormal() const { return isFloat() ? powerOfTwo(1 - bias) : 0; }

double ElementType::unitRoundoff() const { return isFloat() ? powerOfTwo(-mantissaBits - 1) : 0; }

double ElementType::decode(uint64_t code) const {
  if (kind == Signed)
    return double(int64_t(code << (64 - bits)) >> (64 - bits));
  if (kind == Unsigned)
    return double(code);
  if (bits == 64)
    return std::bit_cast<double>(code);
  if (specials == PowerOfTwo)
    return code == 0xFF ? notANumber : powerOfTwo(int(code) - bias);
  return decodeFloat(*this, code);
}

uint64_t ElementType::encode(double value) const {
  if (!isFloat()) {
    value = std::isnan(value) ? 0 : std::max(std::rint(value), lowest());
    if (value >= largest())
      return name == "i1" ? 1 : lowBits(bits - (kind == Signed));
    return kind == Signed ? uint64_t(int64_t(value)) & lowBits(bits) : uint64_t(value);
  }
  if (bits == 64)
    return std::bit_cast<uint64_t>(value);
  if (specials != PowerOfTwo)
    return encodeFloat(*this, value);
  if (std::isnan(value) || value < 0)
    return 0xFF;
  value = std::clamp(value, lowest(), largest());
  int exponent = std::ilogb(value);
  return exponent + bias + (value >= 1.5 * powerOfTwo(exponent));
}

double ElementType::load(std::string_view buffer, int64_t index) const {
  if (bits == 4)
    return decode(uint8_t(buffer[index / 2]) >> (index % 2 * 4) & 0xF);
  uint64_t code = 0;
  std::memcpy(&code, buffer.data() + index * (bits / 8), bits / 8);
  return decode(code);
}

void ElementType::store(std::string &buffer, int64_t index, double value) const {
  uint64_t code = encode(value);
  if (bits == 4) {
    int shift = index % 2 * 4;
    buffer[index / 2] = char((buffer[index / 2] & ~(0xF << shift)) | code << shift);
  } else {
    std::memcpy(buffer.data() + index * (bits / 8), &code, bits / 8);
  }
}

std::vector<double> ElementType::decodeAll(std::string_view buffer, int64_t elements) const {
  std::vector<double> values(elements);
  for (int64_t i = 0; i < elements; ++i)
    values[i] = load(buffer, i);
  return values;
}

std::string ElementType::encodeAll(std::span<const double> values) const {
  std::string buffer(countBytes(values.size()), 0);
  for (size_t i = 0; i < values.size(); ++i)
    store(buffer, i, values[i]);
  return buffer;
}

int64_t rocmlir::countElements(std::span<const int64_t> shape) {
  int64_t count = 1;
  for (int64_t length : shape)
    if (length < 0 || __builtin_mul_overflow(count, length, &count) || count >> 55)
      return -1;
  return count;
}

std::string rocmlir::formatShape(std::span<const int64_t> shape) {
  std::string text;
  for (int64_t length : shape)
    text += (text.empty() ? "" : "x") + std::to_string(length);
  return text.empty() ? "scalar" : text;
}

std::string rocmlir::makeRandomBuffer(const ElementType &type, int64_t elements, uint64_t seed,
                                      const NumberRange *range) {
  auto [low, high] = range ? *range : getDefaultRange(type);
  RandomNumbers random(seed);
  std::string buffer(type.countBytes(elements), 0);
  for (int64_t i = 0; i < elements; ++i) {
    double share = random.next();
    type.store(buffer, i,
               type.isFloat() ? std::fma(share, high - low, low)
                              : low + std::floor(share * (high - low + 1)));
  }
  return buffer;
}

std::string rocmlir::makePoisonBuffer(const ElementType &type, int64_t elements) {
  char byte = 0x5B;
  if (type.isFloat())
    byte = char(type.specials == UnsignedZero ? 0x80 : 0xFF);
  return std::string(type.countBytes(elements), byte);
}
