// Little-endian fields of binary files. A reader never looks past the end of its input.

#pragma once

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

namespace rocmlir {

template <typename Number>
void appendNumber(std::string &bytes, Number value) {
  bytes.append(reinterpret_cast<const char *>(&value), sizeof value);
}

/// After running out of input it gives zeros and empty strings, so one check at the end is enough.
class ByteReader {
public:
  explicit ByteReader(std::string_view bytes) : rest(bytes) {}

  std::string_view take(uint64_t count) {
    cut |= count > rest.size();
    std::string_view taken = cut ? std::string_view("") : rest.substr(0, count);
    rest.remove_prefix(taken.size());
    return taken;
  }

  template <typename Number>
  Number takeNumber() {
    Number value{};
    std::string_view bytes = take(sizeof value);
    std::memcpy(&value, bytes.data(), bytes.size());
    return value;
  }

  std::string_view remaining() const { return rest; }
  bool isCut() const { return cut; }

private:
  std::string_view rest;
  bool cut = false;
};

} // namespace rocmlir
