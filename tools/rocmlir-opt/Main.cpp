// rocmlir-opt: mlir-opt with our dialects and passes.

#include "rocmlir/Compiler/Compiler.h"
#include "rocmlir/Driver/HostPipelines.h"
#include "rocmlir/Driver/Tool.h"
#include "rocmlir/Frontend/Bufferize.h"
#include "rocmlir/Frontend/MigraphxToRock.h"
#include "rocmlir/Support/Command.h"
#include "rocmlir/Support/Files.h"
#include "rocmlir/Support/MlirSource.h"

#include "mlir/IR/AsmState.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "mlir/Transforms/Passes.h"

using namespace rocmlir;
namespace cl = llvm::cl;

ROCMLIR_COMMAND rocmlirOptMain(int argc, char **argv) {
  mlir::DialectRegistry registry;
  registerInputDialects(registry);
  registerCompilerPasses();
  registerMigraphxPasses();
  registerBufferizePasses();
  registerHostPasses();
  mlir::registerTransformsPasses();
  mlir::MlirOptMainConfig::registerCLOptions(registry);
  mlir::registerAsmPrinterCLOptions();
  mlir::registerMLIRContextCLOptions();
  mlir::registerPassManagerCLOptions();
  mlir::registerDefaultTimingManagerCLOptions();
  cl::opt<std::string> input(cl::Positional, cl::desc("[input file]"), cl::init("-"));
  cl::opt<std::string> output("o", cl::desc("Output file"), cl::init("-"));
  parseCommandLine(argc, argv,
                   "Runs single passes on an MLIR file.\n\n"
                   "Example: rocmlir-opt --rock-normalize --rock-plan gemm.mlir\n");

  auto config = mlir::MlirOptMainConfig::createFromCLOptions();
  // A test of the verifiers' own limits must reach them.
  Result<std::string> source =
      readMlirSource(input, {.limitsShapes = !config.shouldVerifyDiagnostics()});
  if (!source)
    return reportError(source.message());
  std::string text;
  llvm::raw_string_ostream stream(text);
  auto buffer = llvm::MemoryBuffer::getMemBufferCopy(*source, nameInput(input));
  if (failed(MlirOptMain(stream, std::move(buffer), registry, config)))
    return 1;
  Status written = writeFile(output, text);
  return written ? 0 : reportError(written.message());
}
