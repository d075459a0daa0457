# Builds under sanitizers. scripts/sanitize.sh configures and runs them.

set(ROCMLIR_SANITIZE "" CACHE STRING "What to pass to -fsanitize: address,undefined or thread")
if(NOT ROCMLIR_SANITIZE)
  return()
endif()

add_compile_options(-fsanitize=${ROCMLIR_SANITIZE} -gline-tables-only -fno-omit-frame-pointer)
if(ROCMLIR_SANITIZE MATCHES address)
  add_compile_options(-fsanitize-ignorelist=${PROJECT_SOURCE_DIR}/cmake/Unchecked.txt)
  # The runtime calls HIP through its own declarations, which match in the ABI but not in name.
  add_compile_options($<$<STREQUAL:$<TARGET_PROPERTY:NAME>,RocmlirHipSim>:-fno-sanitize=function>)
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
endif()

# The runtime is shared, because Python and mlir-runner load libraries of ours.
execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-resource-dir
  OUTPUT_VARIABLE resources OUTPUT_STRIP_TRAILING_WHITESPACE)
add_link_options(-fsanitize=${ROCMLIR_SANITIZE} -shared-libsan LINKER:-rpath,${resources}/lib/linux)
