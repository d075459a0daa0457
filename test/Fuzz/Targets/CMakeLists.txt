# One program for each parser. Under the address sanitizer it is a libFuzzer; in other builds it
# replays the files that it is given. docs/testing.md says how to run them.

add_custom_target(rocmlir-fuzzers)
add_library(RocmlirFuzz OBJECT Fuzz.cpp)
target_link_libraries(RocmlirFuzz PUBLIC RocmlirSupport)

if(ROCMLIR_SANITIZE MATCHES address)
  target_link_options(RocmlirFuzz INTERFACE -fsanitize=fuzzer)
  set(edges -fsanitize-coverage=inline-8bit-counters,pc-table,trace-cmp)
  foreach(library Frontend MIGraphXDialect Onnx RockDialect Runtime Support)
    target_compile_options(Rocmlir${library} PRIVATE ${edges})
  endforeach()
  # The test suite shares this build, so its hottest code is traced by function or not at all.
  file(GLOB decoder ${PROJECT_SOURCE_DIR}/lib/Sim/Code/*.cpp)
  file(GLOB handlers ${PROJECT_SOURCE_DIR}/lib/Sim/Ops/*.cpp)
  set_property(SOURCE ${decoder} ${PROJECT_SOURCE_DIR}/lib/Core/PerfConfig.cpp
    ${PROJECT_SOURCE_DIR}/lib/Core/Target/Target.cpp ${PROJECT_SOURCE_DIR}/lib/Driver/Tuner/Database.cpp
    TARGET_DIRECTORY RocmlirSim RocmlirCore RocmlirDriver APPEND PROPERTY COMPILE_OPTIONS ${edges})
  set_property(SOURCE ${handlers} TARGET_DIRECTORY RocmlirSim
    APPEND PROPERTY COMPILE_OPTIONS -fsanitize-coverage=func,inline-8bit-counters,pc-table)
else()
  add_library(RocmlirFuzzReplay STATIC Replay.cpp)
  target_link_libraries(RocmlirFuzzReplay PUBLIC RocmlirSupport)
  target_link_libraries(RocmlirFuzz INTERFACE RocmlirFuzzReplay)
endif()

# rocmlir_fuzzer(name Source.cpp [USES_MLIR] [LINK libraries...])
function(rocmlir_fuzzer name source)
  add_executable(fuzz-${name} ${source})
  rocmlir_configure_target(fuzz-${name} ${ARGN})
  target_link_libraries(fuzz-${name} PRIVATE RocmlirFuzz)
  set_target_properties(fuzz-${name} PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test/bin)
  add_dependencies(rocmlir-fuzzers fuzz-${name})
  set_property(GLOBAL APPEND PROPERTY ROCMLIR_TEST_DEPENDS fuzz-${name})
endfunction()

rocmlir_fuzzer(code-object CodeObject.cpp LINK RocmlirSim)
rocmlir_fuzzer(database Database.cpp USES_MLIR LINK RocmlirDriver)
rocmlir_fuzzer(npy Npy.cpp LINK RocmlirRuntime)
rocmlir_fuzzer(onnx Onnx.cpp USES_MLIR LINK RocmlirOnnx)
rocmlir_fuzzer(package Package.cpp LINK RocmlirRuntime)
rocmlir_fuzzer(perf-config PerfConfig.cpp USES_MLIR LINK RocmlirCore)
rocmlir_fuzzer(syntax Syntax.cpp USES_MLIR LINK RocmlirMIGraphXDialect RocmlirRockDialect)
rocmlir_fuzzer(target Target.cpp USES_MLIR LINK RocmlirCore)
if(NOT ROCMLIR_PORTABLE)
  target_sources(fuzz-onnx PRIVATE OnnxMutator.cpp)
  target_link_libraries(fuzz-onnx PRIVATE onnx_proto protobuf)
  set_source_files_properties(OnnxMutator.cpp PROPERTIES
    COMPILE_DEFINITIONS "ONNX_ML=1;ONNX_NAMESPACE=onnx")
endif()
