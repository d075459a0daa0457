rocmlir_tool(rocmlir-driver USES_MLIR LINK RocmlirDriver)
