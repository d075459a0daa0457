#include "rocmlir/Support/Text.h"

#include "rocmlir/Support/Files.h"
#include "rocmlir/Support/Try.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/ConvertUTF.h"

#include <algorithm>
#include <charconv>

using namespace rocmlir;

namespace {

constexpr std::string_view utf8Mark = "\xEF\xBB\xBF";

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
  auto isUtf16 = [](const std::string &text) {
    return llvm::hasUTF16ByteOrderMark({text.data(), text.size()});
  };
  std::string text;
  if (!isUtf16(bytes))
    text = std::move(bytes);
  else if (!llvm::convertUTF16ToUTF8String(llvm::ArrayRef(bytes.data(), bytes.size()), text))
    return fail("'", name, "' is UTF-16 text cut inside a character");
  // A C string has a zero byte only at its end.
  if (size_t zero = text.find('\0'); text.find_first_not_of('\0', zero) != text.npos)
    return fail("'", name, "' is a binary file or damaged: line ",
                1 + std::count(&text[0], &text[zero], '\n'),
                " holds a zero byte. If it is UTF-32, or UTF-16 without a byte-order mark, save it "
                "as UTF-8");
  unifyLines(text);
  // Such text would read as something else once it was written back without its first mark.
  if (isUtf16(text))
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
