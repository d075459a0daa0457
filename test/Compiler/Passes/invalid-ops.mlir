// What the verifiers below the user's level say.
// RUN: rocmlir-opt %s --split-input-file --verify-diagnostics

func.func @f(%x: memref<2x64xf32>, %cube: tensor<2x2x2xf32>) {
  // expected-error @+1 {{needs a view from 3 to 1 coordinates}}
  rock.output set %cube to %x {view = affine_map<(i) -> (i)>} : tensor<2x2x2xf32> to memref<2x64xf32>
  return
}

// -----

func.func @f(%cube: tensor<2x2x2xf32>) {
  // expected-error @+1 {{multiplies and divides only by constants}}
  %r = rock.reindex %cube {view = affine_map<(i)[s] -> (i * s, 0, 0)>} : tensor<2x2x2xf32> to tensor<2xf32>
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{has no such axis}}
  %r = rock.iota 1 : tensor<3xi32>
  return
}

// -----

func.func @f(%cube: tensor<2x2x2xf32>) {
  // expected-error @+1 {{needs a result of shape [2, 1, 2]}}
  %r = rock.gridwise_reduce sum %cube {axis = 1} : tensor<2x2x2xf32> to tensor<2x2x2xf32>
  return
}

// -----

func.func @f(%cube: tensor<2x2x2xf32>, %wide: tensor<2x2x6xf32>) {
  // expected-error @+1 {{needs b of shape [2, 2, 2]}}
  %r = rock.gridwise_gemm %cube, %wide {aType = f32, bType = f32} : (tensor<2x2x2xf32>, tensor<2x2x6xf32>) -> tensor<2x2x2xf32>
  return
}

// -----

func.func @f(%cube: tensor<2x2x2xf32>, %odd: tensor<3x2x2xf32>) {
  // expected-error @+1 {{needs a batch of values that divides the batch of queries}}
  %r:2 = rock.gridwise_attention %cube, %cube, %odd { ^bb0(%raw: tensor<2x2x2xf32>): rock.yield %raw : tensor<2x2x2xf32> } {scoreOperandType = f32, valueOperandType = f32, splits = 1} : (tensor<2x2x2xf32>, tensor<2x2x2xf32>, tensor<3x2x2xf32>) -> (tensor<2x2x2xf32>, tensor<2x2xf32>)
  return
}

// -----

func.func @f(%cube: tensor<2x2x2xf32>) {
  // expected-error @+1 {{needs a region from one tensor of scores to another}}
  %r:2 = rock.gridwise_attention %cube, %cube, %cube { ^bb0(%raw: tensor<2x2x2xf32>): rock.yield } {scoreOperandType = f32, valueOperandType = f32, splits = 1} : (tensor<2x2x2xf32>, tensor<2x2x2xf32>, tensor<2x2x2xf32>) -> (tensor<2x2x2xf32>, tensor<2x2xf32>)
  return
}

// -----

func.func @f(%cube: tensor<2x2x2xf32>, %n: tensor<3xi32>) {
  // expected-error @+1 {{needs lastKey of shape [2]}}
  %r:2 = rock.gridwise_attention %cube, %cube, %cube last %n { ^bb0(%raw: tensor<2x2x2xf32>): rock.yield %raw : tensor<2x2x2xf32> } {scoreOperandType = f32, valueOperandType = f32, splits = 1} : (tensor<2x2x2xf32>, tensor<2x2x2xf32>, tensor<2x2x2xf32>, tensor<3xi32>) -> (tensor<2x2x2xf32>, tensor<2x2xf32>)
  return
}

// -----

// expected-error @+1 {{a digit is a positive size, an axis}}
#a = #rock.layout<registers = [4, 2, 1], threads = []>

// -----

// expected-error @+1 {{a layout's counts and strides are at most}}
#a = #rock.layout<registers = [65536, 0, 1, 65536, 1, 1], threads = []>

// -----

// expected-error @+1 {{the panel must divide}}
#a = #rock.shared<rows = 4, columns = 6, contiguousAxis = 1, panel = 4, swizzle = []>

// -----

// expected-error @+1 {{bit 1 of a swizzle may flip only lower bits}}
#a = #rock.shared<rows = 4, columns = 4, contiguousAxis = 1, panel = 4, swizzle = [0, 2]>

// -----

func.func @f() {
  // expected-error @+1 {{needs the workgroup or the private address space}}
  %r = rock.alloc() : memref<2x64xf32>
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{needs a size above 0}}
  %r = rock.alloc() : memref<0xf32, #gpu.address_space<private>>
  return
}

// -----

!lds = memref<1024xi8, #gpu.address_space<workgroup>>
!small = memref<64xi8, #gpu.address_space<workgroup>>
func.func @f(%lds: !lds, %small: !small, %i: index) {
  // expected-error @+1 {{needs one or more buffers of its result's type}}
  %r = rock.extract_multibuffer(%lds, %small)[%i](!lds, !small) : !lds
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{ends in a rock.yield of its results}}
  %r = rock.stage { rock.yield } : f32
  return
}

// -----

!tile = tensor<16x16xf32, #rock.layout<registers = [4, 1, 1], threads = [16, 0, 1, 4, 1, 4]>>
func.func @f(%x: memref<2x64xf32>) {
  // expected-error @+1 {{needs a view from 2 coordinates}}
  %r = rock.tile_load %x {view = affine_map<(i) -> (i)>, bounds = array<i64>} : (memref<2x64xf32>) -> !tile
  return
}

// -----

!tile = tensor<16x16xf32, #rock.layout<registers = [4, 1, 1], threads = [16, 0, 1, 4, 1, 4]>>
func.func @f(%x: memref<2x64xf32>) {
  // expected-error @+1 {{needs one operand and one bound for each symbol}}
  %r = rock.tile_load %x {view = affine_map<(i, j)[s] -> (s)>, bounds = array<i64>} : (memref<2x64xf32>) -> !tile
  return
}

// -----

!tile = tensor<16x16xf32, #rock.layout<registers = [4, 1, 1], threads = [16, 0, 1, 4, 1, 4]>>
func.func @f(%tile: !tile, %x: memref<2x64xf32>) {
  // expected-error @+1 {{needs a buffer in LDS}}
  rock.lds_write %tile to %x {shared = #rock.shared<rows = 16, columns = 16, contiguousAxis = 1, panel = 8, swizzle = []>} : !tile to memref<2x64xf32>
  return
}

// -----

!tile = tensor<16x16xf32, #rock.layout<registers = [4, 1, 1], threads = [16, 0, 1, 4, 1, 4]>>
!lds = memref<1024xi8, #gpu.address_space<workgroup>>
func.func @f(%lds: !lds) {
  // expected-error @+1 {{reaches outside the tile in LDS}}
  %r = rock.lds_read %lds {shared = #rock.shared<rows = 16, columns = 8, contiguousAxis = 1, panel = 8, swizzle = []>} : !lds to !tile
  return
}

// -----

!tile = tensor<16x16xf32, #rock.layout<registers = [4, 1, 1], threads = [16, 0, 1, 4, 1, 4]>>
!small = memref<64xi8, #gpu.address_space<workgroup>>
func.func @f(%small: !small) {
  // expected-error @+1 {{needs a buffer of 1024 bytes}}
  %r = rock.lds_read %small {shared = #rock.shared<rows = 16, columns = 16, contiguousAxis = 1, panel = 8, swizzle = []>} : !small to !tile
  return
}

// -----

!tile = tensor<16x16xf32, #rock.layout<registers = [4, 1, 1], threads = [16, 0, 1, 4, 1, 4]>>
!thin = tensor<16x4xf32, #rock.layout<registers = [], threads = [16, 0, 1, 4, 1, 1]>>
func.func @f(%tile: !tile, %thin: !thin) {
  // expected-error @+1 {{needs a of m x k, b of n x k and c of m x n}}
  %r = rock.tile_mma "any" %tile, %thin, %tile : !tile, !thin, !tile
  return
}

// -----

!tile = tensor<16x16xf32, #rock.layout<registers = [4, 1, 1], threads = [16, 0, 1, 4, 1, 4]>>
!thin = tensor<16x4xf32, #rock.layout<registers = [], threads = [16, 0, 1, 4, 1, 1]>>
func.func @f(%tile: !tile) {
  // expected-error @+1 {{must give}}
  %r = rock.tile_reduce sum %tile {axis = 1, lanes = 64} : !tile to !thin
  return
}

// -----

!tile = tensor<16x16xf32, #rock.layout<registers = [4, 1, 1], threads = [16, 0, 1, 4, 1, 4]>>
!thin = tensor<16x4xf32, #rock.layout<registers = [], threads = [16, 0, 1, 4, 1, 1]>>
func.func @f(%thin: !thin) {
  // expected-error @+1 {{asks for elements that its source does not have}}
  %r = rock.tile_convert %thin : !thin to !tile
  return
}

// -----

!tile = tensor<16x16xf32, #rock.layout<registers = [4, 1, 1], threads = [16, 0, 1, 4, 1, 4]>>
func.func @f(%f: f32) {
  // expected-error @+1 {{needs 4 values of type 'f32'}}
  %r = rock.tile_pack %f, %f : (f32, f32) -> !tile
  return
}

// -----

!bytes = memref<2xi8, #gpu.address_space<private>>
!scratch = memref<128xf32, #gpu.address_space<workgroup>>
#swap = #rock.transform_map<affine_map<(t, r) -> (r, t)> by [<PassThrough [t, r] at [0, 1] -> [t, r] at [1, 0]>] bounds = [64, 2] -> [2, 64]>
func.func @f(%bytes: !bytes, %scratch: !scratch) {
  // expected-error @+1 {{reduces f32, f16, bf16 or i32, not 'i8'}}
  rock.blockwise_broadcast_reduce sum [#swap] %bytes into %bytes using %scratch {axis = 1 : index, blockSize = 64 : i32} : !bytes using !scratch into !bytes
  return
}

// -----

!regs = memref<2xf32, #gpu.address_space<private>>
!scratch = memref<128xf32, #gpu.address_space<workgroup>>
#swap = #rock.transform_map<affine_map<(t, r) -> (r, t)> by [<PassThrough [t, r] at [0, 1] -> [t, r] at [1, 0]>] bounds = [64, 2] -> [2, 64]>
func.func @f(%regs: !regs, %scratch: !scratch) {
  // expected-error @+1 {{needs a view from [32, 2]}}
  rock.blockwise_broadcast_reduce sum [#swap] %regs into %regs using %scratch {axis = 1 : index, blockSize = 32 : i32} : !regs using !scratch into !regs
  return
}

// -----

!regs = memref<2xf32, #gpu.address_space<private>>
!scratch = memref<128xf32, #gpu.address_space<workgroup>>
#swap = #rock.transform_map<affine_map<(t, r) -> (r, t)> by [<PassThrough [t, r] at [0, 1] -> [t, r] at [1, 0]>] bounds = [64, 2] -> [2, 64]>
func.func @f(%regs: !regs, %scratch: !scratch) {
  // expected-error @+1 {{has a view that ends in [2, 64] before one that starts from [64, 2]}}
  rock.blockwise_broadcast_reduce sum [#swap, #swap] %regs into %regs using %scratch {axis = 1 : index, blockSize = 64 : i32} : !regs using !scratch into !regs
  return
}

// -----

!regs = memref<2xf32, #gpu.address_space<private>>
!scratch = memref<128xf32, #gpu.address_space<workgroup>>
#swap = #rock.transform_map<affine_map<(t, r) -> (r, t)> by [<PassThrough [t, r] at [0, 1] -> [t, r] at [1, 0]>] bounds = [64, 2] -> [2, 64]>
func.func @f(%regs: !regs, %scratch: !scratch) {
  // expected-error @+1 {{has no axis 2 in a tile of rank 2}}
  rock.blockwise_broadcast_reduce sum [#swap] %regs into %regs using %scratch {axis = 2 : index, blockSize = 64 : i32} : !regs using !scratch into !regs
  return
}

// -----

!small = memref<64xi8, #gpu.address_space<workgroup>>
!regs = memref<2xf32, #gpu.address_space<private>>
#swap = #rock.transform_map<affine_map<(t, r) -> (r, t)> by [<PassThrough [t, r] at [0, 1] -> [t, r] at [1, 0]>] bounds = [64, 2] -> [2, 64]>
func.func @f(%small: !small, %regs: !regs) {
  // expected-error @+1 {{needs a flat LDS workspace of at least 128}}
  rock.blockwise_broadcast_reduce sum [#swap] %regs into %regs using %small {axis = 1 : index, blockSize = 64 : i32} : !regs using !small into !regs
  return
}

// -----

func.func @f(%x: memref<2x64xf32>, %i: index) {
  // expected-error @+1 {{needs registers as a flat private memref}}
  rock.threadwise_read_into [](%x)[%i] -> %x : memref<2x64xf32> -> memref<2x64xf32>
  return
}

// -----

!regs = memref<2xf32, #gpu.address_space<private>>
!scratch = memref<128xf32, #gpu.address_space<workgroup>>
#swap = #rock.transform_map<affine_map<(t, r) -> (r, t)> by [<PassThrough [t, r] at [0, 1] -> [t, r] at [1, 0]>] bounds = [64, 2] -> [2, 64]>
func.func @f(%regs: !regs, %scratch: !scratch, %i: index) {
  // expected-error @+1 {{needs views that end in [128]}}
  rock.threadwise_read_into [#swap](%scratch)[%i] -> %regs : !scratch -> !regs
  return
}

// -----

!regs = memref<2xf32, #gpu.address_space<private>>
#swap = #rock.transform_map<affine_map<(t, r) -> (r, t)> by [<PassThrough [t, r] at [0, 1] -> [t, r] at [1, 0]>] bounds = [64, 2] -> [2, 64]>
func.func @f(%regs: !regs, %x: memref<2x64xf32>) {
  // expected-error @+1 {{needs views that start from 0 indices and 2 registers}}
  rock.threadwise_write_all %regs -> [#swap](%x) by set : !regs -> memref<2x64xf32>
  return
}

// -----

!bytes = memref<2xi8, #gpu.address_space<private>>
#swap = #rock.transform_map<affine_map<(t, r) -> (r, t)> by [<PassThrough [t, r] at [0, 1] -> [t, r] at [1, 0]>] bounds = [64, 2] -> [2, 64]>
func.func @f(%bytes: !bytes, %x: memref<2x64xf32>, %i: index) {
  // expected-error @+1 {{needs one element type on both sides}}
  rock.threadwise_write_all %bytes -> [#swap](%x)[%i] by set : !bytes -> memref<2x64xf32>
  return
}

// -----

!ring = memref<3000xi8, #gpu.address_space<workgroup>>
!signals = memref<112xi8, #gpu.address_space<workgroup>>
func.func @f(%ring: !ring, %signals: !signals) {
  // expected-error @+1 {{needs bytes in LDS: a ring of equal slots, and 16 for the signals of each}}
  rock.ring_release %ring, %signals : (!ring, !signals) -> ()
  return
}

// -----

!ring = memref<3072xi8, #gpu.address_space<workgroup>>
!signals = memref<48xi8, #gpu.address_space<workgroup>>
func.func @f(%ring: !ring, %signals: !signals) {
  // expected-error @+1 {{gives the bytes of one slot}}
  %slot = rock.ring_acquire %ring, %signals : (!ring, !signals) -> !ring
  return
}
