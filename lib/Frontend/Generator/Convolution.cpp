// The kernels of conv and conv_bwd_data. Fused steps see an operand as one matrix, with a row for
// each position and a column for each channel.

#include "ConvolutionFlags.h"
#include "Generator.h"

#include "mlir/Rock/Convolutions.h"
#include "mlir/Rock/TransformBuilder.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace rocmlir;
using enum Convolution::Axis;

/// For each axis of the matrix's rows and then of its columns, its place in the stored operand.
static SmallVector<int64_t> findMatrixOrder(ArrayRef<int64_t> order) {
  SmallVector<int64_t> axes{Batch};
  llvm::append_range(axes, llvm::seq<int64_t>(FirstSpace, std::ssize(order)));
  axes.append({Group, Channel});
  return applyPermutation(invertPermutationVector(order), axes);
}

static Value viewAsMatrix(BufferBuilder &builder, Value stored, ArrayRef<int64_t> order) {
  Value ordered = rock::transposeView(builder, builder.getLoc(), stored, findMatrixOrder(order));
  ArrayRef<int64_t> shape = getShape(ordered);
  return builder.reshape(
      ordered, {1, llvm::product_of(shape.drop_back(2)), llvm::product_of(shape.take_back(2))});
}

Operation *Generator::buildConvolution() {
  const Problem &p = problem;
  Convolution convolution = *describeConvolution(likely);
  convolution.batch = p.batchSize;
  const StringRef types[] = {p.aType, p.bType, p.outType};
  Convolution::Operand result = convolution.getResult();

  // What has the shape of the operand, such as a residual, lies as it does.
  auto likeOperand = [&](Convolution::Operand operand, Section section) {
    return [&, operand, section](ArrayRef<int64_t> shape, Type type) {
      Convolution::Shape own = convolution.getShape(operand);
      int64_t columns = own[Group] * own[Channel];
      if (shape != ArrayRef<int64_t>{1, llvm::product_of(own) / columns, columns})
        return builder.argument(section, shape, type);
      return viewAsMatrix(builder,
                          builder.argument(section, convolution.getStoredShape(operand), type),
                          convolution.orders[operand]);
    };
  };
  auto read = [&](Convolution::Operand operand, StringRef storage, ArrayRef<std::string> steps) {
    ArrayRef<int64_t> order = convolution.orders[operand];
    Convolution::Shape shape = convolution.getStoredShape(operand);
    Value stored = builder.argument(Section::Inputs, shape,
                                    builder.typeNamed(storedAs(storage, types[operand])));
    stored = convertTo(types[operand], {stored}).stored;
    if (steps.empty())
      return stored;
    Value matrix = applySteps(viewAsMatrix(builder, stored, order), steps,
                              likeOperand(operand, Section::FusedInputs));
    SmallVector<int64_t> places = findMatrixOrder(order);
    return rock::transposeView(builder, builder.getLoc(),
                               builder.reshape(matrix, applyPermutation(shape, places)),
                               invertPermutationVector(places));
  };

  std::array<Value, 3> operands;
  operands[Convolution::Filter] = read(Convolution::Filter, p.aStorage, p.prologueA);
  Convolution::Shape shape = convolution.getStoredShape(result);
  Type type = builder.typeNamed(types[result]);
  Section section = convolution.isBackward ? Section::Inputs : Section::Output;
  operands[result] =
      hasEpilogue() ? builder.alloc(shape, type) : builder.argument(section, shape, type);
  operands[convolution.getData()] = read(convolution.getData(), p.bStorage, p.prologueB);
  Operation *op = rock::createConvolution(builder, builder.getLoc(), convolution, operands);
  if (hasEpilogue())
    finish(viewAsMatrix(builder, operands[result], convolution.orders[result]),
           likeOperand(result, Section::FusedInputs), likeOperand(result, Section::Output));
  return op;
}
