#include "HarnessBuffers.h"

#include "Lowering.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

#include <cfloat>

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

void host::compareBuffers(BufferBuilder &b, Value got, Value expected, Type resultType,
                          const VerdictOptions &options) {
  bool isFloat = isa<FloatType>(resultType);
  int64_t gotBits = llvm::PowerOf2Ceil(std::max(8u, resultType.getIntOrFloatBitWidth()));
  if (gotBits == 16)
    gotBits = 32;

  SmallVector<Value> copies, arguments;
  auto pass = [&](Value buffer, Type type) {
    // The reference is rounded to the type of what it is compared with.
    copies.push_back(b.mapToNew(flatten(b, buffer), type, [&](ValueRange x) {
      return b.convert(x[0], getElementType(got));
    }));
    arguments.push_back(
        memref::CastOp::create(b, MemRefType::get(ShapedType::kDynamic, type), copies.back()));
  };
  pass(got, isFloat ? Type(b.getF32Type()) : b.getIntegerType(gotBits));
  pass(expected, isFloat ? Type(b.getF32Type()) : b.getI64Type());

  Value detail = b.constant(b.getI8Type(), static_cast<int>(options.detail));
  if (isFloat) {
    bool isNarrow = resultType.getIntOrFloatBitWidth() < 32;
    for (double threshold :
         {options.rms.value_or(isNarrow ? 1e-3 : 3e-5), options.absolute.value_or(100),
          isNarrow ? 100 : options.relative.value_or(1e-6)})
      arguments.push_back(b.constant(b.getF32Type(), threshold));
    arguments.append({detail, b.constant(b.getI8Type(), resultType.isF32()),
                      b.constant(b.getI8Type(), options.absolute.has_value())});
    callLibrary(b, "mcpuVerifyFloat", nullptr, arguments);
  } else {
    arguments.push_back(detail);
    callLibrary(b, "mcpuVerifyInt" + std::to_string(gotBits) + "Int64", nullptr, arguments);
  }
  for (Value copy : copies)
    memref::DeallocOp::create(b, copy);
}

Value host::mergeSplits(BufferBuilder &b, rock::AttentionOp attention, Value out, Value lse) {
  rock::TwoGemmSizes sizes = attention.getSizes();
  int64_t splits = attention.getSplitKV();
  out = b.reshape(b.transposeIf(attention.getOTransposed(), out),
                  {sizes.g, splits, sizes.m, sizes.o});
  lse = b.reshape(lse, {sizes.g, splits, sizes.m});
  Type f32 = b.getF32Type();
  Value merged = b.alloc({sizes.g, sizes.m, sizes.o}, f32);

  forEachIndex(b, getShape(merged), [&](ValueRange place) {
    auto overSplits = [&](double start, function_ref<Value(Value split, Value soFar)> step) {
      auto loop =
          scf::ForOp::create(b, b.index(0), b.index(splits), b.index(1), b.constant(f32, start));
      OpBuilder::InsertionGuard guard(b);
      b.setInsertionPointToStart(loop.getBody());
      scf::YieldOp::create(b, step(loop.getInductionVar(), loop.getRegionIterArg(0)));
      return loop.getResult(0);
    };
    auto logTotal = [&](Value split) {
      return b.convert(memref::LoadOp::create(b, lse, ValueRange{place[0], split, place[1]}), f32);
    };
    // Starting from a finite value gives a row with no keys weights of 0, not NaN.
    Value largest = overSplits(-FLT_MAX, [&](Value split, Value soFar) -> Value {
      return arith::MaximumFOp::create(b, soFar, logTotal(split));
    });
    auto weight = [&](Value split) -> Value {
      return math::ExpOp::create(b, arith::SubFOp::create(b, logTotal(split), largest));
    };
    Value total = overSplits(FLT_MIN, [&](Value split, Value soFar) -> Value {
      return arith::AddFOp::create(b, soFar, weight(split));
    });
    Value sum = overSplits(0, [&](Value split, Value soFar) -> Value {
      Value part = memref::LoadOp::create(b, out, ValueRange{place[0], split, place[1], place[2]});
      return arith::AddFOp::create(b, soFar,
                                   arith::MulFOp::create(b, weight(split), b.convert(part, f32)));
    });
    memref::StoreOp::create(b, arith::DivFOp::create(b, sum, total), merged, place);
  });
  return merged;
}
