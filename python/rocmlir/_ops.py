"""GEMM, and the checks that all calls share. Kernels are compiled for their arrays' own layouts."""

import operator
from collections.abc import Sequence
from itertools import zip_longest
from typing import SupportsFloat, SupportsIndex

from rocmlir import _native
from rocmlir._cache import compile_text
from rocmlir._calls import Dispatcher, Layout, Plan, Shape
from rocmlir._frameworks import Array, element_type
from rocmlir._text import KernelText

FLOATS = ("f16", "bf16", "f32")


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


def _plan_gemm(
    layouts: Sequence[Layout], device: _native.Device, options: tuple[object, str | None]
) -> Plan:
    out_dtype, perf_config = options
    a, b, *given = layouts
    c = choose_result(given, gemm_type(a.dtype, b.dtype), gemm_shape(a.shape, b.shape), out_dtype)
    text = KernelText()
    x, y, z = (text.argument(m, c.shape[:-2], m.shape[-2:]) for m in (a, b, c))
    types = f"{text.types[z]} = {text.types[x]} * {text.types[y]}"
    source = text.finish("gemm", device, f"rock.gemm {z} = {x} * {y} storeMethod = set : {types}")
    return Plan(compile_text(source, None, perf_config), range(3), [] if given else [c])


_gemm = Dispatcher(_plan_gemm)


def gemm(
    a: Array,
    b: Array,
    *,
    out: Array | None = None,
    out_dtype: object = None,
    arch: str | None = None,
    perf_config: str | None = None,
    stream: int | None = None,
) -> Array:
    """a @ b for (..., M, K) and (..., K, N), with the batch axes broadcast.

    Sums are kept in f32 or i32. The result has the inputs' type; i8 gives i32, and 8-bit floats or
    mixed types give f32.
    """
    outputs = () if out is None else (out,)
    return _gemm((a, b), outputs, (out_dtype, perf_config), arch, stream)[0][0]
