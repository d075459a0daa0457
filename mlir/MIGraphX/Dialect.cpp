// Registration and syntax of the migraphx dialect.

#include "mlir/MIGraphX/MIGraphX.h"
#include "mlir/MIGraphX/Verifiers.h"

#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::migraphx {

SmallVector<int64_t> getIntegers(ArrayAttr list) {
  return llvm::map_to_vector(list.getAsRange<IntegerAttr>(),
                             [](IntegerAttr entry) { return entry.getInt(); });
}

int64_t MIXRShapedType::getSpan() const {
  int64_t span = 1;
  for (auto [length, stride] : llvm::zip(getShape(), getStrides()))
    span += (length - 1) * stride;
  return span;
}

Type MIXRShapedType::parse(AsmParser &parser) {
  SmallVector<int64_t> shape, strides;
  Type element;
  SMLoc start = parser.getCurrentLocation();
  if (parser.parseLess() || parser.parseDimensionList(shape) || parser.parseType(element))
    return {};
  if (succeeded(parser.parseOptionalComma()) &&
      parser.parseDimensionList(strides, /*allowDynamic=*/true, /*withTrailingX=*/false))
    return {};
  if (parser.parseGreater())
    return {};
  if (shape.size() != strides.size()) {
    parser.emitError(start) << "expected one stride per length, but found " << strides.size()
                            << " for " << shape.size();
    return {};
  }
  return get(parser.getContext(), shape, strides, element);
}

void MIXRShapedType::print(AsmPrinter &printer) const {
  printer << '<';
  if (getShape().empty()) {
    printer << getElementType() << '>';
    return;
  }
  printer.printDimensionList(getShape());
  printer << 'x' << getElementType() << ", ";
  printer.printDimensionList(getStrides());
  printer << '>';
}

/// An optional operand's type prints in full, but its bare body is accepted too.
static ParseResult parseFullType(OpAsmParser &parser, Type &type) {
  MIXRShapedType shaped;
  ParseResult result = parser.parseCustomTypeWithFallback(shaped);
  type = shaped;
  return result;
}

static void printFullType(OpAsmPrinter &printer, Operation *, Type type) { printer << type; }

/// Keeps an attribute out of the op's text.
static ParseResult parseUnprinted(OpAsmParser &, Attribute &) { return success(); }
static void printUnprinted(OpAsmPrinter &, Operation *, Attribute) {}

namespace detail {

static ParseResult parsePlainOp(OpAsmParser &parser, OperationState &state, StringRef arrow) {
  auto parseType = [&](auto &types) { return parseFullType(parser, types.emplace_back()); };
  SmallVector<OpAsmParser::UnresolvedOperand> operands;
  SmallVector<Type> types;
  SMLoc start = parser.getCurrentLocation();
  return failure(
      parser.parseOperandList(operands) || parser.parseOptionalAttrDict(state.attributes) ||
      parser.parseColon() || parser.parseCommaSeparatedList([&] { return parseType(types); }) ||
      (arrow == "->" ? parser.parseArrow() : parser.parseKeyword(arrow)) ||
      parseType(state.types) || parser.resolveOperands(operands, types, start, state.operands));
}

static void printPlainOp(OpAsmPrinter &printer, Operation *op, unsigned required, StringRef arrow) {
  printer << ' ' << op->getOperands();
  printer.printOptionalAttrDict(op->getAttrDictionary().getValue());
  printer << " : ";
  llvm::interleaveComma(op->getOpOperands(), printer, [&](OpOperand &operand) {
    if (operand.getOperandNumber() < required)
      printer.printStrippedAttrOrType(getShapedType(operand.get()));
    else
      printer << operand.get().getType();
  });
  printer << ' ' << arrow << ' ';
  printer.printStrippedAttrOrType(getShapedType(op->getResult(0)));
}

} // namespace detail
} // namespace mlir::migraphx

#include "mlir/MIGraphX/MIGraphXDialect.cpp.inc"

#define GET_TYPEDEF_CLASSES
#include "mlir/MIGraphX/MIGraphXTypes.cpp.inc"

#define GET_OP_CLASSES
#include "mlir/MIGraphX/MIGraphXOps.cpp.inc"

void mlir::migraphx::MIGraphXDialect::initialize() {
  addTypes<MIXRShapedType>();
  addOperations<
#define GET_OP_LIST
#include "mlir/MIGraphX/MIGraphXOps.cpp.inc"
      >();
}
