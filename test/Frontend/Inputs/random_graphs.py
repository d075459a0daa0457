"""Products and attention with seeded random shapes, strides and chains of views.

GRAPHS=n in the environment runs more of them.
"""

import math
import os

import numpy as np
from graph import row_major
from judge import case, main

SEEDS = range(int(os.environ.get("GRAPHS", "8")))


def factors(g, size):
    shape = []
    while size > 1 and len(shape) < 3:
        shape.append(int(g.random.choice([n for n in range(2, size + 1) if size % n == 0])))
        size //= shape[-1]
    return [*shape, size]


def layout(g, shape):
    """Strides in any order, sometimes with gaps."""
    order = g.random.permutation(len(shape))
    padded = [shape[axis] + int(g.random.choice([0, 0, 1, 8])) for axis in order]
    return [row_major(padded)[place] for place in np.argsort(order)]


def shuffled(g, x):
    for _ in range(g.random.integers(3)):
        x = x.reshape(*factors(g, math.prod(x.shape)))
        x = x.transpose(*g.random.permutation(len(x.shape)).tolist())
    return x


def operand(g, element, *shape):
    """A slice of a strided argument that may be broadcast along an axis, shuffled."""
    stored = factors(g, math.prod(shape))
    axis, start = (int(g.random.integers(limit)) for limit in (len(stored), 4))
    length = stored[axis]
    stored[axis] += start
    strides = layout(g, stored)
    if g.random.random() < 0.3:
        strides[g.random.integers(len(stored))] = 0
    x = g.argument(element, *stored, strides=strides).slice(axis, start, start + length)
    return shuffled(g, x).reshape(*shape)


def sizes(g, count):
    return g.random.choice([1, 2, 6, 8, 12, 20, 33, 48], count).tolist()


def store(g, x):
    x = shuffled(g, x)
    x = x + operand(g, x.element, *x.shape)
    g.result(x, strides=layout(g, x.shape))


@case(*SEEDS)
def product(g, seed):
    element, batch = ["f16", "f32", "bf16"][seed // 3 % 3], int(g.random.integers(1, 5))
    m, n, k = sizes(g, 3)
    store(g, operand(g, element, batch, m, k) @ operand(g, element, batch, k, n))


@case(*SEEDS, has=["rock.attention"])
def attention(g, seed):
    element, batch = ["f16", "f32", "bf16"][seed // 3 % 3], int(g.random.integers(1, 5))
    queries, keys, size, width = sizes(g, 4)
    scores = operand(g, element, batch, queries, size) @ operand(g, element, batch, size, keys)
    scores = scores * 0.25 + operand(g, element, *scores.shape)
    order = g.random.permutation(3).tolist()
    weights = scores.transpose(*order).softmax(order.index(2))
    weights = weights.transpose(*np.argsort(order).tolist())
    store(g, weights @ operand(g, element, batch, keys, width))


main()
