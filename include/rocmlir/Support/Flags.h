// Flags in LLVM's spelling, with no global state and no LLVM: one or two dashes, and `-flag=value`
// or `-flag value`. A switch takes `true` or `false` as its next word too, as tuning keys write it.

#pragma once

#include "rocmlir/Support/Result.h"

#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <vector>

namespace rocmlir {

class FlagSet {
public:
  using Setter = std::function<Status(std::string_view)>;

  /// `dashes` is how the help and messages spell a flag.
  explicit FlagSet(std::string dashes = "-") : dashes(std::move(dashes)) {}

  /// Later flags are listed under `title` in the help.
  void section(std::string_view title);

  // `names` holds the spellings, separated by spaces. Targets must outlive the set. A flag with an
  // empty `valueName` is a switch, and one with no help is not listed.
  void add(std::string_view names, std::string_view valueName, std::string_view help, Setter set);
  void add(std::string_view names, bool &target, std::string_view help);
  void add(std::string_view names, int64_t &target, std::string_view help);
  void add(std::string_view names, std::optional<double> &target, std::string_view help);
  void add(std::string_view names, std::string &target, std::string_view valueName,
           std::string_view help);
  /// Lists are separated by commas, and a repeated flag adds to its list.
  void add(std::string_view names, std::vector<int64_t> &target, std::string_view help);
  void add(std::string_view names, std::vector<std::string> &target, std::string_view help);
  /// Each use of the flag adds its whole value.
  void addRepeated(std::string_view names, std::vector<std::string> &target,
                   std::string_view valueName, std::string_view help);
  template <typename Integer>
  void addCount(std::string_view names, Integer &target, int64_t least, std::string_view help) {
    add(names, "N", help, [&target, least](std::string_view text) {
      int64_t count = 0;
      Status read = readInteger(text, count, least, std::numeric_limits<Integer>::max());
      target = Integer(count);
      return read;
    });
  }
  /// `choices` is such as "set|atomic_add".
  void addChoice(std::string_view names, std::string &target, std::string_view choices,
                 std::string_view help);

  /// Returns the words that are not flags.
  Result<std::vector<std::string>> parse(const std::vector<std::string> &words);
  std::string help() const;

  /// When some flags have an effect. `names` are first spellings, separated by spaces.
  struct Rule {
    std::string names;
    bool applies;
    /// Ends the sentence that the flag begins, such as "needs -ph".
    std::string otherwise;
  };
  /// Refuses a flag that was given where it has no effect. One that only repeats its default
  /// passes, since scripts spell those out.
  Status check(const std::vector<Rule> &rules) const;
  /// The flags under the titles that start with `title`, but for `except`, as a rule names them.
  std::string namesIn(std::string_view title, std::string_view except = "") const;
  bool isGiven(std::string_view name) const;

private:
  struct Flag {
    std::vector<std::string> names;
    std::string valueName, help, section;
    Setter set;
    /// Null if the flag has no default.
    std::function<bool()> isAtDefault;
    /// As it was typed; empty if it was not.
    std::string givenAs;
  };
  template <typename T>
  void noteDefault(const T &target) {
    flags.back().isAtDefault = [&target, initial = target] { return target == initial; };
  }
  static Status readInteger(std::string_view text, int64_t &target, int64_t least = INT64_MIN,
                            int64_t most = INT64_MAX);
  const Flag &get(std::string_view name) const;
  Failure refuseUnknown(std::string_view name) const;

  std::vector<Flag> flags;
  std::string dashes, currentSection;
};

} // namespace rocmlir
