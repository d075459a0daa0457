# What a harness needs under mlir-runner: our two libraries and the stock ones in one folder, and
# scripts that name them all.

function(rocmlir_runner_library name source)
  add_library(${name} SHARED ${source})
  target_link_libraries(${name} PRIVATE RocmlirRuntime ${ARGN})
  target_link_options(${name} PRIVATE LINKER:--exclude-libs,ALL)
  set_property(GLOBAL APPEND PROPERTY ROCMLIR_TEST_DEPENDS ${name})
endfunction()
rocmlir_runner_library(conv-validation-wrappers ValidationWrappers.cpp)
rocmlir_runner_library(mlir_rocm_runtime GpuRuntime.cpp rockCompiler)

file(MAKE_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY} ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
function(rocmlir_link_library name target)
  file(CREATE_LINK ${target} ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/${name} SYMBOLIC)
  install(FILES ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/${name} DESTINATION lib COMPONENT tools)
endfunction()

if(ROCMLIR_PORTABLE)
  # The stock runner and its libraries need a newer C++ library than the systems that we run on.
  rocmlir_runner_library(mlir_runner_utils RunnerUtils.cpp)
  rocmlir_link_library(libmlir_c_runner_utils.so libmlir_runner_utils.so)
  rocmlir_link_library(libmlir_float16_utils.so libmlir_runner_utils.so)
  set(runner xmir-runner)
else()
  # The stock libraries look for one another beside themselves, under their versioned names.
  foreach(name runner_utils c_runner_utils float16_utils async_runtime apfloat_wrappers)
    file(GLOB libraries RELATIVE ${LLVM_LIBRARY_DIR} ${LLVM_LIBRARY_DIR}/libmlir_${name}.so*)
    foreach(library ${libraries})
      rocmlir_link_library(${library} ${LLVM_LIBRARY_DIR}/${library})
    endforeach()
  endforeach()
  # One of them needs MLIR's own library, which our runner has not loaded.
  file(GLOB libraries RELATIVE ${LLVM_LIBRARY_DIR} ${LLVM_LIBRARY_DIR}/libMLIR.so.*)
  foreach(library ${libraries})
    rocmlir_link_library(${library} ${LLVM_LIBRARY_DIR}/${library})
  endforeach()
  set(runner ${LLVM_TOOLS_BINARY_DIR}/mlir-runner)
  # Compiled here too, so that it is checked with the rest.
  add_library(RocmlirRunnerUtils OBJECT RunnerUtils.cpp)
endif()
foreach(name mlir-runner mlir-cpu-runner)
  file(CREATE_LINK ${runner} ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${name} SYMBOLIC)
endforeach()

foreach(name rocm-run xmir-run)
  configure_file(run.sh.in ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${name} @ONLY)
  install(PROGRAMS ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${name} DESTINATION bin COMPONENT tools)
endforeach()
