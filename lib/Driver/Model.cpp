// Compiles a model's distinct kernels through the compiler's public interface, each in a context of
// its own and all cores at once.

#include "rocmlir/Model/Model.h"
#include "rocmlir/Compiler/Compiler.h"
#include "rocmlir/Compiler/FirstError.h"
#include "rocmlir/Compiler/Queries.h"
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

/// Gives the package one kernel for each job.
Result<Package> addKernels(Package package, ArrayRef<Job> jobs, const ModelOptions &options) {
  std::vector<Result<std::vector<Kernel>>> results(jobs.size(), Failure{});
  size_t finished = 0;
  std::mutex progressLock;
  llvm::DefaultThreadPool pool(llvm::hardware_concurrency(options.threads));
  for (size_t i = 0; i < jobs.size(); ++i) {
    pool.async([&, i] {
      results[i] = withLowered<std::vector<Kernel>>(*jobs[i].subgraph, [&](ModuleOp module) {
        return compile(module, {.arch = options.arch, .perfConfig = jobs[i].perfConfig});
      });
      std::lock_guard<std::mutex> lock(progressLock);
      if (results[i])
        options.progress(llvm::formatv("compiled {0} of {1}: {2}", ++finished, jobs.size(),
                                       jobs[i].subgraph->name));
    });
  }
  pool.wait();

  for (Result<std::vector<Kernel>> &kernels : results) {
    if (!kernels)
      return kernels.failure();
    package.kernels.push_back(std::move(kernels->front()));
  }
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
