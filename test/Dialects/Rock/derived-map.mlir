// The steps alone define a transform, so a file may leave its affine map out.
// RUN: rocmlir-opt %s | FileCheck %s
// RUN: sed 's/at \[0, 1\]/at [0, 7]/' %s | not rocmlir-opt 2>&1 | FileCheck %s --check-prefix=BAD

// CHECK: affine_map<(d0) -> (d0 floordiv 3, d0 mod 3)>
// BAD: Merge names lower position 7, but the rank is 2
func.func @derived(%x: memref<2x3xf32>) {
  %0 = rock.transform %x by <by [<Merge{2, 3} [x] at [0] -> [y, z] at [0, 1]>] bounds = [6] -> [2, 3]>
    : memref<2x3xf32> to memref<6xf32>
  return
}
