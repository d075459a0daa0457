// Reading and writing users' files. Needs no LLVM, so the runtime can use it too.

#pragma once

#include "rocmlir/Support/Result.h"

#include <string>
#include <string_view>

namespace rocmlir {

/// The bytes of `path`, or of standard input for "-".
Result<std::string> readFile(const std::string &path);

/// The same as UTF-8 with LF line ends, whether it was saved as UTF-8, UTF-16 or UTF-32, with or
/// without a byte-order mark, with LF, CRLF or CR.
Result<std::string> readTextFile(const std::string &path);

/// Replaces `path` in one step, so that an error or a kill leaves the earlier file whole. "-" is
/// standard output.
Status writeFile(const std::string &path, std::string_view bytes);

} // namespace rocmlir
