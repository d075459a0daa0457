# Compiler flags, ccache and the precompiled header.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

# LLVM's code generator takes most of a kernel's compile time, so -O1 costs little at run time and
# halves the build. What we ship is optimised further. Both keep their assertions.
if(NOT CMAKE_BUILD_TYPE AND ROCMLIR_PORTABLE)
  add_compile_options(-O2 -ffunction-sections -fdata-sections)
elseif(NOT CMAKE_BUILD_TYPE)
  add_compile_options(-O1)
endif()
if(ROCMLIR_PORTABLE)
  # The toolchain's C++ library is newer than the systems that we run on.
  add_link_options(-Qunused-arguments
    $<$<NOT:$<BOOL:$<TARGET_PROPERTY:IS_UNIT_TEST>>>:-static-libstdc++>
    LINKER:--gc-sections,--icf=safe)
  link_libraries(gcc)
endif()
add_compile_options(-Wall -Wextra -Wno-unused-parameter -Wno-missing-field-initializers)
include_directories(${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR})
include_directories(SYSTEM ${ROCMLIR_LLVM_ROOT}/include)
add_compile_definitions(ROCMLIR_VERSION="${PROJECT_VERSION}")

if(CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  add_link_options(-fuse-ld=lld LINKER:--as-needed)
  add_compile_options("SHELL:-Xclang -fno-pch-timestamp")
  # CMake would also name the header by an absolute path, which ccache cannot make relative.
  set(CMAKE_CXX_COMPILE_OPTIONS_USE_PCH -Xclang -include-pch -Xclang <PCH_FILE>)
endif()

set(ROCMLIR_PCH ${PROJECT_SOURCE_DIR}/cmake/Precompiled.h)
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/Precompiled.cpp CONTENT "")
add_library(RocmlirPrecompiled OBJECT ${PROJECT_BINARY_DIR}/Precompiled.cpp)
target_precompile_headers(RocmlirPrecompiled PRIVATE ${ROCMLIR_PCH})
# With an older libc this adds a flag, on which the header must agree with its users.
target_link_libraries(RocmlirPrecompiled PRIVATE Threads::Threads)

# A precompiled header holds absolute paths, so it is built outside ccache and stands in the cache
# key as a checksum of its inputs. Checkouts in different folders then share their objects.
find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_PCH_EXTSUM=1
    CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime ${CCACHE})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ROCMLIR_PCH})
  file(SHA256 ${ROCMLIR_PCH} checksum)
  foreach(suffix pch gch)
    file(CONFIGURE
      OUTPUT ${PROJECT_BINARY_DIR}/CMakeFiles/RocmlirPrecompiled.dir/cmake_pch.hxx.${suffix}.sum
      CONTENT "${checksum} ${LLVM_VERSION_STRING}")
  endforeach()
endif()
