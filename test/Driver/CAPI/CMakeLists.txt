# Linked as a graph compiler links: the shared library and nothing else of ours or of LLVM.
rocmlir_unit_test(capi-tests LINK rockCompiler Threads::Threads ${CMAKE_DL_LIBS})
target_compile_definitions(capi-tests PRIVATE SHARED_LLVM="${LLVM_LIBRARY_DIR}/libLLVM.so"
  RUN_INPUTS="${PROJECT_SOURCE_DIR}/test/Tools/Run/Inputs")
