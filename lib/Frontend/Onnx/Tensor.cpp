#include "Tensor.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

using namespace rocmlir;
using namespace rocmlir::model;

namespace {

constexpr size_t maxRank = 64;

template <typename T>
T loadAs(const std::string &bytes, int64_t index) {
  T value;
  std::memcpy(&value, bytes.data() + index * sizeof(T), sizeof(T));
  return value;
}

int64_t truncate(double value) {
  if (std::isnan(value))
    return 0;
  return value >= 0x1p63 ? INT64_MAX : value <= -0x1p63 ? INT64_MIN : int64_t(value);
}

template <size_t Width>
void copyRow(char *to, const char *from, int64_t count, int64_t stride) {
  for (int64_t i = 0; i < count; ++i)
    std::memcpy(to + i * Width, from + i * stride * Width, Width);
}

/// ElementType::encode serves every format, at a cost that a hundred million weights would show.
uint16_t roundToHalf(float value) {
  auto bits = std::bit_cast<uint32_t>(value);
  uint32_t sign = (bits >> 16) & 0x8000, magnitude = bits & 0x7FFFFFFF;
  // Adding one half leaves a subnormal's digits, rounded, at the low end.
  if (std::abs(value) < 0x1p-14f)
    return sign | (std::bit_cast<uint32_t>(std::abs(value) + 0.5f) & 0x7FF);
  uint32_t rebiased = magnitude - ((127 - 15) << 23);
  return sign | (rebiased + 0xFFF + ((magnitude >> 13) & 1)) >> 13;
}

uint16_t roundToBfloat(float value) {
  auto bits = std::bit_cast<uint32_t>(value);
  return std::isnan(value) ? 0x7FC0 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}

} // namespace

Type model::getType(std::string_view name) { return *ElementType::get(name); }

int64_t model::countChecked(const Integers &shape, int bits) {
  if (shape.size() > maxRank)
    reject("a tensor has rank ", shape.size(), ", but the limit is ", maxRank);
  // An empty tensor has strides too, so its other axes must fit.
  Integers filled = shape;
  std::ranges::replace(filled, 0, 1);
  if (int64_t count = countElements(filled); count < 0 || count >> bits)
    reject("the shape ", formatShape(shape), " is negative or has 2^", bits, " elements or more");
  return countElements(shape);
}

int64_t model::multiplyAll(std::span<const int64_t> lengths) {
  return std::accumulate(lengths.begin(), lengths.end(), int64_t(1), std::multiplies());
}

Integers model::getRowMajorStrides(const Integers &shape) {
  return llvm::ArrayRef<int64_t>(mlir::computeStrides(shape)).vec();
}

Integers model::iota(int64_t count) {
  Integers values(count);
  std::iota(values.begin(), values.end(), 0);
  return values;
}

int64_t model::countOuter(const Integers &shape, int64_t axis) {
  return multiplyAll(std::span(shape).first(axis));
}

int64_t model::countInner(const Integers &shape, int64_t axis) {
  return multiplyAll(std::span(shape).subspan(axis + 1));
}

Tensor Tensor::zeros(Type type, Integers shape) {
  std::string bytes(type->countBytes(countChecked(shape)), 0);
  return {type, std::move(shape), std::move(bytes)};
}

Tensor Tensor::fromIntegers(const Integers &values, Integers shape, Type type) {
  Tensor tensor = zeros(type, std::move(shape));
  for (int64_t i = 0; i < tensor.size(); ++i)
    tensor.setInteger(i, values[i]);
  return tensor;
}

Tensor Tensor::unpack(std::string_view packed, int bits, Type type, Integers shape) {
  Tensor tensor = zeros(type, std::move(shape));
  int spare = 8 - bits;
  for (int64_t i = 0, count = tensor.size(); i < count; ++i) {
    auto top = uint8_t(uint8_t(packed[i * bits / 8]) << (spare - i * bits % 8));
    tensor.bytes[i] = char(type == i8 ? int8_t(top) >> spare : top >> spare);
  }
  return tensor;
}

int64_t Tensor::getInteger(int64_t index) const {
  if (type->isFloat())
    return truncate(getReal(index));
  uint64_t code = 0;
  std::memcpy(&code, bytes.data() + index * width(), width());
  int spare = 64 - type->bits;
  return type->kind == ElementType::Kind::Signed ? int64_t(code << spare) >> spare : code;
}

double Tensor::getReal(int64_t index) const {
  if (type == f64)
    return loadAs<double>(bytes, index);
  if (type == f32)
    return loadAs<float>(bytes, index);
  return type->isFloat() ? type->load(bytes, index) : double(getInteger(index));
}

void Tensor::setInteger(int64_t index, int64_t value) {
  if (type->isFloat())
    return setReal(index, type == f64 ? double(value) : float(value));
  value = type == boolean ? value != 0 : value;
  std::memcpy(bytes.data() + index * width(), &value, width());
}

void Tensor::setReal(int64_t index, double value) {
  if (!type->isFloat())
    return setInteger(index, type == boolean ? value != 0 : truncate(value));
  auto single = float(value);
  if (type == f64)
    std::memcpy(bytes.data() + index * sizeof value, &value, sizeof value);
  else if (type == f32)
    std::memcpy(bytes.data() + index * sizeof single, &single, sizeof single);
  else
    type->store(bytes, index, value);
}

Integers Tensor::toIntegers() const {
  Integers values(size());
  for (int64_t i = 0; i < size(); ++i)
    values[i] = getInteger(i);
  return values;
}

Tensor Tensor::select(const Integers &lengths, const Integers &strides, int64_t offset) const {
  Tensor result = zeros(type, lengths);
  int64_t last = std::ssize(lengths) - 1;
  int64_t columns = last < 0 ? 1 : lengths[last], step = last < 0 ? 0 : strides[last];
  auto copy = width() == 1   ? copyRow<1>
              : width() == 2 ? copyRow<2>
              : width() == 4 ? copyRow<4>
                             : copyRow<8>;
  for (int64_t row = 0; row * columns < result.size(); ++row) {
    int64_t start = offset;
    for (int64_t axis = last - 1, rest = row; axis >= 0; rest /= lengths[axis--])
      start += rest % lengths[axis] * strides[axis];
    copy(result.bytes.data() + row * columns * width(), bytes.data() + start * width(), columns,
         step);
  }
  return result;
}

bool Tensor::isUniformAlong(int64_t axis) const {
  int64_t step = countInner(shape, axis) * width(), block = step * shape[axis];
  for (int64_t start = 0; start < std::ssize(bytes); start += block)
    if (std::memcmp(bytes.data() + start, bytes.data() + start + step, block - step) != 0)
      return false;
  return true;
}

double Tensor::getLargestMagnitude() const {
  // Magnitudes are ordered as their bits are, and this loop vectorises.
  constexpr auto infinity = std::bit_cast<int32_t>(INFINITY);
  int32_t largest = 0;
  for (int64_t i = 0, count = size(); i < count; ++i) {
    int32_t magnitude = loadAs<int32_t>(bytes, i) & INT32_MAX;
    largest = std::max(largest, magnitude < infinity ? magnitude : 0);
  }
  return std::bit_cast<float>(largest);
}

bool Tensor::isFinite() const {
  for (int64_t i = 0, count = size(); i < count; ++i)
    if (!std::isfinite(getReal(i)))
      return false;
  return true;
}

bool Tensor::fitsHalf() const {
  for (int64_t i = 0, count = size(); i < count; ++i)
    if (!(std::abs(loadAs<float>(bytes, i)) <= largestHalf))
      return false;
  return true;
}

std::string Tensor::encodeAs(Type narrow) const {
  if (narrow == type)
    return bytes;
  std::string encoded(narrow->countBytes(size()), 0);
  for (int64_t i = 0, count = size(); i < count; ++i) {
    if (narrow->bits == 4) {
      encoded[i / 2] = char(encoded[i / 2] | (bytes[i] & 15) << i % 2 * 4);
      continue;
    }
    auto value = loadAs<float>(bytes, i);
    uint16_t code = narrow == f16 ? roundToHalf(value) : roundToBfloat(value);
    std::memcpy(encoded.data() + i * sizeof code, &code, sizeof code);
  }
  return encoded;
}
