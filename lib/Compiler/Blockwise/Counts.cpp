#include "Counts.h"

#include "lib/Compiler/Common/Views.h"
#include "mlir/Rock/ThreadOps.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace rocmlir;

Value Counts::isBelow(Value x, Value y) {
  return arith::CmpIOp::create(b, arith::CmpIPredicate::ult, x, y);
}

Value Counts::select(Value condition, Value x, Value y) {
  return arith::SelectOp::create(b, condition, x, y);
}

Value Counts::uniform(Value value) { return rock::WaveUniformOp::create(b, b.getI32Type(), value); }

Value Counts::acrossLanes(Value value, rock::ReduceMethod method, int64_t distance) {
  return rock::LaneReduceOp::create(b, value.getType(), value, method, distance);
}

Value Counts::getWorkgroupId() {
  return convertElements(b, rock::WorkgroupIdOp::create(b, b.getIndexType()), b.getI32Type());
}

Value Counts::getLane() {
  Value thread = rock::WorkitemIdOp::create(b, b.getIndexType());
  return op<arith::RemUIOp>(convertElements(b, thread, b.getI32Type()), number(lanes));
}

Value Counts::keepToChiplet(Value id, Value count) {
  Value chiplets = number(problem.chiplets), chiplet = op<arith::RemUIOp>(id, chiplets);
  Value first = add(multiply(chiplet, divide(count, chiplets)),
                    minimum(chiplet, op<arith::RemUIOp>(count, chiplets)));
  return add(first, divide(id, chiplets));
}

std::pair<Value, Value> Counts::divideUniform(Value x, Value y) {
  Value quotient = divide(x, y);
  // The vector unit divides by what is no constant.
  if (!matchPattern(y, m_Constant()))
    quotient = uniform(quotient);
  return {quotient, subtract(x, multiply(quotient, y))};
}

SmallVector<Value> Counts::split(Value id, ArrayRef<Value> shape) {
  SmallVector<Value> digits(shape.size(), number(0));
  size_t first = llvm::find_if(shape, [](Value length) { return !matchPattern(length, m_One()); }) -
                 shape.begin();
  for (size_t digit = shape.size(); digit-- > first;) {
    if (digit == first)
      digits[digit] = id;
    else if (!matchPattern(shape[digit], m_One()))
      std::tie(id, digits[digit]) = divideUniform(id, shape[digit]);
  }
  return digits;
}

std::pair<Value, Value> Counts::walkBands(Value tile, Value height, Value width,
                                          int64_t bandHeight) {
  if (bandHeight == 1)
    return divideUniform(tile, width);
  Value full = number(bandHeight);
  auto [band, within] = divideUniform(tile, multiply(full, width));
  Value top = multiply(band, full);
  // A workgroup without rows must not divide by zero either.
  Value rows = op<arith::MaxUIOp>(minimum(subtract(height, top), full), number(1));
  auto [column, row] = divideUniform(within, rows);
  return {add(top, row), column};
}
