// Text as people save it, and the files that hold one entry a line.

#pragma once

#include "rocmlir/Support/Result.h"

#include <string>
#include <string_view>
#include <vector>

namespace rocmlir {

/// What readTextFile makes of a file's bytes. `name` is for messages.
Result<std::string> decodeText(std::string bytes, const std::string &name);

/// Fails if `line` is `# rocmlir KIND N`, and N is above `newest`.
Status checkVersionLine(std::string_view line, std::string_view kind, int newest,
                        const std::string &name);

struct ListedProblem {
  /// Such as "list.txt:3".
  std::string place;
  std::string text;
};

/// The lines of a problem list, without comments, blank rows and a spreadsheet's quotes. There is
/// at least one.
Result<std::vector<ListedProblem>> readProblemLines(const std::string &path);

} // namespace rocmlir
