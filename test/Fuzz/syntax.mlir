// Input that once crashed, hung or overflowed a parser or a verifier.
// RUN: rocmlir-opt %s --split-input-file --verify-diagnostics

#same = #rock.transform_map<affine_map<(i) -> (i)> by [<PassThrough [i] at [0] -> [i] at [0]>] bounds = [4] -> [4]>
func.func @view_of_itself() {
  // expected-error @+1 {{is not a view of a 'tensor<2x2xf32>'}}
  %1 = rock.tensor_untransform_cast %0 aka %0 : tensor<4xf32> to tensor<2x2xf32>
  %0 = rock.transform %0 by #same : tensor<4xf32> to tensor<4xf32>
  return
}

// -----

!long = memref<4294967296x1xf32>
func.func @scores_overflow(%x: !long) {
  // expected-error @+1 {{the first product, of shape [1, 4294967296, 4294967296], has 2^63 elements or more}}
  rock.attention {
    qk = %x * tr %x : !long, !long
    %x = softmax(qk) * %x : !long -> !long
  }
  return
}

// -----

!long = memref<4294967296x1xf32>
func.func @product_overflows(%x: !long) {
  // expected-error @+1 {{has 2^63 elements or more}}
  rock.gemm_elementwise_gemm {
    ab = %x * tr %x : !long, !long
    %x = ab * %x : !long -> !long
  }
  return
}

// -----

!many = memref<4611686018427387904x1x1xf32>
func.func @splits_overflow(%x: !many) {
  // expected-error @+1 {{the batch of Q times splitKV is 2^63 or more}}
  rock.attention {
    qk = %x * %x : !many, !many
    lse = %x : !many
    %x = softmax(qk) * %x : !many -> !many
  } {splitKV = 2 : i32}
  return
}

// -----

!cube = tensor<2x2x2xf32>
func.func @gridwise_splits_overflow(%x: !cube) {
  // expected-error @+1 {{needs a batch times splits below 2^63}}
  %r:2 = rock.gridwise_attention %x, %x, %x { ^bb0(%raw: !cube): rock.yield %raw : !cube }
    {scoreOperandType = f32, valueOperandType = f32, splits = 4611686018427387904}
    : (!cube, !cube, !cube) -> (!cube, tensor<2x2xf32>)
  return
}

// -----

!square = tensor<4x4xf32>
func.func @wide_position(%x: !square) {
  %last = arith.constant dense<18446744073709551616> : tensor<1xi128>
  // expected-error @+1 {{currentSeqLen has elements of type 'i128'}}
  %r = rock.attention {
    qk = %x * %x : !square, !square
    currentSeqLen = (%last : tensor<1xi128>)
    %x = softmax(qk) * %x : !square -> !square
  } -> !square
  return
}

// -----

!square = memref<4x4xf32>
func.func @wide_index(%x: !square) {
  rock.attention {
    qk = %x * %x : !square, !square
    %x = softmax(qk) * %x : !square -> !square
  // expected-error @+1 {{has a firstGemmIdx that does not fit 64 bits}}
  } {firstGemmIdx = 18446744073709551616 : i128}
  return
}

// -----

// expected-error @+1 {{a tile in LDS has at most 1048576 rows and columns}}
#huge = #rock.shared<rows = 4294967296, columns = 4294967296, contiguousAxis = 1, panel = 4, swizzle = []>

// -----

!tile = tensor<1x4xf32, #rock.layout<registers = [4, 1, 1], threads = []>>
#shared = #rock.shared<rows = 1, columns = 4, contiguousAxis = 1, panel = 4, swizzle = []>
func.func @step_overflows(%lds: memref<16xi8, 3>) {
  // expected-error @+1 {{reaches outside the tile in LDS}}
  %r = rock.lds_read %lds {shared = #shared, columnStep = 4611686018427387904} : memref<16xi8, 3> to !tile
  return
}

// -----

!tile = tensor<1x4xf32, #rock.layout<registers = [4, 1, 1], threads = []>>
#shared = #rock.shared<rows = 1, columns = 4, contiguousAxis = 1, panel = 4, swizzle = []>
func.func @buffers(%huge: memref<4611686018427387904xf32, 3>, %odd: memref<16xcomplex<f32>, 3>) {
  %fits = rock.lds_read %huge {shared = #shared} : memref<4611686018427387904xf32, 3> to !tile
  // expected-error @+1 {{needs a buffer of numbers or vectors of them}}
  %r = rock.lds_read %odd {shared = #shared} : memref<16xcomplex<f32>, 3> to !tile
  return
}

// -----

!tile = tensor<1x4xcomplex<f32>, #rock.layout<registers = [4, 1, 1], threads = []>>
#shared = #rock.shared<rows = 1, columns = 4, contiguousAxis = 1, panel = 4, swizzle = []>
func.func @tile_of_no_numbers(%lds: memref<64xi8, 3>) {
  // expected-error @+1 {{must be a tensor with a #rock.layout}}
  %r = rock.lds_read %lds {shared = #shared} : memref<64xi8, 3> to !tile
  return
}

// -----

!tile = tensor<1x4xf32, #rock.layout<registers = [4, 1, 1], threads = []>>
func.func @column_before_the_first(%x: !tile) {
  // expected-error @+1 {{asks for elements that its source does not have}}
  %r = rock.tile_convert %x {firstColumn = -1} : !tile to !tile
  return
}

// -----

!regs = memref<2xf32, 5>
!scratch = memref<128xf32, 3>
#swap = #rock.transform_map<affine_map<(t, r) -> (r, t)> by [<PassThrough [t, r] at [0, 1] -> [t, r] at [1, 0]>] bounds = [64, 2] -> [2, 64]>
func.func @view_that_would_not_print(%regs: !regs, %scratch: !scratch) {
  // expected-error @+1 {{needs both threadView and registerView, or neither}}
  rock.blockwise_broadcast_reduce sum [#swap] %regs into %regs using %scratch
    {axis = 1 : index, blockSize = 64 : i32, threadView = []} : !regs using !scratch into !regs
  return
}

// -----

!square = memref<4x4xf32>
func.func @no_output(%x: !square) {
  // expected-error @+1 {{needs the size 1 at position 6 of operandSegmentSizes, not 0}}
  "rock.attention"(%x, %x, %x, %x) <{operandSegmentSizes = array<i32: 1, 1, 1, 1, 0>}> ({})
    : (!square, !square, !square, !square) -> ()
  return
}

// -----

!square = memref<4x4xf32>
func.func @no_destination(%x: !square) {
  // expected-error @+1 {{needs the size 1 at position 2 of operandSegmentSizes, not 0}}
  "rock.gemm"(%x, %x, %x) <{operandSegmentSizes = array<i32: 1, 1, 0, 1>}> : (!square, !square, !square) -> ()
  return
}

// -----

!cube = tensor<2x2x2xf32>
func.func @two_queries(%x: !cube) {
  // expected-error @+1 {{needs the size 1 at position 0 of operandSegmentSizes, not 2}}
  %r:2 = "rock.gridwise_attention"(%x, %x, %x) <{operandSegmentSizes = array<i32: 2, 1, 0, 0, 0, 0>,
    scoreOperandType = f32, valueOperandType = f32, splits = 1}> ({ ^bb0(%raw: !cube): rock.yield %raw : !cube })
    : (!cube, !cube, !cube) -> (!cube, tensor<2x2xf32>)
  return
}

// -----

!bytes = !migraphx.shaped<4x4xsi8, 4x1>
func.func @no_right_matrix(%x: !bytes) {
  // expected-error @+1 {{has operandSegmentSizes that do not fit its operands}}
  %r = "migraphx.quant_dot"(%x, %x) <{operandSegmentSizes = array<i32: 1, 0, 1, 0>}>
    : (!bytes, !bytes) -> !migraphx.shaped<4x4xsi32, 4x1>
  return
}

// -----

func.func @numbers_without_bits(%x: memref<3x3xf32>) attributes {rock.kernel = 0 : i0} {
  rock.attention {
    qk = %x * %x : memref<3x3xf32>, memref<3x3xf32>
    %x = softmax(qk) * %x : memref<3x3xf32> -> memref<3x3xf32>
  } {firstGemmIdx = 0 : i0}
  return
}
