#include "rocmlir/Support/Flags.h"

#include "rocmlir/Support/Try.h"

#include <algorithm>
#include <charconv>
#include <numeric>
#include <utility>

#include <strings.h>

using namespace rocmlir;
using std::string_view;

static std::vector<std::string> split(string_view text, char separator) {
  std::vector<std::string> parts(1);
  for (char character : text)
    character == separator ? void(parts.emplace_back()) : parts.back().push_back(character);
  return parts;
}

static bool contains(const std::vector<std::string> &list, string_view item) {
  return std::ranges::count(list, item);
}

void FlagSet::section(string_view title) { currentSection = title; }

void FlagSet::add(string_view names, string_view valueName, string_view help, Setter set) {
  flags.push_back({split(names, ' '), std::string(valueName), std::string(help), currentSection,
                   std::move(set)});
}

static bool isWord(string_view text, const char *word) {
  return strcasecmp(std::string(text).c_str(), word) == 0;
}
static bool isTruthWord(string_view text) { return isWord(text, "true") || isWord(text, "false"); }

void FlagSet::add(string_view names, bool &target, string_view help) {
  add(names, "", help, [&target](string_view value) -> Status {
    if (!isTruthWord(value) && value != "0" && value != "1")
      return fail("'", value, "' is not true or false");
    target = isWord(value, "true") || value == "1";
    return ok();
  });
  noteDefault(target);
}

Status FlagSet::readInteger(string_view text, int64_t &target, int64_t least, int64_t most) {
  string_view digits = text.substr(0, text.find_last_not_of(" \t") + 1);
  digits.remove_prefix(std::min(digits.find_first_not_of(" \t"), digits.size()));
  auto [end, error] = std::from_chars(digits.begin(), digits.end(), target);
  if (error != std::errc() || end != digits.end())
    return fail("'", text, "' is not a whole number of at most 64 bits");
  if (target < least || target > most)
    return fail("it must be from ", least, " to ", most, ", not ", target);
  return ok();
}

void FlagSet::add(string_view names, int64_t &target, string_view help) {
  add(names, "N", help, [&target](string_view value) { return readInteger(value, target); });
  noteDefault(target);
}

void FlagSet::add(string_view names, std::optional<double> &target, string_view help) {
  add(names, "X", help, [&target](string_view value) -> Status {
    std::string text(value);
    char *end = nullptr;
    target = std::strtod(text.c_str(), &end);
    if (text.empty() || *end)
      return fail("'", value, "' is not a number");
    return ok();
  });
  noteDefault(target);
}

void FlagSet::add(string_view names, std::string &target, string_view valueName, string_view help) {
  add(names, valueName, help, [&target](string_view value) {
    target = value;
    return ok();
  });
  noteDefault(target);
}

void FlagSet::add(string_view names, std::vector<int64_t> &target, string_view help) {
  add(names, "N,...", help, [&target](string_view value) -> Status {
    for (const std::string &item : split(value, ','))
      ROCMLIR_TRY(readInteger(item, target.emplace_back()));
    return ok();
  });
  noteDefault(target);
}

void FlagSet::add(string_view names, std::vector<std::string> &target, string_view help) {
  add(names, "STEP,...", help, [&target](string_view value) {
    for (const std::string &item : split(value, ','))
      if (!item.empty())
        target.push_back(item);
    return ok();
  });
  noteDefault(target);
}

void FlagSet::addChoice(string_view names, std::string &target, string_view choices,
                        string_view help) {
  add(names, choices, help, [&target, choices = std::string(choices)](string_view value) -> Status {
    if (!contains(split(choices, '|'), value))
      return fail("'", value, "' is not one of ", choices);
    target = value;
    return ok();
  });
  noteDefault(target);
}

void FlagSet::addRepeated(string_view names, std::vector<std::string> &target,
                          string_view valueName, string_view help) {
  add(names, valueName, help, [&target](string_view value) {
    target.emplace_back(value);
    return ok();
  });
  noteDefault(target);
}

/// Letters that must be added, dropped or changed, whatever their case.
static size_t countEdits(string_view from, string_view to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (unsigned char letter : from) {
    size_t diagonal = row[0]++;
    for (size_t i = 1; i < row.size(); ++i)
      diagonal = std::exchange(
          row[i], std::min({row[i] + 1, row[i - 1] + 1,
                            diagonal + (std::tolower(letter) != std::tolower(to[i - 1]))}));
  }
  return row.back();
}

Failure FlagSet::refuseUnknown(string_view name) const {
  std::string hint;
  size_t distance = std::min<size_t>(3, name.size());
  for (const Flag &flag : flags)
    for (const std::string &known : flag.names)
      if (size_t edits = countEdits(name, known); edits < distance) {
        distance = edits;
        hint = "; did you mean '" + dashes + known + "'?";
      }
  return fail("unknown flag '", dashes, name, "'", hint);
}

Result<std::vector<std::string>> FlagSet::parse(const std::vector<std::string> &words) {
  std::vector<std::string> others;
  for (size_t i = 0; i < words.size(); ++i) {
    string_view word = words[i];
    if (word == "-" || !word.starts_with('-')) {
      others.push_back(words[i]);
      continue;
    }
    word.remove_prefix(word.starts_with("--") ? 2 : 1);
    size_t equals = word.find('=');
    string_view name = word.substr(0, equals), value = word.substr(equals + 1);
    auto flag =
        std::ranges::find_if(flags, [&](const Flag &known) { return contains(known.names, name); });
    if (flag == flags.end())
      return refuseUnknown(name);

    if (equals == word.npos) {
      bool isSwitch = flag->valueName.empty();
      if (i + 1 < words.size() && (!isSwitch || isTruthWord(words[i + 1])))
        value = words[++i];
      else if (isSwitch)
        value = "true";
      else
        return fail(dashes, name, " needs a value");
    }
    if (Status set = flag->set(value); !set)
      return fail(dashes, name, ": ", set.message());
    flag->givenAs = name;
  }
  return others;
}

const FlagSet::Flag &FlagSet::get(string_view name) const {
  auto flag =
      std::ranges::find_if(flags, [&](const Flag &known) { return known.names.front() == name; });
  // The names are the program's own, so a wrong one ends it.
  return flags.at(flag - flags.begin());
}

bool FlagSet::isGiven(string_view name) const { return !get(name).givenAs.empty(); }

Status FlagSet::check(const std::vector<Rule> &rules) const {
  for (const Rule &rule : rules)
    for (const std::string &name : split(rule.names, ' '))
      if (const Flag &flag = get(name);
          !rule.applies && !flag.givenAs.empty() && !(flag.isAtDefault && flag.isAtDefault()))
        return fail(dashes, flag.givenAs, " ", rule.otherwise);
  return ok();
}

std::string FlagSet::namesIn(string_view title, string_view except) const {
  std::string names;
  for (const Flag &flag : flags)
    if (flag.section.starts_with(title) && !contains(split(except, ' '), flag.names.front()))
      names += (names.empty() ? "" : " ") + flag.names.front();
  return names;
}

std::string FlagSet::help() const {
  constexpr size_t helpColumn = 36;
  std::string text, section;
  for (const Flag &flag : flags) {
    if (flag.help.empty())
      continue;
    if (std::exchange(section, flag.section) != flag.section)
      text += "\n" + section + ":\n";
    std::string usage;
    for (const std::string &name : flag.names)
      usage += (usage.empty() ? "  " : ", ") + dashes + name;
    if (!flag.valueName.empty())
      usage += "=" + flag.valueName;
    text += usage.size() + 2 > helpColumn ? usage + "\n" + std::string(helpColumn, ' ')
                                          : usage + std::string(helpColumn - usage.size(), ' ');
    text += flag.help + "\n";
  }
  return text;
}
