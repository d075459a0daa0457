rocmlir_unit_test(driver-tests USES_MLIR LINK RocmlirDriver)
