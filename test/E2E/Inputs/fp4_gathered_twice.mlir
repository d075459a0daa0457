// Two gathers with odd strides, so that a row may start in the middle of a byte.
func.func @fp4_gathered_twice(%arg0: memref<3483xf4E2M1FN>, %arg3: memref<1xi32>, %arg6: memref<16xi32>, %arg9: memref<2048xf4E2M1FN>, %arg11: memref<16xf8E8M0FNU>, %arg13: memref<16xf8E8M0FNU>, %arg16: memref<256xf32>)
    attributes {rock.kernel, rock.arch = "gfx950"} {
  %view1 = rock.transform %arg0 by <affine_map<(d0, d1, d2) -> (d0 * 1161 + d1 * 129 + d2 * 1)> by [<Embed{1161, 129, 1} ["u0", "u1", "u2"] at [0, 1, 2] -> ["l0"] at [0]>] bounds = [3, 9, 129] -> [3483]> : memref<3483xf4E2M1FN> to memref<3x9x129xf4E2M1FN>
  %view2 = rock.transform %view1 by <affine_map<(d0, d1, d2) -> (d0 + 0, d1 + 0, d2 + 0)> by [<Slice{0, 3, 0, 9, 0, 128} ["u0", "u1", "u2"] at [0, 1, 2] -> ["l0", "l1", "l2"] at [0, 1, 2]>] bounds = [3, 9, 128] -> [3, 9, 129]> : memref<3x9x129xf4E2M1FN> to memref<3x9x128xf4E2M1FN>
  %view4 = rock.transform %arg3 by <affine_map<(d0, d1, d2) -> (d0 * 0 + d1 * 0 + d2 * 0)> by [<Embed{0, 0, 0} ["u0", "u1", "u2"] at [0, 1, 2] -> ["l0"] at [0]>] bounds = [1, 9, 128] -> [1]> : memref<1xi32> to memref<1x9x128xi32>
  %picked5 = rock.gather %view2[%view4] {axis = 0 : index} : memref<3x9x128xf4E2M1FN>, memref<1x9x128xi32> -> memref<1x9x128xf4E2M1FN>
  %view7 = rock.transform %arg6 by <affine_map<(d0, d1, d2) -> (d0 * 0 + d1 * 1 + d2 * 0)> by [<Embed{0, 1, 0} ["u0", "u1", "u2"] at [0, 1, 2] -> ["l0"] at [0]>] bounds = [1, 16, 128] -> [16]> : memref<16xi32> to memref<1x16x128xi32>
  %picked8 = rock.gather %picked5[%view7] {axis = 1 : index} : memref<1x9x128xf4E2M1FN>, memref<1x16x128xi32> -> memref<1x16x128xf4E2M1FN>
  %view10 = rock.transform %arg9 by <affine_map<(d0, d1, d2) -> (d0 * 0 + d1 * 128 + d2 * 1)> by [<Embed{0, 128, 1} ["u0", "u1", "u2"] at [0, 1, 2] -> ["l0"] at [0]>] bounds = [1, 16, 128] -> [2048]> : memref<2048xf4E2M1FN> to memref<1x16x128xf4E2M1FN>
  %view12 = rock.transform %arg11 by <affine_map<(d0, d1, d2) -> (d0 * 0 + d1 * 1 + d2 * 0)> by [<Embed{0, 1, 0} ["u0", "u1", "u2"] at [0, 1, 2] -> ["l0"] at [0]>] bounds = [1, 16, 128] -> [16]> : memref<16xf8E8M0FNU> to memref<1x16x128xf8E8M0FNU>
  %view14 = rock.transform %arg13 by <affine_map<(d0, d1, d2) -> (d0 * 0 + d1 * 1 + d2 * 0)> by [<Embed{0, 1, 0} ["u0", "u1", "u2"] at [0, 1, 2] -> ["l0"] at [0]>] bounds = [1, 16, 128] -> [16]> : memref<16xf8E8M0FNU> to memref<1x16x128xf8E8M0FNU>
  %temporary15 = memref.alloc() : memref<1x16x16xf32>
  rock.gemm %temporary15 = %picked8 scaled by %view12 * tr %view10 scaled by tr %view14 storeMethod = set : memref<1x16x16xf32> = memref<1x16x128xf4E2M1FN> scaled by memref<1x16x128xf8E8M0FNU> * memref<1x16x128xf4E2M1FN> scaled by memref<1x16x128xf8E8M0FNU>
  %view17 = rock.transform %arg16 by <affine_map<(d0, d1, d2) -> (d0 * 0 + d1 * 16 + d2 * 1)> by [<Embed{0, 16, 1} ["u0", "u1", "u2"] at [0, 1, 2] -> ["l0"] at [0]>] bounds = [1, 16, 16] -> [256]> : memref<256xf32> to memref<1x16x16xf32>
  linalg.generic {indexing_maps = [affine_map<(d0, d1, d2) -> (d0, d1, d2)>, affine_map<(d0, d1, d2) -> (d0, d1, d2)>], iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%temporary15 : memref<1x16x16xf32>)
      outs(%view17 : memref<1x16x16xf32>) {
  ^bb0(%x0: f32, %x1: f32):
    linalg.yield %x0 : f32
  }
  return
}
