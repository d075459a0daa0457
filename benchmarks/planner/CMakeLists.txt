# For developers, and so not installed.
rocmlir_tool(fit-planner USES_MLIR LINK RocmlirCompiler RocmlirFrontend)
