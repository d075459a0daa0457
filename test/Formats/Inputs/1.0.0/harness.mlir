#map = affine_map<(d0, d1, d2) -> (d1 * 4 + d2)>
#map1 = affine_map<(d0, d1, d2) -> (d0, d1, d2)>
#map2 = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2)>
#map3 = affine_map<(d0, d1, d2, d3) -> (d0, d2, d3)>
#map4 = affine_map<(d0, d1, d2, d3) -> (d0, d1, d3)>
#map5 = affine_map<(d0) -> (d0)>
#transform_map = #rock.transform_map<#map by [<Unmerge{4, 4} ["dim1", "dim2"] at [1, 2] -> ["dim0"] at [0]>, <AddDim{1} ["dim0"] at [0] -> [] at []>] bounds = [1, 4, 4] -> [16]>
module attributes {mhal.arch = "gfx942"} {
  func.func @rock_gemm(%arg0: memref<16xf32>, %arg1: memref<16xf32>, %arg2: memref<16xf32>) attributes {mhal.arch = "gfx942", rock.enable_splitk_for_tuning, rock.kernel} {
    %0 = rock.transform %arg0 by #transform_map : memref<16xf32> to memref<1x4x4xf32>
    %1 = rock.transform %arg1 by #transform_map : memref<16xf32> to memref<1x4x4xf32>
    %2 = rock.transform %arg2 by #transform_map : memref<16xf32> to memref<1x4x4xf32>
    rock.gemm %2 = %0 * %1 features =  mfma|dot|atomic_add|atomic_add_f16|direct_to_lds_32b storeMethod =  set : memref<1x4x4xf32> = memref<1x4x4xf32> * memref<1x4x4xf32>
    return
  }
  func.func @host_naive_gemm(%arg0: memref<16xf32>, %arg1: memref<16xf32>, %arg2: memref<16xf32>) attributes {mhal.arch = "gfx942", rock.enable_splitk_for_tuning} {
    %alloc = memref.alloc() : memref<1x4x4xf64>
    %alloc_0 = memref.alloc() : memref<1x4x4xf32>
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c1_1 = arith.constant 1 : index
    scf.for %arg3 = %c0 to %c1_1 step %c1 {
      %c4 = arith.constant 4 : index
      scf.for %arg4 = %c0 to %c4 step %c1 {
        %c4_15 = arith.constant 4 : index
        scf.for %arg5 = %c0 to %c4_15 step %c1 {
          %c4_16 = arith.constant 4 : index
          %0 = arith.muli %arg4, %c4_16 : index
          %1 = arith.addi %0, %arg5 : index
          %2 = memref.load %arg0[%1] : memref<16xf32>
          memref.store %2, %alloc_0[%arg3, %arg4, %arg5] : memref<1x4x4xf32>
        }
      }
    }
    linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%alloc_0 : memref<1x4x4xf32>) outs(%alloc : memref<1x4x4xf64>) {
    ^bb0(%in: f32, %out: f64):
      %0 = arith.extf %in : f32 to f64
      linalg.yield %0 : f64
    }
    memref.dealloc %alloc_0 : memref<1x4x4xf32>
    %alloc_2 = memref.alloc() : memref<1x4x4xf64>
    %alloc_3 = memref.alloc() : memref<1x4x4xf32>
    %c0_4 = arith.constant 0 : index
    %c1_5 = arith.constant 1 : index
    %c1_6 = arith.constant 1 : index
    scf.for %arg3 = %c0_4 to %c1_6 step %c1_5 {
      %c4 = arith.constant 4 : index
      scf.for %arg4 = %c0_4 to %c4 step %c1_5 {
        %c4_15 = arith.constant 4 : index
        scf.for %arg5 = %c0_4 to %c4_15 step %c1_5 {
          %c4_16 = arith.constant 4 : index
          %0 = arith.muli %arg4, %c4_16 : index
          %1 = arith.addi %0, %arg5 : index
          %2 = memref.load %arg1[%1] : memref<16xf32>
          memref.store %2, %alloc_3[%arg3, %arg4, %arg5] : memref<1x4x4xf32>
        }
      }
    }
    linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%alloc_3 : memref<1x4x4xf32>) outs(%alloc_2 : memref<1x4x4xf64>) {
    ^bb0(%in: f32, %out: f64):
      %0 = arith.extf %in : f32 to f64
      linalg.yield %0 : f64
    }
    memref.dealloc %alloc_3 : memref<1x4x4xf32>
    %alloc_7 = memref.alloc() : memref<1x4x4xf64>
    linalg.generic {indexing_maps = [#map1], iterator_types = ["parallel", "parallel", "parallel"]} outs(%alloc_7 : memref<1x4x4xf64>) {
    ^bb0(%out: f64):
      %cst = arith.constant 0.000000e+00 : f64
      linalg.yield %cst : f64
    }
    linalg.generic {indexing_maps = [#map2, #map3, #map4], iterator_types = ["parallel", "parallel", "reduction", "parallel"]} ins(%alloc, %alloc_2 : memref<1x4x4xf64>, memref<1x4x4xf64>) outs(%alloc_7 : memref<1x4x4xf64>) {
    ^bb0(%in: f64, %in_15: f64, %out: f64):
      %0 = arith.mulf %in, %in_15 : f64
      %1 = arith.addf %out, %0 : f64
      linalg.yield %1 : f64
    }
    %alloc_8 = memref.alloc() : memref<1x4x4xf32>
    %c0_9 = arith.constant 0 : index
    %c1_10 = arith.constant 1 : index
    %c1_11 = arith.constant 1 : index
    scf.for %arg3 = %c0_9 to %c1_11 step %c1_10 {
      %c4 = arith.constant 4 : index
      scf.for %arg4 = %c0_9 to %c4 step %c1_10 {
        %c4_15 = arith.constant 4 : index
        scf.for %arg5 = %c0_9 to %c4_15 step %c1_10 {
          %c4_16 = arith.constant 4 : index
          %0 = arith.muli %arg4, %c4_16 : index
          %1 = arith.addi %0, %arg5 : index
          %2 = memref.load %arg2[%1] : memref<16xf32>
          memref.store %2, %alloc_8[%arg3, %arg4, %arg5] : memref<1x4x4xf32>
        }
      }
    }
    linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%alloc_7 : memref<1x4x4xf64>) outs(%alloc_8 : memref<1x4x4xf32>) {
    ^bb0(%in: f64, %out: f32):
      %0 = arith.truncf %in : f64 to f32
      linalg.yield %0 : f32
    }
    %c0_12 = arith.constant 0 : index
    %c1_13 = arith.constant 1 : index
    %c1_14 = arith.constant 1 : index
    scf.for %arg3 = %c0_12 to %c1_14 step %c1_13 {
      %c4 = arith.constant 4 : index
      scf.for %arg4 = %c0_12 to %c4 step %c1_13 {
        %c4_15 = arith.constant 4 : index
        scf.for %arg5 = %c0_12 to %c4_15 step %c1_13 {
          %0 = memref.load %alloc_8[%arg3, %arg4, %arg5] : memref<1x4x4xf32>
          %c4_16 = arith.constant 4 : index
          %1 = arith.muli %arg4, %c4_16 : index
          %2 = arith.addi %1, %arg5 : index
          memref.store %0, %arg2[%2] : memref<16xf32>
        }
      }
    }
    memref.dealloc %alloc_8 : memref<1x4x4xf32>
    memref.dealloc %alloc : memref<1x4x4xf64>
    memref.dealloc %alloc_2 : memref<1x4x4xf64>
    memref.dealloc %alloc_7 : memref<1x4x4xf64>
    return
  }
  func.func @rock_gemm_gpu(%arg0: memref<16xf32>, %arg1: memref<16xf32>, %arg2: memref<16xf32>) {
    %memref = gpu.alloc  () : memref<16xf32>
    gpu.memcpy  %memref, %arg0 : memref<16xf32>, memref<16xf32>
    %memref_0 = gpu.alloc  () : memref<16xf32>
    gpu.memcpy  %memref_0, %arg1 : memref<16xf32>, memref<16xf32>
    %memref_1 = gpu.alloc  () : memref<16xf32>
    gpu.memcpy  %memref_1, %arg2 : memref<16xf32>, memref<16xf32>
    call @rock_gemm(%memref, %memref_0, %memref_1) : (memref<16xf32>, memref<16xf32>, memref<16xf32>) -> ()
    gpu.memcpy  %arg0, %memref : memref<16xf32>, memref<16xf32>
    gpu.dealloc  %memref : memref<16xf32>
    gpu.memcpy  %arg1, %memref_0 : memref<16xf32>, memref<16xf32>
    gpu.dealloc  %memref_0 : memref<16xf32>
    gpu.memcpy  %arg2, %memref_1 : memref<16xf32>, memref<16xf32>
    gpu.dealloc  %memref_1 : memref<16xf32>
    return
  }
  func.func @main() {
    %alloc = memref.alloc() : memref<16xf32>
    %0 = memref.get_global @fill_values : memref<3xf64>
    linalg.generic {indexing_maps = [#map5], iterator_types = ["parallel"]} outs(%alloc : memref<16xf32>) {
    ^bb0(%out: f32):
      %3 = linalg.index 0 : index
      %c3 = arith.constant 3 : index
      %4 = arith.remui %3, %c3 : index
      %5 = memref.load %0[%4] : memref<3xf64>
      %6 = arith.truncf %5 : f64 to f32
      linalg.yield %6 : f32
    }
    %alloc_0 = memref.alloc() : memref<16xf32>
    linalg.generic {indexing_maps = [#map5, #map5], iterator_types = ["parallel"]} ins(%alloc : memref<16xf32>) outs(%alloc_0 : memref<16xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    }
    %alloc_1 = memref.alloc() : memref<16xf32>
    %1 = memref.get_global @fill_values : memref<3xf64>
    linalg.generic {indexing_maps = [#map5], iterator_types = ["parallel"]} outs(%alloc_1 : memref<16xf32>) {
    ^bb0(%out: f32):
      %3 = linalg.index 0 : index
      %c3 = arith.constant 3 : index
      %4 = arith.remui %3, %c3 : index
      %5 = memref.load %1[%4] : memref<3xf64>
      %6 = arith.truncf %5 : f64 to f32
      linalg.yield %6 : f32
    }
    %alloc_2 = memref.alloc() : memref<16xf32>
    linalg.generic {indexing_maps = [#map5, #map5], iterator_types = ["parallel"]} ins(%alloc_1 : memref<16xf32>) outs(%alloc_2 : memref<16xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    }
    %alloc_3 = memref.alloc() : memref<16xf32>
    %2 = memref.get_global @fill_values : memref<3xf64>
    linalg.generic {indexing_maps = [#map5], iterator_types = ["parallel"]} outs(%alloc_3 : memref<16xf32>) {
    ^bb0(%out: f32):
      %3 = linalg.index 0 : index
      %c3 = arith.constant 3 : index
      %4 = arith.remui %3, %c3 : index
      %5 = memref.load %2[%4] : memref<3xf64>
      %6 = arith.truncf %5 : f64 to f32
      linalg.yield %6 : f32
    }
    %alloc_4 = memref.alloc() : memref<16xf32>
    linalg.generic {indexing_maps = [#map5, #map5], iterator_types = ["parallel"]} ins(%alloc_3 : memref<16xf32>) outs(%alloc_4 : memref<16xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    }
    call @rock_gemm_gpu(%alloc, %alloc_1, %alloc_3) : (memref<16xf32>, memref<16xf32>, memref<16xf32>) -> ()
    call @host_naive_gemm(%alloc_0, %alloc_2, %alloc_4) : (memref<16xf32>, memref<16xf32>, memref<16xf32>) -> ()
    %alloc_5 = memref.alloc() : memref<16xf32>
    linalg.generic {indexing_maps = [#map5, #map5], iterator_types = ["parallel"]} ins(%alloc_3 : memref<16xf32>) outs(%alloc_5 : memref<16xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    }
    %cast = memref.cast %alloc_5 : memref<16xf32> to memref<?xf32>
    %alloc_6 = memref.alloc() : memref<16xf32>
    linalg.generic {indexing_maps = [#map5, #map5], iterator_types = ["parallel"]} ins(%alloc_4 : memref<16xf32>) outs(%alloc_6 : memref<16xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    }
    %cast_7 = memref.cast %alloc_6 : memref<16xf32> to memref<?xf32>
    %c1_i8 = arith.constant 1 : i8
    %cst = arith.constant 3.000000e-05 : f32
    %cst_8 = arith.constant 1.000000e+02 : f32
    %cst_9 = arith.constant 9.99999997E-7 : f32
    %c1_i8_10 = arith.constant 1 : i8
    %c0_i8 = arith.constant 0 : i8
    call @mcpuVerifyFloat(%cast, %cast_7, %cst, %cst_8, %cst_9, %c1_i8, %c1_i8_10, %c0_i8) : (memref<?xf32>, memref<?xf32>, f32, f32, f32, i8, i8, i8) -> ()
    memref.dealloc %alloc_5 : memref<16xf32>
    memref.dealloc %alloc_6 : memref<16xf32>
    memref.dealloc %alloc : memref<16xf32>
    memref.dealloc %alloc_1 : memref<16xf32>
    memref.dealloc %alloc_3 : memref<16xf32>
    memref.dealloc %alloc_0 : memref<16xf32>
    memref.dealloc %alloc_2 : memref<16xf32>
    memref.dealloc %alloc_4 : memref<16xf32>
    return
  }
  memref.global "private" constant @fill_values : memref<3xf64> = dense<[5.000000e-01, -1.000000e+00, 7.500000e-01]>
  func.func private @mcpuVerifyFloat(memref<?xf32>, memref<?xf32>, f32, f32, f32, i8, i8, i8)
}
