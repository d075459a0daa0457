rocmlir_unit_test(view-tests LINK RocmlirView)
