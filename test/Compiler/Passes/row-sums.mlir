// A GEMM's epilogue reduces a few numbers for each row, and stores sums over runs of its columns.

// DEFINE: %{run} = rocmlir-run %s --verify --kernel=both
// RUN: %{run} --arch=gfx90a | FileCheck %s
// Waves share a run, and then one has three.
// RUN: %{run} --perf-config=v5:32,32,32,16,16,16,1,5,3,0,0 | FileCheck %s
// RUN: %{run} --perf-config=v5:48,96,32,16,96,16,1,5,3,0,0 | FileCheck %s
// CHECK: verification passed

// RUN: not %{run} --perf-config=v5:32,48,32,16,48,16,1,5,3,0,0 2>&1 | FileCheck %s --check-prefix=CUT
// CUT: its tiles do not hold whole runs of the 32 summed columns

// RUN: rocmlir-driver %s -kernel-pipeline=migraphx,gpu,binary --explain --emit=asm --launch-info=%t.json \
// RUN:   2>&1 | FileCheck %s --check-prefix=CODE --implicit-check-not=atomic --implicit-check-not=loops:
// RUN: not grep prefill_bytes %t.json
// CODE: v_mfma

// RUN: sed 's/5x32xf32, 160x32x1/32x5xf32, 160x5x1/; s/37, 5, 32/37, 32, 5/; s/axes = .2./axes = [1]/; s/37x5x1xf32, 5x1x1/37x1x5xf32, 5x5x1/' %s \
// RUN:   | rocmlir-driver -kernel-pipeline=migraphx,gpu,binary --explain -o /dev/null 2>&1 | FileCheck %s --check-prefix=APART
// APART: loops: {{.*}} equally many neighbouring columns

!a = !migraphx.shaped<37x64xf32, 64x1>
!b = !migraphx.shaped<64x160xf32, 160x1>
!c = !migraphx.shaped<37x160xf32, 160x1>
!parts = !migraphx.shaped<37x6xf32, 6x1>
!column = !migraphx.shaped<37x1xf32, 1x1>
!spread = !migraphx.shaped<37x160xf32, 1x0>
!runs = !migraphx.shaped<37x5x32xf32, 160x32x1>
!sums = !migraphx.shaped<37x5x1xf32, 5x1x1>

func.func @both(%a: !a, %b: !b, %parts: !parts) -> (!c, !sums)
    attributes {rock.kernel, rock.reproducible, arch = "gfx942"} {
  %0 = migraphx.dot %a, %b : !a, !b -> !c
  %1 = migraphx.reduce_max %parts {axes = [1]} : !parts -> !column
  %2 = migraphx.multibroadcast %1 {out_lens = [37, 160]} : !column -> !spread
  %3 = migraphx.mul %0, %2 : !c, !spread -> !c
  %4 = migraphx.reshape %3 {dims = [37, 5, 32]} : !c -> !runs
  %5 = migraphx.reduce_sum %4 {axes = [2]} : !runs -> !sums
  return %3, %5 : !c, !sums
}
