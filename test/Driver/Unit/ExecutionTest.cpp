// Compiled kernels on the simulator, through the Device and Executor interfaces.

#include "rocmlir/Execution/Devices.h"
#include "rocmlir/Packaging/Packaging.h"
#include "rocmlir/Runtime/Bundle.h"
#include "rocmlir/Runtime/Executor.h"

#include <gtest/gtest.h>

using namespace mlir;
using namespace rocmlir;

namespace {

const ElementType &f32 = **ElementType::get("f32");

/// The types are a migraphx dot's, such as "2x3xf32, 3x1".
Package compileDot(const char *chip, StringRef a, StringRef b, StringRef c) {
  DialectRegistry registry;
  registerPackagingDialects(registry);
  MLIRContext context(registry, MLIRContext::Threading::DISABLED);
  std::string source = llvm::formatv(R"(
    func.func @dot(%a: !migraphx.shaped<{0}>, %b: !migraphx.shaped<{1}>) -> !migraphx.shaped<{2}>
        attributes {{rock.kernel} {{
      %c = migraphx.dot %a, %b : <{0}>, <{1}> -> <{2}>
      return %c : !migraphx.shaped<{2}> })",
                                     a, b, c);
  return compileToPackage(*parseSourceString<ModuleOp>(source, &context), {{chip}}).value();
}

/// Strides stretch a small product over 10 GiB, of which only the touched pages take memory.
void checkFarOffsets(const char *chip, int64_t batchStride, int64_t rowStride) {
  std::string far = llvm::formatv("5x20x16xf32, {0}x{1}x1", batchStride, rowStride);
  Kernel kernel = compileDot(chip, far, "5x16x16xf32, 0x16x1", far).kernels.front();
  std::unique_ptr<Device> device = std::move(*openSimulator(chip));
  std::unique_ptr<LoadedKernel> loaded = std::move(*device->load(kernel));
  Launch launch{loaded.get()};
  for (const KernelArgument &argument : kernel.arguments)
    launch.arguments.push_back(*device->allocate(argument.bytes));

  std::string ones = f32.encodeAll(std::vector(256, 1.0));
  ASSERT_TRUE(device->copyToDevice(launch.arguments[1], ones.data(), ones.size()));
  auto offset = [&](int64_t row) { return 4 * (row / 20 * batchStride + row % 20 * rowStride); };
  for (int64_t row = 0; row < 100; ++row) {
    std::string values = f32.encodeAll(std::vector(16, row + 1.0));
    ASSERT_TRUE(device->copyToDevice(launch.arguments[0] + offset(row), values.data(), 64));
  }
  ASSERT_TRUE(device->launch(launch));
  EXPECT_EQ(device->findings(), std::vector<std::string>());
  for (int64_t row = 0; row < 100; ++row) {
    std::string values(64, 0);
    ASSERT_TRUE(device->copyToHost(values.data(), launch.arguments[2] + offset(row), 64));
    ASSERT_EQ(f32.decodeAll(values, 16), std::vector(16, 16 * (row + 1.0))) << "row " << row;
  }
}

TEST(Addressing, BatchesPast2And4Gib) { checkFarOffsets("gfx942", int64_t(1) << 29, 16); }
TEST(Addressing, RowsOfOneTilePast2And4Gib) { checkFarOffsets("gfx950", 16, int64_t(1) << 27); }

TEST(Bundle, LoadsTheDevicesEntryOnlyWithThatChipsGrid) {
  const char type[] = "2x2xf32, 2x1";
  Kernel kernel = compileDot("gfx950", type, type, type).kernels.front();
  const BundleEntry entries[] = {{"gfx90a", "other code"}, {"gfx950", kernel.binary}};
  kernel.binary = writeBundle(entries);
  auto load = [&](const char *chip) -> std::string {
    std::unique_ptr<Device> device = std::move(*openSimulator(chip));
    Result<std::unique_ptr<LoadedKernel>> loaded = device->load(kernel);
    return loaded ? (*loaded)->kernel.binary : loaded.message();
  };
  EXPECT_EQ(load("gfx950"), entries[1].binary);
  EXPECT_EQ(load("gfx942"), "the bundle has no code for gfx942; it holds gfx90a, gfx950");
  EXPECT_EQ(load("gfx90a"),
            "'dot' was compiled for gfx950 and cannot run on the simulator (gfx90a)");
}

class ExecutorTest : public testing::Test {
protected:
  /// y = (x * w) * w, through a scratch buffer, with x limited to 0..9.
  static Package makeChain() {
    using enum PackageBuffer::Role;
    const char type[] = "2x2xf32, 2x1";
    static const Package dot = compileDot("gfx90a", type, type, type);
    Package package = dot;
    package.buffers[0].range = {0, 9};
    package.buffers[0].enforceRange = true;
    package.buffers[1].role = Constant;
    package.buffers[1].data = f32.encodeAll(std::vector<double>{0, 2, 3, 0});
    package.buffers.push_back({"t", Scratch, "f32", {4}, 256});
    package.arenaBytes = 272;
    package.launches = {{0, {0, 1, 3}}, {0, {3, 1, 2}}};
    return package;
  }

  Package package = makeChain();
  std::unique_ptr<Device> device = std::move(*openSimulator("gfx90a"));
  std::string x = f32.encodeAll(std::vector<double>{1, 2, 3, 4});
  std::string y = f32.encodeAll(std::vector<double>{6, 12, 18, 24});
};

TEST_F(ExecutorTest, RunsLaunchesInOrderAndEstimatesTheirTime) {
  Executor executor = std::move(*Executor::create(*device, package));
  ASSERT_TRUE(executor.write(0, x));
  ASSERT_TRUE(executor.run());
  EXPECT_EQ(*executor.read(2), y);
  Timing whole = *executor.time();
  EXPECT_FALSE(whole.measured);
  EXPECT_DOUBLE_EQ(whole.microseconds, 2 * executor.timeEachLaunch()->front().microseconds);
}

TEST_F(ExecutorTest, UsesTheCallersMemory) {
  Executor executor = std::move(*Executor::create(*device, package));
  DeviceBuffer own = std::move(*DeviceBuffer::allocate(*device, 16));
  ASSERT_TRUE(device->copyToDevice(own.address(), x.data(), 16));
  executor.bind(0, own.address());
  ASSERT_TRUE(executor.run());
  EXPECT_EQ(*executor.read(2), y);
}

TEST_F(ExecutorTest, RefusesBadInputsAndTheWrongChip) {
  Executor executor = std::move(*Executor::create(*device, package));
  EXPECT_EQ(executor.write(0, "abc").message(), "'0' needs 16 bytes but is given 3");
  EXPECT_EQ(executor.write(0, y).message(),
            "element 1 of '0' is 12, outside its valid range of 0 to 9");
  EXPECT_EQ(Executor::create(**openSimulator("gfx950"), package).message(),
            "'dot' was compiled for gfx90a and cannot run on the simulator (gfx950)");
}

TEST_F(ExecutorTest, GivesNoResultsWithoutARequiredInput) {
  package.buffers[0].isRequired = true;
  Executor executor = std::move(*Executor::create(*device, package));
  std::string missing = "no values are given for the model's input '0'";
  ASSERT_TRUE(executor.run());
  EXPECT_EQ(executor.read(2).message(), missing);
  DeviceBuffer own = std::move(*DeviceBuffer::allocate(*device, y.size()));
  executor.bind(2, own.address());
  EXPECT_EQ(executor.launch().message(), missing);
  ASSERT_TRUE(executor.write(0, x));
  ASSERT_TRUE(executor.run());
  EXPECT_EQ(*executor.read(2), y);
}

TEST_F(ExecutorTest, MakesAModelsChecksHoweverItIsRun) {
  package.buffers[2].name = std::string(divisorCheckPrefix);
  package.buffers[2].expected = Expectation{std::string(y.size(), 0)};
  Executor executor = std::move(*Executor::create(*device, package));
  std::string fault = "these inputs lead to a division by zero";
  ASSERT_TRUE(executor.write(0, x));
  ASSERT_TRUE(executor.launch());
  EXPECT_EQ(executor.read(2).message(), fault);
  EXPECT_EQ(executor.wait().message(), fault);
  EXPECT_EQ(executor.run().message(), fault);
}

TEST_F(ExecutorTest, AFindingFailsTheRun) {
  package.kernels[0].arguments[2].bytes = 12;
  package.buffers[2].shape = {3};
  Status status = Executor::create(*device, package)->run();
  ASSERT_FALSE(status);
  EXPECT_TRUE(StringRef(status.message()).contains("out-of-bounds")) << status.message();
}

} // namespace
