// RUN: rocmlir-opt %s --migraphx-to-rock --split-input-file --verify-diagnostics

!x = !migraphx.shaped<1x4x8xf32, 32x8x1>
!w = !migraphx.shaped<6x4x3xf32, 12x3x1>
!y = !migraphx.shaped<1x6x6xf32, 36x6x1>
func.func @f(%x: !x, %w: !w) -> !y attributes {rock.kernel} {
  // expected-error @+1 {{has 3 groups, which do not divide its 4 channels}}
  %y = migraphx.convolution %x, %w {group = 3} : !x, !w -> !y
  return %y : !y
}

// -----

!x = !migraphx.shaped<1x4x8xf32, 32x8x1>
!w = !migraphx.shaped<6x4x3xf32, 12x3x1>
!y = !migraphx.shaped<1x6x6xf32, 36x6x1>
func.func @f(%x: !x, %w: !w) -> !y attributes {rock.kernel} {
  // expected-error @+1 {{has data of 4 channels in 2 groups, which does not suit a filter of lengths [6, 4, 3]}}
  %y = migraphx.convolution %x, %w {group = 2} : !x, !w -> !y
  return %y : !y
}

// -----

!x = !migraphx.shaped<1x4x8xf32, 32x8x1>
!w = !migraphx.shaped<6x4x3xf32, 12x3x1>
!y = !migraphx.shaped<1x6x6xf32, 36x6x1>
func.func @f(%x: !x, %w: !w) -> !y attributes {rock.kernel} {
  // expected-error @+1 {{has a window larger than its input on axis 0}}
  %y = migraphx.convolution %x, %w {dilation = [5], padding = [1, 1]} : !x, !w -> !y
  return %y : !y
}

// -----

!x = !migraphx.shaped<1x4x8xf32, 32x8x1>
!w = !migraphx.shaped<6x4x3xf32, 12x3x1>
!y = !migraphx.shaped<1x6x6xf32, 36x6x1>
func.func @f(%x: !x, %w: !w) -> !y attributes {rock.kernel} {
  // expected-error @+1 {{gives lengths [1, 6, 3], but its result has [1, 6, 6]}}
  %y = migraphx.convolution %x, %w {stride = [2]} : !x, !w -> !y
  return %y : !y
}

// -----

!x = !migraphx.shaped<1x4x8xf32, 32x8x1>
!w = !migraphx.shaped<6x4x3xf32, 12x3x1>
!y = !migraphx.shaped<1x6x6xf32, 36x6x1>
func.func @f(%x: !x, %w: !w) -> !y attributes {rock.kernel} {
  // expected-error @+1 {{needs 2 integers in `padding`}}
  %y = migraphx.convolution %x, %w {padding = [1, 1, 1]} : !x, !w -> !y
  return %y : !y
}

// -----

!x = !migraphx.shaped<1x4x8xf32, 32x8x1>
!w = !migraphx.shaped<6x4x3xf32, 12x3x1>
!y = !migraphx.shaped<1x6x6xf32, 36x6x1>
func.func @f(%x: !x, %w: !w) -> !y attributes {rock.kernel} {
  // expected-error @+1 {{has a padding of -1 on axis 0}}
  %y = migraphx.convolution %x, %w {padding = [1, -1]} : !x, !w -> !y
  return %y : !y
}

// -----

!x = !migraphx.shaped<1x4x8xf32, 32x8x1>
!w = !migraphx.shaped<6x4x3xf32, 12x3x1>
!y = !migraphx.shaped<1x6x6xf32, 36x6x1>
func.func @f(%x: !x, %w: !w) -> !y attributes {rock.kernel} {
  // expected-error @+1 {{has automatic padding}}
  %y = migraphx.convolution %x, %w {padding_mode = 2} : !x, !w -> !y
  return %y : !y
}

// -----

!x = !migraphx.shaped<1x4x8xf32, 32x8x1>
!w = !migraphx.shaped<6x4x3xf32, 12x3x1>
!y = !migraphx.shaped<1x6x6xf16, 36x6x1>
func.func @f(%x: !x, %w: !w) -> !y attributes {rock.kernel} {
  // expected-error @+1 {{needs one element type}}
  %y = migraphx.convolution %x, %w {} : !x, !w -> !y
  return %y : !y
}

// -----

!x = !migraphx.shaped<1x6x8xf32, 48x8x1>
!w = !migraphx.shaped<6x4x3xf32, 12x3x1>
!y = !migraphx.shaped<1x4x10xf32, 40x10x1>
func.func @f(%x: !x, %w: !w) -> !y attributes {rock.kernel} {
  // expected-error @+1 {{has padding that leaves nothing of its result on axis 0}}
  %y = migraphx.backwards_data_convolution %x, %w {padding = [6, 6]} : !x, !w -> !y
  return %y : !y
}

// -----

!x = !migraphx.shaped<1x6x8xsi8, 48x8x1>
!w = !migraphx.shaped<6x4x3xsi8, 12x3x1>
!y = !migraphx.shaped<1x4x10xsi8, 40x10x1>
func.func @f(%x: !x, %w: !w) -> !y attributes {rock.kernel} {
  // expected-error @+1 {{takes f32, f16 or bf16}}
  %y = migraphx.backwards_data_convolution %x, %w {padding = [0, 0]} : !x, !w -> !y
  return %y : !y
}
