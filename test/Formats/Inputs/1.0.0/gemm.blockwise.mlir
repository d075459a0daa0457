#layout = #rock.layout<registers = [4, 1, 1], threads = [16, 0, 1, 4, 1, 4]>
#layout1 = #rock.layout<registers = [2, 0, 1, 4, 1, 1], threads = [8, 0, 2, 8, 1, 4]>
#layout2 = #rock.layout<registers = [8, 1, 1], threads = [16, 0, 1, 4, 1, 8]>
#map = affine_map<(d0, d1) -> (d0 + d1 * 16)>
#map1 = affine_map<(d0, d1) -> (d0 * 32 + d1)>
#map2 = affine_map<(d0, d1) -> (d1)>
#map3 = affine_map<(d0, d1) -> (d0 * 16 + d1)>
#shared = #rock.shared<rows = 16, columns = 32, contiguousAxis = 1, panel = 32, swizzle = [0, 0, 0, 0, 0, 0, 16]>
#shared1 = #rock.shared<rows = 16, columns = 32, contiguousAxis = 1, panel = 32, swizzle = [0, 0, 0, 0, 0, 0, 16, 32, 8]>
module attributes {mhal.arch = "gfx942"} {
  func.func @rock_gemm(%arg0: memref<512xf16>, %arg1: memref<512xf16>, %arg2: memref<16xf16>, %arg3: memref<256xf16>) attributes {block_size = 64 : i32, features = #rock<GemmFeatures mfma|dot|atomic_add|atomic_add_f16|direct_to_lds_32b>, grid_size = 1 : i32, mhal.arch = "gfx942", rock.arch = "gfx942", rock.enable_splitk_for_tuning, rock.kernel, rock.lds_bytes = 2048 : i32, rock.plan = "v5:16,16,32,16,16,16,1,4,2,0,0", rock.problem = "-t f16 -out_datatype f16 -transA false -transB false -g 1 -m 16 -n 16 -k 32", rock.waves_per_simd = 2 : i32} {
    %c1_i32 = arith.constant 1 : i32
    %cst = arith.constant dense<0.000000e+00> : tensor<16x16xf32, #layout>
    %c0_i32 = arith.constant 0 : i32
    %0 = rock.alloc() {offset = 0 : i64} : memref<1024xi8, #gpu.address_space<workgroup>>
    %1 = rock.alloc() {offset = 0 : i64} : memref<1024xi8, #gpu.address_space<workgroup>>
    %2 = rock.alloc() {offset = 0 : i64} : memref<1024xi8, #gpu.address_space<workgroup>>
    %3 = rock.alloc() {offset = 0 : i64} : memref<1024xi8, #gpu.address_space<workgroup>>
    %4 = rock.alloc() {offset = 1024 : i64} : memref<1024xi8, #gpu.address_space<workgroup>>
    %5 = rock.tile_load %arg1 {bounds = array<i64>, view = #map} : (memref<512xf16>) -> tensor<16x32xf16, #layout1>
    rock.tile_copy %arg0, %0 {bounds = array<i64>, instructions = 4 : i64, shared = #shared, vector = 2 : i64, view = #map1} : (memref<512xf16>, memref<1024xi8, #gpu.address_space<workgroup>>) -> ()
    rock.cluster_end
    rock.lds_write %5 to %4 {shared = #shared1} : tensor<16x32xf16, #layout1> to memref<1024xi8, #gpu.address_space<workgroup>>
    rock.lds_barrier
    %6 = rock.lds_read %4 {shared = #shared1} : memref<1024xi8, #gpu.address_space<workgroup>> to tensor<16x32xf16, #layout2>
    rock.async_wait {copies = 0 : i32, instructions = 0 : i32}
    rock.lds_barrier
    %7 = rock.lds_read %0 {shared = #shared} : memref<1024xi8, #gpu.address_space<workgroup>> to tensor<16x32xf16, #layout2>
    rock.cluster_end
    %8 = rock.tile_mma "16x16x16_f16_f16" %7, %6, %cst : tensor<16x32xf16, #layout2>, tensor<16x32xf16, #layout2>, tensor<16x16xf32, #layout>
    rock.cluster_end
    %9 = rock.tile_load %arg2 {bounds = array<i64>, view = #map2} : (memref<16xf16>) -> tensor<16x16xf16, #layout>
    %10 = arith.extf %9 : tensor<16x16xf16, #layout> to tensor<16x16xf32, #layout>
    %11 = arith.addf %8, %10 : tensor<16x16xf32, #layout>
    %12 = arith.truncf %11 : tensor<16x16xf32, #layout> to tensor<16x16xf16, #layout>
    rock.tile_store %12, %arg3 {bounds = array<i64>, method = #rock<StoreMethod set>, view = #map3} : (tensor<16x16xf16, #layout>, memref<256xf16>) -> ()
    return
  }
}
