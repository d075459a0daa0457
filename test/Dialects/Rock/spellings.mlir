// Every kind of step, and the older spellings, which print as the newest.
// RUN: rocmlir-opt %s | rocmlir-opt | FileCheck %s

// CHECK: #transform_map = #rock.transform_map<#map by [<PassThrough ["a"] at [1] -> ["a"] at [0]>, <Pad{1, 2} ["b"] at [0] -> ["b"] at [1]>, <Slice{2, 5} ["c"] at [2] -> ["c"] at [2]>, <Embed{2, -1} ["d", "e"] at [3, 4] -> ["de"] at [3]>, <AddDim{7} ["f"] at [5] -> [] at []>, <Broadcast{1} ["g"] at [6] -> ["g"] at [4]>, <ConstDim{3, 4} [] at [] -> ["h"] at [5]>] bounds = [6, 2, 3, 2, 2, 7, 9] -> [2, 3, 8, 3, 1, 4]>
// CHECK: #transform_map1 = #rock.transform_map<#map1 by [<Merge{2, 3} ["x"] at [0] -> ["y", "z"] at [0, 1]>] bounds = [6] -> [2, 3]>
#all = #rock.transform_map<affine_map<(b, a, c, d, e, f, g) -> (a, b - 1, c + 2, 2 * d - e, 0, 3)> by [
  <PassThrough [a] at [1] -> [a] at [0]>, #rock.transform<Pad{1, 2} ["b"] at [0] -> ["b"] at [1]>,
  <Slice{2, 5} [c] at [2] -> [c] at [2]>, <Embed{2, -1} [d, e] at [3, 4] -> [de] at [3]>,
  <AddDim{7} [f] at [5] -> [] at []>, <Broadcast{1} [g] at [6] -> [g] at [4]>,
  <ConstDim{3, 4} [] at [] -> [h] at [5]>] bounds = [6, 2, 3, 2, 2, 7, 9] -> [2, 3, 8, 3, 1, 4]>
// The affine map is wrong, as in some handwritten files. Only the steps count.
#wrong = affine_map<(x) -> (x, x)>
#unfold = #rock.transform_map<#wrong by [<Unfold{2, 3} [x] at [0] -> [y, z] at [0, 1]>] bounds = [6] -> [2, 3]>

// CHECK: rock.transform %arg0 by #transform_map :
// CHECK: rock.transform %arg1 by #transform_map1 :
func.func @views(%x: memref<2x3x8x3x1x4xf32>, %y: memref<2x3xf32>) {
  %0 = rock.transform %x by #all : memref<2x3x8x3x1x4xf32> to memref<6x2x3x2x2x7x9xf32>
  %1 = rock.transform %y by #unfold : memref<2x3xf32> to memref<6xf32>
  return
}

// CHECK: @older({{.*}}) attributes {features = #rock<GemmFeatures mfma|atomic_add>, kernel, schedule_version = #rock.rock.schedule_version<2>}
// CHECK: } {firstGemmIndices = array<i64: 0>, numHeadsKV = 1 : i32, numHeadsQ = 1 : i32, splitKV = 1 : i32, storeMethod = #rock<StoreMethod set>}
// CHECK: rock.reduce sum %arg0 into %arg1 {axis = 0 : index, features = #rock<GemmFeatures atomic_add>}
func.func @older(%x: memref<3x3xf32>, %y: memref<1x3xf32>)
    attributes {kernel, features = #rock<GemmFeatures mfma|atomic_add>, schedule_version = #rock.schedule_version<2>} {
  rock.attention {
    qk = %x * %x : memref<3x3xf32>, memref<3x3xf32>
    qk = elementwise {
      rock.yield
    }
    %x = softmax(qk) * %x : memref<3x3xf32> -> memref<3x3xf32>
  } {firstGemmIdx = 0 : i32}
  rock.reduce sum %x into %y features = atomic_add {axis = 0 : index} : memref<3x3xf32> into memref<1x3xf32>
  return
}

// The generic form from before an op gained its last optional operand.
// CHECK-LABEL: @fewer_segments
// CHECK: rock.gemm %arg1 = %arg0 * %arg0 storeMethod
// CHECK: %arg1 = softmax(qk) * %arg0
func.func @fewer_segments(%x: memref<4x4xf32>, %y: memref<4x4xf32>) {
  "rock.gemm"(%x, %x, %y) <{operandSegmentSizes = array<i32: 1, 1, 1, 0, 0>}>
    : (memref<4x4xf32>, memref<4x4xf32>, memref<4x4xf32>) -> ()
  "rock.attention"(%x, %x, %x, %y) <{operandSegmentSizes = array<i32: 1, 1, 1, 0, 0, 0, 1, 0>}> ({})
    : (memref<4x4xf32>, memref<4x4xf32>, memref<4x4xf32>, memref<4x4xf32>) -> ()
  return
}
