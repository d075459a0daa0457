// Sizes that no vector divides keep their accesses wide and their values right.

// DEFINE: %{flags} =
// DEFINE: %{gemm} = rocmlir-gen -arch gfx950 -t f16 %{flags} -perf_config v5:64,64,64,32,32,16,1,4,0,0,0
// DEFINE: %{is-wide} = %{gemm} -m 128 -n 128 -k 640 | rocmlir-run --report=%t.even.json && \
// DEFINE:   %{gemm} -m 125 -n 123 -k 637 | rocmlir-run --verify --report=%t.odd.json && \
// DEFINE:   %python -c "import json, sys; even, odd = (json.load(open(f))['instructions']['vmem'] \
// DEFINE:     for f in sys.argv[1:]); assert odd <= 1.2 * even, (even, odd)" %t.even.json %t.odd.json
// RUN: %{is-wide}
// REDEFINE: %{flags} = -transB -epilogue bias,residual
// RUN: %{is-wide}
// REDEFINE: %{flags} = -transA -transC
// RUN: %{is-wide}

// So do sizes that come at run time, in all but the last step.
// RUN: rocmlir-gen -arch gfx950 -t f16 -m 125 -n 123 -k 6397 -dynamic m,n,k \
// RUN:   -perf_config v5:64,64,64,32,32,16,1,4,0,0,0 | rocmlir-run --verify --report=%t.open.json
// RUN: %python -c "import json; counts = json.load(open('%t.open.json'))['instructions']; \
// RUN:   assert counts['vmem'] <= 0.6 * counts['mfma'], counts"

// An infinity in the last run, which is read twice, must not meet a zero. One at the start of the
// next row must not count at all.
// RUN: %python -c "from numpy import *; a = ones((20, 75)); a[3, 69] = a[6, 0] = a[19, 74] = inf; \
// RUN:   b = ones((21, 75)); b[2, 70] = inf; b[5, 0] = nan; save('%t.a.npy', a); save('%t.b.npy', b)"
// RUN: for chip in gfx90a gfx942 gfx950; do \
// RUN:   rocmlir-gen -arch $chip -t f16 -m 20 -n 21 -k 75 -transB \
// RUN:     | rocmlir-run --arg=0=%t.a.npy --arg=1=%t.b.npy --out=2=%t.c.npy && \
// RUN:   %python -c "from numpy import *; a, b, c = (load('%t.' + x + '.npy') for x in 'abc'); \
// RUN:     testing.assert_array_equal(c.reshape(20, 21), (a[:, None] * b).sum(2))" || exit 1; done

// K is padded and cut into batches, so where it ends depends on the batch.
// RUN: for chip in gfx90a gfx942 gfx950; do for data in uniform nonfinite; do \
// RUN:   rocmlir-run %s --arch=$chip --verify --data=$data || exit 1; done; done
// RUN: rocmlir-driver %s --emit=asm | FileCheck %s --implicit-check-not=buffer_load_ushort
// CHECK: buffer_load_dwordx4

#padA = #rock.transform_map<affine_map<(m, k) -> (m, k)> by [<Pad{0, 0, 0, 11} ["m", "k"] at [0, 1] -> ["m", "k"] at [0, 1]>] bounds = [40, 984] -> [40, 973]>
#cutA = #rock.transform_map<affine_map<(p, m, k) -> (m, p * 328 + k)> by [<PassThrough ["m"] at [1] -> ["m"] at [0]>, <Unmerge{3, 328} ["p", "k"] at [0, 2] -> ["k"] at [1]>] bounds = [3, 40, 328] -> [40, 984]>
#padB = #rock.transform_map<affine_map<(k, n) -> (k, n)> by [<Pad{0, 11, 0, 0} ["k", "n"] at [0, 1] -> ["k", "n"] at [0, 1]>] bounds = [984, 51] -> [973, 51]>
#cutB = #rock.transform_map<affine_map<(p, k, n) -> (p * 328 + k, n)> by [<Unmerge{3, 328} ["p", "k"] at [0, 1] -> ["k"] at [0]>, <PassThrough ["n"] at [2] -> ["n"] at [1]>] bounds = [3, 328, 51] -> [984, 51]>
func.func @parts(%a: memref<40x973xf16>, %b: memref<973x51xf16>, %c: memref<3x40x51xf32>) attributes {rock.arch = "amdgcn-amd-amdhsa:gfx950", rock.kernel} {
  %0 = rock.transform %a by #padA : memref<40x973xf16> to memref<40x984xf16>
  %1 = rock.transform %0 by #cutA : memref<40x984xf16> to memref<3x40x328xf16>
  %2 = rock.transform %b by #padB : memref<973x51xf16> to memref<984x51xf16>
  %3 = rock.transform %2 by #cutB : memref<984x51xf16> to memref<3x328x51xf16>
  rock.gemm %c = %1 * %3 storeMethod = set : memref<3x40x51xf32> = memref<3x40x328xf16> * memref<3x328x51xf16>
  return
}
