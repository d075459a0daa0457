// Times a kernel's perf_configs, stores the winner in a tuning database, or applies one.

#include "Inputs.h"

#include "rocmlir/Compiler/Queries.h"
#include "rocmlir/Core/Target.h"
#include "rocmlir/Driver/ApplyDatabase.h"
#include "rocmlir/Driver/Search.h"
#include "rocmlir/Packaging/Packaging.h"
#include "rocmlir/Support/Try.h"

#include "llvm/Support/FileSystem.h"

#include <chrono>

using namespace mlir;
using namespace rocmlir;
namespace cl = llvm::cl;

namespace {

constexpr const char *overview =
    R"(Times each perf_config of a kernel, on a matching GPU or else by the cycle model, and prints
CONFIG<tab>nanoseconds, or CONFIG<tab>N/A if it does not apply.

  rocmlir-tuning-driver kernel.mlir --tuning-space=quick --database=tuned.tsv
  rocmlir-tuning-driver --problems=list.txt --arch=gfx942 --database=tuned.tsv
  rocmlir-tuning-driver kernel.mlir --apply --database=tuned.tsv | rocmlir-run --verify
)";

/// From the narrowest.
enum Space { Quick, Greedy, Full, Exhaustive };
constexpr StringLiteral spaceNames[] = {"quick", "greedy", "full", "exhaustive"};

cl::OptionCategory category("Options");
const cl::cat ours(category);

cl::opt<std::string> inputPath(cl::Positional, cl::desc("[FILE|-]"), cl::init("-"), ours);
cl::opt<std::string> listPath("problems", cl::value_desc("FILE"), ours,
                              cl::desc("Tunes each line of a problem list instead"));
cl::opt<std::string> arch("arch", cl::desc("The target of input that names none"), ours);
cl::opt<unsigned> computeUnits("num-cu", cl::desc("Likewise its compute units"), ours);
cl::opt<unsigned> chiplets("num-chiplets", cl::desc("Likewise its chiplets"), ours);
cl::opt<Space>
    space("tuning-space", cl::desc("The candidates"), cl::init(Full), ours,
          cl::values(clEnumValN(Quick, "quick", "the few most promising"),
                     clEnumValN(Greedy, "greedy", "the tile first, then the other fields"),
                     clEnumValN(Full, "full", "the most promising few hundred (the default)"),
                     clEnumValN(Exhaustive, "exhaustive", "all")));
cl::list<std::string> chosenConfigs("benchmark-config", cl::value_desc("CONFIG"), ours,
                                    cl::desc("Times only this one; may be repeated"));
cl::opt<std::string> databasePath("database", cl::value_desc("FILE"), ours,
                                  cl::desc("Stores the winners, and resumes an earlier run"));
cl::opt<bool> retune("retune", cl::desc("Also tunes problems that the database has"), ours);
cl::opt<bool> apply("apply", ours,
                    cl::desc("Tunes nothing; prints the input with the database's perf_configs"));
cl::opt<std::string> deviceName("device", cl::value_desc("sim|hip|cuda"), ours,
                                cl::desc("By default a matching GPU, else the simulator"));
cl::opt<int> iterations("num-iterations", cl::desc("Measurements (100)"), cl::init(100), ours);
cl::opt<int> warmup("warmup-iterations", cl::desc("Launches before them (10)"), cl::init(10), ours);
cl::opt<int> trimPercent("trim-percent", cl::init(10), ours,
                         cl::desc("Left out of the mean at each end (10)"));
cl::opt<bool> useMedian("use-median", cl::desc("Instead of the mean"), ours);
cl::opt<int> sleepTime("sleep-us", cl::desc("Between candidates (1000)"), cl::init(1000), ours);
cl::opt<bool> showStats("show-stats", ours,
                        cl::desc("Adds the spread, the model's findings, or the reason for N/A"));
cl::opt<bool> showAll("show-all-measurements", cl::desc("Adds every measurement"), ours);
cl::opt<unsigned> threads("num-compile-threads", cl::desc("0 is one for each core"), ours);
cl::opt<bool> waitForCompiles("wait-for-compiles", cl::desc("Compiles all before timing any"),
                              ours);

Result<TimerOptions> checkFlags() {
  if (iterations < 1 || warmup < 0 || sleepTime < 0)
    return fail("--num-iterations must be positive; --warmup-iterations and --sleep-us may be 0");
  if (trimPercent < 0 || trimPercent >= 50)
    return fail("--trim-percent must be from 0 to 49");
  if (!listPath.empty() && (inputPath.getNumOccurrences() || apply))
    return fail("--problems excludes an input file and --apply");
  if (databasePath == "-" || (databasePath.empty() && (apply || retune)))
    return fail("--database must name a file");
  if (!databasePath.empty() && !chosenConfigs.empty())
    return fail("--benchmark-config finds no winner, so it excludes --database");
  // Scripts give every call the same --tuning-space and --device, so those two may stay.
  for (const cl::Option *flag : std::initializer_list<const cl::Option *>{
           &retune, &iterations, &warmup, &trimPercent, &useMedian, &sleepTime, &showStats,
           &showAll, &threads, &waitForCompiles})
    if (apply && flag->getNumOccurrences())
      return fail("--apply tunes nothing, so it excludes --", flag->ArgStr.str());
  if (!arch.empty())
    ROCMLIR_TRY(parseTarget(arch));
  TimerOptions options{std::nullopt, iterations, warmup, trimPercent, useMedian, sleepTime};
  if (!deviceName.empty()) {
    Result<DeviceKind> kind = parseDeviceKind(deviceName);
    ROCMLIR_TRY(kind);
    options.device = *kind;
  }
  return options;
}

void printTrial(const Trial &trial, size_t done, size_t known) {
  std::string line = trial.perfConfig + "\t";
  line += trial.time ? llvm::formatv("{:F0}", trial.time->nanoseconds).str() : "N/A";
  if (showStats)
    line += "\t" + (trial.time ? trial.time->statistics : trial.time.message());
  if (showAll && trial.time)
    line += llvm::formatv("\t{0:$[,]@[F0]}", llvm::iterator_range(trial.time->measurements));
  bool showsProgress = llvm::errs().is_displayed();
  if (showsProgress)
    llvm::errs() << "\r\033[K";
  llvm::outs() << line << "\n";
  llvm::outs().flush();
  if (showsProgress && done < known)
    llvm::errs() << done << " of " << known << " candidates";
}

/// Other processes may add rows. Each write makes a new and longer file, and only then is it read
/// again.
Result<const TuningDatabase *> readCurrentDatabase() {
  static TuningDatabase database;
  static std::optional<llvm::sys::fs::file_status> seen;
  llvm::sys::fs::file_status now;
  if (!llvm::sys::fs::status(databasePath, now) && seen && equivalent(*seen, now) &&
      seen->getSize() == now.getSize())
    return &database;
  // Adding nothing shows now, and not after hours, that the file cannot be written.
  ROCMLIR_TRY(TuningDatabase::append(databasePath, {}));
  Result<TuningDatabase> read = TuningDatabase::read(databasePath);
  if (!read)
    return read.failure();
  database = std::move(*read);
  seen = exists(now) ? std::optional(now) : std::nullopt;
  return &database;
}

/// A row counts if it comes from a search at least as wide, timed at least as well.
Result<std::optional<TuningRecord>> findEarlierResult(const TuningKey &key,
                                                      const CandidateTimer &timer) {
  Result<const TuningDatabase *> database = readCurrentDatabase();
  ROCMLIR_TRY(database);
  for (const TuningRecord *record : (*database)->find(key))
    if (!retune && record->isMeasured >= timer.measures() &&
        llvm::is_contained(ArrayRef(spaceNames).drop_front(space), record->space))
      return std::optional(*record);
  return std::optional<TuningRecord>();
}

Status tune(ModuleOp module, const TuningKey &key, ArrayRef<std::string> candidates,
            CandidateTimer &timer) {
  llvm::errs() << "timing with " << timer.describe() << "\n";
  auto start = std::chrono::steady_clock::now();
  Search search(module, timer, {threads, waitForCompiles, databasePath, printTrial});
  ROCMLIR_TRY(space == Greedy ? search.runGreedily(candidates) : search.run(candidates));
  const Trial *best = search.getBest(), &first = search.getTrials().front();
  if (!best)
    return fail("no candidate ran: ", first.time.message());

  double nanoseconds = best->time->nanoseconds;
  if (search.countResumed())
    llvm::errs() << "took " << search.countResumed() << " times from an earlier run\n";
  llvm::errs() << llvm::formatv("best: {} at {:F2} us, {}", best->perfConfig, nanoseconds / 1000,
                                timer.measures() ? "measured" : "estimated");
  if (first.time && chosenConfigs.empty())
    llvm::errs() << llvm::formatv("; the default takes {:F3} times as long",
                                  first.time->nanoseconds / nanoseconds);
  llvm::errs() << "\n";
  if (databasePath.empty())
    return ok();
  std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  ROCMLIR_TRY(TuningDatabase::append(
      databasePath, {{key, best->perfConfig, key.flops() / nanoseconds / 1000,
                      spaceNames[space].str(), timer.measures(), elapsed.count()}}));
  search.discardJournal();
  return ok();
}

int tuneModule(ModuleOp module, const TimerOptions &options) {
  FailureOr<std::string> keyText = getTuningKey(module);
  if (failed(keyText))
    return 1;
  Result<TuningKey> key = TuningKey::parse(*keyText);
  if (!key)
    return reportError(key.message());
  Result<std::unique_ptr<CandidateTimer>> timer =
      CandidateTimer::open(key->chip(), key->computeUnits, options);
  if (!timer)
    return reportError(timer.message());
  if (!listPath.empty())
    (llvm::outs() << "# " << *keyText << "\n").flush();
  if (!databasePath.empty()) {
    Result<std::optional<TuningRecord>> earlier = findEarlierResult(*key, **timer);
    if (!earlier)
      return reportError(earlier.message());
    if (*earlier) {
      llvm::errs() << "already tuned: " << (*earlier)->perfConfig << "; --retune tunes it again\n";
      return 0;
    }
  }
  const TuningSpace listed[] = {TuningSpace::Quick, TuningSpace::Exhaustive, TuningSpace::Full,
                                TuningSpace::Exhaustive};
  FailureOr<std::vector<std::string>> candidates =
      chosenConfigs.empty() ? listTuningSpace(module, listed[space])
                            : std::vector<std::string>(chosenConfigs.begin(), chosenConfigs.end());
  if (failed(candidates))
    return 1;
  Status status = tune(module, *key, *candidates, **timer);
  return status ? 0 : reportError(status.message());
}

int applyDatabase(ModuleOp module) {
  Result<TuningDatabase> database = TuningDatabase::read(databasePath);
  if (!database)
    return reportError(database.message());
  FailureOr<int> applied = applyTuningDatabase(module, *database);
  if (failed(applied))
    return 1;
  if (!*applied)
    llvm::errs() << "note: no kernel took a perf_config from '" << databasePath << "'\n";
  module.print(llvm::outs());
  return 0;
}

} // namespace

int main(int argc, char **argv) {
  cl::HideUnrelatedOptions(category);
  parseCommandLine(argc, argv, overview);
  Result<TimerOptions> options = checkFlags();
  if (!options)
    return reportError(options.message());

  DialectRegistry registry;
  registerPackagingDialects(registry);
  MLIRContext context(registry, MLIRContext::Threading::DISABLED);
  ModuleReader reader(context);
  TargetFlags target{arch, computeUnits, chiplets};
  FailureOr<Modules> modules = listPath.empty() ? readKernelFile(reader, inputPath, target)
                                                : readProblemList(context, listPath, target);
  if (failed(modules))
    return 1;
  if (apply)
    return applyDatabase(*modules->front());
  // One problem that fails does not keep the others from being tuned.
  int status = 0;
  for (auto [index, module] : llvm::enumerate(*modules)) {
    if (modules->size() > 1)
      llvm::errs() << "problem " << index + 1 << " of " << modules->size() << "\n";
    status |= tuneModule(*module, *options);
  }
  return status;
}
