rocmlir_command(rocmlir-sim rocmlirSimMain LINK RocmlirSim)
