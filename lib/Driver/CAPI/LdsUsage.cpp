// Whether a kernel fits a chip, asked of the passes that plan it and place its LDS.

#include "mlir-c/Dialect/MIGraphX.h"

#include "rocmlir/Compiler/Compiler.h"
#include "rocmlir/Compiler/FirstError.h"
#include "rocmlir/Core/Target.h"
#include "rocmlir/Frontend/MigraphxToRock.h"
#include "rocmlir/Frontend/Problem.h"

#include "mlir/CAPI/IR.h"

using namespace mlir;
using namespace rocmlir;

/// Lowers `module`.
static bool fits(ModuleOp module, const char *arch) {
  FirstError silence(module.getContext());
  PassManager pm(module.getContext());
  pm.enableVerifier(false);
  buildMigraphxPipeline(pm, FunctionKind::Kernel, Prefills::OnlyZeros);
  buildApplicabilityPipeline(pm, {.arch = arch, .overrideArch = true});
  return succeeded(pm.run(module));
}

/// Attention stands for both kinds, since it needs all that two plain products need.
static bool fitsTypicalAttention(int64_t columns, const char *arch, Type element) {
  if (auto integer = dyn_cast<IntegerType>(element))
    element = IntegerType::get(element.getContext(), integer.getWidth());
  constexpr int64_t typicalLength = 1024, typicalHead = 64;
  Problem problem{.operation = "attention",
                  .arch = arch,
                  .seqLenQ = typicalLength,
                  .seqLenK = typicalLength,
                  .headDimQK = typicalHead,
                  .headDimV = columns};
  llvm::raw_string_ostream(problem.type) << element;
  // The caller's context need not know our dialects.
  MLIRContext context(MLIRContext::Threading::DISABLED);
  Result<OwningOpRef<ModuleOp>> module = generateProblem(context, problem);
  return module && fits(**module, arch);
}

bool mlirMIGraphXLDSUsageFitsArch(int64_t gemmO, const char *arch, MlirType elementType,
                                  MlirModule module) {
  if (!arch || !parseTarget(arch))
    return false;
  if (!mlirModuleIsNull(module))
    return fits(*OwningOpRef<ModuleOp>(unwrap(module).clone()), arch);
  return gemmO > 0 && !mlirTypeIsNull(elementType) &&
         fitsTypicalAttention(gemmO, arch, unwrap(elementType));
}
