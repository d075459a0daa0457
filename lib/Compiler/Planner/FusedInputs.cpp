// The inputs of an epilogue or of attention's scores that a copier can bring, such as a bias, a
// residual or a mask.

#include "DescribeSteps.h"

#include "rocmlir/Core/Box.h"

#include <set>

using namespace mlir;
using namespace rocmlir;

/// Their views count the product's rows with variable 1, and its columns with 2.
static std::vector<Read> findReadsAfterProduct(func::FuncOp kernel, const Paths &paths) {
  if (auto attention = dyn_cast<rock::GridwiseAttentionOp>(findProduct(kernel))) {
    Value scores = attention.getScores().front().getTerminator()->getOperand(0);
    return findReads(scores, View::identity(shapeOf(scores)));
  }
  std::vector<Read> reads;
  for (auto output : kernel.getOps<rock::OutputOp>())
    if (Path path = paths.lookup(output.getValue()); path.root && !path.share)
      llvm::append_range(reads, findReads(output.getValue(), path.view));
  return reads;
}

void rocmlir::findFusedInputs(func::FuncOp kernel, const Paths &paths, KernelProblem &problem) {
  if (!problem.wholeSums.empty() ||
      (problem.recipe == Recipe::Gemm && problem.output.contiguousAxis == 0))
    return;
  std::set<std::pair<void *, Expr>> seen;
  for (auto &[input, view] : findReadsAfterProduct(kernel, paths)) {
    int bits = int(input.getType().getElementTypeBitWidth());
    int64_t grain = std::max<int64_t>(problem.chip->boxCopy->grain * 8 / bits, 1);
    bool isMatrix = view.coords[0].uses(1u);
    if (problem.n % grain == 0 &&
        (isMatrix ? findBox(view, 1, 2, grain) : findLine(view, 2, grain)) &&
        seen.emplace(input.getBuffer().getAsOpaquePointer(), view.coords[0]).second)
      problem.fusedInputs.push_back({bits, isMatrix});
  }
}
