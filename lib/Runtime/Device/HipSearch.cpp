#include "HipSearch.h"

#include "rocmlir/Runtime/Device.h"

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <link.h>
#include <mutex>
#include <unistd.h>

using namespace rocmlir;
namespace fs = std::filesystem;

namespace {

const std::string libraryName = "libamdhip64.so";

std::mutex preferredMutex;
std::vector<std::string> preferredFolders;

/// The entries of `folder` whose names start so, the highest version first.
std::vector<fs::path> listNewestFirst(const fs::path &folder, std::string_view start) {
  std::vector<fs::path> paths;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error))
    if (entry->path().filename().string().starts_with(start))
      paths.push_back(entry->path());
  std::ranges::sort(paths, [](auto &a, auto &b) { return strverscmp(a.c_str(), b.c_str()) > 0; });
  return paths;
}

struct Candidates {
  std::vector<std::string> names;
  std::vector<fs::path> files;

  void addFolder(const fs::path &folder) {
    for (const fs::path &path : listNewestFirst(folder, libraryName)) {
      std::error_code error;
      fs::path file = fs::canonical(path, error);
      if (!error && std::ranges::count(files, file) == 0) {
        files.push_back(file);
        names.push_back(file);
      }
    }
  }

  /// ROCm 6 and 7 have `lib`. From 7.14 on it is `core-X.Y/lib`, perhaps with no link to it.
  void addRocm(const fs::path &root) {
    addFolder(root / "lib");
    addFolder(root / "core/lib");
    for (const fs::path &core : listNewestFirst(root, "core-"))
      addFolder(core / "lib");
  }
};

std::string readWord(const fs::path &path) {
  std::string word;
  std::ifstream(path) >> word;
  return word;
}

} // namespace

void rocmlir::preferHipFolders(std::vector<std::string> folders) {
  std::lock_guard lock(preferredMutex);
  preferredFolders = std::move(folders);
}

std::vector<std::string> rocmlir::listLoadedHipLibraries() {
  std::vector<std::string> paths;
  dl_iterate_phdr(
      [](dl_phdr_info *info, size_t, void *list) {
        // A wheel that was repaired has a hash in the name.
        if (fs::path(info->dlpi_name).filename().string().starts_with("libamdhip64"))
          static_cast<std::vector<std::string> *>(list)->emplace_back(info->dlpi_name);
        return 0;
      },
      &paths);
  return paths;
}

std::vector<std::string> rocmlir::listInstalledHipLibraries() {
  Candidates found;
  if (const char *list = std::getenv("ROCMLIR_HIP_FOLDERS")) {
    std::istringstream folders(list);
    for (std::string folder; std::getline(folders, folder, ':');)
      found.addFolder(folder);
  }
  {
    std::lock_guard lock(preferredMutex);
    for (const std::string &folder : preferredFolders)
      found.addFolder(folder);
  }
  for (const char *variable : {"ROCM_PATH", "ROCM_HOME", "HIP_PATH"})
    if (const char *root = std::getenv(variable); root && *root)
      found.addRocm(root);
  for (int version = 10; version >= 6; --version)
    found.names.push_back(libraryName + "." + std::to_string(version));
  found.addRocm("/opt/rocm");
  for (const fs::path &root : listNewestFirst("/opt", "rocm-"))
    found.addRocm(root);
  // This may be of any age, and an old one leaves libraries behind that a newer one would pick up.
  found.names.push_back(libraryName);
  return found.names;
}

std::string rocmlir::findSignOfAmdGpu() {
  for (const char *path : {"/dev/kfd", "/sys/class/kfd/kfd"})
    if (access(path, F_OK) == 0)
      return path;
  // With no driver, an Instinct card is still an accelerator or a display controller with no
  // screen.
  for (const fs::path &card : listNewestFirst("/sys/bus/pci/devices", ""))
    if (std::string kind = readWord(card / "class");
        (kind.starts_with("0x1200") || kind.starts_with("0x0380")) &&
        readWord(card / "vendor") == "0x1002")
      return card;
  return "";
}
