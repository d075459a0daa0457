# Which compiler and system headers to use. This comes before project().

set(ROCMLIR_LLVM_ROOT /usr/lib/llvm-22 CACHE PATH "Where LLVM, MLIR, lld and clang 22 are installed")
option(ROCMLIR_PORTABLE "ROCMLIR_LLVM_ROOT is the toolchain of scripts/toolchain.py" OFF)

# pip, on a machine that lacks LLVM.
if(SKBUILD AND NOT EXISTS ${ROCMLIR_LLVM_ROOT}/bin/mlir-tblgen)
  set(ROCMLIR_LLVM_ROOT ${CMAKE_BINARY_DIR}/toolchain CACHE PATH "" FORCE)
  set(ROCMLIR_PORTABLE ON CACHE BOOL "" FORCE)
  execute_process(COMMAND ${Python_EXECUTABLE} ${CMAKE_SOURCE_DIR}/scripts/toolchain.py
    ${ROCMLIR_LLVM_ROOT} COMMAND_ERROR_IS_FATAL ANY)
endif()

# A wheel's build sets CXX to whatever compiled Python.
if(NOT CMAKE_CXX_COMPILER AND (SKBUILD OR ROCMLIR_PORTABLE OR NOT DEFINED ENV{CXX})
   AND EXISTS ${ROCMLIR_LLVM_ROOT}/bin/clang++)
  set(CMAKE_C_COMPILER ${ROCMLIR_LLVM_ROOT}/bin/clang)
  set(CMAKE_CXX_COMPILER ${ROCMLIR_LLVM_ROOT}/bin/clang++)
endif()

if(ROCMLIR_PORTABLE)
  set(CMAKE_SYSROOT ${ROCMLIR_LLVM_ROOT}/x86_64-conda-linux-gnu/sysroot)
  list(APPEND CMAKE_PREFIX_PATH ${ROCMLIR_LLVM_ROOT})
  # conda's settings would write the toolchain's folder into every program.
  set(CMAKE_C_FLAGS_INIT --no-default-config)
  set(CMAKE_CXX_FLAGS_INIT --no-default-config)
  set(CMAKE_EXE_LINKER_FLAGS_INIT -L${ROCMLIR_LLVM_ROOT}/lib)
  set(CMAKE_SHARED_LINKER_FLAGS_INIT ${CMAKE_EXE_LINKER_FLAGS_INIT})
  set(CMAKE_MODULE_LINKER_FLAGS_INIT ${CMAKE_EXE_LINKER_FLAGS_INIT})
endif()
