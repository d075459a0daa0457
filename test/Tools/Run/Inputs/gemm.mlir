func.func @gemm(%a: memref<2x3xf16>, %b: memref<3x4xf16>, %c: memref<2x4xf16>)
    attributes {rock.kernel, rock.arch = "gfx942"} {
  rock.gemm %c = %a * %b storeMethod = set : memref<2x4xf16> = memref<2x3xf16> * memref<3x4xf16>
  return
}
