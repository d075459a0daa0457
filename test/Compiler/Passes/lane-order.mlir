// Layouts that differ only in the order of a wave's lanes need no LDS where lanes can trade.
// RUN: sed s/CHIP/gfx942/ %s | rocmlir-opt --rock-assign-lds --rock-place-sync --rock-blockwise-to-threadwise | FileCheck %s --check-prefix=TRADE --implicit-check-not=rock.lds
// RUN: sed s/CHIP/sm_90/ %s | rocmlir-opt --rock-assign-lds --rock-place-sync --rock-blockwise-to-threadwise | FileCheck %s --check-prefix=LDS --implicit-check-not=rock.lane_read

!down = tensor<16x4xf32, #rock.layout<registers = [], threads = [8, 0, 1, 4, 1, 1, 2, 0, 8]>>
!along = tensor<16x4xf32, #rock.layout<registers = [], threads = [4, 1, 1, 16, 0, 1]>>
#rows = affine_map<(row, column) -> (row * 4 + column)>

// TRADE: rock.lane_read
// LDS: rock.lds_store
// LDS: rock.lds_load
func.func @copy(%from: memref<64xf32>, %to: memref<64xf32>)
    attributes {block_size = 64 : i32, grid_size = 1 : i32, rock.kernel, rock.arch = "CHIP"} {
  %loaded = rock.tile_load %from {bounds = array<i64>, view = #rows} : (memref<64xf32>) -> !down
  %moved = rock.tile_convert %loaded : !down to !along
  rock.tile_store %moved, %to {bounds = array<i64>, method = #rock<StoreMethod set>, view = #rows}
      : (!along, memref<64xf32>) -> ()
  return
}
