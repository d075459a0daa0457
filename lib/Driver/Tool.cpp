#include "rocmlir/Driver/Tool.h"

#include "rocmlir/Support/Command.h"
#include "rocmlir/Support/Files.h"
#include "rocmlir/Support/MlirSource.h"
#include "rocmlir/Support/Process.h"

#include "mlir/IR/Remarks.h"
#include "mlir/Parser/Parser.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/WithColor.h"

using namespace mlir;
using namespace rocmlir;

void rocmlir::prepareTool() {
  isCommand = true;
  reportExhaustedResources();
  llvm::cl::SetVersionPrinter([](raw_ostream &out) {
    out << "rocMLIR " ROCMLIR_VERSION " on LLVM " LLVM_VERSION_STRING "\n";
  });
}

void rocmlir::parseCommandLine(int argc, char **argv, StringRef overview) {
  prepareTool();
  llvm::cl::ParseCommandLineOptions(argc, argv, overview);
}

int rocmlir::reportError(const Twine &message) {
  llvm::WithColor::error() << message << "\n";
  return 1;
}

ModuleReader::ModuleReader(MLIRContext &context) : context(context), handler(sources, &context) {
  context.printOpOnDiagnostic(false);
  // MLIR would print "<unknown>:0:" before an error that belongs to no place.
  context.getDiagEngine().registerHandler([](Diagnostic &diagnostic) {
    return success(isa<UnknownLoc>(diagnostic.getLocation()) &&
                   diagnostic.getSeverity() == DiagnosticSeverity::Error &&
                   reportError(diagnostic.str()));
  });
}

OwningOpRef<ModuleOp> ModuleReader::read(const std::string &path) {
  Result<std::string> text = readMlirSource(path);
  if (!text) {
    reportError(text.message());
    return nullptr;
  }
  std::string name = nameInput(path);
  unsigned id = sources.AddNewSourceBuffer(
      llvm::MemoryBuffer::getMemBufferCopy(std::string(std::move(*text)), name), SMLoc());
  StringRef source = sources.getMemoryBuffer(id)->getBuffer();
  // The parser may go on to complain of what its first fault has led to.
  bool hasFailed = false;
  ScopedDiagnosticHandler firstOnly(&context, [&](Diagnostic &diagnostic) {
    if (diagnostic.getSeverity() != DiagnosticSeverity::Error)
      return failure();
    if (std::exchange(hasFailed, true))
      return success();
    if (std::optional<std::string> earlyEnd = explainEarlyEnd(source))
      diagnostic << "; " << *earlyEnd;
    return failure();
  });
  return parseSourceString<ModuleOp>(source, &context, name);
}

void rocmlir::printRemarks(MLIRContext &context) {
  struct Printer : remark::detail::MLIRRemarkStreamerBase {
    void streamOptimizationRemark(const remark::detail::Remark &remark) override {
      std::string line = (remark.getFunction() + ": " + remark.getRemarkName() + ":").str();
      for (const remark::detail::Remark::Arg &part : remark.getArgs())
        line += " " + part.val;
      // A kernel is compiled twice for its text, and again if it spills.
      if (printed.insert(line).second)
        llvm::WithColor::remark() << line << "\n";
    }
    llvm::StringSet<> printed;
  };
  (void)remark::enableOptimizationRemarks(context, std::make_unique<Printer>(),
                                          std::make_unique<remark::RemarkEmittingPolicyAll>(),
                                          {.missed = "rock", .analysis = "rock"});
}
