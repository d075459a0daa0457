"""Times perf_configs for the planner's fit, and writes them to samples.tsv.

Each problem gets the candidates that the planner now ranks first, and some others at random.
Samples that are in the table stay, so a run after a fit adds only the planner's new favourites.
"""

import argparse
import os
import random
import re
import sys
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.planner.problems import ROLES, SEED, Problem, list_problems
from benchmarks.suite.measure import run_tool
from benchmarks.suite.roofline import CHIPS
from benchmarks.suite.store import write_whole
from benchmarks.suite.workloads import BadInput

HEADER = """\
# A problem: its role, how it was timed, and rocmlir-gen's flags. Then its samples: a perf_config,
# nanoseconds, registers and spilled registers. `python -m benchmarks.planner.sample` writes this.
"""


@dataclass
class Samples:
    timing: str = ""
    rows: dict[str, str] = field(default_factory=dict)
    """By perf_config."""


def read_table(path: Path) -> dict[Problem, Samples]:
    table: dict[Problem, Samples] = {}
    for line in path.read_text().removeprefix(HEADER).splitlines():
        first, rest = line.split("\t", 1)
        if first in ROLES:
            timing, flags = rest.split("\t")
            samples = table[Problem(flags, first)] = Samples(timing)
        else:
            samples.rows[first] = rest
    return table


def write_table(path: Path, table: dict[Problem, Samples]) -> None:
    lines = []
    for problem, samples in sorted(table.items(), key=lambda entry: entry[0].flags):
        lines.append(f"{problem.role}\t{samples.timing}\t{problem.flags}\n")
        lines += [f"{config}\t{rest}\n" for config, rest in sorted(samples.rows.items())]
    write_whole(path, HEADER + "".join(lines))


def sample(problem: Problem, known: Samples, flags: argparse.Namespace) -> Samples:
    generate = [flags.tools / "rocmlir-gen", *problem.flags.split()]
    space = run_tool([*generate, "--emit-tuning-space=full"]).decode().split()
    chosen, others = space[: flags.best], space[flags.best :]
    missing = flags.best + flags.random - len(known.rows.keys() | set(chosen))
    chosen += random.Random(SEED).sample(others, max(0, min(missing, len(others))))
    fresh = [f"--benchmark-config={config}" for config in chosen if config not in known.rows]
    if not fresh:
        return known
    # The tuner fails if no candidate applies, and only the default is sure to.
    fresh = list(dict.fromkeys([*fresh, f"--benchmark-config={space[0]}"]))
    tuner = [flags.tools / "rocmlir-tuning-driver", "--device=sim", "--num-compile-threads=1"]
    report = run_tool([*tuner, "--show-stats", *fresh], run_tool(generate)).decode()
    found = re.findall(r"(?m)^(\S+)\t(\d+)\t.*registers=(\d+) spills=(\d+)", report)
    return Samples("estimated", known.rows | {config: "\t".join(rest) for config, *rest in found})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("tools", type=Path, help="the folder of the built tools")
    add("--table", type=Path, default=Path(__file__).with_name("samples.tsv"))
    add("--arch", default=",".join(CHIPS), help="chips, with commas")
    add("--match", default="", help="only the problems whose flags match this regular expression")
    add("--renew", action="store_true", help="time all again, as after a change to the kernels")
    add("--best", type=int, default=24, help="candidates from the top of the ranking")
    add("--random", type=int, default=16, help="candidates from the rest of the full space")
    add("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    flags = parser.parse_args()

    table = read_table(flags.table) if flags.table.exists() else {}
    problems = [problem for chip in flags.arch.split(",") for problem in list_problems(chip)]
    problems = [problem for problem in problems if re.search(flags.match, problem.flags)]
    known = {} if flags.renew else table
    with ThreadPoolExecutor(flags.jobs) as pool:
        jobs = {pool.submit(sample, p, known.get(p, Samples()), flags): p for p in problems}
        try:
            for done, job in enumerate(as_completed(jobs), 1):
                table[jobs[job]] = job.result()
                write_table(flags.table, table)
                print(f"{done} of {len(jobs)}: {jobs[job].flags[:120]}", flush=True)
        finally:
            pool.shutdown(cancel_futures=True)


if __name__ == "__main__":
    try:
        main()
    except BadInput as error:
        sys.exit(f"error: {error}")
