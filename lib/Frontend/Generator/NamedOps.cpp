#include "NamedOps.h"

#include "mlir/Rock/TransformBuilder.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

#include <numbers>

using namespace mlir;
using namespace rocmlir;

namespace {

template <typename FloatOp, typename IntegerOp>
Value either(BufferBuilder &b, Value x, Value y) {
  if (isa<FloatType>(x.getType()))
    return FloatOp::create(b, x, y);
  return IntegerOp::create(b, x, y);
}

constexpr auto add = either<arith::AddFOp, arith::AddIOp>;
constexpr auto subtract = either<arith::SubFOp, arith::SubIOp>;
constexpr auto multiply = either<arith::MulFOp, arith::MulIOp>;
constexpr auto maximum = either<arith::MaximumFOp, arith::MaxSIOp>;
constexpr auto minimum = either<arith::MinimumFOp, arith::MinSIOp>;

Value like(BufferBuilder &b, Value x, double value) { return b.constant(x.getType(), value); }

Value negate(BufferBuilder &b, Value x, Value) {
  if (isa<FloatType>(x.getType()))
    return arith::NegFOp::create(b, x);
  return subtract(b, like(b, x, 0), x);
}

Value reciprocal(BufferBuilder &b, Value x, Value) {
  return arith::DivFOp::create(b, like(b, x, 1), x);
}

Value sigmoid(BufferBuilder &b, Value x, Value) {
  Value decay = math::ExpOp::create(b, negate(b, x, {}));
  return reciprocal(b, add(b, decay, like(b, x, 1)), {});
}

Value gelu(BufferBuilder &b, Value x, Value) {
  Value erf = math::ErfOp::create(b, multiply(b, x, like(b, x, 1 / std::numbers::sqrt2)));
  Value half = multiply(b, x, like(b, x, 0.5));
  return multiply(b, half, add(b, erf, like(b, x, 1)));
}

Value silu(BufferBuilder &b, Value x, Value) { return multiply(b, x, sigmoid(b, x, {})); }

/// gpt-oss's activation.
Value clampedSwiglu(BufferBuilder &b, Value gate, Value up) {
  constexpr double limit = 7, steepness = 1.702;
  gate = minimum(b, gate, like(b, gate, limit));
  up = maximum(b, minimum(b, up, like(b, up, limit)), like(b, up, -limit));
  Value opened = multiply(b, gate, sigmoid(b, multiply(b, gate, like(b, gate, steepness)), {}));
  return multiply(b, opened, add(b, up, like(b, up, 1)));
}

Value softCap(BufferBuilder &b, Value x, Value cap) {
  return multiply(b, math::TanhOp::create(b, arith::DivFOp::create(b, x, cap)), cap);
}

/// Where a step's second operand comes from. With OtherColumns, the value is cut in two.
enum class Operand { None, Constant, PerColumn, PerRow, PerExpert, Full, OtherColumns };

struct Step {
  StringLiteral name;
  Operand operand;
  bool needsFloats;
  Value (*compute)(BufferBuilder &, Value, Value);
};

constexpr Step knownSteps[] = {
    {"bias", Operand::PerColumn, false, add},
    {"rowbias", Operand::PerRow, false, add},
    {"expertbias", Operand::PerExpert, false, add},
    {"residual", Operand::Full, false, add},
    {"scale", Operand::PerColumn, false, multiply},
    {"rowscale", Operand::PerRow, false, multiply},
    {"gate", Operand::Full, false, multiply},
    {"add", Operand::Constant, false, add},
    {"mul", Operand::Constant, false, multiply},
    {"min", Operand::Constant, false, minimum},
    {"max", Operand::Constant, false, maximum},
    {"softcap", Operand::Constant, true, softCap},
    {"neg", Operand::None, false, negate},
    {"abs", Operand::None, false,
     [](BufferBuilder &b, Value x, Value) { return maximum(b, x, negate(b, x, {})); }},
    {"square", Operand::None, false,
     [](BufferBuilder &b, Value x, Value) { return multiply(b, x, x); }},
    {"relu", Operand::None, false,
     [](BufferBuilder &b, Value x, Value) { return maximum(b, x, like(b, x, 0)); }},
    {"recip", Operand::None, true, reciprocal},
    {"exp", Operand::None, true,
     [](BufferBuilder &b, Value x, Value) -> Value { return math::ExpOp::create(b, x); }},
    {"tanh", Operand::None, true,
     [](BufferBuilder &b, Value x, Value) -> Value { return math::TanhOp::create(b, x); }},
    {"sigmoid", Operand::None, true, sigmoid},
    {"silu", Operand::None, true, silu},
    {"gelu", Operand::None, true, gelu},
    {"swiglu", Operand::OtherColumns, true,
     [](BufferBuilder &b, Value gate, Value up) { return multiply(b, silu(b, gate, {}), up); }},
    {"geglu", Operand::OtherColumns, true,
     [](BufferBuilder &b, Value gate, Value up) { return multiply(b, gelu(b, gate, {}), up); }},
    {"clamped-swiglu", Operand::OtherColumns, true, clampedSwiglu},
};

Result<Value> applyGate(KernelBuilder &builder, Value value, const Step &step, StringRef order) {
  if (order != "pairs" && order != "halves")
    return fail("needs the order of the gate's and the other columns, as in '", step.name.str(),
                ":pairs' or '", step.name.str(), ":halves'");
  SmallVector<int64_t> shape(getShape(value));
  if (shape[2] % 2)
    return fail("needs an even number of columns, not ", shape[2]);
  shape[2] /= 2;
  bool alternates = order == "pairs";
  auto take = [&](int64_t part) {
    Location loc = builder.getLoc();
    if (!alternates)
      return rock::sliceView(builder, loc, value, {0, 0, part * shape[2]}, shape);
    Value pairs = builder.reshape(value, {shape[0], shape[1], shape[2], 2});
    return builder.reshape(
        rock::sliceView(builder, loc, pairs, {0, 0, 0, part}, {shape[0], shape[1], shape[2], 1}),
        shape);
  };
  Value inputs[] = {take(0), take(1)};
  return builder.mapToNew(inputs, getElementType(value), [&](ValueRange x) {
    // 16 bits would round the activation's constants.
    Value gate = builder.convert(x[0], builder.getF32Type());
    return step.compute(builder, gate, builder.convert(x[1], gate.getType()));
  });
}

Result<Value> applyArithmetic(KernelBuilder &builder, Value value, const Step &step,
                              StringRef parameter, OperandMaker makeOperand) {
  Type type = getElementType(value);
  bool isFloat = isa<FloatType>(type);
  if (isFloat ? type.getIntOrFloatBitWidth() < 16 : step.needsFloats)
    return fail("needs f32, f16 or bf16 values here; put a step such as 'to:f32' before it");
  if (step.operand == Operand::OtherColumns)
    return applyGate(builder, value, step, parameter);
  if (step.operand == Operand::PerExpert && !builder.expertOfRow)
    return fail("needs -experts, and must come before any transpose");
  double number = 0;
  if (step.operand != Operand::Constant && !parameter.empty())
    return fail("takes no parameter");
  if (step.operand == Operand::Constant && parameter.getAsDouble(number))
    return fail("needs a number, as in '", step.name.str(), ":2'");
  if (!isFloat && (number != std::trunc(number) || std::abs(number) >= 0x1p31 ||
                   !llvm::isIntN(type.getIntOrFloatBitWidth(), int64_t(number))))
    return fail("needs a whole number that fits the type");

  ArrayRef<int64_t> shape = getShape(value);
  SmallVector<Value> inputs{value};
  if (step.operand == Operand::PerColumn)
    inputs.push_back(builder.broadcast(makeOperand(shape[2], type), shape));
  else if (step.operand == Operand::PerRow)
    inputs.push_back(builder.broadcast(makeOperand({shape[1], 1}, type), shape));
  else if (step.operand == Operand::PerExpert)
    inputs.push_back(builder.pickByExpert(makeOperand({builder.experts, shape[2]}, type)));
  else if (step.operand == Operand::Full)
    inputs.push_back(makeOperand(shape, type));
  return builder.mapToNew(inputs, type, [&](ValueRange elements) {
    bool isConstant = step.operand == Operand::Constant;
    return step.compute(builder, elements.front(),
                        isConstant ? builder.constant(type, number) : elements.back());
  });
}

Result<Value> applyStep(KernelBuilder &builder, Value value, StringRef text,
                        OperandMaker makeOperand, bool isEpilogue) {
  auto [name, parameter] = text.split(':');
  if (name == "to") {
    if (parameter == "fp8" || parameter == "bf8")
      return fail("needs the full name of the type, such as f8E4M3FN");
    Result<std::string> type = resolveTypeName(parameter, true);
    if (!type)
      return type.failure();
    return builder.convertToNew(value, builder.typeNamed(*type));
  }
  const Step *step =
      llvm::find_if(knownSteps, [&](const Step &known) { return known.name == name; });
  bool isKnown = step != std::end(knownSteps);
  bool needsResult =
      isKnown ? step->operand == Operand::PerExpert || step->operand == Operand::OtherColumns
              : text == "out" || text == "transpose";
  if (needsResult && !isEpilogue)
    return fail("is only for an epilogue");
  if (text == "transpose") {
    builder.expertOfRow = {};
    return builder.transposeIf(true, value);
  }
  if (text == "out") {
    Value output = builder.argument(Section::FusedOutputs, getShape(value), getElementType(value));
    memref::CopyOp::create(builder, value, output);
    return value;
  }
  if (isKnown)
    return applyArithmetic(builder, value, *step, parameter, makeOperand);
  return fail("is unknown; the steps are ", listFusionSteps());
}

} // namespace

std::string rocmlir::listFusionSteps(StringRef gap) {
  std::string names;
  for (const Step &step : knownSteps) {
    if (!names.empty())
      names += step.name == "add" || step.name == "neg" || step.name == "swiglu" ? "," + gap.str()
                                                                                 : ", ";
    names += step.name.str() + (step.operand == Operand::Constant       ? ":X"
                                : step.operand == Operand::OtherColumns ? ":ORDER"
                                                                        : "");
  }
  return names + "," + gap.str() + "to:TYPE, transpose and out";
}

Result<Value> rocmlir::applyFusionSteps(KernelBuilder &builder, Value value,
                                        ArrayRef<std::string> steps, OperandMaker makeOperand,
                                        bool isEpilogue) {
  for (const std::string &step : steps) {
    Result<Value> next = applyStep(builder, value, step, makeOperand, isEpilogue);
    if (!next)
      return fail("the fusion step '", step, "' ", next.message());
    value = *next;
  }
  return value;
}

Result<std::string> rocmlir::resolveTypeName(StringRef name, bool ocp) {
  static constexpr StringLiteral types[] = {"f32",        "f16",      "bf16",       "i8",
                                            "i32",        "f8E4M3FN", "f8E4M3FNUZ", "f8E5M2",
                                            "f8E5M2FNUZ", "f4E2M1FN", "f8E8M0FNU"};
  const std::pair<StringRef, StringRef> aliases[] = {{"fp32", "f32"},
                                                     {"fp16", "f16"},
                                                     {"fp8", ocp ? "f8E4M3FN" : "f8E4M3FNUZ"},
                                                     {"bf8", ocp ? "f8E5M2" : "f8E5M2FNUZ"}};
  for (auto [alias, type] : aliases)
    if (name == alias)
      return type.str();
  if (llvm::is_contained(types, name))
    return name.str();
  return fail("names the unknown type '", name.str(), "'; the types are fp8, bf8, ",
              llvm::join(ArrayRef(types), ", "));
}
