// Compiles a kernel, runs it on a GPU or the simulator, and checks it against the CPU reference.

#include "rocmlir/Driver/Tool.h"
#include "rocmlir/Execution/Devices.h"
#include "rocmlir/Frontend/Bufferize.h"
#include "rocmlir/Packaging/Packaging.h"
#include "rocmlir/Reference/HardInputs.h"
#include "rocmlir/Runtime/Executor.h"
#include "rocmlir/Runtime/Npy.h"
#include "rocmlir/Support/Command.h"
#include "rocmlir/Support/Try.h"

#include "rocmlir/Runtime/PackageSizes.h"

using namespace rocmlir;
namespace cl = llvm::cl;

namespace {

const char overview[] = R"(Compiles and runs a rock or migraphx file, or runs a package (.rpk).

Arguments count from 0: inputs, then results. A PATH that ends in .npy is a NumPy file; any other
holds raw bytes. Inputs that are not given are random, and outputs start as NaN.

Example:
  rocmlir-gen -operation gemm -arch gfx942 -t f16 -m 96 -n 80 -k 64 | rocmlir-run --verify
)";

struct Command {
  cl::OptionCategory category{"Options"};
  const cl::cat listed{category};

  cl::opt<std::string> inputPath{cl::Positional, cl::desc("[input file]"), cl::init("-"), listed};
  cl::opt<std::string> arch{"arch", cl::desc("Replaces the file's target"), listed};
  cl::opt<std::string> perfConfig{"perf-config", cl::desc("Replaces the kernel's tuning"), listed};
  cl::alias perfConfigAlias{"perf_config", cl::aliasopt(perfConfig)};
  cl::opt<std::string> kernelName{
      "kernel", cl::desc("Which kernel, or which function that calls kernels"), listed};
  cl::opt<std::string> deviceName{"device", cl::value_desc("sim|hip|cuda"),
                                  cl::desc("By default a matching GPU, else the simulator"),
                                  listed};
  cl::opt<bool> managedMemory{"managed-memory", cl::desc("Allocate managed memory on a GPU"),
                              listed};
  cl::opt<uint64_t> seed{"seed", cl::desc("Of the random inputs (1)"), cl::init(1), listed};
  const std::string dataHelp = "Of the random inputs: " + llvm::join(listDataKinds(), ", ");
  cl::opt<std::string> dataKind{"data", cl::value_desc("KIND"), cl::desc(dataHelp),
                                cl::init("uniform"), listed};
  cl::list<std::string> inputFiles{"arg", cl::value_desc("I=PATH"),
                                   cl::desc("What argument I holds before the run"), listed};
  cl::list<std::string> outputFiles{"out", cl::value_desc("I=PATH"),
                                    cl::desc("Save argument I after the run"), listed};
  cl::list<std::string> scalarValues{"dim", cl::value_desc("NAME=N"),
                                     cl::desc("A run-time size, or another scalar argument"),
                                     listed};
  cl::opt<bool> verifying{"verify", cl::desc("Compare every output with the CPU reference"),
                          listed};
  cl::opt<std::string> referencePath{"reference", cl::value_desc("F.mlir"),
                                     cl::desc("Verify against this file's kernel, not the input's"),
                                     listed};
  cl::opt<bool> timing{"time", cl::desc("Then measure the time, or estimate it on the simulator"),
                       listed};
  cl::opt<bool> estimating{"estimate",
                           cl::desc("Only estimate the time, from a sample of workgroups"), listed};
  cl::opt<std::string> reportPath{"report", cl::value_desc("F.json"),
                                  cl::desc("Save the findings and the simulator's counters"),
                                  listed};
  cl::opt<std::string> packagePath{
      "package", cl::value_desc("F.rpk"),
      cl::desc("Do not run; save the kernel, its inputs and, unless --verify=false, the right "
               "results for rocmlir-launch"),
      listed};

  /// A buffer and a path.
  using Binding = std::pair<int64_t, std::string>;

  Result<std::vector<Binding>> parseBindings(const cl::list<std::string> &flag,
                                             const Package &package) {
    std::vector<Binding> bindings;
    for (llvm::StringRef text : flag) {
      auto [name, path] = text.split('=');
      if (path.empty())
        return fail("--", flag.ArgStr.str(), " needs I=PATH, not '", text.str(), "'");
      Result<int64_t> buffer = package.findBuffer(name);
      if (!buffer)
        return fail("--", flag.ArgStr.str(), "=", text.str(), ": ", buffer.message());
      bindings.emplace_back(*buffer, path.str());
    }
    return bindings;
  }

  /// Standard output, unless a file goes there.
  llvm::raw_ostream &messages() {
    bool taken = reportPath == "-" || packagePath == "-" ||
                 llvm::any_of(outputFiles, [](llvm::StringRef out) { return out.ends_with("=-"); });
    return taken ? llvm::errs() : llvm::outs();
  }

  Status checkFlags() {
    if (!referencePath.empty())
      verifying = true;
    bool needsRun = !outputFiles.empty() || timing;
    if (estimating && (needsRun || verifying))
      return fail("--estimate computes no result, so it excludes --verify, --out and --time");
    if (estimating && !deviceName.empty() && deviceName != "sim")
      return fail("--estimate uses the simulator; measure on a GPU with --time");
    if (!packagePath.empty() && (needsRun || estimating || !reportPath.empty()))
      return fail("--package runs nothing, so it excludes --out, --report, --time and --estimate");
    if (!deviceName.empty())
      ROCMLIR_TRY(parseDeviceKind(deviceName));
    std::vector<std::string> written{reportPath};
    for (llvm::StringRef binding : outputFiles)
      written.push_back(binding.split('=').second.str());
    return requireDistinctFiles(written);
  }

  /// `module` is null for a package from a file.
  Status loadInputs(mlir::ModuleOp module, Package &package) {
    for (SizeSolver names(package); const std::string &binding : scalarValues)
      if (Status status = names.set(binding); !status)
        return fail("--dim: ", status.message());
    Result<std::vector<Binding>> inputs = parseBindings(inputFiles, package);
    if (!inputs)
      return inputs.failure();
    std::vector<std::string> bindings(scalarValues.begin(), scalarValues.end());
    if (!package.scalars.empty())
      ROCMLIR_TRY(module ? resizeProblem(module, package, bindings, *inputs)
                         : resizeFor(package, bindings, *inputs));
    for (const auto &[index, path] : *inputs) {
      Result<std::string> data = readBufferFile(path, package.buffers[index]);
      if (!data)
        return data.failure();
      package.buffers[index].data = std::move(*data);
    }
    return ok();
  }

  Result<std::unique_ptr<Device>> chooseDevice(const Package &package) {
    std::optional<DeviceKind> kind;
    if (estimating || !deviceName.empty())
      kind = estimating ? DeviceKind::Simulator : *parseDeviceKind(deviceName);
    auto notify = [](const std::string &note) { llvm::errs() << "note: " << note << "\n"; };
    return openDevice(package.chip(), kind, {managedMemory, notify});
  }

  Status printTime(Executor &executor) {
    Result<Timing> time = executor.time();
    if (!time)
      return time.failure();
    messages() << llvm::formatv("{0:F2} us {1}\n", time->microseconds,
                                time->measured ? "measured" : "estimated by the model");
    return ok();
  }

  Status estimate(Executor &executor, const Device &device) {
    ROCMLIR_TRY(printTime(executor));
    messages() << llvm::StringRef(device.summary()).rtrim() << "\n";
    if (!device.findings().empty())
      return fail("the simulator found: ", llvm::join(device.findings(), "\n  "));
    return ok();
  }

  Status verify(Executor &executor, const Package &package) {
    Result<std::vector<OutputCheck>> checks = executor.check();
    if (!checks)
      return checks.failure();
    for (const auto &[buffer, comparison] : *checks)
      if (comparison.passed())
        messages() << "output '" << package.buffers[buffer].name << "': " << comparison.describe()
                   << "\n";
    if (Status status = summarizeFailures(package, *checks); !status)
      return fail("verification failed: ", status.message());
    messages() << "verification passed\n";
    return ok();
  }

  Status saveOutputs(Executor &executor, const Package &package, llvm::ArrayRef<Binding> outputs) {
    FileBatch files;
    for (const auto &[index, path] : outputs) {
      const PackageBuffer &buffer = package.buffers[index];
      Result<std::string> data = executor.read(index);
      ROCMLIR_TRY(data ? addArrayFile(files, path, buffer.type(), buffer.shape, *data)
                       : data.failure());
    }
    return files.commit();
  }

  Status execute(const Package &package) {
    Result<std::vector<Binding>> outputs = parseBindings(outputFiles, package);
    if (!outputs)
      return outputs.failure();
    Result<std::unique_ptr<Device>> device = chooseDevice(package);
    if (!device)
      return device.failure();
    messages() << "running on " << (*device)->properties().describe() << "\n";
    messages().flush();
    Result<Executor> executor = estimating ? Executor::createForEstimates(**device, package)
                                           : Executor::create(**device, package);
    if (!executor)
      return executor.failure();
    if (!timing && !estimating && reportPath.empty())
      ROCMLIR_TRY(executor->checkInputs());

    Status status = estimating ? estimate(*executor, **device) : executor->run();
    if (!reportPath.empty() && (status || !(*device)->findings().empty()))
      ROCMLIR_TRY(writeFile(reportPath, llvm::StringRef((*device)->report()).rtrim().str() + "\n"));
    ROCMLIR_TRY(status);
    ROCMLIR_TRY(saveOutputs(*executor, package, *outputs));
    if (verifying)
      ROCMLIR_TRY(verify(*executor, package));
    return timing ? printTime(*executor) : ok();
  }

  Status runCompiled(mlir::ModuleOp reference, Package &package) {
    ROCMLIR_TRY(drawInputs(package, dataKind));
    if (verifying || (!packagePath.empty() && !verifying.getNumOccurrences()))
      ROCMLIR_TRY(addReferenceResults(reference, package));
    if (inputPath != "-")
      package.description = inputPath;
    return packagePath.empty() ? execute(package) : writePackage(packagePath, package);
  }

  Status runPackage() {
    if (!arch.empty() || !perfConfig.empty() || !kernelName.empty() || !packagePath.empty() ||
        !referencePath.empty() || seed.getNumOccurrences() || dataKind.getNumOccurrences())
      return fail("a package is already compiled, and takes no --arch, --perf-config, --kernel, "
                  "--seed, --data, --reference or --package");
    Result<Package> package = readPackage(inputPath);
    if (!package)
      return package.failure();
    if (verifying && !inputFiles.empty())
      return fail("a package's stored results are for its own inputs, so --verify excludes --arg");
    ROCMLIR_TRY(loadInputs({}, *package));
    if (verifying && llvm::none_of(package->buffers, [](const auto &buffer) {
          return buffer.expected && !buffer.isCheck();
        }))
      return fail("the package stores no results to verify against",
                  scalarValues.empty() ? "" : " at these sizes");
    return execute(*package);
  }

  int finish(const Status &status) {
    messages().flush();
    return status ? 0 : reportError(status.message());
  }

  int run(int argc, char **argv) {
    cl::HideUnrelatedOptions(category);
    parseCommandLine(argc, argv, overview);
    if (Status status = checkFlags(); !status)
      return finish(status);
    if (llvm::StringRef(inputPath).ends_with(".rpk"))
      return finish(runPackage());

    mlir::DialectRegistry registry;
    registerPackagingDialects(registry);
    mlir::MLIRContext context(registry, mlir::MLIRContext::Threading::DISABLED);
    ModuleReader reader(context);
    mlir::OwningOpRef<mlir::ModuleOp> module = reader.read(inputPath);
    if (!module)
      return 1;
    CompileOptions options{.arch = arch, .overrideArch = !arch.empty(), .perfConfig = perfConfig};
    mlir::FailureOr<Package> package = compileToPackage(*module, {options, kernelName, seed});
    if (mlir::failed(package))
      return 1;
    if (Status status = loadInputs(*module, *package); !status)
      return finish(status);
    if (!referencePath.empty())
      if (module = reader.read(referencePath); !module || mlir::failed(bufferize(*module)))
        return 1;
    return finish(runCompiled(*module, *package));
  }
};

} // namespace

ROCMLIR_COMMAND rocmlirRunMain(int argc, char **argv) { return Command().run(argc, argv); }
