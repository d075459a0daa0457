rocmlir_unit_test(frontend-tests USES_MLIR LINK RocmlirFrontend)
