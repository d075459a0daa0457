// Generates, compiles, runs and checks many problems in one process: from lists, or at random.

#include "CaseLists.h"
#include "RandomCases.h"
#include "Workers.h"
#include "rocmlir/Compiler/Queries.h"
#include "rocmlir/Core/Target.h"
#include "rocmlir/Driver/Tool.h"
#include "rocmlir/Execution/Devices.h"
#include "rocmlir/Frontend/Problem.h"
#include "rocmlir/Packaging/Packaging.h"
#include "rocmlir/Reference/HardInputs.h"
#include "rocmlir/Runtime/Executor.h"
#include "rocmlir/Sim/Sim.h"
#include "rocmlir/Support/Command.h"
#include "rocmlir/Support/Files.h"
#include "rocmlir/Support/Try.h"

#include "llvm/Support/FileSystem.h"

#include <random>

using namespace mlir;
using namespace rocmlir;
namespace cl = llvm::cl;

namespace {

const char overview[] = R"(Checks many kernels against the CPU reference.

Each line of a list holds the rocmlir-gen flags of one case; {a|b} gives a case for each
alternative. A failure prints the command that repeats it.

Examples:
  rocmlir-sweep e2e/attention.txt --arch=gfx950
  rocmlir-sweep --random=200 --seed=7 --jobs=2
  rocmlir-sweep --random=500 --arch=sm_90 --write-packages=cases && rocmlir-launch cases
)";

struct Flags {
  cl::OptionCategory category{"Options"};
  const cl::cat listed{category};

  cl::list<std::string> lists{cl::Positional, cl::desc("[list]..."), listed};
  cl::list<std::string> archFlag{"arch", cl::CommaSeparated,
                                 cl::desc("The chips (all that the simulator runs)"), listed};
  cl::opt<unsigned> randomCount{"random", cl::value_desc("N"), cl::desc("Draw N cases"), listed};
  cl::opt<unsigned> seed{"seed", cl::desc("Of the draws and the inputs (1)"), cl::init(1), listed};
  cl::opt<std::string> dataFlag{"data", cl::value_desc("KIND"),
                                cl::desc("Of the inputs, as in rocmlir-run. By default uniform for "
                                         "lists, and any for drawn cases"),
                                listed};
  cl::opt<unsigned> firstNumber{"first", cl::value_desc("N"),
                                cl::desc("Start at random case N of the seed, to resume"), listed};
  cl::opt<std::string> deviceName{"device", cl::value_desc("sim|hip|cuda"), cl::init("sim"),
                                  cl::desc("Where to run; only sim checks for races (sim)"),
                                  listed};
  cl::opt<std::string> packageFolder{"write-packages", cl::value_desc("FOLDER"),
                                     cl::desc("Do not run; save the cases for rocmlir-launch"),
                                     listed};
  cl::opt<bool> skipInapplicable{"skip-inapplicable",
                                 cl::desc("Skip listed cases whose perf_config the chip refuses"),
                                 listed};
  cl::opt<unsigned> jobs{"jobs", cl::desc("Cases at a time (1)"), cl::init(1), listed};
  cl::opt<unsigned> timeout{"timeout", cl::desc("CPU seconds for one case; 0 is no limit (120)"),
                            cl::init(120), listed};
  cl::opt<bool> verbose{"verbose", cl::desc("Also print the cases that pass"), listed};

  std::string getReproducer(const std::string &flags, StringRef data = "uniform") const {
    return "rocmlir-gen " + flags + " | rocmlir-run --verify" +
           (seed == 1 ? "" : " --seed=" + std::to_string(seed)) +
           (data == "uniform" ? "" : " --data=" + data.str());
  }
};

/// Made after the fork, as are devices, since a GPU driver does not survive one.
class Checker {
public:
  explicit Checker(const Flags &given) : given(given) {
    DialectRegistry registry;
    registerPackagingDialects(registry);
    context.appendDialectRegistry(registry);
    context.getDiagEngine().registerHandler([this](Diagnostic &diagnostic) {
      if (diagnostic.getSeverity() == DiagnosticSeverity::Error)
        errors += (errors.empty() ? "" : "; ") + diagnostic.str();
    });
  }

  /// Completes a random problem with the default, a listed or a freely drawn perf_config.
  std::string addPerfConfig(const std::string &problem, CaseDrawer &drawer,
                            const std::function<void(const std::string &)> &trying) {
    int64_t kind = drawer.between(0, 99);
    auto with = [&](const std::string &config) { return problem + " -perf_config " + config; };
    for (int attempt = 0; kind < 50 && attempt < 30; ++attempt) {
      std::string flags = with(drawer.drawPerfConfig());
      trying(flags);
      if (isApplicable(flags))
        return flags;
    }
    trying(problem);
    Result<OwningOpRef<ModuleOp>> module = generate(problem);
    if (kind >= 75 || !module)
      return problem;
    auto space = listTuningSpace(**module, kind % 2 ? TuningSpace::Quick : TuningSpace::Full);
    return failed(space) ? problem : with((*space)[drawer.between(0, space->size() - 1)]);
  }

  /// Tries each kind of data in turn, until one gives a result that can be judged.
  Result<Verdict> check(const std::string &flags, ArrayRef<std::string> dataKinds, int64_t number,
                        const Announce &announce) {
    if (given.skipInapplicable && StringRef(flags).contains("-perf_config") && !isApplicable(flags))
      return Verdict::Skipped;
    errors.clear();
    Result<OwningOpRef<ModuleOp>> module = generate(flags);
    if (!module)
      return module.failure();
    FailureOr<Package> compiled = compileToPackage(**module, {.seed = given.seed});
    if (failed(compiled))
      return fail("does not compile: ", errors);
    std::vector<std::string> sizes = drawSizes(*compiled, number);
    if (!sizes.empty())
      ROCMLIR_TRY(resizeProblem(**module, *compiled, sizes));
    for (const std::string &kind : dataKinds) {
      Package package = *compiled;
      package.description = given.getReproducer(flags, kind);
      for (const std::string &size : sizes)
        package.description += " --dim=" + size;
      announce(package.description);
      ROCMLIR_TRY(drawInputs(package, kind));
      ROCMLIR_TRY(addReferenceResults(**module, package));
      Result<Verdict> verdict = given.packageFolder.empty() ? run(package) : write(package, number);
      if (!verdict || *verdict != Verdict::Unjudged)
        return verdict;
    }
    return Verdict::Unjudged;
  }

private:
  Result<OwningOpRef<ModuleOp>> generate(StringRef flags) {
    Result<Problem> problem = parseProblem(flags);
    if (!problem)
      return problem.failure();
    return generateProblem(context, *problem);
  }

  /// From the least to twice the likely one, and often one that wide accesses suit.
  std::vector<std::string> drawSizes(const Package &package, int64_t number) const {
    std::mt19937_64 random(given.seed * 1000003 + number);
    std::vector<std::string> bindings;
    bool isAligned = random() % 3 == 0;
    for (const PackageScalar &scalar : package.scalars) {
      int64_t step = std::lcm(scalar.limits->multiple, isAligned && *scalar.value > 8 ? 16 : 1);
      int64_t steps =
          1 + random() %
                  llvm::divideCeil(std::min<int64_t>(2 * *scalar.value, scalar.limits->most), step);
      bindings.push_back(scalar.name + "=" + std::to_string(steps * step));
    }
    return bindings;
  }

  bool isApplicable(const std::string &flags) {
    Result<OwningOpRef<ModuleOp>> module = generate(flags);
    PassManager passes(&context);
    buildApplicabilityPipeline(passes, {});
    return module && succeeded(passes.run(**module));
  }

  Result<Verdict> run(const Package &package) const {
    auto device = given.deviceName == "sim"
                      ? openSimulator(package.chip(), 1, false)
                      : openDevice(package.chip(), *parseDeviceKind(given.deviceName));
    if (!device)
      return device.failure();
    Result<Executor> executor = Executor::create(**device, package);
    if (!executor)
      return executor.failure();
    ROCMLIR_TRY(executor->run());
    Result<std::vector<OutputCheck>> checks = executor->check();
    if (!checks)
      return checks.failure();
    Status status = summarizeFailures(package, *checks);
    if (llvm::any_of(*checks, [](const OutputCheck &check) { return check.comparison.wrong; }))
      return status.failure();
    return status ? Verdict::Passed : Verdict::Unjudged;
  }

  /// A package that even the expected values would not pass is of no use.
  Result<Verdict> write(const Package &package, int64_t number) const {
    for (const PackageBuffer &buffer : package.buffers)
      if (const std::optional<Expectation> &expected = buffer.expected)
        if (!compare(buffer.type(),
                     buffer.type().decodeAll(expected->data, countElements(buffer.shape)),
                     *expected)
                 .isJudged())
          return Verdict::Unjudged;
    ROCMLIR_TRY(writePackage(
        llvm::formatv("{0}/{1,0+6}.rpk", given.packageFolder.getValue(), number), package));
    return Verdict::Passed;
  }

  const Flags &given;
  MLIRContext context{MLIRContext::Threading::DISABLED};
  std::string errors;
};

struct Sweep : Flags {
  Verdict runCase(int64_t index, const Announce &announce, const std::vector<std::string> &archs,
                  const std::vector<std::string> &listedCases) {
    static Checker checker(*this);
    std::string flags, reproducer;
    Announce note = [&](const std::string &text) { announce(reproducer = text); };
    auto trying = [&](const std::string &tried) { note(getReproducer(tried)); };
    std::vector<std::string> dataKinds{"uniform"};
    bool isListed = index < std::ssize(listedCases);
    if (isListed) {
      flags = listedCases[index];
    } else {
      int64_t number = index - listedCases.size() + firstNumber;
      CaseDrawer drawer(seed, number);
      flags =
          checker.addPerfConfig(drawer.drawProblem(archs[number % archs.size()]), drawer, trying);
      dataKinds = drawer.drawDataKinds();
    }
    if (!dataFlag.empty())
      dataKinds = {dataFlag};
    trying(flags);
    Result<Verdict> verdict = checker.check(flags, dataKinds, index + firstNumber, note);
    // Whoever lists a case relies on its being checked.
    if (verdict && *verdict == Verdict::Unjudged && isListed && dataFlag.empty())
      verdict = fail("its result is too sensitive to rounding to be judged");
    if (!verdict) {
      printFailure(reproducer, verdict.message());
      return Verdict::Failed;
    }
    const char *const words[] = {"passed: ", "not judged: ", "skipped: "};
    if (verbose)
      (void)writeFile("-", words[int(*verdict)] + reproducer + "\n");
    return *verdict;
  }

  Result<Tally> sweep() {
    std::vector<std::string> archs = archFlag, listedCases;
    if (archs.empty())
      archs = sim::listChips();
    for (const std::string &path : lists) {
      Result<std::vector<std::string>> cases = readCaseList(path, archs);
      if (!cases)
        return cases.failure();
      llvm::append_range(listedCases, *cases);
    }
    ROCMLIR_TRY(parseDeviceKind(deviceName));
    if (Package none; !dataFlag.empty())
      ROCMLIR_TRY(drawInputs(none, dataFlag));
    for (const std::string &arch : archs) {
      Result<Target> target = parseTarget(arch);
      if (!target)
        return target.failure();
      if (packageFolder.empty() && deviceName == "sim")
        ROCMLIR_TRY(openSimulator(target->chip->name));
    }
    if (listedCases.empty() && !randomCount)
      return fail("there is no case to run; name a list or give --random=N");
    if (!jobs)
      return fail("--jobs must be at least 1");
    if (!packageFolder.empty())
      if (std::error_code error = llvm::sys::fs::create_directories(packageFolder))
        return fail("cannot create '", packageFolder.getValue(), "': ", error.message());
    return runInWorkers(listedCases.size() + randomCount, {jobs, timeout},
                        [&](int64_t index, const Announce &announce) {
                          return runCase(index, announce, archs, listedCases);
                        });
  }
};

} // namespace

ROCMLIR_COMMAND rocmlirSweepMain(int argc, char **argv) {
  Sweep tool;
  cl::HideUnrelatedOptions(tool.category);
  parseCommandLine(argc, argv, overview);
  Result<Tally> result = tool.sweep();
  if (!result)
    return reportError(result.message());
  using enum Verdict;
  const Tally &tally = *result;
  llvm::outs() << tally[Passed] << (tool.packageFolder.empty() ? " passed, " : " written, ")
               << tally[Unjudged] << " not judged, " << tally[Skipped] << " skipped, "
               << tally[Failed] << " failed\n";
  return tally[Failed] || (tally[Unjudged] && !tally[Passed]) ? 1 : 0;
}
