# cmake/Install.cmake links this into the shared library that users see.
rocmlir_library(RocmlirCAPI USES_MLIR LINK RocmlirCompiler RocmlirFrontend RocmlirTarget)
