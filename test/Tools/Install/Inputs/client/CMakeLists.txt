# Finds the package as MIGraphX does. The test writes mlir.cpp, with the version that it wants.
cmake_minimum_required(VERSION 3.15)
project(migraphx CXX)

find_package(rocMLIR 1.0.0 CONFIG REQUIRED)
add_executable(replay mlir.cpp)
target_compile_features(replay PRIVATE cxx_std_17)
target_compile_definitions(replay PRIVATE MIGRAPHX_MLIR)
target_link_libraries(replay PRIVATE rocMLIR::rockCompiler ${HIP_LIBRARY})
