#include "Samples.h"

#include "lib/Compiler/Common/Steps.h"
#include "mlir/Rock/KernelAttrs.h"
#include "rocmlir/Compiler/FirstError.h"
#include "rocmlir/Frontend/Problem.h"
#include "rocmlir/Support/Files.h"
#include "rocmlir/Support/Try.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace rocmlir;

static Result<SampledProblem> describe(MLIRContext &context, StringRef flags, bool isHeldOut) {
  Result<Problem> asked = parseProblem(flags);
  ROCMLIR_TRY(asked);
  Result<OwningOpRef<ModuleOp>> module = generateProblem(context, *asked);
  ROCMLIR_TRY(module);
  func::FuncOp kernel = rock::findKernels(**module).front();
  FirstError error(&context);
  FailureOr<KernelProblem> problem;
  if (succeeded(normalize(kernel)))
    problem = describeProblem(kernel);
  if (failed(problem))
    return error.failure();
  return SampledProblem{flags.str(), isHeldOut, *problem, PartsPlanner(kernel, *problem),
                        {},          INFINITY};
}

static Status addRow(MLIRContext &context, std::vector<SampledProblem> &problems,
                     ArrayRef<StringRef> cells) {
  if (cells.size() == 3 && llvm::is_contained({"fitted", "held-out"}, cells[0])) {
    Result<SampledProblem> problem = describe(context, cells[2], cells[0] == "held-out");
    ROCMLIR_TRY(problem);
    problems.push_back(std::move(*problem));
    return ok();
  }
  Sample sample;
  int64_t spills = 0, parts = 0;
  if (problems.empty() || cells.size() != 5 || cells[0].getAsInteger(10, parts) || parts < 1 ||
      parts > mostParts || cells[2].getAsDouble(sample.nanoseconds) || !(sample.nanoseconds > 0) ||
      cells[3].getAsInteger(10, sample.registers) || cells[4].getAsInteger(10, spills))
    return fail("it is neither a problem nor one of its samples");
  SampledProblem &last = problems.back();
  sample.parts = parts;
  sample.problem = !last.samples.empty() && last.samples.back().parts == parts
                       ? last.samples.back().problem
                       : std::make_shared<KernelProblem>(last.parts.cut(last.problem, parts));
  Result<PerfConfig> config = parsePerfConfig(cells[1], last.problem.chip->waveSize);
  Result<Plan> plan = config ? makePlan(*sample.problem, *config) : config.failure();
  if (!plan)
    return fail(plan.message(), "; renew the samples");
  if (config->splitK > 1)
    return ok();
  sample.plan = *plan;
  sample.registers += spills;
  // Only ptxas knows of its spills, so such a plan is kept and takes the time that it takes.
  sample.spills = spills > 0 && last.problem.chip->vendor == Vendor::AMD;
  last.samples.push_back(sample);
  last.best = std::min(last.best, sample.nanoseconds);
  return ok();
}

Result<std::vector<SampledProblem>> rocmlir::readSamples(MLIRContext &context,
                                                         const std::string &path) {
  Result<std::string> text = readTextFile(path);
  ROCMLIR_TRY(text);
  std::vector<SampledProblem> problems;
  SmallVector<StringRef> lines;
  StringRef(*text).split(lines, '\n');
  for (auto [number, line] : llvm::enumerate(lines))
    if (!line.empty() && !line.starts_with("#"))
      if (Status status = addRow(context, problems, llvm::to_vector(llvm::split(line, '\t')));
          !status)
        return fail(path, ":", number + 1, ": ", status.message());
  std::erase_if(problems, [](const SampledProblem &problem) { return problem.samples.empty(); });
  return problems;
}
