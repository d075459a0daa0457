"""Products, attention and elementwise ops with seeded random shapes, strides, views and data.

SEED=s and GRAPHS=n in the environment run n graphs of each kind, from seed s on.
"""

import math

import hard_data
import numpy as np
from graph import ELEMENTWISE, STORAGE, is_integer, rounded, row_major
from judge import case, main, seeds

SEEDS = seeds(24)
FLOATS = ["f16", "f32", "bf16"]
# Each is rounded once, so it must give NumPy's very value.
UNARY = ["abs", "neg", "relu", "sign"]
UNARY_ON_FLOATS = ["ceil", "floor", "nearbyint", "sqrt", "recip", "isnan"]
BINARY = ["add", "mul", "max", "min", "less", "equal"]
BINARY_ON_FLOATS = {"sub": np.subtract, "div": np.divide, "fmod": np.fmod}


def factors(g, size):
    shape = []
    while size > 1 and len(shape) < 3:
        shape.append(int(g.random.choice([n for n in range(2, size + 1) if size % n == 0])))
        size //= shape[-1]
    return [*shape, size]


def layout(g, shape):
    """Strides in any order, sometimes with gaps."""
    order = g.random.permutation(len(shape))
    gaps = [0, 0, 1, 8] if g.random.random() < 0.6 else [0]
    padded = [shape[axis] + int(g.random.choice(gaps)) for axis in order]
    return [row_major(padded)[place] for place in np.argsort(order)]


def shuffled(g, *alike):
    """Tensors or arrays of one shape through the same views."""
    for _ in range(g.random.integers(3)):
        shape = factors(g, math.prod(alike[0].shape))
        order = g.random.permutation(len(shape)).tolist()
        alike = [x.reshape(*shape).transpose(*order) for x in alike]
    return alike


def operand(g, element, kinds, *shape):
    """A slice of a strided argument or literal that may be broadcast along an axis, shuffled."""
    stored = factors(g, math.prod(shape))
    axis, start = (int(g.random.integers(limit)) for limit in (len(stored), 4))
    length = stored[axis]
    stored[axis] += start
    strides = layout(g, stored)
    if g.random.random() < 0.3:
        strides[g.random.integers(len(stored))] = 0
    values = hard_data.draw(g.random, g.random.choice(kinds), element, stored)
    if g.random.random() < 0.3:
        x = g.literal(values, element, strides)
    else:
        x = g.argument(element, *stored, strides=strides, values=values)
    return shuffled(g, x.slice(axis, start, start + length))[0].reshape(*shape)


def sizes(g, count):
    return g.random.choice([1, 2, 6, 8, 12, 20, 33, 48], count).tolist()


def store(g, x, bounds):
    x, bounds = shuffled(g, x, bounds)
    addend = operand(g, x.element, hard_data.FINITE, *x.shape)
    g.result(x + addend, layout(g, x.shape), bounds + 2**-23 * abs(addend.values))


@case(*SEEDS)
def product(g, seed):
    element, batch = FLOATS[seed // 3 % 3], int(g.random.integers(1, 5))
    m, n, k = sizes(g, 3)
    kinds = [*hard_data.FINITE, "specials"]
    a, b = operand(g, element, kinds, batch, m, k), operand(g, element, kinds, batch, k, n)
    store(g, a @ b, (k + 2) * 2**-23 * (abs(a.values) @ abs(b.values)))


@case(*SEEDS, has=["rock.attention"])
def attention(g, seed):
    element, batch = FLOATS[seed // 3 % 3], int(g.random.integers(1, 5))
    queries, keys, size, width = sizes(g, 4)
    q, k, bias, v = (
        operand(g, element, hard_data.FINITE, batch, *shape)
        for shape in [(queries, size), (size, keys), (queries, keys), (keys, width)]
    )
    order = g.random.permutation(3).tolist()
    weights = ((q @ k) * 0.25 + bias).transpose(*order).softmax(order.index(2))
    weights = weights.transpose(*np.argsort(order).tolist())
    # The scores are sums in f32, and each weight is rounded once to the values' type.
    scores = abs(q.values) @ abs(k.values) + abs(bias.values)
    share = (size + keys + 8) * 2**-23 * (1 + scores.max(-1, keepdims=True))
    share += {"f16": 2**-10, "bf16": 2**-7, "f32": 0}[element]
    least = 2**-24 if element == "f16" else 2**-120
    store(g, weights @ v, (share * weights.values + least) @ abs(v.values))


@case(*SEEDS)
def elementwise(g, seed):
    element = g.random.choice([*FLOATS, *FLOATS, "si8", "ui8", "si32", *hard_data.FLOAT8])
    shape = sizes(g, 2)
    x, y = (
        operand(g, element, [*hard_data.FINITE, *["ends", "specials"] * 3], *shape) for _ in "xy"
    )
    for name in g.random.choice(UNARY + UNARY_ON_FLOATS * (not is_integer(element)), 3):
        g.result(x.op(name), layout(g, shape), bounds=0)
    for name in g.random.choice(BINARY + [*BINARY_ON_FLOATS] * (not is_integer(element)), 3):
        if is_integer(element):
            values = ELEMENTWISE[name](*(z.values.astype(np.int64) for z in (x, y)))
            values = values.astype(STORAGE[element])
        else:
            values = rounded((ELEMENTWISE | BINARY_ON_FLOATS)[name](x.values, y.values), element)
        g.result(g.emit(name, [x, y], element, values), layout(g, shape), bounds=0)


main()
