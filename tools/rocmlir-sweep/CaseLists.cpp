#include "CaseLists.h"

#include "rocmlir/Problem/Problem.h"
#include "rocmlir/Support/Files.h"

using namespace llvm;
using namespace rocmlir;

static void expand(StringRef line, std::vector<std::string> &lines) {
  size_t open = line.find('{'), close = line.find('}', open);
  if (close == line.npos) {
    SmallVector<StringRef> words;
    SplitString(line, words);
    if (!words.empty())
      lines.push_back(join(words, " "));
    return;
  }
  for (StringRef choice : split(line.slice(open + 1, close), '|'))
    expand((line.take_front(open) + choice + line.drop_front(close + 1)).str(), lines);
}

Result<std::vector<std::string>> rocmlir::readCaseList(const std::string &path,
                                                       const std::vector<std::string> &archs) {
  Result<std::string> text = readTextFile(path);
  if (!text)
    return text.failure();
  std::vector<std::string> cases;
  int number = 0;
  for (StringRef line : split(*text, '\n')) {
    ++number;
    std::vector<std::string> variants;
    expand(line.split('#').first, variants);
    for (const std::string &flags : variants) {
      Result<Problem> problem = parseProblem(StringRef(flags));
      if (!problem)
        return fail(path, ":", number, ": ", problem.message());
      for (const std::string &arch : archs)
        if (problem->arch.empty() || problem->arch == arch)
          cases.push_back(problem->arch.empty() ? "-arch " + arch + " " + flags : flags);
    }
  }
  return cases;
}
