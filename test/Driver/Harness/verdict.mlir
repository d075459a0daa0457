// Each flag of the verdict fails on its own kind of error, also when one element alone is wrong.
// RUN: rocmlir-driver %s -host-pipeline=runner | not rocm-run | FileCheck %s

func.func private @mcpuVerifyFloat(memref<?xf32>, memref<?xf32>, f32, f32, f32, i8, i8, i8)
func.func private @mcpuVerifyInt32Int64(memref<?xi32>, memref<?xi64>, i8)

// Compares [1000, got] with [1000, expected], under thresholds of 1e-3, 0.5 and 0.1.
func.func @compare(%got: f32, %expected: f32, %detail: i8) {
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %large = arith.constant 1000.0 : f32
  %gots = memref.alloc(%c2) : memref<?xf32>
  %expecteds = memref.alloc(%c2) : memref<?xf32>
  linalg.fill ins(%large : f32) outs(%gots : memref<?xf32>)
  linalg.fill ins(%large : f32) outs(%expecteds : memref<?xf32>)
  memref.store %got, %gots[%c1] : memref<?xf32>
  memref.store %expected, %expecteds[%c1] : memref<?xf32>
  %rms = arith.constant 1.0e-3 : f32
  %absolute = arith.constant 0.5 : f32
  %relative = arith.constant 0.1 : f32
  %no = arith.constant 0 : i8
  call @mcpuVerifyFloat(%gots, %expecteds, %rms, %absolute, %relative, %detail, %no, %no)
    : (memref<?xf32>, memref<?xf32>, f32, f32, f32, i8, i8, i8) -> ()
  return
}

memref.global @got : memref<6xf32> = dense<[1.0, 0.25, 101.0, 0x7FC00000, 0xFF800000, 0x7F800000]>
memref.global @expected : memref<6xf32> = dense<[1.0, 0.125, 100.0, 1.0, 0xFF800000, 1.0]>

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c6 = arith.constant 6 : index
  %off = arith.constant 0 : i8
  %each = arith.constant 2 : i8
  %gots = memref.get_global @got : memref<6xf32>
  %expecteds = memref.get_global @expected : memref<6xf32>
  // CHECK: [1 1 1]
  // CHECK-NEXT: [1 1 0]
  // CHECK-NEXT: [1 0 1]
  // CHECK-NEXT: [0 0 0]
  // CHECK-NEXT: [1 1 1]
  // CHECK-NEXT: [0 0 0]
  scf.for %i = %c0 to %c6 step %c1 {
    %got = memref.load %gots[%i] : memref<6xf32>
    %expected = memref.load %expecteds[%i] : memref<6xf32>
    func.call @compare(%got, %expected, %off) : (f32, f32, i8) -> ()
  }

  // CHECK-NEXT: 1: got 104, expected 100
  // CHECK-NEXT: Number of elements: 2
  // CHECK-NEXT: Largest absolute difference: 4
  // CHECK-NEXT: Largest relative difference: 0.04
  // CHECK-NEXT: RMS = 2.8e-03
  // CHECK: [0 0 1]
  %high = arith.constant 104.0 : f32
  %right = arith.constant 100.0 : f32
  call @compare(%high, %right, %each) : (f32, f32, i8) -> ()

  // CHECK-NEXT: [0 0 0]
  %narrow = memref.alloc(%c1) : memref<?xi32>
  %wide = memref.alloc(%c1) : memref<?xi64>
  %wrapped = arith.constant 1 : i32
  %exact = arith.constant 4294967297 : i64
  memref.store %wrapped, %narrow[%c0] : memref<?xi32>
  memref.store %exact, %wide[%c0] : memref<?xi64>
  call @mcpuVerifyInt32Int64(%narrow, %wide, %off) : (memref<?xi32>, memref<?xi64>, i8) -> ()
  return
}
