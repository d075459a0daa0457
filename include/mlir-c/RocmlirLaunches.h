// A problem as a list of launches, which may share a workspace and take sizes at run time. The
// calls of Dialect/MIGraphX.h serve callers that can make only one launch.

#ifndef MLIR_C_ROCMLIR_LAUNCHES_H
#define MLIR_C_ROCMLIR_LAUNCHES_H

#include "mlir-c/Dialect/MIGraphX.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum RocmlirArgumentKind {
  /// The caller's buffer number `index`, counting only the problem's buffers.
  RocmlirArgumentBuffer,
  /// The workspace, from byte `index` on.
  RocmlirArgumentWorkspace,
  /// The problem's scalar number `index`, as an int32_t.
  RocmlirArgumentScalar
} RocmlirArgumentKind;

typedef struct RocmlirArgument {
  RocmlirArgumentKind kind;
  size_t index;
  size_t bytes;
  /// If `prefillBytes` is above 0, repeat this pattern over `bytes` just before the launch.
  const uint8_t *prefill;
  size_t prefillBytes;
} RocmlirArgument;

typedef struct RocmlirLaunch {
  const char *kernelName;
  const char *binary;
  size_t binaryBytes;
  uint32_t workgroupSize;
  uint32_t dynamicLdsBytes;
  const RocmlirArgument *arguments;
  size_t argumentCount;
} RocmlirLaunch;

typedef struct RocmlirLaunchList {
  /// To be made in this order, on one stream.
  const RocmlirLaunch *launches;
  size_t launchCount;
  /// Of device memory, aligned to 256 bytes, whose contents do not matter.
  size_t workspaceBytes;
  size_t scalarCount;
} RocmlirLaunchList;

/// As mlirMIGraphXAddBackendPipeline, but the module may compile to any number of launches.
/// A kernel of fixed sizes with no perf_config becomes two where splitting its sum is faster.
/// Version 7's `maxLiveValuesPerBlock` has no effect here.
MLIR_CAPI_EXPORTED bool rocmlirAddLaunchListPipeline(MlirPassManager pm,
                                                     const MlirMIGraphXBackendOptions *options);

/// `function` names a kernel of the compiled module, or a function that only allocates workspace
/// and calls kernels. It may be null if there is one such function, or only one kernel. The list
/// outlives the module. On failure it is null, and a diagnostic says why.
MLIR_CAPI_EXPORTED const RocmlirLaunchList *rocmlirLaunchListCreate(MlirModule module,
                                                                    const char *function);
MLIR_CAPI_EXPORTED void rocmlirLaunchListDestroy(const RocmlirLaunchList *list);

/// The workgroups of one launch, given all the problem's scalars. Skip the launch if that is 0. It
/// is -1 if there is no such launch, or no device could make it.
MLIR_CAPI_EXPORTED int64_t rocmlirLaunchListCountWorkgroups(const RocmlirLaunchList *list,
                                                            size_t launch, const int32_t *scalars);

#ifdef __cplusplus
}
#endif

#endif // MLIR_C_ROCMLIR_LAUNCHES_H
