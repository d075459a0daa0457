#include "Scheduler.h"

#include "llvm/Support/Threading.h"

#include <algorithm>
#include <condition_variable>
#include <thread>

namespace rocmlir::sim {
namespace {

/// A wait may yet end by itself, on a count. At a standstill, this many workgroups get the chance.
constexpr unsigned mostInsisting = 16;

void deduplicate(std::vector<Finding> &findings) {
  std::ranges::sort(findings, {}, [](const Finding &finding) {
    return std::tie(finding.pc, finding.kind, finding.workgroup);
  });
  auto repeats = std::ranges::unique(
      findings, {}, [](const Finding &finding) { return std::tie(finding.pc, finding.kind); });
  findings.erase(repeats.begin(), repeats.end());
}

class Scheduler {
public:
  Scheduler(const Dispatch &dispatch, const Schedule &schedule)
      : dispatch(dispatch), schedule(schedule), total(dispatch.grid.count()),
        capacity(dispatch.occupancy().first * dispatch.computeUnits), stoppedAt(total) {}

  Result<LaunchResult> run() {
    uint64_t threads = std::min<uint64_t>(
        llvm::hardware_concurrency(schedule.threads).compute_thread_count(), total);
    std::vector<std::jthread> others;
    for (uint64_t i = 1; i < threads; ++i)
      others.emplace_back([this] { work(); });
    work();
    others.clear();
    if (schedule.progress && done < total)
      schedule.progress(total, total);
    if (failure)
      return *failure;
    if (!waiting.empty() && stoppedAt == total)
      waiting.begin()->second.runner->reportWaiting(total - next);

    LaunchResult result{.isComplete = done == total && stoppedAt == total};
    for (const std::unique_ptr<Runner> &runner : runners) {
      result.counts += runner->counts;
      std::ranges::copy_if(runner->findings, std::back_inserter(result.findings),
                           [&](const Finding &finding) { return finding.workgroup <= stoppedAt; });
    }
    deduplicate(result.findings);
    return result;
  }

private:
  struct Waiter {
    Runner *runner;
    /// When it last started to run.
    uint64_t epoch;
    bool isStuck;
  };
  struct Job {
    enum Kind { Start, Resume, Insist };
    Kind kind;
    Runner *runner;
    uint64_t workgroup;
  };

  void work() {
    std::unique_lock lock(mutex);
    while (true) {
      std::optional<Job> job = choose();
      if (!job && !running)
        return;
      if (!job) {
        jobEnded.wait(lock);
        continue;
      }
      Runner &runner = *job->runner;
      uint64_t begun = epoch, changes = runner.changes;
      ++running;
      lock.unlock();
      Runner::Outcome outcome = job->kind == Job::Start ? schedule.start(runner, job->workgroup)
                                                        : runner.resume(job->kind == Job::Insist);
      lock.lock();
      --running;
      if (runner.changes != changes) {
        ++epoch;
        insisted = 0;
      }
      if (outcome == Runner::Waiting || outcome == Runner::Stuck)
        waiting[job->workgroup] = {&runner, begun, outcome == Runner::Stuck};
      else
        retire(runner, outcome);
      jobEnded.notify_all();
    }
  }

  std::optional<Job> choose() {
    if (next < total && stoppedAt == total && running + waiting.size() < capacity) {
      if (idle.empty())
        idle.push_back(runners.emplace_back(std::make_unique<Runner>(dispatch)).get());
      Job job{Job::Start, idle.back(), next++};
      idle.pop_back();
      return job;
    }
    Job::Kind kind = Job::Resume;
    auto found =
        std::ranges::find_if(waiting, [&](auto &pair) { return pair.second.epoch != epoch; });
    if (found == waiting.end() && !running && stoppedAt == total && insisted++ < mostInsisting) {
      kind = Job::Insist;
      found = std::ranges::find_if(waiting, [](auto &pair) { return !pair.second.isStuck; });
    }
    if (found == waiting.end())
      return std::nullopt;
    Job job{kind, found->second.runner, found->first};
    waiting.erase(found);
    return job;
  }

  void retire(Runner &runner, Runner::Outcome outcome) {
    ++done;
    insisted = 0;
    if (schedule.progress)
      schedule.progress(done, total);
    if (outcome == Runner::Stopped && runner.id < stoppedAt) {
      stoppedAt = runner.id;
      failure = runner.failure;
    }
    idle.push_back(&runner);
  }

  const Dispatch &dispatch;
  const Schedule &schedule;
  /// Workgroups in the launch, and on the chip at once.
  const uint64_t total, capacity;

  std::mutex mutex;
  std::condition_variable jobEnded;
  std::vector<std::unique_ptr<Runner>> runners;
  std::vector<Runner *> idle;
  /// By workgroup.
  std::map<uint64_t, Waiter> waiting;
  uint64_t next = 0, done = 0;
  unsigned running = 0, insisted = 0;
  /// Counts the jobs that changed global memory.
  uint64_t epoch = 0;
  /// The earliest workgroup that stopped the launch. All before it run as far as they can.
  uint64_t stoppedAt;
  std::optional<Failure> failure;
};

} // namespace

Result<LaunchResult> runWorkgroups(const Dispatch &dispatch, const Schedule &schedule) {
  return Scheduler(dispatch, schedule).run();
}

} // namespace rocmlir::sim
