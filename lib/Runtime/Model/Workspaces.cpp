#include "rocmlir/Runtime/Workspaces.h"

#include "../Device/Checks.h"
#include "rocmlir/Support/Try.h"

#include <algorithm>
#include <cstring>

using namespace rocmlir;

/// A host can queue calls on new streams faster than the device ends them. Past this many, a
/// stream waits its turn for a workspace.
static constexpr int mostPending = 8;

static Caller getCaller() {
  thread_local std::shared_ptr<void> token = std::make_shared<char>();
  return token;
}

Workspaces::Workspaces(Device &device, const Package &package)
    : device(device), package(package),
      faultWords(package.watches ? package.watches->buffers.size() * Watches::faultWords : 0) {}

Workspaces::~Workspaces() {
  (void)wait();
  for (Workspace &workspace : all) {
    if (workspace.faults)
      device.freePinned(workspace.faults);
    if (workspace.end)
      device.destroyEvent(*workspace.end);
    if (workspace.ownStream)
      device.destroyStream(*workspace.ownStream);
  }
}

Result<Workspace *> Workspaces::take(const Queue &queue, int64_t bytes) {
  std::lock_guard lock(mutex);
  auto isFree = [&](const Workspace &each) {
    return !each.isTaken && each.capture == queue.capture;
  };
  auto chosen = std::ranges::find_if(all, [&](const Workspace &each) {
    return isFree(each) && each.stream == queue.stream && (!queue.capture || each.bytes >= bytes);
  });
  if (chosen == all.end() && !queue.capture) {
    int pending = 0;
    for (auto each = all.begin(); each != all.end(); ++each) {
      if (!isFree(*each))
        continue;
      Result<bool> isIdle = each->isPending ? device.hasPassed(*each->end) : true;
      ROCMLIR_TRY(isIdle);
      each->isPending = !*isIdle;
      pending += each->isPending;
      if (*isIdle && (chosen == all.end() || each->bytes > chosen->bytes))
        chosen = each;
    }
    if (chosen == all.end() && pending >= mostPending)
      chosen = std::ranges::find_if(all, isFree);
  }
  if (chosen == all.end()) {
    chosen = all.emplace(all.end());
    chosen->capture = queue.capture;
  }
  all.splice(all.end(), all, chosen);
  chosen->isTaken = true;
  if (faultWords && !queue.waits) {
    std::erase_if(chosen->callers, std::mem_fn(&Caller::expired));
    chosen->callers.insert(getCaller());
  }
  return &*chosen;
}

Status Workspaces::grow(Workspace &workspace, int64_t bytes) {
  if (workspace.isPending)
    ROCMLIR_TRY(device.synchronizeEvent(*workspace.end));
  // Each step of a decoder is a little larger than the last, and growing waits for the device.
  bytes = std::max(bytes, workspace.bytes + workspace.bytes / 4);
  workspace.memory = {};
  Result<DeviceBuffer> memory = DeviceBuffer::allocate(device, bytes);
  std::lock_guard lock(mutex);
  totalBytes -= std::exchange(workspace.bytes, 0);
  ROCMLIR_TRY(memory);
  workspace.memory = std::move(*memory);
  totalBytes += workspace.bytes = bytes;
  return ok();
}

Status Workspaces::makeReady(Workspace &workspace, const Queue &queue, int64_t bytes) {
  if (faultWords && !workspace.faults) {
    // Kernels take aligned pointers, and twice the words keeps the second half so.
    Result<DeviceAddress> faults = device.allocatePinned(4 * faultWords * 8);
    ROCMLIR_TRY(faults);
    std::memset(reinterpret_cast<void *>(*faults), 0, 4 * faultWords * 8);
    std::lock_guard lock(mutex);
    workspace.faults = *faults;
  }
  if (!queue.capture && !workspace.end) {
    Result<Event> event = device.createEvent();
    ROCMLIR_TRY(event);
    workspace.end = *event;
    workspace.replayer = device.createReplayer();
  }
  if (!queue.stream && !workspace.ownStream) {
    Result<Stream> stream = device.createStream();
    ROCMLIR_TRY(stream);
    workspace.ownStream = *stream;
  }
  if (workspace.bytes < bytes)
    ROCMLIR_TRY(grow(workspace, bytes));
  workspace.stream = queue.stream ? *queue.stream : *workspace.ownStream;
  // Even the same handle may be another stream: a new one, or another thread's default.
  return workspace.isPending ? device.queueWait(*workspace.end, workspace.stream) : ok();
}

Status Workspaces::use(const Queue &queue, int64_t bytes,
                       const std::function<Status(const Workspace &, DeviceAddress)> &work) {
  Result<Workspace *> taken = take(queue, bytes);
  ROCMLIR_TRY(taken);
  Workspace &workspace = **taken;
  Status status = makeReady(workspace, queue, bytes);
  bool isPending = workspace.isPending;
  if (status) {
    DeviceAddress faults = workspace.faults + (queue.waits ? 2 * faultWords * 8 : 0);
    status = work(workspace, faults);
    // Work that failed may have queued some of its launches.
    Status ended = queue.capture ? ok()
                   : queue.waits ? device.synchronize(workspace.stream)
                                 : device.recordEvent(*workspace.end, workspace.stream);
    isPending = !queue.capture && !queue.waits;
    if (!ended)
      status = ended;
    if (queue.waits && hasFault(faults))
      status = reportFault(faults);
  }
  std::lock_guard lock(mutex);
  workspace.isPending = isPending;
  workspace.isTaken = false;
  return status;
}

bool Workspaces::hasFault(DeviceAddress faults) const {
  const auto *words = reinterpret_cast<const volatile int64_t *>(faults);
  for (size_t i = 0; faults && i < faultWords; i += Watches::faultWords)
    if (words[i])
      return true;
  return false;
}

Status Workspaces::reportFault(DeviceAddress faults) {
  auto *words = reinterpret_cast<int64_t *>(faults);
  std::vector<int64_t> seen(words, words + faultWords);
  std::fill_n(words, faultWords, 0);
  return checkWatches(package, seen);
}

static bool hasOtherCallers(const Workspace &workspace) {
  return workspace.callers.size() > workspace.callers.count(getCaller());
}

Status Workspaces::poll() {
  std::lock_guard lock(mutex);
  for (Workspace &workspace : all) {
    // Asked before the words are read, so that no fault comes between the two.
    bool isQuiet = !workspace.isTaken && !workspace.capture, isDone = false;
    if (isQuiet && hasOtherCallers(workspace)) {
      Result<bool> hasPassed = workspace.isPending ? device.hasPassed(*workspace.end) : true;
      ROCMLIR_TRY(hasPassed);
      isDone = *hasPassed;
    }
    if (hasFault(workspace.faults)) {
      // A kernel may have stored only the first of a fault's words.
      if (workspace.isPending)
        ROCMLIR_TRY(device.synchronizeEvent(*workspace.end));
      std::erase_if(unreported, [](const auto &entry) { return entry.first.expired(); });
      if (Status status = reportFault(workspace.faults); !status) {
        unreported.emplace(getCaller(), status.message());
        for (const Caller &caller : workspace.callers)
          unreported.emplace(caller, status.message());
      }
      isDone = isQuiet;
    }
    if (isDone)
      workspace.callers.clear();
  }
  if (auto own = unreported.extract(getCaller()))
    return fail("in an earlier call, ", own.mapped());
  return ok();
}

Status Workspaces::wait() {
  std::vector<Event> ends;
  {
    std::lock_guard lock(mutex);
    for (const Workspace &workspace : all)
      if (workspace.isPending)
        ends.push_back(*workspace.end);
  }
  for (Event end : ends)
    ROCMLIR_TRY(device.synchronizeEvent(end));
  // Nothing says on which streams a graph is replayed.
  if (isCaptured())
    ROCMLIR_TRY(device.synchronizeAllStreams());
  return poll();
}

bool Workspaces::isCaptured() const {
  std::lock_guard lock(mutex);
  return std::ranges::any_of(all, [](const Workspace &each) { return each.capture.has_value(); });
}

int64_t Workspaces::countBytes() const {
  std::lock_guard lock(mutex);
  return totalBytes;
}
