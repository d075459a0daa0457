rocmlir_tool(rocmlir-launch LINK RocmlirRuntime)
# It is copied to machines that have a driver and nothing else.
target_link_options(rocmlir-launch PRIVATE -static-libstdc++ -static-libgcc)
