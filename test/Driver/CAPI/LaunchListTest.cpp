#include "Request.h"

#include "mlir-c/RocmlirLaunches.h"

#include <gtest/gtest.h>

#include <fstream>
#include <memory>

namespace {

using List = std::unique_ptr<const RocmlirLaunchList, decltype(&rocmlirLaunchListDestroy)>;

std::string readInput(const std::string &name) {
  std::ifstream file(RUN_INPUTS "/" + name);
  return {std::istreambuf_iterator<char>(file), {}};
}

List compileToList(Request &request, const char *function = nullptr) {
  MlirMIGraphXBackendOptions options{"gfx942", nullptr, 3};
  MlirPassManager passes = mlirPassManagerCreate(request.context);
  EXPECT_TRUE(rocmlirAddLaunchListPipeline(passes, &options));
  EXPECT_TRUE(request.run(passes)) << request.errors;
  return {rocmlirLaunchListCreate(request.module, function), rocmlirLaunchListDestroy};
}

TEST(LaunchList, JoinsKernelsThroughTheWorkspace) {
  Request request(readInput("two-launches.mlir"));
  List list = compileToList(request);
  ASSERT_TRUE(list && list->launchCount == 2) << request.errors;
  EXPECT_EQ(list->workspaceBytes, 40u * 48 * 2);
  const RocmlirLaunch &first = list->launches[0], &second = list->launches[1];
  EXPECT_STREQ(second.kernelName, "second");
  EXPECT_EQ(std::string_view(second.binary, 4), "\177ELF");
  EXPECT_EQ(first.arguments[2].kind, RocmlirArgumentWorkspace);
  EXPECT_EQ(second.arguments[0].kind, RocmlirArgumentWorkspace);
  EXPECT_EQ(second.arguments[2].kind, RocmlirArgumentBuffer);
  EXPECT_EQ(second.arguments[2].index, 3u);
  EXPECT_EQ(second.arguments[2].prefillBytes, 4u);
  EXPECT_EQ(rocmlirLaunchListCountWorkgroups(list.get(), 1, nullptr), 3 * 2 * 3);
  EXPECT_EQ(rocmlirLaunchListCountWorkgroups(list.get(), 2, nullptr), -1);
}

TEST(LaunchList, CountsWorkgroupsFromScalars) {
  Request request(readInput("scalar.mlir"));
  List list = compileToList(request);
  ASSERT_TRUE(list && list->scalarCount == 1) << request.errors;
  EXPECT_EQ(list->launches[0].arguments[0].kind, RocmlirArgumentScalar);
  for (auto [size, workgroups] : {std::pair(0, 0), {64, 1}, {65, 2}, {-100, -1}})
    EXPECT_EQ(rocmlirLaunchListCountWorkgroups(list.get(), 0, &size), workgroups);
}

TEST(LaunchList, ServesMigraphxModulesAndNamesWhatIsMissing) {
  Request request(makeKernel(32, product));
  ASSERT_TRUE(request.lower());
  EXPECT_EQ(compileToList(request)->launchCount, 1u);
  EXPECT_EQ(rocmlirLaunchListCreate(request.module, "other"), nullptr);
  EXPECT_NE(request.errors.find("the input has"), std::string::npos) << request.errors;
}

TEST(LaunchList, SplitsALongSumThatTheCallsForOneLaunchKeepWhole) {
  const std::string longSum = R"(
    func.func @dot(%a: memref<1x4x32768xf16>, %b: memref<1x32768x64xf16>, %c: memref<1x4x64xf16>)
        attributes {rock.kernel} {
      rock.gemm %c = %a * %b storeMethod = set
          : memref<1x4x64xf16> = memref<1x4x32768xf16> * memref<1x32768x64xf16>
      return
    })";
  Request request(longSum);
  List list = compileToList(request);
  ASSERT_TRUE(list && list->launchCount == 2) << request.errors;
  EXPECT_STREQ(list->launches[1].kernelName, "dot_merge");
  for (size_t launch : {0, 1}) {
    const RocmlirArgument *arguments = list->launches[launch].arguments;
    ASSERT_EQ(list->launches[launch].argumentCount, 4u);
    EXPECT_EQ(arguments[2].kind, RocmlirArgumentBuffer);
    EXPECT_EQ(arguments[2].index, 2u);
    EXPECT_EQ(arguments[3].kind, RocmlirArgumentWorkspace);
    EXPECT_EQ(arguments[3].index + arguments[3].bytes, list->workspaceBytes);
    EXPECT_GT(rocmlirLaunchListCountWorkgroups(list.get(), launch, nullptr), 0);
  }
  EXPECT_FALSE(Request(longSum).compile().empty());
}

TEST(LaunchList, TheCallsForOneLaunchRefuseScalars) {
  Request request(readInput("scalar.mlir"));
  EXPECT_EQ(request.compile("gfx942"), "");
  EXPECT_NE(request.errors.find("rocmlirAddLaunchListPipeline"), std::string::npos);
}

} // namespace
