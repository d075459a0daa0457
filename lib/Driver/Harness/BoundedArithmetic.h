// Builds arithmetic on bounded numbers: an exact value, and how far a right kernel may stray from
// it. Such a kernel computes in f32, sums in any order, and may round wherever a type is narrower.

#pragma once

#include "rocmlir/Frontend/BufferBuilder.h"

namespace rocmlir::host {

inline constexpr double f32Roundoff = 0x1p-24;

/// The largest relative error of rounding to a float type, and that type's range.
double getRoundoff(mlir::Type type);
double getSmallestNormal(mlir::Type type);
double getLargest(mlir::Type type);

struct RoundingModel {
  /// The roundings of a sum of random terms mostly cancel. Those of repeating terms add up.
  bool hasRandomTerms = false;
  /// So do those to 16 bits, unless one kernel stores a number that another uses in many terms.
  bool narrowingsCancel = false;
  /// A kernel rounds a softmax's weights before it divides them, so not the reference's numbers.
  bool mayHaveSoftmax = false;
  /// What those weights are rounded to.
  mlir::Type weightType;
};

/// What roundings to 16 bits do to a number: at most `worst`, and where they cancel, at most
/// `drift` plus a few times the root of `variance`.
struct Narrowing {
  mlir::Value worst, variance;
  /// The error, with its sign, of a kernel that rounds only what it feeds to a product.
  mlir::Value drift;
};

/// All are f64. The error is at most `worst`, a few times the root of `variance`, and `narrowing`.
struct Bounded {
  mlir::Value value, worst, variance;
  Narrowing narrowing;
};

class BoundedArithmetic {
public:
  BoundedArithmetic(BufferBuilder &builder, const RoundingModel &model)
      : b(builder), model(model) {}

  /// What holds a bounded number in a buffer or a loop.
  static mlir::Type getPackedType(mlir::MLIRContext *context);
  mlir::Value pack(Bounded number);
  Bounded unpack(mlir::Value packed);

  /// From a float of any type.
  Bounded exactly(mlir::Value scalar);
  /// The whole bound; 0 for a value that is not finite.
  mlir::Value errorOf(Bounded number);

  /// The result of a float op whose result had `type`. `evaluate` computes it on f64.
  using Function = llvm::function_ref<mlir::Value(mlir::ValueRange)>;
  Bounded compute(mlir::Operation *op, llvm::ArrayRef<Bounded> operands, mlir::Type type,
                  Function evaluate);
  Bounded convert(Bounded number, mlir::Type from, mlir::Type to);

private:
  mlir::Value real(double value);
  mlir::Value plus(mlir::Value x, mlir::Value y);
  mlir::Value minus(mlir::Value x, mlir::Value y);
  mlir::Value times(mlir::Value x, mlir::Value y);
  mlir::Value times(mlir::Value x, double factor) { return times(x, real(factor)); }
  mlir::Value size(mlir::Value x);
  mlir::Value ifBelow(mlir::Value x, mlir::Value limit, mlir::Value then, mlir::Value otherwise);
  mlir::Value unlessWhole(mlir::Value result, mlir::Value error);
  mlir::Value roundTo(mlir::Value x, mlir::Type type);
  Bounded widen(Bounded number, mlir::Value error);
  Bounded narrow(Bounded number, mlir::Value error);
  mlir::Value errorInF32(Bounded number);
  mlir::Value errorOf(Narrowing narrowing);

  Bounded combine(Bounded x, Bounded y, bool subtracts);
  Bounded add(Bounded x, Bounded y, bool isInSum);
  Bounded multiply(Bounded x, Bounded y);
  Bounded atEnds(llvm::ArrayRef<Bounded> operands, Function evaluate);
  Bounded computeInF32(mlir::Operation *op, llvm::ArrayRef<Bounded> operands, bool isInProduct,
                       Function evaluate);

  BufferBuilder &b;
  const RoundingModel &model;
};

} // namespace rocmlir::host
