#include "rocmlir/ToolSupport/Tool.h"

#include "rocmlir/Support/Files.h"

#include "mlir/Parser/Parser.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/WithColor.h"

using namespace mlir;
using namespace rocmlir;

void rocmlir::parseCommandLine(int argc, char **argv, StringRef overview) {
  llvm::cl::SetVersionPrinter([](raw_ostream &out) {
    out << "rocMLIR " ROCMLIR_VERSION " on LLVM " LLVM_VERSION_STRING "\n";
  });
  llvm::cl::ParseCommandLineOptions(argc, argv, overview);
}

int rocmlir::reportError(const Twine &message) {
  llvm::WithColor::error() << message << "\n";
  return 1;
}

ModuleReader::ModuleReader(MLIRContext &context) : context(context), handler(sources, &context) {
  context.printOpOnDiagnostic(false);
}

OwningOpRef<ModuleOp> ModuleReader::read(const std::string &path) {
  Result<std::string> text = readTextFile(path);
  std::string name = path == "-" ? "<stdin>" : path;
  if (!text || StringRef(*text).trim().empty()) {
    reportError(text ? "'" + name + "' is empty" : text.message());
    return nullptr;
  }
  sources.AddNewSourceBuffer(llvm::MemoryBuffer::getMemBufferCopy(*text, name), SMLoc());
  return parseSourceString<ModuleOp>(*text, &context, name);
}
