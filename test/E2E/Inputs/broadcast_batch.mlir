// A is shared along the inner of two batch axes, which the product merges into one.
func.func @broadcast_batch(%a: !migraphx.shaped<2x1x2x3xf16, 6x6x3x1>, %b: !migraphx.shaped<2x3x3x2xf16, 18x6x2x1>)
    -> !migraphx.shaped<2x3x2x2xf16, 12x4x2x1> attributes {rock.kernel} {
  %all = migraphx.multibroadcast %a {out_lens = [2, 3, 2, 3]} : <2x1x2x3xf16, 6x6x3x1> -> <2x3x2x3xf16, 6x0x3x1>
  %c = migraphx.dot %all, %b : <2x3x2x3xf16, 6x0x3x1>, <2x3x3x2xf16, 18x6x2x1> -> <2x3x2x2xf16, 12x4x2x1>
  return %c : !migraphx.shaped<2x3x2x2xf16, 12x4x2x1>
}
