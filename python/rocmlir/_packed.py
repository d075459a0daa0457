"""Attention's packed sequences, which lie one after another along the first axis of each array."""

from collections.abc import Sequence
from itertools import pairwise

from rocmlir._calls import Layout
from rocmlir._indices import BadIndex
from rocmlir._ops import require
from rocmlir._sizes import MOST_OF_A_BATCH, Opening, Size, StandIns

MOST_SEQUENCES, MOST_TOKENS, LONGEST = 2**16, 2**24, 2**18
OFFSETS = 'rock.offsets = {sequences = "sequences", tokens = "tokens", length = "longest"}'


def check_layouts(given: dict[str, Layout], outs: Sequence[Layout], value_size: int | None) -> None:
    q, k, offsets = given["q"].shape, given["k"].shape, given["offsets"]
    v = given.get("v", given["k"]).shape
    fits = len(q) == len(k) == len(v) == 3 and q[::2] == k[::2] and k[:2] == v[:2]
    if not fits or q[1] % k[1]:
        raise ValueError(
            "with offsets, attention needs (tokens, Hq, D), (tokens, Hkv, D) and "
            f"(tokens, Hkv, Dv), with Hq a multiple of Hkv, not {q}, {k} and {v}"
        )
    if q[0] > MOST_TOKENS:
        raise ValueError(f"q has {q[0]} tokens, but may have at most {MOST_TOKENS}")
    require("offsets", offsets, ("i32",))
    if len(offsets.shape) != 1 or not 2 <= offsets.shape[0] <= MOST_SEQUENCES + 1:
        raise ValueError(
            f"offsets must be a list of 2 to {MOST_SEQUENCES + 1} entries, not {offsets.shape}"
        )
    if "v" not in given and not 0 < (value_size or 0) <= k[2]:
        raise ValueError(f"keys of {k} do not start with values of size {value_size}")
    if not offsets.is_dense():
        raise ValueError("on a device, offsets must be contiguous and 16-byte aligned")
    shape = (*q[:2], v[2] if value_size is None else value_size)
    for out in outs:
        if out.shape != shape:
            raise ValueError(f"out has the shape {out.shape}, but the result has {shape}")
        # It is cleared as a whole.
        if not out.is_dense():
            raise ValueError("with offsets, out must have no gaps and be 16-byte aligned")


def open_sizes(given: dict[str, Layout], outs: Sequence[Layout]) -> Opening:
    """The offsets are given without their last entry, as the kernel declares them."""
    tokens, sequences = given["q"].shape[0], given["offsets"].shape[0]
    most = MOST_OF_A_BATCH if sequences <= MOST_OF_A_BATCH else MOST_SEQUENCES
    sizes = {
        "sequences": (sequences, Size(16, most)),
        "tokens": (tokens, Size(4096, MOST_TOKENS)),
        "longest": (min(tokens, LONGEST), Size(256, LONGEST)),
    }
    axes = {"offsets": ("sequences",), "sinks": ()}
    names = [*given, *["out"] * len(outs)]
    return Opening([axes.get(name, ("tokens", None, None)) for name in names], sizes)


def as_sequences(layout: Layout, stand_ins: StandIns) -> Layout:
    """From (tokens, heads, ...) to (sequences, heads, longest, ...)."""
    (_, heads, *shape), (per_token, per_head, *strides) = layout.shape, layout.strides
    if not per_token:
        raise ValueError("with offsets, the tokens of an array may not have a stride of 0")
    longest = stand_ins["longest"]
    unpacked = layout._replace(
        shape=(stand_ins["sequences"], heads, longest, *shape),
        strides=(longest * per_token, per_head, per_token, *strides),
    )
    return stand_ins.see(unpacked, is_packed=True)


def check_offsets(offsets: Sequence[int], tokens: int) -> None:
    for place, (start, end) in enumerate(pairwise(offsets)):
        if end < start:
            raise BadIndex(f"offsets go backwards, from {start} to {end} at entry {place + 1}")
    if (offsets[0], offsets[-1]) != (0, tokens):
        raise BadIndex(
            f"offsets must go from 0 to the {tokens} tokens of q, "
            f"not from {offsets[0]} to {offsets[-1]}"
        )
    if (longest := max(end - start for start, end in pairwise(offsets))) > LONGEST:
        raise BadIndex(f"offsets give a sequence of {longest} tokens, but the most is {LONGEST}")
