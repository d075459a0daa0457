// Registers the dialect, and refuses by name the ops of related compilers.

#include "mlir/Rock/RockDialect.h"
#include "mlir/Rock/RoleOps.h"

#include "mlir/Rock/GraphOps.h"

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

ParseResult refuseWeights(OpAsmParser &parser, OperationState &) {
  return parser.emitError(parser.getNameLoc(), "is not supported: this compiler is for inference, "
                                               "and computes no gradient of a filter");
}

ParseResult refuseChain(OpAsmParser &parser, OperationState &) {
  return parser.emitError(parser.getNameLoc(), "is not supported: a convolution and a GEMM need a "
                                               "kernel each");
}

/// For an op's older name.
template <typename Op>
ParseResult parseAs(OpAsmParser &parser, OperationState &state) {
  state.name = OperationName(Op::getOperationName(), parser.getContext());
  return Op::parse(parser, state);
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
  addOperations<
#define GET_OP_LIST
#include "mlir/Rock/RockRoleOps.cpp.inc"
      >();
  addInterfaces<AliasInterface>();
}

std::optional<Dialect::ParseOpHook> RockDialect::getParseOperationHook(StringRef opName) const {
  if (opName == "rock.conv_bwd_weight" || opName == "rock.conv2d_bwd_weight")
    return ParseOpHook(refuseWeights);
  if (opName == "rock.conv_elementwise_gemm")
    return ParseOpHook(refuseChain);
  if (opName == "rock.conv2d")
    return ParseOpHook(parseAs<ConvOp>);
  if (opName == "rock.conv2d_bwd_data")
    return ParseOpHook(parseAs<ConvBwdDataOp>);
  if (opName == "rock.store")
    return ParseOpHook(refuseStore);
  return std::nullopt;
}
