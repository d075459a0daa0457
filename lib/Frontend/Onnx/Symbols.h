// The lengths of a model's open axes.
//
// A shape holds plain numbers, in which a prime stands for each symbol, as in mlir/Rock/Sizes.h. So
// a product of lengths needs no special care. A sum of them becomes a symbol of its own.

#pragma once

#include "Tensor.h"

#include "mlir/Rock/Sizes.h"
#include "rocmlir/Runtime/Formula.h"

#include <map>
#include <optional>
#include <set>

namespace rocmlir::model {

/// Of the symbols that inputs give.
struct Polynomial {
  /// The coefficient of each sorted list of symbols. None is zero.
  std::map<std::vector<int>, int64_t> terms;

  Polynomial(int64_t constant = 0);
  static Polynomial of(int symbol);
  Polynomial operator+(const Polynomial &other) const;
  Polynomial operator-(const Polynomial &other) const { return *this + other * -1; }
  Polynomial operator*(const Polynomial &other) const;
  /// Nothing unless `divisor` is one term, and divides each of these.
  std::optional<Polynomial> divide(const Polynomial &divisor) const;
  int64_t getConstantTerm() const { return terms.contains({}) ? terms.at({}) : 0; }
  std::optional<int64_t> getConstant() const;
  /// With argument i for symbol i.
  Formula toFormula() const;
  auto operator<=>(const Polynomial &) const = default;
};

/// Importing has to start again, since it has learnt this about a symbol.
struct Lesson : std::exception {
  Lesson(int symbol, std::optional<Polynomial> value) : symbol(symbol), value(std::move(value)) {}
  int symbol;
  /// What it must equal. Without that, it may be 0.
  std::optional<Polynomial> value;
  /// The model would also run with more than `value`.
  bool isGuess = false;
};

class Symbols {
public:
  /// No symbol gets a prime that divides one of `fixed`.
  void reserve(Integers fixed) { taken = std::move(fixed); }
  /// Those that inputs give come before all others.
  int addGiven(const std::string &name, int64_t most);
  /// A symbol for `value`, even if that is a product of others. Equal names give the same one.
  int addDerived(const Polynomial &value, std::string name = {});
  /// A stand-in for `symbol` rounded up to a multiple of `unit`.
  int64_t roundUp(int symbol, int64_t unit);
  /// Of a symbol that is not given.
  Formula getFormula(int symbol) const;
  /// Starts again, with the lesson applied to the given symbols.
  void learn(const Lesson &lesson);

  bool mayLearnEmpty(int symbol) const { return given[symbol].least > 0; }

  bool empty() const { return sizes.empty(); }
  bool isFixed(int64_t length) const { return sizes.isFixed(length); }
  bool isFixed(const Integers &shape) const;
  bool isGiven(int symbol) const {
    return size_t(symbol) < given.size() && definitions[symbol] == Polynomial::of(symbol);
  }
  /// The symbol whose prime `length` is.
  std::optional<int> find(int64_t length) const;
  int64_t getPrime(int symbol) const { return sizes.list[symbol].prime; }
  const Polynomial &getDefinition(int symbol) const { return definitions[symbol]; }

  Polynomial expand(int64_t length) const;
  /// Rejects a value that may be negative.
  int64_t toLength(const Polynomial &value);
  /// The same length as one symbol.
  int64_t join(int64_t length) { return getPrime(addDerived(expand(length))); }
  NumberRange bound(const Polynomial &value) const;
  /// Whether `value` is at least 0 for all sizes within the limits.
  bool isNeverNegative(const Polynomial &value) const;
  /// Narrows the limits so that it is. For what a run that breaks it could not survive.
  void require(const Polynomial &nonNegative);
  /// Throws a Lesson if the two can be made equal, and else returns.
  void tryToEquate(const Polynomial &a, const Polynomial &b) const;
  /// For an axis that is read up to `excess` short of its end. If that is as far as a sum, throws
  /// the guess that it ends there, as a decoder's mask does after the past and the new tokens.
  void guessJoined(const Polynomial &excess) const;
  void noteJoined(const Polynomial &length) { joined.insert(length); }
  /// Rejects a guess unless the model concatenates to that length.
  void checkGuesses() const;
  /// Rejects an open length, which `what` cannot have.
  int64_t requireFixed(int64_t length, std::string_view what) const;

  std::string spell(const Polynomial &value) const;
  /// With names in place of the stand-ins.
  std::string explain(std::string_view message) const;

  mlir::rock::Sizes sizes;

private:
  int add(mlir::rock::Size size, const Polynomial &definition);

  std::vector<Polynomial> definitions;
  /// The limits that the given symbols started with.
  std::vector<mlir::rock::Size> given;
  Integers taken;
  /// For each symbol from roundUp, the one that it rounds.
  std::map<int, int> rounded;
  std::vector<int> guessed;
  std::set<Polynomial> joined;
};

} // namespace rocmlir::model
