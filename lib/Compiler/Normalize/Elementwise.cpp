// Turns the scalar body of an all-parallel linalg op into the same ops on whole tensors.

#include "ComputeTypes.h"
#include "Raiser.h"

#include "rocmlir/Support/Floats.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace rocmlir;

namespace {

bool isOnePlusExponential(Value value) {
  auto sum = value.getDefiningOp<arith::AddFOp>();
  return sum &&
         llvm::any_of(sum->getOperands(), [](Value x) { return matchPattern(x, m_OneFloat()); }) &&
         llvm::any_of(sum->getOperands(), [](Value x) { return x.getDefiningOp<math::ExpOp>(); });
}

class BodyRaiser {
public:
  BodyRaiser(ImplicitLocOpBuilder &builder, ArrayRef<int64_t> shape)
      : builder(builder), shape(shape) {}

  /// Tensors in their compute type, by the scalar that they stand for.
  IRMapping tensors;
  /// Those that come from memory or a bitcast, with the very bits that they had. Widening and
  /// rounding them again would saturate an infinity and change a NaN.
  IRMapping stored;

  /// Null after an error.
  Value lookup(Value scalar) {
    if (tensors.contains(scalar))
      return tensors.lookup(scalar);
    TypedAttr constant;
    if (!matchPattern(scalar, m_Constant(&constant)) || !scalar.getType().isIntOrIndexOrFloat()) {
      builder.emitError(
          "cannot fuse this op: it uses an outside value that is not a scalar constant");
      return {};
    }
    if (auto real = dyn_cast<FloatAttr>(constant))
      return makeFloat(builder, tensorOf(scalar.getType()), toDouble(real.getValue()));
    return arith::ConstantOp::create(builder,
                                     SplatElementsAttr::get(tensorOf(scalar.getType()), constant));
  }

  LogicalResult raise(Operation &op) {
    builder.setLoc(op.getLoc());
    if (isa<arith::ConstantOp>(op))
      return success();
    if (auto index = dyn_cast<linalg::IndexOp>(op)) {
      Value iota = rock::IotaOp::create(builder, tensorOf(builder.getI32Type()), index.getDim());
      tensors.map(index, convertElements(builder, iota, index.getType()));
      return success();
    }
    if (!isa<arith::ArithDialect, math::MathDialect>(op.getDialect()) || op.getNumResults() != 1 ||
        !op.hasTrait<OpTrait::Elementwise>() || !op.getResult(0).getType().isIntOrIndexOrFloat())
      return builder.emitError("cannot fuse ")
             << op.getName() << ": an elementwise body holds scalar arith and math ops";
    if (isa<math::IPowIOp, arith::ScalingExtFOp, arith::ScalingTruncFOp>(op))
      return builder.emitError("cannot fuse ") << op.getName() << ": it has no lowering for GPUs";
    if (auto rounding = dyn_cast<arith::TruncFOp>(op);
        rounding && rounding.getRoundingmode().value_or(arith::RoundingMode::to_nearest_even) !=
                        arith::RoundingMode::to_nearest_even)
      return builder.emitError("cannot fuse a truncf that does not round to nearest even");
    SmallVector<Value> operands =
        llvm::map_to_vector(op.getOperands(), [&](Value v) { return lookup(v); });
    if (llvm::is_contained(operands, Value()))
      return failure();
    // The library function takes an i32, and would read a narrower exponent as unsigned.
    if (isa<math::FPowIOp>(op))
      operands[1] = convertElements(builder, operands[1], builder.getI32Type());
    tensors.map(op.getResult(0), compute(op, operands));
    return success();
  }

private:
  RankedTensorType tensorOf(Type declared) {
    return RankedTensorType::get(shape, computeType(declared));
  }

  Value compute(Operation &op, ArrayRef<Value> operands) {
    Type declared = op.getResult(0).getType();
    Value result;
    if (isa<arith::BitcastOp>(op)) {
      Value source = op.getOperand(0);
      Value bits = toStorageType(
          builder, stored.contains(source) ? stored.lookup(source) : operands[0], source.getType());
      bits = builder.createOrFold<arith::BitcastOp>(
          withElement(bits.getType(), storageType(declared)), bits);
      stored.map(op.getResult(0), bits);
      return toComputeType(builder, bits, declared);
    }
    if (isa<arith::TruncFOp>(op) && op.getOperand(0).getType().isF64() && !declared.isF32()) {
      result = roundToOddF32(builder, operands[0]);
    } else if (isa<arith::ExtFOp, arith::TruncFOp>(op)) {
      result = convertElements(builder, operands[0], computeType(declared));
    } else {
      Operation *raised = builder.clone(op);
      raised->setOperands(operands);
      result = raised->getResult(0);
      result.setType(tensorOf(declared));
      // A reciprocal misses exact quotients, but in a sigmoid the divisor is approximate anyway.
      if (auto quotient = dyn_cast<arith::DivFOp>(raised);
          quotient && declared.isF16() && isOnePlusExponential(quotient.getRhs()))
        quotient.setFastmath(arith::FastMathFlags::afn);
    }
    // Unlike the rounding to 16 bits, that to 8 is the point of the op.
    if (isSmallFloat(declared))
      result = toComputeType(builder, toStorageType(builder, result, declared), declared);
    return result;
  }

  ImplicitLocOpBuilder &builder;
  ArrayRef<int64_t> shape;
};

} // namespace

LogicalResult Raiser::raise(linalg::LinalgOp op) {
  if (op.getNumReductionLoops())
    return builder.emitError("cannot fuse a linalg op that reduces; use rock.reduce");
  SmallVector<int64_t> shape = op.getStaticLoopRanges();
  for (AffineMap map : op.getIndexingMapsArray())
    if (!rock::isLinearWithDivisions(map) || map.getNumSymbols())
      return builder.emitError("cannot fuse the indexing map ") << AffineMapAttr::get(map);
  auto placeOf = [&](OpOperand &operand) {
    AffineMap map = op.getMatchingIndexingMap(&operand);
    return Reindexing(shape, rock::decode(map, map.getNumResults(), View::identity(shape).coords),
                      shapeOf(operand.get()));
  };

  BodyRaiser body(builder, shape);
  for (OpOperand *operand : op.getOpOperandsMatchingBBargs()) {
    BlockArgument scalar = op.getMatchingBlockArgument(operand);
    if (scalar.use_empty())
      continue;
    bool isBuffer = isa<MemRefType>(operand->get().getType());
    Value tensor = isBuffer ? memory.read(operand->get()) : body.lookup(operand->get());
    if (!tensor)
      return failure();
    if (isBuffer) {
      tensor = placeOf(*operand).apply(builder, tensor);
      body.stored.map(scalar, tensor);
      tensor = toComputeType(builder, tensor, scalar.getType());
    }
    body.tensors.map(scalar, tensor);
  }
  for (Operation &inner : op.getBlock()->without_terminator())
    if (failed(body.raise(inner)))
      return failure();
  builder.setLoc(op.getLoc());
  for (OpOperand &output : op.getDpsInitsMutable()) {
    Value scalar = op.getMatchingYieldValue(&output)->get();
    bool keepsBits = isSmallFloat(scalar.getType()) || scalar.getDefiningOp<arith::BitcastOp>();
    Value tensor = keepsBits && body.stored.contains(scalar) ? body.stored.lookup(scalar)
                                                             : body.lookup(scalar);
    if (!tensor ||
        failed(memory.write(tensor, output.get(), rock::StoreMethod::Set, placeOf(output))))
      return failure();
  }
  return success();
}
