"""GEMM, and the checks that all calls share."""

import operator
from collections.abc import Sequence
from itertools import product, zip_longest
from typing import NamedTuple, SupportsFloat, SupportsIndex

from rocmlir._calls import Dispatcher, Layout, Shape
from rocmlir._frameworks import Array, element_type
from rocmlir._planner import OpPlanner, Source, can_open
from rocmlir._sizes import Opening, batch_size, size_for, tiled_size
from rocmlir._text import KernelText

FLOATS = ("f16", "bf16", "f32")
ROUND = 32


def broadcast(first: Shape, second: Shape) -> Shape:
    pairs = list(zip_longest(reversed(first), reversed(second), fillvalue=1))
    if any(a != b and 1 not in (a, b) for a, b in pairs):
        raise ValueError(f"the shapes {first} and {second} do not broadcast")
    return tuple(max(pair) for pair in reversed(pairs))


def require(name: str, layout: Layout, dtypes: Sequence[str], shape: Shape | None = None) -> None:
    if layout.dtype not in dtypes:
        raise TypeError(f"{name} must hold {' or '.join(dtypes)}, not {layout.dtype}")
    if shape is not None and layout.shape != shape:
        raise ValueError(f"{name} must have the shape {shape}, not {layout.shape}")


def read_switch(name: str, value: object) -> bool:
    """Not just anything that has a truth value: "false" and a mask have one."""
    if value is True or value is False:
        return value
    if getattr(value, "ndim", 0) == 0 and value in (0, 1):
        return bool(value)
    raise TypeError(f"{name} must be True or False, not {value!r}")


def read_count(name: str, value: SupportsIndex) -> int:
    if isinstance(value, bool):
        raise TypeError(f"{name} must be a whole number, not {value}")
    return operator.index(value)


def read_real(name: str, value: SupportsFloat) -> float:
    """Not all that float() takes: it also reads text and truth values."""
    kind = str(getattr(value, "dtype", type(value).__name__))
    if isinstance(value, (str, bytes)) or not hasattr(value, "__float__") or "bool" in kind.lower():
        raise TypeError(f"{name} must be a number, not {value!r}")
    return float(value)


def choose_result(
    given: Sequence[Layout], dtype: str, shape: Shape, out_dtype: object = None
) -> Layout:
    """The caller's `out` if there is one, else an array of `out_dtype`, else of `dtype`."""
    if out_dtype is not None:
        dtype = element_type(out_dtype)
        if given and given[0].dtype != dtype:
            raise TypeError(f"out holds {given[0].dtype}, but out_dtype is {dtype}")
    if given and given[0].may_repeat_elements():
        raise ValueError("the elements of a result overlap one another")
    if given and given[0].shape != shape:
        raise ValueError(f"out has the shape {given[0].shape}, but the result has {shape}")
    return given[0] if given else Layout.row_major(dtype, shape)


def gemm_shape(a: Shape, b: Shape) -> Shape:
    if min(len(a), len(b)) < 2 or a[-1] != b[-2]:
        raise ValueError(f"gemm needs (..., M, K) and (..., K, N), not {a} and {b}")
    return (*broadcast(a[:-2], b[:-2]), a[-2], b[-1])


def gemm_type(a: str, b: str) -> str:
    return "i32" if a == "i8" else a if a == b and a in FLOATS else "f32"


class _Options(NamedTuple):
    out_dtype: object
    perf_config: str | None
    fixed_sizes: bool


def _write_gemm(text: KernelText, layouts: Sequence[Layout], options: _Options) -> Source:
    a, b, *given = map(text.stand_ins.see, layouts)
    dtype, shape = gemm_type(a.dtype, b.dtype), gemm_shape(a.shape, b.shape)
    c = choose_result(given, dtype, shape, options.out_dtype)
    x, y, z = (text.argument(m, c.shape[:-2], m.shape[-2:]) for m in (a, b, c))
    types = f"{text.types[z]} = {text.types[x]} * {text.types[y]}"
    text.lines.append(f"rock.gemm {z} = {x} * {y} storeMethod = set : {types}")
    return Source([] if given else [c])


def _open_gemm(layouts: Sequence[Layout], options: _Options) -> list[Opening]:
    if not can_open(layouts[2:], options):
        return []
    *batch, m, n = gemm_shape(layouts[0].shape, layouts[1].shape)
    k = layouts[0].shape[-1]
    sizes = {"m": (m, tiled_size(m))}
    first = ("batch", *[None] * (len(batch) - 1)) if batch else ()
    if batch:
        sizes["batch"] = batch[0], batch_size(batch[0], m)
    # A round N or K is most likely a layer's width, which is better fixed. It counts as a length
    # once a kernel for lengths is at hand.
    ways = [
        [{}, {name: (value, size)}] if value % ROUND == 0 else [{name: (value, size)}]
        for name, value, size in (("n", n, tiled_size(n)), ("k", k, size_for(k, 512)))
    ]
    axes = [(*first, *names) for names in (("m", "k"), ("k", "n"), ("m", "n"))]
    return [Opening(axes, sizes | of_n | of_k) for of_n, of_k in product(*ways)]


_planner = OpPlanner("gemm", _write_gemm, _open_gemm)
_gemm = Dispatcher(lambda layouts, device, fields: _planner(layouts, device, _Options(*fields)))


def gemm(
    a: Array,
    b: Array,
    *,
    out: Array | None = None,
    out_dtype: object = None,
    arch: str | None = None,
    perf_config: str | None = None,
    fixed_sizes: bool = False,
    stream: int | None = None,
) -> Array:
    """a @ b for (..., M, K) and (..., K, N), with the batch axes broadcast.

    Sums are kept in f32 or i32. The result has the inputs' type; i8 gives i32, and 8-bit floats or
    mixed types give f32. One kernel serves many sizes, unless `fixed_sizes` asks for just these.
    """
    outputs = () if out is None else (out,)
    options = out_dtype, perf_config, read_switch("fixed_sizes", fixed_sizes)
    return _gemm((a, b), outputs, options, arch, stream)[0][0]
