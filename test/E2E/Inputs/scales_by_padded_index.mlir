// A row picks one scale, except where its indices are padding.
func.func @scales_by_padded_index(%arg0: memref<4096xf8E4M3FN>, %arg2: memref<4096xf8E4M3FN>, %arg4: memref<128xf32>, %arg6: memref<16xi32>, %arg10: memref<16xf32>, %arg13: memref<256xf32>)
    attributes {rock.kernel, rock.arch = "gfx950"} {
  %view1 = rock.transform %arg0 by <affine_map<(d0, d1, d2) -> (d0 * 0 + d1 * 256 + d2 * 1)> by [<Embed{0, 256, 1} ["u0", "u1", "u2"] at [0, 1, 2] -> ["l0"] at [0]>] bounds = [1, 16, 256] -> [4096]> : memref<4096xf8E4M3FN> to memref<1x16x256xf8E4M3FN>
  %view3 = rock.transform %arg2 by <affine_map<(d0, d1, d2) -> (d0 * 0 + d1 * 256 + d2 * 1)> by [<Embed{0, 256, 1} ["u0", "u1", "u2"] at [0, 1, 2] -> ["l0"] at [0]>] bounds = [1, 16, 256] -> [4096]> : memref<4096xf8E4M3FN> to memref<1x16x256xf8E4M3FN>
  %view5 = rock.transform %arg4 by <affine_map<(d0, d1, d2) -> (d0 * 0 + d1 * 8 + d2 * 1)> by [<Embed{0, 8, 1} ["u0", "u1", "u2"] at [0, 1, 2] -> ["l0"] at [0]>] bounds = [1, 16, 8] -> [128]> : memref<128xf32> to memref<1x16x8xf32>
  %view7 = rock.transform %arg6 by <affine_map<(d0, d1, d2) -> (d0 * 0 + d1 * 1 + d2 * 0)> by [<Embed{0, 1, 0} ["u0", "u1", "u2"] at [0, 1, 2] -> ["l0"] at [0]>] bounds = [1, 16, 200] -> [16]> : memref<16xi32> to memref<1x16x200xi32>
  %view8 = rock.transform %view7 by <affine_map<(d0, d1, d2) -> (d0, d1, d2 - 0)> by [<PassThrough ["u0", "u1"] at [0, 1] -> ["l0", "l1"] at [0, 1]>, <Pad{0, 56} ["u2"] at [2] -> ["l2"] at [2]>] bounds = [1, 16, 256] -> [1, 16, 200]> : memref<1x16x200xi32> to memref<1x16x256xi32>
  %picked9 = rock.gather %view5[%view8] {axis = 2 : index} : memref<1x16x8xf32>, memref<1x16x256xi32> -> memref<1x16x256xf32>
  %view11 = rock.transform %arg10 by <affine_map<(d0, d1, d2) -> (d0 * 0 + d1 * 1 + d2 * 0)> by [<Embed{0, 1, 0} ["u0", "u1", "u2"] at [0, 1, 2] -> ["l0"] at [0]>] bounds = [1, 16, 256] -> [16]> : memref<16xf32> to memref<1x16x256xf32>
  %temporary12 = memref.alloc() : memref<1x16x16xf32>
  rock.gemm %temporary12 = %view1 scaled by %picked9 * tr %view3 scaled by tr %view11 storeMethod = set : memref<1x16x16xf32> = memref<1x16x256xf8E4M3FN> scaled by memref<1x16x256xf32> * memref<1x16x256xf8E4M3FN> scaled by memref<1x16x256xf32>
  %view14 = rock.transform %arg13 by <affine_map<(d0, d1, d2) -> (d0 * 0 + d1 * 16 + d2 * 1)> by [<Embed{0, 16, 1} ["u0", "u1", "u2"] at [0, 1, 2] -> ["l0"] at [0]>] bounds = [1, 16, 16] -> [256]> : memref<256xf32> to memref<1x16x16xf32>
  linalg.generic {indexing_maps = [affine_map<(d0, d1, d2) -> (d0, d1, d2)>, affine_map<(d0, d1, d2) -> (d0, d1, d2)>], iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%temporary12 : memref<1x16x16xf32>)
      outs(%view14 : memref<1x16x16xf32>) {
  ^bb0(%x0: f32, %x1: f32):
    linalg.yield %x0 : f32
  }
  return
}
