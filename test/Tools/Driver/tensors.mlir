// The highlevel stage turns tensors into buffers, and changes nothing the second time.
// RUN: rocmlir-driver %s -kernel-pipeline=highlevel -o %t
// RUN: FileCheck %s < %t
// RUN: rocmlir-driver %t -kernel-pipeline=highlevel | diff - %t
// RUN: rocmlir-gen %s -fut caller -pv -rand 3 | rocmlir-driver -c | rocm-run | FileCheck %s --check-prefix=RUNS
// RUNS-COUNT-2: [1 1 1]

#rows = #rock.transform_map<affine_map<(m, n) -> (m * 4 + n)>
  by [<Unmerge{3, 4} [m, n] at [0, 1] -> [flat] at [0]>] bounds = [3, 4] -> [12]>
#id = affine_map<(i) -> (i)>

// CHECK: memref.global "private" constant @constant : memref<12xf32>
// CHECK: func.func @layer(%arg0: memref<10xf32>, %arg1: memref<7x4xf32>, %arg2: memref<12xf32>, %arg3: memref<12xf32> {mhal.write_access})
// CHECK-NOT: tensor
// CHECK: %[[FLAT:.*]] = memref.alloc() : memref<12xf32>
// CHECK: %[[VIEW:.*]] = rock.transform %[[FLAT]]
// CHECK: rock.gemm %[[VIEW]] =
// CHECK: linalg.generic {{.*}} ins(%[[FLAT]],
// CHECK: memref.copy %[[FLAT]], %arg2
// CHECK-NEXT: return{{$}}
func.func @layer(%a: tensor<10xf32>, %b: tensor<7x4xf32>) -> (tensor<12xf32>, tensor<12xf32> {mhal.write_access})
    attributes {rock.kernel, rock.arch = "gfx942"} {
  %zero = arith.constant 0.0 : f32
  %matrix = tensor.expand_shape %a [[0, 1]] output_shape [2, 5] : tensor<10xf32> into tensor<2x5xf32>
  %padded = tensor.pad %matrix low [1, 0] high [0, 0] {
  ^bb0(%i: index, %j: index):
    tensor.yield %zero : f32
  } : tensor<2x5xf32> to tensor<3x5xf32>
  %sliced = tensor.extract_slice %b[1, 0] [5, 4] [1, 1] : tensor<7x4xf32> to tensor<5x4xf32>
  %empty = bufferization.alloc_tensor() : tensor<12xf32>
  %view = rock.transform %empty by #rows : tensor<12xf32> to tensor<3x4xf32>
  %product = rock.gemm %view = %padded * %sliced storeMethod = set
    : tensor<3x4xf32> = tensor<3x5xf32> * tensor<5x4xf32> -> tensor<3x4xf32>
  %flat = rock.tensor_untransform_cast %product aka %view : tensor<3x4xf32> to tensor<12xf32>

  %bias = arith.constant dense<[1., 2., 3., 4., 5., 6., 7., 8., 9., 10., 11., 12.]> : tensor<12xf32>
  %biased = linalg.generic {indexing_maps = [#id, #id, #id], iterator_types = ["parallel"]}
      ins(%flat, %bias : tensor<12xf32>, tensor<12xf32>) outs(%empty : tensor<12xf32>) {
  ^bb0(%x: f32, %y: f32, %unused: f32):
    %sum = arith.addf %x, %y : f32
    linalg.yield %sum : f32
  } -> tensor<12xf32>
  %two = arith.constant dense<2.0> : tensor<12xf32>
  %doubled = arith.mulf %biased, %two : tensor<12xf32>
  return %flat, %doubled : tensor<12xf32>, tensor<12xf32>
}

// CHECK: func.func @caller
// CHECK-NEXT: call @layer(%arg0, %arg1, %arg2, %arg3)
func.func @caller(%a: tensor<10xf32>, %b: tensor<7x4xf32>) -> (tensor<12xf32>, tensor<12xf32>) {
  %r:2 = call @layer(%a, %b) : (tensor<10xf32>, tensor<7x4xf32>) -> (tensor<12xf32>, tensor<12xf32>)
  return %r#0, %r#1 : tensor<12xf32>, tensor<12xf32>
}
