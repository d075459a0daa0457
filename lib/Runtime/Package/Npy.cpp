#include "rocmlir/Runtime/Npy.h"

#include "Bytes.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <optional>

using namespace rocmlir;

namespace {

constexpr std::string_view magic = "\x93NUMPY";

/// What follows `key` in the header's Python dictionary.
std::string_view findValue(std::string_view header, std::string_view key) {
  size_t start = header.find_first_not_of(": \t", header.find(':', header.find(key)));
  return start == header.npos ? "" : header.substr(start);
}

std::optional<std::vector<int64_t>> parseShape(std::string_view text) {
  if (!text.starts_with('('))
    return std::nullopt;
  std::vector<int64_t> shape;
  // Python 2 wrote lengths with a trailing L.
  for (size_t at = 1; (at = text.find_first_not_of(" ,L", at)) != text.npos;) {
    if (text[at] == ')')
      return shape;
    auto [end, error] =
        std::from_chars(text.data() + at, text.data() + text.size(), shape.emplace_back());
    if (error != std::errc())
      break;
    at = end - text.data();
  }
  return std::nullopt;
}

std::string toRowMajor(std::string_view data, std::span<const int64_t> shape, int64_t width) {
  std::vector<int64_t> strides;
  int64_t count = 1;
  for (int64_t length : shape)
    strides.push_back(std::exchange(count, count * length));
  std::string ordered;
  ordered.reserve(data.size());
  for (int64_t index = 0; index < count; ++index) {
    int64_t offset = 0;
    for (int64_t rest = index, axis = shape.size(); axis--; rest /= shape[axis])
      offset += rest % shape[axis] * strides[axis];
    ordered += data.substr(offset * width, width);
  }
  return ordered;
}

} // namespace

Result<NpyArray> rocmlir::parseNpy(std::string_view file) {
  ByteReader reader(file);
  if (magic.starts_with(file))
    return fail(file.empty() ? "the file is empty" : "the .npy file is cut inside its header");
  if (file.starts_with("PK"))
    return fail("this is a zip archive, as numpy.savez writes; save one array with numpy.save");
  if (reader.take(magic.size()) != magic)
    return fail("not a NumPy .npy file");
  int version = reader.takeNumber<uint16_t>() & 0xFF;
  if (version > 3)
    return fail(".npy version ", version, " is newer than 3, the latest that can be read");
  std::string_view header =
      reader.take(version == 1 ? reader.takeNumber<uint16_t>() : reader.takeNumber<uint32_t>());
  if (reader.isCut())
    return fail("the .npy file is cut inside its header");

  std::string_view descriptor = findValue(header, "descr");
  std::string_view order = findValue(header, "fortran_order");
  std::optional<std::vector<int64_t>> shape = parseShape(findValue(header, "shape"));
  if (descriptor.empty() || order.empty() || !shape || countElements(*shape) < 0)
    return fail("the .npy header is malformed");
  if (descriptor.starts_with('['))
    return fail("structured NumPy arrays are not supported");
  descriptor = descriptor.substr(1, descriptor.find(descriptor[0], 1) - 1);
  std::string_view name =
      descriptor.substr(std::min(descriptor.find_first_not_of("<>|="), descriptor.size()));

  NpyArray array{.shape = *shape};
  for (const ElementType &type : ElementType::all())
    if (!name.empty() && type.numpyName == name)
      array.type = &type;
  if (!array.type && name != "V1" && name != "V2" && name != "f1")
    return fail("NumPy type '", descriptor, "' is not supported");
  int64_t width = name.back() - '0', bytes = countElements(array.shape) * width;
  if (int64_t(reader.remaining().size()) != bytes)
    return fail("a ", formatShape(array.shape), " array of '", descriptor, "' needs ", bytes,
                " bytes of data, but the file has ", reader.remaining().size());

  array.data = order.starts_with("True") ? toRowMajor(reader.remaining(), array.shape, width)
                                         : std::string(reader.remaining());
  if (descriptor.starts_with('>'))
    for (auto element = array.data.begin(); element != array.data.end(); element += width)
      std::reverse(element, element + width);
  return array;
}

Result<NpyArray> rocmlir::readNpy(const std::string &path) {
  Result<std::string> file = readFile(path);
  if (!file)
    return file.failure();
  Result<NpyArray> array = parseNpy(*file);
  if (!array)
    return fail(path, ": ", array.message());
  return array;
}

Result<std::string> rocmlir::convertElements(const NpyArray &array, const ElementType &type) {
  int64_t count = countElements(array.shape);
  bool mayBeBits = !array.type || array.type->numpyName.starts_with('u');
  bool sameWidth = int64_t(array.data.size()) * 8 == count * type.bits;
  if (array.type == &type || (mayBeBits && sameWidth && type.isFloat() && type.numpyName.empty()))
    return array.data;
  if (!array.type)
    return fail("its opaque elements cannot be read as ", type.name);

  std::vector<double> values = array.type->decodeAll(array.data, count);
  for (int64_t i = 0; i < count && !type.isFloat(); ++i)
    if (type.round(values[i]) != values[i])
      return fail("element ", i, " is ", values[i], ", which ", type.name, " cannot hold");
  return type.encodeAll(values);
}

std::string rocmlir::formatNpy(const ElementType &type, std::span<const int64_t> shape,
                               std::string_view data) {
  if (type.numpyName.empty()) {
    bool isSigned = type.kind == ElementType::Kind::Signed;
    const ElementType &wide = **ElementType::get(type.isFloat() ? "f32" : isSigned ? "i8" : "ui8");
    return formatNpy(wide, shape, wide.encodeAll(type.decodeAll(data, countElements(shape))));
  }
  std::string header = std::string("{'descr': '") + (type.bits == 8 ? '|' : '<') +
                       std::string(type.numpyName) + "', 'fortran_order': False, 'shape': (";
  for (int64_t length : shape)
    header += std::to_string(length) + ", ";
  header += "), }";
  // The data starts on a multiple of 64, after 10 bytes of preamble, the header and a line feed.
  header.append(63 - (header.size() + 10) % 64, ' ') += '\n';

  std::string file(magic);
  appendNumber<uint16_t>(file, 1);
  appendNumber<uint16_t>(file, header.size());
  return file.append(header).append(data);
}

Status rocmlir::addArrayFile(FileBatch &files, const std::string &path, const ElementType &type,
                             std::span<const int64_t> shape, std::string_view data) {
  return path.ends_with(".npy") ? files.add(path, formatNpy(type, shape, data))
                                : files.add(path, data);
}
