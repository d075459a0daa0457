// The command line of the tools that link no LLVM. A flag has one or two dashes, and its value
// follows `=` or a space.

#pragma once

#include "rocmlir/Support/Result.h"

#include <functional>
#include <map>
#include <set>
#include <span>

namespace rocmlir {

struct PlainFlags {
  /// Names have no dashes.
  std::map<std::string, bool *> switches;
  std::set<std::string> valued;
  std::function<Status(const std::string &name, const std::string &value)> setValue;
  /// Gets each word that is no flag. If it is empty, such a word is an error.
  std::function<Status(const std::string &word)> addOperand;

  Status parse(std::span<char *const> words) const;
};

} // namespace rocmlir
