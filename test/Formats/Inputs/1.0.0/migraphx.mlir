module {
  func.func @rows(%arg0: !migraphx.shaped<4x64xf32, 64x1>) -> !migraphx.shaped<4x64xf32, 64x1> attributes {rock.arch = "gfx942", rock.kernel} {
    %0 = migraphx.softmax %arg0 {axis = 1 : i64} : <4x64xf32, 64x1> -> <4x64xf32, 64x1>
    return %0 : !migraphx.shaped<4x64xf32, 64x1>
  }
}
