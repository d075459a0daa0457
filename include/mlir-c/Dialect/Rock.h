// Tuning a module that has been through the high-level pipeline, and preparing its launch.
//
// A function that returns text copies at most `bufLen` bytes, adds a terminator if there is room,
// and returns the full length without one.

#ifndef MLIR_C_DIALECT_ROCK_H
#define MLIR_C_DIALECT_ROCK_H

#include "mlir-c/Dialect/RockEnums.h"
#include "mlir-c/IR.h"

#define MLIR_ROCK_C_API_VERSION 5
/// Buffers of these sizes hold any key and any candidate.
#define ROCMLIR_TUNING_KEY_BUFSZ 2048
#if defined(MLIR_MIGRAPHX_DIALECT_API_VERSION) && MLIR_MIGRAPHX_DIALECT_API_VERSION >= 6
#define ROCMLIR_TUNING_PARAM_STRING_BUFSZ 1024
#else
#define ROCMLIR_TUNING_PARAM_STRING_BUFSZ 64
#endif

#ifdef __cplusplus
extern "C" {
#endif

MLIR_DECLARE_CAPI_DIALECT_REGISTRATION(Rock, rock);

typedef struct MlirRockTuningSpace {
  void *ptr;
} MlirRockTuningSpace;

typedef struct MlirRockTuningParam {
  void *ptr;
} MlirRockTuningParam;

typedef struct MlirRockTuningTable {
  void *ptr;
} MlirRockTuningTable;

/// The candidates, with the default first. Each one compiles. Empty after a diagnostic.
MLIR_CAPI_EXPORTED MlirRockTuningSpace mlirRockTuningSpaceCreate(MlirModule module,
                                                                 RocmlirTuningParamSetKind kind);
MLIR_CAPI_EXPORTED void mlirRockTuningSpaceDestroy(MlirRockTuningSpace space);
MLIR_CAPI_EXPORTED unsigned mlirRockTuningGetNumParams(MlirRockTuningSpace space);

MLIR_CAPI_EXPORTED MlirRockTuningParam mlirRockTuningParamCreate(void);
MLIR_CAPI_EXPORTED void mlirRockTuningParamDestroy(MlirRockTuningParam param);
/// Copies candidate `pos` into `param`. False if there is none.
MLIR_CAPI_EXPORTED bool mlirRockTuningParamGet(MlirRockTuningSpace space, unsigned pos,
                                               MlirRockTuningParam param);
MLIR_CAPI_EXPORTED size_t mlirRockTuningParamToString(MlirRockTuningParam param, char *buf,
                                                      size_t bufLen);

/// Record a candidate in the module, replacing any earlier one. False if it does not parse.
MLIR_CAPI_EXPORTED bool mlirRockTuningSetFromStr(MlirModule module, MlirStringRef perfConfig);
MLIR_CAPI_EXPORTED bool mlirRockTuningSetParam(MlirModule module, MlirRockTuningParam param);

/// Arch, compute units and problem, separated by tabs. Modules with equal keys can use each other's
/// candidates. Returns (size_t)-1 after a diagnostic.
MLIR_CAPI_EXPORTED size_t mlirRockTuningGetKey(MlirModule module, char *buf, size_t bufLen);

/// The best candidate for each key. Threads may share a table.
MLIR_CAPI_EXPORTED MlirRockTuningTable mlirRockTuningTableCreate(void);
MLIR_CAPI_EXPORTED void mlirRockTuningTableDestroy(MlirRockTuningTable table);
/// Stores the entry if its key is new or its time is lower. False otherwise, and for an empty key.
MLIR_CAPI_EXPORTED bool mlirRockTuningUpdateTable(MlirRockTuningTable table, MlirStringRef key,
                                                  MlirStringRef perfConfig, float time);
/// Records the entry for the module's key in the module. False if there is none.
MLIR_CAPI_EXPORTED bool mlirRockTuningSetFromTable(MlirRockTuningTable table, MlirModule module);

/// Whether the module's fused operations keep their meaning under this candidate.
MLIR_CAPI_EXPORTED bool mlirIsModuleFusible(MlirModule module, MlirStringRef perfConfig);

/// After the backend pipeline: how many buffers must be filled before every launch.
MLIR_CAPI_EXPORTED size_t mlirGetNumPrefillArgs(MlirModule module);
/// Writes up to `length` positions among the kernel's arguments, and a float attribute for each.
/// Its value is always 0, so a memset does the filling.
MLIR_CAPI_EXPORTED void mlirGetPrefillArgsInfo(MlirModule module, size_t *indices,
                                               MlirAttribute *values, size_t length);

#ifdef __cplusplus
}
#endif

#endif // MLIR_C_DIALECT_ROCK_H
