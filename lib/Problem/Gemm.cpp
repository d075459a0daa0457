// The kernels of gemm and gemm_gemm. Scales, packed weights and experts are views and elementwise
// ops around one rock.gemm.

#include "Generator.h"

#include "mlir/Rock/GraphOps.h"
#include "mlir/Rock/TransformBuilder.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace rocmlir;

/// A new argument with one value for each block of A or of B, seen with the shape of that matrix.
Matrices Generator::blockValues(Section section, bool ofB, int64_t rowBlock, int64_t columnBlock,
                                bool transposed, Type type) {
  SmallVector<int64_t> shape{problem.g, ofB ? problem.k : problem.m, ofB ? problem.n : problem.k};
  SmallVector<int64_t> block{1, std::min(rowBlock, shape[1]), std::min(columnBlock, shape[2])};
  if (transposed) {
    std::swap(shape[1], shape[2]);
    std::swap(block[1], block[2]);
  }
  SmallVector<int64_t> counts{problem.g, llvm::divideCeilSigned(shape[1], block[1]),
                              llvm::divideCeilSigned(shape[2], block[2])};
  bool perExpert = ofB && problem.experts;
  Value values = builder.argument(
      section, {perExpert ? problem.experts : problem.g, counts[1], counts[2]}, type);
  if (perExpert) {
    Value indices = builder.broadcast(builder.reshape(expertIndices, {problem.g, 1, 1}), counts);
    values = rock::GatherOp::create(builder, values, indices, 0);
  }
  values = builder.repeat(builder.repeat(values, 1, block[1]), 2, block[2]);
  return {rock::sliceView(builder, builder.getLoc(), values, {0, 0, 0}, shape), transposed};
}

/// (weight - zero point) * scale, where both integers are unsigned.
Matrices Generator::int4Weights() {
  Type type = builder.typeNamed(problem.bType), nibble = builder.getI4Type();
  auto values = [&](int64_t group, Type elementType) {
    return blockValues(Section::Inputs, true, group, 1, problem.transB, elementType).stored;
  };
  Value inputs[] = {values(1, nibble), values(problem.int4GroupSize, type),
                    values(problem.int4GroupSize, nibble)};
  Value weights = builder.mapToNew(inputs, type, [&](ValueRange x) -> Value {
    Value weight = arith::UIToFPOp::create(builder, type, x[0]);
    Value zeroPoint = arith::UIToFPOp::create(builder, type, x[2]);
    return arith::MulFOp::create(builder, arith::SubFOp::create(builder, weight, zeroPoint), x[1]);
  });
  return {weights, problem.transB};
}

/// Scales that do not vary along K multiply the finished sums.
Value Generator::applyOuterScales(Value product) {
  Type f32 = builder.getF32Type();
  bool perRow = problem.scales == "row";
  auto scale = [&](bool ofB) {
    int64_t outer = perRow ? 1 : INT32_MAX;
    Value full = blockValues(Section::FusedInputs, ofB, ofB ? INT32_MAX : outer,
                             ofB ? outer : INT32_MAX, false, f32)
                     .stored;
    Value line = rock::sliceView(builder, builder.getLoc(), full, {0, 0, 0},
                                 {problem.g, ofB ? 1 : problem.m, ofB ? problem.n : 1});
    return builder.broadcast(line, getShape(product));
  };
  Value inputs[] = {product, scale(false), scale(true)};
  return builder.mapToNew(inputs, builder.typeNamed(problem.outType), [&](ValueRange x) -> Value {
    Value scaledByA = arith::MulFOp::create(builder, builder.convert(x[0], f32), x[1]);
    return arith::MulFOp::create(builder, scaledByA, x[2]);
  });
}

Operation *Generator::buildGemm() {
  const Problem &p = problem;
  if (p.experts)
    expertIndices = builder.positions(Section::FusedInputs,
                                      llvm::map_to_vector(llvm::seq(p.g), [&](int64_t batch) {
                                        return p.experts - 1 - batch * 2 / 3 % p.experts;
                                      }));
  Matrices a = withPrologue(input(p.g, p.m, p.k, p.transA, p.aType), p.prologueA);
  Matrices b = p.int4GroupSize
                   ? int4Weights()
                   : blockValues(Section::Inputs, true, 1, 1, p.transB, builder.typeNamed(p.bType));
  b = withPrologue(b, p.prologueB);

  Matrices scaleA, scaleB;
  if (p.scaledGemm) {
    scaleA = blockValues(Section::Scales, false, 1, p.quantBlockSize, p.transScaleA,
                         builder.typeNamed(p.scaleAType));
    scaleB = blockValues(Section::Scales, true, p.quantBlockSize, 1, p.transScaleB,
                         builder.typeNamed(p.scaleBType));
  } else if (p.scales == "block") {
    scaleA = blockValues(Section::FusedInputs, false, 1, 128, p.transScaleA, builder.getF32Type());
    scaleB = blockValues(Section::FusedInputs, true, 128, 128, p.transScaleB, builder.getF32Type());
  }

  bool outerScales = p.scales == "tensor" || p.scales == "row";
  Type sumType =
      isa<FloatType>(getElementType(a.stored)) ? Type(builder.getF32Type()) : builder.getI32Type();
  Matrices c = outerScales ? Matrices{builder.alloc({p.g, p.m, p.n}, sumType)}
                           : destination(p.g, p.m, p.n, p.transC);
  auto gemm =
      rock::GemmOp::create(builder, a.stored, b.stored, c.stored, scaleA.stored, scaleB.stored);
  gemm.setATransposed(a.transposed);
  gemm.setBTransposed(b.transposed);
  gemm.setCTransposed(c.transposed);
  gemm.setAScaleTransposed(scaleA.transposed);
  gemm.setBScaleTransposed(scaleB.transposed);
  finish(outerScales ? applyOuterScales(c.stored) : c.stored, p.transC);
  return gemm;
}

Operation *Generator::buildGemmGemm() {
  const Problem &p = problem;
  Matrices a = withPrologue(input(p.g, p.m, p.k, p.transA, p.aType), p.prologueA);
  Matrices b = withPrologue(input(p.g, p.k, p.n, p.transB, p.bType), p.prologueB);
  Matrices c = withPrologue(input(p.g, p.n, p.gemmO, p.transC, p.bType), p.prologueC);
  Matrices out = destination(p.g, p.m, p.gemmO, p.transO);
  auto gemms =
      rock::GemmElementwiseGemmOp::create(builder, a.stored, b.stored, c.stored, out.stored);
  gemms.setATransposed(a.transposed);
  gemms.setBTransposed(b.transposed);
  gemms.setCTransposed(c.transposed);
  gemms.setOTransposed(out.transposed);
  buildRegion(gemms.getElementwise(), gemms.getOtherInsMutable(),
              MemRefType::get({p.g, p.m, p.n}, getElementType(a.stored)),
              [&](Value raw, OperandMaker make) { return applySteps(raw, p.scores, make); });
  finish(out.stored, p.transO);
  return gemms;
}
