rocmlir_tool(rocmlir-opt USES_MLIR LINK RocmlirDriver)
