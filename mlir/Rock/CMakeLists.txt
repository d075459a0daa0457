rocmlir_library(RocmlirRockDialect USES_MLIR LINK RocmlirCore)
rocmlir_tablegen(RocmlirRockDialect RockAttrs.td
  RockDialect.h.inc "-gen-dialect-decls -dialect=rock"
  RockDialect.cpp.inc "-gen-dialect-defs -dialect=rock"
  RockEnums.h.inc -gen-enum-decls
  RockEnums.cpp.inc -gen-enum-defs
  RockAttrs.h.inc "-gen-attrdef-decls -attrdefs-dialect=rock"
  RockAttrs.cpp.inc "-gen-attrdef-defs -attrdefs-dialect=rock")
foreach(level Graph Gridwise Tile Role Thread)
  rocmlir_tablegen(RocmlirRockDialect Rock${level}Ops.td
    Rock${level}Ops.h.inc -gen-op-decls
    Rock${level}Ops.cpp.inc -gen-op-defs)
endforeach()
