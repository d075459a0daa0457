// A length of `?` is given at launch.

// DEFINE: %{verify} = rocmlir-run %s --verify --dim=arg0_0=3
// RUN: %{verify} --kernel=linear --dim=arg0_1=21 2>&1 | FileCheck %s -D#N=2016
// RUN: %{verify} --kernel=attend --dim=arg0_1=21 --dim=arg1_1=70 2>&1 | FileCheck %s -D#N=2016
// RUN: %{verify} --kernel=softmax --dim=arg0_1=211 2>&1 | FileCheck %s -D#N=633
// RUN: %{verify} --kernel=mean --dim=arg0_1=211 2>&1 | FileCheck %s -D#N=3
// RUN: %{verify} --kernel=fold --dim=arg0_1=21 2>&1 | FileCheck %s -D#N=504
// CHECK: [[#N]] elements match
// CHECK: verification passed

// A 0 in `dims` copies the input's axis, so each row of 20 sums to 1.
// RUN: %python -c "import numpy as n; n.save('%t.x.npy', n.zeros((3, 5, 4), 'f4'))"
// RUN: rocmlir-run %s --kernel=flatten --arg=0=%t.x.npy --out=1=%t.y.npy
// RUN: %python -c "import numpy as n; y = n.load('%t.y.npy'); assert y.shape == (3, 20) and n.allclose(y, 0.05)"

// The rows of 3x4x5 are as long, but have their run-time length inside. They are not rows of 5.
// RUN: sed 's/?x?x4xf32, ?x4x1/?x4x?xf32, ?x?x1/' %s > %t.inside.mlir
// RUN: not rocmlir-run %t.inside.mlir --kernel=flatten 2>&1 | FileCheck %s --check-prefix=INSIDE
// INSIDE: cannot compile this op for run-time sizes
// RUN: sed 's/dims = .0, -1./dims = [-1, -1]/' %t.inside.mlir | not rocmlir-run --kernel=flatten 2>&1 | FileCheck %s --check-prefix=EITHER
// EITHER: 'migraphx.reshape' op leaves it open {{.*}} which takes a fixed factor
// RUN: sed 's/dims = .0, -1./dims = [3, -1]/' %s | not rocmlir-run --kernel=flatten 2>&1 | FileCheck %s --check-prefix=FIXED
// FIXED: 'migraphx.reshape' op needs a `?` to equal a fixed length
// RUN: sed 's/dims = .0, -1./dims = [-1, -1]/; s/?x?x4xf32, ?x4x1/?xf32, 1/' %s | not rocmlir-run --kernel=flatten 2>&1 | FileCheck %s --check-prefix=SPLIT
// SPLIT: axis 0 of argument 0 is split into several `?`

func.func @linear(%a: !migraphx.shaped<?x?x64xf16, ?x64x1>, %w: !migraphx.shaped<64x32xf16, 32x1>, %b: !migraphx.shaped<32xf16, 1>) -> !migraphx.shaped<?x?x32xf16, ?x32x1> attributes {rock.kernel, arch = "gfx942"} {
  %0 = migraphx.multibroadcast %w {out_lens = [-1, 64, 32]} : <64x32xf16, 32x1> -> <?x64x32xf16, 0x32x1>
  %1 = migraphx.dot %a, %0 : <?x?x64xf16, ?x64x1>, <?x64x32xf16, 0x32x1> -> <?x?x32xf16, ?x32x1>
  %2 = migraphx.multibroadcast %b {out_lens = [-1, -1, 32]} : <32xf16, 1> -> <?x?x32xf16, 0x0x1>
  %3 = migraphx.add %1, %2 : <?x?x32xf16, ?x32x1>, <?x?x32xf16, 0x0x1> -> <?x?x32xf16, ?x32x1>
  %4 = migraphx.relu %3 : <?x?x32xf16, ?x32x1> -> <?x?x32xf16, ?x32x1>
  return %4 : !migraphx.shaped<?x?x32xf16, ?x32x1>
}

func.func @attend(%q: !migraphx.shaped<?x?x32xf16, ?x32x1>, %k: !migraphx.shaped<?x?x32xf16, ?x32x1>, %v: !migraphx.shaped<?x?x32xf16, ?x32x1>) -> !migraphx.shaped<?x?x32xf16, ?x32x1> attributes {rock.kernel, arch = "gfx942"} {
  %0 = migraphx.transpose %k {permutation = [0, 2, 1]} : <?x?x32xf16, ?x32x1> -> <?x32x?xf16, ?x1x32>
  %1 = migraphx.dot %q, %0 : <?x?x32xf16, ?x32x1>, <?x32x?xf16, ?x1x32> -> <?x?x?xf16, ?x?x1>
  %2 = migraphx.softmax %1 {axis = 2} : <?x?x?xf16, ?x?x1> -> <?x?x?xf16, ?x?x1>
  %3 = migraphx.dot %2, %v : <?x?x?xf16, ?x?x1>, <?x?x32xf16, ?x32x1> -> <?x?x32xf16, ?x32x1>
  return %3 : !migraphx.shaped<?x?x32xf16, ?x32x1>
}

func.func @softmax(%x: !migraphx.shaped<?x?xf32, ?x1>) -> !migraphx.shaped<?x?xf32, ?x1> attributes {rock.kernel, arch = "gfx942"} {
  %0 = migraphx.softmax %x {axis = 1} : <?x?xf32, ?x1> -> <?x?xf32, ?x1>
  return %0 : !migraphx.shaped<?x?xf32, ?x1>
}

func.func @mean(%x: !migraphx.shaped<?x?xf32, ?x1>) -> !migraphx.shaped<?x1xf32, 1x1> attributes {rock.kernel, arch = "gfx942"} {
  %0 = migraphx.reduce_mean %x {axes = [1]} : <?x?xf32, ?x1> -> <?x1xf32, 1x1>
  return %0 : !migraphx.shaped<?x1xf32, 1x1>
}

func.func @fold(%x: !migraphx.shaped<?x?x8xf32, ?x8x1>) -> !migraphx.shaped<?x8xf32, 8x1> attributes {rock.kernel, arch = "gfx942"} {
  %0 = migraphx.reshape %x {dims = [-1, 8]} : <?x?x8xf32, ?x8x1> -> <?x8xf32, 8x1>
  %1 = migraphx.exp %0 : <?x8xf32, 8x1> -> <?x8xf32, 8x1>
  return %1 : !migraphx.shaped<?x8xf32, 8x1>
}

func.func @flatten(%x: !migraphx.shaped<?x?x4xf32, ?x4x1>) -> !migraphx.shaped<?x?xf32, ?x1> attributes {rock.kernel, arch = "gfx942"} {
  %0 = migraphx.reshape %x {dims = [0, -1]} : <?x?x4xf32, ?x4x1> -> <?x?xf32, ?x1>
  %1 = migraphx.softmax %0 {axis = 1} : <?x?xf32, ?x1> -> <?x?xf32, ?x1>
  return %1 : !migraphx.shaped<?x?xf32, ?x1>
}
