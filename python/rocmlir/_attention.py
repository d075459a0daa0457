"""Attention, over plain keys, packed sequences or a cache that is reached through indices."""

import math
import numbers
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from rocmlir import _native, _packed
from rocmlir._calls import Dispatcher, Layout, Plan, Reader, Shape
from rocmlir._frameworks import Array
from rocmlir._indices import entries_in_use, require_within
from rocmlir._ops import (
    FLOATS,
    broadcast,
    choose_result,
    read_count,
    read_real,
    read_switch,
    require,
)
from rocmlir._planner import OpPlanner, Source, can_open
from rocmlir._sizes import (
    FEW_ROWS,
    MOST_OF_A_ROW,
    AxisNames,
    Opening,
    batch_size,
    find_pattern,
    query_size,
    size_for,
)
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
    fixed_sizes: bool


# The bits of an f32.
MINUS_INFINITY = "0xFF800000"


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
    source = text.strided(flat[0], shape, strides)
    # An entry that names no key reads zeros, since a zero weight would not cancel a NaN.
    return text.merge(text.gather(source if paged else text.pad(source, 2), picks, 2), (2, 2, 1))


def _limit_list(text: KernelText, flat: str, key_count: int) -> str:
    """Turns -1, and any other entry that names no key, into `key_count`."""
    dtype = text.dtypes[flat]
    return text.map(
        [flat],
        text.temporary(dtype, text.shapes[flat]),
        lambda body, x: body.op("arith.minui", x, body.integer(key_count, dtype), dtype=dtype),
    )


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


def _count_keys(given: dict[str, Layout]) -> int:
    if table := given.get("block_table"):
        return table.shape[1] * given["k"].shape[2]
    return given["key_indices"].shape[1] if "key_indices" in given else given["k"].shape[-2]


def _declare_keys(
    text: KernelText, given: dict[str, Layout], value_size: int | None
) -> tuple[str, str, str]:
    """The keys, the values, and the flat indices that pick them, if any."""
    q, k, picks = given["q"], given["k"], ""
    pools = [k] if value_size is not None else [k, given["v"]]
    if value_size is not None and not (k.shape and 0 < value_size <= k.shape[-1]):
        raise ValueError(f"keys of {k.shape} do not start with values of size {value_size}")
    indices = _check_indices(given)
    if pools[-1].shape[:-1] != k.shape[:-1] or not indices:
        _check_shapes(q.shape, k.shape, pools[-1].shape)
    if indices:
        _check_shapes(q.shape[1:], k.shape[1:], pools[-1].shape[1:])
        flats, picks = [text.declare(pool) for pool in pools], text.declare(indices)
        if "key_indices" in given:
            picks = _limit_list(text, picks, k.shape[2])
        views = [
            _pick_keys(text, pool, indices, (flat, picks), "block_table" in given)
            for pool, flat in zip(pools, flats, strict=True)
        ]
    else:
        views = [text.argument(pool, pool.shape[:-2], pool.shape[-2:]) for pool in pools]
    if value_size is not None:
        views.append(text.slice(views[0], (*text.shapes[views[0]][:2], value_size)))
    return views[0], views[1], picks


def _reach(options: _Options, query_count: int, key_count: int) -> tuple[int, int]:
    """How many keys a query sees before its own position, and how many after it."""
    everything = query_count + key_count
    before = everything if options.window is None else min(options.window - 1, everything)
    return before, 0 if options.causal else before


def _mask_clauses(
    text: KernelText, given: dict[str, Layout], options: _Options, key_count: int
) -> list[str]:
    q, window = given["q"].shape, options.window
    if window is not None and not 0 < window < 2**31:
        raise ValueError(f"the window must be from 1 to 2^31 - 1, not {window}")
    # A two-sided window is a causal one that ends further on.
    before, after = _reach(options, q[-2], key_count)
    clauses = ["causal"] if options.causal or window is not None else []
    if lengths := given.get("lengths"):
        require("lengths", lengths, ("i32",), q[:-3] or (1,))
        per_head = lengths._replace(shape=(*lengths.shape, 1), strides=(*lengths.strides, 0))
        counts = text.argument(per_head, (*lengths.shape, q[-3] if len(q) > 2 else 1), ())

        def less(length: int, extra: int) -> str:
            """Each count, kept within the keys, - length + extra."""

            def element(body: Body, count: str, keys: str, amount: str) -> str:
                steps = ("maxsi", body.integer(0)), ("minsi", keys), ("subi", amount)
                for name, operand in (*steps, ("addi", body.integer(extra))):
                    count = body.op(f"arith.{name}", count, operand, dtype="i32")
                return count

            shape = text.shapes[counts]
            inputs = counts, text.length(key_count, shape), text.length(length, shape)
            return text.typed(text.map(inputs, text.temporary("i32", shape), element))

        if clauses:
            clauses.append(f"prefixOffset = ({less(q[-2], after)})")
        clauses.append(f"currentSeqLen = ({less(1, 0)})")
    elif clauses and after:
        offset = text.map([], text.temporary("i32", (1,)), lambda body: body.integer(after))
        clauses.append(f"prefixOffset = ({text.typed(offset)})")
    if window is not None:
        clauses.append(f"causalWindow = {before + 1 + after}")
    return clauses


def _score_clause(
    text: KernelText, given: dict[str, Layout], key_count: int, scale: float | None, picks: str
) -> str:
    q, key_list = given["q"].shape, given.get("key_indices")
    bias, mask = given.get("bias"), given.get("mask")
    factor = q[-1] ** -0.5 if scale is None else scale
    if not abs(factor) < 2.0**127:
        raise ValueError(f"the scale must be a finite f32, not {factor}")
    shape = (*q[:-1], key_count)
    for name, layout in ("bias", bias), ("mask", mask):
        if layout and broadcast(layout.shape, shape) != shape:
            raise ValueError(f"a {name} of {layout.shape} does not broadcast to {shape}")
    if mask:
        if mask.dtype != "i1":
            raise TypeError(f"mask must hold booleans, not {mask.dtype}; floats go in bias")
        mask = mask._replace(dtype="i8")

    def element(body: Body, raw: str, *others: str) -> str:
        score = body.op("arith.mulf", raw, body.real(factor))
        if bias:
            score = body.op("arith.addf", score, others[0])
        if mask:
            is_seen = body.op("arith.cmpf", "one", others[bool(bias)], body.real(0))
            hidden = body.op("arith.constant", MINUS_INFINITY)
            score = body.op("arith.select", is_seen, score, hidden)
        if key_list:
            limit = body.integer(given["k"].shape[2], key_list.dtype)
            is_key = body.op("arith.cmpi", "ult", others[-1], limit, dtype=key_list.dtype)
            hidden = body.op("arith.constant", MINUS_INFINITY)
            score = body.op("arith.select", is_key, score, hidden)
        return score

    others = [text.argument(x, shape[:-2], shape[-2:]) for x in (bias, mask) if x]
    if key_list:
        strides = (key_list.strides[0], 0, 0, key_list.strides[1])
        others.append(text.merge(text.strided(picks, shape, strides), (2, 1, 1)))
    return "qk = " + text.region((math.prod(shape[:-2]), *shape[-2:]), others, element)


def _check_values(options: _Options, layouts: Sequence[Layout], read: Reader) -> None:
    """An index counts only if a query sees its keys, so unused pages may be marked in any way."""
    given = dict(zip(options.names.split(), layouts, strict=False))
    names, q, k = list(given), given["q"].shape, given["k"].shape
    if "offsets" in given:
        _packed.check_offsets(read(names.index("offsets")), q[0])
        return
    key_count = _count_keys(given)
    firsts, lengths = [0] * q[0], [key_count] * q[0]
    if "lengths" in given:
        lengths = list(read(names.index("lengths")))
        require_within("lengths", lengths, 0, key_count)
        firsts = [length - q[-2] for length in lengths]
    before, after = _reach(options, q[-2], key_count)
    seen = [
        range(max(first - before, 0), min(first + q[-2] + after, length))
        for first, length in zip(firsts, lengths, strict=True)
    ]
    if "block_table" in given:
        pages = entries_in_use(read(names.index("block_table")), seen, k[2])
        require_within("block_table", pages, 0, k[0] - 1)
    if "key_indices" in given:
        keys = entries_in_use(read(names.index("key_indices")), seen, 1)
        require_within("key_indices", keys, -1, k[2] - 1)


def _check_types(given: dict[str, Layout], outs: Sequence[Layout]) -> None:
    operands = [given[name].dtype for name in ("q", "k", "v") if name in given]
    dtypes = operands + [x.dtype for x in (given.get("bias"), *outs) if x]
    if len(set(operands)) > 1 or set(dtypes) - set(FLOATS):
        kinds = ", ".join(dtypes)
        raise TypeError(f"attention takes f16, bf16 or f32, the same for q, k and v, not {kinds}")


def _write_attention(text: KernelText, layouts: Sequence[Layout], options: _Options) -> Source:
    names = options.names.split()
    is_packed = "offsets" in names

    def see(layout: Layout, name: str = "result") -> Layout:
        if is_packed and name not in ("offsets", "sinks"):
            return _packed.as_sequences(layout, text.stand_ins)
        return text.stand_ins.see(layout)

    given = {name: see(layout, name) for name, layout in zip(names, layouts, strict=False)}
    outs, q, k = list(map(see, layouts[len(given) :])), given["q"], given["k"]
    if len(q.shape) < 2:
        _check_shapes(q.shape, k.shape, given.get("v", k).shape)
    batch, splits = q.shape[:-2], () if options.splits is None else (options.splits,)
    if splits and not (options.return_lse and 0 < splits[0] < 2**31):
        raise ValueError("splits must be above 0, and needs return_lse to merge the results")
    queries = text.argument(q, batch, q.shape[-2:])
    keys, values, picks = _declare_keys(text, given, options.value_size)
    _, key_count, value_size = text.shapes[values]
    out = choose_result(outs, q.dtype, (*batch, *splits, q.shape[-2], value_size))
    _check_types(given, outs)

    has_heads = batch and not text.stand_ins.is_open(batch[-1])
    heads = [x.shape[-3] if has_heads else 1 for x in (q, k)]
    clauses = [f"qk = {queries} * tr {keys} : {text.types[queries]}, {text.types[keys]}"]
    clauses += _mask_clauses(text, given, options, key_count)
    if sinks := given.get("sinks"):
        require("sinks", sinks, FLOATS, (heads[0],))
        clauses.append(f"sinks = ({text.typed(text.argument(sinks, sinks.shape, ()))})")
    scores = _score_clause(text, given, key_count, options.scale, picks)
    shape, cleared = out.shape, []
    if is_packed:
        text.declare(given["offsets"]._replace(memory=None), _packed.OFFSETS)
        shape = (text.stand_ins["tokens"], heads[0], value_size)
        # Offsets on a device may leave tokens outside every sequence.
        cleared = ["rock.prefill = 0.0 : f32"]
    results = [] if outs else [Layout.row_major(out.dtype, shape)]
    result = text.argument(
        out if outs else see(results[0]), batch + splits, out.shape[-2:], *cleared
    )
    if options.return_lse:
        results.append(Layout.row_major("f32", shape[:-1]))
        lse = text.argument(see(results[-1]), batch + splits, q.shape[-2:-1], *cleared)
        clauses.append(f"lse = {text.typed(lse)}")
    clauses += [scores, f"{result} = softmax(qk) * {text.typed(values)} -> {text.types[result]}"]
    attributes = f"numHeadsQ = {heads[0]} : i32, numHeadsKV = {heads[1]} : i32"
    attributes += f", splitKV = {splits[0]} : i32" if splits else ""
    text.lines.append(
        "rock.attention {\n    " + "\n    ".join(clauses) + f"\n  }} {{{attributes}}}"
    )
    return Source(results, partial(_check_values, options))


def _open_attention(layouts: Sequence[Layout], options: _Options) -> list[Opening]:
    given = dict(zip(options.names.split(), layouts, strict=False))
    q, k, indices = given["q"].shape, given["k"].shape, _check_indices(given)
    if min(len(q), len(k)) < 2 or not can_open(layouts[len(given) :], options):
        return []
    queries, count = q[-2], indices.shape[1] if indices else k[-2]
    likely = query_size(queries).likely if queries > FEW_ROWS else 1024
    per_entry = k[2] if "block_table" in given else 1
    most = max(MOST_OF_A_ROW // per_entry, 1)
    sizes = {"keys": (count, size_for(count, max(likely // per_entry, 1), most))}
    # A step of decoding is worth a kernel of its own.
    if queries > 1:
        sizes["queries"] = queries, query_size(queries)
    # The heads are fixed, but with three axes and no groups they may as well be a batch.
    has_batch = len(q) > 3 or (len(q) == 3 and q[0] == k[0] and "sinks" not in given)
    if has_batch:
        sizes["batch"] = q[0], batch_size(q[0], queries)
    first = ("batch", *[None] * (len(q) - 3)) if has_batch else ()
    axes: dict[str, AxisNames] = {
        "q": (*first, "queries", None),
        "bias": (*first, "queries", "keys"),
        "mask": (*first, "queries", "keys"),
        "lengths": first[:-1],
        "block_table": ("batch", "keys"),
        "key_indices": ("batch", "keys"),
    }
    if "block_table" not in given:
        # The entries of a list that name no key point just past the keys, which must be fixed.
        axes["k"] = axes["v"] = (*first, None if indices else "keys", None)
    out = (*first, *[None] * (options.splits is not None), "queries", None)
    return [Opening([*(axes.get(name, ()) for name in given), out], sizes)]


_planner = OpPlanner("attention", _write_attention, _open_attention)


def _plan_attention(layouts: Sequence[Layout], device: _native.Device, options: _Options) -> Plan:
    given = dict(zip(options.names.split(), layouts, strict=False))
    if "offsets" not in given:
        return _planner(layouts, device, options)
    others = "block_table", "key_indices", "lengths", "bias", "mask"
    refused = [name for name in others if name in given]
    refused += ["splits"] * (options.splits is not None) + ["fixed_sizes"] * options.fixed_sizes
    if refused:
        raise ValueError(f"offsets and {refused[0]} exclude one another")
    outs = layouts[len(given) :]
    _packed.check_layouts(given, outs, options.value_size)
    given["offsets"] = Layout.row_major("i32", (given["offsets"].shape[0] - 1,))
    pattern, values = find_pattern([*given.values(), *outs], _packed.open_sizes(given, outs))
    return _planner.open(pattern, device, options).plan(layouts, values)


_attention = Dispatcher(
    lambda layouts, device, fields: _plan_attention(layouts, device, _Options(*fields))
)


def attention(
    q: Array,
    k: Array,
    v: Array | int,
    *,
    bias: Array | None = None,
    mask: Array | None = None,
    scale: float | None = None,
    causal: bool | None = None,
    window: int | None = None,
    sinks: Array | None = None,
    lengths: Array | None = None,
    block_table: Array | None = None,
    key_indices: Array | None = None,
    offsets: Array | None = None,
    splits: int | None = None,
    return_lse: bool = False,
    out: Array | None = None,
    arch: str | None = None,
    perf_config: str | None = None,
    fixed_sizes: bool = False,
    stream: int | None = None,
) -> Array:
    """softmax(scale * q @ k^T + bias) @ v for (..., heads, sequence, head size) arrays.

    The scale defaults to 1 / sqrt(head size). k and v may have fewer heads than q. If v is a
    number, the values are the first v elements of each key. `return_lse` gives a pair, with each
    row's log-sum-exp in f32.

    A boolean `mask` hides the keys where it is false. A query that sees no key gives zeros.
    `causal` hides key j from query i if j > i, and `window` if |i - j| >= window. A window is
    causal unless `causal` is False.
    `lengths` counts the keys of each sequence, whose last positions the queries then are. `sinks`
    has a score for each head that joins the softmax without a value.

    With a `block_table` (batch, count), k and v are (pages, heads, page size, head size). With
    `key_indices` (batch, count), each sequence picks from its own keys, or all from a batch of 1,
    and -1 is no key.

    `splits` cuts the keys into parts, and the results gain that axis before the queries'.

    With `offsets`, q, k and v are (tokens, heads, head size), and sequence i has the tokens from
    offsets[i] up to offsets[i + 1].

    One kernel serves many batches and lengths, unless `fixed_sizes` asks for just these.
    """
    # This runs on every call, so it avoids what is slow: dicts, named tuples and abstract classes.
    is_size = type(v) is not type(k) and isinstance(v, numbers.Integral)
    value_size = read_count("v", v) if is_size else None
    arrays, names = ([q, k, v], "q k v") if value_size is None else ([q, k], "q k")
    # In the order in which the kernel declares them.
    for name, array in (
        (" block_table", block_table),
        (" key_indices", key_indices),
        (" lengths", lengths),
        (" sinks", sinks),
        (" bias", bias),
        (" mask", mask),
        (" offsets", offsets),
    ):
        if array is not None:
            arrays.append(array)
            names += name
    window = None if window is None else read_count("window", window)
    splits = None if splits is None else read_count("splits", splits)
    causal = window is not None if causal is None else read_switch("causal", causal)
    return_lse = read_switch("return_lse", return_lse)
    fixed_sizes = read_switch("fixed_sizes", fixed_sizes)
    # A tensor would be remembered by its identity, and its later values passed over.
    scale = None if scale is None else read_real("scale", scale)
    options = names, value_size, scale, causal, window, splits, return_lse, perf_config, fixed_sizes
    results = _attention(arrays, () if out is None else (out,), options, arch, stream)[0]
    return tuple(results) if return_lse else results[0]
