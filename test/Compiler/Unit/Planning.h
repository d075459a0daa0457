// Problems by rocmlir-gen's flags, and their plans by perf_config.

#pragma once

#include "lib/Compiler/Common/Steps.h"
#include "lib/Compiler/Planner/Cost.h"
#include "mlir/Rock/KernelAttrs.h"
#include "rocmlir/Compiler/Compiler.h"
#include "rocmlir/Frontend/Problem.h"

#include <gtest/gtest.h>

namespace rocmlir {

class Planning : public testing::Test {
protected:
  Planning() {
    mlir::DialectRegistry registry;
    registerCompilerDialects(registry);
    context.appendDialectRegistry(registry);
    context.loadAllAvailableDialects();
  }

  template <typename T>
  static T require(Result<T> result) {
    if (!result)
      llvm::reportFatalUsageError(llvm::StringRef(result.message()));
    return std::move(*result);
  }

  KernelProblem describe(llvm::StringRef flags) {
    auto module = require(generateProblem(context, require(parseProblem(flags))));
    mlir::func::FuncOp kernel = mlir::rock::findKernels(*module).front();
    EXPECT_TRUE(succeeded(normalize(kernel))) << flags.str();
    return *describeProblem(kernel);
  }

  static Result<Plan> tryPlan(const KernelProblem &problem, llvm::StringRef config) {
    return makePlan(problem, require(parsePerfConfig(config, problem.chip->waveSize)));
  }

  static Plan plan(const KernelProblem &problem, llvm::StringRef config) {
    return require(tryPlan(problem, config));
  }

  /// Four waves with a 64x64 tile each, one LDS buffer and a depth of 64.
  static constexpr const char *plainTile = "v5:128,128,64,64,64,16,1,1,0,0,0";

  KernelProblem describeGemm(const std::string &sizes, const std::string &chip = "gfx942") {
    return describe("-operation gemm -t f16 -transB -arch " + chip + " " + sizes);
  }

private:
  mlir::MLIRContext context{mlir::MLIRContext::Threading::DISABLED};
};

} // namespace rocmlir
