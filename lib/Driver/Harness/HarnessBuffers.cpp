#include "HarnessBuffers.h"

#include "Lowering.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace rocmlir;

static Value flatten(BufferBuilder &b, Value buffer) {
  return b.reshape(buffer, llvm::product_of(getShape(buffer)));
}

void host::fillWithCycle(BufferBuilder &b, Value buffer, ArrayRef<double> values) {
  auto module = b.getInsertionBlock()->getParentOp()->getParentOfType<ModuleOp>();
  auto type = MemRefType::get(std::ssize(values), b.getF64Type());
  auto data =
      DenseElementsAttr::get(RankedTensorType::get(type.getShape(), b.getF64Type()), values);
  auto globals = module.getOps<memref::GlobalOp>();
  auto known = llvm::find_if(
      globals, [&](memref::GlobalOp op) { return op.getConstantInitValue() == data; });
  memref::GlobalOp global = known == globals.end() ? nullptr : *known;
  if (!global) {
    OpBuilder detached(b.getContext());
    global =
        memref::GlobalOp::create(detached, b.getLoc(), "fill_values", b.getStringAttr("private"),
                                 type, data, /*constant=*/true, /*alignment=*/nullptr);
    SymbolTable(module).insert(global);
  }
  Value table = memref::GetGlobalOp::create(b, type, global.getSymName());
  b.map({}, flatten(b, buffer), [&](ValueRange) -> Value {
    Value place = arith::RemUIOp::create(b, linalg::IndexOp::create(b, 0), b.index(values.size()));
    return memref::LoadOp::create(b, table, place);
  });
}

static SmallVector<double> getFixedPattern(Type type) {
  if (isa<Float4E2M1FNType>(type))
    return {1, -4, 0.5, 1.5};
  if (isa<Float8E8M0FNUType>(type))
    return {1, 2, 4, 8, 0.5, 0.25, 0.125};
  if (isa<FloatType>(type))
    return {0.5, -1, 0.75};
  if (type.isInteger(1))
    return {1, 1, 0};
  return {1, -1, 2};
}

void host::fillBuffer(BufferBuilder &b, Value buffer, int64_t argument,
                      const FillOptions &options) {
  Type type = getElementType(buffer);
  if (options.kind == FillOptions::Kind::Pattern)
    return fillWithCycle(b, buffer, getFixedPattern(type));
  bool reals = options.reals && isa<FloatType>(type) &&
               !llvm::is_contained(options.integerArguments, argument);
  if (options.kind == FillOptions::Kind::Constant ||
      options.onlyRandomArgument.value_or(argument) != argument)
    return fillWithCycle(b, buffer, reals ? 0.1 : 1);

  auto draw = [&](StringRef function, int64_t low, int64_t high) {
    Value range[] = {b.constant(b.getI16Type(), low), b.constant(b.getI16Type(), high)};
    return callLibrary(b, function, b.getF32Type(), range);
  };
  b.map({}, buffer, [&](ValueRange) -> Value {
    // A scale has no sign and no zero.
    if (isa<Float8E8M0FNUType>(type))
      return math::Exp2Op::create(b, draw("randomIntegerValue", -2, 3));
    if (reals)
      return draw("randomFloatValue", options.lowestReal, options.highestReal);
    Value whole = draw("randomIntegerValue", options.lowestInteger, options.integerLimit);
    return isa<FloatType>(type) ? whole : b.convert(whole, b.getI32Type());
  });
}

void host::printBuffer(BufferBuilder &b, Value buffer) {
  bool isFloat = isa<FloatType>(getElementType(buffer));
  Type type = isFloat ? Type(b.getF32Type()) : b.getI32Type();
  Value wide = b.convertToNew(buffer, type);
  Value unranked = memref::CastOp::create(b, UnrankedMemRefType::get(type, 0), wide);
  callLibrary(b, isFloat ? "printMemrefF32" : "printMemrefI32", nullptr, unranked);
  memref::DeallocOp::create(b, wide);
}
