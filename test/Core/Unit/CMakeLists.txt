rocmlir_unit_test(core-tests USES_MLIR LINK RocmlirCore)
