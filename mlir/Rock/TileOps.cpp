#include "mlir/Rock/TileOps.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/Support/CheckedArithmetic.h"

using namespace mlir;
using namespace mlir::rock;
using rocmlir::Point;

static ParseResult parseIndexType(OpAsmParser &parser, Type &type) {
  type = parser.getBuilder().getIndexType();
  return succeeded(parser.parseOptionalColon()) ? parser.parseType(type) : success();
}

static void printIndexType(OpAsmPrinter &printer, Operation *, Type type) {
  if (!type.isIndex())
    printer << " : " << type;
}

static ParseResult parsePartViews(OpAsmParser &parser, ArrayAttr &threads, ArrayAttr &registers) {
  OptionalParseResult first = parser.parseOptionalAttribute(threads);
  return first.has_value() ? failure(failed(*first) || parser.parseAttribute(registers))
                           : success();
}

static void printPartViews(OpAsmPrinter &printer, Operation *, ArrayAttr threads,
                           ArrayAttr registers) {
  if (threads && registers)
    printer << " " << threads << " " << registers;
}

LogicalResult rock::verifyTileView(Operation *op, AffineMap view, size_t symbols, size_t bounds) {
  if (view.getNumDims() != 2 || !view.getNumResults() || !isLinearWithDivisions(view))
    return op->emitOpError("needs a view from 2 coordinates to an offset and conditions, which "
                           "divides only by constants");
  if (view.getNumSymbols() != symbols || view.getNumSymbols() != bounds)
    return op->emitOpError("needs one operand and one bound for each symbol of its view");
  return success();
}

#define GET_OP_CLASSES
#include "mlir/Rock/RockTileOps.cpp.inc"

void RockDialect::registerTileOps() {
  addOperations<
#define GET_OP_LIST
#include "mlir/Rock/RockTileOps.cpp.inc"
      >();
}

static bool holdsNumbers(MemRefType type) {
  Type element = type.getElementType();
  auto vector = dyn_cast<VectorType>(element);
  return (vector ? vector.getElementType() : element).isIntOrIndexOrFloat();
}

LogicalResult AllocOp::verify() {
  if (!isLds(getType()) && !isPrivate(getType()))
    return emitOpError("needs the workgroup or the private address space");
  if (!holdsNumbers(getType()))
    return emitOpError("needs elements that are numbers or vectors of them");
  return getType().getNumElements() > 0 ? success() : emitOpError("needs a size above 0");
}

LogicalResult ExtractMultiBufferOp::verify() {
  if (getBuffers().empty() || !llvm::all_equal(getBuffers().getTypes()) ||
      getBuffers().front().getType() != getType())
    return emitOpError("needs one or more buffers of its result's type");
  return success();
}

LogicalResult StageOp::verifyRegions() {
  Block &block = getBody().front();
  auto yield = dyn_cast<YieldOp>(block.back());
  if (block.getNumArguments() || !yield || !llvm::equal(yield.getOperandTypes(), getResultTypes()))
    return emitOpError("needs a body without arguments that ends in a rock.yield of its results");
  return success();
}

static LogicalResult verifyLdsAccess(Operation *op, Value buffer, SharedLayoutAttr shared,
                                     RankedTensorType tile, Point first, int64_t step) {
  auto memory = cast<MemRefType>(buffer.getType());
  if (!isLds(memory))
    return op->emitOpError("needs a buffer in LDS");
  if (!holdsNumbers(memory))
    return op->emitOpError("needs a buffer of numbers or vectors of them");
  std::optional<int64_t> lastColumn = llvm::checkedMulAdd(tile.getDimSize(1) - 1, step, first[1]);
  if (first[0] < 0 || first[1] < 0 || step < 1 ||
      first[0] > shared.getRows() - tile.getDimSize(0) || !lastColumn ||
      *lastColumn >= shared.getColumns())
    return op->emitOpError("reaches outside the tile in LDS");
  auto whole =
      RankedTensorType::get({shared.getRows(), shared.getColumns()}, tile.getElementType());
  if (getSizeInBytes(whole) > getSizeInBytes(memory))
    return op->emitOpError() << "needs a buffer of " << getSizeInBytes(whole) << " bytes";
  return success();
}

LogicalResult LdsWriteOp::verify() {
  return verifyLdsAccess(*this, getBuffer(), getShared(), getTile().getType(), {}, getColumnStep());
}

LogicalResult LdsReadOp::verify() {
  if (Attribute row = (*this)->getAttr(firstRowName);
      row && row != Builder(getContext()).getI64IntegerAttr(getFirstRow()))
    return emitOpError("needs an i64 as firstRow, not ") << row;
  int64_t columns = getShared().getColumns(), first = getFirstColumn();
  if (getShare()) {
    // A share then has address bits of its own.
    if (decode(getShared()).contiguousAxis != 0 || !llvm::isPowerOf2_64(columns) ||
        !llvm::isPowerOf2_64(decode(getShared()).panel) || getShares() < 1 || columns % getShares())
      return emitOpError("needs rows in panels of a power of two, a power of two of columns, and "
                         "an i64 `shares` that divides it");
    if (first >= 0 && first < columns)
      first += columns - columns / getShares();
  }
  return verifyLdsAccess(*this, getBuffer(), getShared(), getType(), {getFirstRow(), first},
                         getColumnStep());
}

LogicalResult TileMmaOp::verify() {
  Point a = getLayout(getA()).shape(), b = getLayout(getB()).shape();
  if (a[1] != b[1] || getLayout(getC()).shape() != Point{a[0], b[0]})
    return emitOpError("needs a of m x k, b of n x k and c of m x n");
  if (!getScales().empty() && getScales().size() != 2)
    return emitOpError("needs scales for both a and b, or for neither");
  return success();
}

void TileReduceOp::build(OpBuilder &builder, OperationState &state, Value source,
                         ReduceMethod method, int axis, int64_t lanes) {
  Type type =
      getTileType(getLayout(source).partialAlong(axis, lanes), getElementTypeOrSelf(source));
  build(builder, state, type, source, method, axis, lanes);
}

LogicalResult TileReduceOp::verify() {
  if (getAxis() > 1)
    return emitOpError("has no such axis");
  Type expected = getTileType(getLayout(getSource()).partialAlong(getAxis(), getLanes()),
                              getSource().getType().getElementType());
  return getType() == expected ? success() : emitOpError() << "must give " << expected;
}

LogicalResult TileConvertOp::verify() {
  Point from = getLayout(getSource()).shape(), to = getLayout(getResult()).shape();
  auto first = int64_t(getFirstColumn());
  if ((from[0] != 1 && from[0] != to[0]) || first < 0 || (from[1] != 1 && first > from[1] - to[1]))
    return emitOpError("asks for elements that its source does not have");
  return success();
}

static LogicalResult verifyRegisters(Operation *op, ValueRange registers, RankedTensorType tile) {
  int64_t count = getLayout(tile).registers.count();
  bool isSplat = registers.size() == 1 && isa<TilePackOp>(op);
  if ((!isSplat && int64_t(registers.size()) != count) || !llvm::all_equal(registers.getTypes()) ||
      registers.front().getType() != tile.getElementType())
    return op->emitOpError() << "needs " << count << " values of type " << tile.getElementType();
  return success();
}

LogicalResult TilePackOp::verify() { return verifyRegisters(*this, getRegisters(), getType()); }

void TileUnpackOp::build(OpBuilder &builder, OperationState &state, Value tile) {
  state.addOperands(tile);
  state.types.assign(getLayout(tile).registers.count(), getElementTypeOrSelf(tile));
}

LogicalResult TileUnpackOp::verify() {
  return verifyRegisters(*this, getRegisters(), getTile().getType());
}

/// Checks that each view ends where the next begins, and returns the shapes at the two ends.
static FailureOr<std::pair<ArrayRef<int64_t>, ArrayRef<int64_t>>>
verifyChain(Operation *op, ArrayAttr views, ArrayRef<int64_t> shapeIfEmpty) {
  if (views.empty())
    return std::pair(shapeIfEmpty, shapeIfEmpty);
  auto maps = llvm::to_vector(views.getAsRange<TransformMapAttr>());
  for (auto [upper, lower] : llvm::zip(maps, llvm::drop_begin(maps)))
    if (upper.getLowerBounds() != lower.getUpperBounds())
      return op->emitOpError() << "has a view that ends in [" << upper.getLowerBounds()
                               << "] before one that starts from [" << lower.getUpperBounds()
                               << "]";
  return std::pair(maps.front().getUpperBounds(), maps.back().getLowerBounds());
}

static LogicalResult verifyIsRegisters(Operation *op, MemRefType type) {
  return isPrivate(type) && type.getRank() == 1
             ? success()
             : op->emitOpError() << "needs registers as a flat private memref, not " << type;
}

LogicalResult BlockwiseBroadcastReduceOp::verify() {
  MemRefType input = getInput().getType(), workspace = getWorkspace().getType();
  if (bool(getExtraOut()) != getExtraView().has_value())
    return emitOpError("needs a view for its second output");
  if (getThreadView().has_value() != getRegisterView().has_value())
    return emitOpError("needs both threadView and registerView, or neither");
  Type element = input.getElementType();
  if (!element.isF32() && !element.isF16() && !element.isBF16() && !element.isInteger(32))
    return emitOpError("reduces f32, f16, bf16 or i32, not ") << element;
  ArrayRef<int64_t> tile;
  const std::pair<Value, ArrayAttr> viewed[] = {{getInput(), getTileView()},
                                                {getOutput(), getTileView()},
                                                {getExtraOut(), getExtraViewAttr()}};
  for (auto [registers, views] : viewed) {
    if (!registers)
      continue;
    auto type = cast<MemRefType>(registers.getType());
    auto ends = verifyChain(*this, views, {});
    if (failed(ends) || failed(verifyIsRegisters(*this, type)))
      return failure();
    if (ends->first != ArrayRef<int64_t>{getBlockSize(), type.getNumElements()})
      return emitOpError() << "needs a view from [" << getBlockSize() << ", "
                           << type.getNumElements() << "]: threads and registers";
    if (type.getElementType() != element || (!tile.empty() && tile != ends->second))
      return emitOpError("needs outputs of its input's element type and tile");
    tile = ends->second;
  }
  if (getAxis().uge(tile.size()))
    return emitOpError() << "has no axis " << getAxis().getSExtValue() << " in a tile of rank "
                         << tile.size();
  int64_t elements = ShapedType::getNumElements(tile);
  if (!isLds(workspace) || workspace.getRank() != 1 || workspace.getNumElements() < elements ||
      workspace.getElementType() != element)
    return emitOpError() << "needs a flat LDS workspace of at least " << elements << " x "
                         << element;
  return success();
}

static LogicalResult verifyThreadwiseCopy(Operation *op, ArrayAttr views, MemRefType memory,
                                          MemRefType registers, size_t indices) {
  auto ends = verifyChain(op, views, memory.getShape());
  if (failed(ends) || failed(verifyIsRegisters(op, registers)))
    return failure();
  if (ends->second != memory.getShape())
    return op->emitOpError() << "needs views that end in [" << memory.getShape() << "]";
  if (ends->first.size() != indices + 1 || ends->first.back() < registers.getNumElements())
    return op->emitOpError() << "needs views that start from " << indices << " indices and "
                             << registers.getNumElements() << " registers";
  if (memory.getElementType() != registers.getElementType())
    return op->emitOpError("needs one element type on both sides");
  return success();
}

LogicalResult ThreadwiseReadIntoOp::verify() {
  return verifyThreadwiseCopy(*this, getViews(), getSource().getType(), getRegisters().getType(),
                              getIndices().size());
}

LogicalResult ThreadwiseWriteAllOp::verify() {
  return verifyThreadwiseCopy(*this, getViews(), getDest().getType(), getRegisters().getType(),
                              getIndices().size());
}
