// What the verifiers of gemm, gemm_elementwise_gemm and reduce say.
// RUN: rocmlir-opt %s --split-input-file --verify-diagnostics

func.func @f(%a: memref<6xf32>, %b: memref<3x4xf32>, %c: memref<2x4xf32>) {
  // expected-error @+1 {{A has rank 1, but must have rank 2 or 3}}
  rock.gemm %c = %a * %b storeMethod = set : memref<2x4xf32> = memref<6xf32> * memref<3x4xf32>
  return
}

// -----

func.func @f(%a: memref<0x3xf32>, %b: memref<3x4xf32>, %c: memref<2x4xf32>) {
  // expected-error @+1 {{has the empty operand}}
  rock.gemm %c = %a * %b storeMethod = set : memref<2x4xf32> = memref<0x3xf32> * memref<3x4xf32>
  return
}

// -----

func.func @f(%a: memref<2x3xf32>, %b: tensor<3x4xf32>, %c: memref<2x4xf32>) {
  // expected-error @+1 {{mixes tensor and memref operands}}
  rock.gemm %c = %a * %b storeMethod = set : memref<2x4xf32> = memref<2x3xf32> * tensor<3x4xf32>
  return
}

// -----

func.func @f(%a: tensor<2x3xf32>, %b: tensor<3x4xf32>, %c: tensor<2x4xf32>) {
  // expected-error @+1 {{must return the type of each tensor destination}}
  rock.gemm %c = %a * %b storeMethod = set : tensor<2x4xf32> = tensor<2x3xf32> * tensor<3x4xf32>
  return
}

// -----

func.func @f(%a: memref<2x3xf32>, %b: memref<3x4xf32>, %c: memref<2x4xf32>) {
  // expected-error @+1 {{writes to a memref, so it has no result}}
  %r = rock.gemm %c = %a * %b storeMethod = set : memref<2x4xf32> = memref<2x3xf32> * memref<3x4xf32> -> tensor<2x4xf32>
  return
}

// -----

func.func @f(%a: memref<2x3xf32>, %b: memref<3x4xf64>, %c: memref<2x4xf32>) {
  // expected-error @+1 {{B has elements of type 'f64', but must be f32, f16, bf16, i8}}
  rock.gemm %c = %a * %b storeMethod = set : memref<2x4xf32> = memref<2x3xf32> * memref<3x4xf64>
  return
}

// -----

func.func @f(%a: memref<2x3xf32>, %b: memref<3x4xf32>, %c: memref<2x4xi64>) {
  // expected-error @+1 {{C has elements of type 'i64'}}
  rock.gemm %c = %a * %b storeMethod = set : memref<2x4xi64> = memref<2x3xf32> * memref<3x4xf32>
  return
}

// -----

func.func @f(%a: memref<2x3xi8>, %b: memref<3x4xf32>, %c: memref<2x4xf32>) {
  // expected-error @+1 {{mixes integer and float inputs}}
  rock.gemm %c = %a * %b storeMethod = set : memref<2x4xf32> = memref<2x3xi8> * memref<3x4xf32>
  return
}

// -----

func.func @f(%a: memref<2x3xf32>, %b: memref<3x4xf32>, %c: memref<2x4xi32>) {
  // expected-error @+1 {{needs a float output for float inputs}}
  rock.gemm %c = %a * %b storeMethod = set : memref<2x4xi32> = memref<2x3xf32> * memref<3x4xf32>
  return
}

// -----

func.func @f(%a: memref<2x2x3xf32>, %b: memref<3x4xf32>, %c: memref<2x4xf32>) {
  // expected-error @+1 {{G is 2 in A but 1 in B}}
  rock.gemm %c = %a * %b storeMethod = set : memref<2x4xf32> = memref<2x2x3xf32> * memref<3x4xf32>
  return
}

// -----

func.func @f(%a: memref<2x3xf32>, %b: memref<3x4xf32>, %c: memref<5x4xf32>) {
  // expected-error @+1 {{M is 2 in A but 5 in C}}
  rock.gemm %c = %a * %b storeMethod = set : memref<5x4xf32> = memref<2x3xf32> * memref<3x4xf32>
  return
}

// -----

func.func @f(%a: memref<2x3xf32>, %b: memref<3x4xf32>, %c: memref<2x4xf32>) {
  // expected-error @+1 {{K is 3 in A but 4 in B}}
  rock.gemm %c = %a * tr %b storeMethod = set : memref<2x4xf32> = memref<2x3xf32> * memref<3x4xf32>
  return
}

// -----

func.func @f(%a: memref<2x3xf32>, %b: memref<3x4xf32>, %c: memref<2x5xf32>) {
  // expected-error @+1 {{N is 4 in B but 5 in C}}
  rock.gemm %c = %a * %b storeMethod = set : memref<2x5xf32> = memref<2x3xf32> * memref<3x4xf32>
  return
}

// -----

func.func @f(%a: memref<2x3xf4E2M1FN>, %b: memref<3x4xf4E2M1FN>, %c: memref<2x4xf32>, %sa: memref<2x3xf32>, %sb: memref<3x4xf32>) {
  // expected-error @+1 {{needs a scale for both A and B}}
  rock.gemm %c = %a scaled by %sa * %b storeMethod = set : memref<2x4xf32> = memref<2x3xf4E2M1FN> scaled by memref<2x3xf32> * memref<3x4xf4E2M1FN>
  return
}

// -----

func.func @f(%a: memref<2x3xf4E2M1FN>, %b: memref<3x4xf4E2M1FN>, %c: memref<2x4xf32>, %sa: memref<2x3xf16>, %sb: memref<3x4xf32>) {
  // expected-error @+1 {{the scale of A has elements of type 'f16', but must be f8E8M0FNU or f32}}
  rock.gemm %c = %a scaled by %sa * %b scaled by %sb storeMethod = set : memref<2x4xf32> = memref<2x3xf4E2M1FN> scaled by memref<2x3xf16> * memref<3x4xf4E2M1FN> scaled by memref<3x4xf32>
  return
}

// -----

func.func @f(%a: memref<2x3xf16>, %b: memref<3x4xf4E2M1FN>, %c: memref<2x4xf32>, %sa: memref<2x3xf32>, %sb: memref<3x4xf32>) {
  // expected-error @+1 {{must be f4E2M1FN or an 8-bit float to take a scale}}
  rock.gemm %c = %a scaled by %sa * %b scaled by %sb storeMethod = set : memref<2x4xf32> = memref<2x3xf16> scaled by memref<2x3xf32> * memref<3x4xf4E2M1FN> scaled by memref<3x4xf32>
  return
}

// -----

func.func @f(%a: memref<2x3xf4E2M1FN>, %b: memref<3x4xf4E2M1FN>, %c: memref<2x4xf32>, %sa: memref<2x3xf32>, %sb: memref<1x4xf32>) {
  // expected-error @+1 {{K is 3 in B but 1 in its scale}}
  rock.gemm %c = %a scaled by %sa * %b scaled by %sb storeMethod = set : memref<2x4xf32> = memref<2x3xf4E2M1FN> scaled by memref<2x3xf32> * memref<3x4xf4E2M1FN> scaled by memref<1x4xf32>
  return
}

// -----

func.func @f(%a: memref<2x3xf32>, %b: memref<3x4xf32>, %c: memref<2x4xf32>) {
  // expected-error @+1 {{has no destination, as in the Triton-based rock compiler}}
  %r = rock.gemm %a * %b : memref<2x3xf32> * memref<3x4xf32> -> memref<2x4xf32>
  return
}

// -----

func.func @f(%a: memref<2x3xf32>, %b: memref<3x4xf32>, %c: memref<2x4xf32>) {
  // expected-error @+1 {{belongs to the Triton-based rock compiler}}
  rock.store %a to %c by set : memref<2x3xf32> -> memref<2x4xf32>
  return
}

// -----

func.func @f(%a: memref<2x3xf32>, %b: memref<3x4xf32>, %c: memref<2x4xf32>) {
  // expected-error @+1 {{schedule version 5 is not 1, 2, 3 or 4}}
  %0 = arith.constant {v = #rock.rock.schedule_version<5>} 0 : i32
  return
}

// -----

func.func @f(%a: memref<2x3xf32>, %b: memref<3x4xf32>, %c: memref<6x5xf32>, %o: memref<2x5xf32>) {
  // expected-error @+1 {{N is 4 in B but 6 in C}}
  rock.gemm_elementwise_gemm {
    ab = %a * %b : memref<2x3xf32>, memref<3x4xf32>
    %o = ab * %c : memref<6x5xf32> -> memref<2x5xf32>
  }
  return
}

// -----

func.func @f(%a: memref<2x3xf32>, %b: memref<3x4xf32>, %c: memref<4x5xf32>, %o: memref<2x7xf32>) {
  // expected-error @+1 {{O is 5 in C but 7 in the output}}
  rock.gemm_elementwise_gemm {
    ab = %a * %b : memref<2x3xf32>, memref<3x4xf32>
    %o = ab * %c : memref<4x5xf32> -> memref<2x7xf32>
  }
  return
}

// -----

func.func @f(%a: memref<2x3xi8>, %b: memref<3x4xf32>, %c: memref<4x5xf32>, %o: memref<2x5xf32>) {
  // expected-error @+1 {{A has elements of type 'i8'}}
  rock.gemm_elementwise_gemm {
    ab = %a * %b : memref<2x3xi8>, memref<3x4xf32>
    %o = ab * %c : memref<4x5xf32> -> memref<2x5xf32>
  }
  return
}

// -----

func.func @f(%in: memref<2x3xf32>, %out: memref<2x1xf32>) {
  // expected-error @+1 {{axis 2 does not exist at rank 2}}
  rock.reduce sum %in into %out {axis = 2 : index} : memref<2x3xf32> into memref<2x1xf32>
  return
}

// -----

func.func @f(%in: memref<2x3xf32>, %out: memref<2x1xf16>) {
  // expected-error @+1 {{must keep the element type}}
  rock.reduce sum %in into %out {axis = 1 : index} : memref<2x3xf32> into memref<2x1xf16>
  return
}

// -----

func.func @f(%in: memref<2x3xf32>, %out: memref<2x1xf32>) {
  // expected-error @+1 {{the output has shape [2, 1], but must have [1, 3]}}
  rock.reduce sum %in into %out {axis = 0 : index} : memref<2x3xf32> into memref<2x1xf32>
  return
}

// -----

func.func @f(%a: memref<2x3xf32>, %b: memref<5x3x4xf32>, %n: memref<4xi32>, %c: memref<2x4xf32>) {
  // expected-error @+1 {{groupSizes has shape [4], but must have [5]}}
  rock.gemm %c = %a * %b groupSizes = (%n : memref<4xi32>) storeMethod = set
    : memref<2x4xf32> = memref<2x3xf32> * memref<5x3x4xf32>
  return
}

// -----

func.func @f(%a: memref<5x2x3xf32>, %b: memref<5x3x4xf32>, %n: memref<5xi32>, %c: memref<5x2x4xf32>) {
  // expected-error @+1 {{A has 5 batches, but must have 1 with groupSizes}}
  rock.gemm %c = %a * %b groupSizes = (%n : memref<5xi32>) storeMethod = set
    : memref<5x2x4xf32> = memref<5x2x3xf32> * memref<5x3x4xf32>
  return
}

// -----

func.func @f(%n: memref<5xi64>) {
  // expected-error @+1 {{sizes has elements of type 'i64', but must be i32}}
  %groups = rock.row_groups %n : memref<5xi64> -> memref<9xi64>
  return
}

// -----

func.func @f(%a: memref<4x4xf32>) {
  // expected-error @+1 {{has firstGemmIndices [1], but they must name one region argument from 0 to 0}}
  rock.gemm_elementwise_gemm {
    ab = %a * %a : memref<4x4xf32>, memref<4x4xf32>
    %a = ab * %a : memref<4x4xf32> -> memref<4x4xf32>
  } {firstGemmIndices = array<i64: 1>}
  return
}
