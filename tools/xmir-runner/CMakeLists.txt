# Debian ships the JIT's driver as archives only. They are named by path, since their CMake targets
# would bring in a second, static MLIR.
rocmlir_tool(xmir-runner USES_MLIR LINK RocmlirDriver
  ${LLVM_LIBRARY_DIR}/libMLIRJitRunner.a ${LLVM_LIBRARY_DIR}/libMLIRExecutionEngine.a)
