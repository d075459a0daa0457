// NumPy's .npy files. Reads versions 1 to 3, either byte order, and C or Fortran order.

#pragma once

#include "rocmlir/Runtime/ElementTypes.h"
#include "rocmlir/Support/Files.h"

namespace rocmlir {

/// Always little-endian and row-major.
struct NpyArray {
  /// Null for opaque elements, which is how ml_dtypes saves bf16 and 8-bit floats. Bool is i1.
  const ElementType *type = nullptr;
  std::vector<int64_t> shape;
  std::string data;
};

Result<NpyArray> parseNpy(std::string_view file);
/// Errors start with the path.
Result<NpyArray> readNpy(const std::string &path);

/// The array as a buffer of `type`. Floats are rounded to a narrower float type; a value that an
/// integer type cannot hold is an error. For a float type that NumPy lacks, opaque or unsigned
/// elements of the same width are taken as its bits.
Result<std::string> convertElements(const NpyArray &array, const ElementType &type);

/// A whole file. Types that NumPy lacks are widened, exactly, to f32 or to 8-bit integers.
std::string formatNpy(const ElementType &type, std::span<const int64_t> shape,
                      std::string_view data);

/// Adds `data` as a NumPy file if `path` ends in .npy, and else as it is.
Status addArrayFile(FileBatch &files, const std::string &path, const ElementType &type,
                    std::span<const int64_t> shape, std::string_view data);

} // namespace rocmlir
