"""Times perf_configs for the planner's fit, and writes them to samples.tsv.

Each problem gets the candidates that the planner now ranks first, and some others at random.
Where it is split by default, or nearly, it also gets a few with other numbers of parts.
Samples that are in the table stay, so a run after a fit adds only the planner's new favourites.
"""

import argparse
import os
import random
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.planner.problems import ROLES, SEED, Problem, list_problems
from benchmarks.suite.measure import run_tool
from benchmarks.suite.roofline import CHIPS
from benchmarks.suite.store import write_whole
from benchmarks.suite.workloads import BadInput

MOST_PARTS = 128
HEADER = """\
# A problem: its role, how it was timed, and rocmlir-gen's flags. Then its samples: parts, a
# perf_config, nanoseconds, registers and spilled registers.
# `python -m benchmarks.planner.sample` writes this.
"""


@dataclass
class Samples:
    timing: str = ""
    rows: dict[tuple[int, str], str] = field(default_factory=dict)
    """By parts and perf_config."""


def read_table(path: Path) -> dict[Problem, Samples]:
    table: dict[Problem, Samples] = {}
    for line in path.read_text().removeprefix(HEADER).splitlines():
        first, rest = line.split("\t", 1)
        if first in ROLES:
            timing, flags = rest.split("\t")
            samples = table[Problem(flags, first)] = Samples(timing)
        else:
            config, figures = rest.split("\t", 1)
            samples.rows[int(first), config] = figures
    return table


def write_table(path: Path, table: dict[Problem, Samples]) -> None:
    lines = []
    for problem, samples in sorted(table.items(), key=lambda entry: entry[0].flags):
        lines.append(f"{problem.role}\t{samples.timing}\t{problem.flags}\n")
        lines += [
            f"{parts}\t{config}\t{rest}\n" for (parts, config), rest in sorted(samples.rows.items())
        ]
    write_whole(path, HEADER + "".join(lines))


def list_parts(problem: Problem, tools: Path) -> list[int]:
    """1 for the whole kernel, and those near the planner's own best split."""
    source = run_tool([tools / "rocmlir-gen", *problem.flags.split()])
    explain = [
        str(tools / "rocmlir-driver"),
        "--split",
        "--explain",
        "--kernel-pipeline=applicability",
    ]
    remarks = subprocess.run(explain, input=source, capture_output=True, check=True).stderr
    best = re.search(rb"split: .*?(\d+) parts", remarks)
    counts = {int(best[1]) * halves // 2 for halves in (1, 2, 4)} if best else set()
    return [1, *sorted(count for count in counts if 1 < count <= MOST_PARTS)]


def sample_parts(
    problem: Problem, parts: int, known: set[str], flags: argparse.Namespace, share: int
) -> Samples:
    """Takes one `share`th of the usual number of candidates."""
    generate = [flags.tools / "rocmlir-gen", *problem.flags.split(), f"-parts={parts}"]
    space = run_tool([*generate, "--emit-tuning-space=full"]).decode().split()
    best = max(flags.best // share, 1)
    chosen, others = space[:best], space[best:]
    missing = best + flags.random // share - len(known | set(chosen))
    chosen += random.Random(SEED).sample(others, max(0, min(missing, len(others))))
    chosen = [config for config in chosen if config not in known]
    if not chosen:
        return Samples()
    if problem.is_measured:
        from benchmarks.planner import hopper

        measured = hopper.measure(flags.tools, run_tool(generate), chosen)
        return Samples(rows={(parts, c): "\t".join(map(str, row)) for c, row in measured.items()})
    fresh = [f"--benchmark-config={config}" for config in chosen]
    # The tuner fails if no candidate applies, and only the default is sure to.
    fresh = list(dict.fromkeys([*fresh, f"--benchmark-config={space[0]}"]))
    tuner = [flags.tools / "rocmlir-tuning-driver", "--device=sim", "--num-compile-threads=1"]
    report = run_tool([*tuner, "--show-stats", *fresh], run_tool(generate)).decode()
    found = re.findall(r"(?m)^(\S+)\t(\d+)\t.*?registers=(\d+) spills=(\d+)", report)
    return Samples(rows={(parts, config): "\t".join(rest) for config, *rest in found})


def sample(problem: Problem, known: Samples, flags: argparse.Namespace) -> Samples:
    rows, counts = dict(known.rows), list_parts(problem, flags.tools)
    for parts in counts:
        timed = {config for own, config in rows if own == parts}
        share = 1 if len(counts) == 1 else 2 if parts == 1 else 4
        rows |= sample_parts(problem, parts, timed, flags, share).rows
    return Samples("measured" if problem.is_measured else "estimated", rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("tools", type=Path, help="the folder of the built tools")
    add("--table", type=Path, default=Path(__file__).with_name("samples.tsv"))
    add("--arch", default=",".join(CHIPS), help="chips, with commas; sm_90 needs the GPU and torch")
    add("--match", default="", help="only the problems whose flags match this regular expression")
    add("--renew", action="store_true", help="time all again, as after a change to the kernels")
    add("--best", type=int, default=12, help="candidates from the top of the ranking")
    add("--random", type=int, default=8, help="candidates from the rest of the full space")
    add("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    flags = parser.parse_args()

    table = read_table(flags.table) if flags.table.exists() else {}
    problems = [problem for chip in flags.arch.split(",") for problem in list_problems(chip)]
    problems = [problem for problem in problems if re.search(flags.match, problem.flags)]
    known = {} if flags.renew else table
    # If the run is cut short, no problem is left without samples.
    problems.sort(key=lambda problem: problem in known)
    failures = []
    with ThreadPoolExecutor(flags.jobs) as pool:
        jobs = {pool.submit(sample, p, known.get(p, Samples()), flags): p for p in problems}
        try:
            for done, job in enumerate(as_completed(jobs), 1):
                # A GPU's time is too dear to stop for one problem.
                if error := job.exception():
                    failures.append(f"{jobs[job].flags}: {error}")
                    continue
                table[jobs[job]] = job.result()
                write_table(flags.table, table)
                print(f"{done} of {len(jobs)}: {jobs[job].flags[:120]}", flush=True)
        finally:
            pool.shutdown(cancel_futures=True)
    if failures:
        raise BadInput("\n".join(failures))


if __name__ == "__main__":
    try:
        main()
    except BadInput as error:
        sys.exit(f"error: {error}")
