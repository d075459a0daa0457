#include "ColumnPairs.h"
#include "Raiser.h"
#include "Windows.h"

#include "lib/Compiler/Common/KernelInfo.h"
#include "lib/Compiler/Common/Paths.h"
#include "lib/Compiler/Common/Steps.h"
#include "mlir/Rock/Convolutions.h"
#include "mlir/Rock/LoopAttrs.h"
#include "mlir/Rock/Sizes.h"
#include "mlir/Rock/TileOps.h"
#include "rocmlir/Core/PerfConfig.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace rocmlir;

/// Whether the kernel is written below the level that this pass reads, or has been through it.
static bool isLowLevel(func::FuncOp kernel) {
  if (!kernel.getOps<rock::OutputOp>().empty())
    return true;
  return kernel->hasAttr(blockSizeAttrName) && !rock::findRootOp(kernel) &&
         kernel.getOps<rock::ReduceOp>().empty() && kernel.getOps<linalg::LinalgOp>().empty();
}

static LogicalResult checkSignature(func::FuncOp kernel) {
  if (kernel.isDeclaration() || !kernel.getBody().hasOneBlock())
    return emitError(kernel.getLoc(), "a kernel needs a body of one block");
  if (kernel.getNumResults() || llvm::any_of(kernel.getArgumentTypes(), [&](Type type) {
        return !isa<MemRefType>(type) && !(type.isSignlessInteger(32) && isLowLevel(kernel));
      }))
    return emitError(
        kernel.getLoc(),
        "a kernel takes only memrefs and returns nothing; the migraphx and highlevel stages bring "
        "a function to that form. Only a hand-written one also takes i32");
  for (BlockArgument argument : kernel.getArguments()) {
    auto type = dyn_cast<MemRefType>(argument.getType());
    if (!type)
      continue;
    Type element = type.getElementType();
    unsigned bits = element.isSignlessIntOrFloat() ? element.getIntOrFloatBitWidth() : 0;
    if (!element.isIndex() && !llvm::is_contained({1u, 4u, 8u, 16u, 32u, 64u}, bits))
      return emitError(argument.getLoc(), "a kernel cannot take elements of type ") << element;
    auto maxElements =
        double(kernel->hasAttr(rock::sizesAttrName) ? rock::mostStandInElements : int64_t(1) << 40);
    double elements = 1;
    for (int64_t extent : type.getShape())
      elements *= double(extent);
    if (!type.hasStaticShape() || !type.getLayout().isIdentity() || elements > maxElements)
      return emitError(argument.getLoc(),
                       "a kernel's argument needs a static row-major shape of at "
                       "most 2^40 elements, unlike ")
             << type;
  }
  return success();
}

/// Run-time sizes follow the buffers.
static LogicalResult appendSizeArguments(func::FuncOp kernel, const rock::Sizes &sizes) {
  if (!sizes.empty() && !SymbolTable::symbolKnownUseEmpty(kernel, kernel->getParentOp()))
    return emitError(kernel.getLoc(), "a kernel with run-time sizes cannot be called from its own "
                                      "module; run it with rocmlir-run, or launch its binary");
  for (size_t i = 0; i < sizes.list.size(); ++i)
    (void)kernel.insertArgument(kernel.getNumArguments(), Builder(kernel).getI32Type(), {},
                                kernel.getLoc());
  return success();
}

/// The problem at its likely sizes, and which of them are given at run time.
static std::string spellLikelyProblem(Operation *product, const rock::Sizes &sizes) {
  std::string text = spellProblem(product);
  if (sizes.empty())
    return text;
  SmallVector<std::string> words, open;
  for (StringRef word : llvm::split(text, ' ')) {
    int64_t length = 0;
    bool isOpen = !word.getAsInteger(10, length) && !sizes.isFixed(length);
    if (isOpen && llvm::is_contained({"-g", "-m", "-n", "-seq_len_q", "-seq_len_k"}, words.back()))
      open.push_back(words.back().substr(1));
    words.push_back(isOpen ? std::to_string(sizes.likely(length)) : word.str());
  }
  return llvm::join(words, " ") + (open.empty() ? "" : " -dynamic " + llvm::join(open, ","));
}

/// Keeps what the product op says about tuning, since that op is about to go.
static void moveTuningAttrs(Operation *product, func::FuncOp kernel, const rock::Sizes &sizes) {
  Builder builder(kernel);
  kernel->setAttr(problemAttrName, builder.getStringAttr(spellLikelyProblem(product, sizes)));
  if (std::optional<StringRef> config = rock::lookupPerfConfig(product))
    kernel->setAttr(rock::perfConfigAttrName, builder.getStringAttr(*config));
  // A GEMM's tiling, as from rocMLIR's databases, says nothing about a kernel of rows.
  if (rock::isConvolution(product) && isSumOfTaps(*rock::readConvolution(product)))
    if (Result<PerfConfig> config = parsePerfConfig(rock::lookupPerfConfig(product).value_or(""));
        config && config->recipe == Recipe::Gemm)
      kernel->removeAttr(rock::perfConfigAttrName);
  if (std::optional<rock::GemmFeatures> features = rock::lookupFeatures(product))
    kernel->setAttr("features", rock::GemmFeaturesAttr::get(kernel.getContext(), *features));
}

static bool allowsLoops(func::FuncOp kernel) {
  return kernel->hasAttr(rock::mayLoopAttrName) ||
         kernel->hasAttrOfType<StringAttr>(rock::mustLoopAttrName);
}

/// Refuses the ops that no recipe has, or leaves them to plain loops.
static LogicalResult checkOps(func::FuncOp kernel) {
  auto refuse = [&](Operation *op, StringRef reason) -> LogicalResult {
    if (!allowsLoops(kernel))
      return emitError(op->getLoc(), reason);
    if (!kernel->hasAttrOfType<StringAttr>(rock::mustLoopAttrName))
      kernel->setAttr(rock::mustLoopAttrName, StringAttr::get(kernel.getContext(), reason));
    return success();
  };
  if (SmallVector<Operation *> products = rock::findRootOps(kernel); products.size() > 1)
    return refuse(products[1], "a kernel can hold only one gemm, convolution, attention or "
                               "gemm_elementwise_gemm");
  Operation *wide = nullptr;
  kernel.walk([&](rock::ReduceOp reduce) {
    if (Type type = getElementTypeOrSelf(reduce.getIn()); type.isInteger() || type.isF64())
      wide = reduce;
  });
  return wide ? refuse(wide, "only plain loops sum or compare integers and f64") : success();
}

LogicalResult rocmlir::normalize(func::FuncOp kernel) {
  if (failed(checkSignature(kernel)))
    return failure();
  if (isLowLevel(kernel))
    return success();
  FailureOr<Target> target = getTarget(kernel);
  FailureOr<rock::Sizes> sizes =
      failed(target) ? FailureOr<rock::Sizes>() : rock::Sizes::read(kernel);
  if (failed(sizes))
    return failure();
  if (!sizes->empty() && allowsLoops(kernel))
    return emitError(kernel.getLoc(), "plain loops need fixed sizes");
  if (failed(checkOps(kernel)))
    return failure();
  if (Operation *product = rock::findRootOp(kernel))
    moveTuningAttrs(product, kernel, *sizes);

  // The values are built in the entry block while the old ops wait in a second one.
  Block &entry = kernel.front();
  Block *old = entry.splitBlock(entry.begin());
  auto builder = ImplicitLocOpBuilder::atBlockEnd(kernel.getLoc(), &entry);
  builder.setInsertionPoint(func::ReturnOp::create(builder));
  Raiser raiser(builder, *target->chip);
  for (Value argument : kernel.getArguments())
    raiser.memory.addExternal(argument, /*writable=*/true);
  if (failed(raiser.raise(*old)) || failed(raiser.memory.emitOutputs()))
    return failure();
  old->dropAllReferences();
  old->erase();
  cleanUp(kernel);
  if (kernel.getOps<rock::OutputOp>().empty())
    return emitError(kernel.getLoc(), "the kernel writes none of its arguments");
  if (!kernel->hasAttrOfType<StringAttr>(rock::mustLoopAttrName))
    makePairedColumnsNeighbours(kernel);
  if (allowsLoops(kernel))
    return success();
  return failed(tracePaths(kernel)) ? failure() : appendSizeArguments(kernel, *sizes);
}
