// What a function computes, in a form where equal meaning is mostly equal pointers.
//
// An expression is a DAG of scalar operations that is evaluated at each row-major position of some
// tensor. Views commute with scalar operations, so they sit only in the leaves. Nodes are unique:
// `x` reshaped twice is `x`, and "K is the same for all heads" is one pointer comparison. Whatever
// is not elementwise (an argument, a product, a reduction) is a source that leaves read.

#pragma once

#include "IndexMap.h"

#include "mlir/Rock/Sizes.h"
#include "rocmlir/Core/Convolution.h"

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Location.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/SetVector.h"

#include <deque>
#include <unordered_set>

namespace rocmlir::frontend {

struct Node;
using Scalar = const Node *;

/// A row-major tensor that is not an elementwise function of others.
struct Source {
  enum Kind {
    Argument,
    Literal,
    /// One i32: what the stand-in `depth` stands for.
    Length,
    /// [G, M, N] of operands [G, M, K] and [G, K, N], then their scales if any. With
    /// `convolution`, its result as stored, of its filter and data as stored.
    Product,
    /// Of one operand, which has `depth` where `shape` has 1 on `axis`.
    Sum,
    Max,
    /// [outer, count, inner] of data [outer, depth, inner] and indices [count].
    Gather,
    /// What a fused pair of products offers: the first product, and the log-sum-exp of its rows.
    Scores,
    LogSumExp
  };

  Kind kind;
  mlir::Location loc;
  mlir::Type type;
  Shape shape;
  llvm::SmallVector<Scalar, 2> operands;
  /// The length that is summed, compared or indexed away.
  int64_t depth = 0;
  /// For an argument, its position. For a product, the length of its last batch axis.
  int64_t axis = 0;
  mlir::DenseElementsAttr literal;
  std::optional<Convolution> convolution;

  int64_t size() const { return llvm::product_of(shape); }
  bool isReduction() const { return kind == Sum || kind == Max; }
  /// The product of the lengths after `axis`.
  int64_t innerSize() const { return llvm::product_of(llvm::ArrayRef(shape).drop_front(axis + 1)); }
};

enum class Opcode {
  // Leaves
  Constant,
  Read,
  /// The value of the index map itself.
  Ramp,
  // A change of type. Convert saturates floats; Cast lets them overflow.
  Cast,
  Convert,
  /// Keeps the bits.
  BitCast,
  // On operands of the result's type. Signedness is that of the type.
  Add,
  Sub,
  Mul,
  Div,
  Rem,
  Max,
  Min,
  /// Unlike Max and Min, these drop a NaN operand.
  MaxNumber,
  MinNumber,
  Pow,
  And,
  Or,
  Xor,
  ShiftLeft,
  ShiftRight,
  // These give i1, and are false for NaN.
  Less,
  Equal,
  /// On i1.
  Not,
  Select,
  // On floats
  Abs,
  Acos,
  Acosh,
  Asin,
  Asinh,
  Atan,
  Atanh,
  Ceil,
  Cos,
  Cosh,
  Erf,
  Exp,
  ExpM1,
  Floor,
  Log,
  Log2,
  Neg,
  RoundEven,
  Rsqrt,
  Sin,
  Sinh,
  Sqrt,
  Tanh
};

struct Node {
  Opcode opcode;
  /// Integers other than i1 are signed or unsigned, never signless.
  mlir::Type type;
  llvm::SmallVector<Scalar, 3> operands;
  mlir::TypedAttr constant;
  const Source *source = nullptr;
  IndexMap map;

  bool operator==(const Node &) const = default;
  bool is(Opcode other) const { return opcode == other; }
  bool reads(Source::Kind kind) const { return source && source->kind == kind; }
};

/// Owns the nodes and sources of one function.
class ScalarGraph {
public:
  explicit ScalarGraph(mlir::MLIRContext *context, mlir::rock::Sizes sizes = {})
      : context(context), sizes(std::move(sizes)) {}

  /// Returns an earlier source if one computes the same.
  const Source *addSource(const Source &source);

  Scalar constant(mlir::TypedAttr value);
  Scalar constant(mlir::Type type, double value);
  /// What `standIn` really is, at each of `count` positions.
  Scalar length(mlir::Type type, int64_t standIn, int64_t count);
  bool isFixed(int64_t length) const { return sizes.isFixed(length); }
  Scalar read(const Source *source) { return read(source, IndexMap::identity(source->size())); }
  Scalar read(const Source *source, const IndexMap &map);
  Scalar ramp(mlir::Type type, const IndexMap &map);
  Scalar cast(Scalar value, mlir::Type type) { return changeType(Opcode::Cast, value, type); }
  Scalar convert(Scalar value, mlir::Type type) { return changeType(Opcode::Convert, value, type); }
  Scalar bitCast(Scalar value, mlir::Type type);
  /// An operation whose result type follows from its operands.
  Scalar apply(Opcode opcode, llvm::ArrayRef<Scalar> operands);
  /// The same with a constant as the second operand.
  Scalar apply(Opcode opcode, Scalar lhs, double rhs);
  Scalar isNonZero(Scalar value);
  Scalar clamp(Scalar value, double low, double high);

  /// `value` at the positions that `map` gives.
  Scalar view(Scalar value, const IndexMap &map);
  /// Whether `value`, seen as [outer, length, inner], is known not to vary along the middle axis.
  bool isConstantAlong(Scalar value, int64_t outer, int64_t length, int64_t inner);
  /// Replaces each outermost node for which `replace` returns non-null.
  Scalar rewrite(Scalar value, llvm::function_ref<Scalar(Scalar)> replace);
  /// `node` with other operands of the same types.
  Scalar withOperands(Scalar node, llvm::ArrayRef<Scalar> operands);

  mlir::Type getSignedType(unsigned bits) const;
  mlir::Type getF32Type() const { return mlir::Float32Type::get(context); }
  size_t getNodeCount() const { return nodes.size(); }

private:
  Scalar unique(Node node) { return &*nodes.insert(std::move(node)).first; }
  Scalar changeType(Opcode opcode, Scalar value, mlir::Type type);

  struct NodeHash {
    size_t operator()(const Node &node) const;
  };

  mlir::MLIRContext *context;
  mlir::rock::Sizes sizes;
  std::unordered_set<Node, NodeHash> nodes;
  std::deque<Source> sources;
};

/// The nodes of `value`, operands before their users. Sources are not entered.
llvm::SetVector<Scalar> listNodes(Scalar value);
/// The sources that `values` depend on, each after those that it depends on itself. The operands of
/// `opaque` are not followed.
llvm::SetVector<const Source *> listSources(llvm::ArrayRef<Scalar> values,
                                            const Source *opaque = nullptr);
bool dependsOn(Scalar value, Source::Kind kind);

std::optional<double> getConstant(Scalar value);
/// These are the float types that are sure to have infinities and NaN.
inline bool isWideFloat(mlir::Type type) {
  return type.isFloat() && type.getIntOrFloatBitWidth() >= 16;
}
inline bool isNarrowFloat(mlir::Type type) { return type.isFloat() && !isWideFloat(type); }
/// Looks through changes among wide floats.
Scalar skipFloatConversions(Scalar value);
double getLargestFinite(mlir::Type floatType);
/// `value` rounded to the nearest number of `floatType`, which is wide.
double roundTo(mlir::Type floatType, double value, bool saturate);

} // namespace rocmlir::frontend
