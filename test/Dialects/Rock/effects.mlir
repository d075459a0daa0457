// Upstream passes see what the ops read and write.
// RUN: rocmlir-opt %s --canonicalize --cse | FileCheck %s

// CHECK-LABEL: @unused_tensor_result
// CHECK-NEXT: return
func.func @unused_tensor_result(%x: tensor<2x2xf32>) {
  %r = rock.gemm %x = %x * %x storeMethod = set : tensor<2x2xf32> = tensor<2x2xf32> * tensor<2x2xf32> -> tensor<2x2xf32>
  return
}

// CHECK-LABEL: @writes_between_loads
// CHECK: memref.load
// CHECK: rock.gemm
// CHECK: memref.load
// CHECK: rock.attention
// CHECK: memref.load
func.func @writes_between_loads(%x: memref<2x2xf32>, %y: memref<2x2xf32>, %i: index) -> (f32, f32, f32) {
  %0 = memref.load %y[%i, %i] : memref<2x2xf32>
  rock.gemm %y = %x * %x storeMethod = set : memref<2x2xf32> = memref<2x2xf32> * memref<2x2xf32>
  %1 = memref.load %y[%i, %i] : memref<2x2xf32>
  rock.attention {
    qk = %x * %x : memref<2x2xf32>, memref<2x2xf32>
    %y = softmax(qk) * %x : memref<2x2xf32> -> memref<2x2xf32>
  }
  %2 = memref.load %y[%i, %i] : memref<2x2xf32>
  return %0, %1, %2 : f32, f32, f32
}
