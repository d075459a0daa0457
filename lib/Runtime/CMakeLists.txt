rocmlir_library(RocmlirRuntime LINK RocmlirSupport ${CMAKE_DL_LIBS})
