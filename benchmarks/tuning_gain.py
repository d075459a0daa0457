"""How much slower the default perf_config is than the tuner's winner, by the cycle model."""

import argparse
import json
import sys
import tempfile
from pathlib import Path
from statistics import geometric_mean

from benchmarks.suite import workloads
from benchmarks.suite.measure import run_tool
from benchmarks.suite.roofline import CHIPS
from benchmarks.suite.workloads import BadInput, Workload


def default_config(tools: Path, source: bytes) -> str:
    """A space begins with the first choice, which the driver gives up if it spills."""
    with tempfile.TemporaryDirectory() as folder:
        info = Path(folder, "launch.json")
        emit = ["--emit=hsaco", f"-o={folder}/code.hsaco", f"--launch-info={info}"]
        run_tool([tools / "rocmlir-driver", *emit], source)
        return str(json.loads(info.read_text())["perf_config"])


def best_time(tools: Path, source: bytes, candidates: str) -> tuple[float, str]:
    output = run_tool([tools / "rocmlir-tuning-driver", "--device=sim", candidates], source)
    rows = [line.split("\t") for line in output.decode().splitlines()]
    return min((float(time), config) for config, time in rows if time != "N/A")


def compare(tools: Path, workload: Workload, arch: str, space: str) -> float:
    source = run_tool([tools / "rocmlir-gen", "-arch", arch, *workload.generator_flags()])
    default = best_time(tools, source, f"--benchmark-config={default_config(tools, source)}")
    tuned = min(default, best_time(tools, source, f"--tuning-space={space}"))
    ratio = default[0] / tuned[0]
    print(f"{arch}\t{workload.name}\t{ratio:.3f}\t{default[1]}\t{tuned[1]}", flush=True)
    return ratio


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tools", type=Path, help="the folder of the built tools")
    parser.add_argument("--workloads", default="default", help="as rocmlir-bench's WORKLOADS")
    parser.add_argument("--arch", default=",".join(CHIPS), help="chips, with commas")
    parser.add_argument("--tuning-space", default="quick")
    flags = parser.parse_args()
    chosen = workloads.select(flags.workloads)
    print("chip\tworkload\testimated default / tuned\tdefault\ttuned")
    for arch in flags.arch.split(","):
        ratios = [compare(flags.tools, workload, arch, flags.tuning_space) for workload in chosen]
        print(f"{arch}\tgeometric mean\t{geometric_mean(ratios):.3f}", flush=True)


if __name__ == "__main__":
    try:
        main()
    except BadInput as error:
        sys.exit(f"error: {error}")
