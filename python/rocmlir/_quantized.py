"""Matrices of narrow numbers with scales: as callers give them, and as a kernel sees them."""

import math
import operator
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from rocmlir._calls import Layout, Shape
from rocmlir._frameworks import Array, element_type
from rocmlir._ops import FLOATS, require
from rocmlir._text import Body, KernelText

BYTES = ("i8", "ui8")
FLOATS_8 = ("f8E4M3FN", "f8E4M3FNUZ", "f8E5M2", "f8E5M2FNUZ")
PACKED = {"int4": "i4", "mxfp4": "f4E2M1FN"}


@dataclass(frozen=True)
class Quantized:
    """A matrix, or one for each expert, of narrow numbers with a scale for each block.

    `format` is "int4" or "mxfp4" for bytes that hold two numbers along the last axis, the low half
    first; or an 8-bit float type, if `data` holds such numbers as plain bytes. Without one, `data`
    holds int8 or 8-bit floats. `scales` has the rank of `data` or one element, and unsigned bytes
    there are E8M0. `block` gives the rows and columns that share a scale. It may be left out if it
    is (1, 32) for 4 bits, or if each axis has one scale or all its own. `zero_points` are signed or
    unsigned bytes in the shape of `scales`. Without them int4, which is unsigned, has 8 and int8 0.
    """

    data: Array
    scales: Array
    format: object = None
    block: tuple[int, int] | None = None
    zero_points: Array | None = None

    def laid_out(self) -> "Quantized":
        """The same matrix, with a copy of its scales in which those of one block along K adjoin.

        For constant weights on a device, once. The scales must be an array with `swapaxes`, and
        with `contiguous` or `copy`, as those of PyTorch and CuPy are.
        """
        scales: Any = self.scales
        if not hasattr(scales, "swapaxes"):
            raise TypeError(f"laid_out cannot transpose scales of type {type(scales).__name__}")
        if len(scales.shape) < 2:
            return self
        turned = scales.swapaxes(-1, -2)
        dense = turned.contiguous() if hasattr(turned, "contiguous") else turned.copy()
        return replace(self, scales=dense.swapaxes(-1, -2))


class Format(NamedTuple):
    name: str | None
    block: Shape | None


def _spell_format(name: str, kind: object) -> str | None:
    if kind is None or kind in PACKED:
        return None if kind is None else str(kind)
    with suppress(TypeError):
        if (dtype := element_type(kind)) in (*FLOATS_8, "i8"):
            return dtype
    raise TypeError(f"the format of {name} is int8, int4, mxfp4 or an 8-bit float, not {kind}")


def _read_block(name: str, block: Sequence[int]) -> Shape:
    with suppress(TypeError):
        if len(lengths := tuple(map(operator.index, block))) == 2 and min(lengths) > 0:
            return lengths
    raise ValueError(f"the block of {name} must be two whole numbers above 0, not {block}")


def take_apart(name: str, matrix: Array | Quantized, arrays: dict[str, Array]) -> Format | None:
    if not isinstance(matrix, Quantized):
        arrays[name] = matrix
        return None
    arrays[name], arrays[f"{name}.scales"] = matrix.data, matrix.scales
    if matrix.zero_points is not None:
        arrays[f"{name}.zero_points"] = matrix.zero_points
    block = None if matrix.block is None else _read_block(name, matrix.block)
    return Format(_spell_format(name, matrix.format), block)


def as_batch(layout: Layout) -> Layout:
    missing = 3 - len(layout.shape)
    return layout._replace(
        shape=(1,) * missing + layout.shape, strides=(0,) * missing + layout.strides
    )


def _decode(name: str, layout: Layout, kind: Format | None) -> Layout:
    """The numbers that an array of bytes stands for."""
    if kind is None or kind.name is None:
        if kind and layout.dtype == "ui8":
            raise TypeError(f"{name} holds plain bytes, so it needs a format")
        require(name, layout, (*(FLOATS if kind is None else ()), *FLOATS_8, "i8"))
        return layout
    if kind.name not in PACKED:
        require(name, layout, ("i8",) if kind.name == "i8" else (*BYTES, kind.name))
        return layout._replace(dtype=kind.name)
    require(name, layout, BYTES)
    if layout.shape[-1] > 1 and layout.strides[-1] != 1:
        raise ValueError(f"the packed bytes of {name} must be contiguous along the last axis")
    shape = (*layout.shape[:-1], 2 * layout.shape[-1])
    strides = (*(2 * stride for stride in layout.strides[:-1]), 1)
    if memory := layout.memory:
        memory = memory._replace(
            lengths=(*memory.lengths[:-1], 2 * memory.lengths[-1]),
            strides=(*(2 * stride for stride in memory.strides[:-1]), memory.strides[-1]),
        )
    return Layout(PACKED[kind.name], shape, strides, 2 * layout.offset, memory)


def _find_block(name: str, data: Layout, scales: Layout, given: Shape | None) -> Shape:
    lengths, counts = data.shape[-2:], scales.shape[-2:]
    if len(scales.shape) != len(data.shape) or scales.shape[:-2] != data.shape[:-2]:
        raise ValueError(
            f"{name} stands for {data.shape}, so its scales need the same axes, not {scales.shape}"
        )
    whole = tuple(n if count == 1 else 1 for n, count in zip(lengths, counts, strict=True))
    is_grouped = data.dtype in PACKED.values() and 1 < counts[1] < lengths[1]
    block = given or ((1, 32) if is_grouped else whole)
    needed = tuple(-(-n // size) for n, size in zip(lengths, block, strict=True))
    if counts != needed:
        raise ValueError(
            f"{name} of {lengths} in blocks of {block} needs scales of {needed}, not {counts}"
            + ("" if given else "; give its block")
        )
    return tuple(map(min, block, lengths))


class Operand:
    """A batch of matrices with K last, and its scales and zero points in the same shape."""

    def __init__(
        self, text: KernelText, name: str, layouts: dict[str, Layout], kind: Format | None
    ) -> None:
        data = _decode(name, layouts[name], kind)
        self.name = name
        self.text, self.shape, self.dtype = text, as_batch(data).shape, data.dtype
        self.value = text.argument(data, self.shape[:1], self.shape[1:])
        self.scales = self.zero_points = ""
        self.varies_along_k = self.has_signed_zero_points = False
        if kind is None:
            return
        scales = layouts[f"{name}.scales"]
        # E8M0 has no sign, so signed bytes are more likely meant as the numbers that they are.
        require(f"the scales of {name}", scales, (*FLOATS, "ui8", "f8E8M0FNU"))
        zero_points, given_shape = layouts.get(f"{name}.zero_points"), scales.shape
        if math.prod(scales.shape) == 1:
            scales = scales._replace(shape=(*data.shape[:-2], 1, 1), strides=(0,) * len(data.shape))
        block = _find_block(name, data, scales, kind.block)
        self.varies_along_k = block[1] < self.shape[2]
        self.scales = self._spread(
            scales._replace(dtype="f8E8M0FNU") if scales.dtype == "ui8" else scales, block
        )
        if zero_points:
            if self.dtype not in ("i4", "i8"):
                raise ValueError(f"{name} has zero points, which only int4 and int8 take")
            if zero_points.shape == given_shape != scales.shape:
                zero_points = zero_points._replace(shape=scales.shape, strides=scales.strides)
            require(f"the zero points of {name}", zero_points, BYTES, scales.shape)
            self.zero_points = self._spread(zero_points._replace(dtype="i8"), block)
            self.has_signed_zero_points = zero_points.dtype == "i8"

    @property
    def is_scaled_first(self) -> bool:
        """Whether its scales can be applied neither by the matrix unit nor to the sums."""
        is_plain = not (self.zero_points or self.varies_along_k)
        return self.dtype == "i4" or (self.dtype == "i8" and not is_plain)

    def _from_signed(self, value: str) -> str:
        return self.text.map(
            [value],
            self.text.temporary("f32", self.shape),
            lambda body, x: body.op("arith.sitofp", x, dtype="i8 to f32"),
        )

    def convert(self, dtype: str) -> None:
        """The same numbers as floats."""
        value = self._from_signed(self.value) if self.dtype == "i8" else self.value
        self.value = self.text.map_floats([value], dtype, lambda _, x: x)

    def _spread(self, layout: Layout, block: Shape) -> str:
        text, (_, shape, strides, _, _) = self.text, as_batch(layout)
        repeated = text.strided(
            text.declare(layout),
            (shape[0], shape[1], block[0], shape[2], block[1]),
            (strides[0], strides[1], 0, strides[2], 0),
        )
        return text.slice(text.merge(repeated, (1, 2, 2)), self.shape)

    def pick_rows(self, indices: str) -> None:
        self.value, self.scales, self.zero_points = (
            x and self.text.gather(x, indices, 1)
            for x in (self.value, self.scales, self.zero_points)
        )
        self.shape = self.text.shapes[indices]

    def widen(self, dtype: str) -> None:
        """Applies the scales on the way into the product, in registers."""

        def element(body: Body, number: str, scale: str, zero_point: str = "") -> str:
            if self.dtype == "i4" or zero_point:
                number = body.op("arith.subf", number, zero_point or body.real(8))
            return body.op("arith.mulf", number, scale)

        if self.has_signed_zero_points:
            self.zero_points = self._from_signed(self.zero_points)
        if self.dtype == "i8":
            self.value = self._from_signed(self.value)
        inputs = [x for x in (self.value, self.scales, self.zero_points) if x]
        self.value, self.scales = self.text.map_floats(inputs, dtype, element), ""
