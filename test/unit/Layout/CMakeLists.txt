rocmlir_unit_test(layout-tests LINK RocmlirTarget)
