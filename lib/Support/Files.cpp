#include "rocmlir/Support/Files.h"

#include <atomic>
#include <cerrno>
#include <cstring>
#include <fcntl.h>
#include <filesystem>
#include <sys/stat.h>
#include <unistd.h>

using namespace rocmlir;

namespace {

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
                                                         {"\xEF\xBB\xBF", {1, false, 3}}};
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
  if (encoding.unitBytes == 1)
    return std::string(bytes);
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

/// Returns 0 or the errno.
int writeAll(int file, std::string_view bytes) {
  while (!bytes.empty()) {
    ssize_t written = write(file, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR)
      return errno;
    bytes.remove_prefix(std::max<ssize_t>(written, 0));
  }
  return 0;
}

int writeAndClose(int file, std::string_view bytes) {
  if (file < 0)
    return errno;
  int error = writeAll(file, bytes);
  return close(file) && !error ? errno : error;
}

int replaceFile(const std::string &path, std::string_view bytes) {
  struct stat earlier;
  bool exists = stat(path.c_str(), &earlier) == 0;
  // A pipe or a device cannot be renamed over.
  if (exists && !S_ISREG(earlier.st_mode))
    return writeAndClose(open(path.c_str(), O_WRONLY | O_CLOEXEC), bytes);

  std::error_code unresolved;
  std::filesystem::path target = std::filesystem::weakly_canonical(path, unresolved);
  if (unresolved)
    return unresolved.value();
  static std::atomic<unsigned> serial;
  std::filesystem::path draft = target.parent_path() / (".rocmlir-" + std::to_string(getpid()) +
                                                        "-" + std::to_string(serial++));
  mode_t mode = exists ? earlier.st_mode & 0777 : 0666;
  int error =
      writeAndClose(open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, mode), bytes);
  if (!error && rename(draft.c_str(), target.c_str()))
    error = errno;
  if (error)
    unlink(draft.c_str());
  return error;
}

} // namespace

Result<std::string> rocmlir::readFile(const std::string &path) {
  int file = path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC);
  int error = file < 0 ? errno : 0;
  std::string bytes;
  char block[1 << 16];
  while (!error) {
    ssize_t count = read(file, block, sizeof block);
    if (count == 0)
      break;
    if (count > 0)
      bytes.append(block, count);
    else if (errno != EINTR)
      error = errno;
  }
  if (file >= 0)
    close(file);
  if (error)
    return fail("cannot read '", path, "': ", std::strerror(error));
  return bytes;
}

Result<std::string> rocmlir::readTextFile(const std::string &path) {
  Result<std::string> bytes = readFile(path);
  if (!bytes)
    return bytes;
  Encoding encoding = detectEncoding(*bytes);
  if (bytes->size() % encoding.unitBytes)
    return fail("'", path, "' is UTF-", 8 * encoding.unitBytes, " text cut inside a character");
  std::string text = toUtf8(std::string_view(*bytes).substr(encoding.markBytes), encoding);
  size_t kept = 0;
  for (size_t at = 0; at < text.size(); ++at)
    if (text[at] != '\r')
      text[kept++] = text[at];
    else if (text[at + 1] != '\n')
      text[kept++] = '\n';
  text.resize(kept);
  return text;
}

Status rocmlir::writeFile(const std::string &path, std::string_view bytes) {
  if (int error = path == "-" ? writeAll(STDOUT_FILENO, bytes) : replaceFile(path, bytes))
    return fail("cannot write '", path, "': ", std::strerror(error));
  return ok();
}
