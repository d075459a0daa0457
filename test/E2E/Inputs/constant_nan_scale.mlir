#same = affine_map<(i) -> (i)>
func.func @scale(%x: memref<8xf32>, %y: memref<8xf32>) attributes {rock.kernel} {
  %scale = arith.constant 0xFF : f8E8M0FNU
  linalg.generic {indexing_maps = [#same, #same], iterator_types = ["parallel"]}
      ins(%x : memref<8xf32>) outs(%y : memref<8xf32>) {
  ^bb0(%in: f32, %out: f32):
    %wide = arith.extf %scale : f8E8M0FNU to f32
    %scaled = arith.mulf %in, %wide : f32
    linalg.yield %scaled : f32
  }
  return
}
