#include "rocmlir/Driver/Search.h"

#include "mlir/Rock/KernelAttrs.h"
#include "rocmlir/Compiler/FirstError.h"
#include "rocmlir/Core/PerfConfig.h"
#include "rocmlir/Packaging/Packaging.h"
#include "rocmlir/Support/Files.h"
#include "rocmlir/Support/Try.h"

#include "mlir/Parser/Parser.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/ThreadPool.h"
#include "llvm/Support/xxhash.h"

#include <set>

using namespace mlir;
using namespace rocmlir;

/// Ends a journal's line, so that one that was cut short is not taken for a smaller number.
constexpr llvm::StringLiteral lineEnd = " ns";

static void forEachInParallel(size_t count, unsigned threads, function_ref<void(size_t)> work) {
  llvm::DefaultThreadPool pool(llvm::hardware_concurrency(threads));
  for (size_t index = 0; index < count; ++index)
    pool.async([=] { work(index); });
  pool.wait();
}

Search::Search(ModuleOp module, CandidateTimer &timer, SearchOptions options)
    : timer(timer), options(std::move(options)) {
  llvm::raw_string_ostream stream(source);
  module.print(stream);
  if (this->options.journalPrefix.empty())
    return;
  // The name stands for the version too: another release starts a journal of its own.
  uint64_t identity = llvm::xxh3_64bits(ROCMLIR_VERSION + timer.describe() + source);
  journalPath = this->options.journalPrefix + "." + llvm::utohexstr(identity) + ".partial";
  readJournal();
}

void Search::readJournal() {
  Result<std::string> text = readFile(journalPath);
  if (!text)
    return;
  for (StringRef line : llvm::split(*text, '\n')) {
    auto [perfConfig, number] = line.split('\t');
    if (double time = 0; number.consume_back(lineEnd) && !number.getAsDouble(time))
      journaled[perfConfig] = time;
  }
}

/// A journal that cannot be written costs only the chance to resume.
void Search::appendToJournal(const Trial &trial) const {
  if (journalPath.empty() || !trial.time)
    return;
  std::error_code error;
  llvm::raw_fd_ostream journal(journalPath, error, llvm::sys::fs::OF_Append);
  if (error)
    return;
  journal << llvm::formatv("\n{}\t{:F3}{}", trial.perfConfig, trial.time->nanoseconds, lineEnd);
  journal.close();
  journal.clear_error();
}

void Search::discardJournal() const {
  if (!journalPath.empty())
    std::remove(journalPath.c_str());
}

/// A context never frees its types and attributes, so each candidate gets its own.
Result<Package> Search::compile(const std::string &perfConfig) const {
  DialectRegistry registry;
  registerPackagingDialects(registry);
  MLIRContext context(registry, MLIRContext::Threading::DISABLED);
  FirstError error(&context);
  OwningOpRef<ModuleOp> module = parseSourceString<ModuleOp>(source, &context);
  if (!module)
    return error.failure();
  FailureOr<Package> package = compileToPackage(*module, {.compile = {.perfConfig = perfConfig}});
  if (failed(package))
    return error.failure();
  return std::move(*package);
}

/// The plan that the passes that judge a perf_config settle on. They use no file and no device.
Result<std::string> Search::findPlan(const std::string &perfConfig) const {
  DialectRegistry registry;
  registerPackagingDialects(registry);
  MLIRContext context(registry, MLIRContext::Threading::DISABLED);
  FirstError error(&context);
  OwningOpRef<ModuleOp> module = parseSourceString<ModuleOp>(source, &context);
  PassManager pm(&context);
  pm.enableVerifier(false);
  buildApplicabilityPipeline(pm, {.perfConfig = perfConfig});
  if (!module || failed(pm.run(*module)))
    return error.failure();
  auto plan = rock::findKernels(*module).front()->getAttrOfType<StringAttr>(rock::planAttrName);
  return plan ? plan.str() : perfConfig;
}

Status Search::run(ArrayRef<std::string> perfConfigs) {
  llvm::StringSet<> seen;
  for (const Trial &trial : trials)
    seen.insert(trial.perfConfig);
  std::vector<std::string> fresh;
  for (const std::string &perfConfig : perfConfigs)
    if (seen.insert(perfConfig).second)
      fresh.push_back(perfConfig);

  std::vector<std::optional<Result<Package>>> compiled(fresh.size());
  if (options.waitsForCompiles)
    forEachInParallel(fresh.size(), options.threads, [&](size_t index) {
      if (!journaled.contains(fresh[index]))
        compiled[index] = compile(fresh[index]);
    });
  auto measure = [&](size_t index) -> Result<Trial> {
    const std::string &perfConfig = fresh[index];
    if (auto known = journaled.find(perfConfig); known != journaled.end())
      return Trial{perfConfig, CandidateTime{known->second, {known->second}}};
    Result<Package> package = compiled[index] ? std::move(*compiled[index]) : compile(perfConfig);
    if (!package)
      if (Result<std::string> plan = findPlan(perfConfig);
          !plan && plan.message() == package.message())
        return Trial{perfConfig, package.failure()};
    Result<CandidateTime> time = package ? timer.time(*package) : package.failure();
    if (!time)
      return fail("tuning stopped at ", perfConfig, ": ", time.message());
    return Trial{perfConfig, std::move(time)};
  };

  std::mutex mutex;
  std::vector<std::optional<Trial>> finished(fresh.size());
  size_t reported = 0;
  auto report = [&](Trial &trial) {
    trials.push_back(std::move(trial));
    if (options.onTrial)
      options.onTrial(trials.back(), trials.size(), seen.size());
  };
  Status status = ok();
  forEachInParallel(fresh.size(), options.threads, [&](size_t index) {
    bool isLate = options.deadline && std::chrono::steady_clock::now() >= *options.deadline &&
                  !journaled.contains(fresh[index]);
    if (std::scoped_lock lock(mutex); !status || (isLate && (index > 0 || !trials.empty()))) {
      skipped += isLate;
      return;
    }
    Result<Trial> trial = measure(index);
    std::scoped_lock lock(mutex);
    if (!trial) {
      if (status)
        status = trial.failure();
      return;
    }
    if (journaled.contains(trial->perfConfig))
      ++resumed;
    else
      appendToJournal(*trial);
    finished[index] = std::move(*trial);
    for (; reported < finished.size() && finished[reported]; ++reported)
      report(*finished[reported]);
  });
  for (std::optional<Trial> &trial : llvm::drop_begin(finished, reported))
    if (trial && status)
      report(*trial);
  return status;
}

const Trial *Search::getBest() const {
  const Trial *best = nullptr;
  for (const Trial &trial : trials)
    if (trial.time && (!best || trial.time->nanoseconds < best->time->nanoseconds))
      best = &trial;
  return best;
}

Status Search::runGreedily(ArrayRef<std::string> ranked) {
  constexpr size_t mostTiles = 16, mostVariants = 32;
  auto tileOf = [](StringRef text) {
    PerfConfig config = *parsePerfConfig(text);
    return std::array{config.m, config.n, config.splitK};
  };
  std::set<std::array<int64_t, 3>> tiles;
  std::vector<std::string> step;
  for (const std::string &text : ranked)
    if (tiles.size() < mostTiles && tiles.insert(tileOf(text)).second)
      step.push_back(text);
  ROCMLIR_TRY(run(step));
  if (!getBest())
    return ok();

  step.clear();
  std::array bestTile = tileOf(getBest()->perfConfig);
  for (const std::string &text : ranked)
    if (step.size() < mostVariants && tileOf(text) == bestTile)
      step.push_back(text);
  ROCMLIR_TRY(run(step));

  auto vary = [&](int64_t PerfConfig::*field, ArrayRef<int64_t> values) {
    PerfConfig config = *parsePerfConfig(getBest()->perfConfig);
    std::vector<std::string> variants;
    for (int64_t value : values) {
      config.*field = value;
      // One that gives way to the nearest plan would time another candidate again.
      if (Result<std::string> plan = findPlan(spell(config)); !plan || *plan == spell(config))
        variants.push_back(spell(config));
    }
    return run(variants);
  };
  ROCMLIR_TRY(vary(&PerfConfig::wavesPerSimd, {1, 2, 3, 4}));
  if (parsePerfConfig(getBest()->perfConfig)->recipe != Recipe::Gemm)
    return ok();
  return vary(&PerfConfig::gridGroup, {1, 2, 4, 8, 16});
}
