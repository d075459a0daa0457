"""Checks of indices and counts in host arrays. A kernel would clamp a bad one to its array."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache

from rocmlir._cache import run_tool
from rocmlir._calls import INTEGER_CODES, Port, Reader


class BadIndex(ValueError, IndexError):
    """An index or a count is outside its range."""


def require_within(name: str, values: Sequence[int], lowest: int, highest: int) -> None:
    if values and not lowest <= min(values) <= max(values) <= highest:
        bad = next(value for value in values if not lowest <= value <= highest)
        raise BadIndex(f"{name} holds {bad}, which is not from {lowest} to {highest}")


def require_counts(name: str, counts: Sequence[int], rows: int) -> None:
    require_within(name, counts, 0, rows)
    if sum(counts) > rows:
        raise BadIndex(f"the counts of {name} add up to {sum(counts)}, but there are {rows} rows")


def entries_in_use(table: Sequence[int], keys: Sequence[range], keys_per_entry: int) -> list[int]:
    """`table` has a row for each sequence, and `keys` are those that its queries see."""
    width = len(table) // len(keys)
    return [
        entry
        for row, seen in enumerate(keys)
        if seen
        for entry in table[row * width : (row + 1) * width][
            seen.start // keys_per_entry : seen[-1] // keys_per_entry + 1
        ]
    ]


def _read_stand_ins(text: str) -> list[tuple[int, str]]:
    """Each entry of `rock.sizes`, as its stand-in and its name."""
    return [
        (int(entry[1]), name[1])
        for entry in re.finditer(r"\{[^{}]*\bstand_in\s*=\s*(\d+)[^{}]*\}", text)
        if (name := re.search(r'\bname\s*=\s*"([^"]*)"', entry[0]))
    ]


def check_kernel_indices(
    text: str, kernel: str | None, ports: Sequence[Port], order: Sequence[int]
) -> Callable[[Mapping[str, int], Reader], None]:
    """For a kernel whose arrays are the ports of `order`. The first use asks the compiler."""
    stand_ins = _read_stand_ins(text)

    @cache
    def list_ranges() -> list[dict[str, int]]:
        if not any(port.dtype in INTEGER_CODES and not port.written for port in ports):
            return []
        flags = ["--emit-index-ranges", "-", *([f"-fut={kernel}"] if kernel else [])]
        ranges = json.loads(run_tool("rocmlir-gen", flags, text.encode()))
        # A bound that is a `?` comes out negative.
        return [x for x in ranges if not ports[x["argument"]].written and x["highest"] >= 0]

    def check(sizes: Mapping[str, int], read: Reader) -> None:
        def real(length: int) -> int:
            for stand_in, size in stand_ins:
                if size in sizes and length % stand_in == 0:
                    length = length // stand_in * sizes[size]
            return length

        for known in list_ranges():
            name, values = f"argument {known['argument']}", read(order.index(known["argument"]))
            if "last_key_argument" in known:
                keys = [range(last + 1) for last in read(order.index(known["last_key_argument"]))]
                values = entries_in_use(values, keys, known["keys_per_entry"])
            if "counts_argument" in known:
                values = values[: sum(read(order.index(known["counts_argument"])))]
            if "highest_sum" in known:
                require_counts(name, values, real(known["highest_sum"]))
            else:
                require_within(name, values, real(known["lowest"]), real(known["highest"] + 1) - 1)

    return check
