# The library that graph compilers link, and what `cmake --install` copies: the component
# `library` is that library with its headers and CMake package, and `tools` is all the rest.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

# Appends `target` and the static libraries of ours that it needs to the list named `result`.
function(rocmlir_collect_archives result target)
  if(NOT TARGET ${target} OR target IN_LIST ${result})
    return()
  endif()
  get_target_property(imported ${target} IMPORTED)
  get_target_property(type ${target} TYPE)
  if(imported OR NOT type STREQUAL STATIC_LIBRARY)
    return()
  endif()
  list(APPEND ${result} ${target})
  get_target_property(needed ${target} LINK_LIBRARIES)
  foreach(library ${needed})
    rocmlir_collect_archives(${result} ${library})
  endforeach()
  return(PROPAGATE ${result})
endfunction()

# Appends the programs and shared libraries defined in and below `folder`.
function(rocmlir_collect_programs result folder)
  get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
  foreach(target ${targets})
    get_target_property(type ${target} TYPE)
    if(type MATCHES "EXECUTABLE|SHARED_LIBRARY|MODULE_LIBRARY")
      list(APPEND ${result} ${target})
    endif()
  endforeach()
  get_directory_property(folders DIRECTORY ${folder} SUBDIRECTORIES)
  foreach(child ${folders})
    rocmlir_collect_programs(${result} ${child})
  endforeach()
  return(PROPAGATE ${result})
endfunction()

rocmlir_collect_programs(programs ${PROJECT_SOURCE_DIR})

# The tools share the system's libLLVM. This library carries a private copy instead, because the HIP
# runtime brings another LLVM into the same process. Every archive is named by its path: the CMake
# targets would add the shared libraries.
rocmlir_collect_archives(archives RocmlirCAPI)
set(archive_paths ${archives})
list(TRANSFORM archive_paths REPLACE ".+" "$<TARGET_FILE:\\0>")
list(POP_FRONT archive_paths our_c_api)
file(GLOB upstream_archives ${LLVM_LIBRARY_DIR}/libMLIR*.a ${LLVM_LIBRARY_DIR}/libLLVM*.a)
list(FILTER upstream_archives EXCLUDE REGEX "/libMLIR(CAPI|.*Test)[^/]*$")
find_package(ZLIB REQUIRED)
find_library(ZSTD_LIBRARY zstd REQUIRED)
set(exports ${PROJECT_SOURCE_DIR}/lib/Driver/CAPI/Exports.map)

file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/rockCompiler.cpp CONTENT "")
add_library(rockCompiler SHARED ${PROJECT_BINARY_DIR}/rockCompiler.cpp)
add_library(rocMLIR::rockCompiler ALIAS rockCompiler)
add_dependencies(rockCompiler ${archives})
target_link_libraries(rockCompiler PRIVATE
  -Wl,--whole-archive ${our_c_api} $<TARGET_FILE:MLIRCAPIIR> -Wl,--no-whole-archive
  -Wl,--start-group ${archive_paths} $<TARGET_FILE:lldELF> $<TARGET_FILE:lldCommon>
  ${upstream_archives} -Wl,--end-group ZLIB::ZLIB ${ZSTD_LIBRARY} Threads::Threads ${CMAKE_DL_LIBS})
# nodelete: MLIR's thread-local caches run code of the library when a thread ends.
target_link_options(rockCompiler PRIVATE LINKER:--version-script=${exports}
  LINKER:-Bsymbolic,--gc-sections,--no-undefined,--strip-debug,-z,nodelete)
target_link_options(rockCompiler PRIVATE $<TARGET_PROPERTY:RocmlirCAPI,INTERFACE_LINK_OPTIONS>)
target_include_directories(rockCompiler INTERFACE $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
set_target_properties(rockCompiler PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR} LINK_DEPENDS ${exports})
set_property(GLOBAL APPEND PROPERTY ROCMLIR_TEST_DEPENDS rockCompiler)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/rocMLIR)
set(version_file ${PROJECT_BINARY_DIR}/rocMLIRConfigVersion.cmake)
write_basic_package_version_file(${version_file} COMPATIBILITY AnyNewerVersion)
install(TARGETS rockCompiler EXPORT rocMLIR COMPONENT library)
install(EXPORT rocMLIR NAMESPACE rocMLIR:: FILE rocMLIRConfig.cmake
  DESTINATION ${package_folder} COMPONENT library)
install(FILES ${version_file} DESTINATION ${package_folder} COMPONENT library)

# Our headers, and the stock ones whose functions the library exports.
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/mlir-c TYPE INCLUDE COMPONENT library)
find_path(MLIR_C_HEADERS mlir-c/IR.h HINTS ${MLIR_INCLUDE_DIRS} REQUIRED NO_DEFAULT_PATH)
foreach(header AffineExpr AffineMap BuiltinAttributes BuiltinTypes Diagnostics IntegerSet IR Pass
        Support)
  install(FILES ${MLIR_C_HEADERS}/mlir-c/${header}.h
    DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/mlir-c COMPONENT library)
endforeach()

cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_LIBDIR BASE_DIRECTORY ${CMAKE_INSTALL_FULL_BINDIR}
  OUTPUT_VARIABLE bin_to_lib)
foreach(program ${programs})
  # A library that is built in a folder of its own, out of the loader's sight, stays in one.
  get_target_property(folder ${program} LIBRARY_OUTPUT_DIRECTORY)
  cmake_path(RELATIVE_PATH folder BASE_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
  set_target_properties(${program} PROPERTIES
    INSTALL_RPATH "$ORIGIN;$ORIGIN/${bin_to_lib};${LLVM_LIBRARY_DIR}")
  install(TARGETS ${program} RUNTIME COMPONENT tools
    LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/${folder} COMPONENT tools)
endforeach()
