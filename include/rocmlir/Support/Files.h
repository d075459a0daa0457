// Reading and writing users' files. Needs no LLVM, so the runtime can use it too.

#pragma once

#include "rocmlir/Support/Result.h"

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace rocmlir {

/// The bytes of `path`, or of standard input for "-". They must fit the machine's memory.
Result<std::string> readFile(const std::string &path);

/// The same within the limits on the size of text, and not yet decoded.
Result<std::string> readTextBytes(const std::string &path);

/// The same as UTF-8 with LF line ends, from UTF-8 or from UTF-16 with a byte-order mark, with LF,
/// CRLF or CR. Unlike the rest, this needs LLVM.
Result<std::string> readTextFile(const std::string &path);

/// What messages call the input `path`.
inline std::string nameInput(const std::string &path) { return path == "-" ? "<stdin>" : path; }

/// Replaces `path` in one step, so that an error or a kill leaves the earlier file whole. "-" is
/// standard output.
Status writeFile(const std::string &path, std::string_view bytes);

/// Fails if two of `paths` are one file under any spelling, so that writing both would lose one.
/// Empty ones are passed over, and a device such as /dev/null may be named twice.
Status requireDistinctFiles(const std::vector<std::string> &paths);

/// Files that belong together: none is replaced until all have been written. What cannot be
/// replaced, such as standard output or a pipe, is written at once. No file may be added twice.
class FileBatch {
public:
  FileBatch() = default;
  FileBatch(const FileBatch &) = delete;
  FileBatch &operator=(const FileBatch &) = delete;
  ~FileBatch();

  Status add(const std::string &path, std::string_view bytes);
  Status commit();

private:
  struct Draft {
    std::string path, target, hidden;
  };
  std::vector<Draft> drafts;
  /// The path that each file was added under, by what identifies it.
  std::map<std::string, std::string> added;
};

} // namespace rocmlir
