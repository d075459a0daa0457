#include "KernelBuilder.h"

#include "mlir/Rock/GraphOps.h"
#include "mlir/Rock/KernelAttrs.h"
#include "mlir/Rock/TransformBuilder.h"

#include "mlir/AsmParser/AsmParser.h"

using namespace mlir;
using namespace rocmlir;

KernelBuilder::KernelBuilder(func::FuncOp function, const OpenProblem &open)
    : BufferBuilder(function.getLoc(), function.getContext()), function(function), open(open) {
  setInsertionPointToEnd(function.addEntryBlock());
  setInsertionPoint(func::ReturnOp::create(*this));
}

BlockArgument KernelBuilder::addArgument(Section section, ArrayRef<int64_t> shape,
                                         Type elementType) {
  unsigned number = llvm::upper_bound(sections, section) - sections.begin();
  sections.insert(sections.begin() + number, section);
  (void)function.insertArgument(number, MemRefType::get(llvm::product_of(shape), elementType), {},
                                getLoc());
  if (!open.sizes.isFixed(llvm::product_of(shape))) {
    SmallVector<int64_t> lengths;
    for (int64_t length : shape)
      llvm::append_range(lengths, open.digits.contains(length) ? ArrayRef(open.digits.at(length))
                                                               : ArrayRef(length));
    function.setArgAttr(number, rock::lengthsAttrName, getDenseI64ArrayAttr(lengths));
  }
  return function.getArgument(number);
}

Value KernelBuilder::argument(Section section, ArrayRef<int64_t> shape, Type elementType) {
  Value flat = addArgument(section, shape, elementType);
  // The body may be inside a region just now, and that region's op needs the view as an operand.
  InsertionGuard guard(*this);
  if (getInsertionBlock() != &function.front())
    setInsertionPoint(function.front().findAncestorOpInBlock(*getInsertionBlock()->getParentOp()));
  return reshape(flat, shape);
}

Value KernelBuilder::matrices(Section section, int64_t batch, int64_t rows, int64_t columns,
                              bool transposed, Type elementType) {
  if (transposed)
    std::swap(rows, columns);
  return argument(section, {batch, rows, columns}, elementType);
}

Value KernelBuilder::positions(Section section, ArrayRef<int64_t> shape,
                               ArrayRef<int64_t> sampleValues) {
  BlockArgument buffer = addArgument(section, shape, getI32Type());
  SmallVector<int32_t> values(sampleValues);
  function.setArgAttr(buffer.getArgNumber(), rock::sampleValuesAttrName,
                      getDenseI32ArrayAttr(values));
  return buffer;
}

Value KernelBuilder::pickByExpert(Value values) {
  ArrayRef<int64_t> rows = getShape(expertOfRow);
  int64_t count = rows[0] * rows[1], columns = getShape(values)[1];
  if (mayLeaveRows)
    values = rock::padView(*this, getLoc(), values, {0, 0}, {1, 0});
  Value indices = broadcast(reshape(expertOfRow, {count, 1}), {count, columns});
  return reshape(rock::GatherOp::create(*this, values, indices, 0), {rows[0], rows[1], columns});
}

Type KernelBuilder::typeNamed(StringRef name) { return parseType(name, getContext()); }
