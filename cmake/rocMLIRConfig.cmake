# The installed package. It presents the version of the C API that the MIGraphX being configured
# asks for, or else MLIR_MIGRAPHX_DIALECT_API_VERSION, or else 5.

include(${CMAKE_CURRENT_LIST_DIR}/rocMLIRTargets.cmake)

# Leaves `result` empty unless the project holds MIGraphX's bridge, whose test of the version is
# the only place that names it.
function(rocmlir_read_wanted_version result)
  set(${result} "" PARENT_SCOPE)
  foreach(bridge ${CMAKE_CURRENT_SOURCE_DIR}/mlir.cpp ${PROJECT_SOURCE_DIR}/src/targets/gpu/mlir.cpp)
    if(EXISTS ${bridge})
      # Checking out another release must configure again.
      set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${bridge})
      file(READ ${bridge} text)
      if(text MATCHES "MLIR_MIGRAPHX_DIALECT_API_VERSION *!= *([0-9]+)")
        set(${result} ${CMAKE_MATCH_1} PARENT_SCOPE)
        return()
      endif()
    endif()
  endforeach()
endfunction()

function(rocmlir_choose_api_version)
  rocmlir_read_wanted_version(wanted)
  set(version "${MLIR_MIGRAPHX_DIALECT_API_VERSION}")
  if(version STREQUAL "")
    set(version "${wanted}")
  elseif(wanted AND NOT version STREQUAL wanted)
    message(FATAL_ERROR "MLIR_MIGRAPHX_DIALECT_API_VERSION is ${version}, but this MIGraphX needs "
      "${wanted}. Remove the setting: cmake -UMLIR_MIGRAPHX_DIALECT_API_VERSION")
  endif()

  if(version STREQUAL "" AND PROJECT_NAME STREQUAL "migraphx")
    message(FATAL_ERROR "rocMLIR cannot tell which version of its C API this MIGraphX needs. "
      "Set MLIR_MIGRAPHX_DIALECT_API_VERSION to it, from 4 to 7.")
  elseif(version MATCHES "^[4-7]$")
    set_target_properties(rocMLIR::rockCompiler PROPERTIES
      INTERFACE_COMPILE_DEFINITIONS MLIR_MIGRAPHX_DIALECT_API_VERSION=${version})
    if(NOT rocMLIR_FIND_QUIETLY)
      message(STATUS "rocMLIR presents version ${version} of its C API")
    endif()
  elseif(NOT version STREQUAL "")
    message(FATAL_ERROR "This project needs version ${version} of rocMLIR's C API, and "
      "rocMLIR ${rocMLIR_VERSION} has versions 4 to 7.")
  endif()
endfunction()

rocmlir_choose_api_version()
