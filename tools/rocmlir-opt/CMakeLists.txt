rocmlir_command(rocmlir-opt rocmlirOptMain USES_MLIR LINK RocmlirDriver)
