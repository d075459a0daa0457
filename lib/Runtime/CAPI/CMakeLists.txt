# The C API that serves compiled models, in a library with no LLVM.
add_library(rockRuntime SHARED Model.cpp)
add_library(rocMLIR::rockRuntime ALIAS rockRuntime)
target_link_libraries(rockRuntime PRIVATE RocmlirRuntime)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/Exports.map)
target_link_options(rockRuntime PRIVATE LINKER:--version-script=${exports},--no-undefined)
target_include_directories(rockRuntime INTERFACE $<INSTALL_INTERFACE:include>)
set_target_properties(rockRuntime PROPERTIES
  SOVERSION ${PROJECT_VERSION_MAJOR} LINK_DEPENDS ${exports})
set_property(GLOBAL APPEND PROPERTY ROCMLIR_TEST_DEPENDS rockRuntime)
