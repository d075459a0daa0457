// rock.row_groups alone, and beside a GEMM with other sizes and with the same ones, on tensors.

// RUN: split-file %s %t
// RUN: rocmlir-run %t/alone.mlir --verify | FileCheck %s
// RUN: rocmlir-driver %t/beside.mlir -kernel-pipeline=highlevel -o %t/buffers.mlir
// RUN: rocmlir-run %t/buffers.mlir --verify | FileCheck %s
// CHECK: verification passed

// Besides the product's loop, only the other sizes are looped over.
// RUN: rocmlir-opt %t/buffers.mlir --rock-normalize --rock-plan --rock-gridwise-to-blockwise \
// RUN:   | FileCheck %s --check-prefix=LOOPS
// LOOPS-COUNT-2: scf.for
// LOOPS-NOT: scf.for

//--- alone.mlir
func.func @k(%n: memref<5xi32> {rock.sample_values = array<i32: 3, -9, 0, 2147483647, 2147483647>},
             %out: memref<300xi32>) attributes {rock.arch = "gfx942", rock.kernel} {
  %groups = rock.row_groups %n : memref<5xi32> -> memref<300xi32>
  memref.copy %groups, %out : memref<300xi32> to memref<300xi32>
  return
}

//--- beside.mlir
#perRow = #rock.transform_map<affine_map<(m, n) -> (m)> by [
  <PassThrough ["m"] at [0] -> ["m"] at [0]>,
  <AddDim{16} ["n"] at [1] -> [] at []>] bounds = [40, 16] -> [40]>
func.func @k(%x: tensor<40x32xi8>, %w: tensor<3x32x16xi8>,
             %own: tensor<3xi32> {rock.sample_values = array<i32: 20, 0, 15>},
             %other: tensor<2xi32> {rock.sample_values = array<i32: 7, 21>}) -> tensor<40x16xi32>
    attributes {rock.arch = "gfx950", rock.kernel} {
  %empty = tensor.empty() : tensor<40x16xi32>
  %product = rock.gemm %empty = %x * %w groupSizes = (%own : tensor<3xi32>) storeMethod = set
    : tensor<40x16xi32> = tensor<40x32xi8> * tensor<3x32x16xi8> -> tensor<40x16xi32>
  %ownGroups = rock.row_groups %own : tensor<3xi32> -> tensor<40xi32>
  %otherGroups = rock.row_groups %other : tensor<2xi32> -> tensor<40xi32>
  %first = rock.transform %ownGroups by #perRow : tensor<40xi32> to tensor<40x16xi32>
  %second = rock.transform %otherGroups by #perRow : tensor<40xi32> to tensor<40x16xi32>
  %sum = arith.addi %product, %first : tensor<40x16xi32>
  %result = arith.muli %sum, %second : tensor<40x16xi32>
  return %result : tensor<40x16xi32>
}
