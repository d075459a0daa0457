rocmlir_unit_test(perf-config-tests LINK RocmlirTuning)
