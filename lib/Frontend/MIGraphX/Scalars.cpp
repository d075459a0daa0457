// Scalar operations as arith and math ops.

#include "Scalars.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <cmath>

using namespace mlir;

namespace rocmlir::frontend {
namespace {

using enum Opcode;

struct Spelling {
  Opcode opcode;
  const char *onFloats, *onSigned, *onUnsigned;
};

constexpr Spelling spellings[] = {{Add, "arith.addf", "arith.addi", "arith.addi"},
                                  {Sub, "arith.subf", "arith.subi", "arith.subi"},
                                  {Mul, "arith.mulf", "arith.muli", "arith.muli"},
                                  {Div, "arith.divf", "arith.divsi", "arith.divui"},
                                  {Rem, "arith.remf", "arith.remsi", "arith.remui"},
                                  {Max, "arith.maximumf", "arith.maxsi", "arith.maxui"},
                                  {Min, "arith.minimumf", "arith.minsi", "arith.minui"},
                                  {MaxNumber, "arith.maxnumf", "arith.maxsi", "arith.maxui"},
                                  {MinNumber, "arith.minnumf", "arith.minsi", "arith.minui"},
                                  {And, nullptr, "arith.andi", "arith.andi"},
                                  {Or, nullptr, "arith.ori", "arith.ori"},
                                  {Xor, nullptr, "arith.xori", "arith.xori"},
                                  {ShiftLeft, nullptr, "arith.shli", "arith.shli"},
                                  {ShiftRight, nullptr, "arith.shrsi", "arith.shrui"},
                                  {Select, "arith.select", "arith.select", "arith.select"},
                                  {Pow, "math.powf"},
                                  {Abs, "math.absf"},
                                  {Acos, "math.acos"},
                                  {Acosh, "math.acosh"},
                                  {Asin, "math.asin"},
                                  {Asinh, "math.asinh"},
                                  {Atan, "math.atan"},
                                  {Atanh, "math.atanh"},
                                  {Ceil, "math.ceil"},
                                  {Cos, "math.cos"},
                                  {Cosh, "math.cosh"},
                                  {Erf, "math.erf"},
                                  {Exp, "math.exp"},
                                  {ExpM1, "math.expm1"},
                                  {Floor, "math.floor"},
                                  {Log, "math.log"},
                                  {Log2, "math.log2"},
                                  {Neg, "arith.negf"},
                                  {RoundEven, "math.roundeven"},
                                  {Rsqrt, "math.rsqrt"},
                                  {Sin, "math.sin"},
                                  {Sinh, "math.sinh"},
                                  {Sqrt, "math.sqrt"},
                                  {Tanh, "math.tanh"}};

Scalar saturateToInteger(ScalarGraph &g, Scalar value, Type type) {
  unsigned width = type.getIntOrFloatBitWidth();
  bool isSigned = type.isSignedInteger();
  double limit = std::ldexp(1, width - isSigned);
  // The largest integer below the limit that the float type holds.
  double step = std::max(1.0, std::ldexp(limit, value->type.isF64() ? -53 : -24));
  // The clamp would take NaN to the least value, and not to 0.
  if (isSigned)
    value = g.apply(Select, {g.apply(Equal, {value, value}), value, g.constant(value->type, 0)});
  Scalar result = g.cast(g.clamp(value, isSigned ? -limit : 0, limit - step), type);
  if (step == 1)
    return result;
  APInt largest = isSigned ? APInt::getSignedMaxValue(width) : APInt::getMaxValue(width);
  return g.apply(Select, {g.apply(Less, {g.constant(value->type, limit - step), value}),
                          g.constant(IntegerAttr::get(type, largest)), result});
}

Scalar saturate(ScalarGraph &g, Scalar value, Type type) {
  Type from = value->type;
  if (type.isFloat()) {
    double reach =
        from.isFloat() ? getLargestFinite(from) : std::ldexp(1, from.getIntOrFloatBitWidth());
    if (reach <= getLargestFinite(type))
      return g.cast(value, type);
  }
  if (!from.isF64())
    value = g.cast(value, g.getF32Type());
  if (type.isInteger())
    return saturateToInteger(g, value, type);
  // NaN passes through, and so does infinity if the type is wide enough to be a mask's.
  double largest = getLargestFinite(type);
  Scalar isClamped = type.getIntOrFloatBitWidth() < 16
                         ? g.apply(Equal, {value, value})
                         : g.apply(Less, g.apply(Abs, value), INFINITY);
  return g.cast(g.apply(Select, {isClamped, g.clamp(value, -largest, largest), value}), type);
}

bool isSumOfExponentials(Scalar value) {
  return value->reads(Source::Sum) && skipFloatConversions(value->source->operands[0])->is(Exp);
}

/// A maximum or a log-sum-exp, as a softmax subtracts them.
bool isSoftmaxShift(Scalar value) {
  auto isPart = [](Scalar part) {
    part = skipFloatConversions(part);
    return part->reads(Source::Max) ||
           (part->is(Log) && isSumOfExponentials(skipFloatConversions(part->operands[0])));
  };
  value = skipFloatConversions(value);
  return value->type.isFloat() &&
         (isPart(value) || (value->is(Add) && llvm::all_of(value->operands, isPart)));
}

class ScalarEmitter {
public:
  ScalarEmitter(OpBuilder &builder, Location loc, ArrayRef<int64_t> shape, FunctionKind kind)
      : b(builder), loc(loc), shape(shape), kind(kind) {}

  Value emit(const Node &node, ArrayRef<Value> operands);
  /// Changes one float type into another; leaves integers alone.
  Value resize(Value value, Type type);

private:
  Value emitConstant(const Node &node);
  Value emitCast(Value value, Type from, Type to);
  Value emitComparison(const Node &node, Value lhs, Value rhs);
  Value emitRamp(const Node &node);
  Value emitDigits(Value position, ArrayRef<Digit> digits);
  Value index(int64_t value) { return arith::ConstantIndexOp::create(b, loc, value); }
  Value add(Value lhs, Value rhs) { return b.createOrFold<arith::AddIOp>(loc, lhs, rhs); }

  OpBuilder &b;
  Location loc;
  ArrayRef<int64_t> shape;
  FunctionKind kind;
};

Value ScalarEmitter::resize(Value value, Type type) {
  Type from = value.getType();
  if (from == type)
    return value;
  if (from.getIntOrFloatBitWidth() == type.getIntOrFloatBitWidth())
    return resize(resize(value, b.getF32Type()), type);
  if (from.getIntOrFloatBitWidth() < type.getIntOrFloatBitWidth())
    return arith::ExtFOp::create(b, loc, type, value);
  return arith::TruncFOp::create(b, loc, type, value);
}

Value ScalarEmitter::emitConstant(const Node &node) {
  Type type = getComputeType(node.type, kind);
  if (type.isFloat())
    return arith::ConstantOp::create(b, loc, b.getFloatAttr(type, *getConstant(&node)));
  return arith::ConstantOp::create(
      b, loc, b.getIntegerAttr(type, cast<IntegerAttr>(node.constant).getValue()));
}

Value ScalarEmitter::emitCast(Value value, Type from, Type to) {
  Type type = getSignlessType(to);
  if (from.isFloat() && to.isFloat())
    return resize(value, type);
  if (from.isFloat())
    return to.isSignedInteger() ? Value(arith::FPToSIOp::create(b, loc, type, value))
                                : Value(arith::FPToUIOp::create(b, loc, type, value));
  if (to.isFloat()) {
    Type real = getComputeType(to, kind);
    return resize(from.isSignedInteger() ? Value(arith::SIToFPOp::create(b, loc, real, value))
                                         : Value(arith::UIToFPOp::create(b, loc, real, value)),
                  type);
  }
  if (value.getType() == type)
    return value;
  if (from.getIntOrFloatBitWidth() > to.getIntOrFloatBitWidth())
    return arith::TruncIOp::create(b, loc, type, value);
  return from.isSignedInteger() ? Value(arith::ExtSIOp::create(b, loc, type, value))
                                : Value(arith::ExtUIOp::create(b, loc, type, value));
}

Value ScalarEmitter::emitComparison(const Node &node, Value lhs, Value rhs) {
  using arith::CmpFPredicate, arith::CmpIPredicate;
  Type type = node.operands[0]->type;
  if (type.isFloat())
    return arith::CmpFOp::create(b, loc, node.is(Less) ? CmpFPredicate::OLT : CmpFPredicate::OEQ,
                                 lhs, rhs);
  CmpIPredicate less = type.isSignedInteger() ? CmpIPredicate::slt : CmpIPredicate::ult;
  return arith::CmpIOp::create(b, loc, node.is(Less) ? less : CmpIPredicate::eq, lhs, rhs);
}

Value ScalarEmitter::emitDigits(Value position, ArrayRef<Digit> digits) {
  Value sum = index(0);
  int64_t weight = 1;
  for (const Digit &digit : llvm::reverse(digits)) {
    if (digit.stride != 0) {
      Value value = b.createOrFold<arith::DivUIOp>(loc, position, index(weight));
      if (&digit != digits.begin())
        value = arith::RemUIOp::create(b, loc, value, index(digit.size));
      sum = add(b.createOrFold<arith::MulIOp>(loc, value, index(digit.stride)), sum);
    }
    weight *= digit.size;
  }
  return sum;
}

Value ScalarEmitter::emitRamp(const Node &node) {
  ArrayRef<Stage> stages = node.map.getStages();
  Stage leading = IndexMap::identity(node.map.size()).getStages().front();
  if (stages.front().splitByAxes(shape))
    leading = stages.consume_front();

  Value value = index(leading.offset);
  SmallVector<Digits> axes = *leading.splitByAxes(shape);
  for (auto [axis, digits] : llvm::enumerate(axes))
    value = add(emitDigits(linalg::IndexOp::create(b, loc, axis), digits), value);
  for (const Stage &stage : stages)
    value = add(emitDigits(value, stage.digits), index(stage.offset));
  return arith::IndexCastOp::create(b, loc, getSignlessType(node.type), value);
}

Value ScalarEmitter::emit(const Node &node, ArrayRef<Value> operands) {
  if (node.is(Constant))
    return emitConstant(node);
  if (node.is(Ramp))
    return emitRamp(node);
  if (node.is(Cast))
    return emitCast(operands[0], node.operands[0]->type, node.type);
  if (node.is(BitCast))
    return arith::BitcastOp::create(b, loc, getSignlessType(node.type), operands[0]);
  if (node.is(Less) || node.is(Equal))
    return emitComparison(node, operands[0], operands[1]);
  if (node.is(Not))
    return arith::XOrIOp::create(b, loc, operands[0], arith::ConstantIntOp::create(b, loc, 1, 1));

  const Spelling &row = *llvm::find_if(spellings, [&](auto &s) { return node.is(s.opcode); });
  const char *onIntegers = node.type.isSignedInteger() ? row.onSigned : row.onUnsigned;
  StringAttr name = b.getStringAttr(node.type.isFloat() ? row.onFloats : onIntegers);
  return b.create(loc, name, operands, operands.back().getType())->getResult(0);
}

} // namespace

Type getSignlessType(Type type) {
  return type.isInteger() ? IntegerType::get(type.getContext(), type.getIntOrFloatBitWidth())
                          : type;
}

Type getComputeType(Type type, FunctionKind kind) {
  if (type.isFloat() && type.getIntOrFloatBitWidth() < (kind == FunctionKind::Host ? 32 : 16))
    return Float32Type::get(type.getContext());
  return getSignlessType(type);
}

Scalar legalize(ScalarGraph &g, Scalar value) {
  // The second operand changes only where the two would give NaN.
  auto replacing = [&](ArrayRef<Scalar> in, double special, double harmless) {
    Scalar applies = g.apply(Equal, in[1], special);
    // A reciprocal is about to meet the zeros.
    if (special != 0 || getConstant(in[0]) != 1)
      applies = g.apply(And, {applies, g.apply(Equal, in[0], special)});
    return g.apply(Select, {applies, g.constant(in[1]->type, harmless), in[1]});
  };
  DenseMap<Scalar, Scalar> legal;
  for (Scalar node : listNodes(value)) {
    auto in = llvm::map_to_vector(node->operands, [&](Scalar operand) { return legal[operand]; });
    if (node->is(Sub) && isSoftmaxShift(node->operands[1]))
      in[1] = replacing(in, -INFINITY, 0);
    if (node->is(Div) && isSumOfExponentials(skipFloatConversions(node->operands[1])))
      in[1] = replacing(in, 0, 1);
    legal[node] = node->is(Convert) ? saturate(g, in[0], node->type) : g.withOperands(node, in);
  }
  return legal[value];
}

Value emitScalars(OpBuilder &builder, Location loc, Scalar value, DenseMap<Scalar, Value> scalars,
                  ArrayRef<int64_t> shape, Type resultType, FunctionKind kind) {
  ScalarEmitter writer(builder, loc, shape, kind);
  for (Scalar node : listNodes(value)) {
    if (node->is(Read))
      continue;
    auto operands = llvm::map_to_vector(node->operands, [&](Scalar operand) {
      return writer.resize(scalars[operand], node->is(BitCast)
                                                 ? getSignlessType(operand->type)
                                                 : getComputeType(operand->type, kind));
    });
    scalars[node] = writer.emit(*node, operands);
  }
  Value result = writer.resize(scalars[value], resultType);
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(*builder.getInsertionBlock())))
    if (op.use_empty() && &op != result.getDefiningOp())
      op.erase();
  return result;
}

} // namespace rocmlir::frontend
