#map = affine_map<(d0, d1, d2) -> (d1 * 32 + d2)>
#map1 = affine_map<(d0, d1, d2) -> (d1 * 16 + d2)>
#map2 = affine_map<(d0, d1, d2) -> (d2)>
#map3 = affine_map<(d0, d1, d2) -> (d0, d1, d2)>
#transform_map = #rock.transform_map<#map by [<Unmerge{16, 32} ["dim1", "dim2"] at [1, 2] -> ["dim0"] at [0]>, <AddDim{1} ["dim0"] at [0] -> [] at []>] bounds = [1, 16, 32] -> [512]>
#transform_map1 = #rock.transform_map<#map1 by [<Unmerge{32, 16} ["dim1", "dim2"] at [1, 2] -> ["dim0"] at [0]>, <AddDim{1} ["dim0"] at [0] -> [] at []>] bounds = [1, 32, 16] -> [512]>
#transform_map2 = #rock.transform_map<#map2 by [<AddDim{1} ["dim0"] at [0] -> [] at []>, <AddDim{16} ["dim1"] at [1] -> [] at []>, <PassThrough ["dim2"] at [2] -> ["dim0"] at [0]>] bounds = [1, 16, 16] -> [16]>
#transform_map3 = #rock.transform_map<#map1 by [<Unmerge{16, 16} ["dim1", "dim2"] at [1, 2] -> ["dim0"] at [0]>, <AddDim{1} ["dim0"] at [0] -> [] at []>] bounds = [1, 16, 16] -> [256]>
"builtin.module"() ({
  "func.func"() <{function_type = (memref<512xf16>, memref<512xf16>, memref<16xf16>, memref<256xf16>) -> (), sym_name = "rock_gemm"}> ({
  ^bb0(%arg0: memref<512xf16>, %arg1: memref<512xf16>, %arg2: memref<16xf16>, %arg3: memref<256xf16>):
    %0 = "rock.transform"(%arg0) <{transform = #transform_map}> : (memref<512xf16>) -> memref<1x16x32xf16>
    %1 = "rock.transform"(%arg1) <{transform = #transform_map1}> : (memref<512xf16>) -> memref<1x32x16xf16>
    %2 = "memref.alloc"() <{operandSegmentSizes = array<i32: 0, 0>}> : () -> memref<1x16x16xf16>
    "rock.gemm"(%0, %1, %2) <{features = #rock<GemmFeatures mfma|dot|atomic_add|atomic_add_f16|direct_to_lds_32b>, operandSegmentSizes = array<i32: 1, 1, 1, 0, 0>, storeMethod = #rock<StoreMethod set>}> : (memref<1x16x32xf16>, memref<1x32x16xf16>, memref<1x16x16xf16>) -> ()
    %3 = "rock.transform"(%arg2) <{transform = #transform_map2}> : (memref<16xf16>) -> memref<1x16x16xf16>
    %4 = "memref.alloc"() <{operandSegmentSizes = array<i32: 0, 0>}> : () -> memref<1x16x16xf16>
    "linalg.generic"(%2, %3, %4) <{indexing_maps = [#map3, #map3, #map3], iterator_types = [#linalg.iterator_type<parallel>, #linalg.iterator_type<parallel>, #linalg.iterator_type<parallel>], operandSegmentSizes = array<i32: 2, 1>}> ({
    ^bb0(%arg4: f16, %arg5: f16, %arg6: f16):
      %6 = "arith.addf"(%arg4, %arg5) <{fastmath = #arith.fastmath<none>}> : (f16, f16) -> f16
      "linalg.yield"(%6) : (f16) -> ()
    }) : (memref<1x16x16xf16>, memref<1x16x16xf16>, memref<1x16x16xf16>) -> ()
    %5 = "rock.transform"(%arg3) <{transform = #transform_map3}> : (memref<256xf16>) -> memref<1x16x16xf16>
    "memref.copy"(%4, %5) : (memref<1x16x16xf16>, memref<1x16x16xf16>) -> ()
    "func.return"() : () -> ()
  }) {mhal.arch = "gfx942", rock.enable_splitk_for_tuning, rock.kernel} : () -> ()
}) {mhal.arch = "gfx942"} : () -> ()

