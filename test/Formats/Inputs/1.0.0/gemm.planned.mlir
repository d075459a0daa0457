#map = affine_map<(d0) -> (0, d0 floordiv 32, d0 mod 32)>
#map1 = affine_map<(d0, d1, d2) -> (d1 * 32 + d2)>
#map2 = affine_map<(d0) -> (0, d0 floordiv 16, d0 mod 16)>
#map3 = affine_map<(d0, d1, d2) -> (d1 * 16 + d2)>
#map4 = affine_map<(d0, d1, d2) -> (0, d2, d1)>
#map5 = affine_map<(d0, d1, d2) -> (d2)>
module attributes {mhal.arch = "gfx942"} {
  func.func @rock_gemm(%arg0: memref<512xf16>, %arg1: memref<512xf16>, %arg2: memref<16xf16>, %arg3: memref<256xf16>) attributes {block_size = 64 : i32, features = #rock<GemmFeatures mfma|dot|atomic_add|atomic_add_f16|direct_to_lds_32b>, grid_size = 1 : i32, mhal.arch = "gfx942", rock.enable_splitk_for_tuning, rock.kernel, rock.plan = "v5:16,16,32,16,16,16,1,4,2,0,0", rock.problem = "-t f16 -out_datatype f16 -transA false -transB false -g 1 -m 16 -n 16 -k 32", rock.waves_per_simd = 2 : i32} {
    %0 = rock.input %arg2 : memref<16xf16> to tensor<16xf16>
    %1 = rock.input %arg1 : memref<512xf16> to tensor<512xf16>
    %2 = rock.input %arg0 : memref<512xf16> to tensor<512xf16>
    %3 = rock.reindex %2 {inverse = #map, view = #map1} : tensor<512xf16> to tensor<1x16x32xf16>
    %4 = rock.reindex %1 {inverse = #map2, view = #map3} : tensor<512xf16> to tensor<1x32x16xf16>
    %5 = rock.reindex %4 {inverse = #map4, view = #map4} : tensor<1x32x16xf16> to tensor<1x16x32xf16>
    %6 = rock.gridwise_gemm %3, %5 {aType = f16, bType = f16} : (tensor<1x16x32xf16>, tensor<1x16x32xf16>) -> tensor<1x16x16xf32>
    %7 = rock.reindex %0 {view = #map5} : tensor<16xf16> to tensor<1x16x16xf16>
    %8 = arith.extf %7 : tensor<1x16x16xf16> to tensor<1x16x16xf32>
    %9 = arith.addf %6, %8 : tensor<1x16x16xf32>
    %10 = arith.truncf %9 : tensor<1x16x16xf32> to tensor<1x16x16xf16>
    rock.output  set %10 to %arg3 {view = #map3} : tensor<1x16x16xf16> to memref<256xf16>
    return
  }
}

