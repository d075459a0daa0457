rocmlir_tool(rocmlir-sweep USES_MLIR LINK RocmlirDriver)
