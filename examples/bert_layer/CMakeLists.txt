cmake_minimum_required(VERSION 3.20)
project(bert_layer C)

find_package(rocMLIR 1.0.0 CONFIG REQUIRED)

add_executable(bert_layer compile.c graph.c launch.c main.c subgraphs.c)
target_link_libraries(bert_layer PRIVATE rocMLIR::rockCompiler m)
