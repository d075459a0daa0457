rocmlir_tool(rocmlir-run USES_MLIR LINK RocmlirDriver)
