// What the verifiers of transform maps and views say.
// RUN: rocmlir-opt %s --split-input-file --verify-diagnostics

// expected-error @+1 {{unknown transform 'Reverse'}}
#m = #rock.transform_map<affine_map<(d0) -> (0)> by [<Reverse [a] at [0] -> [a] at [0]>] bounds = [4] -> [4]>

// -----

// expected-error @+1 {{PassThrough needs one name for each position}}
#m = #rock.transform_map<affine_map<(d0) -> (0)> by [<PassThrough [a, b] at [0] -> [a] at [0]>] bounds = [4] -> [4]>

// -----

// expected-error @+1 {{Merge needs one upper dimension, but has 2 upper and 1 lower}}
#m = #rock.transform_map<affine_map<(d0, d1) -> (0)> by [<Merge{4} [a, b] at [0, 1] -> [c] at [0]>] bounds = [2, 2] -> [4]>

// -----

// expected-error @+1 {{Pad needs 2 parameters here, but has 1}}
#m = #rock.transform_map<affine_map<(d0) -> (0)> by [<Pad{1} [a] at [0] -> [a] at [0]>] bounds = [5] -> [4]>

// -----

// expected-error @+1 {{the affine map takes 2 coordinates to 1, but the bounds take 1 to 1}}
#m = #rock.transform_map<affine_map<(i, j) -> (i)> by [<PassThrough [a] at [0] -> [a] at [0]>] bounds = [4] -> [4]>

// -----

// expected-error @+1 {{upper bounds must be positive}}
#m = #rock.transform_map<affine_map<(d0) -> (0)> by [<PassThrough [a] at [0] -> [a] at [0]>] bounds = [0] -> [0]>

// -----

// expected-error @+1 {{upper bounds hold more than 2^63 elements}}
#m = #rock.transform_map<affine_map<(d0, d1) -> (0)> by [<Embed{0, 0} [a, b] at [0, 1] -> [c] at [0]>] bounds = [4294967296, 4294967296] -> [4]>

// -----

// expected-error @+1 {{PassThrough names lower position 1, but the rank is 1}}
#m = #rock.transform_map<affine_map<(d0) -> (0)> by [<PassThrough [a] at [0] -> [a] at [1]>] bounds = [4] -> [4]>

// -----

// expected-error @+1 {{upper position 1 is covered by 0 steps}}
#m = #rock.transform_map<affine_map<(d0, d1) -> (0)> by [<PassThrough [a] at [0] -> [a] at [0]>] bounds = [4, 2] -> [4]>

// -----

// expected-error @+1 {{upper position 0 is covered by 2 steps}}
#m = #rock.transform_map<affine_map<(d0) -> (0)> by [<PassThrough [a] at [0] -> [a] at [0]>, <AddDim{4} [a] at [0] -> [] at []>] bounds = [4] -> [4]>

// -----

// expected-error @+1 {{the extents must be equal}}
#m = #rock.transform_map<affine_map<(d0) -> (0)> by [<PassThrough [a] at [0] -> [a] at [0]>] bounds = [5] -> [4]>

// -----

// expected-error @+1 {{does not fit the bounds [6] -> [4]: each upper extent must be left + lower + right}}
#m = #rock.transform_map<affine_map<(d0) -> (0)> by [<Pad{1, 2} [a] at [0] -> [a] at [0]>] bounds = [6] -> [4]>

// -----

// expected-error @+1 {{each range must lie in the source}}
#m = #rock.transform_map<affine_map<(d0) -> (0)> by [<Slice{2, 5} [a] at [0] -> [a] at [0]>] bounds = [3] -> [4]>

// -----

// expected-error @+1 {{its coordinates must fit 64 bits}}
#m = #rock.transform_map<affine_map<(d0) -> (0)> by [<Embed{4611686018427387904} [a] at [0] -> [a] at [0]>] bounds = [3] -> [4]>

// -----

// expected-error @+1 {{the sizes must be the upper extents and multiply to the lower one}}
#m = #rock.transform_map<affine_map<(d0, d1) -> (0)> by [<Unmerge{2, 3} [a, b] at [0, 1] -> [c] at [0]>] bounds = [2, 3] -> [7]>

// -----

// expected-error @+1 {{the sizes must be the lower extents and multiply to the upper one}}
#m = #rock.transform_map<affine_map<(d0) -> (0, 0)> by [<Merge{3, 2} [a] at [0] -> [b, c] at [0, 1]>] bounds = [6] -> [2, 3]>

// -----

// expected-error @+1 {{the size must be the upper extent}}
#m = #rock.transform_map<affine_map<(d0) -> ()> by [<AddDim{3} [a] at [0] -> [] at []>] bounds = [4] -> []>

// -----

// expected-error @+1 {{the lengths must be the lower extents}}
#m = #rock.transform_map<affine_map<(d0) -> (0)> by [<Broadcast{4} [a] at [0] -> [a] at [0]>] bounds = [4] -> [1]>

// -----

// expected-error @+1 {{with the value below it}}
#m = #rock.transform_map<affine_map<() -> (0)> by [<ConstDim{4, 4} [] at [] -> [a] at [0]>] bounds = [] -> [4]>

// -----

func.func @f(%x: memref<5xf32>) {
  // expected-error @+1 {{the source has shape [5], but the map's lower bounds are [4]}}
  %v = rock.transform %x by <affine_map<(i) -> (i)> by [<PassThrough [a] at [0] -> [a] at [0]>] bounds = [4] -> [4]> : memref<5xf32> to memref<4xf32>
  return
}

// -----

func.func @f(%x: memref<4xf32>) {
  // expected-error @+1 {{the view has shape [5], but the map's upper bounds are [4]}}
  %v = rock.transform %x by <affine_map<(i) -> (i)> by [<PassThrough [a] at [0] -> [a] at [0]>] bounds = [4] -> [4]> : memref<4xf32> to memref<5xf32>
  return
}

// -----

func.func @f(%x: memref<4xf32>) {
  // expected-error @+1 {{must keep the element type}}
  %v = rock.transform %x by <affine_map<(i) -> (i)> by [<PassThrough [a] at [0] -> [a] at [0]>] bounds = [4] -> [4]> : memref<4xf32> to memref<4xf16>
  return
}

// -----

func.func @f(%x: memref<4xf32>) {
  // expected-error @+1 {{must keep the memory space}}
  %v = rock.transform %x by <affine_map<(i) -> (i)> by [<PassThrough [a] at [0] -> [a] at [0]>] bounds = [4] -> [4]> : memref<4xf32> to memref<4xf32, 3>
  return
}

// -----

func.func @f(%x: memref<4xf32>) {
  // expected-error @+1 {{mixes a tensor and a memref}}
  %v = rock.transform %x by <affine_map<(i) -> (i)> by [<PassThrough [a] at [0] -> [a] at [0]>] bounds = [4] -> [4]> : memref<4xf32> to tensor<4xf32>
  return
}

// -----

func.func @f(%x: memref<9x4xf32>, %i: memref<2x4xf32>) {
  // expected-error @+1 {{must be i32 or i64}}
  %v = rock.gather %x[%i] {axis = 0 : index} : memref<9x4xf32>, memref<2x4xf32> -> memref<2x4xf32>
  return
}

// -----

func.func @f(%x: memref<9x4xf32>, %i: memref<2xi32>) {
  // expected-error @+1 {{indices must have the shape of the view}}
  %v = rock.gather %x[%i] {axis = 0 : index} : memref<9x4xf32>, memref<2xi32> -> memref<2x4xf32>
  return
}

// -----

func.func @f(%x: memref<9x4xf32>, %i: memref<2x4xi32>) {
  // expected-error @+1 {{axis 2 does not exist at rank 2}}
  %v = rock.gather %x[%i] {axis = 2 : index} : memref<9x4xf32>, memref<2x4xi32> -> memref<2x4xf32>
  return
}

// -----

func.func @f(%x: memref<9x4xf32>, %i: memref<2x4xi32>) {
  // expected-error @+1 {{dimension 0 is 9 in the source but 2 in the view}}
  %v = rock.gather %x[%i] {axis = 1 : index} : memref<9x4xf32>, memref<2x4xi32> -> memref<2x4xf32>
  return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{the value after 'aka' is not a view of a}}
  %r = rock.tensor_untransform_cast %x aka %x : tensor<2x3xf32> to tensor<6xf32>
  return
}
