// The CPU meaning of a convolution: for each element of the result, a sum over channels and taps.

#include "Lowering.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace rocmlir;

void host::convolve(BufferBuilder &b, const Convolution &convolution, ValueRange operands) {
  using enum arith::CmpIPredicate;
  using enum Convolution::Axis;
  bool isBackward = convolution.isBackward;
  Type type = getElementType(operands.front());
  auto place = [&](Convolution::Operand operand, ArrayRef<Value> coordinates) {
    return llvm::map_to_vector(convolution.orders[operand],
                               [&](int64_t axis) { return coordinates[axis]; });
  };
  auto load = [&](Convolution::Operand operand, ArrayRef<Value> coordinates) -> Value {
    return memref::LoadOp::create(b, operands[operand], place(operand, coordinates));
  };
  auto onlyIf = [&](Value condition) {
    b.setInsertionPointToStart(scf::IfOp::create(b, condition).thenBlock());
  };
  // From a position of the result to one of the data. Backward, it goes on only if there is one.
  auto meet = [&](const WindowAxis &axis, Value at, Value tap) -> Value {
    Value stride = b.index(axis.stride);
    Value shift = arith::SubIOp::create(b, arith::MulIOp::create(b, tap, b.index(axis.dilation)),
                                        b.index(axis.low));
    if (!isBackward)
      return arith::AddIOp::create(b, arith::MulIOp::create(b, at, stride), shift);
    Value distance = arith::SubIOp::create(b, at, shift);
    onlyIf(arith::CmpIOp::create(b, eq, arith::RemSIOp::create(b, distance, stride), b.index(0)));
    return arith::DivSIOp::create(b, distance, stride);
  };

  Convolution::Operand result = convolution.getResult();
  Convolution::Shape dataShape = convolution.getShape(convolution.getData()),
                     summed{dataShape[Channel]};
  for (const WindowAxis &axis : convolution.axes)
    summed.push_back(axis.window);
  forEachIndex(b, convolution.getShape(result), [&](ValueRange outer) {
    SmallVector<Value> at(outer);
    if (convolution.phase)
      for (auto [i, axis, tap] : llvm::enumerate(convolution.axes, convolution.getFirstTaps()))
        meet(axis, at[FirstSpace + i], b.index(tap));
    memref::StoreOp::create(b, b.constant(type, 0), operands[result], place(result, at));
    forEachIndex(b, summed, [&](ValueRange inner) {
      SmallVector<Value> inData{at[Group], at[Batch], inner[0]},
          inFilter{at[Group], isBackward ? inner[0] : at[Channel],
                   isBackward ? at[Channel] : inner[0]};
      Value isInside = b.constant(b.getI1Type(), 1);
      for (auto [i, axis] : llvm::enumerate(convolution.axes)) {
        Value source = meet(axis, at[FirstSpace + i], inner[i + 1]);
        Value fits = arith::CmpIOp::create(b, ult, source, b.index(dataShape[FirstSpace + i]));
        isInside = arith::AndIOp::create(b, isInside, fits);
        inData.push_back(arith::SelectOp::create(b, fits, source, b.index(0)));
        inFilter.push_back(inner[i + 1]);
      }
      Value x = arith::SelectOp::create(b, isInside, load(convolution.getData(), inData),
                                        b.constant(type, 0));
      Value sum =
          multiplyAdd(b, b.getLoc(), x, load(Convolution::Filter, inFilter), load(result, at));
      memref::StoreOp::create(b, sum, operands[result], place(result, at));
    });
  });
}
