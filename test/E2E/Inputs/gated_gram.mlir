// Both operands are one scaled matrix, and the halves of the result are multiplied.
func.func @gated_gram(%arg0: memref<4096xf8E4M3FN>, %arg2: memref<32xf32>, %arg7: memref<512xf32>)
    attributes {rock.kernel, rock.arch = "gfx950"} {
  %view1 = rock.transform %arg0 by <affine_map<(d0, d1, d2) -> (d0 * 0 + d1 * 128 + d2 * 1)> by [<Embed{0, 128, 1} ["u0", "u1", "u2"] at [0, 1, 2] -> ["l0"] at [0]>] bounds = [1, 32, 128] -> [4096]> : memref<4096xf8E4M3FN> to memref<1x32x128xf8E4M3FN>
  %view3 = rock.transform %arg2 by <affine_map<(d0, d1, d2) -> (d0 * 0 + d1 * 1 + d2 * 0)> by [<Embed{0, 1, 0} ["u0", "u1", "u2"] at [0, 1, 2] -> ["l0"] at [0]>] bounds = [1, 32, 128] -> [32]> : memref<32xf32> to memref<1x32x128xf32>
  %temporary4 = memref.alloc() : memref<1x32x32xf32>
  rock.gemm %temporary4 = %view1 scaled by %view3 * tr %view1 scaled by tr %view3 storeMethod = set : memref<1x32x32xf32> = memref<1x32x128xf8E4M3FN> scaled by memref<1x32x128xf32> * memref<1x32x128xf8E4M3FN> scaled by memref<1x32x128xf32>
  %view5 = rock.transform %temporary4 by <affine_map<(d0, d1, d2) -> (d0 + 0, d1 + 0, d2 + 0)> by [<Slice{0, 1, 0, 32, 0, 16} ["u0", "u1", "u2"] at [0, 1, 2] -> ["l0", "l1", "l2"] at [0, 1, 2]>] bounds = [1, 32, 16] -> [1, 32, 32]> : memref<1x32x32xf32> to memref<1x32x16xf32>
  %view6 = rock.transform %temporary4 by <affine_map<(d0, d1, d2) -> (d0 + 0, d1 + 0, d2 + 16)> by [<Slice{0, 1, 0, 32, 16, 32} ["u0", "u1", "u2"] at [0, 1, 2] -> ["l0", "l1", "l2"] at [0, 1, 2]>] bounds = [1, 32, 16] -> [1, 32, 32]> : memref<1x32x32xf32> to memref<1x32x16xf32>
  %view8 = rock.transform %arg7 by <affine_map<(d0, d1, d2) -> (d0 * 0 + d1 * 16 + d2 * 1)> by [<Embed{0, 16, 1} ["u0", "u1", "u2"] at [0, 1, 2] -> ["l0"] at [0]>] bounds = [1, 32, 16] -> [512]> : memref<512xf32> to memref<1x32x16xf32>
  linalg.generic {indexing_maps = [affine_map<(d0, d1, d2) -> (d0, d1, d2)>, affine_map<(d0, d1, d2) -> (d0, d1, d2)>, affine_map<(d0, d1, d2) -> (d0, d1, d2)>], iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%view5, %view6 : memref<1x32x16xf32>, memref<1x32x16xf32>)
      outs(%view8 : memref<1x32x16xf32>) {
  ^bb0(%x0: f32, %x1: f32, %x2: f32):
    %v0 = arith.mulf %x0, %x1 : f32
    linalg.yield %v0 : f32
  }
  return
}
