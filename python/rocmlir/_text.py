"""Writes a kernel in the rock dialect whose arguments are strided arrays."""

import math
from collections.abc import Iterable

from rocmlir import _native
from rocmlir._calls import Layout, Shape


def memref(dtype: str, shape: Shape) -> str:
    return f"memref<{''.join(f'{length}x' for length in shape)}{dtype}>"


def _commas(items: Iterable[object]) -> str:
    return ", ".join(map(str, items))


def _dimensions(prefix: str, positions: Iterable[int]) -> str:
    positions = list(positions)
    names = _commas(f'"{prefix}{position}"' for position in positions)
    return f"[{names}] at [{_commas(positions)}]"


def _step(kind: str, upper: Iterable[int], lower: Iterable[int]) -> str:
    return f"<{kind} {_dimensions('u', upper)} -> {_dimensions('l', lower)}>"


class KernelText:
    def __init__(self) -> None:
        self.arguments: list[str] = []
        self.lines: list[str] = []
        self.types: dict[str, str] = {}

    def _view(
        self, source: str, dtype: str, shapes: tuple[Shape, Shape], at: list[str], steps: list[str]
    ) -> str:
        upper, lower = shapes
        name = f"%view{len(self.lines)}"
        self.types[name] = memref(dtype, upper)
        affine = f"({_commas(f'd{i}' for i in range(len(upper)))}) -> ({_commas(at)})"
        self.lines.append(
            f"{name} = rock.transform {source} by <affine_map<{affine}> by [{_commas(steps)}] "
            f"bounds = {list(upper)} -> {list(lower)}> : {self.types[source]} to {self.types[name]}"
        )
        return name

    def argument(self, layout: Layout, batch: Shape, tail: Shape) -> str:
        """A new argument broadcast to `batch` + `tail`, seen with the batch axes as one."""
        dtype, span = layout.dtype, layout.extent - layout.offset
        value = f"%arg{len(self.arguments)}"
        self.types[value] = memref(dtype, (layout.extent,))
        self.arguments.append(f"{value}: {self.types[value]}")
        if layout.offset:
            step = _step(f"Slice{{{layout.offset}, {layout.extent}}}", [0], [0])
            shapes = (span,), (layout.extent,)
            value = self._view(value, dtype, shapes, [f"d0 + {layout.offset}"], [step])

        batch = batch or (1,)
        shape = batch + tail
        strides = (0,) * (len(shape) - len(layout.shape)) + layout.strides
        address = " + ".join(f"d{axis} * {stride}" for axis, stride in enumerate(strides))
        step = _step(f"Embed{{{_commas(strides)}}}", range(len(shape)), [0])
        value = self._view(value, dtype, (shape, (span,)), [address], [step])
        if len(batch) == 1:
            return value

        at = [f"(d0 floordiv {math.prod(batch[i + 1 :])}) mod {n}" for i, n in enumerate(batch)]
        at += [f"d{1 + axis}" for axis in range(len(tail))]
        steps = [
            _step(f"Merge{{{_commas(batch)}}}", [0], range(len(batch))),
            _step("PassThrough", range(1, 1 + len(tail)), range(len(batch), len(shape))),
        ]
        return self._view(value, dtype, ((math.prod(batch), *tail), shape), at, steps)

    def finish(self, name: str, device: _native.Device, operation: str) -> str:
        target = f'rock.arch = "{device.chip}", rock.num_cu = {device.compute_units}'
        body = "\n  ".join([*self.lines, operation, "return"])
        return (
            f"func.func @{name}({_commas(self.arguments)})\n"
            f"    attributes {{rock.kernel, {target}}} {{\n  {body}\n}}\n"
        )
