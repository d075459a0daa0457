"""Compiles BERT-base's QKV projection and attention for three chips, runs the code objects, and
judges the results with NumPy.

Example: demo.py build/bin
"""

import argparse
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from kernels import CHIPS, Array, ToolError, Tools

# Rounding to f16 moves a value by up to 2^-11 of itself. Attention also rounds its weights, which
# moves a result by a few such steps of the typical one.
RELATIVE_TOLERANCE = 2.0**-10
TYPICAL_TOLERANCE = 2.0**-8
COLUMNS = ("kernel", "chip", "result", "error", "findings", "spills", "LDS conflicts", "time")
ROW = "{:<15}{:<8}{:<7}{:>11}{:>10}{:>8}{:>15}{:>14}"


@dataclass
class Job:
    name: str
    flags: str
    inputs: list[Array]
    expected: Array


def make_jobs() -> list[Job]:
    generator = np.random.default_rng(1)

    def draw(*shape: int) -> Array:
        return generator.standard_normal(shape).astype(np.float16)

    x, w = draw(384, 768), draw(768, 2304)
    q, k, v = (draw(12, 384, 64) for _ in range(3))
    scores = q.astype(float) @ k.astype(float).transpose(0, 2, 1) / 8
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    return [
        Job(
            "QKV projection",
            "-operation gemm -t f16 -m 384 -n 2304 -k 768",
            [x, w],
            x.astype(float) @ w.astype(float),
        ),
        Job(
            "attention",
            "-operation attention -t f16 -g 12 -seq_len 384 -head_dim 64 -transK -attn-scale 0.125",
            [q, k, v],
            weights / weights.sum(-1, keepdims=True) @ v.astype(float),
        ),
    ]


def count_spills(tools: Tools, module: str) -> int:
    """The registers that the kernel's metadata reports as spilled."""
    assembly = tools.call("rocmlir-driver", ["--emit=asm"], module)
    counts = [line.split(":")[1] for line in assembly.splitlines() if "gpr_spill_count:" in line]
    if not counts:
        raise ValueError("the assembly states no spill counts")
    return sum(map(int, counts))


def run_job(tools: Tools, job: Job, chip: str, devices: set[str]) -> bool:
    module = tools.generate(f"{job.flags} -arch {chip}")
    run = tools.run(module, dict(enumerate(job.inputs)), [len(job.inputs)], ["--time"])
    device, time = run.log.splitlines()
    devices.add(device.removeprefix("running on ").removesuffix(f" ({chip})"))

    error = np.abs(run.outputs[0].reshape(job.expected.shape) - job.expected)
    typical = np.sqrt(np.mean(job.expected**2))
    allowed = RELATIVE_TOLERANCE * np.abs(job.expected) + TYPICAL_TOLERANCE * typical
    right = bool(np.all(error <= allowed)) and not run.report["findings"]
    print(
        ROW.format(
            job.name,
            chip,
            "right" if right else "WRONG",
            f"{error.max() / np.abs(job.expected).max():.1e}",
            len(run.report["findings"]),
            count_spills(tools, module),
            run.report.get("lds_conflict_cycles", "-"),
            f"{float(time.split()[0]):.1f} us {'run' if 'measured' in time else 'est.'}",
        ),
        flush=True,
    )
    return right


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("bin_dir", type=Path, help="the folder that holds rocmlir-run")
    tools = Tools(parser.parse_args().bin_dir)
    print(ROW.format(*COLUMNS))
    devices: set[str] = set()
    try:
        results = [run_job(tools, job, chip, devices) for job in make_jobs() for chip in CHIPS]
    except (ToolError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    print(f"\n{sum(results)} of {len(results)} match NumPy, on {' and '.join(sorted(devices))}.")
    print("Error is the largest difference over the largest value. LDS conflicts are in cycles.")
    print("A time marked est. is the cycle model's estimate; one marked run was measured.")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
