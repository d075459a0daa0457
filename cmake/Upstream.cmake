# LLVM, MLIR and lld as the target RocmlirUpstream. They are linked statically, because HIP and
# the frameworks bring other copies of LLVM into the same process. Their CMake packages are passed
# over, since those need the shared libraries and everything that those need.

set(LLVM_INCLUDE_DIR ${ROCMLIR_LLVM_ROOT}/include)
set(LLVM_LIBRARY_DIR ${ROCMLIR_LLVM_ROOT}/lib)
set(LLVM_TOOLS_BINARY_DIR ${ROCMLIR_LLVM_ROOT}/bin)
foreach(header llvm/Config/llvm-config.h mlir/IR/Operation.h lld/Common/Driver.h)
  if(NOT EXISTS ${LLVM_INCLUDE_DIR}/${header})
    message(FATAL_ERROR "${LLVM_INCLUDE_DIR} lacks ${header}; run ./build.sh, or set ROCMLIR_LLVM_ROOT")
  endif()
endforeach()
file(READ ${LLVM_INCLUDE_DIR}/llvm/Config/llvm-config.h settings)
foreach(name VERSION_STRING NATIVE_ARCH)
  string(REGEX MATCH "#define LLVM_${name} \"?([^\"\n]+)" line "${settings}")
  set(LLVM_${name} ${CMAKE_MATCH_1})
endforeach()
if(NOT LLVM_VERSION_STRING MATCHES "^22\\.")
  message(FATAL_ERROR "LLVM 22 is needed, but ${ROCMLIR_LLVM_ROOT} holds ${LLVM_VERSION_STRING}")
endif()

find_package(Threads REQUIRED)
if(ROCMLIR_PORTABLE)
  set(compression ${LLVM_LIBRARY_DIR}/libz.a ${LLVM_LIBRARY_DIR}/libzstd.a)
else()
  set(compression -lz -lzstd)
endif()

file(GLOB archives ${LLVM_LIBRARY_DIR}/lib[LM]L[IV][MR]*.a ${LLVM_LIBRARY_DIR}/liblld[CE]*.a)
list(FILTER archives EXCLUDE REGEX "/lib(MLIRCAPI.*|MLIR.*Test.*|MLIRMlirOptMain|lldCOFF)\\.a$")

# lld starts every target that LLVM has. Those that we do not use get empty functions instead.
file(STRINGS ${LLVM_INCLUDE_DIR}/llvm/Config/Targets.def unused REGEX "^LLVM_TARGET")
list(TRANSFORM unused REPLACE "LLVM_TARGET\\((.*)\\)" "\\1")
list(REMOVE_ITEM unused AMDGPU NVPTX ${LLVM_NATIVE_ARCH})
list(JOIN unused "|" pattern)
list(FILTER archives EXCLUDE REGEX "/libLLVM(${pattern})(AsmParser|CodeGen|Desc|Disassembler|Info)\\.a$")
list(TRANSFORM unused REPLACE ".+" "OMIT_TARGET(\\0)\n")
string(JOIN "" unused ${unused})
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/OmittedTargets.inc CONTENT "${unused}")
add_library(RocmlirOmitted STATIC ${PROJECT_SOURCE_DIR}/cmake/Omitted.cpp)
target_include_directories(RocmlirOmitted SYSTEM PRIVATE ${LLVM_INCLUDE_DIR} ${PROJECT_BINARY_DIR})
set_target_properties(RocmlirOmitted PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_STANDARD 20)

list(TRANSFORM archives REPLACE ".+" "\"\\0\"")
list(JOIN archives "\n" archives)
set(script ${PROJECT_BINARY_DIR}/libupstream.a)
file(GENERATE OUTPUT ${script} CONTENT "GROUP(\"$<TARGET_FILE:RocmlirOmitted>\"\n${archives})\n")
add_library(RocmlirUpstream INTERFACE)
add_dependencies(RocmlirUpstream RocmlirOmitted)
target_link_libraries(RocmlirUpstream INTERFACE
  ${script} ${compression} Threads::Threads ${CMAKE_DL_LIBS} rt)
target_link_options(RocmlirUpstream INTERFACE LINKER:--gc-sections,--strip-debug)
