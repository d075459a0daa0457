// A graph compiler for transformer encoders: from an ONNX file to a package that Runtime runs.
// Every operator that depends on an input becomes part of a device kernel.
//
//   ModelOptions options{.arch = "gfx942", .fp16 = true};
//   options.dimensions = {{"batch_size", 1}, {"sequence_length", 128}};
//   Result<Package> package = compileModel("model.onnx", options);

#pragma once

#include "rocmlir/Frontend/Onnx.h"
#include "rocmlir/Runtime/Executor.h"

#include <chrono>

namespace rocmlir {

/// Whether the planner expects a gain from folding the norm that follows `gemm`. The GEMMs that
/// read the norm have together `readers` times as many columns.
bool isFoldingFaster(const ModelSubgraph &gemm, double readers);

/// Gives each kernel with run-time sizes a few variants, each planned for other sizes. The
/// functions below do so themselves, but only then do the subgraphs show the names that they use.
Status addVariants(PlannedModel &model, const ModelOptions &options);

Result<Package> compileModel(PlannedModel model, const ModelOptions &options);
Result<Package> compileModel(const std::string &path, const ModelOptions &options);

class Tuner;
/// The best perf_config of each kernel, as ModelOptions::perfConfigs takes them. The kernels share
/// the time until the deadline; those that get none are left out.
Result<std::map<std::string, std::string>>
tuneModel(const PlannedModel &model, const ModelOptions &options, Tuner &tuner,
          std::optional<std::chrono::steady_clock::time_point> deadline);

/// For timing where only the launcher is: a package with random inputs: one launch for each
/// candidate tiling of each kernel, the default first, labelled with the kernel's name.
Result<Package> compileTrials(const PlannedModel &model, const ModelOptions &options);

} // namespace rocmlir
