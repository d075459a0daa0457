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

/// MLIR's parser recurses, so deeper nesting than this could overflow the stack.
constexpr int deepestNesting = 256;

/// The line on which brackets first nest too deeply, or 0.
static int findTooDeepLine(StringRef text) {
  int depth = 0, line = 1;
  for (size_t at = 0; at < text.size(); ++at) {
    char next = text[at];
    line += next == '\n';
    if (text.substr(at).starts_with("//"))
      at = std::min(text.find('\n', at), text.size()) - 1;
    else if (next == '"')
      for (++at; at < text.size() && text[at] != '"'; ++at)
        at += text[at] == '\\';
    else if (StringRef("([{").contains(next) && ++depth > deepestNesting)
      return line;
    else if (StringRef(")]}").contains(next))
      depth = std::max(depth - 1, 0);
  }
  return 0;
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
  if (int line = findTooDeepLine(*text)) {
    reportError(name + ":" + Twine(line) + ": brackets nest more than " + Twine(deepestNesting) +
                " deep");
    return nullptr;
  }
  sources.AddNewSourceBuffer(llvm::MemoryBuffer::getMemBufferCopy(*text, name), SMLoc());
  return parseSourceString<ModuleOp>(*text, &context, name);
}
