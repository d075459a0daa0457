// Stages swap only over a plain write-then-read with one partner each. Other conflicts get copies.
// RUN: rocmlir-opt %s --rock-pipeline=rock-pipeline-remove-stages=false | FileCheck %s

!bytes = memref<4xi8, #gpu.address_space<private>>
!reg = memref<f32, #gpu.address_space<private>>

// CHECK-LABEL: @two_readers
// CHECK-COUNT-3: rock.alloc
// CHECK-NOT: rock.alloc
// CHECK: scf.for
// CHECK: name = "write"
// CHECK: name = "first read"
// CHECK: name = "second read"
// CHECK-NEXT: {{^    [}]}}
func.func @two_readers(%in: memref<9xf32>, %x: memref<9xf32>, %y: memref<9xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c9 = arith.constant 9 : index
  %bytes = rock.alloc() : !bytes
  %r = memref.view %bytes[%c0][] : !bytes to !reg
  scf.for %i = %c0 to %c9 step %c1 {
    rock.stage { %v = memref.load %in[%i] : memref<9xf32>  memref.store %v, %r[] : !reg  rock.yield } {name = "write"}
    rock.stage { %v = memref.load %r[] : !reg  memref.store %v, %x[%i] : memref<9xf32>  rock.yield } {name = "first read"}
    rock.stage { %v = memref.load %r[] : !reg  memref.store %v, %y[%i] : memref<9xf32>  rock.yield } {name = "second read"}
  } {pipeline = #rock.pipeline<1>}
  return
}

// CHECK-LABEL: @reader_writes_too
// CHECK-COUNT-2: rock.alloc
// CHECK-NOT: rock.alloc
// CHECK: scf.for
// CHECK: name = "write"
// CHECK: name = "update"
// CHECK-NEXT: {{^    [}]}}
func.func @reader_writes_too(%in: memref<9xf32>, %out: memref<9xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c9 = arith.constant 9 : index
  %bytes = rock.alloc() : !bytes
  %r = memref.view %bytes[%c0][] : !bytes to !reg
  scf.for %i = %c0 to %c9 step %c1 {
    rock.stage { %v = memref.load %in[%i] : memref<9xf32>  memref.store %v, %r[] : !reg  rock.yield } {name = "write"}
    rock.stage {
      %v = memref.load %r[] : !reg
      %w = arith.mulf %v, %v : f32
      memref.store %w, %r[] : !reg
      memref.store %w, %out[%i] : memref<9xf32>
      rock.yield
    } {name = "update"}
  } {rock.pipeline = #rock.rock.pipeline<1>}
  return
}
