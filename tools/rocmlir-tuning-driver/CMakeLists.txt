rocmlir_tool(rocmlir-tuning-driver USES_MLIR
  LINK RocmlirDriver RocmlirProblem RocmlirSearch RocmlirToolSupport RocmlirTuningDatabase)
