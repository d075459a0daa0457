rocmlir_tool(rocmlir-tuning-driver USES_MLIR
  LINK RocmlirProblem RocmlirSearch RocmlirToolSupport RocmlirTuningDatabase)
