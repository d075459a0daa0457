// Lists of cases: one line of rocmlir-gen flags each, with `#` comments. A line that holds
// alternatives, such as `-t {f16|bf16} {|-transB}`, stands for every combination.

#pragma once

#include "rocmlir/Support/Result.h"

#include <vector>

namespace rocmlir {

/// A case that names no -arch is repeated for each of `archs`. One that names another is left out.
Result<std::vector<std::string>> readCaseList(const std::string &path,
                                              const std::vector<std::string> &archs);

} // namespace rocmlir
