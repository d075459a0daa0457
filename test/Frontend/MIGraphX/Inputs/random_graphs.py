"""Products, attention, elementwise ops and any mix of them, with seeded random shapes and data.

SEED=s and GRAPHS=n in the environment run n graphs of each kind, from seed s on.
"""

import math

import hard_data
import numpy as np
from graph import ELEMENTWISE, STORAGE, Graph, is_integer, rounded, row_major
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


class Mix:
    """Draws ops with no regard for what a recipe takes. Values stay near 1."""

    def __init__(self, g, element):
        self.g, self.element, self.made = g, element, []
        self.products = [self.product, self.product_of_earlier, self.attention, self.attention]

    def choose(self, *options):
        return options[self.g.random.integers(len(options))]

    def axis(self, x):
        return int(self.g.random.integers(len(x.shape)))

    def operand(self, *shape):
        return operand(self.g, self.element, ["uniform", "ties"], *shape)

    def length(self):
        return self.choose(1, 2, 5, 8, 12, 17, 32, 48, 150)

    def matrices(self, x):
        return x if len(x.shape) > 1 else x.reshape(1, *x.shape)

    def start(self):
        batch, m, n, k = self.choose((), (2,), (2, 3)), *sizes(self.g, 3)
        kind = self.choose(*["product"] * 5, "bytes", "narrow", "convolution", "plain")
        if kind == "bytes":
            a, b = (self.g.argument(self.choose("si8", "ui8"), *s) for s in [(m, k), (k, n)])
            return ((a @ b).to("f32") * (2**-14 / k)).to(self.element)
        if kind == "narrow":
            a, b = (
                self.g.argument(self.choose(*hard_data.FLOAT8[:4]), *s) for s in [(m, k), (k, n)]
            )
            return (a @ b * k**-0.5).to(self.element)
        if kind == "convolution":
            group, window = self.choose(1, 1, 2, 6), self.choose(1, 3, 4)
            filters = self.operand(group * self.choose(1, 5), 6 // group, window)
            x = self.operand(2, 6, m + window).convolve(
                filters, self.choose(1, 2), self.choose(0, 2), group
            )
            # A convolution beside a product is the one mix that is refused.
            self.products = []
            return x * 0.25
        x = self.operand(*batch, m, k)
        return x if kind == "plain" else x @ self.operand(*batch, k, n) * k**-0.5

    def product(self, x):
        x = self.matrices(x)
        *batch, m, k = x.shape
        if self.choose(True, True, False):
            return x @ self.operand(*self.choose(batch, []), k, self.length()) * k**-0.5
        return self.operand(*batch, self.length(), m) @ x * m**-0.5

    def product_of_earlier(self, x):
        x = self.matrices(x)
        other = self.choose(*(y for y in [x, *self.made] if y.shape == x.shape))
        return x @ other.t * (1 / x.shape[-1])

    def attention(self, x):
        x = self.matrices(self.choose(x, x - x.reduce("max")))
        if self.choose(True, False):
            rows, columns = (self.g.literal(np.arange(n), "si32") for n in x.shape[-2:])
            x = (columns > rows.reshape(-1, 1)).op("where", -np.inf, x)
        return x.softmax() @ self.operand(*x.shape[:-2], x.shape[-1], self.length())

    def softmax(self, x):
        axis = self.axis(x)
        weights = (x - x.reduce("max", axis)).op("exp") if self.choose(True, False) else None
        return weights / weights.reduce("sum", axis) if weights else x.softmax(axis)

    def reduction(self, x):
        axes = {self.axis(x) for _ in range(self.choose(1, 1, 2))}
        kind = self.choose("sum", "mean", "max", "min")
        reduced = x.reduce(kind, *axes)
        if kind == "sum":
            reduced = reduced * (1 / math.prod(x.shape[axis] for axis in axes))
        return self.choose(reduced, x - reduced, x * reduced.op("tanh"))

    def norm(self, x):
        return x * ((x * x).reduce("mean", self.axis(x)) + 0.25).op("rsqrt")

    def view(self, x):
        return shuffled(self.g, x.reshape(*factors(self.g, math.prod(x.shape))))[0]

    def move(self, x):
        axis = self.axis(x)
        start, end = sorted(self.g.random.choice(x.shape[axis] + 1, 2, replace=False).tolist())
        widths = [(self.choose(0, 0, 2), self.choose(0, 1)) for _ in x.shape]
        indices = (-x.shape[axis], x.shape[axis])
        return self.choose(
            lambda: x.slice(axis, start, end),
            lambda: x.slice(axis, start, end),
            lambda: x.repeat(axis, 3),
            lambda: x.step(axis, 2),
            lambda: x.reverse(axis),
            lambda: x.concat(axis, x.slice(axis, start, end).op("neg")),
            lambda: x.pad(widths, self.choose("constant", "reflect", "edge"), 0.5),
            lambda: x.gather(self.g.argument("si32", 5, span=indices), axis),
        )()

    def function(self, x):
        return x.op(self.choose("tanh", "elu", "atan", "asinh", "sin", "leaky_relu", "abs"))

    def combination(self, x):
        alike = [y for y in self.made if y.values.size == x.values.size]
        other = self.choose(*alike, self.operand(*x.shape))
        return x.op(
            self.choose("add", "sub", "mul", "max"), shuffled(self.g, other)[0].reshape(*x.shape)
        )

    def draw(self):
        self.made.append(self.start())
        others = [self.softmax, self.reduction, self.norm, self.view, self.move, self.function]
        for _ in range(self.choose(1, 1, 2, 2, 3, 4, 6)):
            x = self.made[-1]
            grows = self.products * (
                x.values.size * 150 // min(x.shape[-2:]) < 2**18 and max(x.shape) < 400
            )
            self.made.append(self.choose(*others, self.combination, *grows)(x))
        for x in [self.made[-1], *self.choose([], [], [self.choose(*self.made)])]:
            self.g.result(x, layout(self.g, x.shape))


@case(*SEEDS, loops=None)
def mix(g, seed):
    """A twin whose every op errs by one rounding shows how far rounding can move the results."""
    element = FLOATS[seed // 3 % 3]
    roundoff = {"f16": 2**-11, "bf16": 2**-8, "f32": 2**-21}[element]
    twin, noise = Graph(g.name), np.random.default_rng(seed)
    twin.disturb = lambda x: x * (1 + roundoff * noise.uniform(-1, 1, np.shape(x)))
    for graph in (g, twin):
        Mix(graph, element).draw()
    for result, disturbed in zip(g.results, twin.results, strict=True):
        moved = abs(result.values - disturbed.values).max()
        result.bounds = 2 * moved + 2 * roundoff * abs(result.values).max() + 2**-20


main()
