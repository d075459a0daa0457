#map = affine_map<(d0, d1, d2) -> (d1 * 16 + d2)>
#map1 = affine_map<(d0, d1, d2) -> (d1 * 32 + d2)>
#transform_map = #rock.transform_map<#map by [<Unmerge{32, 16} ["dim1", "dim2"] at [1, 2] -> ["dim0"] at [0]>, <AddDim{1} ["dim0"] at [0] -> [] at []>] bounds = [1, 32, 16] -> [512]>
#transform_map1 = #rock.transform_map<#map1 by [<Unmerge{16, 32} ["dim1", "dim2"] at [1, 2] -> ["dim0"] at [0]>, <AddDim{1} ["dim0"] at [0] -> [] at []>] bounds = [1, 16, 32] -> [512]>
module attributes {mhal.arch = "gfx942"} {
  func.func @rock_attention(%arg0: memref<512xf16>, %arg1: memref<512xf16>, %arg2: memref<512xf16>, %arg3: memref<1xf32>, %arg4: memref<512xf16>) attributes {mhal.arch = "gfx942", rock.enable_splitk_for_tuning, rock.kernel} {
    %0 = rock.transform %arg0 by #transform_map : memref<512xf16> to memref<1x32x16xf16>
    %1 = rock.transform %arg1 by #transform_map1 : memref<512xf16> to memref<1x16x32xf16>
    %2 = rock.transform %arg2 by #transform_map : memref<512xf16> to memref<1x32x16xf16>
    %3 = rock.transform %arg4 by #transform_map : memref<512xf16> to memref<1x32x16xf16>
    rock.attention {
      qk = %0 * %1 : memref<1x32x16xf16>, memref<1x16x32xf16>
      causal
      causalWindow = 8
      sinks = (%arg3 : memref<1xf32>)
      %3 = softmax(qk) * %2 : memref<1x32x16xf16> -> memref<1x32x16xf16>
    } {features = #rock<GemmFeatures mfma|dot|atomic_add|atomic_add_f16|direct_to_lds_32b>, firstGemmIndices = array<i64: 0>, numHeadsKV = 1 : i32, numHeadsQ = 1 : i32, softmaxType = f32, splitKV = 1 : i32, storeMethod = #rock<StoreMethod set>}
    return
  }
}
