# What a harness needs under mlir-runner: our two libraries and the stock ones in one folder, and
# scripts that name them all.

add_library(conv-validation-wrappers SHARED ValidationWrappers.cpp)
target_link_libraries(conv-validation-wrappers PRIVATE RocmlirRuntime)
add_library(mlir_rocm_runtime SHARED GpuRuntime.cpp)
target_link_libraries(mlir_rocm_runtime PRIVATE RocmlirSim LLVM)
set_property(GLOBAL APPEND PROPERTY ROCMLIR_TEST_DEPENDS conv-validation-wrappers mlir_rocm_runtime)
install(TARGETS conv-validation-wrappers mlir_rocm_runtime LIBRARY DESTINATION lib)

file(MAKE_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY} ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
# The stock libraries look for one another beside themselves, under their versioned names.
foreach(name runner_utils c_runner_utils float16_utils async_runtime apfloat_wrappers)
  file(GLOB libraries RELATIVE ${LLVM_LIBRARY_DIR} ${LLVM_LIBRARY_DIR}/libmlir_${name}.so*)
  foreach(library ${libraries})
    set(link ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/${library})
    file(CREATE_LINK ${LLVM_LIBRARY_DIR}/${library} ${link} SYMBOLIC)
    install(FILES ${link} DESTINATION lib)
  endforeach()
endforeach()
foreach(name mlir-runner mlir-cpu-runner)
  file(CREATE_LINK ${LLVM_TOOLS_BINARY_DIR}/mlir-runner ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${name} SYMBOLIC)
endforeach()

foreach(name rocm-run xmir-run)
  configure_file(run.sh.in ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${name} @ONLY)
  install(PROGRAMS ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${name} DESTINATION bin)
endforeach()
