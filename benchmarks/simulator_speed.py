"""Measure how fast the simulator runs Triton's kernels with all checks on, and estimates them.

  python -m benchmarks.simulator_speed [--simulator build/bin/rocmlir-sim]

Times are of the whole process: start-up, decoding, the cycle model and the run on all cores.
"""

import argparse
import json
import os
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.peers.triton_peer import Config, compile_peer, estimate
from benchmarks.suite.roofline import CHIPS

ROOT = Path(__file__).resolve().parent.parent
# A problem to run, and a large shape of the same kind to estimate.
PROBLEMS = [
    (Config("gemm", "", (1536, 2304, 768), (128, 128, 64)), (8192, 8192, 8192)),
    (Config("attention", "", (48, 384, 64), (128, 64)), (64, 4096, 128)),
]


def children_seconds() -> float:
    times = os.times()
    return times.children_user + times.children_system


def run(config: Config, simulator: Path, folder: Path) -> tuple[float, float, float]:
    """Matrix GFLOP, CPU seconds and wall seconds."""
    peer = compile_peer(config)
    command: list[str | Path] = [simulator, "-", "--report=-", *peer.launch_flags()]
    for index, shape in enumerate(peer.buffers.values()):
        values = np.random.default_rng(index).normal(size=shape).astype(np.float16)
        np.save(folder / f"{index}.npy", values)
        command.append(f"--arg={index}={folder}/{index}.npy")
    cpu, wall = children_seconds(), os.times().elapsed
    report = subprocess.run(command, input=peer.code, capture_output=True, check=True).stdout
    gflop = json.loads(report)["matrix_flops"] / 1e9
    return gflop, children_seconds() - cpu, os.times().elapsed - wall


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--simulator", type=Path, default=ROOT / "build/bin/rocmlir-sim")
    simulator = parser.parse_args().simulator
    print("| Run | Chip | GFLOP/s a core | On all cores | Estimate | CPU seconds |")
    print("|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for problem, large in PROBLEMS:
            for chip in CHIPS:
                config = replace(problem, arch=chip)
                gflop, cpu, wall = run(config, simulator, Path(folder))
                peer = compile_peer(replace(config, shape=large, causal=config.op == "attention"))
                before = children_seconds()
                estimate(peer, simulator)
                print(
                    f"| {config.op} {'x'.join(map(str, config.shape))} | {chip} "
                    f"| {gflop / cpu:.1f} | {gflop / wall:.1f} "
                    f"| {'x'.join(map(str, large))} | {children_seconds() - before:.2f} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
