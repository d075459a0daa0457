rocmlir_library(RocmlirCore LINK RocmlirSupport LLVM)
