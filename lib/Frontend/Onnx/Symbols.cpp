#include "Symbols.h"

#include "rocmlir/Frontend/RunTimeSizes.h"

#include "llvm/ADT/StringExtras.h"

#include <algorithm>
#include <numeric>

using namespace rocmlir;
using namespace rocmlir::model;

static int64_t multiply(int64_t a, int64_t b) {
  int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product))
    reject("a product of its lengths overflows");
  return product;
}

Polynomial::Polynomial(int64_t constant) {
  if (constant)
    terms[{}] = constant;
}

Polynomial Polynomial::of(int symbol) {
  Polynomial result;
  result.terms[{symbol}] = 1;
  return result;
}

Polynomial Polynomial::operator+(const Polynomial &other) const {
  Polynomial sum = *this;
  for (const auto &[symbols, coefficient] : other.terms) {
    int64_t &own = sum.terms[symbols];
    if (__builtin_add_overflow(own, coefficient, &own))
      reject("a sum of its lengths overflows");
    if (own == 0)
      sum.terms.erase(symbols);
  }
  return sum;
}

Polynomial Polynomial::operator*(const Polynomial &other) const {
  constexpr size_t mostFactors = 8, mostTerms = 64;
  Polynomial product;
  for (const auto &[left, a] : terms)
    for (const auto &[right, b] : other.terms) {
      std::vector<int> symbols;
      std::ranges::merge(left, right, std::back_inserter(symbols));
      if (symbols.size() > mostFactors || product.terms.size() > mostTerms)
        reject("it multiplies too many open lengths");
      Polynomial term;
      term.terms[symbols] = multiply(a, b);
      product = product + term;
    }
  return product;
}

std::optional<Polynomial> Polynomial::divide(const Polynomial &divisor) const {
  if (*this == divisor && !terms.empty())
    return 1;
  if (divisor.terms.size() != 1)
    return std::nullopt;
  const auto &[below, factor] = *divisor.terms.begin();
  Polynomial quotient;
  for (const auto &[symbols, coefficient] : terms) {
    if (coefficient == INT64_MIN || coefficient % factor || !std::ranges::includes(symbols, below))
      return std::nullopt;
    std::vector<int> rest;
    std::ranges::set_difference(symbols, below, std::back_inserter(rest));
    quotient.terms[rest] = coefficient / factor;
  }
  return quotient;
}

std::optional<int64_t> Polynomial::getConstant() const {
  return terms.size() == size_t(terms.contains({})) ? std::optional(getConstantTerm())
                                                    : std::nullopt;
}

Formula Polynomial::toFormula() const {
  std::optional<Formula> sum;
  for (const auto &[symbols, coefficient] : terms) {
    std::optional<Formula> term;
    if (coefficient != 1 || symbols.empty())
      term = Formula::number(coefficient);
    for (int symbol : symbols)
      term = term ? term->join(Formula::Op::Multiply, Formula::argument(symbol))
                  : Formula::argument(symbol);
    sum = sum ? sum->join(Formula::Op::Add, *term) : *term;
  }
  return sum.value_or(Formula::number(0));
}

int Symbols::add(mlir::rock::Size size, const Polynomial &definition) {
  Integers avoided = taken;
  for (const mlir::rock::Size &other : sizes.list)
    avoided.push_back(other.prime);
  mlir::rock::Sizes one{{std::move(size)}};
  one.choosePrimes(avoided);
  sizes.list.push_back(one.list[0]);
  definitions.push_back(definition);
  return int(definitions.size()) - 1;
}

int Symbols::addGiven(const std::string &name, int64_t most) {
  int symbol = add({.name = name, .most = most}, Polynomial::of(int(definitions.size())));
  given.push_back(sizes.list.back());
  return symbol;
}

int Symbols::addDerived(const Polynomial &value, std::string name) {
  if (name.empty()) {
    if (auto found = std::ranges::find(definitions, value); found != definitions.end())
      return int(found - definitions.begin());
    name = spell(value);
  }
  if (std::optional<int> known = sizes.find(name); known && definitions[*known] == value)
    return *known;
  while (sizes.find(name))
    name += "'";
  // A sum is limited much like its terms, so that a product of several still fits a type.
  bool isSum =
      std::ranges::all_of(value.terms, [](const auto &term) { return term.first.size() < 2; });
  double most =
      std::min<double>(bound(value).high, double(isSum ? given.front().most + 1 : usualSizeLimit));
  return add({.name = name, .least = 0, .most = std::max<int64_t>(int64_t(most), 1)}, value);
}

int64_t Symbols::roundUp(int symbol, int64_t unit) {
  for (auto [own, source] : rounded)
    if (source == symbol)
      return sizes.list[own].standIn();
  const mlir::rock::Size &size = sizes.list[symbol];
  int own = add(
      {size.name + " rounded up", 0, unit, unit, 0, unit, int64_t(llvm::alignTo(size.most, unit))},
      Polynomial::of(int(definitions.size())));
  rounded[own] = symbol;
  return sizes.list[own].standIn();
}

Formula Symbols::getFormula(int symbol) const {
  if (!rounded.contains(symbol))
    return definitions[symbol].toFormula();
  Formula unit = Formula::number(sizes.list[symbol].unit);
  return definitions[rounded.at(symbol)]
      .toFormula()
      .join(Formula::Op::CeilDivide, unit)
      .join(Formula::Op::Multiply, unit);
}

void Symbols::learn(const Lesson &lesson) {
  if (!lesson.value)
    given[lesson.symbol].least = 0;
  sizes.list.assign(given.begin(), given.end());
  definitions.resize(given.size());
  joined.clear();
  if (lesson.isGuess)
    guessed.push_back(lesson.symbol);
  if (!lesson.value)
    return;
  for (Polynomial &definition : definitions)
    for (const auto &[symbols, coefficient] : std::exchange(definition, {}).terms) {
      Polynomial term = coefficient;
      for (int symbol : symbols)
        term = term * (symbol == lesson.symbol ? *lesson.value : Polynomial::of(symbol));
      definition = definition + term;
    }
}

bool Symbols::isFixed(const Integers &shape) const {
  return std::ranges::all_of(shape, [&](int64_t length) { return isFixed(length); });
}

std::optional<int> Symbols::find(int64_t length) const {
  mlir::rock::Sizes::Factors factors = sizes.factor(length);
  return factors.coefficient == 1 && factors.sizes.size() == 1 ? std::optional(factors.sizes[0])
                                                               : std::nullopt;
}

Polynomial Symbols::expand(int64_t length) const {
  mlir::rock::Sizes::Factors factors = sizes.factor(length);
  Polynomial product = factors.coefficient;
  for (int symbol : factors.sizes)
    product = product * definitions[symbol];
  return product;
}

int64_t Symbols::toLength(const Polynomial &value) {
  if (std::optional<int64_t> constant = value.getConstant())
    return requireFixed(*constant, "a fixed length");
  if (!isNeverNegative(value))
    reject("the length ", spell(value), " may be negative");
  // Whatever all terms share stays a factor, so that equal products are equal numbers.
  auto [shared, length] = std::pair(value.terms.begin()->first, int64_t(0));
  for (const auto &[symbols, coefficient] : value.terms) {
    std::ranges::set_intersection(std::exchange(shared, {}), symbols, std::back_inserter(shared));
    length = std::gcd(length, coefficient);
  }
  Polynomial common;
  common.terms[shared] = requireFixed(length, "a factor of a length");
  for (int symbol : shared)
    length = multiply(length, getPrime(symbol));
  Polynomial rest = *value.divide(common);
  return rest == 1 ? length : multiply(length, getPrime(addDerived(rest)));
}

NumberRange Symbols::bound(const Polynomial &value) const {
  NumberRange range{0, 0};
  for (const auto &[symbols, coefficient] : value.terms) {
    double least = 1, most = 1;
    for (int symbol : symbols) {
      least *= double(sizes.list[symbol].least);
      most *= double(sizes.list[symbol].most);
    }
    range.low += double(coefficient) * (coefficient > 0 ? least : most);
    range.high += double(coefficient) * (coefficient > 0 ? most : least);
  }
  return range;
}

bool Symbols::isNeverNegative(const Polynomial &value) const {
  if (bound(value).low >= 0)
    return true;
  for (auto [size, definition] : llvm::zip_equal(sizes.list, definitions))
    if (bound(value + definition - size.most).low >= 0)
      return true;
  return false;
}

void Symbols::require(const Polynomial &nonNegative) {
  if (isNeverNegative(nonNegative))
    return;
  int64_t constant = nonNegative.getConstantTerm();
  Polynomial open = nonNegative - constant;
  bool isUpper = bound(open).high <= 0;
  if (open == 0)
    reject("it reads outside its input at every size");
  if (!isUpper && bound(open).low < 0) {
    guessJoined(nonNegative);
    reject("it needs ", spell(nonNegative), " to be at least 0");
  }
  mlir::rock::Size &size = sizes.list[addDerived(isUpper ? open * -1 : open)];
  if (isUpper)
    size.most = std::min(size.most, constant);
  else
    size.least = std::max(size.least, -constant);
  if (size.least > size.most || size.most < 1)
    reject("no value of ", size.name, " suits all its uses");
}

void Symbols::tryToEquate(const Polynomial &a, const Polynomial &b) const {
  Polynomial difference = a - b;
  // Of several, the one that equals a sum of the others goes, and else the latest.
  for (int symbol = int(given.size()); symbol-- > 0;) {
    auto own = difference.terms.find({symbol});
    if (own == difference.terms.end())
      continue;
    std::optional<Polynomial> value =
        (Polynomial::of(symbol) * own->second - difference).divide(own->second);
    if (value && *value != 0 && std::ranges::all_of(value->terms, [&](const auto &term) {
          return term.second > 0 && std::ranges::count(term.first, symbol) == 0;
        }))
      throw Lesson(symbol, value);
  }
}

void Symbols::guessJoined(const Polynomial &excess) const {
  try {
    tryToEquate(excess, 0);
  } catch (Lesson &lesson) {
    if (lesson.value->terms.size() < 2 || excess.terms.at({lesson.symbol}) < 0)
      return;
    lesson.isGuess = true;
    throw;
  }
}

void Symbols::checkGuesses() const {
  for (int symbol : guessed)
    if (!joined.contains(definitions[symbol]))
      reject("it reads an axis of ", given[symbol].name, " up to ", spell(definitions[symbol]),
             ", which may lie outside it");
}

int64_t Symbols::requireFixed(int64_t length, std::string_view what) const {
  if (!isFixed(length))
    reject(what, " cannot be the open length ", length);
  return length;
}

std::string Symbols::spell(const Polynomial &value) const {
  std::string text;
  auto append = [&](const std::vector<int> &symbols, int64_t coefficient) {
    text += text.empty() ? (coefficient < 0 ? "-" : "") : coefficient < 0 ? " - " : " + ";
    std::vector<std::string> factors;
    if (llvm::AbsoluteValue(coefficient) != 1 || symbols.empty())
      factors.push_back(std::to_string(llvm::AbsoluteValue(coefficient)));
    for (int symbol : symbols)
      factors.push_back(sizes.list[symbol].name);
    text += llvm::join(factors, " * ");
  };
  for (const auto &[symbols, coefficient] : value.terms)
    if (!symbols.empty())
      append(symbols, coefficient);
  if (value.getConstantTerm() || text.empty())
    append({}, value.getConstantTerm());
  return text;
}

std::string Symbols::explain(std::string_view message) const {
  std::string text;
  for (llvm::StringRef rest = message; !rest.empty();) {
    llvm::StringRef digits = rest.take_while(llvm::isDigit),
                    word = digits.empty() ? rest.take_front() : digits;
    int64_t length = 0;
    text += !word.getAsInteger(10, length) && !isFixed(length) ? "(" + spell(expand(length)) + ")"
                                                               : word.str();
    rest = rest.drop_front(word.size());
  }
  return text;
}
