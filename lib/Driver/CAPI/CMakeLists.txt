# cmake/Library.cmake links this into the shared library that users see.
rocmlir_library(RocmlirCAPI USES_MLIR LINK RocmlirCompiler RocmlirFrontend)

# See Parsing.cpp.
string(CONCAT parse_symbol _ZN4mlir18parseAsmSourceFileERKN4llvm9SourceMgrEPNS_5BlockERKNS_
  12ParserConfigEPNS_14AsmParserStateEPNS_28AsmParserCodeCompleteContextE)
target_link_options(RocmlirCAPI INTERFACE LINKER:--wrap=${parse_symbol})
set_source_files_properties(Parsing.cpp PROPERTIES COMPILE_OPTIONS -DPARSE_SYMBOL="${parse_symbol}")
