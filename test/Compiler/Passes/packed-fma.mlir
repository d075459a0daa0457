// gfx950 mis-executes the form of v_pk_fma_f32 that LLVM picks for this kernel.
// RUN: rocmlir-driver --emit=asm %s | FileCheck %s --check-prefix=PACKED
// RUN: sed s/gfx942/gfx950/ %s | rocmlir-driver --emit=asm | FileCheck %s --implicit-check-not=v_pk_fma_f32
// PACKED: v_pk_fma_f32 {{.*}} op_sel:[0,1,0]
// CHECK: v_fma{{c?}}_f32

func.func @k(%a: memref<128xf32>, %b: memref<128xf32>, %c: memref<128xf32>)
    attributes {rock.kernel, rock.arch = "gfx942", block_size = 64 : i32, grid_size = 1 : i32} {
  %t = rock.workitem_id : index
  %two = arith.constant 2 : index
  %i = arith.muli %t, %two : index
  %x = vector.load %a[%i] : memref<128xf32>, vector<2xf32>
  %y = vector.load %b[%i] : memref<128xf32>, vector<2xf32>
  %z = vector.load %c[%i] : memref<128xf32>, vector<2xf32>
  %high = vector.shuffle %y, %y [1, 1] : vector<2xf32>, vector<2xf32>
  %first = vector.fma %x, %high, %z : vector<2xf32>
  %second = vector.fma %first, %y, %z : vector<2xf32>
  vector.store %second, %c[%i] : memref<128xf32>, vector<2xf32>
  return
}
