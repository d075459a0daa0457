// From an ONNX file to a planned model.

#include "PackageBuilder.h"
#include "Padding.h"
#include "Rewrite.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/BLAKE3.h"

#include <filesystem>

using namespace rocmlir;
using namespace rocmlir::model;

namespace {

OnnxModel readAndIdentify(const std::string &path, std::string &digest) {
  llvm::BLAKE3 hasher;
  OnnxModel onnx = readOnnx(path, [&](std::string_view bytes) { hasher.update(bytes); });
  digest = llvm::toHex(hasher.final(), true);
  return onnx;
}

OnnxModel readExpected(const std::string &path, const std::string &expected) {
  if (expected.empty())
    return readOnnx(path, [](std::string_view) {});
  std::string digest;
  OnnxModel onnx = readAndIdentify(path, digest);
  if (digest != expected)
    reject("it or its external data has changed since it was first read; load the model again");
  return onnx;
}

/// If `onlyIfPacked`, the axes that the model leaves open stay so, and there is a result only if
/// that lets it skip padding.
std::optional<PlannedModel> plan(const OnnxModel &onnx, const ModelOptions &options,
                                 bool onlyIfPacked) {
  ImportedModel model;
  try {
    importModel(onnx, options, onlyIfPacked, model);
    if (options.skipPadding)
      zeroMaskedRows(model);
    optimize(model, getAskedType(options));
    Value mask = findPackingMask(model);
    if (onlyIfPacked && !mask)
      return std::nullopt;
    options.progress("laying out the weights");
    return buildPackage(model, options, mask);
  } catch (const ModelError &error) {
    if (model.graph.symbols.empty())
      throw;
    if (onlyIfPacked)
      return std::nullopt;
    reject(model.graph.symbols.explain(error.what()), "; if the model is sound, it ",
           needsFixedSizes, ": give them with --shape, --dim or --input");
  }
}

} // namespace

Result<std::string> rocmlir::identifyModel(const std::string &path) try {
  std::string digest;
  readAndIdentify(path, digest);
  return digest;
} catch (const std::runtime_error &error) {
  return fail(path, ": ", error.what());
} catch (const std::bad_alloc &) {
  return fail(path, ": there is not enough memory for its constants");
}

Result<PlannedModel> rocmlir::planModel(const std::string &path, const ModelOptions &options) try {
  if (options.fp16 && options.bf16)
    return fail("a model is compiled in f16 or in bf16, not both");
  options.progress("reading " + path);
  OnnxModel onnx = readExpected(path, options.digest);
  std::optional<PlannedModel> planned;
  if (options.shapesAreSamples)
    planned = plan(onnx, options, /*onlyIfPacked=*/true);
  if (!planned)
    planned = plan(onnx, options, /*onlyIfPacked=*/false);
  planned->package.description.insert(0, std::filesystem::path(path).filename().string());
  return std::move(*planned);
} catch (const std::runtime_error &error) {
  return fail(path, ": ", error.what());
} catch (const std::bad_alloc &) {
  return fail(path, ": there is not enough memory for its constants");
}
