"""Linear layers, with narrow weights, experts and activations."""

import math
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from itertools import pairwise
from typing import NamedTuple

from rocmlir import _native
from rocmlir._activations import GATED, PLAIN
from rocmlir._calls import Dispatcher, Layout, Plan, Reader, Shape
from rocmlir._frameworks import Array
from rocmlir._indices import require_counts, require_within
from rocmlir._ops import FLOATS, choose_result, read_switch, require
from rocmlir._planner import OpPlanner, Source, can_open
from rocmlir._quantized import Format, Operand, Quantized, as_batch, take_apart
from rocmlir._scale_ranges import scales_fit
from rocmlir._sizes import AxisNames, Opening, size_for, tiled_size
from rocmlir._text import Body, KernelText


class _Options(NamedTuple):
    # Of the arrays, in order.
    names: tuple[str, ...]
    x: Format | None
    weights: Format | None
    activation: str | None
    interleaved: bool
    out_dtype: object
    perf_config: str | None
    fixed_sizes: bool
    widens_to_f32: bool = False


class _NeedsF32(Exception):
    """The scaled numbers leave the range of the type that this kernel widens them to."""


def _times(body: Body, x: str, y: str) -> str:
    return body.op("arith.mulf", x, y)


def _same(body: Body, x: str) -> str:
    return x


def _from_whole(body: Body, x: str) -> str:
    return body.op("arith.sitofp", x, dtype="i32 to f32")


def _plus(body: Body, x: str, y: str) -> str:
    return body.op("arith.addf", x, y)


def _check_shapes(given: dict[str, Layout]) -> None:
    x, weights, sizes = given["x"], given["weights"], given.get("group_sizes")
    if len(x.shape) != 2 or len(weights.shape) != (3 if sizes else 2):
        raise ValueError(
            "linear needs (..., K) and (N, K), or with group_sizes (M, K) and (experts, N, K), "
            f"not {x.shape} and {weights.shape}"
        )
    if sizes:
        require("group_sizes", sizes, ("i32",), weights.shape[:1])
    if bias := given.get("bias"):
        require("bias", bias, FLOATS, weights.shape[:-1])
    if rows := given.get("rows"):
        require("rows", rows, ("i32", "i64"), (math.prod(rows.shape),))
    if factors := given.get("row_weights"):
        require("row_weights", factors, FLOATS, (rows or x).shape[:1])


class _Layer:
    """Writes the kernel. Its arguments are declared in the order in which `linear` lists them."""

    def __init__(self, text: KernelText, given: dict[str, Layout], options: _Options) -> None:
        _check_shapes(given)
        self.given, self.options = given, options
        self.text = text
        self.x = x = Operand(text, "x", given, options.x)
        self.w = w = Operand(text, "weights", given, options.weights)
        if x.shape[2] != w.shape[2]:
            raise ValueError(f"K is {x.shape[2]} in x but {w.shape[2]} in the weights")
        if rows := given.get("rows"):
            shape = (1, *rows.shape, x.shape[2])
            x.pick_rows(text.strided(text.declare(rows), shape, (0, *rows.strides, 0)))
        self.shape = (1, x.shape[1], w.shape[1])
        self.sizes = self.experts = ""
        # The type in which each of these operands gets its scales.
        self.widened: dict[Operand, str] = {}
        if sizes := given.get("group_sizes"):
            self.sizes = text.argument(sizes, sizes.shape, ())
            self.experts = text.strided(
                text.row_groups(self.sizes, x.shape[1]), self.shape, (0, 1, 0)
            )

    def _for_each_row(self, columns: str) -> str:
        """From experts x N x 1 to the result's shape. A row that no expert owns gets zeros."""
        experts, n, _ = self.text.shapes[columns]
        values = self.text.strided(
            self.text.merge(columns, (3,)), (experts, *self.shape[1:]), (n, 0, 1)
        )
        return (
            self.text.gather(self.text.pad(values, 0), self.experts, 0) if self.experts else values
        )

    def multiply(self) -> str:
        text, x, w = self.text, self.x, self.w
        operands = (x, w)
        scales_operands = all(y.scales and y.dtype not in ("i4", "i8") for y in operands)
        wide = next((y.dtype for y in operands if y.dtype in FLOATS), "bf16")
        wide = "f32" if self.options.widens_to_f32 else wide
        # A scale that does not vary along K multiplies the finished sums.
        outer = [y for y in operands if y.scales and not (y.varies_along_k or y.is_scaled_first)]
        if scales_operands and len(outer) < 2:
            outer = []
        lines = {y: text.slice(y.scales, (*y.shape[:2], 1)) for y in outer}
        for y in operands:
            if y in outer:
                y.scales = ""
            elif y.scales and not scales_operands:
                y.widen(wide)
                self.widened[y] = wide
            elif y.scales and text.dtypes[y.scales] in ("f16", "bf16"):
                y.scales = text.map_floats([y.scales], "f32", _same)
        # A longer sum might overflow i32.
        is_whole = all(text.dtypes[y.value] == "i8" for y in operands) and x.shape[2] < 2**17
        for y in () if is_whole else operands:
            # Mixed types would be multiplied in f32.
            if text.dtypes[y.value] == "i8" or (y in outer and wide == "f16"):
                y.convert(wide)

        result = text.temporary("i32" if is_whole else "f32", self.shape)
        left, right = (
            f"{text.types[y.value]} scaled by {text.types[y.scales]}"
            if y.scales
            else text.types[y.value]
            for y in operands
        )
        text.lines.append(
            f"rock.gemm {result} = {x.value}{x.scales and f' scaled by {x.scales}'} "
            f"* tr {w.value}{w.scales and f' scaled by tr {w.scales}'} "
            f"{self.sizes and f'groupSizes = ({text.typed(self.sizes)})'} storeMethod = set "
            f": {text.types[result]} = {left} * {right}"
        )
        if is_whole:
            result = text.map([result], text.temporary("f32", self.shape), _from_whole)
        factors = [
            self._for_each_row(line)
            if y is w
            else text.strided(text.merge(line, (3,)), self.shape, (0, 1, 0))
            for y, line in lines.items()
        ]
        # A large scale and a small one must cancel before either meets the sum.
        if len(factors) == 2:
            factors = [text.map_floats(factors, "f32", _times)]
        return text.map_floats([result, *factors], "f32", _times) if factors else result

    def _activate(self, result: str, activation: str) -> str:
        text, (_, m, n) = self.text, self.shape
        if activation in PLAIN:
            return text.map_floats([result], "f32", PLAIN[activation])
        if activation not in GATED:
            known = ", ".join([*GATED, *PLAIN])
            raise ValueError(f"the activation is one of {known}, not {activation}")
        if n % 2:
            raise ValueError(f"{activation} needs an even number of rows of weights, not {n}")
        step, second = (2, 1) if self.options.interleaved else (1, n // 2)
        pairs = text.strided(text.merge(result, (3,)), (1, m, n // 2, 2), (0, n, step, second))
        gate, up = (
            text.merge(text.slice(pairs, (1, m, n // 2, 1), (0, 0, 0, half)), (1, 1, 2))
            for half in (0, 1)
        )
        return text.map_floats([gate, up], "f32", GATED[activation])

    def _clear_unowned(self, result: str) -> str:
        def element(body: Body, value: str, expert: str) -> str:
            count = body.integer(self.w.shape[0])
            is_owned = body.op("arith.cmpi", "slt", expert, count, dtype="i32")
            return body.op("arith.select", is_owned, value, body.real(0))

        experts = self.text.slice(self.experts, self.text.shapes[result])
        return self.text.map_floats([result, experts], "f32", element)

    def finish(self, result: str) -> str:
        text = self.text
        if bias := self.given.get("bias"):
            columns = text.strided(
                text.declare(bias), (*self.w.shape[:2], 1), (*as_batch(bias).strides[1:], 0)
            )
            result = text.map_floats([result, self._for_each_row(columns)], "f32", _plus)
        if self.options.activation is not None:
            result = self._activate(result, self.options.activation)
        if weights := self.given.get("row_weights"):
            factors = text.strided(
                text.declare(weights), text.shapes[result], (0, *weights.strides, 0)
            )
            result = text.map_floats([result, factors], "f32", _times)
        # Only a factor that comes with each row can spoil the 0 of a row that no expert owns.
        if self.sizes and (weights or self.options.x):
            result = self._clear_unowned(result)
        return result


def _check_values(layer: _Layer, layouts: Sequence[Layout], read: Reader) -> None:
    given = dict(zip(layer.given, layouts, strict=False))
    names, used = list(given), given.get("rows", given["x"]).shape[0]
    if "group_sizes" in given:
        sizes = read(names.index("group_sizes"))
        require_counts("group_sizes", sizes, used)
        used = sum(sizes)
    if "rows" in given:
        require_within("rows", read(names.index("rows"))[:used], 0, given["x"].shape[0] - 1)
    for operand, dtype in layer.widened.items():
        name = f"{operand.name}.scales"
        numbers = operand.dtype + " with zero points" * bool(operand.zero_points)
        fits = scales_fit(operand.name, read(names.index(name)), given[name], numbers, dtype)
        if not fits and dtype != "f32":
            raise _NeedsF32


def _write_linear(text: KernelText, layouts: Sequence[Layout], options: _Options) -> Source:
    layouts = list(map(text.stand_ins.see, layouts))
    layer = _Layer(text, dict(zip(options.names, layouts, strict=False)), options)
    given = layouts[len(options.names) :]
    result = layer.finish(layer.multiply())
    dtype = layer.x.dtype if layer.x.dtype in FLOATS else "f32"
    out = choose_result(given, dtype, text.shapes[result][1:], options.out_dtype)
    require("the result", out, FLOATS)
    text.map([result], text.argument(out, (), out.shape), partial(Body.from_f32, dtype=out.dtype))
    return Source([] if given else [out], partial(_check_values, layer))


def _open_linear(layouts: Sequence[Layout], options: _Options) -> list[Opening]:
    given = dict(zip(options.names, layouts, strict=False))
    if not can_open(layouts[len(given) :], options):
        return []
    _check_shapes(given)
    count, tokens = given.get("rows", given["x"]).shape[0], given["x"].shape[0]
    sizes = {"m": (count, tiled_size(count))}
    if "rows" in given:
        sizes["tokens"] = tokens, size_for(tokens, sizes["m"][1].likely)
    of_x = ("tokens" if "rows" in given else "m", None)
    axes: dict[str, AxisNames] = {"rows": ("m",), "row_weights": ("m",)}
    axes |= dict.fromkeys(("x", "x.scales", "x.zero_points"), of_x)
    return [Opening([*(axes.get(name, ()) for name in given), ("m", None)], sizes)]


def _join_rows(name: str, layout: Layout, leading: Shape) -> Layout:
    """With the `leading` axes as one."""
    rank = len(leading)
    if layout.shape[:rank] != leading or len(layout.shape) != rank + (name != "row_weights"):
        raise ValueError(f"{name} of {layout.shape} does not have a row for each of {leading} in x")
    steps = [(n, stride) for n, stride in zip(leading, layout.strides, strict=False) if n > 1]
    if any(outer != n * inner for (_, outer), (n, inner) in pairwise(steps)):
        raise ValueError(f"the rows of {name} are not evenly spaced in memory; pass a copy")
    return layout._replace(
        shape=(math.prod(leading), *layout.shape[rank:]),
        strides=(steps[-1][1] if steps else 0, *layout.strides[rank:]),
    )


_planner = OpPlanner("linear", _write_linear, _open_linear)


def _plan_linear(layouts: Sequence[Layout], device: _native.Device, options: _Options) -> Plan:
    leading = layouts[0].shape[:-1]
    if len(layouts[0].shape) in (0, 2) or "group_sizes" in options.names:
        return _planner(layouts, device, options)
    if "rows" in options.names or (options.x and (options.x.block or (1,))[0] > 1):
        raise ValueError(f"with rows, or blocks of them, x must be (M, K), not {layouts[0].shape}")
    joined = []
    for name, layout in zip((*options.names, "out"), layouts, strict=False):
        is_single = name.startswith("x.") and math.prod(layout.shape) == 1
        has_rows = name.partition(".")[0] in ("x", "row_weights", "out") and not is_single
        joined.append(_join_rows(name, layout, leading) if has_rows else layout)
    plan = _planner(joined, device, options)
    results = [Layout.row_major(y.dtype, (*leading, y.shape[1])) for y in plan.results]
    return plan._replace(results=results)


_linear = Dispatcher(_plan_linear)


def linear(
    x: Array | Quantized,
    weights: Array | Quantized,
    *,
    rows: Array | None = None,
    group_sizes: Array | None = None,
    bias: Array | None = None,
    activation: str | None = None,
    interleaved: bool = False,
    row_weights: Array | None = None,
    out: Array | None = None,
    out_dtype: object = None,
    arch: str | None = None,
    perf_config: str | None = None,
    fixed_sizes: bool = False,
    stream: int | None = None,
) -> Array:
    """activation(x[rows] @ weights^T + bias) * row_weights for (..., K) and (N, K), in one launch.

    With `group_sizes`, weights and bias have a first axis of experts, and each expert gets the next
    so many rows; those that are left over give 0. An activation is "relu", "gelu", "gelu_tanh",
    "silu", "sigmoid" or "tanh". "swiglu", "geglu" and "clamped_swiglu" halve N: the gate is the
    first half of the weights' rows, or if `interleaved` the even ones. The result has the type of
    x, or f32 if that is narrow.

    One kernel serves many counts of rows, unless `fixed_sizes` asks for just this one.
    """
    if (interleaved := read_switch("interleaved", interleaved)) and activation not in GATED:
        raise ValueError(f"interleaved needs an activation with a gate: {', '.join(GATED)}")
    arrays: dict[str, Array] = {}
    formats = take_apart("x", x, arrays), take_apart("weights", weights, arrays)
    optional = {"rows": rows, "group_sizes": group_sizes, "bias": bias, "row_weights": row_weights}
    arrays |= {name: array for name, array in optional.items() if array is not None}
    fixed_sizes = read_switch("fixed_sizes", fixed_sizes)
    options = _Options(
        tuple(arrays), *formats, activation, interleaved, out_dtype, perf_config, fixed_sizes
    )
    outputs = () if out is None else (out,)
    inputs = list(arrays.values())
    with suppress(_NeedsF32):
        return _linear(inputs, outputs, options, arch, stream)[0][0]
    # The caller's perf_config is for another type.
    options = options._replace(widens_to_f32=True, perf_config=None)
    return _linear(inputs, outputs, options, arch, stream)[0][0]
