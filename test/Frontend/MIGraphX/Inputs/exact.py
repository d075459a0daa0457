"""Results that their type holds exactly, so that no error at all is allowed."""

import itertools

import ml_dtypes
import numpy as np
from graph import STORAGE, rounded
from judge import case, main


def given(g, element, values):
    return g.argument(element, *np.shape(values), values=values)


@case("f16", "bf16", "f32")
def quotients(g, element):
    divisors = np.arange(1, 256)[:, None]
    products = divisors * np.arange(-40, 41)
    x = given(g, element, np.where(rounded(products, element) == products, products, 0))
    quotient = x / given(g, element, divisors)
    for result in (
        quotient.op("floor"),
        quotient.op("ceil"),
        quotient.to("si32"),
        quotient.to("f32"),
    ):
        g.result(result, bounds=0)
    g.result((given(g, element, [41, 82, -123, 164]) / 41).op("floor"), bounds=0)


@case(41, 47, 107)
def mean(g, length):
    x = given(g, "f32", np.arange(-8, 9)[:, None] * np.ones(length))
    g.result(x.reduce("mean"), bounds=0)


@case()
def powers(g):
    pairs = [(b, e) for b in range(-40, 41) for e in range(25) if abs(b) ** e <= 1 << 24]
    pairs += [(2, e) for e in range(-149, 128)] + [(0.5, -16), (1.5, 15)]
    pairs += [(r * r, 0.5) for r in range(4096)] + [(r**4, 0.75) for r in range(64)]
    base, exponent = (given(g, "f32", column) for column in zip(*pairs, strict=True))
    power = base.op("pow", exponent)
    power.values = rounded(power.values, "f32")
    g.result(power, bounds=0)
    g.result(given(g, "f32", np.arange(4096) ** 2).op("pow", 0.5).to("si32"), bounds=0)
    g.result(given(g, "f32", [2, -2, 1]).op("pow", 17).to("si32"), bounds=0)


@case()
def subnormal_exponentials(g):
    power = given(g, "f32", [-80, -87, -88, -95, -100, -200, -np.inf]).op("exp")
    g.result(power, bounds=power.values * 2e-5 + 2.0**-149)


@case()
def special_powers(g):
    marks = [0, 1e-40, 1e-3, 0.5, 1, 2, 2.5, 3, 1e10, 3e38, np.inf]
    marks = np.array([*marks, *np.negative(marks), np.nan])
    power = given(g, "f32", marks[:, None]).op("pow", given(g, "f32", marks))
    g.result(power, bounds=abs(power.values) * 2**-30)


@case("f16", "f32")
def not_a_number(g, element):
    g.verifies = True
    x = given(g, element, [np.nan, -2, 0, 3])
    for result in x.op("sign"), x.op("relu"), x.op("clip", -1, 1), (x * 0).op("clip", x, 9):
        g.result(result, bounds=0)


@case("f8E8M0FNU", "f8E4M3FN")
def narrow_sums_are_rounded(g, element):
    g.verifies = True
    values = 2.0 ** np.arange(-5, 6)
    total = given(g, element, values[:, None]) + given(g, element, values)
    total.values = rounded(total.values, element)
    g.result(total, bounds=0)
    g.result(total.convert("f32"), bounds=0)


@case(*itertools.product(["f4E2M1FN", "f8E4M3FN", "f8E5M2FNUZ"], ["either", "least"]))
def extreme_scales(g, element, end):
    """The scales of a block are from either end of E8M0 and nearly cancel, or one is the least."""
    g.verifies = True
    exponents = np.array([127, -127, 126, -126, 125, -125, 0, 3] if end == "either" else [-127] * 8)
    least = float(ml_dtypes.finfo(STORAGE[element]).smallest_subnormal)

    def operand(rows, exponents):
        values = g.random.choice([-12, -3, -1, 0, 1, 2, 3, 4, 6, 8, 12], (rows, 256))
        values = values * (0.5 if end == "either" else least)
        powers = np.clip(exponents + g.random.integers(-1, 2, (rows, 8)), -127, 127)
        return given(g, element, values), given(g, "f8E8M0FNU", 2.0**powers).repeat(1, 32)

    b, b_scale = operand(24, -exponents if end == "either" else 90)
    g.result(g.scaled_dot(*operand(20, exponents), b.t, b_scale.t), bounds=0)


@case("f8E4M3FN", "f8E4M3FNUZ")
def scales_whose_product_overflows(g, element):
    def operand(rows):
        values = given(g, element, g.random.integers(-2, 3, (rows, 256)) * 2.0**-9)
        return values, given(g, "f32", np.full((rows, 2), 2.0**65)).repeat(1, 128)

    b, b_scale = operand(24)
    g.result(g.scaled_dot(*operand(20), b.t, b_scale.t), bounds=0)


main()
