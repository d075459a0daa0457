// The bytes of a package: a magic string, the version, the body's size and checksum, then the body.
// One list of fields serves both writing and reading, so the two cannot drift apart. Numbers are
// little-endian; a string, list or optional starts with its count. Any change to the list needs a
// new version.

#include "PackageFormat.h"

#include "Bytes.h"
#include "rocmlir/Runtime/Package.h"
#include "rocmlir/Support/Files.h"
#include "rocmlir/Support/Try.h"

#include <bit>
#include <utility>

using namespace rocmlir;

namespace {

constexpr std::string_view magic = "ROCMLIR-PACKAGE\n";
static_assert(packageHeaderBytes == magic.size() + 3 * sizeof(uint64_t));

/// Error bounds are stored in 16 bits each, rounded up.
template <typename Floats>
struct Coarse {
  Floats &values;
};

template <typename Archive, typename Record>
void visitFields(Archive &archive, Record &record) {
  auto visit = [&](auto &&...fields) { (archive.transfer(fields), ...); };
  using Type = std::remove_const_t<Record>;
  if constexpr (std::is_same_v<Type, KernelArgument>)
    visit(record.elementType, record.shape, record.bytes, record.written, record.prefill);
  else if constexpr (std::is_same_v<Type, Kernel>)
    visit(record.name, record.chip, record.binary, record.perfConfig, record.workgroups,
          record.workgroupSize, record.dynamicLdsBytes, record.arguments);
  else if constexpr (std::is_same_v<Type, NumberRange>)
    visit(record.low, record.high);
  else if constexpr (std::is_same_v<Type, Expectation>)
    visit(record.data, record.absolute, record.relative, Coarse{record.bounds});
  else if constexpr (std::is_same_v<Type, PackageBuffer>)
    visit(record.name, record.role, record.elementType, record.shape, record.arenaOffset,
          record.data, record.seed, record.range, record.enforceRange, record.expected);
  else if constexpr (std::is_same_v<Type, PackageLaunch>)
    visit(record.kernel, record.buffers, record.label);
  else if constexpr (std::is_same_v<Type, PackageScalar>)
    visit(record.name, record.value);
  else if constexpr (std::is_same_v<Type, SizeLimits>)
    visit(record.least, record.most, record.multiple);
  else if constexpr (std::is_same_v<Type, KernelChoice>)
    visit(record.kernel, record.replacement, record.conditions);
  else if constexpr (std::is_same_v<Type, KernelChoice::Condition>)
    visit(record.scalar, record.limits);
  else if constexpr (std::is_same_v<Type, TokenCount>)
    visit(record.mask, record.scalar, record.launches);
  else if constexpr (std::is_same_v<Type, Intake>)
    visit(record.buffer, record.format);
  else if constexpr (std::is_same_v<Type, Watches>)
    visit(record.faults, record.buffers);
  else if constexpr (std::is_same_v<Type, Formula>)
    visit(record.steps);
  else if constexpr (std::is_same_v<Type, Formula::Step>)
    visit(record.op, record.value);
  else if constexpr (std::is_same_v<Type, SplitKv>)
    visit(record.output, record.lse, record.splits, record.outputOffsets, record.lseOffsets);
  else
    visit(record.description, record.kernels, record.buffers, record.arenaBytes, record.launches,
          record.splitKv);
  if (archive.version < 2)
    return;
  if constexpr (std::is_same_v<Type, KernelArgument>)
    visit(record.isScalar);
  else if constexpr (std::is_same_v<Type, Kernel>)
    visit(record.grid);
  else if constexpr (std::is_same_v<Type, PackageBuffer>)
    visit(record.isRequired, record.sample);
  else if constexpr (std::is_same_v<Type, PackageLaunch> || std::is_same_v<Type, Package>)
    visit(record.scalars);
  if (archive.version < 3)
    return;
  if constexpr (std::is_same_v<Type, KernelArgument>)
    visit(record.lengths, record.name, record.limits, record.likely);
  else if constexpr (std::is_same_v<Type, PackageScalar>)
    visit(record.limits, record.formula);
  else if constexpr (std::is_same_v<Type, PackageBuffer>)
    visit(record.lengths, record.slot);
  else if constexpr (std::is_same_v<Type, Package>)
    visit(record.choices, record.tokenCount, record.intakes, record.watches);
  if (archive.version < 4)
    return;
  if constexpr (std::is_same_v<Type, KernelArgument>)
    visit(record.isWorkspace);
}

struct Writer {
  std::string &bytes;
  uint64_t version = currentPackageVersion;

  template <typename T>
  void transfer(const T &value) {
    if constexpr (std::is_scalar_v<T>)
      appendNumber(bytes, value);
    else
      visitFields(*this, value);
  }
  void transfer(const std::string &text) {
    transfer(uint64_t(text.size()));
    bytes += text;
  }
  template <typename T>
  void transfer(const std::vector<T> &list) {
    transfer(uint64_t(list.size()));
    for (const T &item : list)
      transfer(item);
  }
  template <typename T>
  void transfer(const std::optional<T> &value) {
    transfer(value.has_value());
    if (value)
      transfer(*value);
  }
  void transfer(Coarse<const std::vector<float>> list) {
    transfer(uint64_t(list.values.size()));
    for (float value : list.values)
      transfer(uint16_t((std::bit_cast<uint32_t>(value) + 0xFFFF) >> 16));
  }
};

struct Reader : ByteReader {
  using ByteReader::ByteReader;
  uint64_t version = 0;

  template <typename T>
  void transfer(T &value) {
    if constexpr (std::is_scalar_v<T>)
      value = takeNumber<T>();
    else
      visitFields(*this, value);
  }
  void transfer(bool &value) { value = takeNumber<uint8_t>(); }
  void transfer(std::string &text) { text = take(takeNumber<uint64_t>()); }
  template <typename T>
  void transfer(std::vector<T> &list) {
    for (auto count = takeNumber<uint64_t>(); count && !isCut(); --count)
      transfer(list.emplace_back());
  }
  template <typename T>
  void transfer(std::optional<T> &value) {
    if (takeNumber<uint8_t>())
      transfer(value.emplace());
  }
  void transfer(Coarse<std::vector<float>> list) {
    for (auto count = takeNumber<uint64_t>(); count && !isCut(); --count)
      list.values.push_back(std::bit_cast<float>(uint32_t(takeNumber<uint16_t>()) << 16));
  }
};

/// Each step is a bijection of the state, so a change within one word always shows.
uint64_t checksum(std::string_view bytes) {
  uint64_t state = bytes.size();
  for (size_t at = 0; at < bytes.size(); at += sizeof state) {
    uint64_t word = 0;
    std::memcpy(&word, &bytes[at], std::min(sizeof word, bytes.size() - at));
    state = std::rotl((state ^ word) * 0x9E3779B97F4A7C15, 31);
  }
  return state;
}

/// Version 1 did not mark a model's inputs, and held their samples as defaults. A kernel's inputs
/// have seeds, and the trials of a tuning run are only ever timed.
void upgradeModel(Package &package) {
  if (!package.description.ends_with(" in f16") && !package.description.ends_with(" in f32"))
    return;
  for (PackageBuffer &buffer : package.buffers) {
    if (buffer.role != PackageBuffer::Role::Input || buffer.seed)
      continue;
    buffer.isRequired = true;
    buffer.sample = std::exchange(buffer.data, {});
    package.lacksOverflowChecks = package.description.ends_with(" in f16");
  }
}

} // namespace

bool rocmlir::isPackage(std::string_view bytes) { return bytes.starts_with(magic); }

void rocmlir::sealPackage(std::string &bytes, uint64_t version) {
  std::string header(magic);
  std::string_view body = std::string_view(bytes).substr(packageHeaderBytes);
  for (uint64_t field : {version, uint64_t(body.size()), checksum(body)})
    appendNumber(header, field);
  bytes.replace(0, packageHeaderBytes, header);
}

std::string rocmlir::serializePackage(const Package &package) {
  std::string bytes(packageHeaderBytes, 0);
  Writer{bytes}.transfer(package);
  sealPackage(bytes);
  return bytes;
}

Result<Package> rocmlir::parsePackage(std::string_view bytes) {
  if (bytes.empty())
    return fail("the package is empty");
  Reader reader(bytes);
  if (reader.take(magic.size()) != magic && !magic.starts_with(bytes))
    return fail("not a rocMLIR package");
  uint64_t version = reader.version = reader.takeNumber<uint64_t>();
  if (version > currentPackageVersion)
    return fail("the package has format version ", version, ", but this program reads up to ",
                currentPackageVersion, "; use a newer release");
  auto size = reader.takeNumber<uint64_t>(), sum = reader.takeNumber<uint64_t>();
  if (reader.isCut() || reader.remaining().size() < size)
    return fail("the package is cut short, at ", bytes.size(), " bytes");
  if (checksum(reader.remaining()) != sum)
    return fail("the package is damaged: its checksum does not match");
  Package package;
  reader.transfer(package);
  if (version == 0 || reader.isCut() || !reader.remaining().empty() ||
      size != bytes.size() - packageHeaderBytes)
    return fail("the package is damaged: its fields do not fit its size");
  ROCMLIR_TRY(package.validate());
  if (version == 1)
    upgradeModel(package);
  return package;
}

Result<Package> rocmlir::readPackage(const std::string &path) {
  Result<std::string> bytes = readFile(path);
  if (!bytes)
    return bytes.failure();
  Result<Package> package = parsePackage(*bytes);
  if (!package)
    return fail(path, ": ", package.message());
  return package;
}

Status rocmlir::writePackage(const std::string &path, const Package &package) {
  ROCMLIR_TRY(package.validate());
  return writeFile(path, serializePackage(package));
}
