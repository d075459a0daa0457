"""Published times of Triton's GEMMs, against the model's for the kernels that Triton rebuilds."""

from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks.peers.triton_peer import Config, compile_peer, estimate

HEAD = [
    "| Source | Device | M x N x K | Tile, kpack | Published | Model | Error | Use |",
    "|---|---|---|---|---|---|---|---|",
]


@dataclass(frozen=True)
class Row:
    source: str
    config: Config
    measured: float
    fitted: bool = False
    """Whether a constant of the model was chosen with this row in view."""
    in_loop_cycles: bool = False
    """Otherwise `measured` is in microseconds."""


def tuned(shape: tuple[int, ...], tile: tuple[int, ...], group: int, kpack: int) -> Config:
    """A row of the stream-K tuning file in ROCm/triton."""
    common = Config("gemm", "gfx942", shape, tile, trans_b=True, warps=8, chiplets=8)
    return replace(common, group=group, kpack=kpack)


def tlx(size: int, teraflops: float) -> Row:
    config = Config("gemm", "gfx950", (size,) * 3, (256, 256, 32), warps=8, group=16, chiplets=8)
    return Row("TLX", config, 2 * size**3 / teraflops / 1e6)


TUTORIAL = replace(tuned((4096, 4864, 8256), (256, 256, 64), 4, 1), mfma=32, chiplets=1)
ROWS = [
    Row("tutorial", TUTORIAL, 4207.5, in_loop_cycles=True),
    Row("tutorial", TUTORIAL, 2 * 4096 * 4864 * 8256 / 560.5e6, fitted=True),
    Row("tuned", tuned((128, 8192, 8192), (64, 64, 128), 1, 1), 87.2, fitted=True),
    Row("tuned", tuned((1024, 1024, 1024), (64, 64, 256), 8, 2), 12.03, fitted=True),
    Row("tuned", tuned((2048, 2048, 2048), (128, 128, 128), 8, 2), 52.67, fitted=True),
    Row("tuned", tuned((2048, 4096, 4096), (256, 128, 64), 8, 2), 159.2, fitted=True),
    Row("tuned", tuned((4096, 4096, 1024), (256, 256, 64), 4, 2), 79.03),
    Row("tuned", tuned((4096, 4096, 4096), (256, 256, 64), 4, 2), 271.6),
    Row("tuned", tuned((8192, 8192, 8192), (256, 256, 64), 8, 2), 2042),
    tlx(4096, 888),
    tlx(8192, 824),
]


def describe(row: Row, simulator: Path) -> list[tuple[str, float]]:
    """One line of the table, or two if this Triton spills with the published kpack.

    Each comes with its error, or with 0 if it spills and so is another kernel.
    """
    config, peer = row.config, compile_peer(row.config)
    report = estimate(peer, simulator)
    modelled = (
        report["hot_loop"]["cycles_per_trip"] if row.in_loop_cycles else report["microseconds"]
    )
    unit = "cycles a trip" if row.in_loop_cycles else "us"
    cells = [
        row.source + (f", {peer.spills} spills" if peer.spills else ""),
        report["device"],
        "x".join(map(str, config.shape)),
        "x".join(map(str, config.tile)) + f", {config.kpack}",
        f"{row.measured:.4g} {unit}",
        f"{modelled:.4g}",
        f"{modelled / row.measured - 1:+.1%}",
        "fitted" if row.fitted else "held out",
    ]
    error = 0 if peer.spills else abs(modelled / row.measured - 1)
    lines = [("| " + " | ".join(cells) + " |", error)]
    if peer.spills and config.kpack > 1:
        lines += describe(replace(row, config=replace(config, kpack=1)), simulator)
    return lines
