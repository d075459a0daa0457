// Runs the tools that lie beside this program, in a folder that goes when the work is done.

#pragma once

#include "rocmlir/Support/Result.h"

#include <chrono>
#include <filesystem>
#include <memory>
#include <vector>

namespace rocmlir {

class Workbench {
public:
  using Clock = std::chrono::steady_clock;

  static Result<std::unique_ptr<Workbench>> open();
  Workbench(const Workbench &) = delete;
  explicit Workbench(std::filesystem::path folder) : folder(std::move(folder)) {}
  ~Workbench();

  std::string path(std::string_view name) const { return folder / name; }
  /// Returns the tool's standard output. A failure holds its message, or how it ended.
  Result<std::string> run(std::vector<std::string> words) const;

  /// A tool that is still running then is killed.
  Clock::time_point deadline = Clock::time_point::max();

private:
  std::filesystem::path folder;
};

} // namespace rocmlir
