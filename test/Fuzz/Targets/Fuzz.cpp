#include "Fuzz.h"

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>

using namespace rocmlir;

namespace {

struct ScratchFolder {
  ScratchFolder() { fuzz::require(mkdtemp(path.data()), "a temporary folder can be made"); }
  ~ScratchFolder() { std::filesystem::remove_all(path); }

  std::string path = std::filesystem::temp_directory_path() / "rocmlir-fuzz-XXXXXX";
};

} // namespace

void fuzz::require(bool holds, std::string_view promise) {
  if (holds)
    return;
  std::cerr << "broken promise: " << promise << '\n';
  std::abort();
}

std::string fuzz::writeScratchFile(std::string_view bytes) {
  static ScratchFolder folder;
  std::string path = folder.path + "/input";
  // Some file systems flush a file that is truncated and written again.
  std::filesystem::remove(path);
  require(bool(std::ofstream(path, std::ios::binary) << bytes), "the input can be written");
  return path;
}

/// Built in, so that a target repeats an input without a script. libFuzzer puts the C++ library
/// before the sanitizer's, and scripts/sanitize.sh says why poisoning is off.
extern "C" [[gnu::visibility("default")]] const char *__asan_default_options() {
  return "verify_asan_link_order=0:allow_user_poisoning=0";
}

extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  fuzz::tryInput({data, size});
  return 0;
}
