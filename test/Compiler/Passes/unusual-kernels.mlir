// Kernels that update a buffer in place, also while another output needs what it held; a narrow
// exponent; and an elementwise kernel that names a block size.

// RUN: split-file %s %t
// RUN: rocmlir-run %t/swap.mlir --verify | FileCheck %s
// RUN: rocmlir-run %t/product.mlir --verify | FileCheck %s
// RUN: rocmlir-run %t/residual.mlir --verify | FileCheck %s
// RUN: rocmlir-run %t/power.mlir --verify | FileCheck %s
// RUN: rocmlir-run %t/sized.mlir --verify | FileCheck %s
// CHECK: verification passed

//--- swap.mlir
module {
  func.func @k(%arg0: memref<20x24xf32>, %arg1: memref<20x24xf32>) attributes {rock.arch = "amdgcn-amd-amdhsa:gfx942", rock.kernel} {
    %alloc = memref.alloc() : memref<20x24xf32>
    memref.copy %arg0, %alloc : memref<20x24xf32> to memref<20x24xf32>
    memref.copy %arg1, %arg0 : memref<20x24xf32> to memref<20x24xf32>
    memref.copy %alloc, %arg1 : memref<20x24xf32> to memref<20x24xf32>
    return
  }
}

//--- product.mlir
#map = affine_map<(d0, d1) -> (d0, d1)>
module {
  func.func @k(%arg0: memref<20x16xf32>, %arg1: memref<16x24xf32>, %arg2: memref<20x24xf32>, %arg3: memref<20x24xf32>) attributes {rock.arch = "amdgcn-amd-amdhsa:gfx942", rock.kernel} {
    %alloc = memref.alloc() : memref<20x24xf32>
    rock.gemm %alloc = %arg0 * %arg1 storeMethod =  set : memref<20x24xf32> = memref<20x16xf32> * memref<16x24xf32>
    linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel", "parallel"]} ins(%alloc, %arg2 : memref<20x24xf32>, memref<20x24xf32>) outs(%arg3 : memref<20x24xf32>) {
    ^bb0(%in: f32, %in_0: f32, %out: f32):
      %0 = arith.mulf %in, %in_0 : f32
      linalg.yield %0 : f32
    }
    memref.copy %alloc, %arg2 : memref<20x24xf32> to memref<20x24xf32>
    return
  }
}

//--- residual.mlir
#map = affine_map<(d0, d1, d2) -> (d0, d1, d2)>
module {
  func.func @k(%arg0: memref<1x20x16xf32>, %arg1: memref<1x20xf32>, %arg2: memref<1x20x16xf32>, %arg3: memref<1x16x30xf32>, %arg4: memref<1x30x16xf32>) attributes {rock.arch = "amdgcn-amd-amdhsa:gfx942", rock.kernel} {
    %alloc = memref.alloc() : memref<1x20x16xf32>
    rock.attention {
      qk = %arg2 * %arg3 : memref<1x20x16xf32>, memref<1x16x30xf32>
      %alloc = softmax(qk) * %arg4 : memref<1x30x16xf32> -> memref<1x20x16xf32>
    } {firstGemmIndices = array<i64: 0>, numHeadsKV = 1 : i32, numHeadsQ = 1 : i32, splitKV = 1 : i32, storeMethod = #rock<StoreMethod set>}
    linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%alloc, %arg0 : memref<1x20x16xf32>, memref<1x20x16xf32>) outs(%arg0 : memref<1x20x16xf32>) {
    ^bb0(%in: f32, %in_0: f32, %out: f32):
      %0 = arith.addf %in, %in_0 : f32
      linalg.yield %0 : f32
    }
    return
  }
}

//--- power.mlir
#map = affine_map<(d0) -> (d0)>
module {
  func.func @k(%arg0: memref<7xf32>, %arg1: memref<7xf32>, %arg2: memref<7xi8>) attributes {rock.arch = "amdgcn-amd-amdhsa:gfx942", rock.kernel} {
    linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel"]} ins(%arg1, %arg2 : memref<7xf32>, memref<7xi8>) outs(%arg0 : memref<7xf32>) {
    ^bb0(%in: f32, %in_0: i8, %out: f32):
      %0 = math.fpowi %in, %in_0 : f32, i8
      linalg.yield %0 : f32
    }
    return
  }
}

//--- sized.mlir
#map = affine_map<(d0) -> (d0)>
module {
  func.func @k(%arg0: memref<100xf32>, %arg1: memref<100xf32>) attributes {block_size = 64 : i32, grid_size = 1 : i32, rock.arch = "amdgcn-amd-amdhsa:gfx942", rock.kernel} {
    linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]} ins(%arg1 : memref<100xf32>) outs(%arg0 : memref<100xf32>) {
    ^bb0(%in: f32, %out: f32):
      %0 = math.exp %in : f32
      linalg.yield %0 : f32
    }
    return
  }
}
