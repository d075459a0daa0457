cmake_minimum_required(VERSION 3.20)
project(serve C)

find_package(rocMLIR CONFIG REQUIRED)

add_executable(serve main.c)
target_link_libraries(serve PRIVATE rocMLIR::rockRuntime)
