rocmlir_library(RocmlirCompiler USES_MLIR LINK RocmlirRockDialect RocmlirRuntime)
# See Backend/AMDGPU/CodeObject.cpp.
target_link_options(RocmlirCompiler INTERFACE LINKER:--wrap=_ZN4llvm2cl25ResetAllOptionOccurrencesEv)

find_path(ROCMLIR_DEVICE_LIBS ocml.bc REQUIRED HINTS ${LLVM_LIBRARY_DIR}
  PATHS /usr/lib/${CMAKE_LIBRARY_ARCHITECTURE} /opt/rocm ENV ROCM_PATH PATH_SUFFIXES amdgcn/bitcode)
set_source_files_properties(Backend/AMDGPU/CodeObject.cpp PROPERTIES
  COMPILE_DEFINITIONS ROCMLIR_DEVICE_LIBS="${ROCMLIR_DEVICE_LIBS}"
  OBJECT_DEPENDS ${ROCMLIR_DEVICE_LIBS}/ocml.bc)
