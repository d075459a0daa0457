// Integer index expressions in a normal form, with known ranges.
//
// An expression is a constant plus a sum of scaled atoms. An atom is a bounded variable, the
// quotient or remainder of a non-negative expression by a constant, or the product of two atoms.
// Every operation simplifies with the ranges, so facts about addresses can be read off the form.
// With y in [0, 96) and e in [0, 8):
//
//   (8y + e) / 64  is  y / 8            it does not depend on e
//   (8y + e) % 64  is  8 (y % 8) + e    so eight neighbours are one vector
//
// Equal forms have equal values. The converse can fail, which costs speed and never correctness.

#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/STLFunctionalExtras.h"

#include <compare>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

namespace rocmlir {

struct Atom;

struct Term {
  std::shared_ptr<const Atom> atom;
  int64_t scale;
};

class Expr {
public:
  Expr(int64_t constant = 0) : offset(constant) {}
  explicit Expr(Term term) : sum{std::move(term)} {}
  /// Takes the values 0 to `extent` - 1.
  static Expr variable(unsigned id, int64_t extent);

  friend Expr operator+(const Expr &a, const Expr &b);
  friend Expr operator-(const Expr &a, const Expr &b) { return a + b * -1; }
  Expr operator*(int64_t factor) const;
  Expr times(const Expr &factor) const;
  Expr floorDiv(int64_t divisor) const;
  Expr mod(int64_t divisor) const;
  /// Joins the digits of a number again: c (x / c) + x % c becomes x.
  Expr recombined() const;

  int64_t constant() const { return offset; }
  llvm::ArrayRef<Term> terms() const { return sum; }
  bool isConstant() const { return sum.empty(); }
  int64_t min() const;
  int64_t max() const;
  /// The greatest common divisor of the terms' scales; 0 for a constant.
  int64_t commonScale() const;

  using VariableTest = llvm::function_ref<bool(unsigned id)>;
  bool uses(VariableTest test) const;
  bool uses(unsigned id) const;
  /// The sum of the terms that use a variable passing `test`.
  Expr termsUsing(VariableTest test) const;
  void forEachVariable(llvm::function_ref<void(const Atom &)> visit) const;
  Expr substitute(llvm::function_ref<Expr(const Atom &variable)> replace) const;
  /// Replaces variable i by values[i], leaving higher variables alone.
  Expr substitute(llvm::ArrayRef<Expr> values) const;

  std::strong_ordering operator<=>(const Expr &other) const;
  bool operator==(const Expr &other) const { return (*this <=> other) == 0; }

private:
  std::pair<Expr, Expr> splitMultiples(int64_t divisor) const;
  std::optional<int64_t> findLowDigit(int64_t divisor) const;

  std::vector<Term> sum;
  int64_t offset = 0;
};

struct Atom {
  enum Kind { Variable, Quotient, Remainder, Product } kind;
  /// The variable's id, or the divisor.
  int64_t number;
  Expr operand;
  int64_t min, max;
  /// What a product multiplies `operand` by.
  Expr factor;
};

} // namespace rocmlir
