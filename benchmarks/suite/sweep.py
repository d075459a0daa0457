"""Finds Triton's best settings for a workload: the likely tiles, then one setting at a time."""

import base64
import contextlib
import math
import os
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache
from pathlib import Path

import triton

from benchmarks.peers.triton_peer import Config, NarrowConfig, Peer, compile_peer, estimate
from benchmarks.suite.problems import Gemm
from benchmarks.suite.roofline import DEVICES
from benchmarks.suite.store import Record, digest_file, digest_model, remember
from benchmarks.suite.workloads import ROOT, Workload

TRITON_VERSION: str = triton.__version__
# The flags that the 16-bit kernels and the narrow one know.
WIDE_FLAGS = {"f16", "bf16", "trans-b", "causal"}
NARROW_FLAGS = {"fp8", "mxfp4", "trans-b", "trans-scales"}
NARROW_FLAGS |= {"scales=tensor", "scales=row", "scales=block"}
# Tiles and their waves, from the largest. Narrower types get as many bytes of K.
Tiles = list[tuple[tuple[int, ...], int]]
GEMM_TILES: Tiles = [
    ((256, 256, 64), 8),
    ((256, 128, 64), 8),
    ((128, 256, 32), 4),
    ((128, 128, 64), 4),
    ((128, 64, 128), 8),
    ((64, 64, 128), 4),
    ((32, 64, 256), 4),
    ((32, 32, 256), 4),
    ((16, 16, 256), 1),
]
ATTENTION_TILES: Tiles = [
    ((256, 64), 8),
    ((128, 64), 4),
    ((64, 64), 4),
    ((32, 128), 2),
    ((16, 16), 1),
]


@dataclass(frozen=True)
class Trial:
    config: Config
    peer: Peer
    report: Record

    @property
    def microseconds(self) -> float:
        return float(self.report["microseconds"])


@contextlib.contextmanager
def uncached_and_quiet() -> Iterator[None]:
    """Triton's own cache would hide its compile time, and its passes print when they give up."""
    saved = os.dup(2)
    with (
        tempfile.TemporaryDirectory() as folder,
        triton.knobs.cache.scope(),
        open(os.devnull, "w") as null,
    ):
        triton.knobs.cache.dir = folder
        os.dup2(null.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(saved, 2)
            os.close(saved)


@cache
def warm_up() -> None:
    with uncached_and_quiet():
        compile_peer(Config("gemm", "gfx942", (64, 64, 64), (32, 32, 32)))


def compile_warm(config: Config) -> Record:
    warm_up()
    try:
        with uncached_and_quiet():
            peer = compile_peer(config)
    except (ValueError, RuntimeError, triton.TritonError) as error:
        return {"error": str(error)}
    return asdict(peer) | {"code": base64.b64encode(peer.code).decode()}


def base_config(workload: Workload, arch: str) -> Config | None:
    """None if Triton has no such kernel here. Narrow types need the chip's own instructions."""
    problem, flags, chiplets = workload.problem, workload.flags, DEVICES[arch].chiplets
    if flags <= WIDE_FLAGS:
        config = Config(workload.op, arch, workload.shape, (), workload.dtype, chiplets=chiplets)
        return replace(config, trans_b="trans-b" in flags, causal="causal" in flags)
    is_native = arch == "gfx950" or (arch == "gfx942" and problem.dtype == "fp8")
    if not (isinstance(problem, Gemm) and flags <= NARROW_FLAGS and problem.trans_b and is_native):
        return None
    scales = "mx" if problem.is_microscaled else problem.scales or "none"
    narrow = NarrowConfig("narrow_gemm", arch, workload.shape, (), problem.dtype, chiplets=chiplets)
    return replace(narrow, scales=scales, trans_scales=problem.trans_scales)


def packing(config: Config) -> int:
    """How many values take the room of one f16."""
    return {"fp8": 2, "mxfp4": 4}.get(config.dtype, 1)


def deepened(base: Config, tiles: Tiles) -> Tiles:
    """For narrow types, as deep in bytes as divides K and stays within one block of scales."""
    if not isinstance(base, NarrowConfig):
        return tiles
    limit = math.gcd(base.shape[2], 128 if base.scales == "block" else 1024)
    return [((m, n, max(64, min(k * packing(base), limit))), waves) for (m, n, k), waves in tiles]


def first_tiles(base: Config) -> list[Config]:
    """The largest few that give a third of the compute units work, or else the smallest few."""
    a, b, _ = base.shape
    if base.op != "attention":
        tiles, count = deepened(base, GEMM_TILES), 4
        grids = [-(-a // tile[0]) * -(-b // tile[1]) for tile, _ in tiles]
    else:
        tiles, count = [(t, w) for t, w in ATTENTION_TILES if b % t[0] == 0 and b % t[1] == 0], 3
        grids = [a * b // tile[0] for tile, _ in tiles]
    too_large = sum(3 * grid < DEVICES[base.arch].compute_units for grid in grids)
    start = max(0, min(too_large, len(tiles) - count))
    return [replace(base, tile=tile, warps=warps) for tile, warps in tiles[start : start + count]]


def variations(config: Config) -> list[list[Record]]:
    """For each setting, its other values."""
    *outer, depth = config.tile
    is_gemm, is_async = config.op != "attention", config.arch == "gfx950"
    depths = [other for other in (depth // 2, depth * 2) if 32 <= other // packing(config) <= 512]
    settings: list[list[Record]] = [
        [{"mfma": 48 - config.mfma}],
        [{"async_copy": on} for on in (False, True)] if is_async else [{"kpack": 3 - config.kpack}],
        [{"tile": (*outer, other)} for other in depths],
        [{"stages": stages} for stages in ((2, 3) if is_gemm else (1, 2, 4))],
        [{"warps": 8 if config.warps == 4 else 4}],
        [{"waves_per_eu": waves} for waves in ((2,) if is_gemm else (2, 3))],
    ]
    if is_gemm:
        settings.append([{"group": 12 - config.group}])
    if config.warps == 8 and config.arch != "gfx90a":
        settings.append([{"pingpong": False}])
    return settings


def cannot_fit(config: Config) -> bool:
    """Spares the compile of what needs more LDS than there is even with the fewest buffers."""
    if config.op == "attention":
        return False
    m, n, k = config.tile
    return 2 * (m + n) * k // packing(config) * (config.stages - 1) > DEVICES[config.arch].lds_bytes


@dataclass(frozen=True)
class Sweeper:
    simulator: Path
    cache: Path
    simulator_flags: Sequence[str] = ()

    def attempt(self, config: Config) -> Trial | None:
        """None if Triton or the chip refuses the settings."""
        if cannot_fit(config):
            return None
        kernels = digest_file(ROOT / "benchmarks/peers/triton_kernels.py")
        source = [TRITON_VERSION, kernels, asdict(config)]
        if isinstance(config, NarrowConfig):
            source.append(digest_file(ROOT / "benchmarks/peers/triton_narrow_kernels.py"))
        built = remember(self.cache / "triton", source, lambda: compile_warm(config))
        if "error" in built or built["dynamic_lds"] > DEVICES[config.arch].lds_bytes:
            return None
        peer = Peer(**built | {"code": base64.b64decode(built["code"])})
        flags = self.simulator_flags
        launch = [digest_model(self.simulator), built["code"], [*peer.launch_flags(), *flags]]
        report = remember(
            self.cache / "estimates", launch, lambda: estimate(peer, self.simulator, flags)
        )
        return Trial(config, peer, report)

    def sweep(self, workload: Workload, arch: str, rounds: int) -> list[Trial]:
        """All that ran, the fastest first."""
        trials: dict[Config, Trial | None] = {}

        def ranked_with(configs: list[Config]) -> list[Trial]:
            trials.update({c: self.attempt(c) for c in configs if c not in trials})
            return sorted(filter(None, trials.values()), key=lambda trial: trial.microseconds)

        base = base_config(workload, arch)
        ranked = ranked_with(first_tiles(base) if base else [])
        for _ in range(rounds if ranked else 0):
            for setting in variations(ranked[0].config):
                ranked = ranked_with([replace(ranked[0].config, **change) for change in setting])
        return ranked
