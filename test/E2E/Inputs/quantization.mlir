// Dequantizes one value, multiplies it by three others, and quantizes the products to u8.
func.func @quantization(%x: !migraphx.shaped<1x1xsi8, 1x1>, %zero: !migraphx.shaped<1x1xsi8, 1x1>, %w: !migraphx.shaped<1x3xf32, 3x1>)
    -> (!migraphx.shaped<1x3xf32, 3x1>, !migraphx.shaped<1x3xui8, 3x1>) attributes {rock.kernel} {
  %one = migraphx.literal(dense<1.0> : tensor<1x1xf32>) : <1x1xf32, 1x1>
  %ones = migraphx.multibroadcast %one {out_lens = [1, 3]} : <1x1xf32, 1x1> -> <1x3xf32, 0x0>
  %a = migraphx.dequantizelinear %x, %one, %zero : <1x1xsi8, 1x1>, <1x1xf32, 1x1>, !migraphx.shaped<1x1xsi8, 1x1> -> <1x1xf32, 1x1>
  %c = migraphx.dot %a, %w : <1x1xf32, 1x1>, <1x3xf32, 3x1> -> <1x3xf32, 3x1>
  %q = migraphx.quantizelinear %c, %ones : <1x3xf32, 3x1>, <1x3xf32, 0x0> -> <1x3xui8, 3x1>
  return %c, %q : !migraphx.shaped<1x3xf32, 3x1>, !migraphx.shaped<1x3xui8, 3x1>
}
