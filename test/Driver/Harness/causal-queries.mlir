// The kernel agrees with both references where a band holds only for the first queries.
// RUN: rocmlir-run %s --verify
// RUN: rocmlir-gen %s -pv -rand 1 | rocmlir-driver -c | rocm-run | FileCheck %s
// CHECK: [1 1 1]

func.func @band(%q: memref<3x150x16xf16>, %k: memref<3x16x140xf16>, %v: memref<3x140x16xf16>,
                %p: memref<1xi32> {rock.sample_values = array<i32: 3>},
                %n: memref<3xi32> {rock.sample_values = array<i32: 0, 77, 150>},
                %o: memref<3x150x16xf16>) attributes {rock.kernel, rock.arch = "gfx942"} {
  rock.attention {
    qk = %q * %k : memref<3x150x16xf16>, memref<3x16x140xf16>
    prefixOffset = (%p : memref<1xi32>)
    causal
    causalWindow = 20
    causalQueries = (%n : memref<3xi32>)
    %o = softmax(qk) * %v : memref<3x140x16xf16> -> memref<3x150x16xf16>
  }
  return
}
