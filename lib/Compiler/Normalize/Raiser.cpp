#include "Raiser.h"

#include "ComputeTypes.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace rocmlir;

LogicalResult Raiser::raise(Block &block) {
  for (Operation &op : block.without_terminator()) {
    builder.setLoc(op.getLoc());
    for (Value value : llvm::concat<Value>(op.getOperands(), op.getResults()))
      if (auto type = dyn_cast<MemRefType>(value.getType());
          type && (!type.hasStaticShape() || !type.getNumElements()))
        return builder.emitError("a kernel needs static shapes without zeros, not ") << type;
    for (Value operand : op.getOperands())
      if (isa<ShapedType>(operand.getType()) && !memory.knows(operand))
        return builder.emitError(
            "cannot fuse this op: it needs memrefs that come from the kernel's "
            "arguments or allocations; the highlevel stage converts tensors");
    if (failed(raise(&op)))
      return failure();
  }
  return success();
}

LogicalResult Raiser::raise(Operation *op) {
  return llvm::TypeSwitch<Operation *, LogicalResult>(op)
      .Case<rock::GemmOp, rock::AttentionOp, rock::GemmElementwiseGemmOp, rock::ReduceOp,
            rock::GatherOp, rock::RowGroupsOp, linalg::LinalgOp>(
          [&](auto known) { return raise(known); })
      .Case<rock::ConvOp, rock::ConvBwdDataOp>([&](auto) { return raiseConvolution(op); })
      .Case<rock::TransformOp, memref::CollapseShapeOp, memref::ExpandShapeOp, memref::SubViewOp,
            memref::CastOp>([&](Operation *view) { return raiseView(view); })
      .Case<memref::AllocOp, memref::AllocaOp>([&](Operation *alloc) {
        memory.addTemporary(alloc->getResult(0));
        return success();
      })
      .Case([&](rock::LengthOp length) {
        Type type = RankedTensorType::get(1, builder.getI32Type());
        memory.addTemporary(length, rock::LengthOp::create(builder, type, length.getValue()),
                            /*writable=*/false);
        return success();
      })
      .Case([&](memref::CopyOp copy) {
        Value content = memory.read(copy.getSource());
        return content ? memory.write(content, copy.getTarget()) : failure();
      })
      .Case([&](memref::GetGlobalOp get) -> LogicalResult {
        auto global = SymbolTable::lookupNearestSymbolFrom<memref::GlobalOp>(op, get.getNameAttr());
        if (!global || !global.getConstantInitValue())
          return builder.emitError("a kernel can read only globals that are constant");
        OpBuilder top =
            OpBuilder::atBlockBegin(&op->getParentOfType<FunctionOpInterface>().front());
        Value constant = top.clone(*op)->getResult(0);
        memory.addExternal(constant, /*writable=*/false);
        memory.addView(get, constant, Reindexing::identity(shapeOf(get)));
        return success();
      })
      .Case<arith::ConstantOp, memref::DeallocOp>([](Operation *) { return success(); })
      .Default([&](Operation *) {
        return builder.emitError("cannot fuse ")
               << op->getName()
               << ": a kernel holds one product, views, elementwise ops and reductions";
      });
}

LogicalResult Raiser::raiseView(Operation *op) {
  Value source = op->getOperand(0), result = op->getResult(0);
  ArrayRef<int64_t> shape = shapeOf(result), sourceShape = shapeOf(source);
  if (auto transform = dyn_cast<rock::TransformOp>(op)) {
    View view = applyTransform(transform.getTransform(), View::identity(shape));
    memory.addView(result, source, {shape, view, sourceShape});
  } else if (auto subview = dyn_cast<memref::SubViewOp>(op)) {
    if (op->getNumOperands() > 1)
      return builder.emitError("cannot fuse a subview whose offsets are not constant");
    ArrayRef<int64_t> sizes = subview.getStaticSizes();
    View view = View::identity(sizes);
    for (auto [coord, offset, step] :
         llvm::zip_equal(view.coords, subview.getStaticOffsets(), subview.getStaticStrides()))
      coord = coord * step + offset;
    memory.addView(result, source,
                   Reindexing::reshape(shape, sizes).then({sizes, view, sourceShape}));
  } else {
    memory.addView(result, source, Reindexing::reshape(shape, sourceShape));
  }
  return success();
}

LogicalResult Raiser::raise(rock::GatherOp op) {
  Value source = memory.read(op.getSource()), indices = memory.read(op.getIndices());
  if (!source || !indices)
    return failure();
  if (int64_t extent = shapeOf(source)[op.getAxisIndex()];
      extent - 1 > INT32_MAX && !getElementTypeOrSelf(indices).isInteger(32))
    return emitError(op.getLoc())
           << "an axis that i64 indices pick from has at most 2^31 elements, not " << extent;
  memory.addTemporary(op, rock::GatherOp::create(builder, source, indices, op.getAxisIndex()),
                      /*writable=*/false);
  return success();
}

LogicalResult Raiser::raise(rock::RowGroupsOp op) {
  Value sizes = memory.read(op.getSizes());
  if (!sizes)
    return failure();
  memory.addTemporary(op, rock::RowGroupsOp::create(builder, sizes, shapeOf(op)[0]),
                      /*writable=*/false);
  return success();
}

LogicalResult Raiser::raise(rock::ReduceOp op) {
  Value source = memory.read(op.getIn());
  if (!source)
    return failure();
  source = toComputeType(builder, source, getElementTypeOrSelf(op.getIn()));
  Type type = RankedTensorType::get(shapeOf(op.getOut()), getElementTypeOrSelf(source));
  return memory.write(rock::GridwiseReduceOp::create(builder, type, source, op.getReduceMethod(),
                                                     op.getAxisIndex()),
                      op.getOut());
}
