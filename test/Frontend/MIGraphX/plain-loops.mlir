// A user is told when a kernel runs as plain loops, and why.

// DEFINE: %{explain} = rocmlir-driver -kernel-pipeline=migraphx,gpu,binary --explain -o /dev/null
// RUN: %{explain} %s 2>&1 | FileCheck %s --implicit-check-not='maximum: loops'
// CHECK: slots: loops: no recipe takes the kernel, so it runs as plain loops {{.*}} softmax along the second product's K
// CHECK: slots: loops: {{[0-9]+}} workgroups of 256 threads, each with a tile of {{.*}} tables
// CHECK: mirrored: loops: no recipe {{.*}} combines different elements of the product's result

// A launcher that can only fill in zeros gets a maximum that needs no prefill.
// RUN: rocmlir-opt %s --migraphx-to-rock=zero-prefills -o %t.mlir
// RUN: %{explain} %t.mlir 2>&1 | FileCheck %s --check-prefix=ZEROS
// ZEROS: maximum: loops: {{.*}} the launcher can only fill in zeros
// RUN: rocmlir-run %t.mlir --kernel=maximum --reference=%s | FileCheck %s --check-prefix=RIGHT
// RIGHT: verification passed

// Loops have one candidate, and a key that no other kernel has.
// RUN: sed -n '/^!m/p; /^func.func @slots/,/^}/p' %s > %t.one.mlir
// RUN: rocmlir-gen %t.one.mlir --emit-tuning-space=exhaustive | count 1
// RUN: rocmlir-gen %t.one.mlir --emit-tuning-key | grep -e '-loops true$'

// A kernel that would never end is refused.
// RUN: sed 's/40x40xf32, 40x1/65536x65536xf32, 65536x1/' %t.one.mlir | not %{explain} 2>&1 | grep 'would run for hours'

!m = !migraphx.shaped<40x40xf32, 40x1>
!column = !migraphx.shaped<40x1xf32, 1x1>

func.func @slots(%x: !m) -> !m attributes {rock.kernel, arch = "gfx942"} {
  %0 = migraphx.dot %x, %x : !m, !m -> !m
  %1 = migraphx.softmax %0 {axis = 0} : !m -> !m
  %2 = migraphx.dot %1, %x : !m, !m -> !m
  return %2 : !m
}

func.func @mirrored(%x: !m) -> !m attributes {rock.kernel, arch = "gfx942"} {
  %0 = migraphx.dot %x, %x : !m, !m -> !m
  %1 = migraphx.transpose %0 {permutation = [1, 0]} : !m -> !m
  %2 = migraphx.add %0, %1 : !m, !m -> !m
  return %2 : !m
}

func.func @maximum(%x: !m) -> !column attributes {rock.kernel, arch = "gfx942"} {
  %0 = migraphx.dot %x, %x : !m, !m -> !m
  %1 = migraphx.reduce_max %0 {axes = [1]} : !m -> !column
  return %1 : !column
}
