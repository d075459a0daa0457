# The shared library: the C API for graph compilers, the commands and the simulator, with the one
# copy of LLVM that they share.

add_library(rockCompiler SHARED $<TARGET_OBJECTS:RocmlirCAPI> $<TARGET_OBJECTS:RocmlirSim>)
add_library(rocMLIR::rockCompiler ALIAS rockCompiler)
target_link_libraries(rockCompiler PRIVATE RocmlirCAPI RocmlirSim
  $<LINK_LIBRARY:WHOLE_ARCHIVE,${LLVM_LIBRARY_DIR}/libMLIRCAPIIR.a>)
set(exports ${PROJECT_SOURCE_DIR}/cmake/Exports.map)
# nodelete: MLIR's thread-local caches run code of the library when a thread ends.
target_link_options(rockCompiler PRIVATE LINKER:--version-script=${exports}
  LINKER:-Bsymbolic,--no-undefined,--build-id,-z,nodelete)
target_include_directories(rockCompiler INTERFACE $<INSTALL_INTERFACE:include>)
set_target_properties(rockCompiler PROPERTIES SOVERSION ${PROJECT_VERSION_MAJOR}
  LINK_DEPENDS ${exports} LINKER_LANGUAGE CXX)
set_property(GLOBAL APPEND PROPERTY ROCMLIR_TEST_DEPENDS rockCompiler)
