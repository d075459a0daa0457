// Registers the dialect, and refuses by name the ops of related compilers.

#include "mlir/Rock/RockDialect.h"

using namespace mlir;
using namespace mlir::rock;

#include "mlir/Rock/RockDialect.cpp.inc"

namespace {

struct AliasInterface : OpAsmDialectInterface {
  using OpAsmDialectInterface::OpAsmDialectInterface;

  AliasResult getAlias(Attribute attribute, raw_ostream &out) const override {
    if (isa<TransformMapAttr>(attribute))
      out << "transform_map";
    else if (isa<LayoutAttr>(attribute))
      out << "layout";
    else if (isa<SharedLayoutAttr>(attribute))
      out << "shared";
    else
      return AliasResult::NoAlias;
    return AliasResult::OverridableAlias;
  }
};

ParseResult refuseConvolution(OpAsmParser &parser, OperationState &) {
  return parser.emitError(parser.getNameLoc(),
                          "is a convolution, and convolution is not supported: this compiler "
                          "builds GEMM, GEMM-GEMM and attention");
}

ParseResult refuseStore(OpAsmParser &parser, OperationState &) {
  return parser.emitError(parser.getNameLoc(),
                          "belongs to the Triton-based rock compiler, whose syntax is not "
                          "supported: here each op writes to a destination operand");
}

} // namespace

void RockDialect::initialize() {
  registerAttributes();
  registerGraphOps();
  registerGridwiseOps();
  registerTileOps();
  registerThreadOps();
  addInterfaces<AliasInterface>();
}

std::optional<Dialect::ParseOpHook> RockDialect::getParseOperationHook(StringRef opName) const {
  if (opName.starts_with("rock.conv"))
    return ParseOpHook(refuseConvolution);
  if (opName == "rock.store")
    return ParseOpHook(refuseStore);
  return std::nullopt;
}
