#include "rocmlir/Runtime/Bundle.h"

#include "Bytes.h"

#include <elf.h>

using namespace rocmlir;

namespace {

constexpr std::string_view magic = "__CLANG_OFFLOAD_BUNDLE__";
constexpr std::string_view compressedMagic = "CCOB";
constexpr uint64_t payloadAlignment = 4096;

bool runsOn(std::string_view entry, std::string_view device) {
  size_t features = entry.find(':');
  if (entry.substr(0, features) != device.substr(0, device.find(':')))
    return false;
  for (size_t at = features; at != entry.npos;) {
    size_t next = entry.find(':', at + 1);
    std::string opposite(entry.substr(at, next - at));
    opposite.back() = opposite.back() == '+' ? '-' : '+';
    if (device.find(opposite) != device.npos)
      return false;
    at = next;
  }
  return true;
}

} // namespace

bool rocmlir::isBundle(std::string_view bytes) {
  return bytes.starts_with(magic) || bytes.starts_with(compressedMagic);
}

std::string rocmlir::writeBundle(std::span<const BundleEntry> entries) {
  std::vector<std::pair<std::string, std::string_view>> parts = {
      {"host-x86_64-unknown-linux-gnu-", ""}};
  for (const BundleEntry &entry : entries)
    parts.emplace_back("hipv4-amdgcn-amd-amdhsa--" + entry.target, entry.binary);
  uint64_t headerBytes = magic.size() + sizeof(uint64_t);
  for (auto &[id, binary] : parts)
    headerBytes += 3 * sizeof(uint64_t) + id.size();

  std::string header(magic), payloads;
  appendNumber<uint64_t>(header, parts.size());
  for (auto &[id, binary] : parts) {
    payloads.append(-(headerBytes + payloads.size()) % payloadAlignment, 0);
    appendNumber<uint64_t>(header, headerBytes + payloads.size());
    appendNumber<uint64_t>(header, binary.size());
    appendNumber<uint64_t>(header, id.size());
    header += id;
    payloads += binary;
  }
  return header + payloads;
}

Result<std::vector<BundleEntry>> rocmlir::readBundle(std::string_view bytes) {
  if (bytes.starts_with(compressedMagic))
    return fail("compressed offload bundles are not supported; build with --no-offload-compress");
  ByteReader reader(bytes);
  if (reader.take(magic.size()) != magic)
    return fail("not a clang offload bundle");
  std::vector<BundleEntry> entries;
  uint64_t total = 0;
  for (auto count = reader.takeNumber<uint64_t>(); count && !reader.isCut(); --count) {
    auto offset = reader.takeNumber<uint64_t>(), size = reader.takeNumber<uint64_t>();
    std::string_view id = reader.take(reader.takeNumber<uint64_t>());
    if (offset > bytes.size() || size > bytes.size() - offset)
      return fail("the offload bundle is cut: an entry lies past its end");
    // Entries are copied, so a small file could otherwise name its bytes until memory runs out.
    if ((total += size) > bytes.size())
      return fail("the offload bundle is damaged: its entries overlap");
    if (size_t chip = id.find("-gfx"); chip != id.npos && id.find("amdgcn") != id.npos)
      entries.push_back({std::string(id.substr(chip + 1)), std::string(bytes, offset, size)});
  }
  if (reader.isCut())
    return fail("the offload bundle is cut inside its header");
  return entries;
}

Result<std::string> rocmlir::chooseBundleEntry(std::string_view bytes, std::string_view target) {
  Result<std::vector<BundleEntry>> entries = readBundle(bytes);
  if (!entries)
    return entries.failure();
  std::string others;
  for (BundleEntry &entry : *entries) {
    if (runsOn(entry.target, target))
      return std::move(entry.binary);
    others += (others.empty() ? "" : ", ") + entry.target;
  }
  return fail("the bundle has no code for ", target, "; it holds ",
              others.empty() ? "no AMD GPU code" : others);
}

Status rocmlir::checkFeatures(std::string_view codeObject, std::string_view features) {
  ByteReader reader(codeObject);
  reader.take(offsetof(Elf64_Ehdr, e_flags));
  auto flags = reader.takeNumber<uint32_t>();
  // Two bits each: unsupported, any, off and on.
  for (const auto &[name, shift] : {std::pair<std::string, int>{"xnack", 8}, {"sramecc", 10}})
    if (uint32_t setting = flags >> shift & 3; setting >= 2)
      if (std::string opposite = name + "+-"[setting - 2]; features.find(opposite) != features.npos)
        return fail("the code is for ", name, "-+"[setting - 2], ", but the device has ", opposite);
  return ok();
}
