// Fits the planner's weights to the table of samples, or judges those that it was built with.

#include "Descent.h"
#include "Losses.h"

#include "lib/Compiler/Planner/Cost.h"
#include "rocmlir/Compiler/Compiler.h"
#include "rocmlir/Support/Files.h"
#include "rocmlir/Support/Flags.h"
#include "rocmlir/Support/Try.h"

using namespace rocmlir;
using llvm::ArrayRef;
using llvm::formatv;

namespace {

constexpr const char *overview =
    R"(Prints how much time the planner's defaults lose against the fastest samples.

  fit-planner benchmarks/planner/samples.tsv -o lib/Compiler/Planner/FittedWeights.h

)";

// In the order of their structs.
const Field<RegisterWeights> registerFields[] = {
    {"spare", &RegisterWeights::spare},
    {"perSum", &RegisterWeights::perSum},
    {"perMaskedScore", &RegisterWeights::perMaskedScore, 0.3},
    {"perOperand", &RegisterWeights::perOperand},
    {"narrowAtom", &RegisterWeights::narrowAtom, 10},
    {"oddThreads", &RegisterWeights::oddThreads, 10},
    {"perTransposed", &RegisterWeights::perTransposed, 0.5},
    {"perOddTransposed", &RegisterWeights::perOddTransposed, 2},
    {"perDequantized", &RegisterWeights::perDequantized, 2},
    {"perScale", &RegisterWeights::perScale, 2},
    {"asyncSpare", &RegisterWeights::asyncSpare, 10},
    {"perAsyncScore", &RegisterWeights::perAsyncScore},
    {"perAsyncLoad", &RegisterWeights::perAsyncLoad},
    {"perAsyncSum", &RegisterWeights::perAsyncSum},
    {"perShortSum", &RegisterWeights::perShortSum, 1},
};
static_assert(std::size(registerFields) * sizeof(double) == sizeof(RegisterWeights));

const Field<CostWeights> costFields[] = {
    {"sharpness", &CostWeights::sharpness},
    {"partialLinePower", &CostWeights::partialLinePower},
    {"narrowPanelPower", &CostWeights::narrowPanelPower},
    {"loadInstructions", &CostWeights::loadInstructions},
    {"splitKeysBarriers", &CostWeights::splitKeysBarriers},
    {"issueShare", &CostWeights::issueShare, 0.5},
    {"exposedQuartered", &CostWeights::exposedQuartered},
    {"siblingShare", &CostWeights::siblingShare, 0.3},
    {"ldsExposedOverlapped", &CostWeights::ldsExposedOverlapped},
    {"ldsExposedSingleBuffer", &CostWeights::ldsExposedSingleBuffer},
    {"ldsScale", &CostWeights::ldsScale},
    {"barrierCycles", &CostWeights::barrierCycles},
    {"serialReadCycles", &CostWeights::serialReadCycles},
    {"directWindow", &CostWeights::directWindow},
    {"missLatency", &CostWeights::missLatency, 0.5},
    {"missSlowdown", &CostWeights::missSlowdown, 0.3},
    {"memoryScale", &CostWeights::memoryScale, 1},
    {"powerScale", &CostWeights::powerScale},
    {"partlyDirectScale", &CostWeights::partlyDirectScale},
    {"wideAtomScale", &CostWeights::wideAtomScale},
    {"directScale", &CostWeights::directScale},
    {"serialScale", &CostWeights::serialScale},
    {"startCycles", &CostWeights::startCycles},
    {"startLatencies", &CostWeights::startLatencies},
    {"sumCycles", &CostWeights::sumCycles},
    {"storeCost", &CostWeights::storeCost},
    {"fusedOpCycles", &CostWeights::fusedOpCycles, 1},
    {"loadedLineCycles", &CostWeights::loadedLineCycles, 3},
    {"loadedMatrixCycles", &CostWeights::loadedMatrixCycles, 10},
    {"mergeCycles", &CostWeights::mergeCycles},
    {"mergeBytesScale", &CostWeights::mergeBytesScale},
    {"attentionEndsScale", &CostWeights::attentionEndsScale},
    {"loneWaveLoss", &CostWeights::loneWaveLoss, 0.3},
    {"causalHeadStart", &CostWeights::causalHeadStart},
    {"diagonalCost", &CostWeights::diagonalCost, 0.5},
    {"causalPrefetchCost", &CostWeights::causalPrefetchCost, 0.05},
    {"registerDoubt", &CostWeights::registerDoubt, 0.1},
    {"pressedRegisters", &CostWeights::pressedRegisters},
    {"spillMargin", &CostWeights::spillMargin, 12},
    {"spillCost", &CostWeights::spillCost, 0.1},
    {"copierSharpness", &CostWeights::copierSharpness},
    {"boxLinePower", &CostWeights::boxLinePower},
    {"copierLdsScale", &CostWeights::copierLdsScale},
    {"copierTrafficScale", &CostWeights::copierTrafficScale},
    {"copierVectorScale", &CostWeights::copierVectorScale},
    {"copierStepCycles", &CostWeights::copierStepCycles},
    {"boxLineCycles", &CostWeights::boxLineCycles},
    {"refillScale", &CostWeights::refillScale},
    {"copierStartCycles", &CostWeights::copierStartCycles},
    {"nextTileCycles", &CostWeights::nextTileCycles},
    {"sentSumCycles", &CostWeights::sentSumCycles},
    {"sendCost", &CostWeights::sendCost},
    {"epilogueOpCycles", &CostWeights::epilogueOpCycles},
    {"endsHidden", &CostWeights::endsHidden},
    {"lateQueriesCycles", &CostWeights::lateQueriesCycles},
    {"sharingPower", &CostWeights::sharingPower},
    {"byteCycles", &CostWeights::byteCycles},
    {"sharedByteCycles", &CostWeights::sharedByteCycles},
    {"clusterStartCycles", &CostWeights::clusterStartCycles},
    {"clusterStepCost", &CostWeights::clusterStepCost},
    {"clusterTrafficScale", &CostWeights::clusterTrafficScale},
    {"copierScale", &CostWeights::copierScale},
};
static_assert(std::size(costFields) * sizeof(double) == sizeof(CostWeights));

struct Problems {
  std::vector<SampledProblem> fitted, heldOut;

  void estimateRegisters(const RegisterWeights &weights) {
    for (SampledProblem &sampled : llvm::concat<SampledProblem>(fitted, heldOut))
      for (Sample &sample : sampled.samples)
        sample.estimatedRegisters =
            rocmlir::estimateRegisters(*sample.problem, sample.plan, weights);
  }
};

/// A weight is left at its reasoned value if the fit without it serves the held-out problems as
/// well.
template <typename Weights>
Weights fit(ArrayRef<Field<Weights>> all, Loss<Weights> loss, const Problems &problems,
            uint32_t seed) {
  auto judge = [&](const Weights &weights) {
    double sum = 0;
    for (const SampledProblem &problem : problems.heldOut)
      sum += loss(problem, weights);
    return sum;
  };
  auto fitOnly = [&](ArrayRef<Field<Weights>> fields) {
    Weights weights;
    for (const Field<Weights> &field : fields)
      weights.*field.member = field.centre();
    weights = descend<Weights>(weights, fields, loss, problems.fitted, seed);
    for (const Field<Weights> &field : fields)
      weights.*field.member = std::stod(llvm::formatv("{:e2}", weights.*field.member).str());
    return weights;
  };
  std::vector<Field<Weights>> kept = all.vec();
  Weights best = fitOnly(kept);
  for (const Field<Weights> &field : all) {
    // Only a weight that is not missed at once is worth another descent.
    Weights without = best;
    without.*field.member = field.reasoned();
    if (judge(without) > judge(best))
      continue;
    std::vector<Field<Weights>> fewer = kept;
    std::erase_if(fewer, [&](const Field<Weights> &other) { return other.member == field.member; });
    without = fitOnly(fewer);
    if (judge(without) > judge(best))
      continue;
    llvm::errs() << "dropped " << field.name << ", which does not help\n";
    kept = fewer;
    best = without;
  }
  return best;
}

template <typename Weights>
std::string spell(ArrayRef<Field<Weights>> fields, const Weights &weights) {
  std::string text;
  for (const Field<Weights> &field : fields)
    if (weights.*field.member != field.reasoned())
      text += fail("        .", field.name, " = ", weights.*field.member, ",\n").message;
  return text.empty() ? "    {},\n" : "    {\n" + text + "    },\n";
}

/// Returns the largest of the chips' means.
double report(llvm::StringRef role, const std::map<llvm::StringRef, std::vector<double>> &byChip) {
  double worst = 1;
  for (const auto &[chip, logarithms] : byChip) {
    double mean = std::exp(llvm::sum_of(logarithms) / double(logarithms.size()));
    llvm::outs() << formatv("{,-9} {}: {,3} problems, mean slowdown {:F3}, largest {:F3}\n", role,
                            chip, logarithms.size(), mean,
                            std::exp(*llvm::max_element(logarithms)));
    worst = std::max(worst, mean);
  }
  return worst;
}

struct Family {
  Vendor vendor;
  Recipe recipe;
  llvm::StringRef name;
  FittedWeights weights = getFittedWeights(vendor, recipe);
};

struct Slowdowns {
  /// Logarithms, by chip.
  std::map<llvm::StringRef, std::vector<double>> fitted, heldOut;
};

/// Fits `family` anew if asked to, and adds what its weights lose.
Status judge(Family &family, ArrayRef<SampledProblem> all, std::optional<uint32_t> seed,
             Slowdowns &slowdowns) {
  Problems problems;
  for (const SampledProblem &problem : all)
    if (problem.problem.recipe == family.recipe && problem.problem.chip->vendor == family.vendor)
      (problem.isHeldOut ? problems.heldOut : problems.fitted).push_back(problem);
  if (problems.fitted.empty() && problems.heldOut.empty())
    return ok();
  if (problems.fitted.empty() || problems.heldOut.empty())
    return fail("the table needs both fitted and held-out problems for ", family.name.str());
  // The cost depends on the registers, so those come first.
  if (seed)
    family.weights.registers = fit<RegisterWeights>(registerFields, registerLoss, problems, *seed);
  problems.estimateRegisters(family.weights.registers);
  if (seed)
    family.weights.costs = fit<CostWeights>(costFields, costLoss, problems, *seed);
  for (const SampledProblem &each : llvm::concat<SampledProblem>(problems.fitted, problems.heldOut))
    (each.isHeldOut ? slowdowns.heldOut : slowdowns.fitted)[each.problem.chip->name].push_back(
        std::log(findSlowdown(each, family.weights.costs)));
  return ok();
}

Status run(const std::vector<std::string> &words) {
  std::string header;
  std::optional<double> limit;
  uint32_t seed = 1;
  std::vector<std::string> chips;
  bool showsHelp = false;
  FlagSet flags;
  flags.add("o", header, "FILE", "Fit anew, and write the weights as a header");
  flags.add("arch", chips, "Only these chips; the weights of another vendor stay as they are");
  flags.addCount("seed", seed, 0, "Of the fit (1)");
  flags.add("limit", limit, "Fail if a chip's mean slowdown on held-out problems is above this");
  flags.add("help h", showsHelp, "Print this");
  Result<std::vector<std::string>> paths = flags.parse(words);
  ROCMLIR_TRY(paths);
  if (showsHelp) {
    llvm::outs() << overview << flags.help();
    return ok();
  }
  if (paths->size() != 1)
    return fail("name one table of samples; try --help");

  mlir::DialectRegistry registry;
  registerCompilerDialects(registry);
  mlir::MLIRContext context(registry, mlir::MLIRContext::Threading::DISABLED);
  context.loadAllAvailableDialects();
  Result<std::vector<SampledProblem>> all = readSamples(context, paths->front());
  ROCMLIR_TRY(all);
  std::erase_if(*all, [&](const SampledProblem &each) {
    return !chips.empty() && !llvm::is_contained(chips, each.problem.chip->name);
  });
  if (all->empty())
    return fail("the table has no samples", chips.empty() ? "" : " of those chips");
  Family families[] = {{Vendor::AMD, Recipe::Gemm, "amdGemmWeights"},
                       {Vendor::AMD, Recipe::Attention, "amdAttentionWeights"},
                       {Vendor::NVIDIA, Recipe::Gemm, "nvidiaGemmWeights"},
                       {Vendor::NVIDIA, Recipe::Attention, "nvidiaAttentionWeights"}};
  Slowdowns slowdowns;
  std::string text = "// Written by benchmarks/planner; docs/planner.md says how.\n\n#pragma "
                     "once\n\n#include \"Weights.h\"\n\nnamespace rocmlir {\n\n";
  for (Family &family : families) {
    ROCMLIR_TRY(
        judge(family, *all, header.empty() ? std::nullopt : std::optional(seed), slowdowns));
    text += "constexpr FittedWeights " + family.name.str() + "{\n" +
            spell<RegisterWeights>(registerFields, family.weights.registers) +
            spell<CostWeights>(costFields, family.weights.costs) + "};\n\n";
  }
  report("fitted", slowdowns.fitted);
  if (double worst = report("held-out", slowdowns.heldOut); limit && worst > *limit)
    return fail("a chip loses more than the limit of ", *limit, " on the held-out problems");
  return header.empty() ? ok() : writeFile(header, text + "} // namespace rocmlir\n");
}

} // namespace

int main(int argc, char **argv) {
  Status status = run({argv + 1, argv + argc});
  if (!status)
    llvm::errs() << "error: " << status.message() << "\n";
  return status ? 0 : 1;
}
