rocmlir_tool(rocmlir-gen USES_MLIR LINK RocmlirDriver)
