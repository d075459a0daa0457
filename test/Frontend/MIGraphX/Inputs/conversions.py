"""Conversions from each type to every other, in kernels and in the CPU reference, by ml_dtypes.

SEED=s and GRAPHS=n in the environment draw the random values n times, from seed s on.
"""

import itertools

import numpy as np
from graph import STORAGE, is_integer, is_narrow, rounded
from hard_data import ends
from judge import case, main, seeds


def from_bits(codes, element):
    width = np.dtype(STORAGE[element]).itemsize
    return np.asarray(codes).astype(f"u{width}").view(STORAGE[element])


def every_value(element):
    return from_bits(range(16 if element == "f4E2M1FN" else 256), element).astype(float)


def ties(g):
    """All those of the narrow types, and some of f16, bf16 and the integers."""
    parts = [np.arange(-4, 4) + 0.5]
    for element in filter(is_narrow, STORAGE):
        values = np.unique(every_value(element))
        parts.append((values[1:] + values[:-1]) / 2)
    for element in ["f16", "bf16"]:
        codes = g.random.integers(0, 1 << 16, 200)
        parts.append(sum(from_bits(codes + step, element).astype(float) for step in (0, 1)) / 2)
    return np.concatenate(parts)


def samples(g, element):
    storage = STORAGE[element]
    if np.dtype(storage).itemsize == 1:
        return every_value(element)
    marks = np.concatenate([ties(g), *map(ends, STORAGE), [np.nan, np.inf, -np.inf]])
    random = from_bits(g.random.integers(0, 1 << 64, 500, np.uint64), element).astype(float)
    if is_integer(element):
        # Integers pass through doubles here and in the reference, and through f32 in ml_dtypes.
        values = np.concatenate([marks, random]).astype(np.float32).astype(float)
        return rounded(np.minimum(values, 2.0**63 - 2.0**39), element)
    marks = marks.astype(storage)
    neighbours = [np.nextafter(marks, storage(side)) for side in (-np.inf, np.inf)]
    return np.concatenate([x.astype(float) for x in (marks, *neighbours, random)])


@case(*itertools.product(STORAGE, seeds(1)))
def convert(g, source, seed):
    g.verifies = True
    values = samples(g, source)
    x = g.argument(source, len(values), values=values)
    for target in STORAGE:
        y = x.convert(target)
        # No kernel stores 4 bits.
        g.result(y.convert("f32") if target == "f4E2M1FN" else y, bounds=0)


main()
