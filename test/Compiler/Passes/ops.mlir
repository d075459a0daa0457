// The ops below the user's level print in a form that parses back to the same IR.
// RUN: rocmlir-opt %s --mlir-print-op-generic -o %t
// RUN: rocmlir-opt %s | rocmlir-opt --mlir-print-op-generic | diff - %t

func.func @gridwise(%x: memref<24xf16>, %y: memref<4xf32>, %last: tensor<2xi32>) {
  %flat = rock.input %x : memref<24xf16> to tensor<24xf16>
  %a = rock.reindex %flat {view = affine_map<(g, m, k) -> (g * 12 + m * 6 + k, 4 - k)>} : tensor<24xf16> to tensor<2x2x6xf16>
  %c = rock.gridwise_gemm %a, %a {aType = f16, bType = f16} : (tensor<2x2x6xf16>, tensor<2x2x6xf16>) -> tensor<2x2x2xf32>
  %sums = rock.gridwise_reduce sum %c {axis = 2} : tensor<2x2x2xf32> to tensor<2x2x1xf32>
  rock.output atomic_add %sums to %y {view = affine_map<(g, m, n) -> (g * 2 + m)>} : tensor<2x2x1xf32> to memref<4xf32>
  %rows = rock.iota 1 : tensor<2x2xi32>
  %picked = rock.gather %rows[%rows] {axis = 0 : index} : tensor<2x2xi32>, tensor<2x2xi32> -> tensor<2x2xi32>
  %out, %lse = rock.gridwise_attention %a, %a, %c last %last prefix %last {
  ^bb0(%raw: tensor<2x2x2xf32>):
    rock.yield %raw : tensor<2x2x2xf32>
  } {scoreOperandType = f16, valueOperandType = f16, softmax, causal, window = 3, splits = 1}
    : (tensor<2x2x6xf16>, tensor<2x2x6xf16>, tensor<2x2x2xf32>, tensor<2xi32>, tensor<2xi32>) -> (tensor<2x2x2xf32>, tensor<2x2xf32>)
  return
}

!tile = tensor<16x16xf32, #rock.layout<registers = [4, 1, 1], threads = [16, 0, 1, 4, 1, 4]>>
!sums = tensor<16x1xf32, #rock.layout<registers = [], threads = [16, 0, 1, 4, -1, 0]>>
!lds = memref<1024xi8, #gpu.address_space<workgroup>>
#shared = #rock.shared<rows = 16, columns = 16, contiguousAxis = 1, panel = 16, swizzle = [0, 0, 0, 0, 0, 4]>
#view = affine_map<(m, n)[s] -> (s * 256 + m * 16 + n, 14 - n)>

func.func @tiles(%x: memref<512xf32>, %s: i32) {
  %first = rock.alloc() {offset = 0} : !lds
  %second = rock.alloc() : !lds
  %group = rock.workgroup_id : index
  %buffer = rock.extract_multibuffer(%first, %second)[%group](!lds, !lds) : !lds
  %other = rock.extract_multibuffer(%first, %second)[%s : i32](!lds, !lds) : !lds
  %a = rock.stage {
    %0 = rock.tile_load %x, %s {view = #view, bounds = array<i64: 2>} : (memref<512xf32>, i32) -> !tile
    rock.yield %0 : !tile
  } {name = "load", lag = 1 : i32, cluster = 0 : i32, rank = 2 : i32} : !tile
  rock.lds_write %a to %buffer {shared = #shared} : !tile to !lds
  rock.tile_copy %x, %other, %s {view = #view, bounds = array<i64: 2>, shared = #shared, vector = 1, instructions = 4}
    : (memref<512xf32>, !lds, i32) -> ()
  rock.async_wait {copies = 0 : i32, instructions = 0 : i32}
  rock.lds_barrier
  %b = rock.lds_read %other {shared = #shared} : !lds to !tile
  %c = rock.tile_mma "16x16x4_f32_f32" %a, %b, %a : !tile, !tile, !tile
  rock.cluster_end
  %sums = rock.tile_reduce max %c {axis = 1, lanes = 64} : !tile to !sums
  %spread = rock.tile_convert %sums : !sums to !tile
  %r:4 = rock.tile_unpack %spread : (!tile) -> (f32, f32, f32, f32)
  %splat = rock.tile_pack %r#2 : (f32) -> !tile
  %valid = rock.tile_index %s {view = #view, bounds = array<i64: 2>}
    : (i32) -> tensor<16x16xi1, #rock.layout<registers = [4, 1, 1], threads = [16, 0, 1, 4, 1, 4]>>
  rock.tile_store %splat, %x, %s {view = #view, bounds = array<i64: 2>, method = #rock<StoreMethod set>}
    : (!tile, memref<512xf32>, i32) -> ()
  rock.workgroup_barrier
  return
}

!regs = memref<2xf32, #gpu.address_space<private>>
!scratch = memref<128xf32, #gpu.address_space<workgroup>>
#swap = #rock.transform_map<affine_map<(t, r) -> (r, t)> by [<PassThrough [t, r] at [0, 1] -> [t, r] at [1, 0]>] bounds = [64, 2] -> [2, 64]>

func.func @by_hand(%x: memref<2x64xf32>, %regs: !regs, %scratch: !scratch) {
  %thread = rock.workitem_id : index
  rock.threadwise_read_into {forceUnroll} [#swap](%x)[%thread] -> %regs : memref<2x64xf32> -> !regs
  rock.threadwise_read_into [](%regs) -> %regs : !regs -> !regs
  rock.blockwise_broadcast_reduce sum [#swap] %regs into %regs, [#swap] %regs using %scratch
    {axis = 1 : index, blockSize = 64 : i32} : !regs using !scratch into !regs, !regs
  rock.threadwise_write_all %regs -> [#swap](%x)[%thread] by atomic_add : !regs -> memref<2x64xf32>
  return
}

func.func @threads(%x: memref<512xf32>, %lds: !lds, %i: i32, %valid: i1) {
  %v = rock.global_load %x, %i, %i, %valid {constant = 16, alignment = 4} : (memref<512xf32>, i32, i32, i1) -> f32
  rock.global_load_to_lds %lds, %i, %x, %i, %i {constant = 0, alignment = 4, bytes = 4, last} : (!lds, i32, memref<512xf32>, i32, i32) -> ()
  rock.lds_store %v, %lds, %i {constant = 8} : (f32, !lds, i32) -> ()
  %w = rock.lds_load %lds, %i {constant = 0} : (!lds, i32) -> vector<4xf32>
  rock.order_fence
  %c = rock.mma %v, %v, %w {atom = "16x16x4_f32_f32"} : (f32, f32, vector<4xf32>) -> vector<4xf32>
  %sum = rock.lane_reduce %v {method = #rock<ReduceMethod sum>, distance = 16} : (f32) -> f32
  %any = rock.wave_any %valid : (i1) -> i1
  %same = rock.wave_uniform %i : (i32) -> i32
  rock.global_store %c, %x, %same, %i {constant = 0, alignment = 16, method = #rock<StoreMethod set>} : (vector<4xf32>, memref<512xf32>, i32, i32) -> ()
  return
}

func.func @asynchronous(%lds: !lds, %c: !tile, %sum: vector<4xf32>, %i: i32) {
  %d, %token = rock.tile_mma_async %lds, %lds, %c {atom = "any", sharedA = #shared, sharedB = #shared}
    : (!lds, !lds, !tile) -> (!tile, i1)
  %e = rock.tile_mma_wait %token, %d, %lds {operandSegmentSizes = array<i32: 1, 1, 1>} : (i1, !tile, !lds) -> !tile
  %matrix = rock.lds_matrix %lds, %i {constant = 16, swizzleBytes = 64, leadingBytes = 512, strideBytes = 512, transposed} : (!lds, i32) -> i64
  rock.mma_fence
  rock.mma_commit
  %done = rock.mma_wait %sum {pending = 1} : (vector<4xf32>) -> vector<4xf32>
  return
}

func.func @lanes_and_hints(%i: i32) {
  %low, %high = rock.lane_swap %i, %i {distance = 32} : (i32, i32) -> (i32, i32)
  %read = rock.lane_read %low, %high : (i32, i32) -> i32
  rock.priority 1
  rock.load_wait {lds = 0 : i32, global = 2 : i32}
  return
}

func.func @narrow_floats(%bits: tensor<1x2x32xi8>) {
  %wide = rock.widen f8E4M3FN %bits : tensor<1x2x32xi8> to tensor<1x2x32xf32>
  %a = rock.scaled %wide by %bits {block = 32} : tensor<1x2x32xf32> by tensor<1x2x32xi8>
  %c = rock.gridwise_gemm %a, %a {aType = f8E4M3FN, bType = f8E4M3FN} : (tensor<1x2x32xf32>, tensor<1x2x32xf32>) -> tensor<1x2x2xf32>
  return
}
