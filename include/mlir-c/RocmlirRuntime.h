// Serves a model that `rocmlir-model compile` has packaged. The library is rockRuntime, which has
// no LLVM and opens the GPU's driver at run time. See docs/serving.md.
//
// Any thread may call any function, but nothing may use a model while it is destroyed. A function
// that returns false or null leaves its reason in rocmlirModelGetError, and the model stays usable.

#ifndef MLIR_C_ROCMLIR_RUNTIME_H
#define MLIR_C_ROCMLIR_RUNTIME_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define ROCMLIR_RUNTIME_EXPORTED __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

typedef struct RocmlirModel RocmlirModel;

typedef struct RocmlirAxis {
  /// A size of the model, such as "batch", or a formula over those. Empty if the length is fixed.
  const char *name;
  int64_t least, most, multiple;
} RocmlirAxis;

/// An input or an output. It lives as long as its model.
typedef struct RocmlirPort {
  const char *name;
  /// MLIR's spelling, such as "f16", "i64", "ui8" or "i1".
  const char *elementType;
  size_t rank;
  const RocmlirAxis *axes;
} RocmlirPort;

/// A row-major array. `data` may be null if it has no elements.
typedef struct RocmlirTensor {
  /// That of its port.
  const char *name;
  /// An input of integers or booleans may have any such type.
  const char *elementType;
  size_t rank;
  const int64_t *shape;
  void *data;
  bool isOnHost;
} RocmlirTensor;

/// Why the thread's last failed call failed. Valid until its next one.
ROCMLIR_RUNTIME_EXPORTED const char *rocmlirModelGetError(void);

/// `device` is the index of a GPU, or -1 for the first that has the package's chip.
ROCMLIR_RUNTIME_EXPORTED RocmlirModel *rocmlirModelLoad(const char *path, int device);
/// Waits for the model's calls and frees all its memory, that of captured graphs included.
ROCMLIR_RUNTIME_EXPORTED void rocmlirModelDestroy(RocmlirModel *model);

ROCMLIR_RUNTIME_EXPORTED const RocmlirPort *rocmlirModelGetInputs(const RocmlirModel *model,
                                                                  size_t *count);
ROCMLIR_RUNTIME_EXPORTED const RocmlirPort *rocmlirModelGetOutputs(const RocmlirModel *model,
                                                                   size_t *count);

/// Writes the lengths that the named output has for these inputs, one for each of its axes. The
/// inputs need no `data`.
ROCMLIR_RUNTIME_EXPORTED bool rocmlirModelGetOutputShape(const RocmlirModel *model,
                                                         const RocmlirTensor *inputs,
                                                         size_t inputCount, const char *output,
                                                         int64_t *shape);

/// Takes every input and the outputs that are wanted, each in any order.
///
/// If all are on the device, the call is queued on `stream`, a hipStream_t or CUstream that may be
/// in a capture. A bad index or an overflow is then reported by rocmlirModelWait, or in place of a
/// later call. With a tensor on the host the call waits, and reports its own.
ROCMLIR_RUNTIME_EXPORTED bool rocmlirModelRun(RocmlirModel *model, const RocmlirTensor *inputs,
                                              size_t inputCount, const RocmlirTensor *outputs,
                                              size_t outputCount, void *stream);

/// Waits for every queued call and every replay of a graph. Fails if one of their checks has.
ROCMLIR_RUNTIME_EXPORTED bool rocmlirModelWait(RocmlirModel *model);

#ifdef __cplusplus
}
#endif

#endif // MLIR_C_ROCMLIR_RUNTIME_H
