// (a * b) * b
!square = memref<1x32x32xf32>
module attributes {mhal.arch = "gfx942"} {
  func.func @product(%x: !square, %y: !square, %z: !square) attributes {rock.kernel} {
    rock.gemm %z = %x * %y storeMethod = set : !square = !square * !square
    return
  }
  func.func @chain(%a: !square, %b: !square, %out: !square) {
    %middle = memref.alloc() : !square
    call @product(%a, %b, %middle) : (!square, !square, !square) -> ()
    // between
    call @product(%middle, %b, %out) : (!square, !square, !square) -> ()
    return
  }
}
