// The arrays of one call, taken by DLPack and held until the call ends.

#pragma once

#include "rocmlir/Runtime/Device.h"
#include "rocmlir/Runtime/ElementTypes.h"

#include <nanobind/ndarray.h>

namespace rocmlir::python {

namespace nb = nanobind;

/// Becomes rocmlir.Error.
struct Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

template <typename T>
T unwrap(Result<T> result) {
  if (!result)
    throw Error(result.message());
  return std::move(*result);
}

nb::dlpack::dtype toDlpack(const ElementType &type);
int toDlpack(DeviceKind kind);

/// A kernel sees a host array as a row-major copy. It sees a device array in place, as a flat
/// buffer that starts at the aligned address just below the first element.
struct Array {
  nb::ndarray<nb::ro> tensor;
  const ElementType *type;
  bool written;

  bool isOnHost() const;
  /// These three count elements of the buffer that the kernel sees.
  int64_t getStride(size_t axis) const;
  int64_t getOffset() const;
  int64_t getExtent() const;
  int64_t countBytes() const { return type->countBytes(getExtent()); }
  DeviceAddress getAddress() const;

  /// For host arrays.
  std::string gather() const;
  void scatter(std::string_view bytes) const;
};

class Arguments {
public:
  /// Refuses an array that is on another device than the earlier ones, or that shares memory with
  /// one while either is written.
  void add(nb::handle object, bool written);
  /// Equal for calls that the same kernel can serve.
  nb::bytes getKey() const;
  /// The elements of a host array, in row-major order.
  nb::bytes read(size_t index) const;

  std::vector<Array> arrays;
};

} // namespace rocmlir::python
