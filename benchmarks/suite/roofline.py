"""The least time that a chip could take over a problem. docs/language-models.md has the sources."""

from dataclasses import dataclass

from benchmarks.suite.problems import Problem
from benchmarks.suite.store import Record

# What the cycle model charges for any launch.
LAUNCH_MICROSECONDS = 3


@dataclass(frozen=True)
class Device:
    name: str
    compute_units: int
    chiplets: int
    lds_bytes: int
    peak_megahertz: int
    flops_per_cycle: dict[int, int]
    """Of a compute unit, by the operands' bits. A type that the chip lacks is widened to 16."""
    measured_terabytes_per_second: float

    def peak_teraflops(self, bits: int) -> float:
        rate = self.flops_per_cycle.get(bits, self.flops_per_cycle[16])
        return self.compute_units * self.peak_megahertz * rate / 1e6

    def memory_microseconds(self, count: float) -> float:
        return count / self.measured_terabytes_per_second / 1e6


DEVICES = {
    "gfx90a": Device("MI250X (one GCD)", 110, 1, 64 << 10, 1700, {16: 1024}, 1.37),
    "gfx942": Device("MI300X", 304, 8, 64 << 10, 2100, {16: 2048, 8: 4096}, 4.2),
    "gfx950": Device("MI355X", 256, 8, 160 << 10, 2400, {16: 4096, 8: 8192, 4: 16384}, 6.4),
}
CHIPS = list(DEVICES)


def streaming_launch_microseconds(arch: str, count: int) -> float:
    """A launch that only moves `count` bytes, such as one that zeroes or merges."""
    return LAUNCH_MICROSECONDS + DEVICES[arch].memory_microseconds(count)


def rate(problem: Problem, arch: str, microseconds: float) -> Record:
    device, flops, least_bytes = DEVICES[arch], problem.flops, problem.least_bytes
    matrix = flops / device.peak_teraflops(problem.operand_bits) / 1e6
    memory = device.memory_microseconds(least_bytes)
    return {
        "flops": flops,
        "bytes": least_bytes,
        "bound": "matrix" if matrix >= memory else "memory",
        "microseconds": max(matrix, memory),
        "share": max(matrix, memory) / microseconds,
    }
