"""Writes a kernel in the rock dialect whose arguments are strided arrays."""

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise

from rocmlir import _native
from rocmlir._calls import Layout, Shape
from rocmlir._sizes import StandIns


def _memref(dtype: str, shape: Shape) -> str:
    return f"memref<{''.join(f'{length}x' for length in shape)}{dtype}>"


def _commas(items: Iterable[object]) -> str:
    return ", ".join(map(str, items))


def _dimensions(prefix: str, positions: Iterable[int]) -> str:
    positions = list(positions)
    names = _commas(f'"{prefix}{position}"' for position in positions)
    return f"[{names}] at [{_commas(positions)}]"


def _step(kind: str, upper: Iterable[int], lower: Iterable[int]) -> str:
    return f"<{kind} {_dimensions('u', upper)} -> {_dimensions('l', lower)}>"


class Body:
    """The scalar ops of an elementwise function."""

    def __init__(self) -> None:
        self.lines: list[str] = []

    def op(self, name: str, *operands: str, dtype: str = "f32") -> str:
        self.lines.append(f"%v{len(self.lines)} = {name} {_commas(operands)} : {dtype}")
        return f"%v{len(self.lines) - 1}"

    def real(self, value: float) -> str:
        return self.op("arith.constant", f"{value:.9e}")

    def integer(self, value: int, dtype: str = "i32") -> str:
        return self.op("arith.constant", str(value), dtype=dtype)

    def to_f32(self, value: str, dtype: str) -> str:
        """Integers count as unsigned."""
        name = "arith.uitofp" if dtype.startswith("i") else "arith.extf"
        return value if dtype == "f32" else self.op(name, value, dtype=f"{dtype} to f32")

    def from_f32(self, value: str, dtype: str) -> str:
        return value if dtype == "f32" else self.op("arith.truncf", value, dtype=f"f32 to {dtype}")


class KernelText:
    def __init__(self, stand_ins: StandIns) -> None:
        self.stand_ins = stand_ins
        self.arguments: list[str] = []
        self.lines: list[str] = []
        self.types: dict[str, str] = {}
        self.dtypes: dict[str, str] = {}
        self.shapes: dict[str, Shape] = {}

    def _name(self, prefix: str, dtype: str, shape: Shape) -> str:
        name = f"%{prefix}{len(self.types)}"
        self.types[name] = _memref(dtype, shape)
        self.dtypes[name], self.shapes[name] = dtype, shape
        return name

    def typed(self, *values: str) -> str:
        return f"{_commas(values)} : {_commas(self.types[value] for value in values)}"

    def _view(self, source: str, upper: Shape, steps: list[str]) -> str:
        name = self._name("view", self.dtypes[source], upper)
        self.lines.append(
            f"{name} = rock.transform {source} by <by [{_commas(steps)}] "
            f"bounds = {list(upper)} -> {list(self.shapes[source])}> "
            f": {self.types[source]} to {self.types[name]}"
        )
        return name

    def declare(self, layout: Layout, *attributes: str) -> str:
        """A new argument, seen as flat memory that starts at its first element."""
        value = self._name("arg", layout.dtype, (layout.extent,))
        if memory := layout.memory:
            attributes += (f"rock.lengths = array<i64: {_commas(memory.lengths)}>",)
            if memory.strides != Layout.row_major(layout.dtype, memory.lengths).strides:
                attributes += (f"rock.strides = array<i64: {_commas(memory.strides)}>",)
            attributes += ("rock.packed",) * memory.is_packed
        listed = f" {{{_commas(attributes)}}}" if attributes else ""
        self.arguments.append(f"{value}: {self.types[value]}{listed}")
        return self.slice(value, (layout.extent - layout.offset,), (layout.offset,))

    def slice(self, value: str, shape: Shape, starts: Shape = ()) -> str:
        if shape == self.shapes[value]:
            return value
        starts, axes = starts or (0,) * len(shape), range(len(shape))
        bounds = _commas(f"{starts[axis]}, {starts[axis] + shape[axis]}" for axis in axes)
        return self._view(value, shape, [_step(f"Slice{{{bounds}}}", axes, axes)])

    def pad(self, value: str, axis: int) -> str:
        """One more slice of zeros at the end of `axis`."""
        axes = range(len(self.shapes[value]))
        shape = tuple(n + (i == axis) for i, n in enumerate(self.shapes[value]))
        amounts = _commas(f"0, {int(i == axis)}" for i in axes)
        return self._view(value, shape, [_step(f"Pad{{{amounts}}}", axes, axes)])

    def strided(self, flat: str, shape: Shape, strides: Shape) -> str:
        step = _step(f"Embed{{{_commas(strides)}}}", range(len(shape)), [0])
        return self._view(flat, shape, [step])

    def merge(self, value: str, counts: Sequence[int]) -> str:
        """Each axis of the view stands for the next so many axes of `value`."""
        if max(counts) == 1:
            return value
        starts = [sum(counts[:axis]) for axis in range(len(counts) + 1)]
        groups = [range(start, end) for start, end in pairwise(starts)]
        sizes = [self.shapes[value][group.start : group.stop] for group in groups]
        steps = [_step(f"Merge{{{_commas(sizes[i])}}}", [i], g) for i, g in enumerate(groups)]
        return self._view(value, tuple(map(math.prod, sizes)), steps)

    def argument(self, layout: Layout, batch: Shape, tail: Shape, *attributes: str) -> str:
        """A new argument broadcast to `batch` + `tail`, seen with the batch axes as one."""
        batch, layout = batch or (1,), self.stand_ins.see(layout)
        strides = (0,) * (len(batch + tail) - len(layout.shape)) + layout.strides
        value = self.strided(self.declare(layout, *attributes), batch + tail, strides)
        return self.merge(value, (len(batch),) + (1,) * len(tail))

    def gather(self, source: str, indices: str, axis: int) -> str:
        name = self._name("picked", self.dtypes[source], self.shapes[indices])
        self.lines.append(
            f"{name} = rock.gather {source}[{indices}] {{axis = {axis} : index}} "
            f": {self.types[source]}, {self.types[indices]} -> {self.types[name]}"
        )
        return name

    def row_groups(self, sizes: str, rows: int) -> str:
        name = self._name("groups", "i32", (rows,))
        self.lines.append(f"{name} = rock.row_groups {self.typed(sizes)} -> {self.types[name]}")
        return name

    def length(self, length: int, shape: Shape) -> str:
        """The real value of `length`, which may be a stand-in, as each element of an i32 array."""
        if not self.stand_ins.is_open(length):
            return self.map([], self.temporary("i32", shape), lambda body: body.integer(length))
        name = self._name("length", "i32", (1,))
        self.lines.append(f"{name} = rock.length {length} : {self.types[name]}")
        return self.strided(name, shape, (0,) * len(shape))

    def temporary(self, dtype: str, shape: Shape) -> str:
        name = self._name("temporary", dtype, shape)
        self.lines.append(f"{name} = memref.alloc() : {self.types[name]}")
        return name

    def map(self, inputs: Sequence[str], output: str, element: Callable[..., str]) -> str:
        """`element` gets a Body and an element of each input, and returns that of `output`."""
        rank, operands, body = len(self.shapes[output]), [*inputs, output], Body()
        axes = _commas(f"d{axis}" for axis in range(rank))
        maps = _commas([f"affine_map<({axes}) -> ({axes})>"] * len(operands))
        loops = _commas(['"parallel"'] * rank)
        result = element(body, *(f"%x{i}" for i in range(len(inputs))))
        self.lines += [
            f"linalg.generic {{indexing_maps = [{maps}], iterator_types = [{loops}]}}",
            f"    ins({self.typed(*inputs)})" if inputs else "",
            f"    outs({self.typed(output)}) {{",
            f"^bb0({_commas(f'%x{i}: {self.dtypes[x]}' for i, x in enumerate(operands))}):",
            *(f"  {line}" for line in body.lines),
            f"  linalg.yield {result} : {self.dtypes[output]}",
            "}",
        ]
        return output

    def _map_in_f32(self, inputs: Sequence[str], output: str, element: Callable[..., str]) -> str:
        """Indices, which are i32 or i64, stay as they are."""

        def widened(body: Body, *elements: str) -> str:
            pairs = zip(elements, (self.dtypes[value] for value in inputs), strict=True)
            wide = [x if dtype in ("i32", "i64") else body.to_f32(x, dtype) for x, dtype in pairs]
            return body.from_f32(element(body, *wide), self.dtypes[output])

        return self.map(inputs, output, widened)

    def map_floats(self, inputs: Sequence[str], dtype: str, element: Callable[..., str]) -> str:
        """As `map` but in f32, into a new intermediate of `dtype`."""
        return self._map_in_f32(inputs, self.temporary(dtype, self.shapes[inputs[0]]), element)

    def region(self, shape: Shape, others: Sequence[str], element: Callable[..., str]) -> str:
        """The clause that maps f32 scores of `shape`, and `others`, to new ones."""
        dtypes = "f32", *(self.dtypes[value] for value in others), "f32"
        arguments = [self._name("inner", dtype, shape) for dtype in dtypes]
        outer, self.lines = self.lines, []
        self._map_in_f32(arguments[:-1], arguments[-1], element)
        inner, self.lines = self.lines, outer
        operands = f"otherIns({self.typed(*others)}) " if others else ""
        lines = [f"^bb0({_commas(map(self.typed, arguments))}):", *inner, "rock.yield", "}"]
        return "\n    ".join([f"elementwise {operands}{{", *lines])

    def finish(self, name: str, device: _native.Device) -> str:
        target = f'rock.arch = "{device.chip}", rock.num_cu = {device.compute_units}'
        target += f", rock.num_chiplets = {device.chiplets}"
        target += f", {self.stand_ins.spell()}" if self.stand_ins.sizes else ""
        body = "\n  ".join([*self.lines, "return"])
        return (
            f"func.func @{name}({_commas(self.arguments)})\n"
            f"    attributes {{rock.kernel, {target}}} {{\n  {body}\n}}\n"
        )
