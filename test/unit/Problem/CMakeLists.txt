rocmlir_unit_test(problem-tests USES_MLIR LINK RocmlirProblem)
