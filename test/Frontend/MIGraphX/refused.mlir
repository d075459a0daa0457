// What cannot be one kernel is refused with its cause.

// RUN: rocmlir-opt %s --migraphx-to-rock --split-input-file --verify-diagnostics

!m = !migraphx.shaped<4x4xf32, 4x1>
func.func @f(%x: !m) -> !m attributes {rock.kernel} {
  // expected-error @+1 {{'migraphx.convolution' op is not supported}}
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

func.func @f(%x: !migraphx.shaped<4x4xui8, 4x1>) -> !migraphx.shaped<4x4xsi32, 4x1> attributes {rock.kernel} {
  // expected-error @+1 {{cannot multiply matrices of 'ui8'}}
  %0 = migraphx.quant_dot %x, %x : !migraphx.shaped<4x4xui8, 4x1>, !migraphx.shaped<4x4xui8, 4x1> -> !migraphx.shaped<4x4xsi32, 4x1>
  return %0 : !migraphx.shaped<4x4xsi32, 4x1>
}

// -----

!m = !migraphx.shaped<4x4xf32, 4x1>
func.func @f(%x: !m) -> !m attributes {rock.kernel} {
  %0 = migraphx.dot %x, %x : !m, !m -> !m
  %1 = migraphx.dot %0, %x : !m, !m -> !m
  // expected-error @+1 {{at most two products, but this one has 3}}
  %2 = migraphx.dot %1, %x : !m, !m -> !m
  return %2 : !m
}

// -----

!m = !migraphx.shaped<4x4xf32, 4x1>
func.func @f(%x: !m, %y: !m) -> !m attributes {rock.kernel} {
  %0 = migraphx.dot %x, %x : !m, !m -> !m
  // expected-error @+1 {{one operand of the second is made from the first}}
  %1 = migraphx.dot %x, %y : !m, !m -> !m
  %2 = migraphx.add %0, %1 : !m, !m -> !m
  return %2 : !m
}

// -----

!m = !migraphx.shaped<4x4xf32, 4x1>
func.func @f(%x: !m) -> (!m, !m) attributes {rock.kernel} {
  // expected-error @+1 {{only the second can be returned}}
  %0 = migraphx.dot %x, %x : !m, !m -> !m
  %1 = migraphx.dot %0, %x : !m, !m -> !m
  return %1, %0 : !m, !m
}

// -----

!m = !migraphx.shaped<4x4xf32, 4x1>
func.func @f(%x: !m) -> !m attributes {rock.kernel} {
  %0 = migraphx.dot %x, %x : !m, !m -> !m
  // expected-error @+1 {{softmax along the second product's K}}
  %1 = migraphx.softmax %0 {axis = 0} : !m -> !m
  %2 = migraphx.dot %1, %x : !m, !m -> !m
  return %2 : !m
}

// -----

!m = !migraphx.shaped<4x4xf32, 4x1>
!column = !migraphx.shaped<4x1xf32, 1x1>
func.func @f(%x: !m) -> !column attributes {rock.kernel} {
  %0 = migraphx.dot %x, %x : !m, !m -> !m
  // expected-error @+1 {{only a constant factor can follow it}}
  %1 = migraphx.reduce_sum %0 {axes = [1]} : !m -> !column
  %2 = migraphx.sqrt %1 : !column -> !column
  return %2 : !column
}

// -----

!m = !migraphx.shaped<4x4xf32, 4x1>
func.func @f(%x: !m) -> !migraphx.shaped<4x1xf32, 2x1> attributes {rock.kernel} {
  %0 = migraphx.dot %x, %x : !m, !m -> !m
  // expected-error @+1 {{which has gaps}}
  %1 = migraphx.reduce_sum %0 {axes = [1]} : !m -> !migraphx.shaped<4x1xf32, 2x1>
  return %1 : !migraphx.shaped<4x1xf32, 2x1>
}
