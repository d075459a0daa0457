rocmlir_unit_test(sim-tests LINK RocmlirSim)
