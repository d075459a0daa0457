rocmlir_command(rocmlir-model rocmlirModelMain USES_MLIR LINK RocmlirDriver)
