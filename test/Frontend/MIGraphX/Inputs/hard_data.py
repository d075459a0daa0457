"""Random values of an element type, of kinds that mild uniform data never holds."""

import ml_dtypes
import numpy as np
from graph import STORAGE, is_integer, limits, rounded

FLOAT8 = ["f8E4M3FN", "f8E4M3FNUZ", "f8E5M2", "f8E5M2FNUZ", "f8E8M0FNU"]
# No product of these overflows f32.
FINITE = ["uniform", "outliers", "positive", "ties"]


def ends(element):
    low, high = limits(element)
    if is_integer(element):
        return [low, low + 1, high - 1, high, 0, 1, -1]
    info = ml_dtypes.finfo(STORAGE[element])
    small = [float(info.smallest_normal), float(info.smallest_subnormal), 0]
    return [low, high, *small, *np.negative(small)]


def draw(random, kind, element, shape):
    """`kind` is one of FINITE, "ends", or "specials" for NaN and infinities."""
    values = random.uniform(-1, 1, shape) * (100 if is_integer(element) else 1)
    if kind == "outliers":
        values *= np.where(random.random(shape) < 0.05, 60, 1)
    elif kind == "positive":
        values = abs(values) + 1
    elif kind == "ties":
        values = random.integers(-5, 6, shape) / 2
    elif kind == "ends":
        values = np.where(random.random(shape) < 0.7, random.choice(ends(element), shape), values)
    elif kind == "specials":
        specials = random.choice([np.nan, np.inf, -np.inf, 0], shape)
        values = np.where(random.random(shape) < 0.05, specials, values)
    return rounded(abs(values) if element == "f8E8M0FNU" else values, element)
