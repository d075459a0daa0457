// The CPU has no floats of under 16 bits. Host code keeps their bits, one element to a byte, and
// calls a library to convert them whenever it computes.

#include "Lowering.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace rocmlir;

static bool isNarrowFloat(Type type) {
  return isa<FloatType>(type) && type.getIntOrFloatBitWidth() < 16;
}

static Value decode(BufferBuilder &b, Value narrow) {
  Type type = narrow.getType();
  Value bits = arith::BitcastOp::create(b, b.getIntegerType(type.getIntOrFloatBitWidth()), narrow);
  Value code = arith::ExtUIOp::create(b, b.getI32Type(), bits);
  return host::callLibrary(b, llvm::formatv("decode_{0}", type).str(), b.getF32Type(), code);
}

static Value encode(BufferBuilder &b, Value wide, Type type) {
  // As in kernels, infinities saturate too, and a format without a sign has no negative number.
  const llvm::fltSemantics &format = cast<FloatType>(type).getFloatSemantics();
  double largest = APFloat::getLargest(format).convertToDouble();
  auto replaceIf = [&](arith::CmpFPredicate predicate, double limit, double replacement) {
    Value isBeyond = arith::CmpFOp::create(b, predicate, wide, b.constant(wide.getType(), limit));
    wide = arith::SelectOp::create(b, isBeyond, b.constant(wide.getType(), replacement), wide);
  };
  replaceIf(arith::CmpFPredicate::OGT, largest, largest);
  if (APFloat::semanticsHasSignedRepr(format))
    replaceIf(arith::CmpFPredicate::OLT, -largest, -largest);
  else
    replaceIf(arith::CmpFPredicate::OLT, 0, NAN);
  Value code = host::callLibrary(b, llvm::formatv("encode_{0}", type).str(), b.getI32Type(), wide);
  Value bits = b.convert(code, b.getIntegerType(type.getIntOrFloatBitWidth()));
  return arith::BitcastOp::create(b, type, bits);
}

static void computeInF32(Operation *op) {
  BufferBuilder b(op->getLoc(), op);
  Value result = op->getResult(0);
  bool narrowResult = isNarrowFloat(result.getType());
  Type wideType = narrowResult ? b.getF32Type() : result.getType();

  IRMapping widened;
  for (Value operand : op->getOperands())
    if (isNarrowFloat(operand.getType()))
      widened.map(operand, decode(b, operand));
  Value wide;
  if (isa<arith::ExtFOp, arith::TruncFOp>(op)) {
    wide = b.convert(widened.lookupOrDefault(op->getOperand(0)), wideType);
  } else {
    wide = b.clone(*op, widened)->getResult(0);
    wide.setType(wideType);
  }
  result.replaceAllUsesWith(narrowResult ? encode(b, wide, result.getType()) : wide);
  op->erase();
}

LogicalResult host::emulateNarrowFloats(ModuleOp module) {
  SmallVector<Operation *> ops;
  module.walk([&](Operation *op) {
    if (isa_and_present<arith::ArithDialect, math::MathDialect>(op->getDialect()) &&
        !isa<arith::ConstantOp, arith::BitcastOp, arith::SelectOp>(op) &&
        (llvm::any_of(op->getOperandTypes(), isNarrowFloat) ||
         llvm::any_of(op->getResultTypes(), isNarrowFloat)))
      ops.push_back(op);
  });
  llvm::for_each(ops, computeInF32);
  return success();
}
