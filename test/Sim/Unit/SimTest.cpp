// The library's interface. SCALE_HSACO names the code object of test/Sim/Inputs/scale.cl.

#include "rocmlir/Sim/Sim.h"
#include "rocmlir/Support/Files.h"

#include "llvm/Object/ELF.h"
#include "llvm/Support/AMDHSAKernelDescriptor.h"

#include <gtest/gtest.h>

#include <bit>
#include <random>

using namespace rocmlir;
using namespace rocmlir::sim;

static std::string scaleBytes() {
  const char *path = std::getenv("SCALE_HSACO");
  return *readFile(path ? path : "scale.hsaco");
}

static Launch scaleLaunch(uint64_t data, float factor, uint32_t count) {
  uint64_t scalars = std::bit_cast<uint32_t>(factor) | uint64_t(count) << 32;
  return {"scale", {(count + 63) / 64}, {64}, packPointers({data, scalars})};
}

TEST(Memory, KnowsItsAllocations) {
  Memory memory;
  uint64_t address = *memory.allocate(10);
  EXPECT_TRUE(memory.hostPointer(address + 2, 8));
  EXPECT_FALSE(memory.hostPointer(address + 2, 9));
  EXPECT_FALSE(memory.hostPointer(address - 1, 1));
  EXPECT_FALSE(memory.release(address + 1));
  EXPECT_TRUE(memory.release(address));
  EXPECT_FALSE(memory.hostPointer(address, 1));
  EXPECT_FALSE(memory.allocate(~0ull));
}

TEST(Run, ReachesPastFourGibibytes) {
  Memory memory;
  uint64_t bytes = 5ull << 30, end = *memory.allocate(bytes) + bytes;
  Result<Report> report =
      run(*CodeObject::load(scaleBytes()), memory, scaleLaunch(end - 400, 2, 100));
  ASSERT_TRUE(report) << report.message();
  EXPECT_TRUE(report->findings.empty());
  EXPECT_EQ(*static_cast<float *>(memory.hostPointer(end - 4, 4)), 198);
}

TEST(Run, ReportsProgressInOrder) {
  Memory memory;
  uint64_t calls = 0;
  Options options{.threads = 3, .progress = [&](uint64_t done, uint64_t total) {
                    EXPECT_EQ(done, ++calls);
                    EXPECT_EQ(total, 50u);
                  }};
  ASSERT_TRUE(run(*CodeObject::load(scaleBytes()), memory,
                  scaleLaunch(*memory.allocate(12800), 1, 3200), options));
  EXPECT_EQ(calls, 50u);
}

TEST(Estimate, LeavesMemoryAlone) {
  Memory memory;
  uint64_t data = *memory.allocate(256);
  Result<Report> report =
      estimate(*CodeObject::load(scaleBytes()), memory, scaleLaunch(data, 2, 64));
  ASSERT_TRUE(report) << report.message();
  EXPECT_EQ(report->globalBytesWritten, 256u);
  EXPECT_EQ(*static_cast<float *>(memory.hostPointer(data + 252, 4)), 0);
}

TEST(CodeObject, RefusesPreloadsFromOutsideTheArguments) {
  std::string bytes = scaleBytes();
  auto file = llvm::cantFail(llvm::object::ELF64LEFile::create(bytes));
  for (const auto &section : llvm::cantFail(file.sections())) {
    if (llvm::cantFail(file.getSectionName(section)) != ".rodata")
      continue;
    // One dword, from the largest offset.
    constexpr uint16_t preload = 511 << 7 | 1;
    std::memcpy(&bytes[section.sh_offset + llvm::amdhsa::KERNARG_PRELOAD_OFFSET], &preload, 2);
  }
  Result<CodeObject> code = CodeObject::load(bytes);
  ASSERT_FALSE(code);
  EXPECT_NE(code.message().find("preloads from outside"), std::string::npos) << code.message();
}

TEST(CodeObject, SurvivesDamage) {
  std::string whole = scaleBytes();
  std::mt19937 random(1);
  const char *wanted = std::getenv("DAMAGE_TRIALS");
  int refused = 0, faulted = 0;
  for (int trial = 0; trial < (wanted ? std::atoi(wanted) : 300); ++trial) {
    std::string damaged = whole;
    for (int flips = 1 + random() % 24; flips > 0; --flips)
      damaged[random() % damaged.size()] ^= 1 << random() % 8;
    Result<CodeObject> code = CodeObject::load(damaged);
    refused += !code;
    if (!code)
      continue;
    Memory memory;
    Result<Report> report =
        run(*code, memory, scaleLaunch(*memory.allocate(256), 2, 64), {.stepLimit = 10000});
    faulted += report && !report->findings.empty();
  }
  EXPECT_GT(refused, 0);
  EXPECT_GT(faulted, 0);
}
