#map = affine_map<(d0, d1, d2) -> (d1 * 16 + d2)>
#transform_map = #rock.transform_map<#map by [<Unmerge{16, 16} ["dim1", "dim2"] at [1, 2] -> ["dim0"] at [0]>, <AddDim{1} ["dim0"] at [0] -> [] at []>] bounds = [1, 16, 16] -> [256]>
module attributes {mhal.arch = "gfx90a"} {
  func.func @rock_gemm_gemm(%arg0: memref<256xf16>, %arg1: memref<256xf16>, %arg2: memref<256xf16>, %arg3: memref<256xf16>) attributes {mhal.arch = "gfx90a", rock.enable_splitk_for_tuning, rock.kernel} {
    %0 = rock.transform %arg0 by #transform_map : memref<256xf16> to memref<1x16x16xf16>
    %1 = rock.transform %arg1 by #transform_map : memref<256xf16> to memref<1x16x16xf16>
    %2 = rock.transform %arg2 by #transform_map : memref<256xf16> to memref<1x16x16xf16>
    %3 = rock.transform %arg3 by #transform_map : memref<256xf16> to memref<1x16x16xf16>
    rock.gemm_elementwise_gemm {
      ab = %0 * %1 : memref<1x16x16xf16>, memref<1x16x16xf16>
      %3 = ab * %2 : memref<1x16x16xf16> -> memref<1x16x16xf16>
    } {features = #rock<GemmFeatures mfma|dot|atomic_add|atomic_add_f16>, firstGemmIndices = array<i64: 0>, storeMethod = #rock<StoreMethod set>}
    return
  }
}
