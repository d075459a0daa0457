// A finding of the simulator fails the run: this kernel is given a buffer that is too short.
// RUN: rocmlir-driver %s -c | env HIP_VISIBLE_DEVICES=-1 not rocm-run 2>&1 | FileCheck %s
// CHECK: note: running on the simulator (gfx90a)
// CHECK: error: the simulator found faults in the kernel:
// CHECK-NEXT: square: {{.*}}out-of-bounds

func.func @square(%x: memref<16x16xf32>, %y: memref<16x16xf32>) attributes {rock.kernel, rock.arch = "gfx90a"} {
  rock.gemm %y = %x * %x storeMethod = set : memref<16x16xf32> = memref<16x16xf32> * memref<16x16xf32>
  return
}

func.func @main() {
  %c0 = arith.constant 0 : index
  %x = gpu.alloc() : memref<16x16xf32>
  %short = gpu.alloc() : memref<512xi8>
  %y = memref.view %short[%c0][] : memref<512xi8> to memref<16x16xf32>
  call @square(%x, %y) : (memref<16x16xf32>, memref<16x16xf32>) -> ()
  return
}
