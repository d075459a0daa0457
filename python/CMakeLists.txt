# The Python package, in build/python. It is left out when the interpreter has no nanobind.
if(Python3_EXECUTABLE AND NOT Python_EXECUTABLE)
  set(Python_EXECUTABLE ${Python3_EXECUTABLE})
endif()
if(CMAKE_VERSION VERSION_GREATER_EQUAL 3.26)
  set(stable_abi OPTIONAL_COMPONENTS Development.SABIModule)
endif()
find_package(Python 3.10 COMPONENTS Interpreter Development.Module ${stable_abi})
if(Python_FOUND)
  execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
    OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  find_package(nanobind CONFIG QUIET)
endif()
if(NOT nanobind_FOUND)
  if(SKBUILD)
    message(FATAL_ERROR "The wheel needs nanobind and Python's headers")
  endif()
  message(STATUS "Leaving the Python package out: it needs nanobind and Python's headers")
  return()
endif()

option(ROCMLIR_EVERY_PYTHON "Build for every CPython from 3.10, with a portable toolchain" OFF)
set(package ${PROJECT_BINARY_DIR}/python/rocmlir)
file(GLOB sources CONFIGURE_DEPENDS native/*.cpp)
if(ROCMLIR_EVERY_PYTHON)
  set(SKBUILD_SABI_VERSION 3.12) # The wheel's tag names 3.10, which the modules below serve.
endif()
nanobind_add_module(_native STABLE_ABI NOMINSIZE NB_SUPPRESS_WARNINGS NB_DOMAIN rocmlir ${sources})
set(modules _native)

# nanobind has the stable ABI from 3.12 on. An earlier Python finds a module with its own suffix
# before it looks at that one.
if(ROCMLIR_EVERY_PYTHON)
  if(NOT Python_VERSION MATCHES "^3\\.12" OR NOT TARGET Python::SABIModule)
    message(FATAL_ERROR "A wheel for every Python is built with 3.12; use ./build.sh wheel")
  endif()
  foreach(minor 10 11)
    add_library(_native3${minor} MODULE ${sources} ${NB_DIR}/src/nb_combined.cpp)
    target_include_directories(_native3${minor} SYSTEM PRIVATE ${NB_DIR}/include
      ${NB_DIR}/ext/robin_map/include ${LLVM_INCLUDE_DIR}/python3.${minor})
    target_compile_definitions(_native3${minor} PRIVATE NB_DOMAIN=rocmlir NB_COMPACT_ASSERTIONS)
    target_compile_options(_native3${minor} PRIVATE -fno-strict-aliasing)
    set_target_properties(_native3${minor} PROPERTIES
      PREFIX "" OUTPUT_NAME _native SUFFIX .cpython-3${minor}-x86_64-linux-gnu.so)
    list(APPEND modules _native3${minor})
  endforeach()
endif()

foreach(module ${modules})
  target_link_libraries(${module} PRIVATE RocmlirRuntime RocmlirCore)
  target_link_options(${module} PRIVATE LINKER:--exclude-libs,ALL)
  set_target_properties(${module} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
endforeach()
add_dependencies(_native rocmlir-gen rocmlir-run rocmlir-model)
set_property(GLOBAL APPEND PROPERTY ROCMLIR_TEST_DEPENDS _native)

file(GLOB files CONFIGURE_DEPENDS rocmlir/*.py rocmlir/*.pyi rocmlir/py.typed)
file(MAKE_DIRECTORY ${package})
foreach(file ${files})
  cmake_path(GET file FILENAME name)
  file(CREATE_LINK ${file} ${package}/${name} SYMBOLIC)
endforeach()

# A wheel installs the whole product inside the package's folder.
if(SKBUILD)
  # `programs` is what cmake/Install.cmake installs.
  add_custom_target(rocmlir-wheel)
  add_dependencies(rocmlir-wheel ${modules} ${programs})
  install(TARGETS ${modules} DESTINATION . COMPONENT python)
else()
  install(TARGETS _native DESTINATION python/rocmlir COMPONENT python)
  install(FILES ${files} DESTINATION python/rocmlir COMPONENT python)
  # With no wheel, this is how torch.compile finds the backend by its name.
  set(metadata ${PROJECT_BINARY_DIR}/python/rocmlir_backend.dist-info)
  file(WRITE ${metadata}/METADATA
    "Metadata-Version: 2.1\nName: rocmlir-backend\nVersion: ${PROJECT_VERSION}\n")
  file(WRITE ${metadata}/entry_points.txt
    "[torch_dynamo_backends]\nrocmlir = rocmlir._torch_backend:backend\n")
  install(DIRECTORY ${metadata} DESTINATION python COMPONENT python)
endif()
