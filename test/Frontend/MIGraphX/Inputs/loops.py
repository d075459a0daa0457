"""Graphs of each kind that no recipe takes. All must be right by NumPy and by the reference."""

import functools

import numpy as np
from graph import limits
from judge import case, main


def general(*variants, **options):
    def add(build):
        @functools.wraps(build)
        def verified(g, *arguments):
            g.verifies = True
            build(g, *arguments)

        return case(*variants, loops=True, **options)(verified)

    return add


def scores(g, element="f32", queries=19, keys=40):
    return g.argument(element, 2, 3, queries, 16) @ g.argument(element, 2, 3, keys, 16).t


def attend(g, weights):
    return weights @ g.argument(weights.element, *weights.shape[:-2], weights.shape[-1], 12)


def normalised(x):
    centred = x - x.reduce("mean")
    return centred * ((centred * centred).reduce("mean") + 1e-5).op("rsqrt")


@general("f32", "f16", "bf16", tuned=True)
def layer_norm_of_scores(g, element):
    g.result(attend(g, normalised(scores(g, element).to("f32")).softmax().to(element)))


@general(0, 1, 2)
def softmax_along(g, axis):
    g.result(attend(g, scores(g, "f16").softmax(axis)))


@general()
def slot_attention(g):
    weights = scores(g, queries=7, keys=331).softmax(2) + 1e-8
    g.result(attend(g, weights / weights.reduce("sum")))


@general()
def hidden_column(g):
    hidden = g.argument("si8", 40, values=np.arange(40) % 3 == 0)
    x = hidden.op("where", -np.inf, scores(g))
    weights = (x - x.reduce("max", 2)).op("exp")
    g.result(attend(g, weights / weights.reduce("sum", 2)))


@general()
def box_regression(g):
    logits = (g.argument("f16", 50, 24) @ g.argument("f16", 24, 68)).reshape(200, 17)
    g.result((logits.softmax() @ g.literal(np.arange(17)[:, None], "f16")).reshape(50, 4))


@general()
def values_from_scores(g):
    x = scores(g, queries=24, keys=24)
    g.result(x.softmax() @ x)


@general()
def four_products(g):
    x = g.argument("f32", 9, 200)
    for width in [300, 131, 260, 5]:
        x = (x @ g.argument("f32", x.shape[1], width) * 0.125).op("tanh")
    g.result(x)


@general()
def products_side_by_side(g):
    g.result(scores(g) * scores(g).op("sigmoid"))


@general()
def several_views(g):
    x = scores(g, queries=20, keys=20)
    g.result(x + x.t)
    g.result(x.slice(3, 1, 9) - x.slice(3, 5, 13), strides=[999, 333, 1, 21])


@general()
def intermediate_results(g):
    weights = scores(g, "f16").softmax()
    g.result(attend(g, weights))
    g.result(weights)
    g.result(g.argument("f16", 5).op("abs"))


@general()
def reductions_along_two_axes(g):
    x = g.argument("f32", 33, 5) @ g.argument("f32", 5, 150)
    g.result(x - x.reduce("max", 0) * x.reduce("mean", 1))


@general()
def reduction_before_product(g):
    g.result(normalised(g.argument("f32", 30, 140)) @ g.argument("f32", 140, 9))


@general()
def norm_of_product(g):
    x = scores(g)
    g.result((x * x).reduce("sum").op("sqrt"))


@general()
def sum_into_gaps(g):
    g.result(scores(g).reduce("sum"), strides=[200, 60, 3, 1])


@general("sum", "max", "min")
def everything_reduced(g, kind):
    x = g.argument("f32", 131, 3, span=(-2, -1)) @ g.argument("f32", 3, 263, span=(1, 2))
    g.result(x.reduce(kind, 0, 1).op("abs"))


@general()
def rows_too_long_for_lds(g):
    x = g.argument("f32", 2, 2) @ g.argument("f32", 2, 45000)
    g.result(normalised(x).softmax() @ g.argument("f32", 45000, 2, span=(0, 1)))


@general("causal", "cache", has=["rock.attention"])
def norm_after_attention(g, mask):
    """The front end finds the attention, and only the planner refuses what follows it."""
    keys = g.literal(np.arange(40), "si32")
    last = g.literal(np.arange(19)[:, None] + 3, "si32")
    if mask == "cache":
        last = g.argument("si32", 2, 1, 1, 1, values=[[[[7]]], [[[31]]]])
    k = g.argument("f16", 2, 1, 16, 40)
    x = (keys > last).op("where", -np.inf, (g.argument("f16", 2, 3, 19, 16) @ k).to("f32"))
    peak = x.reduce("max")
    weights = (x - peak).op("exp")
    total = weights.reduce("sum")
    out = (weights / total).to("f16") @ g.argument("f16", 2, 1, 40, 12)
    if mask == "cache":
        g.arguments[-1].memory.reshape(2, 40, 12)[:, 32:] = np.nan
    g.result(out + out.reverse(2))
    g.result(total.op("log") + peak)


@general()
def views_of_two_products(g):
    out = attend(g, scores(g, "f16", queries=12).op("relu"))
    g.result(out * out.t)


@general()
def gather_from_product(g):
    g.result(scores(g).gather(g.argument("si64", 2, 5, span=(-40, 40)), 3))


@general()
def moved_scores(g):
    x = scores(g, queries=5, keys=7)
    x = x.concat(3, g.argument("f32", 2, 3, 5, 1), x.step(3, 3)).reverse(0, 3)
    for mode in ["constant", "reflect", "edge"]:
        g.result(attend(g, x.pad([(0, 0), (0, 0), (9, 1), (0, 2)], mode, -1.5).softmax()))


@general("si32", "ui32", "si16", "si64", "f64")
def dot_of(g, element):
    """Those of 32 bits or fewer wrap."""
    span = {"si64": (-(2**22), 2**22), "f64": (-1, 1)}.get(element, limits(element))
    x = g.argument(element, 2, 9, 150, span=span) @ g.argument(element, 150, 7, span=span)
    g.result(x + g.argument(element, 7), bounds=1e-13 if element == "f64" else 0)


@general()
def chained_bytes(g):
    x = (g.argument("ui8", 9, 33) @ g.argument("si8", 33, 20)).convert("si8")
    g.result(x @ g.argument("si8", 20, 6), bounds=0)


@general("si8", "f8E4M3FN")
def bytes_then_floats(g, element):
    x = (g.argument(element, 9, 33) @ g.argument(element, 33, 20)).to("f32")
    g.result(attend(g, x * 2**-12))


@general("si8", "ui8", "si32", "ui32", "si64", "ui64", "f64")
def reductions_of(g, element):
    low, high = limits(element)
    x = g.argument(element, 3, 211, span=(max(low, -(2**40)), min(high, 2**40)))
    for kind in ["sum", "mean", "max", "min"]:
        for axis in [0, 1]:
            g.result(x.reduce(kind, axis), bounds=0.1 if element == "f64" else 0)


@case(("f32", 2), ("f32", 1), ("f16", 2), ("si32", 2), ("f32", 0, 2), loops=None)
def product_of(g, element, *axes):
    g.verifies = True
    shape = (3, 5, 301)
    if element == "si32":
        factors = g.random.choice([1, -1, 2], shape, p=[0.6, 0.37, 0.03])
    else:
        factors = g.random.choice([1, -1], shape) * (1 + g.random.integers(-8, 9, shape) / 128)
    g.result(g.argument(element, *shape, values=factors).reduce("prod", *axes))


@general()
def product_of_scores(g):
    x = scores(g)
    g.result(attend(g, x * (x.op("tanh") * 0.1 + 1).reduce("prod")))


@general(
    ("f8E4M3FNUZ", "f32", 128),
    ("f8E4M3FN", "f32", 128),
    ("f4E2M1FN", "f8E8M0FNU", 32),
    ("f8E5M2", "f8E8M0FNU", 32),
    chips=["gfx942", "gfx950", "gfx950"],
)
def scaled_scores(g, element, scale, block):
    def operand():
        powers = 2.0 ** g.random.integers(-4, 0, (20, 256 // block))
        scales = g.argument(scale, *powers.shape, values=powers).repeat(1, block)
        return g.argument(element, 20, 256, span=(-3, 3)), scales

    x = g.scaled_dot(*operand(), *(part.t for part in operand()))
    g.result(x + x.t)


@general(1, 6)
def norm_of_convolution(g, group):
    x = g.argument("f16", 2, 6, 41).convolve(g.argument("f16", 12, 6 // group, 3), 2, 1, group)
    g.result(normalised(x.to("f32")).softmax(1))


main()
