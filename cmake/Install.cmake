# What `cmake --install` copies. The component `tools` is all that runs, and `library` is the
# shared libraries with their headers and CMake package.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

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

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/rocMLIR)
set(version_file ${PROJECT_BINARY_DIR}/rocMLIRConfigVersion.cmake)
write_basic_package_version_file(${version_file} COMPATIBILITY AnyNewerVersion)
install(TARGETS rockCompiler rockRuntime EXPORT rocMLIR COMPONENT library)
install(EXPORT rocMLIR NAMESPACE rocMLIR:: FILE rocMLIRTargets.cmake
  DESTINATION ${package_folder} COMPONENT library)
install(FILES ${version_file} ${CMAKE_CURRENT_LIST_DIR}/rocMLIRConfig.cmake
  DESTINATION ${package_folder} COMPONENT library)

# Our headers, and the stock ones whose functions the library exports.
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/mlir-c TYPE INCLUDE COMPONENT library)
foreach(header AffineExpr AffineMap BuiltinAttributes BuiltinTypes Diagnostics IntegerSet IR Pass
        Support)
  install(FILES ${LLVM_INCLUDE_DIR}/mlir-c/${header}.h
    DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/mlir-c COMPONENT library)
endforeach()

cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_LIBDIR BASE_DIRECTORY ${CMAKE_INSTALL_FULL_BINDIR}
  OUTPUT_VARIABLE bin_to_lib)
foreach(program ${programs})
  # A library that is built in a folder of its own, out of the loader's sight, stays in one.
  get_target_property(folder ${program} LIBRARY_OUTPUT_DIRECTORY)
  string(REPLACE ${CMAKE_LIBRARY_OUTPUT_DIRECTORY} ${CMAKE_INSTALL_LIBDIR} folder ${folder})
  get_target_property(needed ${program} LINK_LIBRARIES)
  if(rockCompiler IN_LIST needed)
    set_target_properties(${program} PROPERTIES
      INSTALL_RPATH "$ORIGIN;$ORIGIN/..;$ORIGIN/${bin_to_lib}")
  endif()
  install(TARGETS ${program} RUNTIME COMPONENT tools
    LIBRARY DESTINATION ${folder} COMPONENT tools NAMELINK_COMPONENT library)
endforeach()

if(ROCMLIR_PORTABLE)
  install(DIRECTORY ${ROCMLIR_LLVM_ROOT}/share/licenses TYPE DATA COMPONENT tools)
endif()
