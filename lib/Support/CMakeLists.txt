find_package(nlohmann_json 3.9 REQUIRED GLOBAL)
rocmlir_library(RocmlirSupport LINK nlohmann_json::nlohmann_json)
