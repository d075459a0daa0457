#include "Files.h"

#include "rocmlir/Runtime/PackageSizes.h"
#include "rocmlir/Support/Files.h"
#include "rocmlir/Support/Try.h"

#include <algorithm>
#include <filesystem>
#include <iomanip>
#include <unistd.h>

using namespace rocmlir;
namespace fs = std::filesystem;

static Status setInput(PackageBuffer &buffer, const NpyArray &array) {
  if (array.shape != buffer.shape)
    return fail("it is ", formatShape(array.shape), ", but the package was compiled for ",
                formatShape(buffer.shape));
  Result<std::string> data = convertElements(array, buffer.type());
  if (!data)
    return data.failure();
  buffer.data = std::move(*data);
  for (int64_t i = 0, size = countElements(buffer.shape); buffer.enforceRange && i < size; ++i) {
    double index = buffer.type().load(buffer.data, i);
    if (index < buffer.range->low || index > buffer.range->high)
      return fail("element ", i, " is ", std::fixed, std::setprecision(0), index,
                  ", outside the model's range of ", buffer.range->low, " to ", buffer.range->high);
  }
  return ok();
}

bool rocmlir::hasOpenAxes(const Package &package) {
  return std::ranges::any_of(package.buffers,
                             [](const PackageBuffer &buffer) { return !buffer.lengths.empty(); });
}

Status rocmlir::setSizes(Package &package, const ModelOptions &options, bool mayBeFixed) {
  if (!hasOpenAxes(package))
    return ok();
  SizeSolver solver(package);
  for (const auto &[name, length] : options.dimensions)
    if (Status status = solver.set(name + "=" + std::to_string(length)); !status && !mayBeFixed)
      return fail("--dim: ", status.message());
  for (const PackageBuffer &buffer : package.buffers)
    if (auto given = options.shapes.find(buffer.name);
        given != options.shapes.end() && buffer.role == PackageBuffer::Role::Input)
      solver.bind(&buffer - package.buffers.data(), given->second);
  for (const auto &[name, shape] : options.shapes)
    ROCMLIR_TRY(package.findBuffer(name));
  Result<ScalarValues> values = solver.solve();
  ROCMLIR_TRY(values);
  return resize(package, *values);
}

Status rocmlir::setInputs(Package &package, const Arrays &arrays, bool needsEveryInput) {
  for (const auto &[name, array] : arrays) {
    Result<int64_t> index = package.findBuffer(name);
    if (!index)
      return index.failure();
    if (package.buffers[*index].role != PackageBuffer::Role::Input)
      return fail("'", name, "' is an output, not an input");
    if (Status status = setInput(package.buffers[*index], array); !status)
      return fail("input '", name, "': ", status.message());
  }
  for (const PackageBuffer &buffer : package.buffers)
    if (needsEveryInput && buffer.role == PackageBuffer::Role::Input &&
        !arrays.contains(buffer.name))
      return fail("no --input is given for '", buffer.name, "'");
  return ok();
}

std::string rocmlir::escapeFileName(std::string_view name) {
  constexpr std::string_view digits = "0123456789ABCDEF";
  std::string escaped;
  for (unsigned char byte : name) {
    if (byte == '/' || byte == '%' || byte < ' ')
      escaped += {'%', digits[byte / 16], digits[byte % 16]};
    else
      escaped += char(byte);
  }
  return escaped;
}

Status rocmlir::checkFolder(const std::string &folder) {
  std::error_code error;
  fs::path nearest = fs::absolute(folder, error);
  while (!fs::exists(nearest, error) && nearest.has_relative_path())
    nearest = nearest.parent_path();
  if (!fs::is_directory(nearest, error) || access(nearest.c_str(), W_OK) != 0)
    return fail("cannot write into '", folder, "': ", nearest, " is no writable folder");
  return ok();
}

Status rocmlir::writeFolder(const std::string &folder, const FileContents &files) {
  ROCMLIR_TRY(checkFolder(folder));
  std::error_code error;
  bool isNew = fs::create_directories(folder, error);
  auto writeAll = [&]() -> Status {
    FileBatch batch;
    for (const auto &[name, bytes] : files) {
      fs::path path = fs::path(folder) / name;
      if (fs::is_directory(path, error))
        return fail("cannot write ", path, ": it is a folder");
      ROCMLIR_TRY(batch.add(path, bytes));
    }
    return batch.commit();
  };
  Status status = writeAll();
  if (!status && isNew)
    fs::remove(folder, error);
  return status;
}
