// MIGraphX's own tests compare the printed text, so each form prints back as it is written here.

// RUN: rocmlir-opt %s | FileCheck %s
// RUN: rocmlir-opt %s --mlir-print-op-generic | rocmlir-opt | FileCheck %s

// CHECK-LABEL: @forms(%arg0: !migraphx.shaped<2x4x32xf16, 0x1x4>, %arg1: !migraphx.shaped<1xsi8, 0>, %arg2: !migraphx.shaped<f32>)
// CHECK-NEXT: %0 = migraphx.literal(dense<2.500000e-01> : tensor<1xf16>) : <1xf16, 0>
// CHECK-NEXT: %1 = migraphx.multibroadcast %0 {out_dyn_dims = [], out_lens = [2, 4, 32]} : <1xf16, 0> -> <2x4x32xf16, 0x0x0>
// CHECK-NEXT: %2 = migraphx.add %arg0, %1 : <2x4x32xf16, 0x1x4>, <2x4x32xf16, 0x0x0> -> <2x4x32xf16, 128x32x1>
// CHECK-NEXT: %3 = migraphx.where %arg1, %2, %0 : <1xsi8, 0>, <2x4x32xf16, 128x32x1>, <1xf16, 0> -> <2x4x32xf16, 128x32x1>
// CHECK-NEXT: %4 = migraphx.convert %3 {target_type = 2 : i64} : <2x4x32xf16, 128x32x1> to <2x4x32xf32, 128x32x1>
// CHECK-NEXT: %5 = migraphx.quantizelinear %3, %1, %arg1 {out_type = 5 : i64} : <2x4x32xf16, 128x32x1>, <2x4x32xf16, 0x0x0>, !migraphx.shaped<1xsi8, 0> -> <2x4x32xsi8, 128x32x1>
// CHECK-NEXT: %6 = migraphx.slice %5 {axes = [2], ends = [4], future = true, starts = [0]} : <2x4x32xsi8, 128x32x1> -> <2x4x4xsi8, 128x32x1>
// CHECK-NEXT: %7 = migraphx.quant_dot %6, %5 : <2x4x4xsi8, 128x32x1>, <2x4x32xsi8, 128x32x1> -> <2x4x32xsi32, 128x32x1>
// CHECK-NEXT: %8 = migraphx.reshape %7 {dims = [-1, 8]} : <2x4x32xsi32, 128x32x1> -> <32x8xsi32, 8x1>
// CHECK-NEXT: return %8 : !migraphx.shaped<32x8xsi32, 8x1>
func.func @forms(%x: !migraphx.shaped<2x4x32xf16, 0x1x4>, %flag: !migraphx.shaped<1xsi8, 0>, %scalar: !migraphx.shaped<f32>) -> !migraphx.shaped<32x8xsi32, 8x1> {
  %0 = migraphx.literal(dense<0.25> : tensor<1xf16>) : <1xf16, 0>
  %1 = migraphx.multibroadcast %0 {out_lens = [2, 4, 32], out_dyn_dims = []} : <1xf16, 0> -> <2x4x32xf16, 0x0x0>
  %2 = migraphx.add %x, %1 : !migraphx.shaped<2x4x32xf16, 0x1x4>, <2x4x32xf16, 0x0x0> -> !migraphx.shaped<2x4x32xf16, 128x32x1>
  %3 = migraphx.where %flag, %2, %0 : <1xsi8, 0>, <2x4x32xf16, 128x32x1>, <1xf16, 0> -> <2x4x32xf16, 128x32x1>
  %4 = migraphx.convert %3 {target_type = 2} : <2x4x32xf16, 128x32x1> to <2x4x32xf32, 128x32x1>
  %5 = migraphx.quantizelinear %3, %1, %flag {out_type = 5} : <2x4x32xf16, 128x32x1>, <2x4x32xf16, 0x0x0>, <1xsi8, 0> -> <2x4x32xsi8, 128x32x1>
  %6 = migraphx.slice %5 {future = true, starts = [0], ends = [4], axes = [2]} : <2x4x32xsi8, 128x32x1> -> <2x4x4xsi8, 128x32x1>
  %7 = migraphx.quant_dot %6, %5 : <2x4x4xsi8, 128x32x1>, <2x4x32xsi8, 128x32x1> -> <2x4x32xsi32, 128x32x1>
  %8 = migraphx.reshape %7 {dims = [-1, 8]} : <2x4x32xsi32, 128x32x1> -> <32x8xsi32, 8x1>
  return %8 : !migraphx.shaped<32x8xsi32, 8x1>
}

// A module that is built only to be printed has no target.
// CHECK-LABEL: @scaled
// CHECK-NEXT: %0 = migraphx.quant_dot %arg0 scaled by %arg1, %arg0 scaled by %arg1 : <32x32xf4E2M1FN, 32x1> scaled by !migraphx.shaped<32x32xf32, 1x0>, <32x32xf4E2M1FN, 32x1> scaled by !migraphx.shaped<32x32xf32, 1x0> -> <32x32xf32, 32x1>
func.func @scaled(%a: !migraphx.shaped<32x32xf4E2M1FN, 32x1>, %s: !migraphx.shaped<32x32xf32, 1x0>) -> !migraphx.shaped<32x32xf32, 32x1>
    attributes {rock.arch = "", rock.kernel = "mixr", rock.num_chiplets = 0 : i64, rock.num_cu = 0 : i64} {
  %0 = migraphx.quant_dot %a scaled by %s, %a scaled by %s : <32x32xf4E2M1FN, 32x1> scaled by <32x32xf32, 1x0>, <32x32xf4E2M1FN, 32x1> scaled by !migraphx.shaped<32x32xf32, 1x0> -> <32x32xf32, 32x1>
  return %0 : !migraphx.shaped<32x32xf32, 32x1>
}
