rocmlir_unit_test(reference-tests USES_MLIR LINK RocmlirReference)
