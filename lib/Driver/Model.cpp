// Compiles a model's distinct kernels through the compiler's public interface, each in a context of
// its own and all cores at once.

#include "rocmlir/Model/Model.h"
#include "Choices.h"

#include "mlir/Rock/KernelAttrs.h"
#include "mlir/Rock/Sizes.h"
#include "rocmlir/Compiler/Compiler.h"
#include "rocmlir/Compiler/FirstError.h"
#include "rocmlir/Compiler/GemmCosts.h"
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

bool hasSizes(const ModelSubgraph &subgraph) {
  return StringRef(subgraph.text).contains(rock::sizesAttrName);
}

bool hasProduct(const ModelSubgraph &subgraph) {
  return StringRef(subgraph.text).contains("dot ") ||
         StringRef(subgraph.text).contains("convolution ");
}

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
  return fail("cannot compile the kernel ", subgraph.name, ": ", error.failure().message,
              hasSizes(subgraph) ? "; the model " + std::string(needsFixedSizes) +
                                       ": give them with --shape, --dim or --input"
                                 : "");
}

struct VariedKernel {
  Variants variants;
  std::vector<ModelSubgraph> subgraphs;
};

FailureOr<VariedKernel> vary(const ModelSubgraph &subgraph, ModuleOp lowered,
                             const ModelOptions &options) {
  // More plans than these gain little, and each takes its time to compile: on NVIDIA twice, since
  // the driver compiles it again.
  bool isCheap = getDriverFor(options.arch) == DeviceKind::Hip;
  size_t mostPlans = !rock::findRootOp(lowered)                ? 2
                     : !subgraph.name.starts_with("attention") ? (isCheap ? 14 : 8)
                                                               : (isCheap ? 8 : 6);
  FailureOr<Variants> variants = chooseVariants(lowered, mostPlans, {.arch = options.arch});
  if (failed(variants))
    return failure();
  VariedKernel varied{*variants};
  if (!hasSizes(subgraph) && variants->variants.front().parts == 1)
    return varied;
  for (const Variants::Variant &variant : variants->variants) {
    OwningOpRef<ModuleOp> module = parseSourceString<ModuleOp>(subgraph.text, lowered.getContext());
    if (failed(applyVariant(*module, variant)))
      return failure();
    ModelSubgraph &own = varied.subgraphs.emplace_back(ModelSubgraph{subgraph.name});
    if (variants->variants.size() > 1)
      own.name += "_plan" + std::to_string(varied.subgraphs.size());
    rock::findKernels(*module).front().setName(own.name);
    llvm::raw_string_ostream text(own.text);
    module->print(text);
  }
  return varied;
}

/// The workspace of a split has room for the padding too, so its rules also limit that.
void chooseByRealTokens(Variants &variants, std::vector<int64_t> &scalars, int64_t padded,
                        int64_t real) {
  size_t place = std::ranges::find(scalars, padded) - scalars.begin();
  if (place == scalars.size())
    return;
  scalars[place] = real;
  scalars.push_back(padded);
  for (Variants::Rule &rule : variants.rules) {
    constexpr int64_t mostPadding = 4;
    SizeLimits limits;
    if (variants.variants[rule.variant].parts > 1)
      limits.most = std::min(limits.most, mostPadding * rule.limits[place].most);
    rule.limits.push_back(limits);
  }
}

/// Replaces the number of each job by that of its kernel, which a merge may follow.
void insertKernels(Package &package, MutableArrayRef<Result<std::vector<Kernel>>> jobs) {
  std::vector<int64_t> places;
  for (Result<std::vector<Kernel>> &kernels : jobs) {
    places.push_back(std::ssize(package.kernels));
    llvm::move(*kernels, std::back_inserter(package.kernels));
  }
  for (KernelChoice &choice : package.choices)
    std::tie(choice.kernel, choice.replacement) =
        std::pair(places[choice.kernel], places[choice.replacement]);
  for (PackageLaunch &launch : package.launches)
    launch.kernel = places[launch.kernel];
}

/// `package` has one launch for each use of a job, which stands where the kernel's number will.
Result<Package> addKernels(Package package, ArrayRef<Job> jobs, const ModelOptions &options) {
  std::optional<TuningDatabase> database;
  if (!options.tuningDatabase.empty()) {
    Result<TuningDatabase> read = TuningDatabase::read(options.tuningDatabase);
    ROCMLIR_TRY(read);
    database = std::move(*read);
  }
  std::vector<Result<std::vector<Kernel>>> results(jobs.size(), Failure{});
  size_t finished = 0;
  std::mutex progressLock;
  llvm::DefaultThreadPool pool(llvm::hardware_concurrency(options.threads));
  for (size_t i = 0; i < jobs.size(); ++i) {
    pool.async([&, i] {
      results[i] = withLowered<std::vector<Kernel>>(
          *jobs[i].subgraph, [&](ModuleOp module) -> FailureOr<std::vector<Kernel>> {
            if (database && jobs[i].subgraph->isPlanned &&
                failed(applyTuningDatabase(module, *database)))
              return failure();
            return compile(module, {.arch = options.arch, .perfConfig = jobs[i].perfConfig});
          });
      std::lock_guard<std::mutex> lock(progressLock);
      if (results[i])
        options.progress(llvm::formatv("compiled {0} of {1}: {2}", ++finished, jobs.size(),
                                       jobs[i].subgraph->name));
    });
  }
  pool.wait();

  for (Result<std::vector<Kernel>> &kernels : results)
    ROCMLIR_TRY(kernels);
  insertKernels(package, results);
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

bool rocmlir::isFoldingFaster(const ModelSubgraph &gemm, double readers) {
  Result<GemmCosts> costs = withLowered<GemmCosts>(gemm, estimateGemm);
  if (!costs)
    return false;
  // By the cycle model, the longer epilogues take back this much of the launch, and this much of
  // the pass for each matrix of the norm's size that they write.
  constexpr double ofLaunch = 1.0 / 3, ofPass = 1.0 / 3;
  return costs->ofLaunch * (1 - ofLaunch) + costs->ofPass * (1 - ofPass * (readers + 1)) >
         costs->ofStayingWhole;
}

Status rocmlir::addVariants(PlannedModel &model, const ModelOptions &options) {
  if (std::exchange(model.hasVariants, true))
    return ok();
  std::vector<Result<VariedKernel>> all(model.subgraphs.size(), VariedKernel());
  llvm::DefaultThreadPool pool(llvm::hardware_concurrency(options.threads));
  for (size_t i = 0; i < all.size(); ++i)
    if (hasSizes(model.subgraphs[i]) || hasProduct(model.subgraphs[i]))
      pool.async([&, i] {
        all[i] = withLowered<VariedKernel>(model.subgraphs[i], [&](ModuleOp module) {
          return vary(model.subgraphs[i], module, options);
        });
      });
  pool.wait();

  Package &package = model.package;
  for (auto [index, varied] : llvm::enumerate(all)) {
    ROCMLIR_TRY(varied);
    if (varied->subgraphs.empty())
      continue;
    std::vector<int64_t> kernels{int64_t(index)};
    model.subgraphs[index] = varied->subgraphs.front();
    for (const ModelSubgraph &variant : llvm::drop_begin(varied->subgraphs)) {
      kernels.push_back(std::ssize(model.subgraphs));
      model.subgraphs.push_back(variant);
    }
    std::vector<int64_t> scalars =
        std::ranges::find(package.launches, int64_t(index), &PackageLaunch::kernel)->scalars;
    if (model.tokens)
      chooseByRealTokens(varied->variants, scalars, *model.tokens, package.tokenCount->scalar);
    addChoices(package, varied->variants, kernels, scalars);
  }
  return ok();
}

Result<Package> rocmlir::compileModel(PlannedModel model, const ModelOptions &options) {
  ROCMLIR_TRY(addVariants(model, options));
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
  ModelOptions weighed = options;
  if (!weighed.isFoldingFaster)
    weighed.isFoldingFaster = isFoldingFaster;
  Result<PlannedModel> model = planModel(path, weighed);
  if (!model)
    return model.failure();
  return compileModel(std::move(*model), options);
}

Result<std::map<std::string, std::string>> rocmlir::tuneModel(const PlannedModel &model,
                                                              const ModelOptions &options,
                                                              Tuner &tuner, Deadline deadline) {
  std::map<std::string, std::string> winners;
  std::optional<PlannedModel> varied;
  if (!model.hasVariants)
    ROCMLIR_TRY(addVariants(varied.emplace(model), options));
  const std::vector<ModelSubgraph> &subgraphs = (varied ? *varied : model).subgraphs;
  int64_t left = llvm::count_if(subgraphs, std::mem_fn(&ModelSubgraph::isPlanned));
  for (const ModelSubgraph &subgraph : subgraphs) {
    if (!subgraph.isPlanned)
      continue;
    auto now = std::chrono::steady_clock::now();
    if (deadline && now >= *deadline) {
      options.progress(llvm::formatv("the time is up, with {} of the kernels not tuned", left));
      break;
    }
    Deadline ofKernel = deadline ? Deadline(now + (*deadline - now) / left) : deadline;
    --left;
    options.progress("tuning " + subgraph.name);
    Result<std::string> winner = withLowered<std::string>(
        subgraph, [&](ModuleOp module) { return tuner.tune(module, ofKernel); });
    ROCMLIR_TRY(winner);
    winners[subgraph.name] = *winner;
  }
  return winners;
}

Result<Package> rocmlir::compileTrials(const PlannedModel &model, const ModelOptions &options) {
  Package trials{"trials of " + model.package.description};
  std::vector<Job> jobs;
  for (auto [index, subgraph] : llvm::enumerate(model.subgraphs)) {
    if (hasSizes(subgraph))
      return fail("a package of trials ", needsFixedSizes,
                  "; give them with --shape, --dim or --input, or tune without -o");
    if (!subgraph.isPlanned)
      continue;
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
