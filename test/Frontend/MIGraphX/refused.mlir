// What cannot be one kernel is refused with its cause.

// RUN: rocmlir-opt %s --migraphx-to-rock --split-input-file --verify-diagnostics

!m = !migraphx.shaped<1x4x4xf32, 16x4x1>
func.func @f(%x: !m, %w: !migraphx.shaped<4x4x1xf32, 4x1x1>) -> !m attributes {rock.kernel} {
  // expected-error @+1 {{a convolution cannot share a kernel with another product}}
  %0 = migraphx.convolution %x, %w {group = 1} : !m, <4x4x1xf32, 4x1x1> -> !m
  %1 = migraphx.dot %0, %x : !m, !m -> !m
  return %1 : !m
}

// -----

!m = !migraphx.shaped<4x4x1xf64, 4x1x1>
func.func @f(%x: !m) -> !m attributes {rock.kernel} {
  // expected-error @+1 {{cannot convolve 'f64'}}
  %0 = migraphx.convolution %x, %x {group = 1} : !m, !m -> !m
  return %0 : !m
}

// -----

!m = !migraphx.shaped<4x4xf32, 4x1>
func.func @f(%x: !m) -> !m attributes {rock.kernel} {
  // expected-error @+1 {{cannot stand among migraphx operations}}
  %0 = arith.constant 1 : i32
  return %x : !m
}

// -----

!m = !migraphx.shaped<4x4xf32, 4x1>
// expected-error @+1 {{argument 1 must be a !migraphx.shaped, not 'i32'}}
func.func @f(%x: !m, %n: i32) -> !m attributes {rock.kernel} {
  return %x : !m
}

// -----

!m = !migraphx.shaped<4x4xf32, 4x1>
// expected-error @+1 {{result 0 would write some elements}}
func.func @f(%x: !m) -> !migraphx.shaped<4x4xf32, 0x1> attributes {rock.kernel} {
  %0 = migraphx.abs %x : !m -> !migraphx.shaped<4x4xf32, 0x1>
  return %0 : !migraphx.shaped<4x4xf32, 0x1>
}

// -----

!m = !migraphx.shaped<4x4xf32, 4x1>
// expected-error @+1 {{argument 1 needs static strides}}
func.func @f(%x: !m, %y: !migraphx.shaped<4xf32, ?>) -> !m attributes {rock.kernel} {
  return %x : !m
}

// -----

!m = !migraphx.shaped<?x4xf32, 4x1>
!w = !migraphx.shaped<4x4xf32, 4x1>
// expected-error @+1 {{at most two products, but this kernel has 3; plain loops would need fixed sizes}}
func.func @f(%x: !m, %w: !w) -> !m attributes {rock.kernel} {
  %0 = migraphx.dot %x, %w : !m, !w -> !m
  %1 = migraphx.dot %0, %w : !m, !w -> !m
  %2 = migraphx.dot %1, %w : !m, !w -> !m
  return %2 : !m
}

// -----

!m = !migraphx.shaped<?x4xf32, 4x1>
func.func @f(%x: !m) -> !m attributes {rock.kernel} {
  // expected-error @+1 {{may have no length `?`}}
  %0 = migraphx.reverse %x {axes = [0]} : !m -> !m
  return %0 : !m
}
