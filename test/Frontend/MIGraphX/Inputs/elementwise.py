"""Every elementwise op, and kernels that have no product."""

import numpy as np
from graph import STORAGE
from judge import case, main


@case()
def unary(g):
    x, positive = g.argument("f32", 7, 33, span=(-3, 3)), g.argument("f32", 7, 33, span=(0.1, 9))
    for name in ["abs", "neg", "relu", "sign", "ceil", "floor", "nearbyint", "cos", "sin"]:
        g.result(x.op(name))
    for name in ["erf", "exp", "sigmoid", "tanh"]:
        g.result(x.op(name))
    for name in ["log", "log2", "recip", "rsqrt", "sqrt"]:
        g.result(positive.op(name))
    g.result((x / 3).op("tan"))


def whole_range(g):
    """Every exponent of f32 with either sign, the neighbours of 1, and the ends."""
    sizes = 2.0 ** np.repeat(np.arange(-149, 128), 4) * g.random.uniform(1, 1.99, 277 * 4)
    near_one = 1 + np.outer([-1, 1], 2.0 ** -np.arange(1, 25)).ravel()
    ends = [0, 1, 88.7, 89.4, 89.5, np.finfo(np.float32).max, np.inf, np.nan]
    values = np.concatenate(
        [sizes, near_one, ends, g.random.uniform(0, 1, 300), g.random.uniform(0, 90, 300)]
    )
    return g.argument("f32", 2, values.size, values=[values, -values])


@case()
def over_the_whole_range(g):
    x = whole_range(g)
    # In units of 2^-23 of the result.
    errors = {"sin": 2, "cos": 2, "tan": 4, "asin": 2, "acos": 2, "atan": 2, "elu": 4}
    for name in [*errors, "sinh", "cosh", "asinh", "acosh", "atanh", "leaky_relu"]:
        y = x.op(name)
        g.result(y, bounds=abs(y.values) * 2**-23 * errors.get(name, 0.5))


@case("f16", "bf16", "f32", "f64")
def rarer_functions(g, element):
    g.verifies = True
    x = g.argument(element, 5, 33, span=(-0.95, 0.95))
    for name in ["asin", "acos", "atan", "sinh", "cosh", "asinh", "atanh", "layout"]:
        g.result(x.op(name))
    g.result(g.argument(element, 33, span=(1, 9)).op("acosh"))
    g.result(x.op("elu", alpha=1.7))
    g.result(x.op("leaky_relu", alpha=0.3))


@case("f16", "bf16", "f8E5M2", "f8E4M3FN", "f32")
def bit_cast(g, element):
    """Infinities and NaN keep their bits too."""
    width = np.dtype(STORAGE[element]).itemsize * 8
    bits = g.argument(f"ui{width}", 256, values=np.arange(256) * (2**width - 1) // 255)
    g.result(bits.bit_cast(element), bounds=0)
    x = g.argument(element, 256)
    g.arguments[-1].memory = g.arguments[0].memory.view(STORAGE[element])
    signed = bits.values.astype(f"u{width // 8}").view(f"i{width // 8}")
    g.result(g.emit("bit_cast", [x], f"si{width}", signed), bounds=0)
    back = g.emit("bit_cast", [bits.bit_cast(element)], f"si{width}", signed)
    g.result(back, bounds=0)


@case("min", "any", "all")
def other_reductions(g, kind):
    g.verifies = True
    g.result(g.argument("f16", 40, 3, values=g.random.integers(-1, 2, (40, 3))).reduce(kind))


@case()
def only_a_softmax_hides_infinities(g):
    x = g.argument("f32", 3, 1, values=[[2], [-np.inf], [np.nan]])
    hidden = g.argument("f32", 3, 4, values=np.full((3, 4), -np.inf))
    g.result(x - hidden.reduce("max"), bounds=0)
    g.result(x / hidden.op("exp").reduce("sum"), bounds=0)


@case()
def binary(g):
    x, y = g.argument("f32", 9, 31, span=(-3, 3)), g.argument("f32", 31, span=(0.5, 2))
    for name in ["add", "sub", "mul", "div", "max", "min", "mod", "fmod", "prelu", "sqdiff"]:
        g.result(x.op(name, y))
    g.result(y.op("pow", x))
    g.result(x.op("pow", g.argument("f32", 9, 1, values=np.arange(9)[:, None])))


@case("si8", "ui8", "si32")
def integers(g, element):
    x = g.argument(element, 9, 31)
    y = g.argument(element, 31, span=(1, 200) if element == "ui8" else (-9, 0))
    for name in ["add", "mul", "div", "max", "mod", "fmod", "bitwise_and", "greater", "less"]:
        g.result(x.op(name, y))
    for name in ["abs", "neg", "relu", "sign"]:
        g.result(x.op(name))
    g.result(y.op("pow", g.argument(element, 9, 1, span=(0, 6))))
    g.result(x.to("f32"))


@case()
def logic(g):
    special = g.argument("f16", 6, values=[0, -0.0, np.inf, -np.inf, np.nan, 0.25])
    flags = g.argument("si8", 5, 1, span=(-1, 2))
    for name in ["logical_and", "logical_or", "logical_xor", "equal"]:
        g.result(special.to("bool").op(name, flags))
    for name in ["not", "isnan", "isinf"]:
        g.result(special.op(name))


@case("f16", "bf16", "si8", "ui8", "si32")
def saturating_convert(g, target):
    lowest = np.finfo(np.float32).min
    g.result(
        g.argument("f32", 7, values=[lowest, -np.inf, 7e4, -2.5, 200.75, 3e9, np.inf]).to(target)
    )


@case()
def overflowing_convert(g):
    x = g.argument("f32", 3, values=[-7e4, 65504, 7e4])
    g.result(g.emit("convert", [x], "f16", [-np.inf, 65504, np.inf], {"saturate": "false"}))


@case("f16", "f32")
def layer_norm(g, element):
    x = g.argument(element, 2, 5, 100) + g.argument(element, 2, 5, 100)
    centred = x - x.reduce("mean")
    scale = ((centred * centred).reduce("mean") + 1e-5).op("rsqrt")
    g.result(centred * scale * g.argument(element, 100) + g.argument(element, 100))


@case(1, 2)
def softmax_alone(g, axis):
    hidden = g.argument("si8", 3, 1, 1, values=[[[0]], [[1]], [[0]]])
    g.result(
        hidden.op("where", -np.inf, g.argument("f32", 3, 10, 70, span=(-90, 90))).softmax(axis)
    )


@case()
def mean_pooling(g):
    keep = g.argument("si64", 2, 9, 1, span=(0, 2)).to("f32")
    keep = keep.broadcast((2, 9, 40))
    total = (g.argument("f32", 2, 9, 40) * keep).reduce("sum", 1)
    g.result(total / keep.reduce("sum", 1).op("max", 1e-9))


@case("sum", "max")
def reduction_into_gaps(g, kind):
    g.result(g.argument("f32", 6, 50, span=(-9, -1)).reduce(kind), strides=[3, 1])


@case(("si64", 0), ("si32", 1))
def gather(g, element, axis):
    indices = g.argument(element, 2, 5, span=(-11, 11))
    g.result(g.argument("f16", 11, 11, 8).gather(indices, axis) + 1)


@case()
def limits_that_pass_over_nan(g):
    x = g.argument("f32", 6, values=[np.nan, -np.inf, -3, 0.5, 7, np.inf])
    g.verifies = True
    g.result(x.op("max_number", -1).op("min_number", 2))
    g.result(x.op("min_number", 2).op("max_number", -1))


@case()
def views_alone(g):
    g.result(g.argument("f16", 4, 6, 5).transpose(2, 0, 1).slice(2, 1, 4).repeat(0, 2))


main()
