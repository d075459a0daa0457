// The result is 5 of the 12 rows in each batch of a concatenation.
func.func @strided_result(%a: !migraphx.shaped<4x5x2xf16, 10x2x1>, %b: !migraphx.shaped<4x2x24xf16, 48x24x1>)
    -> !migraphx.shaped<4x5x24xf16, 288x24x1> attributes {rock.kernel} {
  %c = migraphx.dot %a, %b : <4x5x2xf16, 10x2x1>, <4x2x24xf16, 48x24x1> -> <4x5x24xf16, 288x24x1>
  return %c : !migraphx.shaped<4x5x24xf16, 288x24x1>
}
