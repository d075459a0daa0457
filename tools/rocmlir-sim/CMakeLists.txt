rocmlir_tool(rocmlir-sim LINK RocmlirSim)
