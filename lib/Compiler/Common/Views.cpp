#include "Views.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace rocmlir;
using rock::TransformKind;

View rocmlir::applyTransform(rock::TransformMapAttr map, const View &upper) {
  View lower{std::vector<Expr>(map.getLowerBounds().size()), upper.conditions};
  for (rock::TransformAttr step : map.getSteps()) {
    ArrayRef<int64_t> params = step.getParams(), to = step.getLowerDims();
    std::vector<Expr> from;
    int64_t lowest = 0, highest = 0;
    for (auto [i, dim] : llvm::enumerate(step.getUpperDims())) {
      from.push_back(upper.coords[dim]);
      if (step.getKind() == TransformKind::Embed)
        (params[i] < 0 ? lowest : highest) += params[i] * (map.getUpperBounds()[dim] - 1);
    }
    for (auto [i, dim] : llvm::enumerate(to)) {
      Expr &coord = lower.coords[dim];
      int64_t extent = map.getLowerBounds()[dim];
      switch (step.getKind()) {
      case TransformKind::PassThrough:
        coord = from[i];
        break;
      case TransformKind::Pad:
        coord = from[i] - params[2 * i];
        lower.requireWithin(coord, extent);
        break;
      case TransformKind::Slice:
        coord = from[i] + params[2 * i];
        break;
      case TransformKind::Embed:
        for (auto [term, scale] : llvm::zip_equal(from, params))
          coord = coord + term * scale;
        if (lowest < 0 || highest >= extent)
          lower.requireWithin(coord, extent);
        break;
      case TransformKind::Unmerge:
        coord = linearize(from, params);
        lower.requireBelow(coord, extent);
        break;
      case TransformKind::Merge:
        coord = delinearize(from[0], params)[i];
        break;
      case TransformKind::Broadcast:
        coord = from[i].mod(params[i]);
        break;
      case TransformKind::ConstDim:
        coord = params[2 * i];
        break;
      case TransformKind::AddDim:
        break;
      }
    }
  }
  return lower;
}

View rocmlir::applyTransforms(ArrayAttr maps, View upper) {
  for (auto map : maps.getAsRange<rock::TransformMapAttr>())
    upper = applyTransform(map, upper);
  return upper;
}

View rocmlir::sourcePosition(rock::ReindexOp op, const View &position) {
  View source = rock::decode(op.getView(), shapeOf(op.getSource()).size(), position.coords);
  source.restrictTo(position);
  return source;
}

bool rocmlir::runsBackwards(const Expr &coord) {
  return llvm::any_of(coord.terms(), [](const Term &term) {
    return term.scale < 0 ||
           (term.atom->kind != Atom::Variable && runsBackwards(term.atom->operand));
  });
}

Type rocmlir::typeFor(Builder &builder, const Expr &expr) {
  return builder.getIntegerType(llvm::isInt<32>(expr.min()) && llvm::isInt<32>(expr.max()) ? 32
                                                                                           : 64);
}

Value rocmlir::emitExpr(ImplicitLocOpBuilder &builder, const Expr &expr, Type type,
                        function_ref<Value(unsigned)> valueOf) {
  Value sum;
  auto add = [&](Value term) { sum = sum ? builder.createOrFold<arith::AddIOp>(sum, term) : term; };
  for (const auto &[atom, scale] : expr.terms()) {
    Value term;
    if (atom->kind == Atom::Variable) {
      term = valueOf(atom->number);
    } else if (atom->kind == Atom::Product) {
      Value operand = emitExpr(builder, atom->operand, type, valueOf);
      term = builder.createOrFold<arith::MulIOp>(operand,
                                                 emitExpr(builder, atom->factor, type, valueOf));
    } else {
      Type operandType = typeFor(builder, atom->operand);
      Value operand = emitExpr(builder, atom->operand, operandType, valueOf);
      Value divisor = makeInteger(builder, operandType, atom->number);
      term = atom->kind == Atom::Quotient ? builder.createOrFold<arith::DivUIOp>(operand, divisor)
                                          : builder.createOrFold<arith::RemUIOp>(operand, divisor);
    }
    term = convertElements(builder, term, type);
    add(scale == 1 ? term
                   : builder.createOrFold<arith::MulIOp>(term, makeInteger(builder, type, scale)));
  }
  if (!sum || expr.constant())
    add(makeInteger(builder, type, expr.constant()));
  return sum;
}

Value rocmlir::emitConditions(ImplicitLocOpBuilder &builder, ArrayRef<Expr> conditions,
                              function_ref<Value(unsigned)> valueOf) {
  Value all;
  for (const Expr &condition : conditions) {
    // Comparing with the constant lets neighbouring points share the rest.
    Expr rest = condition - condition.constant();
    Type type =
        llvm::isInt<31>(condition.constant()) ? typeFor(builder, rest) : builder.getI64Type();
    Value holds = builder.createOrFold<arith::CmpIOp>(
        arith::CmpIPredicate::sge, emitExpr(builder, rest, type, valueOf),
        makeInteger(builder, type, -condition.constant()));
    all = all ? builder.createOrFold<arith::AndIOp>(all, holds) : holds;
  }
  return all;
}

static Value makeSplat(ImplicitLocOpBuilder &builder, Type type, TypedAttr element) {
  if (auto shaped = dyn_cast<ShapedType>(type))
    element = SplatElementsAttr::get(shaped, element);
  return arith::ConstantOp::create(builder, element);
}

Value rocmlir::makeInteger(ImplicitLocOpBuilder &builder, Type type, int64_t value) {
  Type element = getElementTypeOrSelf(type);
  unsigned bits = element.isIndex() ? 64 : element.getIntOrFloatBitWidth();
  return makeSplat(builder, type, IntegerAttr::get(element, APInt(64, value).trunc(bits)));
}

Value rocmlir::makeFloat(ImplicitLocOpBuilder &builder, Type type, double value) {
  return makeSplat(builder, type, builder.getFloatAttr(getElementTypeOrSelf(type), value));
}

Type rocmlir::withElement(Type type, Type element) {
  if (auto tensor = dyn_cast<RankedTensorType>(type))
    return RankedTensorType::get(tensor.getShape(), element, tensor.getEncoding());
  auto vector = dyn_cast<VectorType>(type);
  return vector ? vector.clone(element) : element;
}

Value rocmlir::convertElements(ImplicitLocOpBuilder &builder, Value value, Type element) {
  Type from = getElementTypeOrSelf(value), type = withElement(value.getType(), element);
  if (from == element)
    return value;
  if (from.isIndex() || element.isIndex())
    return builder.createOrFold<arith::IndexCastOp>(type, value);
  bool widens = element.getIntOrFloatBitWidth() > from.getIntOrFloatBitWidth();
  if (element.isInteger())
    return widens ? builder.createOrFold<arith::ExtSIOp>(type, value)
                  : builder.createOrFold<arith::TruncIOp>(type, value);
  if (widens)
    return arith::ExtFOp::create(builder, type, value);
  if (element.getIntOrFloatBitWidth() == from.getIntOrFloatBitWidth())
    value = convertElements(builder, value, builder.getF32Type());
  if (auto extension = value.getDefiningOp<arith::ExtFOp>();
      extension && extension.getIn().getType() == type)
    return extension.getIn();
  return arith::TruncFOp::create(builder, type, value);
}

Value rocmlir::combine(ImplicitLocOpBuilder &builder, rock::ReduceMethod method, Value a, Value b) {
  bool isSum = method == rock::ReduceMethod::Sum;
  if (getElementTypeOrSelf(a).isInteger())
    return isSum ? Value(arith::AddIOp::create(builder, a, b))
                 : arith::MaxSIOp::create(builder, a, b);
  return isSum ? Value(arith::AddFOp::create(builder, a, b))
               : arith::MaxNumFOp::create(builder, a, b);
}

Value rocmlir::makeIdentity(ImplicitLocOpBuilder &builder, rock::ReduceMethod method, Type type) {
  bool isSum = method == rock::ReduceMethod::Sum;
  if (auto integer = dyn_cast<IntegerType>(getElementTypeOrSelf(type)))
    return makeInteger(builder, type, isSum ? 0 : llvm::minIntN(integer.getWidth()));
  return makeFloat(builder, type, isSum ? 0 : -INFINITY);
}
