"""Attention, over plain keys or a cache that is reached through indices."""

import math
import numbers
import operator
from collections.abc import Sequence
from typing import NamedTuple

from rocmlir import _native
from rocmlir._cache import compile_text
from rocmlir._calls import Dispatcher, Layout, Plan, Shape
from rocmlir._frameworks import Array
from rocmlir._ops import FLOATS, broadcast, choose_result, require
from rocmlir._text import Body, KernelText


class _Options(NamedTuple):
    # Of the arrays, in order, with spaces between.
    names: str
    # Given if the values are the start of each key.
    value_size: int | None
    scale: float | None
    causal: bool
    window: int | None
    splits: int | None
    return_lse: bool
    perf_config: str | None


def _check_shapes(q: Shape, k: Shape, v: Shape) -> None:
    fits = len(q) == len(k) >= 2 and k[:-1] == v[:-1] and q[-1] == k[-1] and q[:-3] == k[:-3]
    if not fits or (len(q) > 2 and q[-3] % k[-3]):
        raise ValueError(
            "attention needs (..., Hq, Sq, D), (..., Hkv, Sk, D) and (..., Hkv, Sk, Dv), with Hq a "
            f"multiple of Hkv, not {q}, {k} and {v}"
        )


def _pick_keys(
    text: KernelText, pool: Layout, indices: Layout, flat: tuple[str, str], paged: bool
) -> str:
    """A pool of keys or values, seen as (batch * heads) x keys x width."""
    (batch, count), (first, heads, rows, width) = indices.shape, pool.shape
    outer, per_head, per_row, per_column = pool.strides
    if paged:
        shape = (batch, heads, first, rows, width)
        strides = (0, per_head, outer, per_row, per_column)
    else:
        shape, strides = (batch, heads, rows, 1, width), (outer, per_head, per_row, 0, per_column)
    picks = text.strided(
        flat[1],
        (batch, heads, count, *shape[3:]),
        (indices.strides[0], 0, indices.strides[1], 0, 0),
    )
    return text.merge(text.gather(text.strided(flat[0], shape, strides), picks, 2), (2, 2, 1))


def _check_indices(given: dict[str, Layout]) -> Layout | None:
    """The block table or the list of keys, if there is one."""
    names = [name for name in ("block_table", "key_indices") if name in given]
    if len(names) > 1:
        raise ValueError("block_table and key_indices exclude one another")
    if not names:
        return None
    q, k, indices = given["q"].shape, given["k"].shape, given[names[0]]
    require(names[0], indices, ("i32", "i64"))
    if (len(q), len(k), len(indices.shape)) != (4, 4, 2) or indices.shape[0] != q[0]:
        raise ValueError(
            f"{names[0]} needs the shape (batch, count), and q and k four axes, "
            f"not {indices.shape}, {q} and {k}"
        )
    if "key_indices" in given and k[0] not in (1, q[0]):
        raise ValueError(f"key_indices needs keys with a batch of 1 or {q[0]}, not {k}")
    return indices


def _declare_keys(
    text: KernelText, given: dict[str, Layout], value_size: int | None
) -> tuple[str, str]:
    q, k = given["q"], given["k"]
    pools = [k] if value_size is not None else [k, given["v"]]
    if value_size is not None and not (k.shape and 0 < value_size <= k.shape[-1]):
        raise ValueError(f"keys of {k.shape} do not start with values of size {value_size}")
    indices = _check_indices(given)
    if pools[-1].shape[:-1] != k.shape[:-1] or not indices:
        _check_shapes(q.shape, k.shape, pools[-1].shape)
    if indices:
        _check_shapes(q.shape[1:], k.shape[1:], pools[-1].shape[1:])
        flats, picks = [text.declare(pool) for pool in pools], text.declare(indices)
        views = [
            _pick_keys(text, pool, indices, (flat, picks), "block_table" in given)
            for pool, flat in zip(pools, flats, strict=True)
        ]
    else:
        views = [text.argument(pool, pool.shape[:-2], pool.shape[-2:]) for pool in pools]
    if value_size is not None:
        views.append(text.slice(views[0], (*text.shapes[views[0]][:2], value_size)))
    return views[0], views[1]


def _mask_clauses(
    text: KernelText, given: dict[str, Layout], options: _Options, key_count: int
) -> list[str]:
    q, window = given["q"].shape, options.window
    clauses = ["causal"] if options.causal or window is not None else []
    if lengths := given.get("lengths"):
        require("lengths", lengths, ("i32",), q[:-3] or (1,))
        per_head = lengths._replace(shape=(*lengths.shape, 1), strides=(*lengths.strides, 0))
        counts = text.argument(per_head, (*lengths.shape, q[-3] if len(q) > 2 else 1), ())

        def less(amount: int) -> str:
            def element(body: Body, count: str) -> str:
                for name, number in ("maxsi", 0), ("minsi", key_count), ("subi", amount):
                    constant = body.op("arith.constant", str(number), dtype="i32")
                    count = body.op(f"arith.{name}", count, constant, dtype="i32")
                return count

            return text.typed(
                text.map([counts], text.temporary("i32", text.shapes[counts]), element)
            )

        if clauses:
            clauses.append(f"prefixOffset = ({less(q[-2])})")
        clauses.append(f"currentSeqLen = ({less(1)})")
    if window is not None:
        if not 0 < window < 2**31:
            raise ValueError(f"the window must be from 1 to 2^31 - 1, not {window}")
        clauses.append(f"causalWindow = {window}")
    return clauses


def _score_clause(
    text: KernelText, q: Shape, key_count: int, scale: float | None, bias: Layout | None
) -> str:
    factor = q[-1] ** -0.5 if scale is None else float(scale)
    if not abs(factor) < 2.0**127:
        raise ValueError(f"the scale must be a finite f32, not {factor}")
    shape = (*q[:-1], key_count)
    if bias and broadcast(bias.shape, shape) != shape:
        raise ValueError(f"a bias of {bias.shape} does not broadcast to {shape}")

    def element(body: Body, raw: str, added: str = "") -> str:
        scaled = body.op("arith.mulf", raw, body.real(factor))
        return body.op("arith.addf", scaled, added) if added else scaled

    others = [text.argument(bias, shape[:-2], shape[-2:])] if bias else []
    return "qk = " + text.region((math.prod(shape[:-2]), *shape[-2:]), others, element)


def _check_types(given: dict[str, Layout], outs: Sequence[Layout]) -> None:
    operands = [given[name].dtype for name in ("q", "k", "v") if name in given]
    dtypes = operands + [x.dtype for x in (given.get("bias"), *outs) if x]
    if len(set(operands)) > 1 or set(dtypes) - set(FLOATS):
        kinds = ", ".join(dtypes)
        raise TypeError(f"attention takes f16, bf16 or f32, the same for q, k and v, not {kinds}")


def _plan_attention(layouts: Sequence[Layout], device: _native.Device, options: _Options) -> Plan:
    given = dict(zip(options.names.split(), layouts, strict=False))
    outs, q, k = layouts[len(given) :], given["q"], given["k"]
    if len(q.shape) < 2:
        _check_shapes(q.shape, k.shape, given.get("v", k).shape)
    batch, splits = q.shape[:-2], () if options.splits is None else (options.splits,)
    if splits and not (options.return_lse and 0 < splits[0] < 2**31):
        raise ValueError("splits must be above 0, and needs return_lse to merge the results")
    text = KernelText()
    queries = text.argument(q, batch, q.shape[-2:])
    keys, values = _declare_keys(text, given, options.value_size)
    _, key_count, value_size = text.shapes[values]
    out = choose_result(outs, q.dtype, (*batch, *splits, q.shape[-2], value_size))
    _check_types(given, outs)

    heads = [x.shape[-3] if batch else 1 for x in (q, k)]
    clauses = [f"qk = {queries} * tr {keys} : {text.types[queries]}, {text.types[keys]}"]
    clauses += _mask_clauses(text, given, options, key_count)
    if sinks := given.get("sinks"):
        require("sinks", sinks, FLOATS, (heads[0],))
        clauses.append(f"sinks = ({text.typed(text.argument(sinks, sinks.shape, ()))})")
    scores = _score_clause(text, q.shape, key_count, options.scale, given.get("bias"))
    result = text.argument(out, batch + splits, out.shape[-2:])
    results = [] if outs else [out]
    if options.return_lse:
        results.append(Layout.row_major("f32", out.shape[:-1]))
        lse = text.argument(results[-1], batch + splits, q.shape[-2:-1])
        clauses.append(f"lse = {text.typed(lse)}")
    clauses += [scores, f"{result} = softmax(qk) * {text.typed(values)} -> {text.types[result]}"]
    attributes = f"numHeadsQ = {heads[0]} : i32, numHeadsKV = {heads[1]} : i32"
    attributes += f", splitKV = {splits[0]} : i32" if splits else ""
    operation = "rock.attention {\n    " + "\n    ".join(clauses) + f"\n  }} {{{attributes}}}"
    package = compile_text(text.finish("attention", device, operation), None, options.perf_config)
    return Plan(package, range(len(text.arguments)), results)


_attention = Dispatcher(
    lambda layouts, device, fields: _plan_attention(layouts, device, _Options(*fields))
)


def attention(
    q: Array,
    k: Array,
    v: Array | int,
    *,
    bias: Array | None = None,
    scale: float | None = None,
    causal: bool = False,
    window: int | None = None,
    sinks: Array | None = None,
    lengths: Array | None = None,
    block_table: Array | None = None,
    key_indices: Array | None = None,
    splits: int | None = None,
    return_lse: bool = False,
    out: Array | None = None,
    arch: str | None = None,
    perf_config: str | None = None,
    stream: int | None = None,
) -> Array:
    """softmax(scale * q @ k^T + bias) @ v for (..., heads, sequence, head size) arrays.

    The scale defaults to 1 / sqrt(head size). k and v may have fewer heads than q. If v is a
    number, the values are the first v elements of each key. `return_lse` gives a pair, with each
    row's log-sum-exp in f32.

    `causal` hides key j from query i if j > i, and `window` also all but that many keys up to i.
    `lengths` counts the keys of each sequence, whose last positions the queries then are. `sinks`
    has a score for each head that joins the softmax without a value.

    With a `block_table` (batch, count), k and v are (pages, heads, page size, head size). With
    `key_indices` (batch, count), each sequence picks from its own keys, or all from a batch of 1.
    `splits` cuts the keys into parts, and the results gain that axis before the queries'.
    """
    # This runs on every call, so it avoids what is slow: dicts, named tuples and abstract classes.
    value_size = int(v) if type(v) is not type(k) and isinstance(v, numbers.Integral) else None
    arrays, names = ([q, k, v], "q k v") if value_size is None else ([q, k], "q k")
    # In the order in which the kernel declares them.
    for name, array in (
        (" block_table", block_table),
        (" key_indices", key_indices),
        (" lengths", lengths),
        (" sinks", sinks),
        (" bias", bias),
    ):
        if array is not None:
            arrays.append(array)
            names += name
    window = None if window is None else operator.index(window)
    splits = None if splits is None else operator.index(splits)
    options = names, value_size, scale, causal, window, splits, return_lse, perf_config
    results = _attention(arrays, () if out is None else (out,), options, arch, stream)[0]
    return tuple(results) if return_lse else results[0]
