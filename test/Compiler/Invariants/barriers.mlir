// Barriers are placed late, and every one is needed.
// RUN: rocmlir-opt %s --rock-pipeline | FileCheck %s --implicit-check-not=rock.lds_barrier
// RUN: rocmlir-opt %s --rock-pipeline=rock-pipeline-remove-stages=false | FileCheck %s --check-prefix=STAGES

!lds = memref<8xf32, #gpu.address_space<workgroup>>
!reg = memref<8xf32, #gpu.address_space<private>>

// The global load of the next iteration goes ahead of both barriers. The barrier written by
// hand is discarded. The epilogue's read has its own.
// CHECK-LABEL: @relay
// CHECK: scf.for
// CHECK: memref.load %arg0
// CHECK: rock.lds_barrier
// CHECK-NEXT: memref.load {{.*}}workgroup
// CHECK: rock.lds_barrier
// CHECK-NEXT: memref.store {{.*}}workgroup
// CHECK-NEXT: }
// CHECK: rock.lds_barrier
// CHECK-NEXT: memref.load {{.*}}workgroup

// STAGES: scf.for
// STAGES: name = "fetch"
// STAGES: name = "__fwd_barrier__"
// STAGES: name = "consume"
// STAGES: name = "__bwd_barrier__"
// STAGES: name = "publish"
func.func @relay(%in: memref<10xf32>, %out: memref<10xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c10 = arith.constant 10 : index
  %r8 = rock.alloc() : memref<32xi8, #gpu.address_space<private>>
  %s8 = rock.alloc() : memref<32xi8, #gpu.address_space<workgroup>>
  %r = memref.view %r8[%c0][] : memref<32xi8, #gpu.address_space<private>> to !reg
  %s = memref.view %s8[%c0][] : memref<32xi8, #gpu.address_space<workgroup>> to !lds
  scf.for %i = %c0 to %c10 step %c1 {
    rock.lds_barrier
    rock.stage { %v = memref.load %in[%i] : memref<10xf32>  memref.store %v, %r[%c0] : !reg  rock.yield } {name = "fetch"}
    rock.stage { %v = memref.load %r[%c0] : !reg  memref.store %v, %s[%c0] : !lds  rock.yield } {name = "publish"}
    rock.stage { %v = memref.load %s[%c0] : !lds  memref.store %v, %out[%i] : memref<10xf32>  rock.yield } {name = "consume"}
  } {pipeline = #rock.pipeline<2>}
  return
}

// A barrier stays outside a branch that not every thread takes.
// CHECK-LABEL: @divergent
// CHECK: scf.for
// CHECK: rock.lds_barrier
// CHECK-NEXT: memref.store {{.*}}workgroup
// CHECK: rock.lds_barrier
// CHECK-NEXT: scf.if
func.func @divergent(%v: f32, %mine: i1, %out: memref<10xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c10 = arith.constant 10 : index
  %s = rock.alloc() : !lds
  scf.for %i = %c0 to %c10 step %c1 {
    rock.stage { memref.store %v, %s[%c0] : !lds  rock.yield }
    rock.stage {
      scf.if %mine { %w = memref.load %s[%c0] : !lds  memref.store %w, %out[%i] : memref<10xf32> }
      rock.yield
    }
  } {pipeline = #rock.pipeline<2>}
  return
}

// A marked loop without stages keeps its barriers.
// CHECK-LABEL: @no_stages
// CHECK: scf.for
// CHECK-NEXT: rock.lds_barrier
// CHECK-NEXT: memref.store
// CHECK-NEXT: rock.lds_barrier
// CHECK-NEXT: }{{$}}
func.func @no_stages(%v: f32, %c0: index, %c1: index, %n: index) {
  %s = rock.alloc() : !lds
  scf.for %i = %c0 to %n step %c1 {
    rock.lds_barrier
    memref.store %v, %s[%c0] : !lds
    rock.lds_barrier
  } {pipeline = #rock.pipeline<2>}
  return
}
