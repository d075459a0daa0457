// MLIR text with the rock and migraphx dialects: scanned, parsed, verified, printed and parsed
// again.

#include "Fuzz.h"
#include "Mutation.h"
#include "mlir/MIGraphX/MIGraphX.h"
#include "mlir/Rock/RockDialect.h"
#include "rocmlir/Support/MlirSource.h"

using namespace mlir;
using namespace rocmlir;

namespace {

/// A context never frees a type, and costs more to make than an input does to parse.
MLIRContext &getContext() {
  static std::optional<MLIRContext> context;
  static int uses = 0;
  if (uses++ % 2000 == 0) {
    DialectRegistry registry;
    registry.insert<rock::RockDialect, migraphx::MIGraphXDialect, arith::ArithDialect,
                    func::FuncDialect, gpu::GPUDialect, math::MathDialect, memref::MemRefDialect>();
    context.emplace(registry, MLIRContext::Threading::DISABLED);
    context->printOpOnDiagnostic(false);
  }
  return *context;
}

OwningOpRef<ModuleOp> parse(std::string_view text, std::string &errors) {
  // Bytecode is MLIR's to read.
  if (text.starts_with("ML\xefR")) {
    errors = "bytecode";
    return nullptr;
  }
  Result<std::string> source = prepareMlirSource(std::string(text), "input");
  if (!source) {
    errors = source.message();
    return nullptr;
  }
  errors = explainEarlyEnd(*source).value_or("");
  MLIRContext &context = getContext();
  ScopedDiagnosticHandler handler(&context, [&](Diagnostic &error) { errors += error.str(); });
  return parseSourceString<ModuleOp>(*source, &context);
}

std::string print(ModuleOp module, bool generic) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  module.print(stream, OpPrintingFlags().assumeVerified().printGenericOpForm(generic));
  return text;
}

/// Numbers, words and single characters. A shape splits at each x.
std::vector<std::string> splitTokens(StringRef text) {
  std::vector<std::string> tokens;
  while (!text.empty()) {
    auto isWord = [](char c) { return llvm::isAlnum(c) || c == '_' || c == '.'; };
    bool joinsLengths = text[0] == 'x' && !tokens.empty() && llvm::isDigit(tokens.back()[0]);
    size_t length = 1;
    if (llvm::isDigit(text[0]))
      length = text.take_while(llvm::isDigit).size();
    else if (!joinsLengths && (isWord(text[0]) || StringRef("%#!").contains(text[0])))
      length += text.drop_front().take_while(isWord).size();
    tokens.push_back(text.take_front(length).str());
    text = text.drop_front(length);
  }
  return tokens;
}

std::string replaceToken(const std::string &token, ArrayRef<std::string> all, fuzz::Dice &dice) {
  static const std::vector<std::vector<std::string>> families = {{"f16",
                                                                  "bf16",
                                                                  "f32",
                                                                  "f64",
                                                                  "f8E4M3FN",
                                                                  "f8E8M0FNU",
                                                                  "f4E2M1FN",
                                                                  "i0",
                                                                  "i1",
                                                                  "i4",
                                                                  "i8",
                                                                  "si8",
                                                                  "ui8",
                                                                  "i32",
                                                                  "ui32",
                                                                  "i64",
                                                                  "si64",
                                                                  "i128",
                                                                  "index",
                                                                  "none",
                                                                  "complex<f32>",
                                                                  "vector<4xf32>",
                                                                  "vector<f16>",
                                                                  "tensor<*xf32>",
                                                                  "memref<*xf32>",
                                                                  "memref<f32>"},
                                                                 {"tensor", "memref", "vector"}};
  for (const std::vector<std::string> &family : families)
    if (llvm::is_contained(family, token))
      return dice.pick(family);
  if (llvm::isDigit(token[0]) && dice.oneIn(2))
    return dice.oneIn(12) ? "?" : std::to_string(dice.edgeNumber());
  auto kind = [](char c) { return llvm::isDigit(c) ? '0' : llvm::isAlpha(c) ? 'a' : c; };
  return dice.pick(llvm::filter_to_vector(
      all, [&](const std::string &other) { return kind(other[0]) == kind(token[0]); }));
}

} // namespace

bool fuzz::tryInput(std::string_view input) {
  std::string errors, text, generic;
  if (OwningOpRef<ModuleOp> module = parse(input, errors)) {
    text = print(*module, false);
    generic = print(*module, true);
  } else {
    require(!errors.empty(), "a refusal gives a reason");
    return false;
  }
  // MLIR accepts a function with no name, and cannot print it.
  if (StringRef(text).contains("<<INVALID EMPTY SYMBOL>>"))
    return true;
  OwningOpRef<ModuleOp> again = parse(text, errors);
  require(again && print(*again, true) == generic,
          "a module reads as it was printed: " + errors + "\n" + text);
  return true;
}

/// A type is written several times over, so half of the changes are made to every equal token.
extern "C" size_t LLVMFuzzerCustomMutator(char *data, size_t size, size_t capacity, unsigned seed) {
  fuzz::Dice dice(seed);
  // The generic form can give an op operands and attributes that its own syntax cannot spell.
  if (std::string errors; dice.oneIn(20))
    if (OwningOpRef<ModuleOp> module = parse({data, size}, errors))
      return fuzz::deliver(print(*module, true), data, size, capacity);
  std::vector<std::string> tokens = splitTokens({data, size});
  if (tokens.empty() || dice.oneIn(5))
    return LLVMFuzzerMutate(data, size, capacity);
  size_t at = dice.below(tokens.size());
  while (at + 1 < tokens.size() && !llvm::isAlnum(tokens[at].back()))
    ++at;
  ArrayRef<std::string> span = ArrayRef(tokens).drop_front(at).take_front(1 + dice.below(8));
  std::string replacement;
  if (!dice.oneIn(3))
    replacement = replaceToken(span[0], tokens, dice) + llvm::join(span.drop_front(), "");
  else if (dice.oneIn(2))
    replacement = llvm::join(span, "") + llvm::join(span, "");

  std::string mutant;
  bool everywhere = dice.oneIn(2);
  for (size_t i = 0; i < tokens.size();) {
    bool matches =
        everywhere ? ArrayRef(tokens).drop_front(i).take_front(span.size()) == span : i == at;
    mutant += matches ? replacement : tokens[i];
    i += matches ? span.size() : 1;
  }
  return fuzz::deliver(mutant, data, size, capacity);
}
