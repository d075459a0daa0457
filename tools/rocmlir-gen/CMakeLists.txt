rocmlir_command(rocmlir-gen rocmlirGenMain USES_MLIR LINK RocmlirDriver)
