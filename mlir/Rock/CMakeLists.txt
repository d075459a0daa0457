rocmlir_library(RocmlirRockDialect USES_MLIR)
rocmlir_tablegen(RocmlirRockDialect RockAttrs.td
  RockDialect.h.inc "-gen-dialect-decls -dialect=rock"
  RockDialect.cpp.inc "-gen-dialect-defs -dialect=rock"
  RockEnums.h.inc -gen-enum-decls
  RockEnums.cpp.inc -gen-enum-defs
  RockAttrs.h.inc "-gen-attrdef-decls -attrdefs-dialect=rock"
  RockAttrs.cpp.inc "-gen-attrdef-defs -attrdefs-dialect=rock")
rocmlir_tablegen(RocmlirRockDialect RockGraphOps.td
  RockGraphOps.h.inc -gen-op-decls
  RockGraphOps.cpp.inc -gen-op-defs)
