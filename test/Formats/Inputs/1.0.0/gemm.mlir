#map = affine_map<(d0, d1, d2) -> (d1 * 32 + d2)>
#map1 = affine_map<(d0, d1, d2) -> (d1 * 16 + d2)>
#map2 = affine_map<(d0, d1, d2) -> (d2)>
#map3 = affine_map<(d0, d1, d2) -> (d0, d1, d2)>
#transform_map = #rock.transform_map<#map by [<Unmerge{16, 32} ["dim1", "dim2"] at [1, 2] -> ["dim0"] at [0]>, <AddDim{1} ["dim0"] at [0] -> [] at []>] bounds = [1, 16, 32] -> [512]>
#transform_map1 = #rock.transform_map<#map1 by [<Unmerge{32, 16} ["dim1", "dim2"] at [1, 2] -> ["dim0"] at [0]>, <AddDim{1} ["dim0"] at [0] -> [] at []>] bounds = [1, 32, 16] -> [512]>
#transform_map2 = #rock.transform_map<#map2 by [<AddDim{1} ["dim0"] at [0] -> [] at []>, <AddDim{16} ["dim1"] at [1] -> [] at []>, <PassThrough ["dim2"] at [2] -> ["dim0"] at [0]>] bounds = [1, 16, 16] -> [16]>
#transform_map3 = #rock.transform_map<#map1 by [<Unmerge{16, 16} ["dim1", "dim2"] at [1, 2] -> ["dim0"] at [0]>, <AddDim{1} ["dim0"] at [0] -> [] at []>] bounds = [1, 16, 16] -> [256]>
module attributes {mhal.arch = "gfx942"} {
  func.func @rock_gemm(%arg0: memref<512xf16>, %arg1: memref<512xf16>, %arg2: memref<16xf16>, %arg3: memref<256xf16>) attributes {mhal.arch = "gfx942", rock.enable_splitk_for_tuning, rock.kernel} {
    %0 = rock.transform %arg0 by #transform_map : memref<512xf16> to memref<1x16x32xf16>
    %1 = rock.transform %arg1 by #transform_map1 : memref<512xf16> to memref<1x32x16xf16>
    %alloc = memref.alloc() : memref<1x16x16xf16>
    rock.gemm %alloc = %0 * %1 features =  mfma|dot|atomic_add|atomic_add_f16|direct_to_lds_32b storeMethod =  set : memref<1x16x16xf16> = memref<1x16x32xf16> * memref<1x32x16xf16>
    %2 = rock.transform %arg2 by #transform_map2 : memref<16xf16> to memref<1x16x16xf16>
    %alloc_0 = memref.alloc() : memref<1x16x16xf16>
    linalg.generic {indexing_maps = [#map3, #map3, #map3], iterator_types = ["parallel", "parallel", "parallel"]} ins(%alloc, %2 : memref<1x16x16xf16>, memref<1x16x16xf16>) outs(%alloc_0 : memref<1x16x16xf16>) {
    ^bb0(%in: f16, %in_1: f16, %out: f16):
      %4 = arith.addf %in, %in_1 : f16
      linalg.yield %4 : f16
    }
    %3 = rock.transform %arg3 by #transform_map3 : memref<256xf16> to memref<1x16x16xf16>
    memref.copy %alloc_0, %3 : memref<1x16x16xf16> to memref<1x16x16xf16>
    return
  }
}
