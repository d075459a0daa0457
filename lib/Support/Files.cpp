#include "rocmlir/Support/Files.h"

#include "rocmlir/Support/Process.h"
#include "rocmlir/Support/Try.h"

#include <atomic>
#include <cerrno>
#include <cstring>
#include <fcntl.h>
#include <filesystem>
#include <sys/stat.h>
#include <unistd.h>

using namespace rocmlir;

namespace {

class Descriptor {
public:
  explicit Descriptor(int number) : number(number) {}
  Descriptor(const Descriptor &) = delete;
  Descriptor &operator=(const Descriptor &) = delete;
  ~Descriptor() { finish(); }

  /// Returns 0 or the errno, as the functions below do. Some file systems report a full disk here.
  int finish() { return number >= 0 && close(std::exchange(number, -1)) ? errno : 0; }

  int number;
};

/// Reading this much and refusing it stays well under 2 s and 1 GB.
constexpr uint64_t streamBytes = 512 << 20;

struct SizeLimit {
  uint64_t bytes;
  const char *what;
};

/// A pipe's size shows only as it is read, so it may have a lower limit than a file. A device such
/// as /dev/zero has no end.
Result<std::string> readWithin(const std::string &path, SizeLimit ofFile, SizeLimit ofPipe) {
  auto cannotRead = [&](const auto &...cause) {
    return fail("cannot read '", nameInput(path), "': ", cause...);
  };
  Descriptor file(path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status{};
  if (file.number < 0 || fstat(file.number, &status))
    return cannotRead(std::strerror(errno));
  SizeLimit limit = S_ISREG(status.st_mode)   ? ofFile
                    : S_ISCHR(status.st_mode) ? SizeLimit{streamBytes, "the limit for a device"}
                                              : ofPipe;
  uint64_t stated = S_ISREG(status.st_mode) ? status.st_size : 0, total = 0;

  // Blocks, because a string that grows holds its bytes twice.
  std::vector<std::string> blocks;
  while (std::max(stated, total) <= limit.bytes) {
    constexpr uint64_t smallest = 1 << 16, largest = 1 << 24;
    std::string &block =
        blocks.emplace_back(total ? std::min(total, largest) : stated + smallest, '\0');
    size_t filled = 0;
    for (ssize_t count = -1; count && filled < block.size(); filled += std::max<ssize_t>(count, 0))
      if (count = read(file.number, &block[filled], block.size() - filled);
          count < 0 && errno != EINTR)
        return cannotRead(std::strerror(errno));
    total += filled;
    if (filled == block.size() || total > limit.bytes)
      continue;
    block.resize(filled);
    std::string bytes = std::move(blocks.front());
    bytes.reserve(total);
    for (size_t i = 1; i < blocks.size(); ++i)
      bytes += std::string(std::move(blocks[i]));
    return bytes;
  }
  return cannotRead("it is larger than ", limit.bytes >> 20, " MiB, ", limit.what);
}

int writeAll(int file, std::string_view bytes) {
  while (!bytes.empty()) {
    ssize_t written = write(file, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR)
      return errno;
    bytes.remove_prefix(std::max<ssize_t>(written, 0));
  }
  return 0;
}

int writeInPlace(const std::string &path, std::string_view bytes) {
  Descriptor file(open(path.c_str(), O_WRONLY | O_CLOEXEC));
  int error = file.number < 0 ? errno : writeAll(file.number, bytes);
  return error ? error : file.finish();
}

/// Where the file system allows it, a draft has no name until it is whole, so that a kill leaves
/// nothing behind. `earlier` is the file that it will replace, if there is one.
int writeDraft(const std::filesystem::path &path, const struct stat *earlier,
               std::string_view bytes) {
  auto fill = [&](const Descriptor &file) {
    // Not every file system has permissions, and a draft without them is still worth having.
    if (earlier)
      fchmod(file.number, earlier->st_mode & 0777);
    return writeAll(file.number, bytes);
  };
  unlink(path.c_str());
  if (Descriptor file(open(path.parent_path().c_str(), O_WRONLY | O_TMPFILE | O_CLOEXEC, 0666));
      file.number >= 0) {
    if (int error = fill(file))
      return error;
    std::string unnamed = "/proc/self/fd/" + std::to_string(file.number);
    if (!linkat(AT_FDCWD, unnamed.c_str(), AT_FDCWD, path.c_str(), AT_SYMLINK_FOLLOW))
      return file.finish();
  }
  Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  int error = file.number < 0 ? errno : fill(file);
  return error ? error : file.finish();
}

/// As /dev/stdout is when the shell appends to a file, which must then not be replaced.
bool namesStandardOutput(const std::string &path) {
  return path == "-" || path == "/dev/stdout" || path == "/dev/fd/1";
}

/// Equal for all spellings of a file, whether it exists or not. Empty for a device.
std::string identify(const std::string &path) {
  namespace fs = std::filesystem;
  struct stat status{};
  bool isStandard = namesStandardOutput(path);
  if (!(isStandard ? fstat(STDOUT_FILENO, &status) : stat(path.c_str(), &status)))
    return !S_ISCHR(status.st_mode)
               ? std::to_string(status.st_dev) + ":" + std::to_string(status.st_ino)
           : isStandard ? "-"
                        : "";
  std::error_code error;
  fs::path target = fs::absolute(path, error);
  constexpr int mostLinks = 40;
  for (int links = 0; links < mostLinks && fs::is_symlink(target, error); ++links)
    target = target.parent_path() / fs::read_symlink(target, error);
  return fs::weakly_canonical(target, error);
}

Status addDistinct(std::map<std::string, std::string> &files, const std::string &path) {
  std::string identity = identify(path);
  auto [earlier, isNew] = files.try_emplace(identity, path);
  if (isNew || identity.empty())
    return ok();
  auto name = [](const std::string &file) {
    return file == "-" ? "standard output" : "'" + file + "'";
  };
  return fail(name(earlier->second), " and ", name(path), " are the same file; each needs its own");
}

Status describeWrite(const std::string &path, int error) {
  return error ? fail("cannot write '", path, "': ", std::strerror(error)) : ok();
}

} // namespace

Result<std::string> rocmlir::readFile(const std::string &path) {
  SizeLimit limit{getMachineMemoryBytes(), "the memory of this machine"};
  return readWithin(path, limit, limit);
}

Result<std::string> rocmlir::readTextBytes(const std::string &path) {
  return readWithin(path, {2048ull << 20, "the limit for a text file"},
                    {streamBytes, "the limit for text from a pipe"});
}

Status rocmlir::requireDistinctFiles(const std::vector<std::string> &paths) {
  std::map<std::string, std::string> files;
  for (const std::string &path : paths)
    if (!path.empty())
      ROCMLIR_TRY(addDistinct(files, path));
  return ok();
}

FileBatch::~FileBatch() {
  for (const Draft &draft : drafts)
    unlink(draft.hidden.c_str());
}

Status FileBatch::add(const std::string &path, std::string_view bytes) {
  ROCMLIR_TRY(addDistinct(added, path));
  if (namesStandardOutput(path))
    return describeWrite(path, writeAll(STDOUT_FILENO, bytes));
  struct stat earlier{};
  bool exists = stat(path.c_str(), &earlier) == 0;
  if (exists && !S_ISREG(earlier.st_mode))
    return describeWrite(path, writeInPlace(path, bytes));

  std::error_code unresolved;
  std::filesystem::path target = std::filesystem::absolute(path, unresolved);
  if (!unresolved)
    target = std::filesystem::weakly_canonical(target, unresolved);
  ROCMLIR_TRY(describeWrite(path, unresolved.value()));
  static std::atomic<unsigned> serial;
  std::filesystem::path hidden = target.parent_path() / (".rocmlir-" + std::to_string(getpid()) +
                                                         "-" + std::to_string(serial++));
  int error = writeDraft(hidden, exists ? &earlier : nullptr, bytes);
  if (error)
    unlink(hidden.c_str());
  else
    drafts.push_back({path, target, hidden});
  return describeWrite(path, error);
}

Status FileBatch::commit() {
  for (const Draft &draft : drafts)
    if (rename(draft.hidden.c_str(), draft.target.c_str()))
      return describeWrite(draft.path, errno);
  drafts.clear();
  return ok();
}

Status rocmlir::writeFile(const std::string &path, std::string_view bytes) {
  FileBatch batch;
  ROCMLIR_TRY(batch.add(path, bytes));
  return batch.commit();
}
