"""Measure what one rocmlir-driver process takes to compile each kernel of the demo.

Prints the least CPU time and the peak memory of several runs, start-up and linking included.
Example: python -m benchmarks.compile_cost build/bin
"""

import argparse
import os
import subprocess
import tempfile
from pathlib import Path

from benchmarks.process_cost import measure
from benchmarks.suite.roofline import CHIPS

KERNELS = {
    "QKV projection": "-operation gemm -t f16 -m 384 -n 2304 -k 768",
    "attention": "-operation attention -t f16 -g 12 -seq_len 384 -head_dim 64 -transK"
    " -attn-scale 0.125",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tools", type=Path, help="the folder that holds rocmlir-driver")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "kernel.mlir")
        command = [
            str(options.tools / "rocmlir-driver"),
            str(source),
            "--emit=hsaco",
            "-o",
            os.devnull,
        ]
        for name, flags in KERNELS.items():
            for chip in CHIPS:
                generate = [options.tools / "rocmlir-gen", *flags.split(), "-arch", chip]
                source.write_bytes(subprocess.check_output(generate))
                costs = [measure(command) for _ in range(options.runs)]
                if failures := [cost.messages for cost in costs if cost.status]:
                    raise SystemExit(f"{name} failed: {failures[0]}")
                seconds = min(cost.seconds for cost in costs)
                megabytes = max(cost.megabytes for cost in costs)
                print(f"{name:16}{chip:8}{seconds:6.2f} s{megabytes:6.0f} MB")


if __name__ == "__main__":
    main()
