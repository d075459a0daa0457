// Building, viewing and rewriting expressions. The only simplifications made here are exact.

#include "ScalarGraph.h"

#include "rocmlir/Support/Floats.h"

#include <cmath>

using namespace mlir;

namespace rocmlir::frontend {

size_t ScalarGraph::NodeHash::operator()(const Node &node) const {
  return llvm::hash_combine(node.opcode, node.type, llvm::hash_combine_range(node.operands),
                            node.constant, node.source, node.map.hash());
}

const Source *ScalarGraph::addSource(const Source &source) {
  auto meaning = [](const Source &s) {
    return std::tie(s.kind, s.type, s.shape, s.operands, s.depth, s.axis, s.literal, s.convolution);
  };
  auto found = llvm::find_if(sources, [&](auto &old) { return meaning(old) == meaning(source); });
  return found != sources.end() ? &*found : &sources.emplace_back(source);
}

Type ScalarGraph::getSignedType(unsigned bits) const {
  return IntegerType::get(context, bits, IntegerType::Signed);
}

Scalar ScalarGraph::length(Type type, int64_t standIn, int64_t count) {
  if (isFixed(standIn))
    return constant(type, double(standIn));
  const Source *source = addSource({.kind = Source::Length,
                                    .loc = UnknownLoc::get(context),
                                    .type = getSignedType(32),
                                    .shape = {1},
                                    .depth = standIn});
  return cast(read(source, IndexMap({{count, 0}})), type);
}

Scalar ScalarGraph::constant(TypedAttr value) {
  return unique({.opcode = Opcode::Constant, .type = value.getType(), .constant = value});
}

Scalar ScalarGraph::constant(Type type, double value) {
  if (type.isFloat())
    return constant(FloatAttr::get(type, value));
  APInt bits = APInt(64, int64_t(value), /*isSigned=*/true).trunc(type.getIntOrFloatBitWidth());
  return constant(IntegerAttr::get(type, bits));
}

Scalar ScalarGraph::read(const Source *source, const IndexMap &map) {
  return unique({.opcode = Opcode::Read, .type = source->type, .source = source, .map = map});
}

Scalar ScalarGraph::ramp(Type type, const IndexMap &map) {
  const Stage &stage = map.getStages().front();
  if (llvm::all_of(stage.digits, [](Digit digit) { return digit.stride == 0; }))
    return constant(type, map(0));
  return unique({.opcode = Opcode::Ramp, .type = type, .map = map});
}

/// Whether `value` is an i1 in another type that holds 0 and 1 exactly.
static bool isTruthValue(Scalar value) {
  return value->is(Opcode::Cast) && value->operands[0]->type.isInteger(1) &&
         !isa<Float8E8M0FNUType>(value->type);
}

Scalar ScalarGraph::changeType(Opcode opcode, Scalar value, Type type) {
  if (value->type == type)
    return value;
  if (isTruthValue(value))
    return cast(value->operands[0], type);
  if (value->type.isInteger(1) || (value->type.isInteger() && type.isInteger()))
    opcode = Opcode::Cast;
  if (value->is(Opcode::Constant) && value->type.isFloat() && isWideFloat(type))
    return constant(type, roundTo(type, *getConstant(value), opcode == Opcode::Convert));
  return unique({.opcode = opcode, .type = type, .operands = {value}});
}

Scalar ScalarGraph::bitCast(Scalar value, Type type) {
  if (value->type == type || (value->type.isInteger() && type.isInteger()))
    return cast(value, type);
  return unique({.opcode = Opcode::BitCast, .type = type, .operands = {value}});
}

Scalar ScalarGraph::apply(Opcode opcode, ArrayRef<Scalar> operands) {
  if (opcode == Opcode::Not && operands[0]->is(Opcode::Not))
    return operands[0]->operands[0];
  bool compares = opcode == Opcode::Less || opcode == Opcode::Equal;
  return unique({.opcode = opcode,
                 .type = compares ? IntegerType::get(context, 1) : operands.back()->type,
                 .operands = llvm::to_vector<3>(operands)});
}

Scalar ScalarGraph::apply(Opcode opcode, Scalar lhs, double rhs) {
  return apply(opcode, {lhs, constant(lhs->type, rhs)});
}

Scalar ScalarGraph::isNonZero(Scalar value) {
  if (isTruthValue(value))
    return value->operands[0];
  // E8M0 has no zero to compare with.
  if (isNarrowFloat(value->type))
    value = cast(value, getF32Type());
  return apply(Opcode::Not, apply(Opcode::Equal, value, 0));
}

Scalar ScalarGraph::clamp(Scalar value, double low, double high) {
  return apply(Opcode::MinNumber, apply(Opcode::MaxNumber, value, low), high);
}

Scalar ScalarGraph::withOperands(Scalar node, ArrayRef<Scalar> operands) {
  if (ArrayRef(node->operands) == operands)
    return node;
  if (node->is(Opcode::Cast) || node->is(Opcode::Convert))
    return changeType(node->opcode, operands[0], node->type);
  return node->is(Opcode::BitCast) ? bitCast(operands[0], node->type)
                                   : apply(node->opcode, operands);
}

Scalar ScalarGraph::rewrite(Scalar value, function_ref<Scalar(Scalar)> replace) {
  DenseMap<Scalar, Scalar> done;
  auto visit = [&](auto &self, Scalar node) -> Scalar {
    if (Scalar known = done.lookup(node))
      return known;
    Scalar result = replace(node);
    if (!result) {
      SmallVector<Scalar, 3> operands;
      for (Scalar operand : node->operands)
        operands.push_back(self(self, operand));
      result = withOperands(node, operands);
    }
    return done[node] = result;
  };
  return visit(visit, value);
}

Scalar ScalarGraph::view(Scalar value, const IndexMap &map) {
  return rewrite(value, [&](Scalar node) -> Scalar {
    if (node->is(Opcode::Read))
      return read(node->source, map.then(node->map));
    return node->is(Opcode::Ramp) ? ramp(node->type, map.then(node->map)) : nullptr;
  });
}

bool ScalarGraph::isConstantAlong(Scalar value, int64_t outer, int64_t length, int64_t inner) {
  return value == view(value, IndexMap({{outer, length * inner}, {length, 0}, {inner, 1}}));
}

static void addNodes(Scalar node, SetVector<Scalar> &nodes) {
  if (nodes.contains(node))
    return;
  for (Scalar operand : node->operands)
    addNodes(operand, nodes);
  nodes.insert(node);
}

SetVector<Scalar> listNodes(Scalar value) {
  SetVector<Scalar> nodes;
  addNodes(value, nodes);
  return nodes;
}

static void addSources(ArrayRef<Scalar> values, const Source *opaque,
                       SetVector<const Source *> &sources) {
  for (Scalar value : values)
    for (Scalar node : listNodes(value))
      if (node->source && !sources.contains(node->source)) {
        if (node->source != opaque)
          addSources(node->source->operands, opaque, sources);
        sources.insert(node->source);
      }
}

SetVector<const Source *> listSources(ArrayRef<Scalar> values, const Source *opaque) {
  SetVector<const Source *> sources;
  addSources(values, opaque, sources);
  return sources;
}

bool dependsOn(Scalar value, Source::Kind kind) {
  return llvm::any_of(listSources(value), [&](auto *source) { return source->kind == kind; });
}

std::optional<double> getConstant(Scalar value) {
  if (!value->is(Opcode::Constant))
    return std::nullopt;
  if (auto real = dyn_cast<FloatAttr>(value->constant))
    return toDouble(real.getValue());
  return cast<IntegerAttr>(value->constant).getValue().roundToDouble(value->type.isSignedInteger());
}

Scalar skipFloatConversions(Scalar value) {
  while ((value->is(Opcode::Convert) || value->is(Opcode::Cast)) && isWideFloat(value->type) &&
         isWideFloat(value->operands[0]->type))
    value = value->operands[0];
  return value;
}

double getLargestFinite(Type floatType) {
  return APFloat::getLargest(cast<FloatType>(floatType).getFloatSemantics()).convertToDouble();
}

double roundTo(Type floatType, double value, bool saturate) {
  if (saturate && std::isfinite(value))
    value = std::clamp(value, -getLargestFinite(floatType), getLargestFinite(floatType));
  if (floatType.isF32())
    return float(value);
  APFloat number(value);
  bool inexact = false;
  number.convert(cast<FloatType>(floatType).getFloatSemantics(), APFloat::rmNearestTiesToEven,
                 &inexact);
  return toDouble(number);
}

} // namespace rocmlir::frontend
