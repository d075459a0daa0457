// ONNX models: imported and cut into kernels, each of which must be a valid migraphx module.

#include "rocmlir/Frontend/Onnx.h"
#include "Fuzz.h"
#include "mlir/MIGraphX/MIGraphX.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace rocmlir;

/// A small model may rightly describe gigabytes of constants. The importer meets a machine that has
/// little memory, and must say so.
static thread_local size_t largestAllocation = SIZE_MAX;

void *operator new(size_t bytes, const std::nothrow_t &) noexcept {
  return bytes > largestAllocation ? nullptr : std::malloc(bytes);
}
void *operator new(size_t bytes) {
  if (void *memory = operator new(bytes, std::nothrow))
    return memory;
  throw std::bad_alloc();
}
void operator delete(void *memory) noexcept { std::free(memory); }
void operator delete(void *memory, size_t) noexcept { std::free(memory); }

namespace {

void requireValid(const ModelSubgraph &subgraph) {
  static std::optional<mlir::MLIRContext> context;
  static int uses = 0;
  if (uses++ % 2000 == 0) {
    context.emplace(mlir::MLIRContext::Threading::DISABLED);
    context->loadDialect<mlir::func::FuncDialect, mlir::migraphx::MIGraphXDialect>();
  }
  fuzz::require(bool(mlir::parseSourceString<mlir::ModuleOp>(subgraph.text, &*context)),
                "a kernel is a valid module:\n" + subgraph.text);
}

} // namespace

bool fuzz::tryInput(std::string_view input) {
  std::string path = writeScratchFile(input);
  Result<PlannedModel> plan = [&] {
    llvm::SaveAndRestore scarce(largestAllocation, size_t(1) << 17);
    return planModel(path, {.arch = "gfx942", .fp16 = input.size() % 2 == 1});
  }();
  if (!isAccepted(plan))
    return false;
  llvm::for_each(plan->subgraphs, requireValid);
  return true;
}
