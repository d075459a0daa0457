// The last tile starts with a run of columns that was moved back, and still needs its rows' sums.

// RUN: rocmlir-run %s --verify --data=positive --perf-config=v5:32,16,16,16,16,16,1,4,1,0,0 | FileCheck %s
// CHECK: verification passed

!a = !migraphx.shaped<37x24xf16, 24x1>
!b = !migraphx.shaped<24x20xf16, 20x1>
!c = !migraphx.shaped<37x20xf16, 20x1>
!parts = !migraphx.shaped<37x6xf16, 6x1>
!column = !migraphx.shaped<37x1xf16, 1x1>
!spread = !migraphx.shaped<37x20xf16, 1x0>

func.func @scaled(%a: !a, %b: !b, %parts: !parts) -> !c attributes {rock.kernel, arch = "gfx942"} {
  %0 = migraphx.dot %a, %b : !a, !b -> !c
  %1 = migraphx.reduce_sum %parts {axes = [1]} : !parts -> !column
  %2 = migraphx.multibroadcast %1 {out_lens = [37, 20]} : !column -> !spread
  %3 = migraphx.mul %0, %2 : !c, !spread -> !c
  return %3 : !c
}
