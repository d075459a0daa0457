#include "Arguments.h"

#include <algorithm>
#include <cstring>

namespace rocmlir::python {
namespace {

/// What kernels may assume of their pointers.
constexpr uint64_t alignmentBytes = 16;

using Code = nb::dlpack::dtype_code;

struct TypeRow {
  const ElementType *type;
  nb::dlpack::dtype dlpack;
};

const std::vector<TypeRow> &getTypes() {
  static const std::vector<TypeRow> rows = [] {
    const std::pair<const char *, Code> codes[] = {
        {"f16", Code::Float},
        {"bf16", Code::Bfloat},
        {"f32", Code::Float},
        {"f64", Code::Float},
        {"i1", Code::Bool},
        {"i8", Code::Int},
        {"i16", Code::Int},
        {"i32", Code::Int},
        {"i64", Code::Int},
        {"ui8", Code::UInt},
        {"ui16", Code::UInt},
        {"ui32", Code::UInt},
        {"ui64", Code::UInt},
        {"f8E4M3FN", Code::Float8_E4M3FN},
        {"f8E4M3FNUZ", Code::Float8_E4M3FNUZ},
        {"f8E5M2", Code::Float8_E5M2},
        {"f8E5M2FNUZ", Code::Float8_E5M2FNUZ},
        {"f8E8M0FNU", Code::Float8_E8M0FNU},
    };
    std::vector<TypeRow> known;
    for (auto [name, code] : codes)
      if (Result<const ElementType *> type = ElementType::get(name))
        known.push_back({*type, {uint8_t(code), uint8_t((*type)->bits), 1}});
    return known;
  }();
  return rows;
}

const ElementType *fromDlpack(nb::dlpack::dtype dlpack) {
  for (const TypeRow &row : getTypes())
    if (row.dlpack == dlpack)
      return row.type;
  throw nb::type_error(fail("no kernel takes elements of DLPack type ", int(dlpack.code), " with ",
                            int(dlpack.bits), " bits")
                           .message.c_str());
}

/// Calls `visit` with each run of adjacent elements, in row-major order.
template <typename Visit>
void forEachRun(const nb::ndarray<nb::ro> &tensor, size_t axis, char *start, Visit &visit) {
  int64_t item = tensor.itemsize();
  if (axis == tensor.ndim())
    return visit(start, item);
  if (axis + 1 == tensor.ndim() && tensor.stride(axis) == 1)
    return visit(start, item * tensor.shape(axis));
  for (int64_t i = 0; i < int64_t(tensor.shape(axis)); ++i)
    forEachRun(tensor, axis + 1, start + i * tensor.stride(axis) * item, visit);
}

char *getData(const Array &array) {
  return const_cast<char *>(static_cast<const char *>(array.tensor.data()));
}

bool overlap(const Array &a, const Array &b) {
  return uint64_t(getData(a)) < b.getAddress() + b.countBytes() &&
         uint64_t(getData(b)) < a.getAddress() + a.countBytes();
}

/// The bytes from an array's lowest element to the end of its highest, and whether its strides
/// alone show that no two elements meet.
struct HostSpan {
  char *begin, *end;
  bool isOrdered = true;

  explicit HostSpan(const Array &array) : begin(getData(array)) {
    const auto &tensor = array.tensor;
    int64_t item = tensor.itemsize(), reach = 0;
    std::vector<std::pair<int64_t, int64_t>> axes;
    for (size_t axis = 0; axis < tensor.ndim(); ++axis)
      if (tensor.shape(axis) > 1)
        axes.emplace_back(tensor.stride(axis), tensor.shape(axis) - 1);
    std::ranges::sort(axes, {}, [](auto axis) { return std::abs(axis.first); });
    for (auto [stride, steps] : axes) {
      isOrdered &= std::abs(stride) > reach;
      reach += std::abs(stride) * steps;
      begin += std::min<int64_t>(stride, 0) * steps * item;
    }
    end = begin + (reach + 1) * item;
  }
};

bool haveElementsInCommon(std::initializer_list<const Array *> arrays) {
  std::vector<std::pair<char *, size_t>> runs;
  auto collect = [&](char *run, size_t size) { runs.emplace_back(run, size); };
  for (const Array *array : arrays)
    forEachRun(array->tensor, 0, getData(*array), collect);
  std::ranges::sort(runs);
  return std::ranges::adjacent_find(
             runs, [](auto a, auto b) { return a.first + a.second > b.first; }) != runs.end();
}

/// Results are copied back one element after another, so of two in one place only one would stay.
void checkHostResult(const Array &result, const std::vector<Array> &earlier) {
  HostSpan span(result);
  if (!span.isOrdered && haveElementsInCommon({&result}))
    throw nb::value_error("the elements of a result overlap one another");
  for (const Array &other : earlier)
    if (HostSpan taken(other); other.written && taken.begin < span.end && span.begin < taken.end &&
                               haveElementsInCommon({&result, &other}))
      throw nb::value_error("two results share memory");
}

void checkDeviceArray(const Array &array) {
  int device = array.tensor.device_type();
  if (device != toDlpack(DeviceKind::Hip) && device != toDlpack(DeviceKind::Cuda))
    throw nb::value_error("an array is neither on the host nor on a ROCm or CUDA device");
  if (uint64_t(getData(array)) % array.tensor.itemsize())
    throw nb::value_error("a device array is not aligned to its element type");
  for (size_t axis = 0; axis < array.tensor.ndim(); ++axis)
    if (array.getStride(axis) < 0)
      throw nb::value_error("a device array has a negative stride; pass a copy");
}

} // namespace

nb::dlpack::dtype toDlpack(const ElementType &type) {
  for (const TypeRow &row : getTypes())
    if (row.type == &type)
      return row.dlpack;
  throw nb::type_error(fail("DLPack arrays cannot hold ", type.name).message.c_str());
}

int toDlpack(DeviceKind kind) {
  return kind == DeviceKind::Hip    ? nb::device::rocm::value
         : kind == DeviceKind::Cuda ? nb::device::cuda::value
                                    : nb::device::cpu::value;
}

bool Array::isOnHost() const {
  int device = tensor.device_type();
  return device == nb::device::cpu::value || device == nb::device::cuda_host::value ||
         device == nb::device::rocm_host::value;
}

int64_t Array::getStride(size_t axis) const {
  if (tensor.shape(axis) == 1)
    return 0;
  return isOnHost() ? countElements({tensor.shape_ptr() + axis + 1, tensor.ndim() - axis - 1})
                    : tensor.stride(axis);
}

int64_t Array::getOffset() const {
  return isOnHost() ? 0 : uint64_t(tensor.data()) % alignmentBytes / tensor.itemsize();
}

int64_t Array::getExtent() const {
  int64_t extent = getOffset() + 1;
  for (size_t axis = 0; axis < tensor.ndim(); ++axis)
    extent += getStride(axis) * (tensor.shape(axis) - 1);
  return extent;
}

DeviceAddress Array::getAddress() const { return uint64_t(tensor.data()) & -alignmentBytes; }

std::string Array::gather() const {
  std::string bytes;
  bytes.reserve(countBytes());
  auto append = [&](char *run, size_t size) { bytes.append(run, size); };
  forEachRun(tensor, 0, getData(*this), append);
  return bytes;
}

void Array::scatter(std::string_view bytes) const {
  auto take = [&](char *run, size_t size) { bytes.remove_prefix(bytes.copy(run, size)); };
  forEachRun(tensor, 0, getData(*this), take);
}

void Arguments::add(nb::handle object, bool written) {
  Array array{.written = written};
  if (nb::ndarray<> writable; written && nb::try_cast(object, writable, false))
    array.tensor = nb::ndarray<nb::ro>(writable);
  else if (written || !nb::try_cast(object, array.tensor, false))
    throw nb::type_error(fail("a ", written ? "writable " : "", "DLPack array is needed, but this ",
                              nb::inst_name(object).c_str(), " does not give one")
                             .message.c_str());
  array.type = fromDlpack(array.tensor.dtype());
  if (array.tensor.size() == 0)
    throw nb::value_error("an array has no elements");
  bool onHost = array.isOnHost();
  if (!onHost)
    checkDeviceArray(array);
  for (const Array &earlier : arrays) {
    if (onHost ? !earlier.isOnHost()
               : earlier.tensor.device_type() != array.tensor.device_type() ||
                     earlier.tensor.device_id() != array.tensor.device_id())
      throw nb::value_error("the arrays are on different devices");
    if (!onHost && (written || earlier.written) && overlap(array, earlier))
      throw nb::value_error("a result shares device memory with another array");
  }
  if (onHost && written)
    checkHostResult(array, arrays);
  arrays.push_back(std::move(array));
}

nb::bytes Arguments::read(size_t index) const {
  if (!arrays.at(index).isOnHost())
    throw nb::value_error("only an array on the host can be read");
  std::string bytes = arrays[index].gather();
  return nb::bytes(bytes.data(), bytes.size());
}

nb::bytes Arguments::getKey() const {
  std::vector<int64_t> key;
  key.reserve(16 * arrays.size());
  for (const Array &array : arrays) {
    const auto &tensor = array.tensor;
    key.insert(key.end(), {int64_t(array.type), tensor.device_type(), tensor.device_id(),
                           array.written, array.getOffset(), int64_t(tensor.ndim())});
    for (size_t axis = 0; axis < tensor.ndim(); ++axis)
      key.insert(key.end(), {int64_t(tensor.shape(axis)), array.getStride(axis)});
  }
  return nb::bytes(key.data(), key.size() * sizeof(int64_t));
}

} // namespace rocmlir::python
