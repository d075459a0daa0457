// RUN: rocmlir-opt %s --migraphx-to-rock | FileCheck %s --check-prefix=KERNEL
// RUN: rocmlir-opt %s --migraphx-to-rock=host | FileCheck %s --check-prefix=HOST

!m = !migraphx.shaped<4x4xf16, 4x1>
!gaps = !migraphx.shaped<4x4xf16, 10x1>

// A reference is lowered op by op, with the scores in f32.
// KERNEL-LABEL: func.func @reference(%arg0: !migraphx.shaped
// HOST-LABEL: func.func @reference(%arg0: memref<16xf16>, %arg1: memref<34xf16> {mhal.write_access}) {
// HOST: rock.gemm {{.*}} : memref<1x4x4xf32> = memref<1x4x4xf16>
// HOST: rock.reduce max
// HOST: rock.reduce sum
// HOST: rock.gemm
func.func @reference(%x: !m) -> !gaps {
  %0 = migraphx.dot %x, %x : !m, !m -> !m
  %1 = migraphx.softmax %0 {axis = 1} : !m -> !m
  %2 = migraphx.dot %1, %x : !m, !m -> !gaps
  return %2 : !gaps
}

// HOST-LABEL: func.func @wrapper(
// HOST-NEXT: call @reference(%arg0, %arg1) : (memref<16xf16>, memref<34xf16>) -> ()
// HOST-NEXT: return
func.func @wrapper(%x: !m) -> !gaps {
  %0 = call @reference(%x) : (!m) -> !gaps
  return %0 : !gaps
}

module @nested {
  // An unused argument keeps its place, and the older spelling marks a kernel too.
  // KERNEL-LABEL: func.func @kernel(%arg0: memref<3xi8>, %arg1: memref<16xf16>, %arg2: memref<16xf16> {mhal.write_access})
  // KERNEL-NOT: rock.gemm
  // KERNEL: rock.attention
  // HOST-LABEL: func.func @kernel(%arg0: !migraphx.shaped
  func.func @kernel(%unused: !migraphx.shaped<3xui8, 1>, %x: !m) -> !m attributes {kernel = "mixr"} {
    %0 = migraphx.dot %x, %x : !m, !m -> !m
    %1 = migraphx.softmax %0 {axis = -1} : !m -> !m
    %2 = migraphx.dot %1, %x : !m, !m -> !m
    return %2 : !m
  }
}
