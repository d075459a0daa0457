#include "rocmlir/Support/Text.h"

#include "rocmlir/Support/Files.h"
#include "rocmlir/Support/Try.h"

#include <algorithm>
#include <charconv>

using namespace rocmlir;

namespace {

constexpr std::string_view utf8Mark = "\xEF\xBB\xBF";

struct Encoding {
  size_t unitBytes = 1;
  bool bigEndian = false;
  size_t markBytes = 0;
};

/// Without a mark, wide encodings show in the zero bytes of an ASCII first character.
Encoding detectEncoding(std::string_view bytes) {
  using namespace std::string_view_literals;
  const std::pair<std::string_view, Encoding> marks[] = {{"\xFF\xFE\0\0"sv, {4, false, 4}},
                                                         {"\0\0\xFE\xFF"sv, {4, true, 4}},
                                                         {"\xFF\xFE", {2, false, 2}},
                                                         {"\xFE\xFF", {2, true, 2}},
                                                         {utf8Mark, {1, false, 3}}};
  for (auto [mark, encoding] : marks)
    if (bytes.starts_with(mark))
      return encoding;
  if (bytes.size() >= 4 && bytes[0] && !bytes[1] && bytes[2] && !bytes[3])
    return {2, false, 0};
  if (bytes.size() >= 4 && !bytes[0] && bytes[1] && !bytes[2] && bytes[3])
    return {2, true, 0};
  return {};
}

void appendUtf8(std::string &text, uint32_t code) {
  int trailing = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
  text += char((trailing ? 0xFF80 >> trailing : 0) | code >> (6 * trailing));
  while (trailing--)
    text += char(0x80 | (code >> (6 * trailing) & 0x3F));
}

std::string toUtf8(std::string_view bytes, Encoding encoding) {
  std::string text;
  uint32_t highSurrogate = 0;
  for (size_t at = 0; at < bytes.size(); at += encoding.unitBytes) {
    uint32_t unit = 0;
    for (size_t i = 0; i < encoding.unitBytes; ++i)
      unit = unit << 8 | uint8_t(bytes[at + (encoding.bigEndian ? i : encoding.unitBytes - 1 - i)]);
    if (unit >> 10 == 0x36)
      highSurrogate = unit & 0x3FF;
    else if (unit >> 10 == 0x37)
      appendUtf8(text, 0x10000 + (highSurrogate << 10) + (unit & 0x3FF));
    else
      appendUtf8(text, unit);
  }
  return text;
}

/// Files that were joined keep their marks, each at the start of a line.
void unifyLines(std::string &text) {
  if (text.find('\r') == text.npos && text.find(utf8Mark) == text.npos)
    return;
  size_t kept = 0;
  for (size_t at = 0; at < text.size(); ++at)
    if ((!kept || text[kept - 1] == '\n') && text.compare(at, utf8Mark.size(), utf8Mark) == 0)
      at += utf8Mark.size() - 1;
    else if (text[at] != '\r')
      text[kept++] = text[at];
    else if (text[at + 1] != '\n')
      text[kept++] = '\n';
  text.resize(kept);
}

std::string_view trim(std::string_view text, std::string_view unwanted) {
  text.remove_prefix(std::min(text.find_first_not_of(unwanted), text.size()));
  return text.substr(0, text.find_last_not_of(unwanted) + 1);
}

constexpr std::string_view blanksAndQuotes = " \t\v\f\"";

} // namespace

Result<std::string> rocmlir::decodeText(std::string bytes, const std::string &name) {
  Encoding encoding = detectEncoding(bytes);
  if (bytes.size() % encoding.unitBytes)
    return fail("'", name, "' is UTF-", 8 * encoding.unitBytes, " text cut inside a character");
  std::string text = encoding.unitBytes == 1 ? std::move(bytes) : toUtf8(bytes, encoding);
  // Binary formats have a zero byte early on; a C string has one only at its end.
  std::string_view start = std::string_view(text).substr(0, 1024);
  if (start.find_first_not_of('\0', start.find('\0')) != start.npos)
    return fail("'", name, "' is a binary file, where text is expected");
  unifyLines(text);
  // Such text would read as something else once it was written back without its first mark.
  if (detectEncoding(text).unitBytes != 1)
    return fail("'", name, "' starts with the byte-order marks of two different encodings");
  return text;
}

Result<std::string> rocmlir::readTextFile(const std::string &path) {
  Result<std::string> bytes = readTextBytes(path);
  return bytes ? decodeText(std::move(*bytes), nameInput(path)) : bytes.failure();
}

Status rocmlir::checkVersionLine(std::string_view line, std::string_view kind, int newest,
                                 const std::string &name) {
  std::string prefix = "# rocmlir " + std::string(kind) + " ";
  line = trim(line, blanksAndQuotes);
  if (!line.starts_with(prefix))
    return ok();
  std::string_view number = trim(line.substr(prefix.size()), blanksAndQuotes);
  int version = 0;
  auto [end, error] = std::from_chars(number.begin(), number.end(), version);
  if (end == number.end() && (version > newest || error == std::errc::result_out_of_range))
    return fail("'", name, "' is a ", kind, " of version ", number,
                ", and this release reads up to ", newest);
  return ok();
}

Result<std::vector<ListedProblem>> rocmlir::readProblemLines(const std::string &path) {
  constexpr int newestVersion = 1;
  Result<std::string> text = readTextFile(path);
  if (!text)
    return text.failure();
  std::string name = nameInput(path);
  std::vector<ListedProblem> problems;
  std::istringstream lines(*text);
  int number = 0;
  for (std::string line; std::getline(lines, line);) {
    ++number;
    ROCMLIR_TRY(checkVersionLine(line, "problem list", newestVersion, name));
    line.resize(std::min(line.find('#'), line.size()));
    if (std::string_view problem = trim(line, blanksAndQuotes); !problem.empty())
      problems.push_back({name + ":" + std::to_string(number), std::string(problem)});
  }
  if (problems.empty())
    return fail("'", name, "' lists no problem");
  return problems;
}
