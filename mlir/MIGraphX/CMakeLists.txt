rocmlir_library(RocmlirMIGraphXDialect USES_MLIR LINK RocmlirCore)
rocmlir_tablegen(RocmlirMIGraphXDialect MIGraphX.td
  MIGraphXDialect.h.inc "-gen-dialect-decls -dialect=migraphx"
  MIGraphXDialect.cpp.inc "-gen-dialect-defs -dialect=migraphx"
  MIGraphXTypes.h.inc "-gen-typedef-decls -typedefs-dialect=migraphx"
  MIGraphXTypes.cpp.inc "-gen-typedef-defs -typedefs-dialect=migraphx"
  MIGraphXOps.h.inc "-gen-op-decls"
  MIGraphXOps.cpp.inc "-gen-op-defs")
