// Times a kernel's perf_configs, stores the winner in a tuning database, or applies one.

#include "Inputs.h"

#include "rocmlir/Compiler/Queries.h"
#include "rocmlir/Core/Target.h"
#include "rocmlir/Driver/ApplyDatabase.h"
#include "rocmlir/Driver/Tuner.h"
#include "rocmlir/Packaging/Packaging.h"
#include "rocmlir/Support/Command.h"
#include "rocmlir/Support/Try.h"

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

struct Command {
  cl::OptionCategory category{"Options"};
  const cl::cat ours{category};

  cl::opt<std::string> inputPath{cl::Positional, cl::desc("[FILE|-]"), cl::init("-"), ours};
  cl::opt<std::string> listPath{"problems", cl::value_desc("FILE"), ours,
                                cl::desc("Tunes each line of a problem list instead")};
  cl::opt<std::string> arch{"arch", cl::desc("The target of input that names none"), ours};
  cl::opt<unsigned> computeUnits{"num-cu", cl::desc("The compute units of input that names none"),
                                 ours};
  cl::opt<unsigned> chiplets{"num-chiplets", cl::desc("The chiplets of input that names none"),
                             ours};
  cl::opt<SearchWidth> space{
      "tuning-space", cl::desc("The candidates"), cl::init(SearchWidth::Full), ours,
      cl::values(
          clEnumValN(SearchWidth::Quick, "quick", "the few most promising"),
          clEnumValN(SearchWidth::Greedy, "greedy", "the tile first, then the other fields"),
          clEnumValN(SearchWidth::Full, "full", "the most promising few hundred (the default)"),
          clEnumValN(SearchWidth::Exhaustive, "exhaustive", "all"))};
  cl::list<std::string> chosenConfigs{"benchmark-config", cl::value_desc("CONFIG"), ours,
                                      cl::desc("Times only this one; may be repeated")};
  cl::opt<std::string> databasePath{"database", cl::value_desc("FILE"), ours,
                                    cl::desc("Stores the winners, and resumes an earlier run")};
  cl::opt<bool> retune{"retune", cl::desc("Also tunes problems that the database has"), ours};
  cl::opt<bool> apply{"apply", ours,
                      cl::desc("Tunes nothing; prints the input with the database's perf_configs")};
  cl::opt<std::string> deviceName{"device", cl::value_desc("sim|hip|cuda"), ours,
                                  cl::desc("By default a matching GPU, else the simulator")};
  cl::opt<int> iterations{"num-iterations", cl::desc("Measurements (100)"), cl::init(100), ours};
  cl::opt<int> warmup{"warmup-iterations", cl::desc("Launches before them (10)"), cl::init(10),
                      ours};
  cl::opt<int> trimPercent{"trim-percent", cl::init(10), ours,
                           cl::desc("Left out of the mean at each end (10)")};
  cl::opt<bool> useMedian{"use-median", cl::desc("Instead of the mean"), ours};
  cl::opt<int> sleepTime{"sleep-us", cl::desc("Between candidates (1000)"), cl::init(1000), ours};
  cl::opt<bool> showStats{"show-stats", ours,
                          cl::desc("Adds the spread, the model's findings, or the reason for N/A")};
  cl::opt<bool> showAll{"show-all-measurements", cl::desc("Adds every measurement"), ours};
  cl::opt<unsigned> threads{"num-compile-threads", cl::desc("0 is one for each core"), ours};
  cl::opt<bool> waitForCompiles{"wait-for-compiles", cl::desc("Compiles all before timing any"),
                                ours};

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

  void printTrial(const Trial &trial, size_t done, size_t known) const {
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

  int tuneModule(ModuleOp module, Tuner &tuner) {
    if (FailureOr<std::string> key; !listPath.empty()) {
      if (failed(key = getTuningKey(module)))
        return 1;
      (llvm::outs() << "# " << *key << "\n").flush();
    }
    return failed(tuner.tune(module));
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

  int run(int argc, char **argv) {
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
    Tuner tuner({.width = space,
                 .configs = {chosenConfigs.begin(), chosenConfigs.end()},
                 .database = databasePath,
                 .retunes = retune,
                 .timer = *options,
                 .search = {threads, waitForCompiles, databasePath,
                            std::bind_front(&Command::printTrial, this)},
                 .tell = [](const std::string &line) { llvm::errs() << line << "\n"; }});
    // One problem that fails does not keep the others from being tuned.
    int status = 0;
    for (auto [index, module] : llvm::enumerate(*modules)) {
      if (modules->size() > 1)
        llvm::errs() << "problem " << index + 1 << " of " << modules->size() << "\n";
      status |= tuneModule(*module, tuner);
    }
    return status;
  }
};

} // namespace

ROCMLIR_COMMAND rocmlirTuningDriverMain(int argc, char **argv) { return Command().run(argc, argv); }
