// Compiles a model's distinct kernels through the compiler's public interface, each in a context of
// its own and all cores at once.

#include "rocmlir/Model/Model.h"
#include "rocmlir/Compiler/Compiler.h"
#include "rocmlir/Compiler/FirstError.h"
#include "rocmlir/Compiler/Queries.h"
#include "rocmlir/Driver/ApplyDatabase.h"
#include "rocmlir/Driver/Tuner.h"
#include "rocmlir/Frontend/MigraphxToRock.h"
#include "rocmlir/Support/Try.h"

#include "mlir/Parser/Parser.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/ThreadPool.h"

#include <mutex>

using namespace mlir;
using namespace rocmlir;

namespace {

struct Job {
  const ModelSubgraph *subgraph;
  /// Empty for the default.
  std::string perfConfig;
};

/// Lowers the subgraph and calls `use` on the module. Diagnostics become the error.
template <typename T>
Result<T> withLowered(const ModelSubgraph &subgraph, function_ref<FailureOr<T>(ModuleOp)> use) {
  DialectRegistry registry;
  registerMigraphxDialects(registry);
  registerCompilerDialects(registry);
  MLIRContext context(registry, MLIRContext::Threading::DISABLED);
  context.printOpOnDiagnostic(false);
  FirstError error(&context);
  PassManager lowering(&context);
  buildMigraphxPipeline(lowering, FunctionKind::Kernel);
  OwningOpRef<ModuleOp> module = parseSourceString<ModuleOp>(subgraph.text, &context);
  if (module && succeeded(lowering.run(*module)))
    if (FailureOr<T> result = use(*module); succeeded(result))
      return std::move(*result);
  return fail("cannot compile the kernel ", subgraph.name, ": ", error.failure().message);
}

/// Puts the launches of each problem where the package launches it. One problem is done before the
/// next starts, so their workspaces all lie at the end of the arena.
void expandLaunches(Package &package, MutableArrayRef<Result<Package>> problems) {
  std::vector<int64_t> firstKernels;
  for (Result<Package> &problem : problems) {
    firstKernels.push_back(std::ssize(package.kernels));
    llvm::move(problem->kernels, std::back_inserter(package.kernels));
  }
  int64_t workspace = llvm::alignTo(package.arenaBytes, arenaAlignment);
  for (PackageLaunch &outer : std::exchange(package.launches, {})) {
    const Package &problem = *problems[outer.kernel];
    for (PackageBuffer buffer : llvm::drop_begin(problem.buffers, outer.buffers.size())) {
      buffer.arenaOffset += workspace;
      outer.buffers.push_back(std::ssize(package.buffers));
      package.buffers.push_back(buffer);
      package.arenaBytes = std::max(package.arenaBytes, workspace + problem.arenaBytes);
    }
    for (PackageLaunch inner : problem.launches) {
      inner.kernel += firstKernels[outer.kernel];
      inner.label = outer.label;
      for (int64_t &buffer : inner.buffers)
        buffer = outer.buffers[buffer];
      package.launches.push_back(inner);
    }
  }
}

/// `package` has one launch for each use of a job, which stands where the kernel's number will.
Result<Package> addKernels(Package package, ArrayRef<Job> jobs, const ModelOptions &options) {
  std::optional<TuningDatabase> database;
  if (!options.tuningDatabase.empty()) {
    Result<TuningDatabase> read = TuningDatabase::read(options.tuningDatabase);
    ROCMLIR_TRY(read);
    database = std::move(*read);
  }
  std::vector<Result<Package>> results(jobs.size(), Failure{});
  size_t finished = 0;
  std::mutex progressLock;
  llvm::DefaultThreadPool pool(llvm::hardware_concurrency(options.threads));
  for (size_t i = 0; i < jobs.size(); ++i) {
    pool.async([&, i] {
      results[i] =
          withLowered<Package>(*jobs[i].subgraph, [&](ModuleOp module) -> FailureOr<Package> {
            if ((database && failed(applyTuningDatabase(module, *database))) ||
                failed(compile(module, {.arch = options.arch, .perfConfig = jobs[i].perfConfig})))
              return failure();
            Result<Package> launches = collectLaunches(module);
            if (!launches)
              return emitError(module.getLoc(), launches.message());
            return std::move(*launches);
          });
      std::lock_guard<std::mutex> lock(progressLock);
      if (results[i])
        options.progress(llvm::formatv("compiled {0} of {1}: {2}", ++finished, jobs.size(),
                                       jobs[i].subgraph->name));
    });
  }
  pool.wait();

  for (Result<Package> &problem : results)
    ROCMLIR_TRY(problem);
  expandLaunches(package, results);
  ROCMLIR_TRY(package.validate());
  return package;
}

/// Buffers like those of `launch` but with no contents of their own. Integers are all zero, which
/// is an index into any table.
std::vector<int64_t> addTrialBuffers(Package &trials, const Package &model,
                                     const PackageLaunch &launch) {
  std::vector<int64_t> indices;
  for (int64_t index : launch.buffers) {
    const PackageBuffer &original = model.buffers[index];
    indices.push_back(std::ssize(trials.buffers));
    PackageBuffer &buffer = trials.buffers.emplace_back(
        PackageBuffer{std::to_string(indices.back()), PackageBuffer::Role::Input,
                      original.elementType, original.shape});
    if (!buffer.type().isFloat())
      buffer.range = NumberRange{0, 0};
  }
  trials.buffers.back().role = PackageBuffer::Role::Output;
  return indices;
}

} // namespace

Result<Package> rocmlir::compileModel(PlannedModel model, const ModelOptions &options) {
  std::vector<Job> jobs;
  std::map<std::string, std::string> unused = options.perfConfigs;
  for (const ModelSubgraph &subgraph : model.subgraphs) {
    auto chosen = unused.extract(subgraph.name);
    jobs.push_back({&subgraph, chosen ? chosen.mapped() : ""});
  }
  if (!unused.empty())
    return fail("the model has no kernel named '", unused.begin()->first, "'");
  return addKernels(std::move(model.package), jobs, options);
}

Result<Package> rocmlir::compileModel(const std::string &path, const ModelOptions &options) {
  Result<PlannedModel> model = planModel(path, options);
  if (!model)
    return model.failure();
  return compileModel(std::move(*model), options);
}

Result<std::map<std::string, std::string>>
rocmlir::tuneModel(const PlannedModel &model, const ModelOptions &options, Tuner &tuner) {
  std::map<std::string, std::string> winners;
  for (const ModelSubgraph &subgraph : model.subgraphs) {
    options.progress("tuning " + subgraph.name);
    Result<std::string> winner =
        withLowered<std::string>(subgraph, [&](ModuleOp module) { return tuner.tune(module); });
    ROCMLIR_TRY(winner);
    winners[subgraph.name] = *winner;
  }
  return winners;
}

Result<Package> rocmlir::compileTrials(const PlannedModel &model, const ModelOptions &options) {
  Package trials{"trials of " + model.package.description};
  std::vector<Job> jobs;
  for (auto [index, subgraph] : llvm::enumerate(model.subgraphs)) {
    auto configs = withLowered<std::vector<std::string>>(
        subgraph, [](ModuleOp module) { return listTuningSpace(module, TuningSpace::Quick); });
    if (!configs)
      return configs.failure();
    auto launch = std::ranges::find(model.package.launches, int64_t(index), &PackageLaunch::kernel);
    std::vector<int64_t> buffers = addTrialBuffers(trials, model.package, *launch);
    for (const std::string &config : *configs) {
      trials.launches.push_back({std::ssize(jobs), buffers, subgraph.name});
      jobs.push_back({&subgraph, config});
    }
  }
  return addKernels(std::move(trials), jobs, options);
}
