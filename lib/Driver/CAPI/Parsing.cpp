// The library's mlirModuleCreateParse and mlirOperationCreateParse are MLIR's own. The linker sends
// their text through here first, so that it is decoded and limited as the tools' input is.

#include "rocmlir/Support/Command.h"
#include "rocmlir/Support/MlirSource.h"

#include "mlir/AsmParser/AsmParser.h"

using namespace mlir;

namespace rocmlir {

decltype(parseAsmSourceFile) parseUnchecked __asm__("__real_" PARSE_SYMBOL);
decltype(parseAsmSourceFile) parseChecked __asm__("__wrap_" PARSE_SYMBOL);

LogicalResult parseChecked(const llvm::SourceMgr &sources, Block *block, const ParserConfig &config,
                           AsmParserState *state, AsmParserCodeCompleteContext *completion) {
  if (isCommand)
    return parseUnchecked(sources, block, config, state, completion);
  const llvm::MemoryBuffer &given = *sources.getMemoryBuffer(sources.getMainFileID());
  StringRef name = given.getBufferIdentifier();
  Result<std::string> text = prepareMlirSource(
      given.getBuffer().str(), name.empty() ? "<text>" : name.str(), {.needsOperation = false});
  if (!text)
    return emitError(UnknownLoc::get(config.getContext()), text.message());
  llvm::SourceMgr prepared;
  prepared.AddNewSourceBuffer(llvm::MemoryBuffer::getMemBuffer(*text, name), SMLoc());
  return parseUnchecked(prepared, block, config, state, completion);
}

} // namespace rocmlir
