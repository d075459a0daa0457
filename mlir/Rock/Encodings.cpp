#include "mlir/Rock/Encodings.h"

#include "mlir/Rock/Extents.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"

using namespace mlir;
using namespace mlir::rock;
using namespace rocmlir;

static DenseI64ArrayAttr encodeDigits(MLIRContext *context, const Digits &digits) {
  SmallVector<int64_t, 24> numbers;
  for (auto [size, axis, stride] : digits.joined())
    numbers.append({size, axis, stride});
  return DenseI64ArrayAttr::get(context, numbers);
}

static Digits decodeDigits(ArrayRef<int64_t> numbers) {
  Digits digits;
  for (; !numbers.empty(); numbers = numbers.drop_front(3))
    digits.append({numbers[0], int(numbers[1]), numbers[2]});
  return digits;
}

/// Far above any tile, and low enough that no product of two overflows.
static constexpr int64_t limit = 1 << 20;

LogicalResult LayoutAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                                 DenseI64ArrayAttr registers, DenseI64ArrayAttr threads) {
  for (ArrayRef<int64_t> numbers : {registers.asArrayRef(), threads.asArrayRef()}) {
    for (int64_t count = 1; !numbers.empty(); numbers = numbers.drop_front(3)) {
      if (numbers.size() < 3 || numbers[0] < 1 || numbers[1] < -1 || numbers[1] > 1 ||
          numbers[2] < 0)
        return emitError()
               << "a digit is a positive size, an axis (0, 1, or -1 for none) and a stride";
      if (numbers[0] > limit || numbers[2] > limit || (count *= numbers[0]) > limit)
        return emitError() << "a layout's counts and strides are at most " << limit;
    }
  }
  return success();
}

LogicalResult SharedLayoutAttr::verify(function_ref<InFlightDiagnostic()> emitError, int64_t rows,
                                       int64_t columns, int64_t contiguousAxis, int64_t panel,
                                       DenseI64ArrayAttr swizzle) {
  if (rows < 1 || columns < 1 || contiguousAxis < 0 || contiguousAxis > 1 || panel < 1 ||
      (contiguousAxis ? columns : rows) % panel)
    return emitError() << "the panel must divide the extent of the contiguous axis, 0 or 1";
  if (rows > limit || columns > limit)
    return emitError() << "a tile in LDS has at most " << limit << " rows and columns";
  for (auto [bit, flips] : llvm::enumerate(swizzle.asArrayRef()))
    if (bit > 30 || flips >> bit)
      return emitError() << "bit " << bit << " of a swizzle may flip only lower bits";
  return success();
}

bool rock::isTile(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor && isa_and_nonnull<LayoutAttr>(tensor.getEncoding()) &&
         tensor.getElementType().isIntOrIndexOrFloat() &&
         tensor.getShape() == ArrayRef<int64_t>(getLayout(type).shape());
}

RankedTensorType rock::getTileType(const Layout &layout, Type element) {
  MLIRContext *context = element.getContext();
  return RankedTensorType::get(layout.shape(), element,
                               LayoutAttr::get(context, encodeDigits(context, layout.registers),
                                               encodeDigits(context, layout.threads)));
}

Layout rock::getLayout(Type tile) {
  auto attr = cast<LayoutAttr>(cast<RankedTensorType>(tile).getEncoding());
  return {decodeDigits(attr.getRegisters()), decodeDigits(attr.getThreads())};
}

SharedLayoutAttr rock::encode(MLIRContext *context, const SharedLayout &shared) {
  return SharedLayoutAttr::get(context, shared.shape[0], shared.shape[1], shared.contiguousAxis,
                               shared.panel, DenseI64ArrayAttr::get(context, shared.swizzle));
}

SharedLayout rock::decode(SharedLayoutAttr attr) {
  return {{attr.getRows(), attr.getColumns()},
          int(attr.getContiguousAxis()),
          attr.getPanel(),
          SmallVector<int64_t>(attr.getSwizzle().asArrayRef())};
}

static AffineExpr encodeExpr(MLIRContext *context, const Expr &expr, unsigned dims) {
  AffineExpr sum = getAffineConstantExpr(0, context);
  for (const auto &[atom, scale] : expr.terms()) {
    AffineExpr term;
    if (atom->kind == Atom::Quotient)
      term = encodeExpr(context, atom->operand, dims).floorDiv(atom->number);
    else if (atom->kind == Atom::Remainder)
      term = encodeExpr(context, atom->operand, dims) % atom->number;
    else if (atom->kind == Atom::Product)
      term = encodeExpr(context, atom->operand, dims) * encodeExpr(context, atom->factor, dims);
    else if (atom->number < dims)
      term = getAffineDimExpr(atom->number, context);
    else
      term = getAffineSymbolExpr(atom->number - dims, context);
    sum = sum + term * scale;
  }
  return sum + expr.constant();
}

AffineMap rock::encode(MLIRContext *context, const View &view, unsigned dims, unsigned symbols) {
  SmallVector<AffineExpr> results;
  for (const Expr &expr : llvm::concat<const Expr>(view.coords, view.conditions))
    results.push_back(encodeExpr(context, expr, dims));
  return AffineMap::get(dims, symbols, results, context);
}

static Expr decodeExpr(AffineExpr expr, ArrayRef<Expr> inputs, unsigned dims) {
  if (auto constant = dyn_cast<AffineConstantExpr>(expr))
    return constant.getValue();
  if (auto dim = dyn_cast<AffineDimExpr>(expr))
    return inputs[dim.getPosition()];
  if (auto symbol = dyn_cast<AffineSymbolExpr>(expr))
    return inputs[dims + symbol.getPosition()];
  auto binary = cast<AffineBinaryOpExpr>(expr);
  Expr left = decodeExpr(binary.getLHS(), inputs, dims);
  Expr right = decodeExpr(binary.getRHS(), inputs, dims);
  switch (expr.getKind()) {
  case AffineExprKind::Add:
    return left + right;
  case AffineExprKind::Mul:
    return left.times(right);
  case AffineExprKind::Mod:
    return left.mod(right.constant());
  case AffineExprKind::CeilDiv:
    return (left + right - 1).floorDiv(right.constant());
  default:
    return left.floorDiv(right.constant());
  }
}

View rock::decode(AffineMap map, unsigned coords, ArrayRef<Expr> inputs) {
  View view;
  for (AffineExpr result : map.getResults()) {
    Expr expr = decodeExpr(result, inputs, map.getNumDims()).recombined();
    if (view.coords.size() < coords)
      view.coords.push_back(expr);
    else
      view.require(expr);
  }
  return view;
}

bool rock::isLinearWithDivisions(AffineMap map) {
  return llvm::none_of(map.getResults(), [](AffineExpr result) {
    auto check = [](AffineExpr expr) {
      auto binary = dyn_cast<AffineBinaryOpExpr>(expr);
      if (!binary || expr.getKind() == AffineExprKind::Add)
        return WalkResult::advance();
      auto right = dyn_cast<AffineConstantExpr>(binary.getRHS());
      return WalkResult(success(expr.getKind() == AffineExprKind::Mul
                                    ? binary.getRHS().isSymbolicOrConstant()
                                    : right && right.getValue() > 0));
    };
    return result.walk(check).wasInterrupted();
  });
}

static bool isIn(Type memref, gpu::AddressSpace space, int64_t number) {
  auto type = dyn_cast<MemRefType>(memref);
  Attribute attr = type ? type.getMemorySpace() : Attribute();
  if (auto integer = dyn_cast_or_null<IntegerAttr>(attr))
    return clampToInt64(integer.getValue()) == number;
  auto named = dyn_cast_or_null<gpu::AddressSpaceAttr>(attr);
  return named && named.getValue() == space;
}

bool rock::isLds(Type memref) { return isIn(memref, gpu::AddressSpace::Workgroup, 3); }
bool rock::isPrivate(Type memref) { return isIn(memref, gpu::AddressSpace::Private, 5); }

int64_t rock::getSizeInBytes(ShapedType type) {
  Type element = type.getElementType();
  // Stands for a size that overflows. No memory holds it, and callers can still add to it.
  constexpr int64_t tooLarge = int64_t(1) << 60;
  if (auto vector = dyn_cast<VectorType>(element))
    return checkedProduct({type.getNumElements(), getSizeInBytes(vector)}).value_or(tooLarge);
  int64_t bits = element.isIndex()      ? 64
                 : element.isInteger(1) ? 8
                                        : element.getIntOrFloatBitWidth();
  std::optional<int64_t> total = checkedProduct({type.getNumElements(), bits});
  return total ? llvm::divideCeil(*total, 8) : tooLarge;
}
