// The kernels of gemm and gemm_gemm. Scales, packed weights and experts are views and elementwise
// ops around one rock.gemm.

#include "Generator.h"

#include "mlir/Rock/GraphOps.h"
#include "mlir/Rock/TransformBuilder.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

#include <random>

using namespace mlir;
using namespace rocmlir;

/// A new argument with one value for each block of A or of B, seen with the shape of that matrix.
Matrices Generator::blockValues(Section section, bool ofB, int64_t rowBlock, int64_t columnBlock,
                                bool transposed, Type type) {
  const Problem &p = problem;
  bool picksRows = !ofB && p.gatherFrom;
  SmallVector<int64_t> shape{ofB && p.grouped ? p.experts : p.g,
                             ofB         ? p.k
                             : picksRows ? p.gatherFrom
                                         : p.m,
                             ofB ? p.n : p.k};
  SmallVector<int64_t> block{1, std::min(rowBlock, shape[1]), std::min(columnBlock, shape[2])};
  if (transposed) {
    std::swap(shape[1], shape[2]);
    std::swap(block[1], block[2]);
  }
  SmallVector<int64_t> counts{shape[0], llvm::divideCeilSigned(shape[1], block[1]),
                              llvm::divideCeilSigned(shape[2], block[2])};
  bool picksExperts = ofB && expertIndices;
  Value values =
      builder.argument(section, {picksExperts ? p.experts : counts[0], counts[1], counts[2]}, type);
  if (picksExperts) {
    Value indices = builder.broadcast(builder.reshape(expertIndices, {p.g, 1, 1}), counts);
    values = rock::GatherOp::create(builder, values, indices, 0);
  }
  values = builder.repeat(builder.repeat(values, 1, block[1]), 2, block[2]);
  values = rock::sliceView(builder, builder.getLoc(), values, {0, 0, 0}, shape);
  if (picksRows) {
    Value indices = builder.broadcast(builder.reshape(rowIndices, {p.g, p.m, 1}), {p.g, p.m, p.k});
    values = rock::GatherOp::create(builder, values, builder.transposeIf(transposed, indices),
                                    transposed ? 2 : 1);
  }
  return {values, transposed};
}

/// As a router that favours no expert would deal them out. Every machine gives the same counts.
static SmallVector<int64_t> dealRows(int64_t rows, int64_t experts) {
  constexpr int64_t mostDraws = 1 << 22;
  SmallVector<int64_t> sizes(experts, std::max<int64_t>(rows - mostDraws, 0) / experts);
  std::mt19937_64 random(rows);
  for (int64_t left = rows - sizes[0] * experts; left > 0; --left)
    ++sizes[random() % experts];
  return sizes;
}

void Generator::addIndexArguments() {
  const Problem &p = problem;
  builder.experts = p.experts;
  builder.mayLeaveRows = p.grouped;
  if (p.grouped) {
    groupSizes = builder.positions(Section::FusedInputs, p.experts,
                                   p.groupSizes.empty() ? dealRows(likely.m, p.experts)
                                                        : llvm::to_vector(p.groupSizes));
  } else if (p.experts) {
    expertIndices = builder.positions(Section::FusedInputs, p.g,
                                      llvm::map_to_vector(llvm::seq(likely.g), [&](int64_t batch) {
                                        return p.experts - 1 - batch * 2 / 3 % p.experts;
                                      }));
  }
  if (p.grouped || (p.experts && llvm::is_contained(p.epilogue, "expertbias")))
    builder.expertOfRow =
        p.grouped ? builder.reshape(rock::RowGroupsOp::create(builder, groupSizes, p.m), {1, p.m})
                  : builder.broadcast(builder.reshape(expertIndices, {p.g, 1}), {p.g, p.m});
  if (p.gatherFrom)
    rowIndices = builder.positions(Section::FusedInputs, {p.g, p.m},
                                   scatteredIndices(likely.g * likely.m, p.gatherFrom));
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

Matrices Generator::mxfp4Weights() {
  auto values = [&](int64_t block, StringRef type) {
    return blockValues(Section::Inputs, true, block, 1, problem.transB, builder.typeNamed(type))
        .stored;
  };
  Value inputs[] = {values(1, "f4E2M1FN"), values(problem.quantBlockSize, "f8E8M0FNU")};
  Value weights =
      builder.mapToNew(inputs, builder.typeNamed(problem.bType), [&](ValueRange x) -> Value {
        Value weight = builder.convert(x[0], builder.getF32Type());
        return arith::MulFOp::create(builder, weight, builder.convert(x[1], weight.getType()));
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
                                 {getShape(full)[0], ofB ? 1 : problem.m, ofB ? problem.n : 1});
    if (ofB && problem.grouped)
      return builder.pickByExpert(builder.reshape(line, {problem.experts, problem.n}));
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
  addIndexArguments();
  auto plain = [&](bool ofB, bool transposed, StringRef storage, StringRef type) {
    return convertTo(type, blockValues(Section::Inputs, ofB, 1, 1, transposed,
                                       builder.typeNamed(storedAs(storage, type))));
  };
  Matrices a = withPrologue(plain(false, p.transA, p.aStorage, p.aType), p.prologueA);
  Matrices b = p.int4GroupSize ? int4Weights()
               : p.mxfp4       ? mxfp4Weights()
                               : plain(true, p.transB, p.bStorage, p.bType);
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
  if (groupSizes)
    gemm.getGroupSizesMutable().assign(groupSizes);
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
  StringRef aStored = storedAs(p.aStorage, p.aType), bStored = storedAs(p.bStorage, p.bType);
  Matrices a =
      withPrologue(convertTo(p.aType, input(p.g, p.m, p.k, p.transA, aStored)), p.prologueA);
  Matrices b =
      withPrologue(convertTo(p.bType, input(p.g, p.k, p.n, p.transB, bStored)), p.prologueB);
  Matrices c =
      withPrologue(convertTo(p.bType, input(p.g, p.n, p.gemmO, p.transC, bStored)), p.prologueC);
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
