// An i32 index cannot pass the end of this axis, so it is only kept from being negative.
// RUN: rocmlir-driver %s --emit=llvm | FileCheck %s
// CHECK: %[[INDEX:.*]] = call i32 @llvm.smax.i32(i32 %{{.*}}, i32 0)
// CHECK-NEXT: %[[BYTES:.*]] = shl nuw i32 %[[INDEX]], 1
// CHECK-NEXT: zext i32 %[[BYTES]] to i64

// RUN: sed 's/xi32/xi64/g' %s | not rocmlir-driver --emit=llvm 2>&1 | FileCheck %s --check-prefix=WIDE
// WIDE: error: an axis that i64 indices pick from has at most 2^31 elements, not 2147483712

func.func @pick(%all: memref<2147483712xf16>, %indices: memref<64xi32>, %out: memref<64xf16>)
    attributes {rock.kernel, rock.arch = "gfx942"} {
  %picked = rock.gather %all[%indices] {axis = 0 : index} : memref<2147483712xf16>, memref<64xi32> -> memref<64xf16>
  memref.copy %picked, %out : memref<64xf16> to memref<64xf16>
  return
}
