"""The times that AMD published for its hand-written kernels, each with the launch that it timed."""

import csv
import re
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.peers import aiter_wheel, assembly_launches
from benchmarks.peers.assembly_launches import HEAD_SIZE, Attention, Launch

# AITER's tuner goes round this many copies of the operands, which only small ones leave in cache.
COPIES, LAST_LEVEL_BYTES = 101, 256 << 20
SHORT_MICROSECONDS = 30


@dataclass(frozen=True)
class Row:
    kernels: str
    launch: Launch
    microseconds: float
    cold_bytes: int
    held_out: bool

    @property
    def is_short(self) -> bool:
        return self.microseconds < SHORT_MICROSECONDS

    def ratio(self, simulator: Path, constants: Mapping[str, float]) -> float:
        """The model's time over the measured one."""
        flags = [f"--constant={name}={value}" for name, value in constants.items()]
        flags.append(f"--cold-bytes={self.cold_bytes}")
        report = assembly_launches.estimate(self.launch, simulator, flags)
        return float(report["microseconds"]) / self.microseconds


def spread(rows: Sequence[Row], count: int) -> list[Row]:
    """At most `count` of them, evenly from the shortest to the longest."""
    ordered, count = sorted(rows, key=lambda row: row.microseconds), min(count, len(rows))
    return [ordered[(2 * i + 1) * len(rows) // (2 * count)] for i in range(count)]


def read_gemms(path: Path) -> Iterator[tuple[dict[str, str], str, tuple[int, int, int]]]:
    """Each line for an assembly kernel on 256 compute units, with the kernel's file and M, N, K."""
    with path.open(newline="") as file:
        for line in csv.DictReader(file):
            symbol = re.fullmatch(r"_ZN5aiter\d+(\w+)E", line["kernelName"] or "")
            if symbol and line["cu_num"] == "256":
                yield line, f"{symbol[1]}.co", (int(line["M"]), int(line["N"]), int(line["K"]))


def gemm_row(kernels: str, launch: Launch, line: dict[str, str]) -> Row:
    cold = launch.bytes if launch.bytes * COPIES > LAST_LEVEL_BYTES else 0
    # Rows that differ only in M are much alike, so they stay on one side.
    held_out = zlib.crc32(f"{line['N']}x{line['K']}".encode()) % 2 == 1
    return Row(kernels, launch, float(line["us"]), cold, held_out)


def read_wheel() -> list[Row]:
    wheel = aiter_wheel.unpacked()
    folder = wheel / aiter_wheel.CODE / "gfx950/f4gemm"
    times = wheel / aiter_wheel.TIMES / "a4w4_blockscale_tuned_gemm.csv"
    return [
        gemm_row("MXFP4 GEMM, MI355X", assembly_launches.mxfp4_gemm(folder / name, *shape), line)
        for line, name, shape in read_gemms(times)
    ]


def read_bf16_gemms(checkout: Path) -> Iterator[Row]:
    for path in sorted(checkout.glob("aiter/configs/**/*bf16_tuned_gemm.csv")):
        for line, name, shape in read_gemms(path):
            if line["bias"] == "False":
                code, parts = checkout / "hsa/gfx950/bf16gemm" / name, max(int(line["splitK"]), 1)
                result_bytes = 4 if line["outdtype"] == "torch.float32" else 2
                launch = assembly_launches.bf16_gemm(code, *shape, parts, result_bytes)
                yield gemm_row(f"bf16 GEMM{', split K' if parts > 1 else ''}, MI355X", launch, line)


def read_attention(checkout: Path) -> Iterator[Row]:
    """The wheel holds the binaries that were timed. Their benchmark repeats on the same data."""
    for line in (checkout / "op_tests/cpp/mha/README.md").read_text().splitlines():
        if not re.fullmatch(r"(\| +[\d.]+ +){13}\|", line):
            continue
        cells = line.strip("|").split("|")
        batch, heads, kv_heads, queries, keys, width, causal = map(int, cells[:7])
        if width != HEAD_SIZE:
            continue
        shape = Attention(batch, heads, kv_heads, queries, keys, bool(causal))
        flops = 4 * batch * heads * queries * keys * width / (2 if causal else 1)
        for arch, device, rate in [("gfx942", "MI300X", cells[7]), ("gfx950", "MI355X", cells[8])]:
            code = assembly_launches.find_attention(arch, shape.causal, "rtna")
            launch, time = assembly_launches.attention(code, shape), flops / float(rate) / 1e6
            yield Row(f"Attention, {device}", launch, time, 0, heads != 32 or arch != "gfx950")


def read_checkout(checkout: Path) -> list[Row]:
    """The rows that only AITER's repository holds."""
    rows = [*read_bf16_gemms(checkout), *read_attention(checkout)]
    if not rows:
        raise ValueError(f"{checkout} holds none of AITER's times")
    return rows
