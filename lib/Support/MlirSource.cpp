#include "rocmlir/Support/MlirSource.h"

#include "rocmlir/Support/Files.h"
#include "rocmlir/Support/Text.h"
#include "rocmlir/Support/Try.h"

#include <algorithm>
#include <charconv>
#include <unordered_map>

using namespace rocmlir;

namespace {

constexpr int deepestBrackets = 256, deepestExpression = 8192, highestRank = 4096;
constexpr uint64_t longestAliasBytes = 2ull << 30;
/// Text that does not state a version is of version 1.
constexpr uint64_t newestVersion = 1;

bool isDigit(char next) { return next >= '0' && next <= '9'; }
bool isLetter(char next) { return (next | 32) >= 'a' && (next | 32) <= 'z'; }
bool isInWord(char next) {
  return isLetter(next) || isDigit(next) || next == '_' || next == '.' || next == '$';
}

/// One pass over the tokens, with no grammar: it only follows how deep the parser would be.
class Scanner {
public:
  Scanner(std::string_view text, MlirSourceRules rules) : text(text), rules(rules) {}

  /// Stops at the first fault, on `line`.
  Status run() {
    while (at < text.size()) {
      size_t start = at;
      ROCMLIR_TRY(scanToken());
      if (defined)
        defined->bytes += at - start;
    }
    return ok();
  }

  struct Level {
    char opener;
    size_t line;
    /// Since the last comma. An affine expression nests once for each.
    int operators = 0;
  };
  std::vector<Level> open;
  size_t line = 1;
  bool hasOperation = false, hasStrayCloser = false;

private:
  /// With the aliases in it spelt out.
  struct Alias {
    int depth = 0;
    uint64_t bytes = 0;
  };

  char peek() const { return at < text.size() ? text[at] : '\0'; }

  void skipBlanks() {
    while (peek() == ' ' || peek() == '\t')
      ++at;
  }

  bool take(char wanted) {
    skipBlanks();
    return peek() == wanted && ++at;
  }

  /// Saturates.
  std::optional<uint64_t> takeNumber() {
    skipBlanks();
    uint64_t number = UINT64_MAX;
    size_t start = at;
    at = std::from_chars(text.data() + at, text.end(), number).ptr - text.data();
    return at > start ? std::optional(number) : std::nullopt;
  }

  Status scanToken() {
    size_t start = at;
    char next = text[at++];
    if (isInWord(next) || next == '#' || next == '!' || next == '%' || next == '@') {
      while (isInWord(peek()))
        ++at;
      return scanWord(text.substr(start, at - start));
    }
    switch (next) {
    case '\n':
      ++line;
      return ok();
    case '/':
      at = peek() == '/' ? std::min(text.find('\n', at), text.size()) : at;
      return ok();
    case '"':
      while (at < text.size() && text[at] != '"' && text[at] != '\n')
        at += text[at] == '\\' ? 2 : 1;
      at += peek() == '"';
      notePart();
      return ok();
    case ':':
      expectsPart = true;
      return ok();
    case '\xC2':
      return peek() == '\xA0' ? fail("a no-break space must be replaced by a plain one") : ok();
    case '<':
      return peek() == '=' ? ok() : enter(next);
    case '(':
    case '[':
    case '{':
      return enter(next);
    case '>':
      if (!open.empty() && open.back().opener == '<')
        leave();
      return ok();
    case ')':
    case ']':
    case '}':
      leaveBracket(next == ')' ? '(' : next == ']' ? '[' : '{');
      return ok();
    case ',':
      expressionDepth -= open.empty() ? 0 : std::exchange(open.back().operators, 0);
      return ok();
    case '-':
      expectsPart = true;
      // A negation takes twice the stack of any other level.
      return peek() == '>' && ++at ? ok() : countOperator(2);
    case '+':
    case '*':
      return countOperator();
    default:
      return ok();
    }
  }

  /// An alias goes on after `=`, `:`, `-` and `->`. Any other word or string outside brackets
  /// belongs to an operation, even on the same line.
  void notePart() {
    if (!std::exchange(expectsPart, false) && open.empty())
      defined = nullptr;
    hasOperation |= !defined;
  }

  Status useAlias(Alias used) {
    if (defined && (defined->bytes += used.bytes) > longestAliasBytes)
      return fail("with the aliases in it spelt out, an alias is longer than ",
                  longestAliasBytes >> 30, " GiB");
    return reach(used.depth);
  }

  Status scanWord(std::string_view word) {
    // MLIR 22 crashes on it, asking for the width.
    if (std::exchange(lastWord, word) == "array" && word == "index" && !open.empty() &&
        open.back().opener == '<')
      return fail("an array<...> cannot hold index; use i64");
    bool mayBeAlias = word[0] == '#' || word[0] == '!';
    if (mayBeAlias && open.empty() && take('=')) {
      defined = &aliases[word];
      expectsPart = true;
      return ok();
    }
    notePart();
    if (auto alias = mayBeAlias ? aliases.find(word) : aliases.end(); alias != aliases.end())
      return useAlias(alias->second);
    if (word == "mod" || word == "floordiv" || word == "ceildiv")
      return countOperator();
    if (word == "rock.format_version" && take('='))
      if (uint64_t version = takeNumber().value_or(0); version > newestVersion)
        return fail("the file has format version ", version, ", and this release reads up to ",
                    newestVersion);
    bool isShaped =
        word == "memref" || word == "tensor" || word == "vector" || word == "!migraphx.shaped";
    if (isShaped && rules.limitsShapes && take('<')) {
      ROCMLIR_TRY(enter('<'));
      return scanShape();
    }
    return ok();
  }

  Status scanShape() {
    int64_t elements = 1;
    for (int rank = 1;; ++rank) {
      std::optional<uint64_t> extent = take('?') ? 1 : takeNumber();
      if (!extent || !take('x'))
        return ok();
      if (rank > highestRank)
        return fail("a shape has more than ", highestRank, " dimensions");
      if (__builtin_mul_overflow(elements, std::max<uint64_t>(*extent, 1), &elements))
        return fail("a shape has 2^63 elements or more, so its size overflows 64 bits");
    }
  }

  Status enter(char opener) {
    hasOperation |= opener == '{' && open.empty();
    open.push_back({opener, line});
    if (opener == '<')
      ++expressionDepth;
    else if (++brackets > deepestBrackets)
      return fail("brackets nest more than ", deepestBrackets, " deep");
    return reach(0);
  }

  void leave() {
    expectsPart = false;
    --(open.back().opener == '<' ? expressionDepth : brackets);
    expressionDepth -= open.back().operators;
    open.pop_back();
  }

  void leaveBracket(char opener) {
    while (!open.empty() && open.back().opener == '<')
      leave();
    hasStrayCloser |= open.empty() || open.back().opener != opener;
    if (!open.empty())
      leave();
  }

  Status countOperator(int levels = 1) {
    if (open.empty() || open.back().opener == '{')
      return ok();
    open.back().operators += levels;
    expressionDepth += levels;
    return reach(0);
  }

  /// Notes something of this depth at the current place.
  Status reach(int inner) {
    int depth = brackets + expressionDepth + inner;
    if (depth > deepestExpression)
      return fail("a type, an attribute or an affine expression nests more than ",
                  deepestExpression, " deep");
    if (defined)
      defined->depth = std::max(defined->depth, depth);
    return ok();
  }

  std::string_view text, lastWord;
  MlirSourceRules rules;
  size_t at = 0;
  int brackets = 0, expressionDepth = 0;
  std::unordered_map<std::string_view, Alias> aliases;
  /// The one whose definition is being read.
  Alias *defined = nullptr;
  bool expectsPart = false;
};

bool isBytecode(std::string_view bytes) { return bytes.starts_with("ML\xEFR"); }

} // namespace

Result<std::string> rocmlir::prepareMlirSource(std::string bytes, const std::string &name,
                                               MlirSourceRules rules) {
  if (isBytecode(bytes))
    return bytes;
  Result<std::string> text = decodeText(std::move(bytes), name);
  if (!text)
    return text;
  Scanner scanner(*text, rules);
  if (Status status = scanner.run(); !status)
    return fail(name, ":", scanner.line, ": ", status.message());
  if (!rules.needsOperation || scanner.hasOperation || !scanner.open.empty())
    return text;
  if (text->find_first_not_of(" \t\n\v\f") == text->npos)
    return fail("'", name, "' is empty");
  return fail(name, ":", scanner.line, ": the file ends before any operation; it may be cut short");
}

Result<std::string> rocmlir::readMlirSource(const std::string &path, MlirSourceRules rules) {
  Result<std::string> bytes = readTextBytes(path);
  return bytes ? prepareMlirSource(std::move(*bytes), nameInput(path), rules) : bytes.failure();
}

std::optional<std::string> rocmlir::explainEarlyEnd(std::string_view text) {
  Scanner scanner(text, {});
  if (isBytecode(text) || !scanner.run() || scanner.open.empty() || scanner.hasStrayCloser)
    return std::nullopt;
  const Scanner::Level &last = scanner.open.back();
  return fail("the file ends before the '", last.opener, "' of line ", last.line,
              " is closed, so it may be cut short")
      .message;
}
