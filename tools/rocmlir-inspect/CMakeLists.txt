rocmlir_tool(rocmlir-inspect LINK RocmlirSim)
# It is copied to machines that have a driver and nothing else. Of the simulator it takes only the
# table of chips, which needs no LLVM.
target_link_options(rocmlir-inspect PRIVATE -static-libstdc++ -static-libgcc)
