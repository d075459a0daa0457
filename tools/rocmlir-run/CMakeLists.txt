rocmlir_command(rocmlir-run rocmlirRunMain USES_MLIR LINK RocmlirDriver)
