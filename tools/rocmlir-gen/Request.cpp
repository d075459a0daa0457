#include "Request.h"

#include "rocmlir/Support/Try.h"

#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/WithColor.h"

using namespace llvm;
using namespace rocmlir;
using Reference = HarnessOptions::Reference;

namespace {

constexpr const char *overview = R"(USAGE: rocmlir-gen [flags] [FILE|-]

Builds a GEMM, convolution, GEMM-GEMM or attention kernel from flags, or reads one from a file. It
can add a host program that runs and checks the kernel, or answer a question about its tuning.

  rocmlir-gen -operation gemm -arch gfx942 -t f16 -m 384 -n 2304 -k 768 | rocmlir-run --verify
  rocmlir-gen -operation attention -arch gfx950 -t f16 -seq_len 64 -head_dim 64 -causal -pv \
    | rocmlir-driver -c | rocm-run
)";

/// Flags that only make sense once all have been read.
struct RawFlags {
  bool help = false, verifyOnCpu = false, verifyOnGpu = false;
  std::string verifier, rand = "fixed", randType = "int", randSide = "both", detail = "summary";
  std::string tuningSpace;
  int64_t device = -1;
};

void addHarnessFlags(FlagSet &flags, Request &request, RawFlags &raw) {
  HarnessOptions &harness = request.harness;
  flags.section("Harness");
  flags.add("ph host-harness", request.addHarness, "Adds @main, which runs the kernel");
  flags.add("pv pv_with_mlir pv_with_cpp", raw.verifyOnCpu,
            "Also compares with the CPU; prints [1 1 1], or exits 1");
  flags.add("pv_with_gpu", raw.verifyOnGpu, "Compares with a plain f32 kernel instead (gemm only)");
  flags.addChoice("verifier", raw.verifier, "mlir|cpu|gpu|clone|cpp", "The same choice by name");
  flags.add("verifier-keep-perf-config", request.verifierKeepsPerfConfig,
            "A perf_config alone is no reason for a GPU reference");
  flags.add("fut func-under-test", harness.function, "NAME", "The function that @main calls");
  flags.add("clone-harness", request.cloneHarness,
            "Keeps that function as host code and as a kernel");
  flags.add("pr print-results", harness.printResults, "Prints the outputs");
  flags.add("pi print-inputs", harness.printInputs, "Prints the inputs");
  flags.add("pvr print-validation-results", harness.printReference,
            "Prints the reference's outputs");
  flags.add("prc cpu-kernels", harness.cpuOnly,
            "Runs the kernel on the CPU and prints its outputs");
  flags.add("device dev", raw.device, "The index of the GPU");
  flags.add("kernel-repeats", harness.repeats, "Launches (1)");
  flags.add("apply-bufferization-pipeline", harness.lowerReference,
            "Prints the reference as loops, not as rock ops (true)");

  FillOptions &fill = harness.fill;
  flags.section("Harness data");
  flags.add("rand", raw.rand, "fixed|none|SEED",
            "A pattern, constants, or random; 0 uses the clock");
  flags.addChoice("rand_type", raw.randType, "int|float", "Whole numbers or reals");
  flags.add("rand_min", fill.lowestReal, "The lowest real (0)");
  flags.add("rand_max", fill.highestReal, "The highest real (1)");
  flags.add("rand_min_int", fill.lowestInteger, "The lowest whole number (-5)");
  flags.add("rand_max_int", fill.integerLimit, "One past the highest (5)");
  flags.add("rand_type_int_for_inputs", fill.integerArguments, "Arguments that get whole numbers");
  flags.addChoice("rand_side", raw.randSide, "both|filter|input|output",
                  "All arguments are random, or only the first, second or third");

  flags.section("Verdict, which by default allows each element what rounding can do to it");
  flags.add("RMS_threshold", harness.verdict.rms, "Judges the first flag");
  flags.add("absDiff_threshold", harness.verdict.absolute, "Judges the second flag");
  flags.add("relDiff_threshold", harness.verdict.relative, "Judges the third flag");
  flags.addChoice("print-verify-results p_verify", raw.detail, "off|summary|failure|always",
                  "How much is printed before the verdict");
}

void addQueryFlags(FlagSet &flags, Request &request, RawFlags &raw) {
  flags.section("Queries");
  flags.addChoice("emit-tuning-space", raw.tuningSpace, "quick|full|exhaustive",
                  "Lists perf_configs");
  flags.add("emit-tuning-key", request.tuningKey, "Prints the key of the tuning database");
  flags.add("emit-module-fusibility-for", "CONFIG", "Prints fusible:1 or fusible:0",
            [&](StringRef config) {
              request.fusibilityFor = config;
              return ok();
            });
  flags.add("emit-split-k-selection-likelihood", request.splitKLikelihood, "Prints 'never'");
  flags.add("emit-index-ranges", request.indexRanges, "Prints what index arguments may hold");
}

/// A flag that shapes random numbers asks for them, and a range of reals for reals.
void implyRandomData(const FlagSet &flags, const FillOptions &fill, RawFlags &raw) {
  const FillOptions usual;
  if (!flags.isGiven("rand_type") &&
      (fill.lowestReal != usual.lowestReal || fill.highestReal != usual.highestReal))
    raw.randType = "float";
  if (!flags.isGiven("rand") &&
      (raw.randType == "float" || raw.randSide != "both" || !fill.integerArguments.empty() ||
       fill.lowestInteger != usual.lowestInteger || fill.integerLimit != usual.integerLimit))
    raw.rand = "1";
}

Status resolveFill(FillOptions &fill, const RawFlags &raw) {
  using Kind = FillOptions::Kind;
  fill.kind = StringSwitch<Kind>(raw.rand)
                  .Case("fixed", Kind::Pattern)
                  .Case("none", Kind::Constant)
                  .Default(Kind::Random);
  if (fill.kind == Kind::Random &&
      (StringRef(raw.rand).getAsInteger(10, fill.seed) || fill.seed < 0))
    return fail("-rand: '", raw.rand, "' is not fixed, none or a seed from 0 to ", INT32_MAX);
  fill.reals = raw.randType == "float";
  if (raw.randSide != "both")
    fill.onlyRandomArgument =
        StringSwitch<int>(raw.randSide).Case("filter", 0).Case("input", 1).Default(2);
  for (auto [low, high] :
       {std::pair(fill.lowestReal, fill.highestReal), {fill.lowestInteger, fill.integerLimit}})
    if (low > high || !isInt<16>(low) || !isInt<16>(high))
      return fail("the random range ", low, " to ", high,
                  " must rise, and lie from -32768 to 32767");
  return ok();
}

Status resolveHarness(Request &request, const RawFlags &raw) {
  HarnessOptions &harness = request.harness;
  ROCMLIR_TRY(resolveFill(harness.fill, raw));
  if (raw.verifier == "clone")
    harness.reference = Reference::Clone;
  else if (raw.verifier == "gpu" || raw.verifyOnGpu)
    harness.reference = Reference::Kernel;
  else if (!raw.verifier.empty() || raw.verifyOnCpu)
    harness.reference = Reference::Cpu;

  using Detail = VerdictOptions::Detail;
  harness.verdict.detail = StringSwitch<Detail>(raw.detail)
                               .Case("off", Detail::Off)
                               .Case("summary", Detail::Summary)
                               .Case("failure", Detail::Failure)
                               .Default(Detail::Always);
  if (raw.device < -1 || raw.device > INT32_MAX)
    return fail("-device must be the index of a GPU");
  if (raw.device >= 0)
    harness.device = raw.device;
  harness.printResults |= harness.cpuOnly;
  request.addHarness |= harness.cpuOnly || harness.reference != Reference::None;

  if (request.input.empty() && (request.cloneHarness || !harness.function.empty()))
    request.input = "-";
  if (harness.reference == Reference::Clone && request.input.empty())
    return fail("-verifier=clone needs an input file; for a generated kernel use -pv");
  if (harness.reference == Reference::Kernel && !request.input.empty())
    return fail("-pv_with_gpu needs a generated gemm; for a file use -pv");
  if (request.cloneHarness && (harness.function.empty() || request.problem.arch.empty()))
    return fail("--clone-harness needs -fut and -arch");
  if (harness.repeats < 1 || (harness.repeats > 1 && !request.addHarness))
    return fail("-kernel-repeats must be positive, and needs a harness (-ph or -pv)");
  return ok();
}

/// Refuses each flag that would change nothing.
Status checkEffects(const FlagSet &flags, const Request &request, const RawFlags &raw) {
  using Kind = FillOptions::Kind;
  const HarnessOptions &harness = request.harness;
  ROCMLIR_TRY(request.input.empty() ? checkProblemFlags(flags, request.problem)
                                    : checkProblemFlagsForFile(flags));
  // rocMLIR defines that -p wins, so scripts may give both.
  if (Status sizes = flags.check({{"g m k n gemmO seq_len seq_len_q seq_len_k head_dim head_dim_qk "
                                   "head_dim_v num_heads_q num_heads_kv batchsize in_channels "
                                   "out_channels in_h in_w fil_h fil_w",
                                   !request.problem.presetSizes, "is replaced by -p"}});
      !sizes)
    WithColor::warning() << sizes.message() << "\n";
  int queries = request.countQueries();
  bool compares = harness.reference != Reference::None;
  std::string needsHarness = "needs a harness (-ph or -pv)";
  return flags.check({
      {flags.namesIn("Queries"), queries <= 1, "cannot go with another query"},
      {flags.namesIn("Harness", "fut apply-bufferization-pipeline"), !queries,
       "cannot go with a query, which prints no program"},
      {flags.namesIn("Verdict") + " pvr", compares, "needs a comparison (-pv or -verifier)"},
      {"pr pi device", request.addHarness, needsHarness},
      {"rand_min rand_max rand_min_int rand_max_int rand_side rand_type rand_type_int_for_inputs "
       "rand",
       request.addHarness, needsHarness},
      {"fut", request.addHarness || request.cloneHarness || queries,
       "needs a harness (-ph or -pv), --clone-harness or a query"},
      {"device", !harness.cpuOnly, "cannot go with -prc, which uses no device"},
      {"pv", harness.reference != Reference::Kernel, "cannot go with a reference on the GPU"},
      {"pv_with_gpu", raw.verifier.empty() || raw.verifier == "gpu",
       "cannot go with -verifier=" + raw.verifier},
      {"verifier-keep-perf-config", harness.reference == Reference::Kernel, "needs -pv_with_gpu"},
      {"rand_type rand_type_int_for_inputs", harness.fill.kind != Kind::Pattern,
       "cannot go with -rand fixed"},
      {"rand_min rand_max rand_min_int rand_max_int rand_side", harness.fill.kind == Kind::Random,
       "needs random data, not -rand " + raw.rand},
      {"rand_min rand_max", harness.fill.reals, "needs -rand_type float"},
  });
}

} // namespace

Result<Request> rocmlir::parseRequest(ArrayRef<std::string> given) {
  Request request;
  RawFlags raw;
  FlagSet flags;
  flags.section("General");
  flags.add("o", request.output, "FILE", "Instead of standard output");
  flags.add("help h", raw.help, "Prints this text; --version prints the version");
  addProblemFlags(flags, request.problem);
  addHarnessFlags(flags, request, raw);
  addQueryFlags(flags, request, raw);

  Result<std::vector<std::string>> translated = translateConvolutionKey(given);
  ROCMLIR_TRY(translated);
  std::vector<std::string> &words = *translated;
  // Older scripts give --emit-tuning-space no value.
  for (auto [i, word] : enumerate(words))
    if (StringRef(word).ltrim('-') == "emit-tuning-space" &&
        !(i + 1 < words.size() && is_contained({"quick", "full", "exhaustive"}, words[i + 1])))
      word += "=full";

  Result<std::vector<std::string>> files = flags.parse(words);
  ROCMLIR_TRY(files);
  if (raw.help) {
    request.help = overview + flags.help();
    return request;
  }
  if (files->size() > 1)
    return fail("only one input file is read, but there are '", (*files)[0], "' and '", (*files)[1],
                "'");
  if (!files->empty())
    request.input = files->front();
  if (!raw.tuningSpace.empty())
    request.tuningSpace = StringSwitch<TuningSpace>(raw.tuningSpace)
                              .Case("quick", TuningSpace::Quick)
                              .Case("full", TuningSpace::Full)
                              .Default(TuningSpace::Exhaustive);
  implyRandomData(flags, request.harness.fill, raw);
  ROCMLIR_TRY(resolveHarness(request, raw));
  ROCMLIR_TRY(checkEffects(flags, request, raw));
  return request;
}
