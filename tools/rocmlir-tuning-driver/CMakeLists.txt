rocmlir_tool(rocmlir-tuning-driver USES_MLIR LINK RocmlirDriver)
