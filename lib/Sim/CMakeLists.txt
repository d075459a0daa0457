rocmlir_library(RocmlirSim LINK RocmlirRuntime RocmlirUpstream)

# Every test runs through the lane loops, so they are vectorised in all build types.
file(GLOB hot CONFIGURE_DEPENDS Ops/*.cpp Run/Lds.cpp Run/Workgroup.cpp Timing/*.cpp)
set_source_files_properties(${hot} PROPERTIES COMPILE_OPTIONS
  "-O2;-fno-math-errno;-fno-strict-aliasing;-Wno-psabi;-Wno-pass-failed;-Wno-unknown-pragmas")
