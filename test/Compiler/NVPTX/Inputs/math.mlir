// Every function that libdevice would supply, one for each output, under a name that PTX forbids.
#id = affine_map<(i) -> (i)>
!buffer = memref<4096xf32>
func.func @"1.math é"(%in: !buffer, %other: !buffer,
    %sin: !buffer, %cos: !buffer, %tan: !buffer, %sinh: !buffer, %cosh: !buffer, %asinh: !buffer,
    %atan: !buffer, %asin: !buffer, %acos: !buffer, %atanh: !buffer, %cbrt: !buffer, %erfc: !buffer,
    %expm1: !buffer, %log1p: !buffer, %log10: !buffer, %acosh: !buffer, %round: !buffer,
    %atan2: !buffer, %powf: !buffer, %cube: !buffer)
    attributes {rock.kernel, mhal.arch = "sm_90"} {
  linalg.generic {iterator_types = ["parallel"], indexing_maps = [
      #id, #id, #id, #id, #id, #id, #id, #id, #id, #id, #id, #id, #id, #id, #id, #id, #id, #id, #id,
      #id, #id, #id]}
      ins(%in, %other : !buffer, !buffer) outs(
      %sin, %cos, %tan, %sinh, %cosh, %asinh, %atan, %asin, %acos, %atanh, %cbrt, %erfc, %expm1,
      %log1p, %log10, %acosh, %round, %atan2, %powf, %cube : !buffer, !buffer, !buffer, !buffer,
      !buffer, !buffer, !buffer, !buffer, !buffer, !buffer, !buffer, !buffer, !buffer, !buffer,
      !buffer, !buffer, !buffer, !buffer, !buffer, !buffer) {
  ^bb0(%x: f32, %y: f32,
      %o0: f32, %o1: f32, %o2: f32, %o3: f32, %o4: f32, %o5: f32, %o6: f32, %o7: f32, %o8: f32,
      %o9: f32, %o10: f32, %o11: f32, %o12: f32, %o13: f32, %o14: f32, %o15: f32, %o16: f32,
      %o17: f32, %o18: f32, %o19: f32):
    %two = arith.constant 2.0 : f32
    %minusThree = arith.constant -3.0 : f32
    %hundred = arith.constant 100.0 : f32
    %angle = arith.mulf %x, %hundred : f32
    %positive = arith.addf %x, %two : f32
    %0 = math.sin %angle : f32
    %1 = math.cos %angle : f32
    %2 = math.tan %x : f32
    %3 = math.sinh %x : f32
    %4 = math.cosh %x : f32
    %5 = math.asinh %x : f32
    %6 = math.atan %x : f32
    %7 = math.asin %x : f32
    %8 = math.acos %x : f32
    %9 = math.atanh %x : f32
    %10 = math.cbrt %x : f32
    %11 = math.erfc %x : f32
    %12 = math.expm1 %x : f32
    %13 = math.log1p %x : f32
    %14 = math.log10 %positive : f32
    %15 = math.acosh %positive : f32
    %16 = math.round %angle : f32
    %17 = math.atan2 %x, %y : f32
    %18 = math.powf %positive, %y : f32
    %19 = math.powf %x, %minusThree : f32
    linalg.yield
      %0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18, %19 :
      f32, f32, f32, f32, f32, f32, f32, f32, f32, f32, f32, f32, f32, f32, f32, f32, f32, f32, f32,
      f32
  }
  return
}
