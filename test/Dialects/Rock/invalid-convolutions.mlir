// RUN: rocmlir-opt %s --split-input-file --verify-diagnostics

func.func @f(%w: memref<1x4x2x3x3xf32>, %x: memref<1x1x2x8x8xf32>, %y: memref<1x1x4x6x5xf32>) {
  // expected-error @+1 {{has 5 along '1o' of its output, but its other operands and its attributes make that 6}}
  rock.conv(%w, %x, %y) {filter_layout = ["g", "k", "c", "y", "x"],
    input_layout = ["ni", "gi", "ci", "hi", "wi"], output_layout = ["no", "go", "ko", "ho", "wo"],
    strides = [1 : index, 1 : index], dilations = [1, 1], padding = [0, 0, 0, 0]}
    : memref<1x4x2x3x3xf32>, memref<1x1x2x8x8xf32>, memref<1x1x4x6x5xf32>
  return
}

// -----

func.func @f(%w: memref<1x4x2x3x3xf32>, %x: memref<1x1x3x8x8xf32>, %y: memref<1x1x4x6x6xf32>) {
  // expected-error @+1 {{has 3 along 'ci' of its input}}
  rock.conv2d(%w, %x, %y) {filter_layout = ["g", "k", "c", "y", "x"],
    input_layout = ["ni", "gi", "ci", "hi", "wi"], output_layout = ["no", "go", "ko", "ho", "wo"],
    strides = [1 : index, 1 : index], dilations = [1, 1], padding = [0, 0, 0, 0]}
    : memref<1x4x2x3x3xf32>, memref<1x1x3x8x8xf32>, memref<1x1x4x6x6xf32>
  return
}

// -----

func.func @f(%w: memref<1x4x2x3x3xf32>, %x: memref<1x1x2x2x8xf32>, %y: memref<1x1x4x6x6xf32>) {
  // expected-error @+1 {{has a window larger than its input on axis 0}}
  rock.conv(%w, %x, %y) {filter_layout = ["g", "k", "c", "y", "x"],
    input_layout = ["ni", "gi", "ci", "hi", "wi"], output_layout = ["no", "go", "ko", "ho", "wo"],
    strides = [1 : index, 1 : index], dilations = [1, 1], padding = [0, 0, 0, 0]}
    : memref<1x4x2x3x3xf32>, memref<1x1x2x2x8xf32>, memref<1x1x4x6x6xf32>
  return
}

// -----

func.func @f(%w: memref<1x4x2x3x3xf32>, %x: memref<1x1x2x8x8xf32>, %y: memref<1x1x4x6x6xf32>) {
  // expected-error @+1 {{needs each of g, k, c, 0, 1 once in filter_layout}}
  rock.conv(%w, %x, %y) {filter_layout = ["g", "k", "c", "y", "0"],
    input_layout = ["ni", "gi", "ci", "hi", "wi"], output_layout = ["no", "go", "ko", "ho", "wo"],
    strides = [1 : index, 1 : index], dilations = [1, 1], padding = [0, 0, 0, 0]}
    : memref<1x4x2x3x3xf32>, memref<1x1x2x8x8xf32>, memref<1x1x4x6x6xf32>
  return
}

// -----

func.func @f(%w: memref<1x4x2x3x3xf32>, %x: memref<1x1x2x8x8xf32>, %y: memref<1x1x4x6x6xf32>) {
  // expected-error @+1 {{needs 2 integers in strides}}
  rock.conv(%w, %x, %y) {filter_layout = ["g", "k", "c", "y", "x"],
    input_layout = ["ni", "gi", "ci", "hi", "wi"], output_layout = ["no", "go", "ko", "ho", "wo"],
    strides = [1 : index], dilations = [1, 1], padding = [0, 0, 0, 0]}
    : memref<1x4x2x3x3xf32>, memref<1x1x2x8x8xf32>, memref<1x1x4x6x6xf32>
  return
}

// -----

func.func @f(%w: memref<1x4x2x3x3xf32>, %x: memref<1x1x2x8x8xf32>, %y: memref<1x1x4x6x6xf32>) {
  // expected-error @+1 {{has a stride of -1 on axis 1}}
  rock.conv(%w, %x, %y) {filter_layout = ["g", "k", "c", "y", "x"],
    input_layout = ["ni", "gi", "ci", "hi", "wi"], output_layout = ["no", "go", "ko", "ho", "wo"],
    strides = [1, -1], dilations = [1, 1], padding = [0, 0, 0, 0]}
    : memref<1x4x2x3x3xf32>, memref<1x1x2x8x8xf32>, memref<1x1x4x6x6xf32>
  return
}

// -----

func.func @f(%w: memref<1x4x2x3x3xf32>, %x: memref<1x2x8x8xf32>, %y: memref<1x1x4x6x6xf32>) {
  // expected-error @+1 {{its input has rank 4}}
  rock.conv(%w, %x, %y) {filter_layout = ["g", "k", "c", "y", "x"],
    input_layout = ["ni", "gi", "ci", "hi", "wi"], output_layout = ["no", "go", "ko", "ho", "wo"],
    strides = [1 : index, 1 : index], dilations = [1, 1], padding = [0, 0, 0, 0]}
    : memref<1x4x2x3x3xf32>, memref<1x2x8x8xf32>, memref<1x1x4x6x6xf32>
  return
}

// -----

func.func @f(%w: memref<1x4x2x3x3xf32>, %x: memref<1x1x2x?x8xf32>, %y: memref<1x1x4x6x6xf32>) {
  // expected-error @+1 {{may have a length `?` only for its batch}}
  rock.conv(%w, %x, %y) {filter_layout = ["g", "k", "c", "y", "x"],
    input_layout = ["ni", "gi", "ci", "hi", "wi"], output_layout = ["no", "go", "ko", "ho", "wo"],
    strides = [1 : index, 1 : index], dilations = [1, 1], padding = [0, 0, 0, 0]}
    : memref<1x4x2x3x3xf32>, memref<1x1x2x?x8xf32>, memref<1x1x4x6x6xf32>
  return
}

// -----

func.func @f(%w: memref<1x4x2x3x3xi8>, %x: memref<1x1x2x8x8xf32>, %y: memref<1x1x4x6x6xf32>) {
  // expected-error @+1 {{mixes integer and float inputs}}
  rock.conv(%w, %x, %y) {filter_layout = ["g", "k", "c", "y", "x"],
    input_layout = ["ni", "gi", "ci", "hi", "wi"], output_layout = ["no", "go", "ko", "ho", "wo"],
    strides = [1 : index, 1 : index], dilations = [1, 1], padding = [0, 0, 0, 0]}
    : memref<1x4x2x3x3xi8>, memref<1x1x2x8x8xf32>, memref<1x1x4x6x6xf32>
  return
}

// -----

func.func @f(%w: memref<1x4x2x3x3xf32>, %x: memref<1x1x2x8x8xf32>, %y: memref<1x1x4x6x6xf32>) {
  // expected-error @+1 {{has no phase 1 that holds a tap}}
  rock.conv_bwd_data(%w, %x, %y) {filter_layout = ["g", "k", "c", "y", "x"],
    input_layout = ["ni", "gi", "ci", "hi", "wi"], output_layout = ["no", "go", "ko", "ho", "wo"],
    strides = [1 : index, 1 : index], dilations = [1, 1], padding = [0, 0, 0, 0],
    kernelId = 1 : index, usesV4R1 = true}
    : memref<1x4x2x3x3xf32>, memref<1x1x2x8x8xf32>, memref<1x1x4x6x6xf32>
  return
}

// -----

func.func @f(%w: memref<1x4x2x3x3xf32>, %x: memref<1x1x2x8x8xf32>, %y: memref<1x1x4x6x6xf32>) {
  // expected-error @+1 {{computes no gradient of a filter}}
  rock.conv_bwd_weight(%w, %x, %y) {filter_layout = ["g", "k", "c", "y", "x"],
    input_layout = ["ni", "gi", "ci", "hi", "wi"], output_layout = ["no", "go", "ko", "ho", "wo"],
    strides = [1 : index, 1 : index], dilations = [1, 1], padding = [0, 0, 0, 0]}
    : memref<1x4x2x3x3xf32>, memref<1x1x2x8x8xf32>, memref<1x1x4x6x6xf32>
  return
}

// -----

func.func @f(%w: memref<1x4x2x3x3xf32>, %x: memref<1x1x2x8x8xf32>, %y: memref<1x1x4x6x6xf32>) {
  // expected-error @+1 {{a convolution and a GEMM need a kernel each}}
  rock.conv_elementwise_gemm(%w, %x, %y) {filter_layout = ["g", "k", "c", "y", "x"],
    input_layout = ["ni", "gi", "ci", "hi", "wi"], output_layout = ["no", "go", "ko", "ho", "wo"],
    strides = [1 : index, 1 : index], dilations = [1, 1], padding = [0, 0, 0, 0]}
    : memref<1x4x2x3x3xf32>, memref<1x1x2x8x8xf32>, memref<1x1x4x6x6xf32>
  return
}

// -----

!w = tensor<1x4x3x3x3xf32>
!x = tensor<1x1x3x7x7xf32>
!y = tensor<1x1x4x3x3xf32>
func.func @f(%w: !w, %x: !x, %y: !y) -> !x {
  // expected-error @+1 {{writes only one phase of its input, so it needs memrefs}}
  %r = rock.conv_bwd_data(%w, %x, %y) {filter_layout = ["g", "k", "c", "0", "1"],
    input_layout = ["ni", "gi", "ci", "0i", "1i"], output_layout = ["no", "go", "ko", "0o", "1o"],
    strides = [2, 2], dilations = [1, 1], padding = [0, 0, 0, 0], kernelId = 1 : index,
    usesV4R1 = true} : !w, !x, !y -> !x
  return %r : !x
}
