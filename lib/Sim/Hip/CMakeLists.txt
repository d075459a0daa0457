# The simulator behind HIP's ABI. It has a folder of its own, so that it replaces AMD's library only
# for programs that are pointed at it.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(RocmlirHipSim SHARED ${sources})
target_link_libraries(RocmlirHipSim PRIVATE RocmlirRuntime rockCompiler)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/Exports.map)
target_link_options(RocmlirHipSim PRIVATE LINKER:--version-script=${exports},--no-undefined)
set(folder ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/hipsim)
set_target_properties(RocmlirHipSim PROPERTIES
  OUTPUT_NAME amdhip64 SOVERSION 6 LIBRARY_OUTPUT_DIRECTORY ${folder} LINK_DEPENDS ${exports})
set_property(GLOBAL APPEND PROPERTY ROCMLIR_TEST_DEPENDS RocmlirHipSim)

# The names that programs linked with ROCm 5 and 7 ask for, and the one that they link.
file(MAKE_DIRECTORY ${folder})
foreach(version 5 7)
  file(CREATE_LINK libamdhip64.so.6 ${folder}/libamdhip64.so.${version} SYMBOLIC)
  install(FILES ${folder}/libamdhip64.so.${version} DESTINATION lib/hipsim COMPONENT tools)
endforeach()
install(FILES ${folder}/libamdhip64.so DESTINATION lib/hipsim COMPONENT tools)
