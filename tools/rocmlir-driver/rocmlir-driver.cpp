// Runs kernel and host stages on a file, and writes MLIR or a kernel's code.

#include "mlir/Rock/KernelAttrs.h"
#include "rocmlir/Core/Target.h"
#include "rocmlir/Driver/ApplyDatabase.h"
#include "rocmlir/Driver/Emit.h"
#include "rocmlir/Driver/HostPipelines.h"
#include "rocmlir/Driver/Stages.h"
#include "rocmlir/Driver/TargetFlags.h"
#include "rocmlir/Driver/Tool.h"
#include "rocmlir/Frontend/Bufferize.h"
#include "rocmlir/Frontend/MigraphxToRock.h"
#include "rocmlir/Support/Command.h"
#include "rocmlir/Support/Files.h"
#include "rocmlir/Support/Try.h"

#include "mlir/IR/AsmState.h"
#include "mlir/Support/Timing.h"
#include "mlir/Transforms/Passes.h"
#include "llvm/Support/WithColor.h"

using namespace mlir;
using namespace rocmlir;
namespace cl = llvm::cl;

namespace {

constexpr const char *overview = R"(Compiles rock and migraphx files.

  rocmlir-driver kernel.mlir -arch gfx942 --emit=hsaco -o kernel.hsaco --launch-info=kernel.json
  rocmlir-driver kernel.mlir -arch gfx942 --explain
  rocmlir-gen -operation gemm -arch gfx942 -m 64 -n 64 -k 64 -pv | rocmlir-driver -c | rocm-run
)";

struct Command {
  cl::OptionCategory category{"rocmlir-driver options"};
  const cl::cat ours{category};

  cl::opt<std::string> inputPath{cl::Positional, cl::desc("[FILE|-]"), cl::init("-"), ours};
  cl::opt<std::string> outputPath{"o", cl::desc("Instead of standard output"),
                                  cl::value_desc("FILE"), cl::init("-"), ours};
  cl::opt<std::string> kernelList{
      "kernel-pipeline", cl::value_desc("STAGE,..."), ours,
      cl::desc("Of migraphx, highlevel, applicability, gpu, rocdl, binary and full (gpu,binary)")};
  cl::opt<std::string> hostList{"host-pipeline", cl::value_desc("STAGE,..."), ours,
                                cl::desc("Of migraphx, highlevel, mhal, runner and full (all)")};
  cl::opt<bool> compileAll{"c", cl::desc("Adds the kernel stage full and the host stage runner"),
                           ours};
  cl::opt<std::string> arch{"arch", cl::desc("The target of input that names none"),
                            cl::value_desc("TARGET"), ours};
  cl::list<std::string> targets{"targets", cl::CommaSeparated, cl::value_desc("TARGET,..."), ours,
                                cl::desc("The first beats -arch; a bundle holds them all")};
  cl::opt<unsigned> optLevel{"gO", cl::desc("Device optimisation level, 0 to 3"), cl::init(3),
                             ours};
  cl::opt<std::string> perfConfig{"perf-config", cl::value_desc("CONFIG"), ours,
                                  cl::desc("Replaces the perf_config of every kernel")};
  cl::opt<bool> maySplit{"split", ours,
                         cl::desc("Lets a kernel become two launches with a workspace, if faster")};
  cl::opt<std::string> databasePath{"tuning-database", cl::value_desc("FILE"), ours,
                                    cl::desc("Has the perf_configs of kernels that name none")};
  cl::opt<EmitFormat> format{
      "emit", cl::desc("Runs the stages that the input still needs, and writes"), ours,
      cl::values(clEnumValN(EmitFormat::Hsaco, "hsaco", "a code object"),
                 clEnumValN(EmitFormat::Bundle, "bundle", "an offload bundle for all of -targets"),
                 clEnumValN(EmitFormat::Assembly, "asm", "assembly"),
                 clEnumValN(EmitFormat::LLVMIR, "llvm", "LLVM IR"),
                 clEnumValN(EmitFormat::Ptx, "ptx", "PTX, for an NVIDIA chip"))};
  cl::opt<std::string> kernelName{"kernel", cl::desc("Which of several kernels to emit"),
                                  cl::value_desc("NAME"), ours};
  cl::opt<std::string> launchInfoPath{"launch-info", cl::value_desc("FILE"), ours,
                                      cl::desc("Writes the grid, arguments and prefills as JSON")};
  cl::opt<bool> explain{"explain", ours,
                        cl::desc("Says which plan was chosen, what came next, and what fell back; "
                                 "alone, it compiles and writes nothing else")};
  cl::opt<bool> verifyPasses{"verify-passes", cl::desc("Verifies the IR after every pass"), ours};
  cl::opt<bool> dumpPipelines{"dump-pipelines", cl::desc("Prints each pipeline before it runs"),
                              ours};
  cl::opt<bool> barePointers{"bare-ptr-memref-kernels", cl::init(true), ours,
                             cl::desc("Kernels take plain pointers; cannot be turned off")};
  cl::opt<bool> coroutines{"host-async-coroutines", ours,
                           cl::desc("Accepted and ignored: host code has no async ops")};

  struct Plan {
    KernelStages kernel;
    HostStages host;
    CompileOptions options;
    /// The first of -targets, or empty.
    std::string chip;
  };

  bool onlyExplains() {
    return explain && !compileAll && kernelList.empty() && hostList.empty() &&
           !format.getNumOccurrences();
  }

  /// Refuses a flag that the plan would pass over.
  Status checkEffects(const Plan &plan, bool hasNamedPasses) {
    bool emits = format.getNumOccurrences() > 0;
    if (!kernelName.empty() && !emits)
      return fail("--kernel needs --emit");
    if (!perfConfig.empty() && !emits && !plan.kernel.gpu && !plan.kernel.applicability)
      return fail("--perf-config needs --emit, or the kernel stage 'gpu' or 'applicability'");
    if (maySplit && !emits && !plan.kernel.gpu && !plan.kernel.applicability)
      return fail("--split needs --emit, or the kernel stage 'gpu' or 'applicability'");
    if (maySplit && emits && format == EmitFormat::Bundle)
      return fail("--split cannot make a bundle, since each chip would get its own launches; give "
                  "the kernel rock.parts");
    if (explain && !emits && !plan.kernel.gpu && !plan.kernel.applicability)
      return fail("--explain needs a stage that plans: 'gpu' or 'applicability'");
    if (!perfConfig.empty() && !databasePath.empty())
      return fail("--perf-config replaces all that --tuning-database would give");
    if (optLevel != 3 && !emits && !plan.kernel.binary)
      return fail("-gO needs --emit or the kernel stage 'binary'");
    if (emits && format != EmitFormat::Bundle && targets.size() > 1)
      return fail("only --emit=bundle holds several targets, but -targets lists ", targets.size());
    // rocMLIR defines which flag wins in these two cases, so scripts may give both.
    if (!arch.empty() && !targets.empty() && llvm::none_of(targets, [&](const std::string &name) {
          return parseTarget(name)->chip == parseTarget(arch)->chip;
        }))
      llvm::WithColor::warning() << "-targets replaces -arch " << arch << "\n";
    if (hasNamedPasses && (emits || plan.kernel != KernelStages() || plan.host.highlevel))
      llvm::WithColor::warning()
          << "named passes do not run beside --emit, kernel stages or the host stage 'highlevel'\n";
    return requireDistinctFiles(
        {outputPath, launchInfoPath, databasePath == "-" ? "" : databasePath.getValue()});
  }

  /// What the input says about its kernels must leave the flags something to do.
  Status applyTargetFlags(ModuleOp module) {
    if (!perfConfig.empty() && rock::findKernels(module).empty())
      return fail("--perf-config needs a kernel that is not yet lowered");
    if (targets.empty())
      return arch.empty() ? ok() : refineTargets(module, arch.getValue());
    return format == EmitFormat::Bundle ? ok() : refineTargets(module, targets);
  }

  Result<Plan> readPlan(bool hasNamedPasses) {
    std::string implied = onlyExplains() ? "migraphx,highlevel,gpu,binary,"
                          : compileAll   ? "gpu,binary,"
                                         : "";
    Result<KernelStages> kernel = parseKernelStages(implied + kernelList);
    Result<HostStages> host = parseHostStages((compileAll ? "runner," : "") + hostList);
    ROCMLIR_TRY(kernel);
    ROCMLIR_TRY(host);
    Plan plan{*kernel,
              *host,
              {.arch = targets.empty() ? arch : targets.front(),
               .perfConfig = perfConfig,
               .optLevel = optLevel,
               .maySplit = maySplit}};
    for (const std::string &name : targets)
      ROCMLIR_TRY(parseTarget(name));
    if (!arch.empty())
      ROCMLIR_TRY(parseTarget(arch));
    if (!targets.empty())
      plan.chip = parseTarget(targets.front())->chip->name;

    bool emits = format.getNumOccurrences() > 0;
    if (optLevel > 3)
      return fail("-gO must be 0, 1, 2 or 3");
    if (!barePointers)
      return fail("-bare-ptr-memref-kernels=false is not supported: kernels take plain pointers");
    if (host->runner && targets.size() > 1)
      return fail("the runner stage takes one target, but -targets lists ", targets.size());
    if (emits && (host->runner || host->mhal || kernel->applicability))
      return fail(
          "--emit writes a kernel's code, so it cannot follow applicability, mhal or runner");
    if (!emits && !launchInfoPath.empty() && !kernel->binary)
      return fail("--launch-info needs --emit or the kernel stage 'binary'");
    if (!databasePath.empty() && format == EmitFormat::Bundle && !targets.empty())
      return fail("--tuning-database tunes a kernel for one chip, so not for a bundle of -targets");
    ROCMLIR_TRY(checkEffects(plan, hasNamedPasses));
    // --emit runs the later stages itself, once for each target and in its own format.
    if (emits)
      plan.kernel = {.migraphx = true, .highlevel = true};
    return plan;
  }

  LogicalResult runPipeline(ModuleOp module, StringRef title,
                            function_ref<LogicalResult(PassManager &)> build) {
    PassManager pm(module.getContext(), ModuleOp::getOperationName(),
                   OpPassManager::Nesting::Implicit);
    pm.enableVerifier(verifyPasses);
    if (failed(applyPassManagerCLOptions(pm)) || failed(build(pm)))
      return failure();
    if (pm.empty())
      return success();
    applyDefaultTimingPassManagerCLOptions(pm);
    if (dumpPipelines) {
      llvm::errs() << title << " pipeline:\n";
      pm.printAsTextualPipeline(llvm::errs(), /*pretty=*/true);
      llvm::errs() << "\n";
    }
    return pm.run(module);
  }

  LogicalResult applyDatabase(ModuleOp module, StringRef defaultArch) {
    Result<TuningDatabase> database = TuningDatabase::read(databasePath);
    if (!database)
      return failure(reportError(database.message()));
    for (func::FuncOp kernel : rock::findKernels(module))
      if (!rock::lookupArch(kernel))
        kernel->setAttr(rock::archAttrName, StringAttr::get(module.getContext(), defaultArch));
    return applyTuningDatabase(module, *database);
  }

  FailureOr<Emitted> lower(ModuleOp module, const Plan &plan,
                           const PassPipelineCLParser &namedPasses) {
    auto run = [&](StringRef title, function_ref<void(PassManager &)> build) {
      return runPipeline(module, title, [&](PassManager &pm) { return build(pm), success(); });
    };
    auto addNamedPasses = [&](PassManager &pm) {
      return namedPasses.addToPipeline(
          pm, [&](const Twine &message) { return module.emitError(message); });
    };
    if (plan.kernel == KernelStages() && !plan.host.highlevel &&
        failed(runPipeline(module, "Custom", addNamedPasses)))
      return failure();
    if (failed(run("Highlevel",
                   [&](PassManager &pm) { buildFrontStages(pm, plan.kernel, plan.host); })))
      return failure();
    if (!databasePath.empty() && failed(applyDatabase(module, plan.options.arch)))
      return failure();
    if (format.getNumOccurrences() > 0)
      return emit(module, {format, plan.options, targets, kernelName});

    if (failed(run("Kernel",
                   [&](PassManager &pm) { buildKernelStages(pm, plan.kernel, plan.options); })))
      return failure();
    Emitted emitted;
    if (!launchInfoPath.empty() && (emitted.kernels = collectKernels(module)).empty())
      return module.emitError("the input has no kernel, so there is no launch to describe");
    if (failed(run("Host", [&](PassManager &pm) { buildHostStages(pm, plan.host, plan.chip); })) ||
        failed(verify(module)))
      return failure();
    llvm::raw_string_ostream stream(emitted.bytes);
    module.print(stream, OpPrintingFlags().assumeVerified());
    return emitted;
  }

  Status writeOutputs(const Emitted &emitted) {
    FileBatch files;
    if (!launchInfoPath.empty())
      ROCMLIR_TRY(files.add(launchInfoPath, formatLaunchInfo(emitted.kernels)));
    if (!onlyExplains() || outputPath.getNumOccurrences())
      ROCMLIR_TRY(files.add(outputPath, emitted.bytes));
    return files.commit();
  }

  int run(int argc, char **argv) {
    registerCompilerPasses();
    registerMigraphxPasses();
    registerBufferizePasses();
    registerHostPasses();
    registerCanonicalizer();
    registerCSE();
    registerSymbolDCE();
    // LLVM's own flags stay usable but out of --help; those that are registered below are listed.
    cl::HideUnrelatedOptions(category);
    registerAsmPrinterCLOptions();
    registerMLIRContextCLOptions();
    registerPassManagerCLOptions();
    registerDefaultTimingManagerCLOptions();
    PassPipelineCLParser namedPasses("", "Passes, which run if there is no kernel stage");
    parseCommandLine(argc, argv, overview);
    Result<Plan> plan = readPlan(namedPasses.hasAnyOccurrences());
    if (!plan)
      return reportError(plan.message());

    DialectRegistry registry;
    registerInputDialects(registry);
    MLIRContext context(registry, MLIRContext::Threading::DISABLED);
    if (explain)
      printRemarks(context);
    ModuleReader reader(context);
    OwningOpRef<ModuleOp> module = reader.read(inputPath);
    if (!module)
      return 1;
    if (Status checked = applyTargetFlags(*module); !checked)
      return reportError(checked.message());
    FailureOr<Emitted> emitted = lower(*module, *plan, namedPasses);
    if (failed(emitted)) {
      llvm::errs() << "Lowering failed.\n";
      return 1;
    }

    Status written = writeOutputs(*emitted);
    return written ? 0 : reportError(written.message());
  }
};

} // namespace

ROCMLIR_COMMAND rocmlirDriverMain(int argc, char **argv) { return Command().run(argc, argv); }
