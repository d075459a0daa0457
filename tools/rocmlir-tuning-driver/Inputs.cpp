#include "Inputs.h"

#include "rocmlir/Core/PerfConfig.h"
#include "rocmlir/Driver/Database.h"
#include "rocmlir/Frontend/Bufferize.h"
#include "rocmlir/Frontend/MigraphxToRock.h"
#include "rocmlir/Frontend/Problem.h"
#include "rocmlir/Support/Text.h"
#include "rocmlir/Support/Try.h"

using namespace mlir;
using namespace rocmlir;

FailureOr<Modules> rocmlir::readKernelFile(ModuleReader &reader, const std::string &path,
                                           const TargetFlags &target) {
  OwningOpRef<ModuleOp> module = reader.read(path);
  if (!module)
    return failure();
  if (Status supplied = supplyTarget(*module, target); !supplied)
    return reportError(supplied.message()), failure();
  PassManager frontend(module->getContext());
  buildMigraphxPipeline(frontend, FunctionKind::Kernel);
  if (failed(bufferize(*module)) || failed(frontend.run(*module)))
    return failure();
  Modules modules;
  modules.push_back(std::move(module));
  return modules;
}

static Result<OwningOpRef<ModuleOp>> generate(MLIRContext &context, StringRef line,
                                              const TargetFlags &target) {
  Problem defaults{
      .arch = target.arch, .numCU = target.computeUnits, .numChiplets = target.chiplets};
  std::string flags = line.str();
  if (!line.starts_with("-") && !line.starts_with("conv")) {
    Result<TuningKey> key = TuningKey::parse(line);
    ROCMLIR_TRY(key);
    defaults = {.arch = key->arch, .numCU = key->computeUnits, .numChiplets = key->chiplets};
    flags = key->problem;
  }
  Result<Problem> problem = parseProblem(StringRef(flags), defaults);
  ROCMLIR_TRY(problem);
  if (!problem->perfConfig.empty())
    ROCMLIR_TRY(parsePerfConfig(problem->perfConfig));
  // A key has the window but not the lengths that it ends at.
  if (problem->slidingWindowSize && problem->currentSeqLen.empty())
    problem->currentSeqLen.assign(std::clamp<int64_t>(problem->g, 1, 1 << 22),
                                  problem->seqLenK - 1);
  return generateProblem(context, *problem);
}

FailureOr<Modules> rocmlir::readProblemList(MLIRContext &context, const std::string &path,
                                            const TargetFlags &target) {
  auto refuse = [](const Twine &message) { return reportError(message), failure(); };
  Result<std::vector<ListedProblem>> problems = readProblemLines(path);
  if (!problems)
    return refuse(problems.message());
  Modules modules;
  for (const auto &[place, text] : *problems) {
    Result<OwningOpRef<ModuleOp>> module = generate(context, text, target);
    if (!module)
      return refuse(place + ": " + module.message());
    modules.push_back(std::move(*module));
  }
  // A list may mix chips, but the flags must be of use to some line.
  Status agreement = ok();
  for (const OwningOpRef<ModuleOp> &module : modules)
    if ((agreement = supplyTarget(*module, target)))
      break;
  if (!agreement)
    return refuse(agreement.message());
  return modules;
}
