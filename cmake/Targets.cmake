# How a folder becomes a library or a tool. Sources are the folder's .cpp files.

function(rocmlir_add_subdirectories parent)
  file(GLOB lists CONFIGURE_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/${parent}/*/CMakeLists.txt)
  foreach(list ${lists})
    cmake_path(GET list PARENT_PATH folder)
    add_subdirectory(${folder})
  endforeach()
endfunction()

# USES_MLIR links MLIR and LLVM and turns the precompiled header on.
function(rocmlir_configure_target name)
  cmake_parse_arguments(ARG "USES_MLIR" "" "LINK" ${ARGN})
  target_link_libraries(${name} PUBLIC ${ARG_LINK})
  if(ARG_USES_MLIR)
    target_link_libraries(${name} PUBLIC RocmlirUpstream)
    target_precompile_headers(${name} REUSE_FROM RocmlirPrecompiled)
    # The header was compiled as library code; -fPIE would make clang reject it.
    set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE OFF)
    target_compile_options(${name} PRIVATE -fPIC)
  endif()
endfunction()

# rocmlir_library(Name [USES_MLIR] [LINK libraries...]). A folder below that has a CMakeLists.txt
# makes its own targets.
function(rocmlir_library name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(${name} STATIC)
  rocmlir_configure_target(${name} ${ARGN})
  file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt */*/CMakeLists.txt)
  foreach(list ${lists})
    cmake_path(GET list PARENT_PATH folder)
    file(GLOB own ${folder}/*.cpp)
    list(REMOVE_ITEM sources ${own})
    add_subdirectory(${folder})
  endforeach()
  target_sources(${name} PRIVATE ${sources})
endfunction()

# rocmlir_tool(name [USES_MLIR] [LINK libraries...]); tests depend on every tool.
function(rocmlir_tool name)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_executable(${name} ${sources})
  rocmlir_configure_target(${name} ${ARGN})
  set_property(GLOBAL APPEND PROPERTY ROCMLIR_TEST_DEPENDS ${name})
endfunction()

# rocmlir_command(name Entry [USES_MLIR] [LINK libraries...]) is a tool that needs LLVM. Its code
# goes into the shared library, so that LLVM is shipped once, and its program only calls Entry.
function(rocmlir_command name entry)
  rocmlir_library(${entry} ${ARGN})
  target_link_libraries(rockCompiler PRIVATE ${entry})
  target_link_options(rockCompiler PRIVATE LINKER:--undefined=${entry})
  file(CONFIGURE OUTPUT main.c CONTENT
    "int ${entry}(int, char **);\nint main(int argc, char **argv) { return ${entry}(argc, argv); }\n")
  add_executable(${name} ${CMAKE_CURRENT_BINARY_DIR}/main.c)
  target_link_libraries(${name} PRIVATE rockCompiler)
  set_property(GLOBAL APPEND PROPERTY ROCMLIR_TEST_DEPENDS ${name})
endfunction()

# rocmlir_tablegen(Target Input.td Output.inc "flags" [Output.inc "flags"]...) makes Target's
# sources, and those of all that link it, wait for the generated files.
function(rocmlir_tablegen target input)
  set(pairs ${ARGN})
  while(pairs)
    list(POP_FRONT pairs output flags)
    separate_arguments(flags)
    set(path ${CMAKE_CURRENT_BINARY_DIR}/${output})
    add_custom_command(OUTPUT ${path} DEPENDS ${input} DEPFILE ${path}.d
      COMMAND ${LLVM_TOOLS_BINARY_DIR}/mlir-tblgen ${flags} --write-if-changed -d ${path}.d -o ${path}
        -I ${PROJECT_SOURCE_DIR} -I ${LLVM_INCLUDE_DIR} ${CMAKE_CURRENT_SOURCE_DIR}/${input})
    list(APPEND outputs ${path})
  endwhile()
  cmake_path(GET input STEM stem)
  add_custom_target(${stem}Generated DEPENDS ${outputs})
  add_dependencies(${target} ${stem}Generated)
endfunction()
