"""How AITER's hand-written kernels are launched, as flags for rocmlir-sim."""

import json
import re
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from benchmarks.peers import aiter_wheel

SLOT_BYTES = 16
HEAD_SIZE = 128


@dataclass(frozen=True)
class Launch:
    code: Path
    grid: tuple[int, int, int]
    workgroup_size: int
    buffers: dict[int, int]
    """Bytes, by slot. Every argument starts a slot of its own, and those not given are zero."""
    scalars: dict[int, int | float]

    @property
    def bytes(self) -> int:
        return sum(self.buffers.values())


def run_simulator(simulator: str | Path, *words: str | Path) -> str:
    run = subprocess.run([simulator, *words], capture_output=True, text=True, check=False)
    if run.returncode:
        raise ValueError(run.stderr.strip())
    return run.stdout


@cache
def argument_sizes(code: Path, simulator: str | Path) -> list[int]:
    """The metadata lists the padding too, so these add up to the offsets."""
    listing = run_simulator(simulator, code, "--list")
    return [int(size) for size in re.findall(r"^  \d+: \w+, (\d+) bytes", listing, re.MULTILINE)]


def launch_flags(launch: Launch, simulator: str | Path) -> list[str]:
    """With zeros in every buffer."""
    values = {slot: f"zeros:{size}" for slot, size in launch.buffers.items()}
    for slot, value in launch.scalars.items():
        if value:
            values[slot] = f"f32:{value}" if isinstance(value, float) else f"u32:{value}"
    flags = [f"--workgroups={','.join(map(str, launch.grid))}"]
    flags.append(f"--workgroup-size={launch.workgroup_size}")
    offset = 0
    for index, size in enumerate(argument_sizes(launch.code, simulator)):
        slot, inside = divmod(offset, SLOT_BYTES)
        zero = f"u{8 * size}:0"
        flags.append(f"--arg={index}={zero if inside else values.get(slot, zero)}")
        offset += size
    return flags


def estimate(launch: Launch, simulator: str | Path, flags: Sequence[str] = ()) -> dict[str, Any]:
    """The cycle model's report."""
    words = ["--estimate", "--report=-", *launch_flags(launch, simulator), *flags]
    report: dict[str, Any] = json.loads(run_simulator(simulator, launch.code, *words))
    return report


def count_tiles(length: int, tile: int) -> int:
    return -(-length // tile)


def tile_of(code: Path) -> tuple[int, int]:
    [(rows, columns)] = re.findall(r"_(\d+)x(\d+)", code.stem)
    return int(rows), int(columns)


def mxfp4_gemm(code: Path, m: int, n: int, k: int) -> Launch:
    """A is M x K and B is N x K. B and both scales are laid out ahead, and the result is bf16."""
    rows, columns = tile_of(code)
    scales = count_tiles(k, 256) * 8
    buffers = {0: count_tiles(m, 32) * 32 * n * 2, 2: m * k // 2, 3: n * k // 2}
    buffers |= {17: count_tiles(m, 256) * 256 * scales, 18: count_tiles(n, 256) * 256 * scales}
    scalars = {4: 1.0, 8: n, 10: k, 12: k, 14: m, 15: n, 16: k, 19: scales, 21: scales}
    return Launch(code, (count_tiles(n, columns), count_tiles(m, rows), 1), 256, buffers, scalars)


def bf16_gemm(code: Path, m: int, n: int, k: int, parts: int, result_bytes: int) -> Launch:
    """A is M x K and B is N x K. The `parts` of K meet through flags and atomics."""
    rows, columns = tile_of(code)
    buffers = {0: m * n * result_bytes, 2: m * k * 2, 3: n * k * 2}
    buffers |= {21: 4096} if parts > 1 else {}
    scalars = {4: 1.0, 6: n * result_bytes, 8: n * result_bytes, 10: 2 * k, 12: 2 * k}
    scalars |= {14: m, 15: n, 16: k, 17: parts, 18: int(result_bytes == 2)}
    grid = (count_tiles(n, columns), count_tiles(m, rows), parts)
    return Launch(code, grid, 256, buffers, scalars)


@dataclass(frozen=True)
class Attention:
    """In bf16, with heads of HEAD_SIZE. A causal mask is aligned to the last key."""

    batch: int
    heads: int
    kv_heads: int
    queries: int
    keys: int
    causal: bool


def find_attention(arch: str, causal: bool, rounding: str) -> Path:
    """gfx942 rounds to bf16 in software, as `rtne`, `rtna` or `rtz`; gfx950 has one kernel."""
    folder = aiter_wheel.unpacked() / aiter_wheel.CODE / arch / "fmha_v3_fwd"
    name = "fwd_hd128_bf16_causal" if causal else "fwd_hd128_bf16"
    return folder / (f"MI300/{name}_{rounding}.co" if arch == "gfx942" else f"{name}.co")


def attention(code: Path, shape: Attention, heads_outside: bool = False) -> Launch:
    """The axes are batch, token, head and width, or batch, head, token and width."""
    row = 2 * HEAD_SIZE

    def strides(heads: int, tokens: int) -> tuple[int, int, int]:
        token, head = (row, tokens * row) if heads_outside else (heads * row, row)
        return token, head, heads * tokens * row

    q, kv = strides(shape.heads, shape.queries), strides(shape.kv_heads, shape.keys)
    buffers = {slot: shape.batch * each[2] for slot, each in enumerate([q, q, kv, kv])}
    # Which of the kernel's orders of workgroups to use.
    order = 3 if shape.causal and (shape.queries > 16384 or shape.heads % 8) else 5
    values: list[int | float] = [HEAD_SIZE**-0.5, shape.queries, q[0], 256 * q[0], *q[1:]]
    values += [shape.heads // shape.kv_heads, *kv, order, 0, shape.keys, HEAD_SIZE, HEAD_SIZE]
    values += [shape.heads, *kv, *q, 0, 0, 4 * shape.queries]
    # A causal workgroup takes an early and a late tile.
    tiles = count_tiles(shape.queries, 512 if shape.causal else 256)
    return Launch(code, (tiles, shape.heads, shape.batch), 512, buffers, dict(enumerate(values, 5)))
