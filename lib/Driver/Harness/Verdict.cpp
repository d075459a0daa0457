#include "Verdict.h"

#include "Lowering.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

#include <cfloat>

using namespace mlir;
using namespace rocmlir;
using namespace rocmlir::host;
using Predicate = arith::CmpFPredicate;

static Value flatten(BufferBuilder &b, Value buffer) {
  return b.reshape(buffer, llvm::product_of(getShape(buffer)));
}

/// The most that rounding to `type` can have changed the f64 `x`; 0 if it is not finite.
static Value getRoundingError(BufferBuilder &b, Value x, Type type) {
  auto real = [&](double value) { return b.constant(x.getType(), value); };
  Value size =
      arith::MaxNumFOp::create(b, math::AbsFOp::create(b, x), real(getSmallestNormal(type)));
  return arith::SelectOp::create(b, arith::CmpFOp::create(b, Predicate::OLT, size, real(INFINITY)),
                                 arith::MulFOp::create(b, size, real(getRoundoff(type))), real(0));
}

Value host::toBoundedBuffer(BufferBuilder &b, Value buffer, const RoundingModel &model,
                            bool addsToIt) {
  Type type = getElementType(buffer);
  if (!isa<FloatType>(type))
    return b.convertToNew(buffer, type);
  BoundedArithmetic numbers(b, model);
  return b.mapToNew(buffer, BoundedArithmetic::getPackedType(b.getContext()), [&](ValueRange x) {
    Bounded number = numbers.exactly(x[0]);
    if (addsToIt)
      number.worst = getRoundingError(b, number.value, type);
    return numbers.pack(number);
  });
}

Estimate host::readBoundedBuffer(BufferBuilder &b, Value buffer, Type type,
                                 const RoundingModel &model, bool addsToIt) {
  Type f64 = b.getF64Type();
  if (!isa<FloatType>(type))
    return {b.convertToNew(buffer, f64),
            b.mapToNew(buffer, f64, [&](ValueRange) { return b.constant(f64, 0); })};
  BoundedArithmetic numbers(b, model);
  return {b.mapToNew(buffer, f64, [&](ValueRange x) { return numbers.unpack(x[0]).value; }),
          b.mapToNew(buffer, f64,
                     [&](ValueRange x) -> Value {
                       Bounded number = numbers.unpack(x[0]);
                       Value error = numbers.errorOf(number);
                       if (!addsToIt)
                         return error;
                       return arith::AddFOp::create(b, error,
                                                    getRoundingError(b, number.value, type));
                     }),
          b.mapToNew(buffer, f64, [&](ValueRange x) -> Value {
            Bounded number = numbers.unpack(x[0]);
            return arith::AddFOp::create(b, number.value, number.narrowing.drift);
          })};
}

Estimate host::undoRounding(BufferBuilder &b, Value buffer) {
  Value values = b.convertToNew(buffer, b.getF64Type());
  return {values, b.mapToNew(values, b.getF64Type(), [&](ValueRange x) {
            return getRoundingError(b, x[0], getElementType(buffer));
          })};
}

MergedSplits host::mergeSplits(BufferBuilder &b, rock::AttentionOp attention, Estimate out,
                               Estimate lse) {
  rock::TwoGemmSizes sizes = attention.getSizes();
  int64_t splits = attention.getSplitKV();
  for (Value *buffer : {&out.values, &out.errors})
    *buffer = b.reshape(b.transposeIf(attention.getOTransposed(), *buffer),
                        {sizes.g, splits, sizes.m, sizes.o});
  for (Value *buffer : {&lse.values, &lse.errors})
    *buffer = b.reshape(*buffer, {sizes.g, splits, sizes.m});
  Type f32 = b.getF32Type(), f64 = b.getF64Type();
  auto allocate = [&](int64_t columns) {
    return Estimate{b.alloc({sizes.g, sizes.m, columns}, f32),
                    b.alloc({sizes.g, sizes.m, columns}, f64)};
  };
  MergedSplits merged{allocate(sizes.o), allocate(1)};

  auto plus = [&](Value x, Value y) -> Value { return arith::AddFOp::create(b, x, y); };
  auto minus = [&](Value x, Value y) -> Value { return arith::SubFOp::create(b, x, y); };
  auto times = [&](Value x, Value y) -> Value { return arith::MulFOp::create(b, x, y); };
  auto over = [&](Value x, Value y) -> Value { return arith::DivFOp::create(b, x, y); };
  auto exp = [&](Value x) -> Value { return math::ExpOp::create(b, x); };
  auto overSplits = [&](double start, function_ref<Value(Value split, Value soFar)> step) {
    auto loop =
        scf::ForOp::create(b, b.index(0), b.index(splits), b.index(1), b.constant(f64, start));
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToStart(loop.getBody());
    scf::YieldOp::create(b, step(loop.getInductionVar(), loop.getRegionIterArg(0)));
    return loop.getResult(0);
  };
  auto store = [&](Estimate to, ValueRange place, Value value, Value error) {
    memref::StoreOp::create(b, b.convert(value, f32), to.values, place);
    memref::StoreOp::create(b, plus(error, getRoundingError(b, value, f32)), to.errors, place);
  };

  forEachIndex(b, {sizes.g, sizes.m}, [&](ValueRange row) {
    auto ofRow = [&](Value buffer, Value split) -> Value {
      return memref::LoadOp::create(b, buffer, ValueRange{row[0], split, row[1]});
    };
    // Starting from a finite value gives a row with no keys weights of 0, not NaN.
    Value largest = overSplits(-FLT_MAX, [&](Value split, Value soFar) -> Value {
      return arith::MaximumFOp::create(b, soFar, ofRow(lse.values, split));
    });
    auto weight = [&](Value split) { return exp(minus(ofRow(lse.values, split), largest)); };
    auto doubt = [&](Value split) { return exp(ofRow(lse.errors, split)); };
    auto sum = [&](double start, function_ref<Value(Value split)> term) {
      return overSplits(start, [&](Value split, Value soFar) { return plus(soFar, term(split)); });
    };
    Value total = sum(FLT_MIN, weight);
    Value least = sum(FLT_MIN, [&](Value split) { return over(weight(split), doubt(split)); });
    Value most = sum(FLT_MIN, [&](Value split) { return times(weight(split), doubt(split)); });
    store(merged.lse, {row[0], row[1], b.index(0)}, plus(largest, math::LogOp::create(b, total)),
          math::LogOp::create(b, over(most, total)));

    forEachIndex(b, sizes.o, [&](ValueRange column) {
      auto part = [&](Value buffer, Value split) -> Value {
        return memref::LoadOp::create(b, buffer, ValueRange{row[0], split, row[1], column[0]});
      };
      Value mean =
          over(sum(0, [&](Value split) { return times(weight(split), part(out.values, split)); }),
               total);
      Value error = sum(0, [&](Value split) {
        Value distance = math::AbsFOp::create(b, minus(part(out.values, split), mean));
        Value pull = times(distance, minus(doubt(split), b.constant(f64, 1)));
        return times(weight(split), plus(pull, times(part(out.errors, split), doubt(split))));
      });
      store(merged.out, {row[0], row[1], column[0]}, mean, over(error, least));
    });
  });
  return merged;
}

AllowedRange::AllowedRange(BufferBuilder &builder, ArrayRef<int64_t> shape) : b(builder) {
  for (Ends *ends : {&allowed, &exact}) {
    *ends = {b.alloc(shape, b.getF64Type()), b.alloc(shape, b.getF64Type())};
    b.fill(ends->lowest, INFINITY);
    b.fill(ends->highest, -INFINITY);
  }
}

/// A NaN makes both ends NaN.
void AllowedRange::include(Estimate estimate, Value slack) {
  auto extend = [&](Ends ends, Value values, ValueRange errors) {
    for (Value end : {ends.lowest, ends.highest}) {
      SmallVector<Value> inputs{end, values};
      llvm::append_range(inputs, errors);
      b.map(inputs, end, [&](ValueRange x) -> Value {
        Value value = b.convert(x[1], b.getF64Type()), error = b.constant(b.getF64Type(), 0);
        for (Value part : x.slice(2, errors.size()))
          error = arith::AddFOp::create(b, error, part);
        if (end == ends.lowest)
          return arith::MinimumFOp::create(b, x[0], arith::SubFOp::create(b, value, error));
        return arith::MaximumFOp::create(b, x[0], arith::AddFOp::create(b, value, error));
      });
    }
  };
  SmallVector<Value> errors;
  if (slack)
    errors.push_back(slack);
  extend(exact, estimate.values, errors);
  if (estimate.drifted)
    extend(exact, estimate.drifted, errors);
  errors.push_back(estimate.errors);
  extend(allowed, estimate.values, errors);
}

/// The sum of the f64 that `term` makes of the elements at each place.
static Value sumOver(BufferBuilder &b, ValueRange buffers, function_ref<Value(ValueRange)> term) {
  Value total = memref::AllocaOp::create(b, MemRefType::get({}, b.getF64Type()));
  memref::StoreOp::create(b, b.constant(b.getF64Type(), 0), total, ValueRange());
  forEachIndex(b, getShape(buffers[0]), [&](ValueRange place) {
    Value next = term(llvm::map_to_vector(
        buffers, [&](Value buffer) -> Value { return memref::LoadOp::create(b, buffer, place); }));
    Value soFar = memref::LoadOp::create(b, total, ValueRange());
    memref::StoreOp::create(b, arith::AddFOp::create(b, soFar, next), total, ValueRange());
  });
  return memref::LoadOp::create(b, total, ValueRange());
}

/// The geometric mean, which outliers move little, of what is finite and not 0; or else 1.
static Value findTypicalMagnitude(BufferBuilder &b, Value buffer) {
  auto real = [&](double value) { return b.constant(b.getF64Type(), value); };
  auto sumOverLogs = [&](function_ref<Value(Value)> term) {
    return sumOver(b, buffer, [&](ValueRange x) -> Value {
      Value log = math::LogOp::create(b, math::AbsFOp::create(b, b.convert(x[0], b.getF64Type())));
      Value isFinite =
          arith::CmpFOp::create(b, Predicate::OLT, math::AbsFOp::create(b, log), real(INFINITY));
      return arith::SelectOp::create(b, isFinite, term(log), real(0));
    });
  };
  Value count = arith::MaxNumFOp::create(b, sumOverLogs([&](Value) { return real(1); }), real(1));
  Value logs = sumOverLogs([](Value log) { return log; });
  return math::ExpOp::create(b, arith::DivFOp::create(b, logs, count));
}

Value AllowedRange::findFarOff(Value got, Value expected) {
  Type type = getElementType(got), f64 = b.getF64Type();
  bool isFloat = isa<FloatType>(type);
  auto real = [&](double value) { return b.constant(f64, value); };
  auto minus = [&](Value x, Value y) -> Value { return arith::SubFOp::create(b, x, y); };
  auto larger = [&](Value x, Value y) -> Value { return arith::MaxNumFOp::create(b, x, y); };
  auto exceeds = [&](Value x, Value y) -> Value {
    return arith::CmpFOp::create(b, Predicate::OGT, x, y);
  };
  // An overflow is near whatever else is as large.
  auto read = [&](Value x) -> Value {
    double largest = isFloat ? getLargest(type) : INFINITY;
    Value capped = arith::MinimumFOp::create(b, b.convert(x, f64), real(largest));
    return arith::MaximumFOp::create(b, capped, real(-largest));
  };
  // A tenth of the element or of a typical one, and at least one step of the type.
  Value typical = findTypicalMagnitude(b, exact.highest);
  auto margin = [&](Value right) {
    Value share = real(std::max(0.1, isFloat ? 2 * getRoundoff(type) : 0));
    Value magnitude = larger(math::AbsFOp::create(b, read(right)), typical);
    return larger(arith::MulFOp::create(b, magnitude, share),
                  real(isFloat ? getSmallestNormal(type) : 1));
  };

  Value loose = sumOver(b, {allowed.highest, exact.highest}, [&](ValueRange x) -> Value {
    return arith::SelectOp::create(b, exceeds(minus(x[0], x[1]), margin(x[1])), real(1), real(0));
  });
  Value isTooLoose = exceeds(loose, real(llvm::product_of(getShape(got)) / 100.0));
  return b.mapToNew(
      {got, expected, exact.lowest, exact.highest}, b.getI8Type(), [&](ValueRange x) -> Value {
        Value value = read(x[0]);
        Value distance =
            arith::MinNumFOp::create(b, math::AbsFOp::create(b, minus(value, read(x[1]))),
                                     larger(minus(read(x[2]), value), minus(value, read(x[3]))));
        return arith::AndIOp::create(b, isTooLoose,
                                     exceeds(distance, larger(margin(x[2]), margin(x[3]))));
      });
}

/// The reference is rounded to the type of what it is compared with.
static Value isEqual(BufferBuilder &b, Value got, Value expected) {
  expected = b.convert(expected, got.getType());
  if (isa<FloatType>(got.getType()))
    return arith::CmpFOp::create(b, Predicate::OEQ, got, expected);
  return arith::CmpIOp::create(b, arith::CmpIPredicate::eq, got, expected);
}

Value AllowedRange::judge(Value got, Value expected) {
  Type type = getElementType(got), f64 = b.getF64Type();
  Value farOff = findFarOff(got, expected);
  Value isAllowed = b.mapToNew(
      {got, expected, allowed.lowest, allowed.highest}, b.getI8Type(), [&](ValueRange x) -> Value {
        Value wide = b.convert(x[0], f64), low = x[2], high = x[3];
        auto is = [&](Value left, Predicate predicate, Value right) -> Value {
          return arith::CmpFOp::create(b, predicate, left, right);
        };
        Value verdict = isEqual(b, x[0], x[1]);
        auto allowIf = [&](Value first, Value second) {
          verdict = arith::OrIOp::create(b, verdict, arith::AndIOp::create(b, first, second));
        };
        allowIf(is(wide, Predicate::OGE, low), is(wide, Predicate::OLE, high));
        if (!isa<FloatType>(type))
          return verdict;
        allowIf(is(wide, Predicate::UNO, wide), is(low, Predicate::UNO, high));
        allowIf(is(wide, Predicate::OEQ, b.constant(f64, INFINITY)),
                is(high, Predicate::OGT, b.constant(f64, getLargest(type))));
        allowIf(is(wide, Predicate::OEQ, b.constant(f64, -INFINITY)),
                is(low, Predicate::OLT, b.constant(f64, -getLargest(type))));
        return verdict;
      });
  b.map({isAllowed, farOff}, isAllowed, [&](ValueRange x) {
    return arith::SelectOp::create(b, b.convert(x[1], b.getI1Type()), b.constant(b.getI8Type(), 0),
                                   x[0]);
  });
  for (Value buffer : {allowed.lowest, allowed.highest, exact.lowest, exact.highest, farOff})
    memref::DeallocOp::create(b, buffer);
  return isAllowed;
}

Value host::anyDiffers(BufferBuilder &b, Value got, Value expected) {
  Value found = memref::AllocaOp::create(b, MemRefType::get({}, b.getI1Type()));
  Value yes = b.constant(b.getI1Type(), -1);
  memref::StoreOp::create(b, b.constant(b.getI1Type(), 0), found, ValueRange());
  forEachIndex(b, getShape(got), [&](ValueRange place) {
    Value equal = isEqual(b, memref::LoadOp::create(b, got, place),
                          memref::LoadOp::create(b, expected, place));
    Value soFar = memref::LoadOp::create(b, found, ValueRange());
    memref::StoreOp::create(b, arith::SelectOp::create(b, equal, soFar, yes), found, ValueRange());
  });
  return memref::LoadOp::create(b, found, ValueRange());
}

void host::compareBuffers(BufferBuilder &b, Value got, Value expected, Value isAllowed,
                          Type resultType, const VerdictOptions &options) {
  bool isFloat = isa<FloatType>(resultType);
  int64_t gotBits = llvm::PowerOf2Ceil(std::max(8u, resultType.getIntOrFloatBitWidth()));
  if (gotBits == 16)
    gotBits = 32;

  SmallVector<Value> copies, arguments;
  auto pass = [&](Value buffer, Type roundedTo, Type type) {
    copies.push_back(b.mapToNew(flatten(b, buffer), type,
                                [&](ValueRange x) { return b.convert(x[0], roundedTo); }));
    arguments.push_back(
        memref::CastOp::create(b, MemRefType::get(ShapedType::kDynamic, type), copies.back()));
  };
  Type own = getElementType(got);
  // An integer that comes from a float may differ next to a tie.
  if (isAllowed && !isFloat)
    expected = copies.emplace_back(b.mapToNew({got, expected, isAllowed}, own, [&](ValueRange x) {
      return arith::SelectOp::create(b, b.convert(x[2], b.getI1Type()), x[0], b.convert(x[1], own));
    }));
  pass(got, own, isFloat ? Type(b.getF32Type()) : b.getIntegerType(gotBits));
  pass(expected, own, isFloat ? Type(b.getF32Type()) : b.getI64Type());

  Value detail = b.constant(b.getI8Type(), static_cast<int>(options.detail));
  if (isFloat) {
    bool isNarrow = resultType.getIntOrFloatBitWidth() < 32;
    for (double threshold :
         {options.rms.value_or(isNarrow ? 1e-3 : 3e-5), options.absolute.value_or(100),
          options.relative.value_or(isNarrow ? 100 : 1e-6)})
      arguments.push_back(b.constant(b.getF32Type(), threshold));
    auto addSwitch = [&](bool on) { arguments.push_back(b.constant(b.getI8Type(), on)); };
    arguments.push_back(detail);
    addSwitch(!isNarrow);
    addSwitch(options.absolute.has_value());
    if (isAllowed) {
      addSwitch(options.rms.has_value());
      addSwitch(options.relative.has_value());
      pass(isAllowed, b.getI8Type(), b.getI8Type());
    }
    callLibrary(b, isAllowed ? "mcpuVerifyRoundedFloat" : "mcpuVerifyFloat", nullptr, arguments);
  } else {
    arguments.push_back(detail);
    callLibrary(b, "mcpuVerifyInt" + std::to_string(gotBits) + "Int64", nullptr, arguments);
  }
  for (Value copy : copies)
    memref::DeallocOp::create(b, copy);
}
