cmake_minimum_required(VERSION 3.25)

include(cmake/Compiler.cmake)
project(rocMLIR VERSION 1.0.0 LANGUAGES C CXX)

option(ROCMLIR_TESTS "Build the tests" ON)

include(cmake/Sanitizers.cmake)
include(cmake/Upstream.cmake)
include(cmake/Toolchain.cmake)
include(cmake/Targets.cmake)

include(cmake/Library.cmake)

rocmlir_add_subdirectories(mlir)
rocmlir_add_subdirectories(lib)
rocmlir_add_subdirectories(tools)
include(cmake/Install.cmake)
add_subdirectory(python)
add_subdirectory(benchmarks)
if(ROCMLIR_TESTS)
  add_subdirectory(test)
endif()
