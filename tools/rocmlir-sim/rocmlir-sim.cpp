// Runs, checks and times any AMD code object.

#include "Arguments.h"

#include "rocmlir/Support/Command.h"
#include "rocmlir/Support/Files.h"
#include "rocmlir/Support/Process.h"
#include "rocmlir/Support/Try.h"

#include "llvm/Config/llvm-config.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/WithColor.h"

using namespace rocmlir;
namespace cl = llvm::cl;

static const char overview[] = R"(Runs an AMD code object on the simulator

Checks a kernel as it runs, and estimates its cycles. Exits 1 on a finding. A VALUE is a file (.npy,
or raw bytes), null, zeros:BYTES, zeros:4x8xf16, or a scalar such as i32:7 or f32:0.5.

Example:
  rocmlir-sim gemm.hsaco --workgroups=16 --workgroup-size=256 \
    --arg=0=a.npy --arg=1=b.npy --arg=2=zeros:256x256xf16 --out=2=c.npy --report=report.json
)";

namespace {

struct Flags {
  cl::OptionCategory category{"rocmlir-sim options"};
  cl::cat in{category};
  cl::opt<std::string> input{cl::Positional, cl::desc("K.hsaco"), cl::init("-"), in};
  cl::opt<std::string> grid{"workgroups", cl::desc("Workgroups in the grid"),
                            cl::value_desc("X[,Y[,Z]]"), in};
  cl::opt<std::string> block{"workgroup-size", cl::desc("Work-items in a workgroup"),
                             cl::value_desc("X[,Y[,Z]]"), in};
  cl::opt<std::string> kernel{"kernel", cl::desc("Which kernel, if there are several"),
                              cl::value_desc("NAME"), in};
  cl::opt<unsigned> dynamicLds{"dynamic-lds", cl::desc("LDS beyond the kernel's own"),
                               cl::value_desc("BYTES"), in};
  cl::list<std::string> arguments{"arg", cl::desc("Sets argument I"), cl::value_desc("I=VALUE"),
                                  in};
  cl::list<std::string> outputs{"out", cl::desc("Saves buffer I afterwards"),
                                cl::value_desc("I=PATH"), in};
  cl::opt<bool> estimate{"estimate",
                         cl::desc("Times a sample of workgroups and computes no result; buffers "
                                  "that are not given hold zeros"),
                         in};
  cl::opt<std::string> report{"report", cl::desc("Writes the report as JSON"),
                              cl::value_desc("F.json"), in};
  cl::opt<std::string> timeline{"timeline", cl::desc("Writes one CU's waves for Perfetto"),
                                cl::value_desc("F.json"), in};
  cl::opt<bool> list{"list", cl::desc("Lists the kernels and their arguments"), in};
  cl::opt<unsigned> threads{"jobs", cl::desc("Host threads (default: all cores)"),
                            cl::value_desc("N"), in};
  cl::opt<unsigned> computeUnits{"num-cu", cl::desc("Compute units to model (default: the chip's)"),
                                 cl::value_desc("N"), in};
  cl::opt<uint64_t> coldBytes{"cold-bytes",
                              cl::desc("Data that the last-level cache does not hold at the start"),
                              cl::value_desc("BYTES"), in};
  cl::list<std::string> constants{"constant", cl::desc("Changes a fitted constant of the model"),
                                  cl::value_desc("NAME=VALUE"), in};
  cl::opt<uint64_t> stepLimit{"step-limit",
                              cl::desc("Instructions after which a wave counts as endless"),
                              cl::value_desc("N"), cl::init(sim::Options().stepLimit), in};
};

Result<sim::Dim3> parseDimensions(const cl::opt<std::string> &flag) {
  if (flag.empty())
    return fail("--", flag.ArgStr.str(), " is required");
  llvm::SmallVector<llvm::StringRef> parts;
  llvm::StringRef(flag).split(parts, ',');
  uint32_t sizes[] = {1, 1, 1};
  for (size_t i = 0; i < parts.size(); ++i)
    if (i == 3 || parts[i].getAsInteger(10, sizes[i]) || sizes[i] == 0)
      return fail("--", flag.ArgStr.str(), " takes one to three positive numbers, not '",
                  flag.getValue(), "'");
  return sim::Dim3{sizes[0], sizes[1], sizes[2]};
}

void listKernels(const sim::CodeObject &code) {
  for (const sim::KernelInfo &kernel : code.kernels()) {
    llvm::outs() << kernel.name << " for " << code.chip() << ": " << kernel.vectorRegisters
                 << " vector registers, " << kernel.staticLdsBytes << " bytes of LDS, "
                 << kernel.scratchBytesPerLane << " bytes of scratch a lane\n";
    for (auto [index, argument] : llvm::enumerate(kernel.arguments))
      llvm::outs() << "  " << index << ": " << argument.kind << ", " << argument.size << " bytes"
                   << (argument.name.empty() ? "" : ", ") << argument.name << "\n";
  }
}

/// Returns whether the kernel ran clean.
Result<bool> simulate(const Flags &flags) {
  Result<std::string> bytes = readFile(flags.input);
  ROCMLIR_TRY(bytes);
  Result<sim::CodeObject> code = sim::CodeObject::load(*bytes);
  if (!code)
    return fail(nameInput(flags.input), ": ", code.message());
  if (flags.list) {
    if (!flags.grid.empty() || !flags.block.empty() || !flags.arguments.empty() ||
        !flags.outputs.empty() || !flags.report.empty() || !flags.timeline.empty() ||
        flags.estimate)
      return fail("--list runs nothing, so it excludes the flags of a launch and its results");
    listKernels(*code);
    return true;
  }
  Result<const sim::KernelInfo *> kernel = code->kernel(flags.kernel);
  Result<sim::Dim3> grid = parseDimensions(flags.grid), block = parseDimensions(flags.block);
  ROCMLIR_TRY(kernel);
  ROCMLIR_TRY(grid);
  ROCMLIR_TRY(block);
  if (flags.estimate && !flags.outputs.empty())
    return fail("--estimate computes no result, so it cannot go with --out");

  sim::Memory memory;
  SimArguments arguments(**kernel, memory);
  for (const std::string &binding : flags.arguments)
    ROCMLIR_TRY(arguments.set(binding));
  for (const std::string &binding : flags.outputs)
    ROCMLIR_TRY(arguments.addOutput(binding));
  Result<std::vector<uint8_t>> packed = arguments.pack(flags.estimate);
  ROCMLIR_TRY(packed);

  sim::Launch launch{flags.kernel, *grid, *block, *packed, flags.dynamicLds};
  sim::Options options{.threads = flags.threads,
                       .stepLimit = flags.stepLimit,
                       .progress = sim::terminalProgress(),
                       .computeUnits = flags.computeUnits,
                       .timeline = !flags.timeline.empty(),
                       .coldBytes = flags.coldBytes};
  for (llvm::StringRef setting : flags.constants)
    if (auto [name, value] = setting.split('='); value.getAsDouble(options.constants[name.str()]))
      return fail("--constant takes a name, '=' and a number, not '", setting.str(), "'");
  Result<sim::Report> report = flags.estimate ? sim::estimate(*code, memory, launch, options)
                                              : sim::run(*code, memory, launch, options);
  ROCMLIR_TRY(report);

  constexpr size_t shown = 20;
  for (const sim::Finding &finding : llvm::ArrayRef(report->findings).take_front(shown))
    llvm::errs() << finding.toString() << "\n";
  if (report->findings.size() > shown)
    llvm::errs() << "and " << report->findings.size() - shown << " more; --report lists them all\n";
  llvm::errs() << report->summary();
  FileBatch files;
  ROCMLIR_TRY(arguments.writeOutputs(files));
  if (!flags.report.empty())
    ROCMLIR_TRY(files.add(flags.report, report->toJson()));
  if (!report->timing.timeline.empty())
    ROCMLIR_TRY(files.add(flags.timeline, report->timing.timeline));
  ROCMLIR_TRY(files.commit());
  return report->findings.empty();
}

} // namespace

ROCMLIR_COMMAND rocmlirSimMain(int argc, char **argv) {
  reportExhaustedResources();
  Flags flags;
  cl::HideUnrelatedOptions(flags.category);
  cl::SetVersionPrinter([](llvm::raw_ostream &out) {
    out << "rocmlir-sim " ROCMLIR_VERSION " (rocMLIR on LLVM " LLVM_VERSION_STRING ")\n";
  });
  cl::ParseCommandLineOptions(argc, argv, overview);
  Result<bool> clean = simulate(flags);
  if (!clean)
    llvm::WithColor::error() << clean.message() << "\n";
  return clean && *clean ? 0 : 1;
}
