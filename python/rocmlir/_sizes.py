"""Run-time sizes: from a call's layouts to the pattern that one kernel serves, and to stand-ins.

An op names the axes that may change. With the names (None, "keys", None), the slice [:, :5] of an
array of (2, 100, 64) has the pattern (2, keys, 64) with the strides (stride0, 64, 1), and the
values keys = 5 and stride0 = 6400. docs/sizes.md describes stand-ins.
"""

import math
from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple

from rocmlir._calls import Layout, Memory, Shape

# How far a prime must lie above all that it stands for.
SLACK = 8192
# With more, a size that is a row's stride would make a tile's offsets wider than 32 bits.
MOST_OF_A_ROW = 2**19
MOST_OF_A_BATCH = 2**13
MOST_OF_ANY = 2**30
FEW_ROWS, SMALL_BATCH = 16, 8
# The size whose axis is one of rows wherever it stands.
TOKENS = "tokens"


class Size(NamedTuple):
    """A class of values that one kernel serves. Its plan is made for `likely`."""

    likely: int
    most: int
    unit: int = 1


def size_for(value: int, likely: int, most: int = MOST_OF_A_ROW) -> Size:
    while most < value:
        most *= 8
    return Size(likely, most)


def _find_likely(value: int, classes: Mapping[int, int], beyond: int) -> int:
    return next((likely for last, likely in classes.items() if value <= last), beyond)


def batch_size(value: int, rows: int) -> Size:
    """With few rows in each matrix the tiling is the same for any batch."""
    is_many = value > SMALL_BATCH and rows > FEW_ROWS
    return size_for(value, 32 if is_many else 2, MOST_OF_A_BATCH)


def tiled_size(value: int) -> Size:
    """For the rows or columns of a GEMM, where no tiling suits both 1 and 20,000."""
    classes = {FEW_ROWS: FEW_ROWS, 64: 64, 256: 256, 1024: 1024, 8192: 2048}
    return size_for(value, _find_likely(value, classes, 16384))


def query_size(value: int) -> Size:
    # The limit leaves room for the stand-ins of the batch and the keys in the scores' type.
    return size_for(
        value, _find_likely(value, {FEW_ROWS: FEW_ROWS, 256: 128, 2048: 1024}, 4096), 2**17
    )


# A number times the sizes of these names.
Term = tuple[int, tuple[str, ...]]
# For the last axes of an array. An axis that is not as long as its size stays as it is.
AxisNames = tuple[str | None, ...]


class Opening(NamedTuple):
    """What an op leaves open."""

    # For each array.
    axes: Sequence[AxisNames]
    sizes: Mapping[str, tuple[int, Size]]


class ArrayPattern(NamedTuple):
    dtype: str
    shape: tuple[int | str, ...]
    strides: tuple[Term, ...]
    offset: int


class Pattern(NamedTuple):
    """Equal for the calls that one kernel serves."""

    arrays: tuple[ArrayPattern, ...]
    sizes: tuple[tuple[str, Size], ...]


def _order_axes(layout: Layout, shape: Sequence[int | str]) -> list[int]:
    """Those that move through memory, innermost first."""
    strides = layout.strides
    order = sorted((axis for axis in range(len(shape)) if strides[axis]), key=strides.__getitem__)
    # An open axis of length 1 shows no stride, so it goes where longer ones usually are.
    for axis in reversed(range(len(shape))):
        if layout.shape[axis] == 1 != shape[axis]:
            inside = [place + 1 for place, other in enumerate(order) if other > axis]
            order.insert(max(inside, default=0), axis)
    return order


def _find_strides(
    layout: Layout, shape: Sequence[int | str], sizes: dict[str, tuple[int, Size]]
) -> tuple[Term, ...]:
    """A stride that leaves a gap becomes a size, unless it parts rows of a fixed length."""
    terms: list[Term] = [(0, ())] * len(shape)
    dense, number = 1, 1
    names: tuple[str, ...] = ()
    for axis in _order_axes(layout, shape):
        stride, length = layout.strides[axis] or dense, shape[axis]
        if stride != dense:
            is_row = axis >= len(shape) - 2 or length == TOKENS
            if stride > MOST_OF_ANY or dense == 1 or (is_row and not names):
                number, names = stride, ()
            else:
                unit = 16 if stride % 16 == 0 else 8 if stride % 8 == 0 else 1
                most = MOST_OF_A_ROW if is_row and stride <= MOST_OF_A_ROW else MOST_OF_ANY
                number, names = 1, (f"stride{len(sizes)}",)
                sizes[names[0]] = stride, Size(4096, most, unit)
        terms[axis], dense = (number, names), stride * layout.shape[axis]
        if isinstance(length, str):
            names += (length,)
        else:
            number *= length
    return tuple(terms)


def find_pattern(layouts: Sequence[Layout], opening: Opening) -> tuple[Pattern, list[int]]:
    """Also gives the value of each of the pattern's sizes."""
    sizes, arrays = dict(opening.sizes), []
    for layout, names in zip(layouts, opening.axes, strict=False):
        shape: list[int | str] = list(layout.shape)
        is_open = False
        for axis in range(-min(len(names), len(shape)), 0):
            if (name := names[axis]) and name in sizes and sizes[name][0] == shape[axis]:
                shape[axis], is_open = name, True
        if is_open:
            strides = _find_strides(layout, shape, sizes)
        else:
            strides = tuple([(stride, ()) for stride in layout.strides])
        arrays.append(ArrayPattern(layout.dtype, tuple(shape), strides, layout.offset))
    classes = tuple([(name, size) for name, (_, size) in sizes.items()])
    return Pattern(tuple(arrays), classes), [value for value, _ in sizes.values()]


@cache
def _next_prime(number: int) -> int:
    while any(number % divisor == 0 for divisor in range(2, math.isqrt(number) + 1)):
        number += 1
    return number


def _list_fixed_numbers(pattern: Pattern) -> set[int]:
    """All that may become a length in the kernel, of a padded axis or of flat memory too."""
    numbers = set()
    for array in pattern.arrays:
        lengths = [length if isinstance(length, int) else 1 for length in array.shape]
        strides = [number for number, _ in array.strides]
        extent = Layout(array.dtype, tuple(lengths), tuple(strides)).extent
        numbers |= {*lengths, *(n + 1 for n in lengths), *strides, extent, extent + array.offset}
    return numbers - {0}


class StandIns:
    """The number that stands for each size of a pattern. There are none for fixed sizes."""

    def __init__(self, pattern: Pattern | None = None) -> None:
        self.sizes = dict(pattern.sizes if pattern else ())
        self.primes: dict[str, int] = {}
        taken = _list_fixed_numbers(pattern) if pattern else set()
        for name, size in self.sizes.items():
            prime = _next_prime(size.most // size.unit + SLACK)
            while any(number % prime == 0 for number in taken):
                prime = _next_prime(prime + 1)
            taken.add(prime)
            self.primes[name] = prime

    def __getitem__(self, name: str) -> int:
        return self.primes[name] * self.sizes[name].unit

    def is_open(self, length: int) -> bool:
        return length != 0 and any(length % prime == 0 for prime in self.primes.values())

    def fill(self, array: ArrayPattern) -> Layout:
        shape = tuple(n if isinstance(n, int) else self[n] for n in array.shape)
        strides = tuple(n * math.prod(map(self.__getitem__, names)) for n, names in array.strides)
        return Layout(array.dtype, shape, strides, array.offset)

    def evaluate(self, shape: Shape, values: Sequence[int]) -> Shape:
        """Each length of `shape` is fixed or one size."""
        real = dict(zip(self.primes.values(), values, strict=True))
        return tuple([real.get(length, length) for length in shape])

    def spell(self) -> str:
        entries = (
            f'{{name = "{name}", stand_in = {self[name]}, likely = {likely}, most = {most}}}'
            for name, (likely, most, _) in self.sizes.items()
        )
        return f"rock.sizes = [{', '.join(entries)}]"

    def see(self, layout: Layout, is_packed: bool = False) -> Layout:
        """The row-major array that the function sees in place of one with run-time sizes.

        A packed one must be (sequences, heads, length, ...).
        """
        axes = [axis for axis, stride in enumerate(layout.strides) if stride]
        if layout.memory or not any(self.is_open(layout.shape[axis]) for axis in axes):
            return layout
        axes.sort(key=layout.strides.__getitem__, reverse=True)
        if is_packed:
            axes = [0, 2, *(axis for axis in axes if axis not in (0, 2))]
        steps = [(axis, layout.shape[axis], layout.strides[axis]) for axis in axes]
        # Nothing may shift a run-time axis, so an offset is the second step along one of its own.
        if layout.offset:
            steps.insert(len(steps) if is_packed else 0, (-1, 2, layout.offset))
        order, lengths, strides = zip(*steps, strict=True)
        seen = dict(zip(order, Layout.row_major(layout.dtype, lengths).strides, strict=True))
        return layout._replace(
            strides=tuple(seen.get(axis, 0) for axis in range(len(layout.shape))),
            offset=seen.get(-1, 0),
            memory=Memory(lengths, strides, is_packed),
        )
