// Compiles, runs and times ONNX models.

#include "Bench.h"
#include "Files.h"
#include "rocmlir/Core/Target.h"
#include "rocmlir/Driver/Tool.h"
#include "rocmlir/Driver/Tuner.h"
#include "rocmlir/Execution/Devices.h"
#include "rocmlir/Model/Model.h"
#include "rocmlir/Support/Command.h"
#include "rocmlir/Support/Files.h"
#include "rocmlir/Support/Try.h"

#include "llvm/Support/CommandLine.h"
#include "llvm/Support/WithColor.h"

#include <chrono>
#include <cmath>
#include <filesystem>
#include <fstream>

using namespace rocmlir;
namespace cl = llvm::cl;
using llvm::StringRef;

namespace {

constexpr StringRef overview = R"(Compiles a transformer encoder from ONNX to GPU kernels.

  run      Runs the model and writes DIR/NAME.npy for each output
  compile  Writes a package, which rocmlir-launch and these commands load
  bench    Lists each kernel's time and share
  tune     Times each kernel's tilings and prints the best as flags, to be passed as @FILE.
           With -o it writes the trials as a package instead, for rocmlir-launch --per-launch
  plan     Lists the launches and the memory, and compiles nothing
  digest   Prints a hash of the model and its external data

Examples:
  rocmlir-model run model.onnx --fp16 --input=input_ids=ids.npy \
      --input=attention_mask=mask.npy --output-dir=out
  rocmlir-model compile model.onnx --arch=gfx942 --dim=batch_size=8 \
      --dim=sequence_length=128 -o model.rpk
  rocmlir-model compile model.onnx --arch=gfx942 -o any-size.rpk
  rocmlir-model bench model.rpk
)";

/// What runs in the simulator when there is no GPU and no --arch.
constexpr StringRef defaultChip = "gfx942";

struct Flags {
  cl::OptionCategory category{"Options"};
  cl::opt<std::string> command{cl::Positional, cl::Required,
                               cl::desc("run|compile|bench|tune|plan|digest"), cl::cat(category)};
  cl::opt<std::string> modelPath{cl::Positional, cl::Required, cl::desc("MODEL.onnx|PACKAGE.rpk"),
                                 cl::cat(category)};
  cl::opt<std::string> arch{"arch", cl::desc("The chip (the first GPU's, else gfx942)"),
                            cl::value_desc("chip"), cl::cat(category)};
  cl::opt<std::string> deviceName{"device", cl::desc("Where to run (a matching GPU, else sim)"),
                                  cl::value_desc("sim|hip|cuda"), cl::cat(category)};
  cl::opt<bool> fp16{"fp16", cl::desc("Store weights and activations and multiply matrices in f16"),
                     cl::cat(category)};
  cl::opt<bool> bf16{"bf16", cl::desc("The same in bf16"), cl::cat(category)};
  cl::opt<bool> skipPadding{
      "skip-padding", cl::desc("Give zeros in the rows of masked tokens, and do not compute them"),
      cl::cat(category)};
  cl::opt<ModelOptions::Folding> foldNorms{
      "fold-norms", cl::desc("Whether the GEMMs beside a layer norm do its work, where they can"),
      cl::values(clEnumValN(ModelOptions::Folding::IfFaster, "auto", "If that should be faster"),
                 clEnumValN(ModelOptions::Folding::Always, "always", "At any size"),
                 clEnumValN(ModelOptions::Folding::Never, "never", "Each norm is a launch")),
      cl::init(ModelOptions::Folding::IfFaster), cl::cat(category)};
  cl::opt<bool> serving{
      "serving", cl::desc("Convert and check integer inputs on the device, as with open axes"),
      cl::cat(category)};
  cl::opt<unsigned> computeUnits{
      "num-cu", cl::desc("The compute units to plan for (the GPU's, else the chip's)"),
      cl::value_desc("N"), cl::cat(category)};
  cl::list<std::string> inputFlags{"input", cl::desc("An input's values, and so its shape"),
                                   cl::value_desc("NAME=FILE.npy"), cl::cat(category)};
  cl::opt<bool> storeSamples{
      "store-samples",
      cl::desc("Make compile keep the --input values in the package, to be timed on"),
      cl::cat(category)};
  cl::opt<std::string> digest{"digest", cl::desc("Refuse the model unless it has this digest"),
                              cl::value_desc("HASH"), cl::cat(category)};
  cl::list<std::string> shapeFlags{"shape", cl::desc("An input's shape"),
                                   cl::value_desc("NAME=2x128"), cl::cat(category)};
  cl::list<std::string> dimFlags{"dim", cl::desc("The length of a named axis"),
                                 cl::value_desc("NAME=N"), cl::cat(category)};
  cl::list<std::string> configFlags{"perf-config", cl::desc("The tiling of one kernel"),
                                    cl::value_desc("KERNEL=CONFIG"), cl::cat(category)};
  cl::opt<std::string> databasePath{
      "database", cl::desc("A tuning database, which tune adds to and the others use"),
      cl::value_desc("FILE"), cl::cat(category)};
  cl::opt<bool> retune{"retune", cl::desc("Make tune time what the database has too"),
                       cl::cat(category)};
  cl::opt<unsigned> timeLimit{"time-limit", cl::desc("About how long tune may take (no limit)"),
                              cl::value_desc("SECONDS"), cl::cat(category)};
  cl::opt<std::string> outputDir{"output-dir", cl::desc("Where run writes the outputs"),
                                 cl::value_desc("DIR"), cl::cat(category)};
  cl::opt<std::string> packagePath{"o", cl::desc("Where compile writes the package"),
                                   cl::value_desc("FILE.rpk"), cl::cat(category)};
  cl::opt<std::string> subgraphDir{"dump-subgraphs",
                                   cl::desc("Write each kernel as DIR/KERNEL.mlir"),
                                   cl::value_desc("DIR"), cl::cat(category)};
  cl::opt<unsigned> threads{"jobs", cl::desc("How many kernels compile at once (one a core)"),
                            cl::value_desc("N"), cl::cat(category)};
  cl::opt<bool> json{"json", cl::desc("Make bench print JSON"), cl::cat(category)};
  cl::opt<bool> quiet{"quiet", cl::desc("Show no progress"), cl::cat(category)};

  const std::chrono::steady_clock::time_point started = std::chrono::steady_clock::now();
  const Progress showProgress = [this](const std::string &step) {
    if (!quiet)
      llvm::errs() << step << "\n";
  };

  /// Reads each NAME=VALUE of a flag into `values`.
  template <typename Value, typename Parse>
  Status parsePairs(const cl::list<std::string> &flags, std::map<std::string, Value> &values,
                    Parse parse) {
    for (const std::string &flag : flags) {
      auto [name, text] = StringRef(flag).split('=');
      std::string given = "--" + flags.ArgStr.str() + "=" + flag;
      if (name.empty() || text.empty())
        return fail(given, ": expected ", flags.ValueStr.str());
      Result<Value> value = parse(text);
      if (!value)
        return fail(given, ": ", value.message());
      if (!values.emplace(name, std::move(*value)).second)
        return fail(given, ": '", name.str(), "' is given twice");
    }
    return ok();
  }

  static Result<int64_t> parseLength(StringRef text) {
    int64_t length = 0;
    if (text.getAsInteger(10, length) || length < 1)
      return fail("'", text.str(), "' is no positive length");
    return length;
  }

  static Result<std::vector<int64_t>> parseShape(StringRef text) {
    std::vector<int64_t> shape;
    for (StringRef part : llvm::split(text, text.contains(',') ? ',' : 'x')) {
      Result<int64_t> length = parseLength(part);
      if (!length)
        return length.failure();
      shape.push_back(*length);
    }
    return shape;
  }

  bool namesPackage() {
    std::string start(32, 0);
    std::ifstream(modelPath, std::ios::binary).read(start.data(), std::ssize(start));
    return isPackage(start);
  }

  /// The flags that would have no effect on this command.
  std::vector<StringRef> listIdleFlags() {
    if (command == "digest")
      return {"arch",    "device",      "fp16",           "input", "digest",   "shape",
              "dim",     "perf-config", "dump-subgraphs", "jobs",  "database", "skip-padding",
              "serving", "num-cu",      "fold-norms",     "bf16"};
    std::vector<StringRef> idle;
    if (command == "plan")
      idle.push_back("jobs");
    if (command == "plan" || (command == "tune" && !packagePath.empty()))
      idle.push_back("database");
    if (command == "tune")
      idle.push_back("perf-config");
    // Where nothing runs, the device can only choose the chip.
    bool needsChip = arch.empty() && (command != "plan" || !subgraphDir.empty());
    if ((command == "plan" || !packagePath.empty()) && !needsChip)
      idle.push_back("device");
    return idle;
  }

  Status checkFlags() {
    if (!llvm::is_contained<StringRef>({"run", "compile", "bench", "tune", "plan", "digest"},
                                       StringRef(command)))
      return fail("there is no command '", command.getValue(),
                  "'; use run, compile, bench, tune, plan or digest");
    if (outputDir.empty() == (command == "run"))
      return fail(outputDir.empty() ? "run needs --output-dir" : "--output-dir belongs to run");
    if (command != "tune" && packagePath.empty() == (command == "compile"))
      return fail(packagePath.empty() ? "compile needs -o" : "-o belongs to compile and tune");
    if (json && command != "bench")
      return fail("--json belongs to bench");
    if (retune && (command != "tune" || databasePath.empty()))
      return fail("--retune belongs to tune, with --database");
    if (timeLimit.getNumOccurrences() && (command != "tune" || !packagePath.empty()))
      return fail("--time-limit belongs to tune, without -o");
    if (databasePath == "-")
      return fail("--database must name a file");
    ROCMLIR_TRY(requireDistinctFiles({databasePath, packagePath}));
    if (storeSamples && (command != "compile" || inputFlags.empty()))
      return fail("--store-samples belongs to compile, with --input");
    for (StringRef flag : listIdleFlags())
      if (cl::getRegisteredOptions().lookup(flag)->getNumOccurrences())
        return fail("--", flag.str(), " has no effect on this ", command.getValue(),
                    " command; leave it out");
    if (!packagePath.empty()) {
      std::filesystem::path folder =
          std::filesystem::absolute(packagePath.getValue()).parent_path();
      if (std::error_code error; !std::filesystem::is_directory(folder, error))
        return fail("cannot write '", packagePath.getValue(), "': its folder does not exist");
    }
    return command == "run" ? checkFolder(outputDir) : ok();
  }
};

class Session : public Flags {
public:
  Status execute() {
    ROCMLIR_TRY(checkFlags());
    ROCMLIR_TRY(readFlags());
    if (command == "digest")
      return printDigest();
    ROCMLIR_TRY(namesPackage() ? loadPackage() : buildPackage());
    if (!packagePath.empty())
      return save();
    if (command == "run")
      return run();
    if (command == "bench") {
      Result<std::string> report = benchmarkModel(*device, package, json, showProgress);
      ROCMLIR_TRY(report);
      llvm::outs() << *report;
    }
    return ok();
  }

private:
  Status printDigest() {
    Result<std::string> found = identifyModel(modelPath);
    if (!found)
      return found.failure();
    llvm::outs() << *found << "\n";
    return ok();
  }

  /// The inputs that gave the shapes may be somebody's text, and a package travels.
  Status save() {
    for (PackageBuffer &buffer : package.buffers) {
      if (!buffer.isRequired)
        continue;
      if (storeSamples)
        buffer.sample = buffer.data;
      buffer.data.clear();
    }
    return writePackage(packagePath, package);
  }

  Status readFlags() {
    Result<std::optional<DeviceKind>> requested = getRequestedDevice();
    ROCMLIR_TRY(requested);
    deviceKind = *requested;
    if (!deviceName.empty()) {
      Result<DeviceKind> kind = parseDeviceKind(deviceName);
      if (!kind)
        return kind.failure();
      deviceKind = *kind;
    }
    ROCMLIR_TRY(parsePairs(inputFlags, arrays, [](StringRef path) { return readNpy(path.str()); }));
    ROCMLIR_TRY(parsePairs(shapeFlags, options.shapes, parseShape));
    ROCMLIR_TRY(parsePairs(dimFlags, options.dimensions, parseLength));
    ROCMLIR_TRY(
        parsePairs(configFlags, options.perfConfigs, [](StringRef text) { return text.str(); }));
    for (const auto &[name, array] : arrays)
      if (auto given = options.shapes.try_emplace(name, array.shape).first;
          given->second != array.shape)
        return fail("input '", name, "' is ", formatShape(array.shape), ", but --shape says ",
                    formatShape(given->second));
    options.fp16 = fp16;
    options.bf16 = bf16;
    options.digest = digest;
    options.tuningDatabase = databasePath;
    options.needsEveryInput = command == "run";
    options.needsEveryShape = command == "bench";
    options.shapesAreSamples = skipPadding ? command != "tune" && configFlags.empty()
                                           : (command == "run" || command == "bench") &&
                                                 shapeFlags.empty() && dimFlags.empty() &&
                                                 configFlags.empty() && databasePath.empty() &&
                                                 !arrays.empty();
    options.skipPadding = skipPadding;
    options.serving = serving;
    options.foldsNorms = foldNorms;
    options.isFoldingFaster = isFoldingFaster;
    options.computeUnits = computeUnits;
    options.threads = threads;
    options.progress = showProgress;
    return ok();
  }

  Result<std::string> chooseArch() {
    if (!arch.empty())
      return arch.getValue();
    for (DeviceKind kind : {DeviceKind::Hip, DeviceKind::Cuda}) {
      if (deviceKind && deviceKind != kind)
        continue;
      Result<std::vector<DeviceProperties>> gpus = listGpus(kind);
      if (gpus && !gpus->empty()) {
        options.computeUnits = computeUnits ? computeUnits : gpus->front().computeUnits;
        return gpus->front().chip + gpus->front().features;
      }
      if (!gpus && deviceKind)
        return gpus.failure();
    }
    if (!deviceKind)
      if (Status allowed = checkMaySimulate(); !allowed)
        return fail(allowed.message(), "; to compile for a chip, give --arch");
    return defaultChip.str();
  }

  /// Comes before any long work, so that a missing GPU shows at once.
  Status openDeviceFor(std::string_view chip) {
    if (command == "plan" || !packagePath.empty())
      return ok();
    Result<std::unique_ptr<Device>> opened = openDevice(chip, deviceKind, {false, showProgress});
    if (!opened)
      return opened.failure();
    device = std::move(*opened);
    if (!computeUnits && device->properties().kind != DeviceKind::Simulator)
      options.computeUnits = device->properties().computeUnits;
    return ok();
  }

  Status loadPackage() {
    if ((command != "run" && command != "bench") || fp16 || bf16 || skipPadding || serving ||
        computeUnits || !configFlags.empty() || !subgraphDir.empty() || !digest.empty() ||
        !databasePath.empty() || threads.getNumOccurrences() || foldNorms.getNumOccurrences())
      return fail(modelPath.getValue(),
                  " is compiled already: it can only be run or timed as it is");
    Result<Package> read = readPackage(modelPath);
    if (!read)
      return read.failure();
    package = std::move(*read);
    if (!hasOpenAxes(package) && (!shapeFlags.empty() || !dimFlags.empty()))
      return fail(modelPath.getValue(),
                  " is compiled already: it can only be run or timed as it is");
    Result<Target> target = parseTarget(arch.empty() ? package.chip() : arch.getValue());
    if (!target)
      return target.failure();
    if (target->chip->name != package.chip())
      return fail(modelPath.getValue(), " is compiled for ", package.chip(), ", not ",
                  arch.getValue());
    ROCMLIR_TRY(setSizes(package, options, /*mayBeFixed=*/false));
    ROCMLIR_TRY(setInputs(package, arrays, command == "run"));
    return openDeviceFor(package.chip());
  }

  Status buildPackage() {
    Result<std::string> chosen = chooseArch();
    Result<Target> target = chosen ? parseTarget(*chosen) : chosen.failure();
    if (!target)
      return target.failure();
    options.arch = *chosen;
    ROCMLIR_TRY(openDeviceFor(target->chip->name));
    Result<PlannedModel> model = planModel(modelPath, options);
    if (!model)
      return model.failure();
    ROCMLIR_TRY(addVariants(*model, options));
    ROCMLIR_TRY(setSizes(model->package, options, /*mayBeFixed=*/true));
    for (const auto &[name, config] : options.perfConfigs)
      if (std::ranges::count(model->subgraphs, name, &ModelSubgraph::name) == 0)
        return fail("the model has no kernel named '", name, "'");
    ROCMLIR_TRY(setInputs(model->package, arrays, command == "run"));
    if (!subgraphDir.empty()) {
      FileContents files;
      for (const ModelSubgraph &subgraph : model->subgraphs)
        files[subgraph.name + ".mlir"] = subgraph.text;
      ROCMLIR_TRY(writeFolder(subgraphDir, files));
    }
    if (command == "plan") {
      printPlan(*model);
      return ok();
    }
    if (command == "tune" && packagePath.empty())
      return tune(*model);
    Result<Package> compiled = command == "tune" ? compileTrials(*model, options)
                                                 : compileModel(std::move(*model), options);
    if (!compiled)
      return compiled.failure();
    package = std::move(*compiled);
    return ok();
  }

  Status tune(const PlannedModel &model) const {
    // A model has many kernels, so each candidate gets few measurements and no pause.
    TimerOptions timer{.device = deviceKind,
                       .iterations = 15,
                       .warmupIterations = 2,
                       .useMedian = true,
                       .sleepMicroseconds = 0};
    Tuner tuner({.width = SearchWidth::Quick,
                 .database = databasePath,
                 .retunes = retune,
                 .timer = timer,
                 .search = {.threads = threads, .journalPrefix = databasePath},
                 .tell = showProgress});
    Deadline deadline;
    if (timeLimit.getNumOccurrences())
      deadline = started + std::chrono::seconds(timeLimit);
    Result<std::map<std::string, std::string>> winners = tuneModel(model, options, tuner, deadline);
    ROCMLIR_TRY(winners);
    for (const auto &[name, config] : *winners)
      llvm::outs() << "--perf-config=" << name << "=" << config << "\n";
    return ok();
  }

  static bool isSplit(const ModelSubgraph &subgraph) {
    StringRef parts = StringRef(subgraph.text).split("rock.parts = ").second;
    return !parts.empty() && !parts.starts_with("1 ");
  }

  static void printPlan(const PlannedModel &model) {
    int64_t constantBytes = 0;
    for (const PackageBuffer &buffer : model.package.buffers)
      constantBytes += buffer.role == PackageBuffer::Role::Constant ? buffer.bytes() : 0;
    for (const PackageLaunch &launch : model.package.launches)
      llvm::outs() << llvm::left_justify(model.subgraphs[launch.kernel].name, 32) << " "
                   << llvm::left_justify(model.package.buffers[launch.buffers.back()].elementType,
                                         4)
                   << " " << launch.label
                   << (isSplit(model.subgraphs[launch.kernel]) ? ", and a merge\n" : "\n");
    llvm::outs() << model.package.launches.size() << " launches of " << model.subgraphs.size()
                 << " kernels, " << constantBytes << " bytes of constants, "
                 << model.package.arenaBytes << " bytes of scratch\n";
  }

  Status run() {
    showProgress("running on " + device->properties().describe());
    Result<Executor> executor = Executor::create(*device, package);
    if (!executor)
      return executor.failure();
    using Clock = std::chrono::steady_clock;
    Clock::time_point shown = Clock::now();
    ROCMLIR_TRY(executor->run([&](size_t launch) {
      if (Clock::now() - shown < std::chrono::seconds(2))
        return;
      shown = Clock::now();
      showProgress(llvm::formatv("launch {0} of {1}", launch + 1, package.launches.size()));
    }));

    FileContents files;
    for (auto [index, buffer] : llvm::enumerate(package.buffers)) {
      if (buffer.role != PackageBuffer::Role::Output || buffer.isCheck())
        continue;
      Result<std::string> data = executor->read(index);
      if (!data)
        return data.failure();
      auto isFinite = [&](int64_t i) { return std::isfinite(buffer.type().load(*data, i)); };
      if (!llvm::all_of(llvm::seq(countElements(buffer.shape)), isFinite))
        llvm::WithColor::warning() << "'" << buffer.name << "' holds NaN or infinity\n";
      files[escapeFileName(buffer.name) + ".npy"] = formatNpy(buffer.type(), buffer.shape, *data);
    }
    ROCMLIR_TRY(writeFolder(outputDir, files));
    for (const auto &[name, bytes] : files)
      showProgress("wrote " + (std::filesystem::path(outputDir.getValue()) / name).string());
    return ok();
  }

  ModelOptions options;
  Arrays arrays;
  std::optional<DeviceKind> deviceKind;
  std::unique_ptr<Device> device;
  Package package;
};

} // namespace

ROCMLIR_COMMAND rocmlirModelMain(int argc, char **argv) {
  Session session;
  cl::HideUnrelatedOptions(session.category);
  parseCommandLine(argc, argv, overview);
  Status status = session.execute();
  return status ? 0 : reportError(status.message());
}
