rocmlir_command(rocmlir-sweep rocmlirSweepMain USES_MLIR LINK RocmlirDriver)
