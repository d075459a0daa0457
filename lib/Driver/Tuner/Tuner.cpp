#include "rocmlir/Driver/Tuner.h"

#include "rocmlir/Compiler/Queries.h"
#include "rocmlir/Support/Try.h"

#include <chrono>

using namespace mlir;
using namespace rocmlir;

/// In the order of SearchWidth.
static constexpr StringLiteral widthNames[] = {"quick", "greedy", "full", "exhaustive"};
static constexpr TuningSpace spaces[] = {TuningSpace::Quick, TuningSpace::Exhaustive,
                                         TuningSpace::Full, TuningSpace::Exhaustive};

/// Other processes may add rows. Each write makes a new and longer file, and only then is it read
/// again.
Status Tuner::refreshDatabase() {
  llvm::sys::fs::file_status now;
  if (options.database.empty() || (!llvm::sys::fs::status(options.database, now) && seen &&
                                   equivalent(*seen, now) && seen->getSize() == now.getSize()))
    return ok();
  // Adding nothing shows now, and not after hours, that the file cannot be written.
  ROCMLIR_TRY(TuningDatabase::append(options.database, {}));
  Result<TuningDatabase> read = TuningDatabase::read(options.database);
  ROCMLIR_TRY(read);
  database = std::move(*read);
  seen = exists(now) ? std::optional(now) : std::nullopt;
  return ok();
}

/// A row counts if it comes from a search at least as wide, timed at least as well.
const TuningRecord *Tuner::findEarlierResult(const TuningKey &key,
                                             const CandidateTimer &timer) const {
  for (const TuningRecord *record : database.find(key))
    if (!options.retunes && record->isMeasured >= timer.measures() &&
        llvm::is_contained(ArrayRef(widthNames).drop_front(int(options.width)), record->space))
      return record;
  return nullptr;
}

Result<std::string> Tuner::search(ModuleOp module, const TuningKey &key,
                                  ArrayRef<std::string> candidates, CandidateTimer &timer) const {
  options.tell("timing with " + timer.describe());
  auto start = std::chrono::steady_clock::now();
  Search search(module, timer, options.search);
  ROCMLIR_TRY(options.width == SearchWidth::Greedy ? search.runGreedily(candidates)
                                                   : search.run(candidates));
  const Trial *best = search.getBest(), &first = search.getTrials().front();
  if (!best)
    return fail("no candidate ran: ", first.time.message());

  double nanoseconds = best->time->nanoseconds;
  if (search.countResumed())
    options.tell(llvm::formatv("took {} times from an earlier run", search.countResumed()));
  std::string verdict =
      llvm::formatv("best: {} at {:F2} us, {}", best->perfConfig, nanoseconds / 1000,
                    timer.measures() ? "measured" : "estimated");
  if (first.time && options.configs.empty())
    verdict += llvm::formatv("; the default takes {:F3} times as long",
                             first.time->nanoseconds / nanoseconds);
  if (search.countSkipped())
    verdict += llvm::formatv("; no time was left for {} more", search.countSkipped());
  options.tell(verdict);
  if (options.database.empty())
    return best->perfConfig;
  std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  StringRef space = search.countSkipped() ? "partial" : StringRef(widthNames[int(options.width)]);
  ROCMLIR_TRY(TuningDatabase::append(options.database,
                                     {{key, best->perfConfig, key.flops() / nanoseconds / 1000,
                                       space.str(), timer.measures(), elapsed.count()}}));
  if (!search.countSkipped())
    search.discardJournal();
  return best->perfConfig;
}

FailureOr<std::string> Tuner::tune(ModuleOp module, Deadline deadline) {
  options.search.deadline = deadline;
  auto refuse = [&](const std::string &message) {
    return emitError(UnknownLoc::get(module.getContext()), message);
  };
  FailureOr<std::string> keyText = getTuningKey(module);
  if (failed(keyText))
    return failure();
  Result<TuningKey> key = TuningKey::parse(*keyText);
  if (!key)
    return refuse(key.message());
  Result<std::unique_ptr<CandidateTimer>> timer =
      CandidateTimer::open(key->chip(), key->computeUnits, options.timer);
  if (Status status = timer ? refreshDatabase() : timer.failure(); !status)
    return refuse(status.message());
  if (const TuningRecord *earlier = findEarlierResult(*key, **timer)) {
    options.tell("already tuned: " + earlier->perfConfig + "; --retune tunes it again");
    return earlier->perfConfig;
  }
  FailureOr<std::vector<std::string>> candidates =
      options.configs.empty() ? listTuningSpace(module, spaces[int(options.width)])
                              : options.configs;
  if (failed(candidates))
    return failure();
  Result<std::string> winner = search(module, *key, *candidates, **timer);
  if (!winner)
    return refuse(winner.message());
  return *winner;
}
