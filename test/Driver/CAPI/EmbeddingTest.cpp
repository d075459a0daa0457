// Life in someone else's process: many threads, and another LLVM.

#include "Request.h"

#include <gtest/gtest.h>

#include <dlfcn.h>
#include <latch>
#include <thread>

namespace {

std::string compileNumber(int number) {
  const char *chips[] = {"gfx90a", "gfx942", "gfx950"};
  Request request(makeKernel(16 + number, number % 4 == 3 ? attention : product));
  EXPECT_TRUE(request.lower());
  EXPECT_FALSE(request.list().empty());
  std::string binary = request.compile(chips[number % 3]);
  EXPECT_NE(binary, "") << request.errors;
  return binary;
}

TEST(Embedding, ThreadsThatStartTogetherGiveTheSerialBinaries) {
  constexpr int count = 16;
  std::vector<std::string> binaries(count);
  {
    std::latch start(count);
    std::vector<std::jthread> threads;
    for (int number = 0; number < count; ++number)
      threads.emplace_back([&, number] {
        start.arrive_and_wait();
        binaries[number] = compileNumber(number);
      });
  }
  for (int number = 0; number < count; ++number)
    EXPECT_TRUE(binaries[number] == compileNumber(number)) << number;
}

TEST(Embedding, SecondLlvmChangesNothing) {
  std::string alone = compileNumber(3);

  // It has every symbol and every option that ours has. Registering an option twice would abort.
  void *llvm = dlopen(SHARED_LLVM, RTLD_NOW | RTLD_GLOBAL);
  ASSERT_TRUE(llvm) << dlerror();
  for (const char *name : {"LLVMInitializeAMDGPUTargetInfo", "LLVMInitializeAMDGPUTarget"})
    reinterpret_cast<void (*)()>(dlsym(llvm, name))();
  // If these reached our LLVM, the code would change and standard error would fill.
  const char *flags[] = {"host", "-enable-misched=false", "-print-after-all"};
  reinterpret_cast<void (*)(int, const char **, const char *)>(
      dlsym(llvm, "LLVMParseCommandLineOptions"))(std::size(flags), flags, "");

  EXPECT_TRUE(compileNumber(3) == alone);
}

} // namespace
