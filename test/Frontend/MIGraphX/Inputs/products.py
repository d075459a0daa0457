"""One product with views and elementwise ops around it."""

import math

import numpy as np
from judge import case, main


def project(g, element="f16", batch=(2,), m=19, k=40, n=35):
    x, weight = g.argument(element, *batch, m, k), g.argument(element, k, n)
    return x @ weight


@case(("erf", "bf16"), ("exp", "f16"), ("tanh", "f32"), has=["memref<1x38x35x"])
def gelu(g, form, element):
    x = g.argument(element, 35, span=(-12, 3)) + project(g, element)
    c = math.sqrt(2 / math.pi)
    if form == "exp":
        return g.result(x / ((x * (x * x * (-2 * c * 0.044715) + -2 * c)).op("exp") + 1))
    if form == "erf":
        return g.result(((x / math.sqrt(2)).op("erf") + 1) * x * 0.5)
    g.result(x * 0.5 * (((x.op("pow", 3) * 0.044715 + x) * c).op("tanh") + 1))


@case(tuned=True)
def strided_everywhere(g):
    a = g.argument("f16", 3, 21, 50, strides=[1344, 1, 24])
    b = g.argument("f16", 3, 50, 24, strides=[0, 32, 1])
    residual = g.argument("f16", 3, 21, 24, strides=[1, 72, 3])
    product = a @ b
    g.result((product + residual).op("relu").to("f32"), strides=[24, 96, 1])
    g.result(product.reshape(3, 21, 4, 6).transpose(2, 0, 3, 1))


@case(("f16", 4), ("f32", 2), chips=["gfx950"], tuned=True)
def permuted_between_the_ends_of_a_run(g, element, half):
    """Each 16 bytes start and end where contiguous ones would, but no copy may take them whole."""
    a = g.argument(element, 64, 32 // half, 2, half).transpose(0, 1, 3, 2).reshape(64, 64)
    g.result(a @ g.argument(element, 64, 64).t)


@case("f16", "f32", chips=["gfx950"], tuned=True)
def repeated_within_a_run(g, element):
    a = g.argument(element, 64, 32).repeat(1, 2)
    g.result(a @ g.argument(element, 64, 64).t)


@case()
def reshape_across_strides(g):
    a = g.argument("f32", 6, 35).t.reshape(10, 21).t.reshape(14, 15).slice(1, 2, 13)
    product = a @ g.argument("f32", 11, 15)
    g.result(product.t.reshape(6, 35).t + g.argument("f32", 35, 1), strides=[8, 1])


@case(has=["memref<2x6x5xf32>"])
def weight_shared_by_inner_batch(g):
    a = g.argument("f32", 2, 3, 2, 7)
    g.result(a @ g.argument("f32", 2, 1, 7, 5))


@case()
def input_shared_by_inner_batch(g):
    g.result(g.argument("f32", 2, 1, 2, 3).broadcast((2, 3, 2, 3)) @ g.argument("f32", 2, 3, 3, 4))


@case()
def inputs_that_do_not_keep_zero(g):
    a, b = g.argument("f32", 5, 3, span=(1, 2)), g.argument("f16", 3, 7)
    g.result(a.op("recip") @ (b.to("f32") + 4))


@case()
def broadcast_product(g):
    product = project(g, "f32", m=5, n=7).reshape(2, 1, 5, 7)
    g.result((product + g.argument("f32", 2, 3, 5, 7)).op("relu"))


@case(has=["memref<1x6x9xf32>"])
def sliced_product(g):
    g.result(project(g, "f32").slice(1, 4, 7).slice(2, 20, 29).t)


@case("f16", "si8")
def result_without_the_product(g, element):
    product = project(g, element, batch=())
    side = g.argument(product.element, 19, 35)
    g.result(side.op("abs").t)
    g.result(product + side)


@case()
def pooler(g):
    first = g.argument("f16", 1, 7, 48).slice(1, 0, 1).reshape(1, 48)
    g.result(
        (first @ g.argument("f16", 2, 48).t + g.literal([0.5, -1], "f16")).op("tanh").to("f32")
    )


@case()
def leaky_relu_of_square(g):
    x = project(g, "f32", batch=())
    g.result((x > 0).op("where", x * x, x * 0.1).op("clip", -0.25, 9))


@case(("sum", -1), ("mean", 1), ("sum", 0), has=["rock.reduce"])
def statistics(g, kind, axis):
    x = project(g, "f32") + g.argument("f32", 35)
    g.result((x * x).reduce(kind, axis) / 8)
    g.result(x)


@case()
def group_statistics(g):
    g.result(project(g, "f32", n=36).reshape(2, 19, 3, 12).reduce("mean", 1, 3))


@case(has=["enable_splitk_for_tuning"], tuned=True)
def split_k(g):
    g.attributes = ", rock.enable_splitk_for_tuning"
    g.result(project(g, "f32", batch=(), m=3, k=1024, n=20) * 0.5 + g.argument("f32", 20))


@case()
def no_split_k_into_gaps(g):
    g.attributes = ", rock.enable_splitk_for_tuning"
    g.result(project(g, "f32", batch=(), m=3, k=1024, n=20), strides=[32, 1])


@case(("f32", "si8"), ("f16", "ui8"))
def requantized(g, real, target):
    """The products pass 65504, so they must not be converted to f16 before they are scaled."""
    x = project(g, "si8", k=256).dequantize(g.argument(real, 35, span=(5e-4, 1e-3)))
    g.result(x.quantize(target, g.literal([0.5], "f32"), g.literal([3], target)))


@case(("ui8", "si8"), ("si8", "ui8"), ("ui8", "ui8"), has=["rock.gemm"])
def unsigned_bytes(g, left, right):
    g.verifies = True
    g.result(g.argument(left, 2, 19, 300) @ g.argument(right, 300, 35), bounds=0)


@case(("ui8", "si8", 1), ("si8", "ui8", 2), ("ui8", "ui8", 4), has=["rock.conv"])
def unsigned_convolution(g, data, filters, group):
    g.verifies = True
    x = g.argument(data, 2, 4, 23)
    g.result(x.convolve(g.argument(filters, 8, 4 // group, 3), 2, 2, group), bounds=0)


@case()
def integer_epilogue(g):
    x = project(g, "si8") + g.argument("si32", 35)
    g.result((x / g.argument("si32", 19, 1, span=(1, 9))).op("abs").op("clip", 100, 20000))


@case("si8", "ui8")
def dequantized_input(g, element):
    zero = g.literal([127], element)
    weight = g.argument(element, 40, 24).dequantize(g.argument("f16", 24, span=(0, 0.01)), zero)
    g.result(g.argument("f16", 9, 40) @ weight)


@case("si8", "ui8")
def int4_weights(g, element):
    """Blocks of 16 along K, the last one short, with packed zero points."""
    scales = g.argument("f16", 20, 4).repeat(1, 16).slice(1, 0, 56)
    zeros = g.argument(element, 20, 2).unpack().repeat(1, 16).slice(1, 0, 56)
    weight = g.argument(element, 20, 28).unpack().dequantize(scales, zeros)
    g.result(g.argument("f16", 2, 5, 56) @ weight.t)


def fp8(g, element):
    x = project(g, element).dequantize(g.literal([0.5], "f32"))
    g.result(x)
    g.result(x.quantize(element, g.literal([2**-7], "f32")))


case("f8E4M3FNUZ", chips=["gfx942"])(fp8)
case("f8E4M3FN", chips=["gfx950"])(fp8)


@case(has=["scaled by"], chips=["gfx950"])
def scaled_fp4(g):
    def scales(rows):
        powers = 2.0 ** g.random.integers(-3, 3, (rows, 4))
        return g.argument("f32", rows, 4, values=powers).repeat(1, 32)

    a, b = (g.argument("f4E2M1FN", rows, 128, span=(-6, 6)) for rows in (20, 24))
    g.result(g.scaled_dot(a, scales(20), b.t, scales(24).t))


@case()
def literals(g):
    weight = g.literal(g.random.uniform(-1, 1, (12, 9)), "f16")
    ramp = g.literal(np.arange(45).reshape(5, 9) * -2 + 7, "si32").t.reshape(5, 9)
    g.result(g.argument("f16", 5, 12) @ weight + ramp.to("f16") / 64)


@case()
def fp4_literal(g):
    g.verifies = True
    weight = g.literal(g.random.uniform(-6, 6, (13, 9)), "f4E2M1FN", [1, 13])
    g.result(g.argument("f32", 5, 13) @ weight.convert("f32"))


@case(((1, 5),), ((0, 1),), ((1, 0),), ((12, 1),), ((2, 11),))
def strided_literals(g, strides):
    """The integers are a ramp in memory, and so another ramp or none in logical order."""
    g.verifies = True
    table = g.literal(g.random.uniform(-1, 1, (5, 9)), "f32", list(strides))
    ramp = g.literal(np.tensordot(strides, np.indices((5, 9)), 1), "si32", list(strides))
    weight = g.literal(g.random.uniform(-1, 1, (12, 9)), "f32", [1, 12])
    g.result(g.argument("f32", 5, 12) @ weight + table + ramp.to("f32") / 64)


@case(("halves",), ("pairs",), ("blocks",), ("gate last",))
def gated_activation(g, order):
    product = project(g, n=48) + g.argument("f16", 48)
    if order == "gate last":
        gate, up = product.slice(2, 24, 48), product.slice(2, 0, 24)
    else:
        run = {"halves": 24, "pairs": 1, "blocks": 6}[order]
        parts = product.reshape(2, 19, 24 // run, 2, run)
        gate, up = (parts.slice(3, i, i + 1).reshape(2, 19, 24) for i in (0, 1))
    g.result(gate * gate.op("sigmoid") * up + g.argument("f16", 24))


@case(1, 6, 24)
def halves_exchanged(g, run):
    product = (project(g, n=48) + g.argument("f16", 48)).reshape(2, 19, 24 // run, 2, run)
    g.result(
        product * g.argument("f16", 19, 1, 2, run) + product.reverse(3) * g.argument("f16", run)
    )


@case("left", "right", "depth", "rows", "columns")
def two_elements_reversed(g, where):
    a, b = g.argument("f16", 2, 35, 2, 32), g.argument("f16", 2, 32, 2, 24)
    a = a.reverse(*{"left": [0], "depth": [2]}.get(where, []))
    b = b.reverse(*{"right": [2], "depth": [0]}.get(where, []))
    product = (a.reshape(70, 64) @ b.reshape(64, 48)).reshape(2, 35, 2, 24)
    g.result(product.reverse(*{"rows": [0], "columns": [2]}.get(where, [])))


main()
