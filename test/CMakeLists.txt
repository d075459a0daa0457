find_package(Python3 REQUIRED COMPONENTS Interpreter)
find_package(GTest REQUIRED)

# rocmlir_unit_test(name [USES_MLIR] [LINK libraries...]) builds its folder into one
# GoogleTest program; a one-line .test file beside the sources runs it under lit.
function(rocmlir_unit_test name)
  rocmlir_tool(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE GTest::gtest_main)
  set_target_properties(${name} PROPERTIES IS_UNIT_TEST ON BUILD_RPATH ${LLVM_LIBRARY_DIR}
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test/bin)
endfunction()
rocmlir_add_subdirectories(*)

configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)
get_property(depends GLOBAL PROPERTY ROCMLIR_TEST_DEPENDS)
add_custom_target(check-rocmlir USES_TERMINAL
  COMMAND ${Python3_EXECUTABLE} -c "from lit.main import main; main()" -sv ${CMAKE_CURRENT_BINARY_DIR}
  VERBATIM)
if(depends)
  add_dependencies(check-rocmlir ${depends})
endif()
