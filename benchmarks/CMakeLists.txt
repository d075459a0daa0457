# rocmlir-bench is the folder suite. It is Python because Triton is, and it runs from the source tree.
find_package(Python3 COMPONENTS Interpreter)
if(Python3_FOUND)
  configure_file(rocmlir-bench.in ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/rocmlir-bench @ONLY)
endif()
if(ROCMLIR_TESTS)
  add_subdirectory(planner)
endif()
