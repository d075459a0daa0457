// The memory that a model's calls work in. No two calls that may overlap on the device share any,
// and there are only as many workspaces as calls have overlapped.

#pragma once

#include "rocmlir/Runtime/Device.h"
#include "rocmlir/Runtime/Package.h"

#include <list>
#include <map>
#include <mutex>
#include <set>

namespace rocmlir {

/// How a call is queued.
struct Queue {
  /// Without one, the call uses its workspace's own.
  std::optional<Stream> stream;
  std::optional<uint64_t> capture;
  bool waits = false;
};

/// Stands for a thread, and expires with it.
using Caller = std::weak_ptr<void>;

struct Workspace {
  DeviceBuffer memory;
  int64_t bytes = 0;
  /// Pinned: Watches::faults for the calls that are queued, then for a call that waits.
  DeviceAddress faults = 0;
  std::optional<Stream> ownStream;
  /// Null under a capture, and on a device that has none.
  std::unique_ptr<Replayer> replayer;
  /// Of the last call. `end` follows it there if it `isPending`.
  Stream stream = nullptr;
  std::optional<Event> end;
  bool isPending = false;
  /// Those whose queued calls are not yet known to be good.
  std::set<Caller, std::owner_less<>> callers;
  /// A graph may be replayed at any time, so it keeps the workspace for good.
  std::optional<uint64_t> capture;
  /// While a thread is queueing a call, only that thread may touch the workspace.
  bool isTaken = false;
};

/// Call all of this within Device::runBesideCaptures.
class Workspaces {
public:
  Workspaces(Device &device, const Package &package);
  ~Workspaces();

  /// Runs `work` on a workspace of that many bytes, which is free by the time that the workspace's
  /// `stream` gets to it. If the call waits, so does this, and it fails if a watch has.
  Status use(const Queue &queue, int64_t bytes,
             const std::function<Status(const Workspace &, DeviceAddress faults)> &work);
  /// Reports a fault of a queued call: to the thread that finds it, and once to each whose call it
  /// may have been. Waits only if there is one, for its details.
  Status poll();
  Status wait();

  bool isCaptured() const;
  int64_t countBytes() const;

private:
  Result<Workspace *> take(const Queue &queue, int64_t bytes);
  Status makeReady(Workspace &workspace, const Queue &queue, int64_t bytes);
  Status grow(Workspace &workspace, int64_t bytes);
  bool hasFault(DeviceAddress faults) const;
  Status reportFault(DeviceAddress faults);

  Device &device;
  const Package &package;
  size_t faultWords;
  mutable std::mutex mutex;
  /// The one that was taken longest ago is first.
  std::list<Workspace> all;
  std::map<Caller, std::string, std::owner_less<>> unreported;
  int64_t totalBytes = 0;
};

} // namespace rocmlir
