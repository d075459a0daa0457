// The sizes that a kernel is given at run time; docs/sizes.md describes the attributes.
//
// Types stay static. Each size has a stand-in: a number whose largest prime factor divides no fixed
// length of the function. So any length can be factored into a coefficient and sizes, and views,
// fusions and verifiers treat it as the number that it looks like.

#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/AffineExpr.h"

namespace mlir::rock {

inline constexpr StringLiteral sizesAttrName = "rock.sizes";
// On arguments.
inline constexpr StringLiteral lengthsAttrName = "rock.lengths";
inline constexpr StringLiteral stridesAttrName = "rock.strides";
inline constexpr StringLiteral packedAttrName = "rock.packed";
inline constexpr StringLiteral paddedRowsAttrName = "rock.padded_rows";
inline constexpr StringLiteral offsetsAttrName = "rock.offsets";

/// A prime lies this far above all that it stands for, so that no tile reaches past it.
constexpr int64_t standInSlack = 8192;
/// The most elements of a type whose lengths are stand-ins.
constexpr int64_t mostStandInElements = int64_t(1) << 59;

struct Size {
  std::string name;
  /// The stand-in is `unit` times `prime`. Every value is a multiple of `multiple`, and that is one
  /// of `unit`.
  int64_t prime = 0, unit = 1, multiple = 1;
  int64_t least = 1, likely = 1, most = 1;

  int64_t standIn() const { return unit * prime; }
};

/// Sequences of unequal length that lie one after another. The numbers index Sizes::list.
struct Packing {
  /// The argument that holds where each sequence starts, and where the last one ends.
  unsigned offsets;
  int sequences, tokens;
  /// What no sequence is longer than, if an argument is packed.
  std::optional<int> length;
};

/// How an argument whose size is not fixed lies in memory. The function sees it as row-major.
struct BufferLayout {
  SmallVector<int64_t> lengths, strides;
  /// Its first two axes are sequences and their tokens, and the first stride is not used.
  bool isPacked = false;
  /// A row may be read up to where the next would start, so that wide loads need not stop short.
  bool hasPaddedRows = false;

  bool isDense() const;
};

struct Sizes {
  SmallVector<Size, 0> list;
  std::optional<Packing> packing;

  /// Empty for a function of fixed sizes. Says what is wrong with the attributes.
  static FailureOr<Sizes> read(func::FuncOp function);
  /// The same from the attribute and those of the arguments, which may be null.
  static FailureOr<Sizes> read(Location loc, Attribute sizes, ArrayAttr arguments);
  /// Sets the function's own attribute.
  void write(func::FuncOp function) const;
  /// Gives each size a prime that divides none of `fixed`.
  void choosePrimes(ArrayRef<int64_t> fixed);

  bool empty() const { return list.empty(); }
  std::optional<int> find(StringRef name) const;

  /// A length is the coefficient times the primes of these sizes.
  struct Factors {
    int64_t coefficient;
    SmallVector<int, 2> sizes;
  };
  Factors factor(int64_t length) const;
  bool isFixed(int64_t length) const { return factor(length).sizes.empty(); }
  /// What `length` is when size i has values[i], or that member of its entry.
  int64_t evaluate(int64_t length, ArrayRef<int64_t> values) const;
  int64_t evaluate(int64_t length, int64_t Size::*which) const;
  int64_t likely(int64_t length) const { return evaluate(length, &Size::likely); }
  int64_t most(int64_t length) const { return evaluate(length, &Size::most); }
  /// With symbol i for size i.
  AffineExpr spell(int64_t length, MLIRContext *context) const;

  /// Nothing for an argument of fixed size and strides, and for the offsets.
  std::optional<BufferLayout> getLayout(Type type, DictionaryAttr attributes) const;
  std::optional<BufferLayout> getLayout(Value buffer) const;
};

} // namespace mlir::rock
