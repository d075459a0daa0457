// The enums of the tuning interface. This header needs no other.

#ifndef MLIR_C_DIALECT_ROCK_ENUMS_H
#define MLIR_C_DIALECT_ROCK_ENUMS_H

/// A wider set holds the narrower ones.
typedef enum RocmlirTuningParamSetKind {
  RocmlirTuningParamSetKindQuick = 0,
  RocmlirTuningParamSetKindFull = 1,
  RocmlirTuningParamSetKindExhaustive = 2
} RocmlirTuningParamSetKind;

typedef enum RocmlirSplitKSelectionLikelihood {
  never = 0,
  maybe = 1,
  always = 2
} RocmlirSplitKSelectionLikelihood;

#endif // MLIR_C_DIALECT_ROCK_ENUMS_H
