// Tensor ops that have no form as a view are refused where they stand.
// RUN: rocmlir-opt %s --rock-bufferize --split-input-file --verify-diagnostics

// expected-error @+1 {{every shape must be static}}
func.func @dynamic(%x: tensor<?xf32>) -> tensor<?xf32> {
  return %x : tensor<?xf32>
}

// -----

func.func @step_overflows(%x: tensor<7xf32>) -> tensor<5xf32> {
  // expected-error @+1 {{on tensors is not supported in this form}}
  %0 = tensor.extract_slice %x[1] [5] [9223372036854775807] : tensor<7xf32> to tensor<5xf32>
  return %0 : tensor<5xf32>
}

// -----

func.func @pads_with_ones(%x: tensor<2xf32>) -> tensor<3xf32> {
  %one = arith.constant 1.0 : f32
  // expected-error @+1 {{on tensors is not supported in this form}}
  %0 = tensor.pad %x low [1] high [0] {
  ^bb0(%i: index):
    tensor.yield %one : f32
  } : tensor<2xf32> to tensor<3xf32>
  return %0 : tensor<3xf32>
}

// -----

func.func @mixed_results(%x: tensor<2xf32>, %i: index) -> (tensor<2xf32>, index) {
  // expected-error @+1 {{mixes tensors with other results}}
  return %x, %i : tensor<2xf32>, index
}
