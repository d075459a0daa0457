#include "CaseLists.h"

#include "rocmlir/Core/Target.h"
#include "rocmlir/Frontend/Problem.h"
#include "rocmlir/Support/Text.h"
#include "rocmlir/Support/Try.h"

using namespace llvm;
using namespace rocmlir;

/// One line for each choice from each {a|b}.
static Result<std::vector<std::string>> expand(StringRef line) {
  constexpr size_t mostCases = 10'000;
  std::vector<std::string> heads{""};
  for (size_t open, close; (close = line.find('}', open = line.find('{'))) != line.npos;
       line = line.drop_front(close + 1)) {
    StringRef choices = line.slice(open + 1, close);
    if (heads.size() * (choices.count('|') + 1) > mostCases)
      return fail("the line stands for more than ", mostCases, " cases");
    for (const std::string &head : std::exchange(heads, {}))
      for (StringRef choice : split(choices, '|'))
        heads.push_back((head + line.take_front(open) + choice).str());
  }
  std::vector<std::string> lines;
  for (std::string &head : heads) {
    SmallVector<StringRef> words;
    SplitString(head += line, words);
    if (!words.empty())
      lines.push_back(join(words, " "));
  }
  return lines;
}

Result<std::vector<std::string>> rocmlir::readCaseList(const std::string &path,
                                                       const std::vector<std::string> &archs) {
  Result<std::vector<ListedProblem>> lines = readProblemLines(path);
  ROCMLIR_TRY(lines);
  std::vector<std::string> cases;
  for (const auto &[place, line] : *lines) {
    Result<std::vector<std::string>> variants = expand(line);
    if (!variants)
      return fail(place, ": ", variants.message());
    for (const std::string &flags : *variants) {
      Result<Problem> problem = parseProblem(StringRef(flags));
      if (!problem)
        return fail(place, ": ", problem.message());
      // A case for a misspelt chip would otherwise be left out, as one for another chip is.
      if (Result<Target> target = parseTarget(problem->arch); !target && !problem->arch.empty())
        return fail(place, ": ", target.message());
      for (const std::string &arch : archs)
        if (problem->arch.empty() || problem->arch == arch)
          cases.push_back(problem->arch.empty() ? "-arch " + arch + " " + flags : flags);
    }
  }
  return cases;
}
