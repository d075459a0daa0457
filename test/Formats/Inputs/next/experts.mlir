#map = affine_map<(d0, d1) -> (d1)>
#map1 = affine_map<(d0, d1, d2) -> (d1 * 64 + d2)>
#map2 = affine_map<(d0, d1, d2) -> ((d0 * 32 + d1) * 64 + d2)>
#map3 = affine_map<(d0, d1, d2) -> ((d0 * 32 + d1) * 2 + d2)>
#map4 = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2)>
#map5 = affine_map<(d0, d1, d2) -> (d0, d1, d2 floordiv 32, d2 mod 32)>
#map6 = affine_map<(d0, d1, d2) -> (d0, d1, d2)>
#map7 = affine_map<(d0, d1) -> (d0 * 32 + d1)>
#map8 = affine_map<(d0, d1) -> (0, d0)>
#map9 = affine_map<(d0, d1) -> (d0, 0)>
#map10 = affine_map<(d0, d1, d2) -> (d1, d2)>
#map11 = affine_map<(d0, d1, d2) -> (d0, d1, d2 * 2)>
#map12 = affine_map<(d0, d1, d2) -> (d0, d1, d2 + 1)>
#map13 = affine_map<(d0, d1, d2) -> (d1 * 16 + d2)>
#transform_map = #rock.transform_map<#map by [<PassThrough ["dim1"] at [1] -> ["dim0"] at [0]>, <AddDim{1} ["dim0"] at [0] -> [] at []>] bounds = [1, 16] -> [16]>
#transform_map1 = #rock.transform_map<#map1 by [<Unmerge{16, 64} ["dim1", "dim2"] at [1, 2] -> ["dim0"] at [0]>, <AddDim{1} ["dim0"] at [0] -> [] at []>] bounds = [1, 16, 64] -> [1024]>
#transform_map2 = #rock.transform_map<#map2 by [<Unmerge{3, 32, 64} ["dim0", "dim1", "dim2"] at [0, 1, 2] -> ["dim0"] at [0]>] bounds = [3, 32, 64] -> [6144]>
#transform_map3 = #rock.transform_map<#map3 by [<Unmerge{3, 32, 2} ["dim0", "dim1", "dim2"] at [0, 1, 2] -> ["dim0"] at [0]>] bounds = [3, 32, 2] -> [192]>
#transform_map4 = #rock.transform_map<#map4 by [<PassThrough ["dim0"] at [0] -> ["dim0"] at [0]>, <PassThrough ["dim1"] at [1] -> ["dim1"] at [1]>, <PassThrough ["dim2"] at [2] -> ["dim2"] at [2]>, <AddDim{32} ["dim3"] at [3] -> [] at []>] bounds = [3, 32, 2, 32] -> [3, 32, 2]>
#transform_map5 = #rock.transform_map<#map5 by [<PassThrough ["dim0"] at [0] -> ["dim0"] at [0]>, <PassThrough ["dim1"] at [1] -> ["dim1"] at [1]>, <Merge{2, 32} ["dim2"] at [2] -> ["dim2", "dim3"] at [2, 3]>] bounds = [3, 32, 64] -> [3, 32, 2, 32]>
#transform_map6 = #rock.transform_map<#map7 by [<Unmerge{3, 32} ["dim0", "dim1"] at [0, 1] -> ["dim0"] at [0]>] bounds = [3, 32] -> [96]>
#transform_map7 = #rock.transform_map<#map8 by [<PassThrough ["dim0"] at [0] -> ["dim1"] at [1]>, <AddDim{1} ["dim1"] at [1] -> [] at []>, <ConstDim{0, 1} [] at [] -> ["dim0"] at [0]>] bounds = [16, 1] -> [1, 16]>
#transform_map8 = #rock.transform_map<#map9 by [<PassThrough ["dim0"] at [0] -> ["dim0"] at [0]>, <Broadcast{1} ["dim1"] at [1] -> ["dim1"] at [1]>] bounds = [16, 32] -> [16, 1]>
#transform_map9 = #rock.transform_map<#map10 by [<PassThrough ["dim1"] at [1] -> ["dim0"] at [0]>, <PassThrough ["dim2"] at [2] -> ["dim1"] at [1]>, <AddDim{1} ["dim0"] at [0] -> [] at []>] bounds = [1, 16, 32] -> [16, 32]>
#transform_map10 = #rock.transform_map<#map6 by [<PassThrough ["dim0"] at [0] -> ["dim0"] at [0]>, <PassThrough ["dim1"] at [1] -> ["dim1"] at [1]>, <Slice{0, 31} ["dim2"] at [2] -> ["dim2"] at [2]>] bounds = [1, 16, 31] -> [1, 16, 32]>
#transform_map11 = #rock.transform_map<#map11 by [<PassThrough ["dim0"] at [0] -> ["dim0"] at [0]>, <PassThrough ["dim1"] at [1] -> ["dim1"] at [1]>, <Embed{2} ["dim2"] at [2] -> ["dim2"] at [2]>] bounds = [1, 16, 16] -> [1, 16, 31]>
#transform_map12 = #rock.transform_map<#map12 by [<PassThrough ["dim0"] at [0] -> ["dim0"] at [0]>, <PassThrough ["dim1"] at [1] -> ["dim1"] at [1]>, <Slice{1, 32} ["dim2"] at [2] -> ["dim2"] at [2]>] bounds = [1, 16, 31] -> [1, 16, 32]>
#transform_map13 = #rock.transform_map<#map13 by [<Unmerge{16, 16} ["dim1", "dim2"] at [1, 2] -> ["dim0"] at [0]>, <AddDim{1} ["dim0"] at [0] -> [] at []>] bounds = [1, 16, 16] -> [256]>
module attributes {mhal.arch = "gfx950"} {
  func.func @rock_gemm(%arg0: memref<1024xbf16>, %arg1: memref<6144xf4E2M1FN>, %arg2: memref<192xf8E8M0FNU>, %arg3: memref<3xi32> {rock.sample_values = array<i32: 5, 0, 11>}, %arg4: memref<96xbf16>, %arg5: memref<256xbf16>) attributes {mhal.arch = "gfx950", rock.enable_splitk_for_tuning, rock.kernel} {
    %0 = rock.row_groups %arg3 : memref<3xi32> -> memref<16xi32>
    %1 = rock.transform %0 by #transform_map : memref<16xi32> to memref<1x16xi32>
    %2 = rock.transform %arg0 by #transform_map1 : memref<1024xbf16> to memref<1x16x64xbf16>
    %3 = rock.transform %arg1 by #transform_map2 : memref<6144xf4E2M1FN> to memref<3x32x64xf4E2M1FN>
    %4 = rock.transform %arg2 by #transform_map3 : memref<192xf8E8M0FNU> to memref<3x32x2xf8E8M0FNU>
    %5 = rock.transform %4 by #transform_map4 : memref<3x32x2xf8E8M0FNU> to memref<3x32x2x32xf8E8M0FNU>
    %6 = rock.transform %5 by #transform_map5 : memref<3x32x2x32xf8E8M0FNU> to memref<3x32x64xf8E8M0FNU>
    %alloc = memref.alloc() : memref<3x32x64xbf16>
    linalg.generic {indexing_maps = [#map6, #map6, #map6], iterator_types = ["parallel", "parallel", "parallel"]} ins(%3, %6 : memref<3x32x64xf4E2M1FN>, memref<3x32x64xf8E8M0FNU>) outs(%alloc : memref<3x32x64xbf16>) {
    ^bb0(%in: f4E2M1FN, %in_3: f8E8M0FNU, %out: bf16):
      %17 = arith.extf %in : f4E2M1FN to f32
      %18 = arith.extf %in_3 : f8E8M0FNU to f32
      %19 = arith.mulf %17, %18 : f32
      %20 = arith.truncf %19 : f32 to bf16
      linalg.yield %20 : bf16
    }
    %alloc_0 = memref.alloc() : memref<1x16x32xbf16>
    rock.gemm %alloc_0 = %2 * tr %alloc groupSizes = (%arg3 : memref<3xi32>) features =  mfma|dot|atomic_add|atomic_add_bf16|atomic_add_f16|direct_to_lds_32b|direct_to_lds_128b storeMethod =  set : memref<1x16x32xbf16> = memref<1x16x64xbf16> * memref<3x32x64xbf16>
    %7 = rock.transform %arg4 by #transform_map6 : memref<96xbf16> to memref<3x32xbf16>
    %8 = rock.transform %1 by #transform_map7 : memref<1x16xi32> to memref<16x1xi32>
    %9 = rock.transform %8 by #transform_map8 : memref<16x1xi32> to memref<16x32xi32>
    %10 = rock.gather %7[%9] {axis = 0 : index} : memref<3x32xbf16>, memref<16x32xi32> -> memref<16x32xbf16>
    %11 = rock.transform %10 by #transform_map9 : memref<16x32xbf16> to memref<1x16x32xbf16>
    %alloc_1 = memref.alloc() : memref<1x16x32xbf16>
    linalg.generic {indexing_maps = [#map6, #map6, #map6], iterator_types = ["parallel", "parallel", "parallel"]} ins(%alloc_0, %11 : memref<1x16x32xbf16>, memref<1x16x32xbf16>) outs(%alloc_1 : memref<1x16x32xbf16>) {
    ^bb0(%in: bf16, %in_3: bf16, %out: bf16):
      %17 = arith.addf %in, %in_3 : bf16
      linalg.yield %17 : bf16
    }
    %12 = rock.transform %alloc_1 by #transform_map10 : memref<1x16x32xbf16> to memref<1x16x31xbf16>
    %13 = rock.transform %12 by #transform_map11 : memref<1x16x31xbf16> to memref<1x16x16xbf16>
    %14 = rock.transform %alloc_1 by #transform_map12 : memref<1x16x32xbf16> to memref<1x16x31xbf16>
    %15 = rock.transform %14 by #transform_map11 : memref<1x16x31xbf16> to memref<1x16x16xbf16>
    %alloc_2 = memref.alloc() : memref<1x16x16xbf16>
    linalg.generic {indexing_maps = [#map6, #map6, #map6], iterator_types = ["parallel", "parallel", "parallel"]} ins(%13, %15 : memref<1x16x16xbf16>, memref<1x16x16xbf16>) outs(%alloc_2 : memref<1x16x16xbf16>) {
    ^bb0(%in: bf16, %in_3: bf16, %out: bf16):
      %17 = arith.extf %in : bf16 to f32
      %18 = arith.extf %in_3 : bf16 to f32
      %19 = arith.negf %17 : f32
      %20 = math.exp %19 : f32
      %cst = arith.constant 1.000000e+00 : f32
      %21 = arith.addf %20, %cst : f32
      %cst_4 = arith.constant 1.000000e+00 : f32
      %22 = arith.divf %cst_4, %21 : f32
      %23 = arith.mulf %17, %22 : f32
      %24 = arith.mulf %23, %18 : f32
      %25 = arith.truncf %24 : f32 to bf16
      linalg.yield %25 : bf16
    }
    %16 = rock.transform %arg5 by #transform_map13 : memref<256xbf16> to memref<1x16x16xbf16>
    memref.copy %alloc_2, %16 : memref<1x16x16xbf16> to memref<1x16x16xbf16>
    return
  }
}
