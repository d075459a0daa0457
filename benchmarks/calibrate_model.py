"""Compare the cycle model with published hardware results, on kernels that Triton rebuilds.

Prints the table of docs/generated/calibration.md. With --check, fails if that page shows another
one, or if a kernel that does not spill is further from its published time than the manual promises.

  python -m benchmarks.calibrate_model [--simulator build/bin/rocmlir-sim] [--check]

With --report, it compares today's model with what `rocmlir-inspect --self-test --json` measured.
"""

import argparse
import json
import subprocess
from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks.peers.triton_peer import Config, compile_peer, estimate

ROOT = Path(__file__).resolve().parent.parent
PAGE = "docs/generated/calibration.md"
LARGEST_ERROR = 0.15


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


def compare_report(path: Path, tools: Path) -> str:
    """Builds each kernel of the report again, with the perf_config that it had."""
    try:
        report = json.loads(path.read_bytes())
        device, cases = report["device"], report["cases"]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise SystemExit(f"error: {path} is no report of a self-test: {error!r}") from None
    measured = [case for case in cases if case["flags"] and case["measured_us"]]
    if not measured or not device["chip"].startswith("gfx"):
        raise SystemExit(f"error: {path} holds no time that was measured on an AMD GPU")
    lines = [f"| On {device['name']} | Measured, us | Model | Error |", "|---|---|---|---|"]
    for case in measured:
        flags = case["flags"].split()
        # A stranger wrote the report, and these would read or write files.
        if any(word.lstrip("-").split("=")[0] == "o" or word[0] in "@/." for word in flags):
            raise SystemExit(f"error: {path}: the flags of '{case['name']}' name a file")
        kernel = subprocess.check_output([tools / "rocmlir-gen", *flags], stdin=subprocess.DEVNULL)
        command: list[str | Path] = [tools / "rocmlir-run", "--estimate", "--report=-"]
        run = subprocess.run(command, input=kernel, capture_output=True, check=True)
        modelled, time = json.loads(run.stdout)["microseconds"], case["measured_us"]
        lines.append(
            f"| {case['name']} | {time:.4g} | {modelled:.4g} | {modelled / time - 1:+.1%} |"
        )
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--simulator", type=Path, default=ROOT / "build/bin/rocmlir-sim")
    parser.add_argument("--check", action="store_true")
    parser.add_argument("--report", type=Path)
    options = parser.parse_args()
    if options.report:
        print(compare_report(options.report, options.simulator.parent))
        return
    results = [result for row in ROWS for result in describe(row, options.simulator)]
    lines = [
        "| Source | Device | M x N x K | Tile, kpack | Published | Model | Error | Use |",
        "|---|---|---|---|---|---|---|---|",
        *(line for line, _ in results),
    ]
    table = "\n".join(lines)
    print(table)
    line, error = max(results, key=lambda result: result[1])
    if options.check and error > LARGEST_ERROR:
        raise SystemExit(f"error: the model is over {LARGEST_ERROR:.0%} off for {line}")
    if options.check and table not in (ROOT / PAGE).read_text():
        raise SystemExit(f"error: {PAGE} shows another table; put this one there")


if __name__ == "__main__":
    main()
