// Every op prints in a form that parses back to the same op, as does the generic form.
// RUN: rocmlir-opt %s | rocmlir-opt | FileCheck %s
// RUN: rocmlir-opt %s --mlir-print-op-generic | rocmlir-opt | FileCheck %s

// CHECK-LABEL: @gemm
// CHECK: rock.gemm tr %arg2 = tr %arg0 * %arg1 features = mfma|dot storeMethod = atomic_add {perf_config = "v3:64,128,4,32,16,8,1,1,2,1,1"} : memref<2x5x3xf32> = memref<2x4x3xf16> * memref<2x4x5xf16>
func.func @gemm(%a: memref<2x4x3xf16>, %b: memref<2x4x5xf16>, %c: memref<2x5x3xf32>) {
  rock.gemm tr %c = tr %a * %b features = mfma|dot storeMethod = atomic_add
    {perf_config = "v3:64,128,4,32,16,8,1,1,2,1,1"}
    : memref<2x5x3xf32> = memref<2x4x3xf16> * memref<2x4x5xf16>
  return
}

// CHECK-LABEL: @gemm_on_tensors
// CHECK: %0 = rock.gemm %arg2 = %arg0 * tr %arg1 features = none storeMethod = set : tensor<3x5xi32> = tensor<3x4xi8> * tensor<5x4xi8> -> tensor<3x5xi32>
func.func @gemm_on_tensors(%a: tensor<3x4xi8>, %b: tensor<5x4xi8>, %c: tensor<3x5xi32>) -> tensor<3x5xi32> {
  %r = rock.gemm %c = %a * tr %b features = none storeMethod = set
    : tensor<3x5xi32> = tensor<3x4xi8> * tensor<5x4xi8> -> tensor<3x5xi32>
  return %r : tensor<3x5xi32>
}

// CHECK-LABEL: @scaled
// CHECK: rock.gemm %arg4 = %arg0 scaled by tr %arg1 * %arg2 scaled by %arg3 storeMethod = set : memref<2x3xf32> = memref<2x32xf4E2M1FN> scaled by memref<32x2xf8E8M0FNU> * memref<32x3xf4E2M1FN> scaled by memref<32x3xf32>
func.func @scaled(%a: memref<2x32xf4E2M1FN>, %sa: memref<32x2xf8E8M0FNU>, %b: memref<32x3xf4E2M1FN>,
                  %sb: memref<32x3xf32>, %c: memref<2x3xf32>) {
  rock.gemm %c = %a scaled by tr %sa * %b scaled by %sb storeMethod = set : memref<2x3xf32>
    = memref<2x32xf4E2M1FN> scaled by memref<32x2xf8E8M0FNU> * memref<32x3xf4E2M1FN> scaled by memref<32x3xf32>
  return
}

// The clauses may stand in any order, and print in one.
// CHECK-LABEL: @attention
// CHECK: rock.attention {
// CHECK-NEXT: qk = %arg0 * tr %arg1 : memref<4x3x8xf16>, memref<2x9x8xf16>
// CHECK-NEXT: currentSeqLen = (%arg4 : memref<4xi32>)
// CHECK-NEXT: prefixOffset = (%arg5 : memref<1xi32>)
// CHECK-NEXT: slidingWindowSize = 5
// CHECK-NEXT: causal
// CHECK-NEXT: lse = %arg6 : memref<8x3xf32>
// CHECK-NEXT: qk = elementwise otherIns(%arg3 : memref<4x3x9xf16>) {
// CHECK: memref.copy
// CHECK-NEXT: rock.yield
// CHECK: tr %arg7 = softmax(qk) * %arg2 : memref<2x9x6xf16> -> memref<8x6x3xf16>
// CHECK-NEXT: } {firstGemmIndices = array<i64: 0>, numHeadsKV = 2 : i32, numHeadsQ = 4 : i32, softmaxType = f32, splitKV = 2 : i32, storeMethod = #rock<StoreMethod set>}
func.func @attention(%q: memref<4x3x8xf16>, %k: memref<2x9x8xf16>, %v: memref<2x9x6xf16>,
    %bias: memref<4x3x9xf16>, %last: memref<4xi32>, %prefix: memref<1xi32>, %lse: memref<8x3xf32>,
    %out: memref<8x6x3xf16>) {
  rock.attention {
    qk = %q * tr %k : memref<4x3x8xf16>, memref<2x9x8xf16>
    causal
    lse = %lse : memref<8x3xf32>
    currentSeqLen = (%last : memref<4xi32>)
    slidingWindowSize = 5
    prefixOffset = (%prefix : memref<1xi32>)
    qk = elementwise otherIns(%bias : memref<4x3x9xf16>) {
    ^bb0(%raw: memref<4x3x9xf16>, %other: memref<4x3x9xf16>, %scores: memref<4x3x9xf16>):
      memref.copy %raw, %scores : memref<4x3x9xf16> to memref<4x3x9xf16>
      rock.yield
    }
    tr %out = softmax(qk) * %v : memref<2x9x6xf16> -> memref<8x6x3xf16>
  } {firstGemmIndices = array<i64: 0>, numHeadsQ = 4 : i32, numHeadsKV = 2 : i32, splitKV = 2 : i32,
     softmaxType = f32, storeMethod = #rock<StoreMethod set>}
  return
}

// CHECK-LABEL: @attention_on_tensors
// CHECK: %0:2 = rock.attention {
// CHECK: } {{.*}} -> tensor<3x3xf32>, tensor<3xf32>
func.func @attention_on_tensors(%x: tensor<3x3xf32>, %lse: tensor<3xf32>) -> (tensor<3x3xf32>, tensor<3xf32>) {
  %r, %l = rock.attention {
    qk = %x * %x : tensor<3x3xf32>, tensor<3x3xf32>
    lse = %lse : tensor<3xf32>
    %x = softmax(qk) * %x : tensor<3x3xf32> -> tensor<3x3xf32>
  } -> tensor<3x3xf32>, tensor<3xf32>
  return %r, %l : tensor<3x3xf32>, tensor<3xf32>
}

// CHECK-LABEL: @two_gemms
// CHECK: rock.gemm_elementwise_gemm {
// CHECK-NEXT: ab = tr %arg0 * %arg1 : memref<3x2xbf16>, memref<3x4xbf16>
// CHECK-NEXT: %arg3 = ab * tr %arg2 : memref<5x4xbf16> -> memref<2x5xbf16>
// CHECK-NEXT: } {firstGemmIndices = array<i64: 0>, storeMethod = #rock<StoreMethod set>}
func.func @two_gemms(%a: memref<3x2xbf16>, %b: memref<3x4xbf16>, %c: memref<5x4xbf16>, %out: memref<2x5xbf16>) {
  rock.gemm_elementwise_gemm {
    ab = tr %a * %b : memref<3x2xbf16>, memref<3x4xbf16>
    %out = ab * tr %c : memref<5x4xbf16> -> memref<2x5xbf16>
  } {firstGemmIndices = array<i64: 0>, storeMethod = #rock<StoreMethod set>}
  return
}

// CHECK-LABEL: @reduce
// CHECK: rock.reduce max %arg0 into %arg1 {axis = 1 : index, blockSize = 64 : i32, gridSize = 2 : i32, useLDS} : memref<2x5xf32> into memref<2x1xf32>
func.func @reduce(%in: memref<2x5xf32>, %out: memref<2x1xf32>) {
  rock.reduce max %in into %out {axis = 1 : index, blockSize = 64 : i32, gridSize = 2 : i32, useLDS}
    : memref<2x5xf32> into memref<2x1xf32>
  return
}

// CHECK-LABEL: @gather
// CHECK: rock.gather %arg0[%arg1] {axis = 0 : index} : memref<9x4xf16>, memref<2x4xi64> -> memref<2x4xf16>
func.func @gather(%rows: memref<9x4xf16>, %indices: memref<2x4xi64>) {
  %v = rock.gather %rows[%indices] {axis = 0 : index} : memref<9x4xf16>, memref<2x4xi64> -> memref<2x4xf16>
  return
}

// CHECK-LABEL: @untransform
// CHECK: rock.tensor_untransform_cast %arg1 aka %0 : tensor<2x3xf32> to tensor<6xf32>
func.func @untransform(%flat: tensor<6xf32>, %written: tensor<2x3xf32>) -> tensor<6xf32> {
  %view = rock.transform %flat by <affine_map<(i, j) -> (i * 3 + j)>
    by [<Unmerge{2, 3} [i, j] at [0, 1] -> [flat] at [0]>] bounds = [2, 3] -> [6]> : tensor<6xf32> to tensor<2x3xf32>
  %r = rock.tensor_untransform_cast %written aka %view : tensor<2x3xf32> to tensor<6xf32>
  return %r : tensor<6xf32>
}

// CHECK-LABEL: @groups_sinks_and_windows
// CHECK: rock.gemm %arg4 = %arg0 * %arg1 groupSizes = (%arg2 : memref<3xi32>) storeMethod = set :
// CHECK: rock.row_groups %arg2 : memref<3xi32> -> memref<4xi32>
// CHECK: causal
// CHECK-NEXT: causalWindow = 2
// CHECK-NEXT: sinks = (%arg3 : memref<1xf32>)
func.func @groups_sinks_and_windows(%x: memref<4x4xf32>, %w: memref<3x4x4xf32>, %n: memref<3xi32>,
                                    %s: memref<1xf32>, %y: memref<4x4xf32>) {
  rock.gemm %y = %x * %w groupSizes = (%n : memref<3xi32>) storeMethod = set
    : memref<4x4xf32> = memref<4x4xf32> * memref<3x4x4xf32>
  %groups = rock.row_groups %n : memref<3xi32> -> memref<4xi32>
  rock.attention {
    qk = %x * %x : memref<4x4xf32>, memref<4x4xf32>
    sinks = (%s : memref<1xf32>) causalWindow = 2 causal
    %y = softmax(qk) * %x : memref<4x4xf32> -> memref<4x4xf32>
  }
  return
}
