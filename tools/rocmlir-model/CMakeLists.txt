rocmlir_tool(rocmlir-model USES_MLIR LINK RocmlirDriver)
