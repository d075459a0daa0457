rocmlir_unit_test(runtime-tests USES_MLIR LINK RocmlirRuntime)
