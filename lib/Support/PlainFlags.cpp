#include "rocmlir/Support/PlainFlags.h"

#include "rocmlir/Support/Try.h"

rocmlir::Status rocmlir::PlainFlags::parse(std::span<char *const> words) const {
  for (size_t i = 0; i < words.size(); ++i) {
    std::string word = words[i];
    bool isFlag = word.size() > 1 && word[0] == '-';
    if (!isFlag && addOperand) {
      ROCMLIR_TRY(addOperand(word));
      continue;
    }
    size_t start = word.starts_with("--") ? 2 : 1, equals = word.find('=');
    std::string name = isFlag ? word.substr(start, equals - start) : "";
    if (auto found = switches.find(name); found != switches.end() && equals == word.npos)
      *found->second = true;
    else if (!valued.contains(name))
      return fail("unknown option '", word, "'; try --help");
    else if (equals == word.npos && i + 1 == words.size())
      return fail("--", name, " needs a value");
    else
      ROCMLIR_TRY(setValue(name, equals == word.npos ? words[++i] : word.substr(equals + 1)));
  }
  return ok();
}
