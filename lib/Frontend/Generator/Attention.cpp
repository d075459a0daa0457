// The attention kernel. Pages, index lists and a shared cache are views around one rock.attention.

#include "Generator.h"

#include "mlir/Rock/GraphOps.h"
#include "mlir/Rock/TransformBuilder.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace rocmlir;

/// A new argument seen as (batch * heads) x keys x width.
Matrices Generator::keyRows(int64_t width, bool transposed, StringRef type) {
  const Problem &p = problem;
  Location loc = builder.getLoc();
  int64_t heads = p.numHeadsKV, batch = p.g * heads;
  auto asStored = [&](Value rows) {
    return Matrices{builder.transposeIf(transposed, rows), transposed};
  };
  if (p.gatherFrom) {
    Value all = logical(input(p.sharedPool ? heads : batch, p.gatherFrom, width, transposed, type));
    if (p.sharedPool)
      all = builder.reshape(builder.broadcast(all, {p.g, heads, p.gatherFrom, width}),
                            {batch, p.gatherFrom, width});
    // An entry that names no key reads a row of zeros: a zero weight would not cancel a NaN.
    all = rock::padView(builder, loc, all, {0, 0, 0}, {0, 1, 0});
    Value lists = builder.repeat(builder.reshape(keyIndices, {p.g, p.seqLenK, 1}), 0, heads);
    return asStored(rock::GatherOp::create(builder, all,
                                           builder.broadcast(lists, {batch, p.seqLenK, width}), 1));
  }
  if (!p.pageSize)
    return input(batch, p.seqLenK, width, transposed, type);

  int64_t entries = getShape(keyIndices)[0], pagesEach = entries / p.g;
  // The pool keeps its size whatever the run-time sizes are.
  int64_t pages = likely.g * llvm::divideCeilSigned(likely.seqLenK, p.pageSize);
  Value rows = builder.reshape(logical(input(pages * heads, p.pageSize, width, transposed, type)),
                               {pages, heads, p.pageSize, width});
  Value table = builder.broadcast(builder.reshape(keyIndices, {entries, 1, 1, 1}),
                                  {entries, heads, p.pageSize, width});
  rows = rock::GatherOp::create(builder, rows, table, 0);
  rows = builder.reshape(rows, {p.g, pagesEach, heads, p.pageSize, width});
  rows = rock::transposeView(builder, loc, rows, {0, 2, 1, 3, 4});
  rows = builder.reshape(rows, {batch, pagesEach * p.pageSize, width});
  return asStored(rock::sliceView(builder, loc, rows, {0, 0, 0}, {batch, p.seqLenK, width}));
}

/// Comes last in the region, since a later step might bring a hidden key back.
Value Generator::hideMissingKeys(Value scores, rock::AttentionOp attention) {
  const Problem &p = problem;
  attention.getOtherInsMutable().append(keyIndices);
  Value lists = builder.getInsertionBlock()->addArgument(keyIndices.getType(), builder.getLoc());
  lists = builder.repeat(builder.reshape(lists, {p.g, 1, p.seqLenK}), 0, p.numHeadsQ);
  Value inputs[] = {scores, builder.broadcast(lists, getShape(scores))};
  Type f32 = builder.getF32Type();
  return builder.mapToNew(inputs, f32, [&](ValueRange x) -> Value {
    Value isKey = arith::CmpIOp::create(builder, arith::CmpIPredicate::ult, x[1],
                                        builder.constant(x[1].getType(), p.gatherFrom));
    return arith::SelectOp::create(builder, isKey, builder.convert(x[0], f32),
                                   builder.constant(f32, -INFINITY));
  });
}

Value Generator::buildScores(Value scores, OperandMaker makeOperand) {
  regionSection = Section::Inputs;
  if (isa<IntegerType>(getElementType(scores))) {
    Type f16 = builder.getF16Type();
    auto scalar = [&](Type type) {
      return builder.broadcast(makeOperand(1, type), getShape(scores));
    };
    Value inputs[] = {scores, scalar(builder.getI8Type()), scalar(f16)};
    scores = builder.mapToNew(inputs, f16, [&](ValueRange x) -> Value {
      Value centred = arith::SubIOp::create(builder, x[0], builder.convert(x[1], x[0].getType()));
      return arith::MulFOp::create(builder, builder.convert(centred, f16), x[2]);
    });
  }
  std::vector<std::string> steps;
  if (problem.attnScale)
    steps.push_back(llvm::formatv("mul:{0:e17}", *problem.attnScale));
  if (problem.withAttnScale)
    steps.emplace_back("gate");
  scores = applySteps(scores, steps, makeOperand);
  if (problem.withAttnBias)
    scores = applySteps(scores, {"residual"}, [&](ArrayRef<int64_t> shape, Type type) {
      SmallVector<int64_t> stored(shape);
      if (problem.transBias)
        std::swap(stored[1], stored[2]);
      return builder.transposeIf(problem.transBias, makeOperand(stored, type));
    });
  regionSection = Section::FusedInputs;
  return applySteps(scores, problem.scores, makeOperand);
}

Operation *Generator::buildAttention() {
  const Problem &p = problem;
  int64_t batch = p.g * p.numHeadsQ;

  // These precede every fused input, and follow the inputs that the region asks for.
  auto perHead = [&](ArrayRef<int64_t> values) {
    return values.empty() ? Value()
                          : builder.repeat(builder.positions(Section::FusedInputs, p.g, values), 0,
                                           p.numHeadsQ);
  };
  Value currentSeqLen = perHead(p.currentSeqLen), prefixOffset = perHead(p.prefixOffset);
  if (p.pageSize || p.gatherFrom) {
    int64_t keysEach = std::max<int64_t>(p.pageSize, 1),
            count = likely.g * llvm::divideCeilSigned(likely.seqLenK, keysEach);
    keyIndices =
        builder.positions(Section::FusedInputs, {p.g, llvm::divideCeilSigned(p.seqLenK, keysEach)},
                          scatteredIndices(count, p.pageSize ? count : p.gatherFrom));
  }
  if (p.gatherFrom)
    keyIndices = builder.mapToNew(keyIndices, builder.getI32Type(), [&](ValueRange x) -> Value {
      return arith::MinUIOp::create(builder, x[0], builder.constant(x[0].getType(), p.gatherFrom));
    });
  Value sinks;
  if (p.sinks)
    sinks = builder.argument(Section::FusedInputs, p.numHeadsQ, builder.getF32Type());

  Matrices q = input(batch, p.seqLenQ, p.headDimQK, p.transQ, storedAs(p.aStorage, p.aType));
  q = withPrologue(convertTo(p.aType, q), p.prologueA);
  Matrices keys = convertTo(
      p.bType, keyRows(p.headDimQK, !p.transK && !p.pageSize, storedAs(p.bStorage, p.bType)));
  Matrices k = withPrologue({keys.stored, !keys.transposed}, p.prologueB);
  StringRef valueType = p.bType == "i8" ? "f16" : StringRef(p.bType);
  Matrices v =
      p.sharedKV
          ? Matrices{rock::sliceView(builder, builder.getLoc(), logical(keys), {0, 0, 0},
                                     {p.g * p.numHeadsKV, p.seqLenK, p.headDimV})}
          : convertTo(valueType, keyRows(p.headDimV, p.transV, storedAs(p.bStorage, valueType)));
  v = withPrologue(v, p.prologueC);

  Value lse;
  if (p.returnLse)
    lse = builder.argument(Section::Lse, {batch * p.splitKV, p.seqLenQ},
                           builder.typeNamed(p.outType));
  Matrices out = destination(batch * p.splitKV, p.seqLenQ, p.headDimV, p.transO);

  auto attention = rock::AttentionOp::create(builder, q.stored, k.stored, v.stored, out.stored,
                                             ValueRange(), currentSeqLen, prefixOffset, lse);
  attention.setQTransposed(q.transposed);
  attention.setKTransposed(k.transposed);
  attention.setVTransposed(v.transposed);
  attention.setOTransposed(out.transposed);
  attention.setCausal(p.causal);
  attention.setNumHeadsQ(p.numHeadsQ);
  attention.setNumHeadsKV(p.numHeadsKV);
  attention.setSplitKV(p.splitKV);
  attention.setSoftmaxType(builder.typeNamed(p.softmaxType));
  if (p.causalWindow)
    attention.setCausalWindow(p.causalWindow);
  if (sinks)
    attention.getSinksMutable().assign(sinks);
  if (p.slidingWindowSize)
    attention.setSlidingWindowSize(p.slidingWindowSize);

  Type scoreType = getElementType(q.stored);
  if (scoreType.getIntOrFloatBitWidth() <= 8)
    scoreType = isa<FloatType>(scoreType) ? Type(builder.getF32Type()) : builder.getI32Type();
  buildRegion(attention.getElementwise(), attention.getOtherInsMutable(),
              MemRefType::get({batch, p.seqLenQ, p.seqLenK}, scoreType),
              [&](Value raw, OperandMaker make) {
                Value scores = buildScores(raw, make);
                return p.gatherFrom ? hideMissingKeys(scores, attention) : scores;
              });
  finish(out.stored, p.transO);
  return attention;
}
