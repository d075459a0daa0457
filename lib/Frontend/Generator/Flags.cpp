#include "rocmlir/Frontend/GeneratorFlags.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/ErrorHandling.h"

using namespace llvm;
using namespace rocmlir;

void FlagSet::section(StringRef title) { currentSection = title; }

void FlagSet::add(StringRef names, StringRef valueName, StringRef help, Setter set) {
  Flag flag{{}, valueName.str(), help.str(), currentSection, std::move(set)};
  for (StringRef name : split(names, ' '))
    flag.names.push_back(name.str());
  flags.push_back(std::move(flag));
}

static bool isTruthWord(StringRef word) {
  return word.equals_insensitive("true") || word.equals_insensitive("false");
}

void FlagSet::add(StringRef names, bool &target, StringRef help) {
  add(names, "", help, [&target](StringRef value) -> Status {
    if (!isTruthWord(value) && value != "0" && value != "1")
      return fail("'", value.str(), "' is not true or false");
    target = value.equals_insensitive("true") || value == "1";
    return ok();
  });
  noteDefault(target);
}

static Status readInteger(StringRef text, int64_t &target) {
  if (text.trim().getAsInteger(10, target))
    return fail("'", text.str(), "' is not a whole number of at most 64 bits");
  return ok();
}

void FlagSet::add(StringRef names, int64_t &target, StringRef help) {
  add(names, "N", help, [&target](StringRef value) { return readInteger(value, target); });
  noteDefault(target);
}

void FlagSet::add(StringRef names, std::optional<double> &target, StringRef help) {
  add(names, "X", help, [&target](StringRef value) -> Status {
    if (value.getAsDouble(target.emplace()))
      return fail("'", value.str(), "' is not a number");
    return ok();
  });
  noteDefault(target);
}

void FlagSet::add(StringRef names, std::string &target, StringRef valueName, StringRef help) {
  add(names, valueName, help, [&target](StringRef value) {
    target = value;
    return ok();
  });
  noteDefault(target);
}

void FlagSet::add(StringRef names, std::vector<int64_t> &target, StringRef help) {
  add(names, "N,...", help, [&target](StringRef value) {
    for (StringRef item : split(value, ','))
      if (Status read = readInteger(item, target.emplace_back()); !read)
        return read;
    return ok();
  });
  noteDefault(target);
}

void FlagSet::add(StringRef names, std::vector<std::string> &target, StringRef help) {
  add(names, "STEP,...", help, [&target](StringRef value) {
    for (StringRef item : split(value, ','))
      if (!item.empty())
        target.push_back(item.str());
    return ok();
  });
  noteDefault(target);
}

void FlagSet::addChoice(StringRef names, std::string &target, StringRef choices, StringRef help) {
  add(names, choices, help, [&target, choices = choices.str()](StringRef value) -> Status {
    if (!is_contained(split(choices, '|'), value))
      return fail("'", value.str(), "' is not one of ", choices);
    target = value;
    return ok();
  });
  noteDefault(target);
}

Failure FlagSet::refuseUnknown(StringRef name) const {
  StringRef nearest;
  unsigned distance = 3;
  for (const Flag &flag : flags) {
    for (StringRef known : flag.names) {
      if (unsigned edits = name.edit_distance_insensitive(known, true, distance);
          edits < distance && edits < name.size()) {
        distance = edits;
        nearest = known;
      }
    }
  }
  return fail("unknown flag '-", name.str(), "'",
              nearest.empty() ? "" : "; did you mean '-" + nearest.str() + "'?");
}

Result<std::vector<std::string>> FlagSet::parse(ArrayRef<std::string> words) {
  std::vector<std::string> others;
  for (size_t i = 0; i < words.size(); ++i) {
    StringRef word = words[i];
    if (word == "-" || !word.consume_front("-")) {
      others.push_back(words[i]);
      continue;
    }
    word.consume_front("-");
    auto [name, value] = word.split('=');
    auto flag = find_if(flags, [&](const Flag &known) { return is_contained(known.names, name); });
    if (flag == flags.end())
      return refuseUnknown(name);

    if (!word.contains('=')) {
      bool isSwitch = flag->valueName.empty();
      if (i + 1 < words.size() && (!isSwitch || isTruthWord(words[i + 1])))
        value = words[++i];
      else if (isSwitch)
        value = "true";
      else
        return fail("-", name.str(), " needs a value");
    }
    if (Status set = flag->set(value); !set)
      return fail("-", name.str(), ": ", set.message());
    flag->givenAs = name;
  }
  return others;
}

const FlagSet::Flag &FlagSet::get(StringRef name) const {
  auto flag = find_if(flags, [&](const Flag &known) { return known.names.front() == name; });
  if (flag == flags.end())
    report_fatal_error("no flag is called " + name);
  return *flag;
}

bool FlagSet::isGiven(StringRef name) const { return !get(name).givenAs.empty(); }

Status FlagSet::check(ArrayRef<Rule> rules) const {
  for (const Rule &rule : rules)
    for (StringRef name : split(rule.names, ' '))
      if (const Flag &flag = get(name);
          !rule.applies && !flag.givenAs.empty() && !(flag.isAtDefault && flag.isAtDefault()))
        return fail("-", flag.givenAs, " ", rule.otherwise);
  return ok();
}

std::string FlagSet::namesIn(StringRef title, StringRef except) const {
  SmallVector<StringRef> names;
  for (const Flag &flag : flags)
    if (StringRef(flag.section).starts_with(title) &&
        !is_contained(split(except, ' '), flag.names.front()))
      names.push_back(flag.names.front());
  return join(names, " ");
}

std::string FlagSet::help() const {
  constexpr size_t helpColumn = 36;
  std::string text, section;
  for (const Flag &flag : flags) {
    if (flag.help.empty())
      continue;
    if (std::exchange(section, flag.section) != flag.section)
      text += "\n" + section + ":\n";
    std::string usage = "  -" + join(flag.names, ", -");
    if (!flag.valueName.empty())
      usage += "=" + flag.valueName;
    text += usage.size() + 2 > helpColumn ? usage + "\n" + std::string(helpColumn, ' ')
                                          : usage + std::string(helpColumn - usage.size(), ' ');
    text += flag.help + "\n";
  }
  return text;
}
