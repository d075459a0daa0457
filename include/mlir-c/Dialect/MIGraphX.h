// From a module of migraphx ops to a code object. docs/graph-compilers.md gives the order of calls.
//
// Threads may call at the same time, each with its own context. Failures are MLIR diagnostics and a
// failed pass; nothing here prints or ends the process.
//
// This is version 5 of the interface. MIGraphXVersions.h turns it into the others.

#ifndef MLIR_C_DIALECT_MIGRAPHX_H
#define MLIR_C_DIALECT_MIGRAPHX_H

#include "mlir-c/IR.h"
#include "mlir-c/Pass.h"

#ifdef __cplusplus
extern "C" {
#endif

MLIR_DECLARE_CAPI_DIALECT_REGISTRATION(MIGraphX, migraphx);

typedef struct MlirMIGraphXBackendOptions {
  /// Such as "gfx942:sramecc+:xnack-". It replaces the function's `rock.arch`.
  const char *arch;
  /// Null or empty keeps what mlirRockTuningSetFromStr recorded, or else the default.
  const char *perfConfig;
  /// 0 to 3.
  int optLevel;
} MlirMIGraphXBackendOptions;

/// A `!migraphx.shaped` in the context of `elementType`. Strides count elements.
MLIR_CAPI_EXPORTED MlirType rocmlirMIXRShapedTypeGet(intptr_t rank, const int64_t *shape,
                                                     const int64_t *strides, MlirType elementType);

/// The tensor type with the same lengths and elements, for a literal's payload. Null if `type` is
/// not a valid `!migraphx.shaped`.
MLIR_CAPI_EXPORTED MlirType rocmlirMIXRShapedTypeAsTensor(MlirType type);

MLIR_CAPI_EXPORTED bool rocmlirIsAMIXRShapedType(MlirType type);
MLIR_CAPI_EXPORTED MlirTypeID rocmlirMIXRShapedTypeGetTypeId(void);

/// Verifies the module and lowers its kernel to the form that the tuning functions read.
MLIR_CAPI_EXPORTED void mlirMIGraphXAddHighLevelPipeline(MlirPassManager pm);

/// Compiles that form to a code object. For bad options it returns false, and running `pm` then
/// fails with the reason.
MLIR_CAPI_EXPORTED bool mlirMIGraphXAddBackendPipeline(MlirPassManager pm,
                                                       const MlirMIGraphXBackendOptions *options);

/// With null `bin`, stores the code object's size. Otherwise copies it to `bin`, and `size` may be
/// null. False unless the module holds exactly one compiled kernel.
MLIR_CAPI_EXPORTED bool mlirGetBinary(MlirModule module, size_t *size, char *bin);

/// Writes three values: work-items per workgroup, workgroups, and the cluster size, which is 1.
/// All are 0 if the module has no compiled kernel.
MLIR_CAPI_EXPORTED void mlirGetKernelAttrs(MlirModule module, uint32_t *attrs);

/// Whether attention or two chained products have a plan that fits the LDS of `arch`. A `module` of
/// migraphx ops decides that, and is not changed. With a null one, the products are taken to have
/// `elementType` and a result of `gemmO` columns. False, with no diagnostic, if it cannot be
/// compiled for any other reason.
MLIR_CAPI_EXPORTED bool mlirMIGraphXLDSUsageFitsArch(int64_t gemmO, const char *arch,
                                                     MlirType elementType, MlirModule module);

#ifdef __cplusplus
}
#endif

#include "mlir-c/Dialect/MIGraphXVersions.h"

#endif // MLIR_C_DIALECT_MIGRAPHX_H
