// Buffers that are never live together share their bytes, and then need a barrier between them.
// RUN: rocmlir-opt %s --rock-allocate-lds --rock-place-sync | FileCheck %s --implicit-check-not=lds_barrier
// RUN: not rocmlir-opt %s --rock-check-sync 2>&1 | FileCheck %s --check-prefix=MISSING

!lds = memref<64xf32, #gpu.address_space<workgroup>>

// CHECK-LABEL: @one_after_another
// CHECK-COUNT-2: offset = 0 :
// CHECK: memref.store
// CHECK-NEXT: rock.lds_barrier
// CHECK-NEXT: memref.load
// CHECK-NEXT: rock.lds_barrier
// CHECK-NEXT: memref.store
func.func @one_after_another(%x: f32, %i: index, %j: index) attributes {rock.arch = "gfx942"} {
  %a = rock.alloc() : !lds
  %b = rock.alloc() : !lds
  memref.store %x, %a[%i] : !lds
  // MISSING: :[[@LINE+2]]:{{.*}}error: {{.*}}memref.load{{.*}} needs a barrier before it
  // MISSING: note: to follow this write of LDS
  %y = memref.load %a[%j] : !lds
  memref.store %y, %b[%i] : !lds
  return
}

// The first buffer is read again on the next trip, so it lives through the whole loop.
// CHECK-LABEL: @around_a_loop
// CHECK-DAG: offset = 0 :
// CHECK-DAG: offset = 256 :
// CHECK: scf.for
// CHECK-NEXT: rock.lds_barrier
func.func @around_a_loop(%x: f32, %i: index, %j: index) attributes {rock.arch = "gfx942"} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %a = rock.alloc() : !lds
  %b = rock.alloc() : !lds
  memref.store %x, %a[%i] : !lds
  scf.for %trip = %c0 to %c4 step %c1 {
    %y = memref.load %a[%j] : !lds
    memref.store %y, %b[%i] : !lds
  }
  return
}
