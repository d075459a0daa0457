// A migraphx function checked against its own CPU lowering.
// RUN: rocmlir-gen -fut ffn -arch gfx942 --clone-harness %s -o %t.cloned
// RUN: FileCheck %s --check-prefix=CLONED < %t.cloned
// RUN: rocmlir-driver %t.cloned -kernel-pipeline=migraphx,highlevel -host-pipeline=migraphx,highlevel \
// RUN:   | rocmlir-gen -ph -rand 7 -rand_type float -fut ffn_wrapper --verifier clone - -o %t.harness
// RUN: rocmlir-driver %t.harness -host-pipeline mhal -kernel-pipeline full -o %t.attached
// RUN: FileCheck %s --check-prefix=ATTACHED < %t.attached
// RUN: xmir-runner %t.attached --entry-point-result=void \
// RUN:   --shared-libs=%build/lib/libmlir_rocm_runtime.so,%build/lib/libconv-validation-wrappers.so,%build/lib/libmlir_runner_utils.so,%build/lib/libmlir_float16_utils.so,%build/lib/libmlir_c_runner_utils.so,%build/lib/libmlir_async_runtime.so \
// RUN:   | FileCheck %s
// RUN: rocmlir-driver %t.harness -kernel-pipeline full | xmir-run | FileCheck %s
// RUN: rocmlir-driver %t.harness -host-pipeline mhal,runner -kernel-pipeline full -targets gfx942 | rocm-run | FileCheck %s
// CHECK: [1 1 1]

// Without its binary the function would run on the CPU twice, and always pass.
// RUN: not xmir-run %t.harness 2>&1 | grep 'the kernel @ffn is not compiled yet'
// RUN: not rocmlir-driver %t.harness -c -targets gfx950 2>&1 | grep 'but the flags ask for gfx950'
// RUN: not rocmlir-gen %t.cloned -ph -fut ffn_wrapper 2>&1 | grep 'through the migraphx and highlevel stages first'

// CLONED: func.func @ffn(
// CLONED-NOT: rock.kernel
// CLONED: func.func @ffn_wrapper(
// CLONED-NEXT: call @ffn(
// CLONED: module @__xmodule_ attributes {mhal.arch = "gfx942", mhal.module}
// CLONED-NEXT: func.func @ffn({{.*}} attributes {original_func = @ffn, rock.arch = "gfx942", rock.kernel = "mixr"

// ATTACHED: func.func @ffn(
// ATTACHED: gpu.launch_func @ffn_module::@ffn
// ATTACHED-NOT: __xmodule_

!x = !migraphx.shaped<1x20x24xf16, 480x24x1>
!w = !migraphx.shaped<1x24x40xf16, 960x1x24>
!y = !migraphx.shaped<1x20x40xf16, 800x40x1>
func.func @ffn(%x: !x, %w: !w, %residual: !y) -> !y attributes {rock.kernel = "mixr", rock.arch = "", rock.num_cu = 0 : i64} {
  %0 = migraphx.dot %x, %w : !x, !w -> !y
  %1 = migraphx.add %0, %residual : !y, !y -> !y
  %2 = migraphx.relu %1 : !y -> !y
  return %2 : !y
}
