// Flags in LLVM's spelling, with no global state: one or two dashes, and `-flag=value` or
// `-flag value`. A switch takes `true` or `false` as its next word too, as tuning keys write it.

#pragma once

#include "rocmlir/Support/Result.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"

#include <functional>
#include <optional>
#include <vector>

namespace rocmlir {

class FlagSet {
public:
  using Setter = std::function<Status(llvm::StringRef)>;

  /// Later flags are listed under `title` in the help.
  void section(llvm::StringRef title);

  // `names` holds the spellings, separated by spaces. Targets must outlive the set. A flag with an
  // empty `valueName` is a switch, and one with no help is not listed.
  void add(llvm::StringRef names, llvm::StringRef valueName, llvm::StringRef help, Setter set);
  void add(llvm::StringRef names, bool &target, llvm::StringRef help);
  void add(llvm::StringRef names, int64_t &target, llvm::StringRef help);
  void add(llvm::StringRef names, std::optional<double> &target, llvm::StringRef help);
  void add(llvm::StringRef names, std::string &target, llvm::StringRef valueName,
           llvm::StringRef help);
  /// Lists are separated by commas, and a repeated flag adds to its list.
  void add(llvm::StringRef names, std::vector<int64_t> &target, llvm::StringRef help);
  void add(llvm::StringRef names, std::vector<std::string> &target, llvm::StringRef help);
  /// `choices` is such as "set|atomic_add".
  void addChoice(llvm::StringRef names, std::string &target, llvm::StringRef choices,
                 llvm::StringRef help);

  /// Returns the words that are not flags.
  Result<std::vector<std::string>> parse(llvm::ArrayRef<std::string> words);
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
  Status check(llvm::ArrayRef<Rule> rules) const;
  /// The flags under the titles that start with `title`, but for `except`, as a rule names them.
  std::string namesIn(llvm::StringRef title, llvm::StringRef except = "") const;
  bool isGiven(llvm::StringRef name) const;

private:
  struct Flag {
    llvm::SmallVector<std::string, 2> names;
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
  const Flag &get(llvm::StringRef name) const;
  Failure refuseUnknown(llvm::StringRef name) const;

  std::vector<Flag> flags;
  std::string currentSection;
};

} // namespace rocmlir
