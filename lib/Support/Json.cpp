#include "rocmlir/Support/Json.h"

#include <bit>
#include <cstdint>
#include <cstdio>

/// The length of the character that starts `text`, or 0 if it is malformed.
static size_t measureCharacter(std::string_view text) {
  size_t length = std::countl_one(uint8_t(text[0]));
  if (length == 0)
    return 1;
  if (length == 1 || length > 4 || length > text.size())
    return 0;
  uint32_t code = text[0] & (0x7F >> length);
  for (size_t i = 1; i < length; ++i) {
    if ((text[i] & 0xC0) != 0x80)
      return 0;
    code = code << 6 | (text[i] & 0x3F);
  }
  const uint32_t smallest[] = {0x80, 0x800, 0x10000};
  bool surrogate = code >> 11 == 0x1B;
  return code < smallest[length - 2] || code > 0x10FFFF || surrogate ? 0 : length;
}

std::string rocmlir::quoteJson(std::string_view text) {
  std::string quoted = "\"";
  while (!text.empty()) {
    size_t length = measureCharacter(text);
    if (length == 0 || uint8_t(text[0]) < 0x20) {
      char escape[8];
      std::snprintf(escape, sizeof escape, "\\u%04x", length ? text[0] : 0xFFFD);
      quoted += escape;
    } else {
      if (text[0] == '"' || text[0] == '\\')
        quoted += '\\';
      quoted += text.substr(0, length);
    }
    text.remove_prefix(length ? length : 1);
  }
  return quoted + '"';
}
