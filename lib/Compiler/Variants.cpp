#include "rocmlir/Compiler/Variants.h"

#include "Passes.h"
#include "PlanCover.h"

#include "mlir/Rock/KernelAttrs.h"

#include "mlir/Pass/PassManager.h"

#include <numeric>

using namespace mlir;
using namespace rocmlir;

namespace {

using Values = std::vector<int64_t>;

/// The least multiples that make every access as wide as any would.
FailureOr<Values> findUsefulMultiples(ModuleOp module, const KernelProblem &problem) {
  auto getWidths = [&](const Values &multiples) -> FailureOr<Values> {
    OwningOpRef<ModuleOp> copy = module.clone();
    FailureOr<Description> aligned;
    if (failed(applyVariant(*copy, {listOfSizes(problem.sizes, &rock::Size::likely), multiples})) ||
        failed(aligned = describe(*copy)))
      return failure();
    const KernelProblem &seen = aligned->problem;
    return Values{seen.a.vector, seen.b.vector, seen.values.vector, seen.output.vector,
                  seen.scoreVector};
  };
  Values plain = listOfSizes(problem.sizes, &rock::Size::multiple), multiples = plain;
  auto isFull = [](const MatrixTraits &matrix) {
    return matrix.runLimit == MatrixTraits::RunLimit::None;
  };
  if (isFull(problem.a) && isFull(problem.b) && isFull(problem.values) && isFull(problem.output) &&
      !problem.scoreVector)
    return plain;
  constexpr int64_t widestRun = 32;
  const std::optional<rock::Packing> &packing = problem.sizes.packing;
  for (auto [index, size] : llvm::enumerate(problem.sizes.list)) {
    auto number = int(index);
    bool isPacked = packing && (number == packing->sequences || number == packing->tokens ||
                                number == packing->length);
    if (int64_t wide = std::lcm(size.multiple, widestRun * size.unit);
        !isPacked && wide <= size.most)
      multiples[index] = wide;
  }
  FailureOr<Values> widest = getWidths(multiples);
  if (failed(widest))
    return failure();
  auto keepsWidths = [&](Values fewer, size_t index, int64_t multiple) {
    fewer[index] = multiple;
    return getWidths(fewer).value_or(Values()) == *widest;
  };
  for (auto [index, multiple] : llvm::enumerate(multiples)) {
    if (multiple != plain[index] && keepsWidths(multiples, index, plain[index]))
      multiple = plain[index];
    while (multiple % (2 * plain[index]) == 0 && keepsWidths(multiples, index, multiple / 2))
      multiple /= 2;
  }
  return multiples;
}

/// Whether a kernel of rows can run the epilogue of each variant that is split.
bool canMerge(ModuleOp module, const Variants &variants) {
  ScopedDiagnosticHandler silence(module.getContext(), [](Diagnostic &) { return success(); });
  return llvm::all_of(variants.variants, [&](const Variants::Variant &variant) {
    if (variant.parts == 1)
      return true;
    OwningOpRef<ModuleOp> copy = module.clone();
    return succeeded(applyVariant(*copy, variant)) && succeeded(describe(*copy));
  });
}

} // namespace

FailureOr<Variants> rocmlir::chooseVariants(ModuleOp source, size_t mostPlans,
                                            const CompileOptions &options) {
  OwningOpRef<ModuleOp> targeted = source.clone();
  ModuleOp module = *targeted;
  PassManager attach(module.getContext());
  attach.addPass(createAttachOptionsPass(options));
  if (failed(attach.run(module)))
    return failure();
  FailureOr<Description> description = describe(module);
  if (succeeded(description) && description->problem.sizes.empty()) {
    Variants split{
        {{.parts = description->parts.choose(description->problem).value_or(Split()).parts}}};
    return canMerge(module, split) ? split : Variants{{{}}};
  }
  FailureOr<Values> multiples =
      failed(description) ? FailureOr<Values>() : findUsefulMultiples(module, description->problem);
  if (failed(multiples))
    return failure();
  const rock::Sizes &sizes = description->problem.sizes;
  Variants::Variant plain{listOfSizes(sizes, &rock::Size::likely),
                          listOfSizes(sizes, &rock::Size::multiple)};
  Variants::Variant aligned{plain.likely, *multiples};
  Variants result;
  if (mostPlans > 1 || description->parts.mayChoose()) {
    OwningOpRef<ModuleOp> copy = module.clone();
    FailureOr<Description> best;
    if (failed(applyVariant(*copy, aligned)) || failed(best = describe(*copy)))
      return failure();
    result = coverSizes(*best, mostPlans, /*maySplit=*/true);
    if (!canMerge(module, result))
      result = coverSizes(*best, mostPlans, /*maySplit=*/false);
  }
  if (result.variants.empty()) {
    result = {{aligned}, {{{}, 0}}};
    for (int64_t multiple : aligned.multiples)
      result.rules[0].limits.push_back({.multiple = multiple});
  }
  if (aligned.multiples != plain.multiples) {
    result.variants.insert(result.variants.begin(), plain);
    for (Variants::Rule &rule : result.rules)
      ++rule.variant;
  }
  while (!result.rules.empty() && result.rules.back().variant == 0)
    result.rules.pop_back();
  return result;
}

LogicalResult rocmlir::applyVariant(ModuleOp module, const Variants::Variant &variant) {
  for (func::FuncOp kernel : rock::findKernels(module)) {
    FailureOr<rock::Sizes> sizes = rock::Sizes::read(kernel);
    if (failed(sizes))
      return failure();
    if (variant.parts > 1)
      kernel->setAttr(rock::partsAttrName, Builder(kernel).getI64IntegerAttr(variant.parts));
    if (sizes->empty())
      continue;
    for (auto [size, likely, multiple] :
         llvm::zip_equal(sizes->list, variant.likely, variant.multiples)) {
      size.multiple = multiple;
      size.likely =
          std::min<int64_t>(llvm::alignTo(likely, multiple), size.most / multiple * multiple);
      size.least = std::min(size.least, size.likely);
    }
    for (auto [size, least] : llvm::zip(sizes->list, variant.least)) {
      size.least = least;
      size.likely = std::max<int64_t>(size.likely, llvm::alignTo(least, size.multiple));
    }
    sizes->write(kernel);
  }
  return success();
}
