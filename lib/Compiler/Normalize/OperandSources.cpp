#include "OperandSources.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace rocmlir;

namespace {

struct Buffer {
  int64_t elements;
  Type type;

  /// Among equals, a mask must not pass for the operand, nor a scale for 4-bit weights.
  auto rank() const {
    unsigned bits = type.isIntOrFloat() ? type.getIntOrFloatBitWidth() : 0;
    return std::tuple(elements, bits == 4, bits, isa<FloatType>(type));
  }
};

int64_t countElements(Value value) {
  auto type = dyn_cast<ShapedType>(value.getType());
  return type && type.hasStaticShape() ? std::max<int64_t>(type.getNumElements(), 1) : 1;
}

/// Bytes that hold two integers each are taken apart by shifting.
bool unpacks(linalg::LinalgOp op) {
  return llvm::any_of(*op.getBlock(), llvm::IsaPred<arith::ShRSIOp, arith::ShRUIOp>);
}

/// Adds what is written to `temporary`, directly or through views, and says if that is unpacked.
bool addWritten(Value temporary, SetVector<Value> &values) {
  bool isUnpacked = false;
  for (SmallVector<Value> views{temporary}; !views.empty();) {
    for (OpOperand &use : views.pop_back_val().getUses()) {
      Operation *user = use.getOwner();
      if (auto view = dyn_cast<ViewLikeOpInterface>(user)) {
        views.push_back(view.getViewDest());
      } else if (auto copy = dyn_cast<memref::CopyOp>(user)) {
        values.insert(copy.getSource());
      } else if (auto map = dyn_cast<linalg::LinalgOp>(user); map && map.isDpsInit(&use)) {
        values.insert_range(map.getDpsInputs());
        isUnpacked |= unpacks(map);
      }
    }
  }
  return isUnpacked;
}

} // namespace

OperandSources rocmlir::traceOperand(Value operand) {
  OperandSources sources;
  SmallVector<Buffer> buffers;
  bool isUnpacked = false;
  SetVector<Value> values;
  values.insert(operand);
  for (size_t next = 0; next < values.size(); ++next) {
    Value value = values[next];
    Operation *op = value.getDefiningOp();
    if (auto gather = dyn_cast_if_present<rock::GatherOp>(op)) {
      if (!sources.gather || countElements(gather) > countElements(sources.gather))
        sources.gather = gather;
      values.insert(gather.getSource());
    } else if (auto view = dyn_cast_if_present<ViewLikeOpInterface>(op)) {
      values.insert(view.getViewSource());
    } else if (isa_and_present<memref::AllocOp, memref::AllocaOp>(op)) {
      isUnpacked |= addWritten(value, values);
    } else if (isa<MemRefType>(value.getType())) {
      buffers.push_back({countElements(value), getElementTypeOrSelf(value)});
    }
  }
  if (buffers.empty())
    return sources;

  llvm::sort(buffers, [](const Buffer &a, const Buffer &b) { return a.rank() > b.rank(); });
  auto [elements, type] = buffers.front();
  if (isUnpacked && type.isInteger(8)) {
    elements *= 2;
    type = IntegerType::get(type.getContext(), 4);
  }
  sources.elements = elements;
  if (type.isSignlessIntOrFloat() && llvm::is_contained({4u, 8u}, type.getIntOrFloatBitWidth()) &&
      type != getElementTypeOrSelf(operand))
    sources.narrowType = type;
  for (const Buffer &buffer : llvm::drop_begin(buffers))
    if (isa<FloatType>(buffer.type))
      sources.scales = std::max(sources.scales, buffer.elements);
  return sources;
}
