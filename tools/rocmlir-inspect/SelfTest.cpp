#include "SelfTest.h"

#include "SmallEncoder.h"
#include "Workbench.h"
#include "rocmlir/Runtime/Npy.h"
#include "rocmlir/Runtime/Package.h"
#include "rocmlir/Support/Json.h"
#include "rocmlir/Support/Try.h"

#include <cmath>
#include <iterator>
#include <regex>

using namespace rocmlir;
using namespace std::chrono_literals;

namespace {

/// A simulated device takes only the small ones, and the CPU reference cannot check the large.
enum class Size { Small, Medium, Large };

struct Problem {
  const char *name;
  Size size;
  /// Null for the encoder.
  const char *flags;
};

const Problem problems[] = {
    {"gemm f16, ragged", Size::Small, "-t f16 -m 133 -n 77 -k 201"},
    {"gemm bf16, bias and GELU", Size::Small,
     "-t bf16 -m 128 -n 256 -k 128 -transB -epilogue bias,gelu"},
    {"gemm f32, batched", Size::Small, "-t f32 -g 3 -m 70 -n 90 -k 64 -transA"},
    {"gemm i8", Size::Small, "-t i8 -m 96 -n 160 -k 256 -transB"},
    {"gemm fp8, block scales", Size::Small, "-t fp8 -m 64 -n 256 -k 256 -transB -scales block"},
    {"gemm int4 weights", Size::Small, "-t f16 -m 16 -n 256 -k 512 -transB -int4-group-size 128"},
    {"gemm MXFP4 experts", Size::Small,
     "-t bf16 -mxfp4 -transB -experts 8 -grouped -m 64 -n 192 -k 128"},
    {"gemm with atomic sums", Size::Small, "-t f32 -m 200 -n 300 -k 64 -reduce sum:2"},
    {"attention f16, bias", Size::Small,
     "-operation attention -t f16 -g 2 -seq_len 130 -head_dim 64 -transK -with-attn-bias "
     "-attn-scale 0.125"},
    {"attention bf16, causal", Size::Small,
     "-operation attention -t bf16 -num_heads_q 4 -num_heads_kv 2 -seq_len 160 -head_dim 128 "
     "-transK -causal -attn-scale 0.09"},
    {"attention, paged decode", Size::Small,
     "-operation attention -t f16 -g 2 -num_heads_q 8 -num_heads_kv 2 -seq_len_q 1 -seq_len_k 512 "
     "-head_dim 64 -transK -page-size 16 -current_seq_len 100,511 -attn-scale 0.125"},
    {"encoder f16", Size::Small, nullptr},
    {"BERT's QKV, 384 tokens", Size::Medium, "-t f16 -m 384 -n 2304 -k 768 -transB -epilogue bias"},
    {"BERT's attention, 384 tokens", Size::Medium,
     "-operation attention -t f16 -g 12 -seq_len 384 -head_dim 64 -transK -attn-scale 0.125"},
    {"gemm f16, large tiles", Size::Medium, "-t f16 -m 2048 -n 4096 -k 192 -transB"},
    {"gemm f16, 4096 cubed", Size::Large, "-t f16 -m 4096 -n 4096 -k 4096 -transB"},
    {"gemm bf16, decode", Size::Large, "-t bf16 -m 16 -n 8192 -k 4096 -transB"},
    {"BERT's FFN, 16384 tokens", Size::Large,
     "-t f16 -m 16384 -n 3072 -k 768 -transB -epilogue bias,gelu"},
    {"attention f16, 4096 tokens", Size::Large,
     "-operation attention -t f16 -g 16 -seq_len 4096 -head_dim 128 -transK -attn-scale 0.09"},
};

constexpr auto wholeLimit = 110s, caseLimit = 30s;
/// Of the largest output, as for any model in f16.
constexpr double encoderTolerance = 2e-2;

using Words = std::vector<std::string>;

Words operator+(Words words, const Words &more) {
  words.insert(words.end(), more.begin(), more.end());
  return words;
}

/// A report is for sending, and a path may hold a user's name.
std::string dropFolders(const std::string &message) {
  static const std::regex folders(R"((^|[ '"(=])/([^/'"():;\n]+/)+)");
  return std::regex_replace(message.substr(0, 2000), folders, "$1");
}

class Tester {
public:
  Tester(const DeviceProperties &device, const Workbench &bench)
      : device(device), bench(bench), onDevice("--device=" + std::string(getName(device.kind))) {}

  Status testKernel(const Problem &problem, SelfTestCase &result) const {
    result.flags =
        fail("-arch ", device.chip, " -num_cu ", device.computeUnits, " ", problem.flags).message;
    std::istringstream flags(result.flags);
    std::string source = bench.path("k.mlir"), package = bench.path("k.rpk");
    ROCMLIR_TRY(bench.run(Words{"rocmlir-gen", "-o", source} +
                          Words(std::istream_iterator<std::string>(flags), {})));
    std::string verify = problem.size == Size::Large ? "--verify=false" : "--verify";
    ROCMLIR_TRY(bench.run({"rocmlir-run", source, verify, "--package=" + package}));
    Result<Package> compiled = readPackage(package);
    ROCMLIR_TRY(compiled);
    result.flags += " -perf_config " + compiled->kernels.front().perfConfig;
    if (hasEstimates())
      ROCMLIR_TRY(readTime(bench.run({"rocmlir-run", package, "--estimate"}), result.estimated));
    Words run{"rocmlir-run", package, onDevice, verify};
    if (!device.simulated)
      return readTime(bench.run(run + Words{"--time"}), result.measured);
    ROCMLIR_TRY(bench.run(run));
    return ok();
  }

  Status testEncoder(SelfTestCase &result) const {
    SmallEncoder encoder =
        device.simulated ? makeSmallEncoder(2, 40, 2, 32) : makeSmallEncoder(4, 200, 6, 64);
    const ElementType &f32 = **ElementType::get("f32");
    std::string model = bench.path("m.onnx"), package = bench.path("m.rpk"),
                input = bench.path("x.npy");
    ROCMLIR_TRY(writeFile(model, encoder.onnx));
    ROCMLIR_TRY(writeFile(input, formatNpy(f32, encoder.shape, f32.encodeAll(encoder.input))));
    auto command = [&](const Words &words) {
      return bench.run(Words{"rocmlir-model", "--quiet"} + words);
    };
    ROCMLIR_TRY(command({"compile", model, "--fp16", "--arch=" + device.chip, "-o", package}));
    ROCMLIR_TRY(command(
        {"run", package, onDevice, "--input=x=" + input, "--output-dir=" + bench.path("")}));
    Result<NpyArray> output = readNpy(bench.path("y.npy"));
    ROCMLIR_TRY(output);
    double largest = 0;
    for (double value : encoder.output)
      largest = std::max(largest, std::abs(value));
    for (int64_t i = 0; i < std::ssize(encoder.output); ++i)
      if (double got = f32.load(output->data, i);
          !(std::abs(got - encoder.output[i]) <= encoderTolerance * largest))
        return fail("element ", i, " is ", got, " and should be ", encoder.output[i]);
    auto time = [&](const std::string &where, double &microseconds) -> Status {
      Result<std::string> report = command({"bench", package, where, "--json"});
      ROCMLIR_TRY(report);
      microseconds = Json::parse(*report).at("microseconds");
      return ok();
    };
    if (hasEstimates())
      ROCMLIR_TRY(time("--device=sim", result.estimated));
    return device.simulated ? ok() : time(onDevice, result.measured);
  }

private:
  bool hasEstimates() const { return getDriverFor(device.chip) == DeviceKind::Hip; }

  static Status readTime(const Result<std::string> &output, double &microseconds) {
    static const std::regex time("([0-9.]+) us (measured|estimated by)");
    ROCMLIR_TRY(output);
    std::smatch match;
    if (!std::regex_search(*output, match, time))
      return fail("rocmlir-run printed no time");
    microseconds = std::stod(match[1]);
    return ok();
  }

  const DeviceProperties &device;
  const Workbench &bench;
  std::string onDevice;
};

} // namespace

Result<std::vector<SelfTestCase>>
rocmlir::runSelfTest(const DeviceProperties &device,
                     const std::function<void(const SelfTestCase &, size_t, size_t)> &progress) {
  Result<std::unique_ptr<Workbench>> bench = Workbench::open();
  ROCMLIR_TRY(bench);
  std::vector<Problem> chosen;
  std::ranges::copy_if(problems, std::back_inserter(chosen), [&](const Problem &problem) {
    return !device.simulated || problem.size == Size::Small;
  });
  Tester tester(device, **bench);
  auto end = Workbench::Clock::now() + wholeLimit;
  std::vector<SelfTestCase> results;
  for (const Problem &problem : chosen) {
    SelfTestCase &result =
        results.emplace_back(SelfTestCase{.name = problem.name, .status = "skipped"});
    if (auto now = Workbench::Clock::now(); now < end) {
      (*bench)->deadline = std::min(end, now + caseLimit);
      Status status =
          problem.flags ? tester.testKernel(problem, result) : tester.testEncoder(result);
      result.status = !status ? "failed" : problem.size == Size::Large ? "timed" : "passed";
      result.error = status ? "" : dropFolders(status.message());
    }
    progress(result, results.size(), chosen.size());
  }
  return results;
}
