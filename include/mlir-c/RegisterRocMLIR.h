// What a process registers before it builds its first module.

#ifndef MLIR_C_REGISTER_ROCMLIR_H
#define MLIR_C_REGISTER_ROCMLIR_H

#include "mlir-c/IR.h"

#ifdef __cplusplus
extern "C" {
#endif

/// Adds every dialect and extension that the pipelines need, `func` included.
MLIR_CAPI_EXPORTED void mlirRegisterRocMLIRDialects(MlirDialectRegistry registry);

/// Makes the passes known by name. Later calls, from any thread, do nothing.
MLIR_CAPI_EXPORTED void mlirRegisterRocMLIRPasses(void);

#ifdef __cplusplus
}
#endif

#endif // MLIR_C_REGISTER_ROCMLIR_H
