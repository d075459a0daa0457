// One package serves every size within its limits, and refuses the others.

// RUN: rm -rf %t && mkdir %t && cd %t
// RUN: rocmlir-run %s --dim=arg0_0=36 --dim=arg1_1=21 --verify 2>&1 | FileCheck %s --check-prefix=RIGHT
// RIGHT: 756 elements match

// RUN: rocmlir-run %s --package=gemm.rpk --verify=false
// RUN: rocmlir-launch --describe gemm.rpk | FileCheck %s --check-prefix=LIMITS
// LIMITS: scalar arg0_0 = 16, from 4 to 100 in steps of 4
// RUN: %python -c "import numpy as n; r = n.random.default_rng(0); \
// RUN:   [n.save(f, r.integers(-3, 4, s).astype('f2')) for f, s in (('a', (12, 64)), ('b', (64, 37)), ('wide', (63, 37)))]"
// RUN: env ROCMLIR_DEVICE=sim rocmlir-run gemm.rpk --arg=0=a.npy --arg=1=b.npy --out=2=c.npy
// RUN: %python -c "import numpy as n; assert n.array_equal(n.load('c.npy'), n.load('a.npy') @ n.load('b.npy'))"

// RUN: rocmlir-driver %s --emit=hsaco -o gemm.hsaco --launch-info=- | FileCheck %s --check-prefix=INFO
// INFO: "workgroups": "{{.*}}arg3 ceildiv {{.*}}arg4 ceildiv
// INFO: "name": "arg0_0",
// INFO-NEXT: "least": 4,
// INFO-NEXT: "likely": 16,
// INFO-NEXT: "most": 100,
// INFO-NEXT: "multiple": 4

// RUN: not rocmlir-run gemm.rpk --dim=arg0_0=0 2> errors
// CHECK: error: arg0_0 is 0, but must be at least 4
// RUN: not rocmlir-run gemm.rpk --dim=arg0_0=5 2>> errors
// CHECK: error: arg0_0 is 5, but must be a multiple of 4
// RUN: not rocmlir-run %s --dim=arg0_0=104 2>> errors
// CHECK: error: arg0_0 is 104, but must be at most 100
// RUN: not rocmlir-run %s --dim=rows=3 2>> errors
// CHECK: error: --dim: no scalar is named 'rows'; there are 'arg0_0', 'arg1_1'
// RUN: not rocmlir-run gemm.rpk --arg=0=a.npy --arg=1=wide.npy 2>> errors
// CHECK: error: {{.*}}63x37
// RUN: sed 's/name = "arg0_0"/name = "rows"/' %s | not rocmlir-run 2>> errors
// CHECK: error: each entry of rock.sizes must name one of arg0_0, arg1_1
// RUN: sed 's/most = 100/mots = 100/' %s | not rocmlir-run 2>> errors
// CHECK: error: the size 'arg0_0' may have least, likely, most and multiple, but not mots
// RUN: sed 's/most = 100/most = "100"/' %s | not rocmlir-run 2>> errors
// CHECK: error: the size 'arg0_0' needs a positive integer for most
// RUN: sed 's/most = 100/least = 18/' %s | not rocmlir-run --dim=arg0_0=16 2>> errors
// CHECK: error: arg0_0 is 16, but must be at least 20
// RUN: sed 's/likely = 16/least = 101/' %s | not rocmlir-run 2>> errors
// CHECK: error: the size 'arg0_0' has no value that suits its least, most and multiple
// RUN: %python -c "import numpy as n; n.save('flat', n.zeros(7, 'f2'))"
// RUN: not rocmlir-run gemm.rpk --arg=2=flat.npy 2>> errors
// CHECK: error: {{.*}} is 7, but needs 2 axes
// RUN: sed 's/memref<?x?xf16>/memref<8x?xf16>/g' %s | not rocmlir-run 2>> errors
// CHECK: error: {{.*}}needs a `?` to equal a fixed length
// RUN: not rocmlir-gen -arch gfx942 -m 8 -n 8 -k 8 -dynamic=seq_len_q 2>> errors
// CHECK: error: -dynamic: 'seq_len_q' is not g, m, n or k
// RUN: not rocmlir-gen -arch gfx942 -m 8 -n 8 -k 8 -dynamic=m -pv 2>> errors
// CHECK: a host harness needs fixed sizes
// RUN: FileCheck %s < errors

func.func @gemm(%a: memref<?x64xf16>, %b: memref<64x?xf16>, %c: memref<?x?xf16>) attributes {
    rock.kernel, mhal.arch = "gfx942",
    rock.sizes = [{name = "arg0_0", likely = 16, most = 100, multiple = 4}]} {
  rock.gemm %c = %a * %b storeMethod = set : memref<?x?xf16> = memref<?x64xf16> * memref<64x?xf16>
  return
}
