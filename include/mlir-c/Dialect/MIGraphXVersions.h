// Presents Dialect/MIGraphX.h, which includes this, as version 4, 5, 6 or 7 of the interface. The
// CMake package chooses the version; see docs/migraphx.md.
//
// A function that differs has a symbol for each form, so one library serves programs of them all.

#ifndef MLIR_C_DIALECT_MIGRAPHX_VERSIONS_H
#define MLIR_C_DIALECT_MIGRAPHX_VERSIONS_H

#include "mlir-c/Dialect/MIGraphX.h"

#ifndef MLIR_MIGRAPHX_DIALECT_API_VERSION
#define MLIR_MIGRAPHX_DIALECT_API_VERSION 5
#endif

#ifdef __cplusplus
extern "C" {
#endif

/// Compiles at optLevel 3, with the recorded candidate or else the default.
MLIR_CAPI_EXPORTED bool rocmlirAddBackendPipelineV4(MlirPassManager pm, const char *arch);
/// Writes two values, without the cluster size.
MLIR_CAPI_EXPORTED void rocmlirGetKernelAttrsV4(MlirModule module, uint32_t *attrs);

/// Starts as MlirMIGraphXBackendOptions does.
typedef struct RocmlirBackendOptionsV7 {
  const char *arch;
  const char *perfConfig;
  int optLevel;
  /// Above 0, a candidate fails before LLVM compiles it if more values than this are live at once
  /// in a basic block. The default never does, so a tuner always has a kernel.
  unsigned maxLiveValuesPerBlock;
} RocmlirBackendOptionsV7;

MLIR_CAPI_EXPORTED bool rocmlirAddBackendPipelineV7(MlirPassManager pm,
                                                    const RocmlirBackendOptionsV7 *options);

#ifdef __cplusplus
}
#endif

#if MLIR_MIGRAPHX_DIALECT_API_VERSION == 4
#define mlirMIGraphXAddBackendPipeline rocmlirAddBackendPipelineV4
#define mlirGetKernelAttrs rocmlirGetKernelAttrsV4
#elif MLIR_MIGRAPHX_DIALECT_API_VERSION == 7
#define MlirMIGraphXBackendOptions RocmlirBackendOptionsV7
#define mlirMIGraphXAddBackendPipeline rocmlirAddBackendPipelineV7
#elif MLIR_MIGRAPHX_DIALECT_API_VERSION != 5 && MLIR_MIGRAPHX_DIALECT_API_VERSION != 6
#error "MLIR_MIGRAPHX_DIALECT_API_VERSION must be from 4 to 7"
#endif

// A MIGraphX that wants another version undefines this macro and builds stubs. Make that an error.
#if defined(MIGRAPHX_MLIR) && defined(__clang__) && __clang_major__ >= 14
#pragma clang diagnostic error "-Wfinal-macro"
#pragma clang final(MIGRAPHX_MLIR) // Set MLIR_MIGRAPHX_DIALECT_API_VERSION to what MIGraphX tests.
#endif

#endif // MLIR_C_DIALECT_MIGRAPHX_VERSIONS_H
