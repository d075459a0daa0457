cmake_minimum_required(VERSION 3.25)

set(ROCMLIR_LLVM_ROOT /usr/lib/llvm-22 CACHE PATH "Where LLVM, MLIR, lld and clang 22 are installed")
# A wheel's build sets CXX to whatever compiled Python.
if(NOT CMAKE_CXX_COMPILER AND (SKBUILD OR NOT DEFINED ENV{CXX})
   AND EXISTS ${ROCMLIR_LLVM_ROOT}/bin/clang++)
  set(CMAKE_C_COMPILER ${ROCMLIR_LLVM_ROOT}/bin/clang)
  set(CMAKE_CXX_COMPILER ${ROCMLIR_LLVM_ROOT}/bin/clang++)
endif()

project(rocMLIR VERSION 1.0.0 LANGUAGES C CXX)

find_package(MLIR REQUIRED CONFIG HINTS ${ROCMLIR_LLVM_ROOT}/lib/cmake/mlir)
find_package(LLD REQUIRED CONFIG HINTS ${ROCMLIR_LLVM_ROOT}/lib/cmake/lld)
find_package(Threads REQUIRED)
if(NOT LLVM_VERSION_MAJOR EQUAL 22)
  message(FATAL_ERROR "LLVM 22 is needed, but ${LLVM_DIR} holds ${LLVM_PACKAGE_VERSION}")
endif()

option(ROCMLIR_TESTS "Build the tests" ON)

include(cmake/Sanitizers.cmake)
include(cmake/Toolchain.cmake)
include(cmake/Targets.cmake)

rocmlir_add_subdirectories(mlir)
rocmlir_add_subdirectories(lib)
rocmlir_add_subdirectories(tools)
include(cmake/Install.cmake)
add_subdirectory(python)
add_subdirectory(benchmarks)
if(ROCMLIR_TESTS)
  add_subdirectory(test)
endif()
