// Parsers and printers of the ops that users write. Every spelling that rocMLIR has used parses;
// the newest is printed.

#include "mlir/Rock/GraphOps.h"

#include "mlir/Rock/Extents.h"

#include "mlir/IR/Builders.h"

using namespace mlir;
using namespace mlir::rock;

namespace {

/// An operand whose name and type stand at different places in the text.
struct Operand {
  std::optional<OpAsmParser::UnresolvedOperand> name;
  Type type;
};

/// The pieces of syntax that the ops share.
struct Reader {
  OpAsmParser &parser;
  OperationState &state;

  bool accept(StringRef keyword) { return succeeded(parser.parseOptionalKeyword(keyword)); }
  ParseResult key(StringRef keyword) {
    return failure(parser.parseKeyword(keyword) || parser.parseEqual());
  }
  ParseResult name(Operand &operand) { return parser.parseOperand(operand.name.emplace()); }
  ParseResult type(Operand &operand) { return parser.parseType(operand.type); }

  /// `[tr] %x`
  ParseResult matrix(Operand &operand, StringRef transposedAttr) {
    if (accept("tr"))
      state.addAttribute(transposedAttr, parser.getBuilder().getUnitAttr());
    return name(operand);
  }

  /// `= (%x : type)`, with or without the parentheses.
  ParseResult typedOperand(Operand &operand) {
    if (parser.parseEqual())
      return failure();
    bool parenthesized = succeeded(parser.parseOptionalLParen());
    return failure(name(operand) || parser.parseColon() || type(operand) ||
                   (parenthesized && parser.parseRParen()));
  }

  template <typename AttrT>
  ParseResult enumeration(StringRef attrName) {
    AttrT value;
    return parser.parseCustomAttributeWithFallback(value, Type(), attrName, state.attributes);
  }

  ParseResult optionalFeatures() {
    return failure(accept("features") &&
                   (parser.parseEqual() || enumeration<GemmFeaturesAttr>("features")));
  }

  template <typename OpT>
  ParseResult attributes() {
    SMLoc start = parser.getCurrentLocation();
    if (parser.parseOptionalAttrDict(state.attributes))
      return failure();
    if (auto older = dyn_cast_if_present<IntegerAttr>(state.attributes.erase("firstGemmIdx"))) {
      int64_t index = clampToInt64(older.getValue());
      if (index == INT64_MIN || index == INT64_MAX)
        return parser.emitError(start, "has a firstGemmIdx that does not fit 64 bits");
      state.attributes.set("firstGemmIndices", parser.getBuilder().getDenseI64ArrayAttr(index));
    }
    return OpT::verifyInherentAttrs(state.name, state.attributes,
                                    [&] { return parser.emitError(start); });
  }

  ParseResult optionalResults() {
    if (failed(parser.parseOptionalArrow()))
      return success();
    bool parenthesized = succeeded(parser.parseOptionalLParen());
    return failure(parser.parseTypeList(state.types) || (parenthesized && parser.parseRParen()));
  }

  /// Adds the operands that are present to the op, in order.
  ParseResult resolve(ArrayRef<Operand> operands) {
    for (const Operand &operand : operands)
      if (operand.name && parser.resolveOperand(*operand.name, operand.type, state.operands))
        return failure();
    return success();
  }

  /// `product = [tr] %a * [tr] %b : type, type`
  ParseResult firstProduct(StringRef product, Operand &a, StringRef aTransposed, Operand &b,
                           StringRef bTransposed) {
    return failure(key(product) || matrix(a, aTransposed) || parser.parseStar() ||
                   matrix(b, bTransposed) || parser.parseColon() || type(a) ||
                   parser.parseComma() || type(b));
  }

  /// `[product = elementwise [otherIns(%x, ... : type, ...)] region]`
  ParseResult optionalElementwise(StringRef product, SmallVectorImpl<Operand> &otherIns) {
    Region *region = state.addRegion();
    if (!accept(product))
      return success();
    if (parser.parseEqual() || parser.parseKeyword("elementwise"))
      return failure();
    if (accept("otherIns")) {
      SmallVector<Type> types;
      if (parser.parseLParen() ||
          parser.parseCommaSeparatedList([&] { return name(otherIns.emplace_back()); }) ||
          parser.parseColonTypeList(types) || parser.parseRParen())
        return failure();
      if (types.size() != otherIns.size())
        return parser.emitError(otherIns[0].name->location, "needs one type for each of otherIns");
      for (auto [operand, type] : llvm::zip(otherIns, types))
        operand.type = type;
    }
    return parser.parseRegion(*region);
  }

  /// `* [tr] %c : type -> type }`
  ParseResult secondProduct(Operand &c, StringRef cTransposed, Operand &out) {
    return failure(parser.parseStar() || matrix(c, cTransposed) || parser.parseColon() || type(c) ||
                   parser.parseArrow() || type(out) || parser.parseRBrace());
  }
};

StringRef tr(bool transposed) { return transposed ? "tr " : ""; }

void printFeatures(OpAsmPrinter &printer, std::optional<GemmFeatures> features) {
  if (features)
    printer << " features =  " << stringifyGemmFeatures(*features);
}

void printResults(OpAsmPrinter &printer, Operation *op) {
  if (op->getNumResults() > 0)
    printer << " -> " << op->getResultTypes();
}

/// Starts a line within the braces of a two-product op.
OpAsmPrinter &newClause(OpAsmPrinter &printer) {
  printer.printNewline();
  return printer;
}

void printFirstProduct(OpAsmPrinter &printer, StringRef product, Value a, bool aTransposed, Value b,
                       bool bTransposed) {
  printer << " {";
  printer.increaseIndent();
  newClause(printer) << product << " = " << tr(aTransposed) << a << " * " << tr(bTransposed) << b
                     << " : " << a.getType() << ", " << b.getType();
}

void printElementwise(OpAsmPrinter &printer, StringRef product, OperandRange otherIns,
                      Region &region) {
  if (region.empty() && otherIns.empty())
    return;
  newClause(printer) << product << " = elementwise ";
  if (!otherIns.empty())
    printer << "otherIns(" << otherIns << " : " << otherIns.getTypes() << ") ";
  printer.printRegion(region);
}

void printSecondProduct(OpAsmPrinter &printer, StringRef left, Value c, bool cTransposed, Value out,
                        bool outTransposed) {
  newClause(printer) << tr(outTransposed) << out << " = " << left << " * " << tr(cTransposed) << c
                     << " : " << c.getType() << " -> " << out.getType();
  printer.decreaseIndent();
  newClause(printer) << '}';
}

ParseResult refuseValueSyntax(OpAsmParser &parser) {
  return parser.emitError(parser.getNameLoc(),
                          "has no destination, as in the Triton-based rock compiler, whose syntax "
                          "is not supported: write '%destination = ...'");
}

/// `[tr] %out =`, where the Triton-based compiler goes straight on to `firstWord`.
ParseResult parseDestination(Reader &reader, Operand &out, StringRef firstWord) {
  if (reader.accept(firstWord))
    return refuseValueSyntax(reader.parser);
  return failure(reader.matrix(out, "oTransposed") || reader.parser.parseEqual() ||
                 reader.parser.parseKeyword(firstWord));
}

} // namespace

ParseResult GemmOp::parse(OpAsmParser &parser, OperationState &state) {
  Reader reader{parser, state};
  Operand a, b, c, scaleA, scaleB, groupSizes;
  auto optionalScale = [&](Operand &scale, StringRef transposedAttr) -> ParseResult {
    return failure(reader.accept("scaled") &&
                   (parser.parseKeyword("by") || reader.matrix(scale, transposedAttr)));
  };
  auto scaleType = [&](Operand &scale) -> ParseResult {
    return failure(scale.name && (parser.parseKeyword("scaled") || parser.parseKeyword("by") ||
                                  reader.type(scale)));
  };
  if (reader.matrix(c, "cTransposed"))
    return failure();
  if (succeeded(parser.parseOptionalStar()) || reader.accept("scaled"))
    return refuseValueSyntax(parser);
  if (parser.parseEqual() || reader.matrix(a, "aTransposed") ||
      optionalScale(scaleA, "aScaleTransposed") || parser.parseStar() ||
      reader.matrix(b, "bTransposed") || optionalScale(scaleB, "bScaleTransposed") ||
      (reader.accept("groupSizes") && reader.typedOperand(groupSizes)) ||
      reader.optionalFeatures() ||
      (reader.accept("storeMethod") &&
       (parser.parseEqual() || reader.enumeration<StoreMethodAttr>("storeMethod"))) ||
      reader.attributes<GemmOp>() || parser.parseColon() || reader.type(c) || parser.parseEqual() ||
      reader.type(a) || scaleType(scaleA) || parser.parseStar() || reader.type(b) ||
      scaleType(scaleB) || reader.optionalResults())
    return failure();
  state.getOrAddProperties<Properties>().operandSegmentSizes = {
      1, 1, 1, !!scaleA.name, !!scaleB.name, !!groupSizes.name};
  return reader.resolve({a, b, c, scaleA, scaleB, groupSizes});
}

void GemmOp::print(OpAsmPrinter &printer) {
  printer << ' ' << tr(getCTransposed()) << getC() << " = " << tr(getATransposed()) << getA();
  if (getScaleA())
    printer << " scaled by " << tr(getAScaleTransposed()) << getScaleA();
  printer << " * " << tr(getBTransposed()) << getB();
  if (getScaleB())
    printer << " scaled by " << tr(getBScaleTransposed()) << getScaleB();
  if (Value sizes = getGroupSizes())
    printer << " groupSizes = (" << sizes << " : " << sizes.getType() << ')';
  printFeatures(printer, getFeatures());
  printer << " storeMethod =  " << stringifyStoreMethod(getStoreMethod());
  printer.printOptionalAttrDict((*this)->getAttrs(), getAttributeNames());
  printer << " : " << getC().getType() << " = " << getA().getType();
  if (getScaleA())
    printer << " scaled by " << getScaleA().getType();
  printer << " * " << getB().getType();
  if (getScaleB())
    printer << " scaled by " << getScaleB().getType();
  printResults(printer, *this);
}

ParseResult AttentionOp::parse(OpAsmParser &parser, OperationState &state) {
  Reader reader{parser, state};
  Builder &builder = parser.getBuilder();
  Operand q, k, v, currentSeqLen, prefixOffset, out, lse, sinks, causalQueries;
  SmallVector<Operand> otherIns;
  if (parser.parseLBrace() || reader.firstProduct("qk", q, "qTransposed", k, "kTransposed"))
    return failure();

  StringRef clause;
  SmallVector<StringRef> seen;
  while (succeeded(parser.parseOptionalKeyword(
      &clause, {"currentSeqLen", "prefixOffset", "slidingWindowSize", "causal", "causalWindow",
                "causalQueries", "sinks", "lse", "lastValidKVIndex", "slidingWindowLookBack"}))) {
    // rocMLIR's newer names.
    if (clause == "lastValidKVIndex")
      clause = "currentSeqLen";
    else if (clause == "slidingWindowLookBack")
      clause = "slidingWindowSize";
    if (llvm::is_contained(seen, clause))
      return parser.emitError(parser.getNameLoc(), "has '") << clause << "' twice";
    seen.push_back(clause);
    if (clause == "causal") {
      state.addAttribute(clause, builder.getUnitAttr());
    } else if (clause == "slidingWindowSize" || clause == causalWindowName) {
      int32_t size = 0;
      if (parser.parseEqual() || parser.parseInteger(size))
        return failure();
      state.addAttribute(clause, builder.getI32IntegerAttr(size));
    } else if (reader.typedOperand(clause == "lse"             ? lse
                                   : clause == "sinks"         ? sinks
                                   : clause == "causalQueries" ? causalQueries
                                   : clause == "prefixOffset"  ? prefixOffset
                                                               : currentSeqLen)) {
      return failure();
    }
  }

  if (reader.optionalElementwise("qk", otherIns) || parseDestination(reader, out, "softmax") ||
      parser.parseLParen() || parser.parseKeyword("qk") || parser.parseRParen() ||
      reader.secondProduct(v, "vTransposed", out) || reader.attributes<AttentionOp>() ||
      reader.optionalResults())
    return failure();
  state.getOrAddProperties<Properties>().operandSegmentSizes = {1,
                                                                1,
                                                                1,
                                                                int32_t(otherIns.size()),
                                                                !!currentSeqLen.name,
                                                                !!prefixOffset.name,
                                                                1,
                                                                !!lse.name,
                                                                !!sinks.name,
                                                                !!causalQueries.name};
  return failure(reader.resolve({q, k, v}) || reader.resolve(otherIns) ||
                 reader.resolve({currentSeqLen, prefixOffset, out, lse, sinks, causalQueries}));
}

void AttentionOp::print(OpAsmPrinter &printer) {
  printFirstProduct(printer, "qk", getQueries(), getQTransposed(), getKeys(), getKTransposed());
  if (Value last = getCurrentSeqLen())
    newClause(printer) << "currentSeqLen = (" << last << " : " << last.getType() << ')';
  if (Value offset = getPrefixOffset())
    newClause(printer) << "prefixOffset = (" << offset << " : " << offset.getType() << ')';
  if (IntegerAttr size = getSlidingWindowSizeAttr())
    newClause(printer) << "slidingWindowSize = " << size.getInt();
  if (getCausal())
    newClause(printer) << "causal";
  if (getCausalWindow())
    newClause(printer) << causalWindowName << " = " << getCausalWindow();
  if (Value count = getCausalQueries())
    newClause(printer) << "causalQueries = (" << count << " : " << count.getType() << ')';
  if (Value sinks = getSinks())
    newClause(printer) << "sinks = (" << sinks << " : " << sinks.getType() << ')';
  if (Value lse = getLse())
    newClause(printer) << "lse = " << lse << " : " << lse.getType();
  printElementwise(printer, "qk", getOtherIns(), getElementwise());
  printSecondProduct(printer, "softmax(qk)", getValues(), getVTransposed(), getOut(),
                     getOTransposed());
  printer.printOptionalAttrDict((*this)->getAttrs(), {"qTransposed", "kTransposed", "vTransposed",
                                                      "oTransposed", "causal", causalWindowName,
                                                      "slidingWindowSize", "operandSegmentSizes"});
  printResults(printer, *this);
}

ParseResult GemmElementwiseGemmOp::parse(OpAsmParser &parser, OperationState &state) {
  Reader reader{parser, state};
  Operand a, b, c, out;
  SmallVector<Operand> otherIns;
  return failure(
      parser.parseLBrace() || reader.firstProduct("ab", a, "aTransposed", b, "bTransposed") ||
      reader.optionalElementwise("ab", otherIns) || parseDestination(reader, out, "ab") ||
      reader.secondProduct(c, "cTransposed", out) || reader.attributes<GemmElementwiseGemmOp>() ||
      reader.optionalResults() || reader.resolve({a, b, c}) || reader.resolve(otherIns) ||
      reader.resolve(out));
}

void GemmElementwiseGemmOp::print(OpAsmPrinter &printer) {
  printFirstProduct(printer, "ab", getA(), getATransposed(), getB(), getBTransposed());
  printElementwise(printer, "ab", getOtherIns(), getElementwise());
  printSecondProduct(printer, "ab", getC(), getCTransposed(), getOut(), getOTransposed());
  printer.printOptionalAttrDict((*this)->getAttrs(),
                                {"aTransposed", "bTransposed", "cTransposed", "oTransposed"});
  printResults(printer, *this);
}

ParseResult ReduceOp::parse(OpAsmParser &parser, OperationState &state) {
  Reader reader{parser, state};
  Operand in, out;
  return failure(reader.enumeration<ReduceMethodAttr>("reduceMethod") || reader.name(in) ||
                 parser.parseKeyword("into") || reader.name(out) || reader.optionalFeatures() ||
                 reader.attributes<ReduceOp>() || parser.parseColon() || reader.type(in) ||
                 parser.parseKeyword("into") || reader.type(out) || reader.optionalResults() ||
                 reader.resolve({in, out}));
}

void ReduceOp::print(OpAsmPrinter &printer) {
  printer << "  " << stringifyReduceMethod(getReduceMethod()) << ' ' << getIn() << " into "
          << getOut();
  printer.printOptionalAttrDict((*this)->getAttrs(), {"reduceMethod"});
  printer << " : " << getIn().getType() << " into " << getOut().getType();
  printResults(printer, *this);
}

ParseResult TensorUntransformCastOp::parse(OpAsmParser &parser, OperationState &state) {
  Reader reader{parser, state};
  Operand written, view;
  if (reader.name(written) || parser.parseKeyword("aka") || reader.name(view) ||
      parser.parseOptionalAttrDict(state.attributes) || parser.parseColon() ||
      reader.type(written) || parser.parseKeywordType("to", state.types.emplace_back()))
    return failure();
  view.type = written.type;
  return reader.resolve({written, view});
}

void TensorUntransformCastOp::print(OpAsmPrinter &printer) {
  printer << ' ' << getWritten() << " aka " << getView();
  printer.printOptionalAttrDict((*this)->getAttrs());
  printer << " : " << getWritten().getType() << " to " << getType();
}
