// RUN: rocmlir-opt %s --split-input-file --verify-diagnostics

func.func @f(%x: !migraphx.shaped<4x6xf32, 6x1>) {
  // expected-error @+1 {{expected one stride per length, but found 1 for 2}}
  %0 = migraphx.abs %x : <4x6xf32, 6x1> -> <4x6xf32, 1>
  return
}

// -----

func.func @f(%x: !migraphx.shaped<4x6xf32, 6x1>) {
  // expected-error @+1 {{positive lengths}}
  %0 = migraphx.abs %x : <4x6xf32, 6x1> -> <0x6xf32, 6x1>
  return
}

// -----

func.func @f(%x: !migraphx.shaped<4x6xf32, 6x1>) {
  // expected-error @+1 {{more than 2^40 elements}}
  %0 = migraphx.abs %x : <4x6xf32, 6x1> -> <4294967296x4294967296xf32, 6x1>
  return
}

// -----

func.func @f(%x: !migraphx.shaped<4x6xf32, 6x1>) {
  // expected-error @+1 {{has an operand of lengths [4, 6] but a result of [4, 7]}}
  %0 = migraphx.add %x, %x : <4x6xf32, 6x1>, <4x6xf32, 6x1> -> <4x7xf32, 7x1>
  return
}

// -----

func.func @f(%x: !migraphx.shaped<4x6xf32, 6x1>, %i: !migraphx.shaped<4x6xsi8, 6x1>) {
  // expected-error @+1 {{has an operand of 'si8' but a result of 'f32'}}
  %0 = migraphx.add %x, %i : <4x6xf32, 6x1>, <4x6xsi8, 6x1> -> <4x6xf32, 6x1>
  return
}

// -----

func.func @f(%x: !migraphx.shaped<4x6xf32, 6x1>) {
  // expected-error @+1 {{expected 2 operands, but found 1}}
  %0 = migraphx.add %x : <4x6xf32, 6x1> -> <4x6xf32, 6x1>
  return
}

// -----

func.func @f(%x: !migraphx.shaped<4x6xf32, 6x1>, %i: !migraphx.shaped<4x6xsi8, 6x1>) {
  // expected-error @+1 {{is not defined on 'si8'}}
  %0 = migraphx.exp %i : <4x6xsi8, 6x1> -> <4x6xsi8, 6x1>
  return
}

// -----

func.func @f(%x: !migraphx.shaped<4x6xf32, 6x1>) {
  // expected-error @+1 {{has K = 6 in its first operand but K = 4 in its second}}
  %0 = migraphx.dot %x, %x : <4x6xf32, 6x1>, <4x6xf32, 6x1> -> <4x6xf32, 6x1>
  return
}

// -----

func.func @f(%x: !migraphx.shaped<4x6xf32, 6x1>) {
  // expected-error @+1 {{cannot turn 24 elements into 25}}
  %0 = migraphx.reshape %x {dims = [5, 5]} : <4x6xf32, 6x1> -> <5x5xf32, 5x1>
  return
}

// -----

func.func @f(%x: !migraphx.shaped<4x6xf32, 6x1>) {
  // expected-error @+1 {{gives lengths [3, 8], but its result has [8, 3]}}
  %0 = migraphx.reshape %x {dims = [3, 8]} : <4x6xf32, 6x1> -> <8x3xf32, 3x1>
  return
}

// -----

func.func @f(%x: !migraphx.shaped<4x6xf32, 6x1>) {
  // expected-error @+1 {{requires attribute 'permutation'}}
  %0 = migraphx.transpose %x : <4x6xf32, 6x1> -> <4x6xf32, 6x1>
  return
}

// -----

func.func @f(%x: !migraphx.shaped<4x6xf32, 6x1>) {
  // expected-error @+1 {{names axis 0 twice}}
  %0 = migraphx.transpose %x {permutation = [0, 0]} : <4x6xf32, 6x1> -> <4x6xf32, 6x1>
  return
}

// -----

func.func @f(%x: !migraphx.shaped<4x6xf32, 6x1>) {
  // expected-error @+1 {{cannot take [2, 7) of axis 1, whose length is 6}}
  %0 = migraphx.slice %x {axes = [1], starts = [2], ends = [7]} : <4x6xf32, 6x1> -> <4x5xf32, 6x1>
  return
}

// -----

func.func @f(%x: !migraphx.shaped<4x6xf32, 6x1>) {
  // expected-error @+1 {{cannot broadcast [4, 6] to [4, 6, 2]}}
  %0 = migraphx.multibroadcast %x {out_lens = [4, 6, 2]} : <4x6xf32, 6x1> -> <4x6x2xf32, 6x1x0>
  return
}

// -----

func.func @f(%x: !migraphx.shaped<4x6xf32, 6x1>) {
  // expected-error @+1 {{cannot broadcast [4, 6] to [4, 6]}}
  %0 = migraphx.broadcast %x {axis = 1, out_lens = [4, 6]} : <4x6xf32, 6x1> -> <4x6xf32, 6x1>
  return
}

// -----

func.func @f(%x: !migraphx.shaped<4x6xf32, 6x1>) {
  // expected-error @+1 {{names axis 2 of an input of rank 2}}
  %0 = migraphx.reduce_sum %x {axes = [2]} : <4x6xf32, 6x1> -> <4x1xf32, 1x1>
  return
}

// -----

func.func @f(%x: !migraphx.shaped<4x6xf32, 6x1>) {
  // expected-error @+1 {{unpacks bytes, not 'f32'}}
  %0 = migraphx.unpack %x {axis = 1} : <4x6xf32, 6x1> -> <4x12xf32, 12x1>
  return
}

// -----

func.func @f(%x: !migraphx.shaped<4x6xf32, 6x1>, %i: !migraphx.shaped<4x6xsi8, 6x1>) {
  // expected-error @+1 {{needs 32-bit or 64-bit indices, not 'si8'}}
  %0 = migraphx.gather %x, %i {axis = 0} : <4x6xf32, 6x1>, <4x6xsi8, 6x1> -> <4x6x6xf32, 36x6x1>
  return
}

// -----

func.func @f(%x: !migraphx.shaped<4x6xf32, 6x1>) {
  // expected-error @+1 {{gives lengths [4], but its result has [3]}}
  %0 = migraphx.literal(dense<[1.0, 2.0, 3.0, 4.0]> : tensor<4xf32>) : <3xf32, 1>
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{that lead outside its 4 elements, which are listed in memory order}}
  %0 = migraphx.literal(dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf32>) : <2x2xf32, 3x1>
  return
}

// -----

func.func @f(%x: !migraphx.shaped<4x6xf32, 6x1>, %y: !migraphx.shaped<3x5xf32, 5x1>) {
  // expected-error @+1 {{needs types of one width, not 'f32' and 'f16'}}
  %0 = migraphx.bit_cast %x : <4x6xf32, 6x1> -> <4x6xf16, 6x1>
  return
}

// -----

func.func @f(%x: !migraphx.shaped<4x6xf32, 6x1>, %y: !migraphx.shaped<3x5xf32, 5x1>) {
  // expected-error @+1 {{joins [4, 6] and [3, 5], which differ beside axis 0}}
  %0 = migraphx.concat %x, %y {axis = 0} : <4x6xf32, 6x1>, <3x5xf32, 5x1> -> <7x6xf32, 6x1>
  return
}

// -----

func.func @f(%x: !migraphx.shaped<4x6xf32, 6x1>, %y: !migraphx.shaped<3x5xf32, 5x1>) {
  // expected-error @+1 {{needs two pads per axis}}
  %0 = migraphx.pad %x {pads = [1, 1]} : <4x6xf32, 6x1> -> <6x6xf32, 6x1>
  return
}

// -----

func.func @f(%x: !migraphx.shaped<4x6xf32, 6x1>, %y: !migraphx.shaped<3x5xf32, 5x1>) {
  // expected-error @+1 {{needs mode 0 (constant)}}
  %0 = migraphx.pad %x {pads = [1, 0, 1, 0], mode = 3} : <4x6xf32, 6x1> -> <6x6xf32, 6x1>
  return
}

// -----

func.func @f(%x: !migraphx.shaped<4x6xf32, 6x1>, %y: !migraphx.shaped<3x5xf32, 5x1>) {
  // expected-error @+1 {{needs one positive step per axis}}
  %0 = migraphx.step %x {axes = [1], steps = [0]} : <4x6xf32, 6x1> -> <4x6xf32, 6x1>
  return
}

// -----

func.func @f(%x: !migraphx.shaped<4x6xf32, 6x1>, %y: !migraphx.shaped<3x5xf32, 5x1>) {
  // expected-error @+1 {{attribute 'alpha' failed to satisfy constraint}}
  %0 = migraphx.elu %x {alpha = "one"} : <4x6xf32, 6x1> -> <4x6xf32, 6x1>
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{cannot hold elements of 'f128'}}
  %0 = migraphx.literal(dense<1.0> : tensor<1xf128>) : <1xf128, 1>
  return
}
