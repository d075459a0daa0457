rocmlir_command(xmir-runner rocmlirRunnerMain USES_MLIR LINK RocmlirDriver)
