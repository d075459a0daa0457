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

static Result<KernelProblem> describe(MLIRContext &context, StringRef flags) {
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
  return *problem;
}

static Status addRow(MLIRContext &context, std::vector<SampledProblem> &problems,
                     ArrayRef<StringRef> cells) {
  if (cells.size() == 3 && llvm::is_contained({"fitted", "favoured", "held-out"}, cells[0])) {
    Result<KernelProblem> problem = describe(context, cells[2]);
    ROCMLIR_TRY(problem);
    problems.push_back(
        {cells[2].str(), cells[0] == "held-out", cells[0] == "favoured", *problem, {}, INFINITY});
    return ok();
  }
  Sample sample;
  int64_t spills = 0;
  if (problems.empty() || cells.size() != 4 || cells[1].getAsDouble(sample.nanoseconds) ||
      !(sample.nanoseconds > 0) || cells[2].getAsInteger(10, sample.registers) ||
      cells[3].getAsInteger(10, spills))
    return fail("it is neither a problem nor one of its samples");
  SampledProblem &last = problems.back();
  Result<PerfConfig> config = parsePerfConfig(cells[0], last.problem.chip->waveSize);
  Result<Plan> plan = config ? makePlan(last.problem, *config) : config.failure();
  if (!plan)
    return fail(plan.message(), "; renew the samples");
  if (config->splitK > 1)
    return ok();
  last.samples.push_back({*plan, sample.nanoseconds, sample.registers + spills, spills > 0});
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
