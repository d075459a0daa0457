rocmlir_unit_test(rocmlir-sim-test LINK RocmlirSim)
