rocmlir_tool(rocmlir-sweep USES_MLIR
  LINK RocmlirExecution RocmlirPackaging RocmlirProblem RocmlirToolSupport)
