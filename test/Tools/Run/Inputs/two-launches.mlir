// (a * b) * c, through a workspace.
module attributes {mhal.arch = "gfx942"} {
  func.func @first(%a: memref<1x40x64xf16>, %b: memref<1x64x48xf16>, %out: memref<1x40x48xf16>) attributes {rock.kernel} {
    rock.gemm %out = %a * %b storeMethod = set : memref<1x40x48xf16> = memref<1x40x64xf16> * memref<1x64x48xf16>
    return
  }
  func.func @second(%a: memref<1x40x48xf16>, %b: memref<1x48x24xf16>, %out: memref<1x40x24xf32>) attributes {rock.kernel} {
    rock.gemm %out = %a * %b storeMethod = set {perf_config = "v5:16,16,16,16,16,16,3,1,0,0,0"} : memref<1x40x24xf32> = memref<1x40x48xf16> * memref<1x48x24xf16>
    return
  }
  func.func @chain(%a: memref<1x40x64xf16>, %b: memref<1x64x48xf16>, %c: memref<1x48x24xf16>, %out: memref<1x40x24xf32>) {
    %middle = memref.alloc() : memref<1x40x48xf16>
    call @first(%a, %b, %middle) : (memref<1x40x64xf16>, memref<1x64x48xf16>, memref<1x40x48xf16>) -> ()
    call @second(%middle, %c, %out) : (memref<1x40x48xf16>, memref<1x48x24xf16>, memref<1x40x24xf32>) -> ()
    return
  }
}
