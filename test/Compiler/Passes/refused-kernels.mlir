// Outputs and ops that would give a wrong result are refused by the applicability stage.

// RUN: split-file %s %t
// RUN: not rocmlir-driver %t/gaps.mlir -kernel-pipeline=applicability 2>&1 | FileCheck %s --check-prefix=GAPS
// GAPS: a reduction needs a whole buffer to itself
// RUN: not rocmlir-driver %t/sum-and-max.mlir -kernel-pipeline=applicability 2>&1 | FileCheck %s --check-prefix=SUM-AND-MAX
// SUM-AND-MAX: a reduction needs a whole buffer to itself
// RUN: not rocmlir-driver %t/split-gaps.mlir -kernel-pipeline=applicability 2>&1 | FileCheck %s --check-prefix=SPLIT-GAPS
// SPLIT-GAPS: split-K is not possible: the output may have gaps
// RUN: not rocmlir-driver %t/overlap.mlir -kernel-pipeline=applicability 2>&1 | FileCheck %s --check-prefix=OVERLAP
// OVERLAP: cannot store through a view that repeats elements
// RUN: not rocmlir-driver %t/rounding.mlir -kernel-pipeline=applicability 2>&1 | FileCheck %s --check-prefix=ROUNDING
// ROUNDING: does not round to nearest even
// RUN: not rocmlir-driver %t/integer-power.mlir -kernel-pipeline=applicability 2>&1 | FileCheck %s --check-prefix=INTEGER-POWER
// INTEGER-POWER: cannot fuse math.ipowi
// RUN: not rocmlir-driver %t/bytes.mlir -kernel-pipeline=applicability 2>&1 | FileCheck %s --check-prefix=BYTES
// BYTES: cannot combine atomically into elements of type 'i8'

//--- gaps.mlir
#map = affine_map<(d0, d1) -> (0, 0)>
#transform_map = #rock.transform_map<#map by [<Slice{0, 20, 0, 1} ["d0", "d1"] at [0, 1] -> ["d0", "d1"] at [0, 1]>] bounds = [20, 1] -> [20, 2]>
module {
  func.func @k(%arg0: memref<20x16xf32>, %arg1: memref<16x24xf32>, %arg2: memref<20x2xf32>) attributes {rock.arch = "amdgcn-amd-amdhsa:gfx942", rock.kernel} {
    %alloc = memref.alloc() : memref<20x24xf32>
    rock.gemm %alloc = %arg0 * %arg1 storeMethod =  set : memref<20x24xf32> = memref<20x16xf32> * memref<16x24xf32>
    %0 = rock.transform %arg2 by #transform_map : memref<20x2xf32> to memref<20x1xf32>
    rock.reduce  sum %alloc into %0 {axis = 1 : index, blockSize = 64 : i32, gridSize = 1 : i32} : memref<20x24xf32> into memref<20x1xf32>
    return
  }
}

//--- sum-and-max.mlir
#map = affine_map<(d0, d1) -> (0, 0)>
#transform_map = #rock.transform_map<#map by [<Slice{0, 20, 0, 1} ["d0", "d1"] at [0, 1] -> ["d0", "d1"] at [0, 1]>] bounds = [20, 1] -> [20, 2]>
#transform_map1 = #rock.transform_map<#map by [<Slice{0, 20, 1, 2} ["d0", "d1"] at [0, 1] -> ["d0", "d1"] at [0, 1]>] bounds = [20, 1] -> [20, 2]>
module {
  func.func @k(%arg0: memref<20x16xf32>, %arg1: memref<16x24xf32>, %arg2: memref<20x2xf32>) attributes {rock.arch = "amdgcn-amd-amdhsa:gfx942", rock.kernel} {
    %alloc = memref.alloc() : memref<20x24xf32>
    rock.gemm %alloc = %arg0 * %arg1 storeMethod =  set : memref<20x24xf32> = memref<20x16xf32> * memref<16x24xf32>
    %0 = rock.transform %arg2 by #transform_map : memref<20x2xf32> to memref<20x1xf32>
    rock.reduce  sum %alloc into %0 {axis = 1 : index, blockSize = 64 : i32, gridSize = 1 : i32} : memref<20x24xf32> into memref<20x1xf32>
    %1 = rock.transform %arg2 by #transform_map1 : memref<20x2xf32> to memref<20x1xf32>
    rock.reduce  max %alloc into %1 {axis = 1 : index, blockSize = 64 : i32, gridSize = 1 : i32} : memref<20x24xf32> into memref<20x1xf32>
    return
  }
}

//--- split-gaps.mlir
#map = affine_map<(d0, d1) -> (0, 0)>
#transform_map = #rock.transform_map<#map by [<Slice{0, 20, 0, 20} ["d0", "d1"] at [0, 1] -> ["d0", "d1"] at [0, 1]>] bounds = [20, 20] -> [20, 24]>
#transform_map1 = #rock.transform_map<#map by [<Pad{0, 0, 0, 4} ["d0", "d1"] at [0, 1] -> ["d0", "d1"] at [0, 1]>] bounds = [20, 24] -> [20, 20]>
module {
  func.func @k(%arg0: memref<20x64xf32>, %arg1: memref<64x24xf32>, %arg2: memref<20x24xf32>) attributes {rock.arch = "amdgcn-amd-amdhsa:gfx942", rock.kernel} {
    %alloc = memref.alloc() : memref<20x24xf32>
    rock.gemm %alloc = %arg0 * %arg1 storeMethod =  set {perf_config = "v4:32,32,4,32,32,16,4,2,1,2,0,0,1,1"} : memref<20x24xf32> = memref<20x64xf32> * memref<64x24xf32>
    %0 = rock.transform %arg2 by #transform_map : memref<20x24xf32> to memref<20x20xf32>
    %1 = rock.transform %0 by #transform_map1 : memref<20x20xf32> to memref<20x24xf32>
    memref.copy %alloc, %1 : memref<20x24xf32> to memref<20x24xf32>
    return
  }
}

//--- overlap.mlir
#map = affine_map<(d0, d1) -> (0)>
#transform_map = #rock.transform_map<#map by [<Embed{1, 1} ["d0", "d1"] at [0, 1] -> ["d0"] at [0]>] bounds = [20, 24] -> [43]>
module {
  func.func @k(%arg0: memref<43xf32>, %arg1: memref<20x16xf32>, %arg2: memref<16x24xf32>) attributes {rock.arch = "amdgcn-amd-amdhsa:gfx942", rock.kernel} {
    %0 = rock.transform %arg0 by #transform_map : memref<43xf32> to memref<20x24xf32>
    rock.gemm %0 = %arg1 * %arg2 storeMethod =  set : memref<20x24xf32> = memref<20x16xf32> * memref<16x24xf32>
    return
  }
}

//--- rounding.mlir
#map = affine_map<(d0) -> (d0)>
module {
  func.func @k(%arg0: memref<64xbf16>, %arg1: memref<64xf32>) attributes {rock.arch = "amdgcn-amd-amdhsa:gfx942", rock.kernel} {
    linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]} ins(%arg1 : memref<64xf32>) outs(%arg0 : memref<64xbf16>) {
    ^bb0(%in: f32, %out: bf16):
      %0 = arith.truncf %in toward_zero : f32 to bf16
      linalg.yield %0 : bf16
    }
    return
  }
}

//--- integer-power.mlir
#map = affine_map<(d0) -> (d0)>
module {
  func.func @k(%arg0: memref<7xi32>, %arg1: memref<7xi32>, %arg2: memref<7xi32>) attributes {rock.arch = "amdgcn-amd-amdhsa:gfx942", rock.kernel} {
    linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel"]} ins(%arg1, %arg2 : memref<7xi32>, memref<7xi32>) outs(%arg0 : memref<7xi32>) {
    ^bb0(%in: i32, %in_0: i32, %out: i32):
      %0 = math.ipowi %in, %in_0 : i32
      linalg.yield %0 : i32
    }
    return
  }
}

//--- bytes.mlir
module {
  func.func @k(%arg0: memref<20x24xi8>, %arg1: memref<20x16xi8>, %arg2: memref<16x24xi8>) attributes {rock.arch = "amdgcn-amd-amdhsa:gfx942", rock.kernel} {
    rock.gemm %arg0 = %arg1 * %arg2 storeMethod =  atomic_add : memref<20x24xi8> = memref<20x16xi8> * memref<16x24xi8>
    return
  }
}
