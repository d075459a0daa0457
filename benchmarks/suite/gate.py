"""Fails a kernel that spills, or whose modelled cycles are more than 2% over the baseline's."""

import re
from pathlib import Path

from benchmarks.suite.store import Record, write_whole
from benchmarks.suite.workloads import ROOT, VERSIONS, BadInput, read_rows

BASELINE = ROOT / "benchmarks/bert-baseline.tsv"
TOLERANCE = 0.02
# A spreadsheet takes a name that starts so for a formula or a quote, unless an apostrophe leads.
NOT_PLAIN = re.compile(r"""'*[-=+@"]""")
Baseline = dict[tuple[str, str], tuple[int, str]]


def read_baseline(path: Path) -> Baseline:
    baseline = {}
    for place, cells in read_rows(path, "baseline", "workload chip"):
        if len(cells) != 4 or not cells[2].isdecimal() or not int(cells[2]):
            raise BadInput(f"{place}: a row needs a workload, a chip, its cycles and a perf_config")
        name = cells[0].removeprefix("'") if NOT_PLAIN.match(cells[0]) else cells[0]
        baseline[name, cells[1]] = int(cells[2]), cells[3]
    return baseline


def write_baseline(path: Path, results: list[Record]) -> None:
    """Rows that were not measured again stay as they are."""
    baseline = read_baseline(path) if path.exists() else {}
    for row in results:
        baseline[row["workload"], row["arch"]] = row["ours"]["cycles"], row["ours"]["config"]
    lines = [f"# rocmlir baseline {VERSIONS['baseline']}", "workload\tchip\tcycles\tperf_config"]
    for (name, chip), (cycles, config) in sorted(baseline.items()):
        guard = "'" if NOT_PLAIN.match(name) else ""
        lines.append(f"{guard}{name}\t{chip}\t{cycles}\t{config}")
    write_whole(path, "\n".join(lines) + "\n")


def judge(baseline: Baseline, row: Record) -> tuple[bool, str]:
    """Whether the kernel passes, and why."""
    ours, key = row["ours"], (row["workload"], row["arch"])
    if ours["spills"]:
        return False, f"spills {ours['spills']} registers with {ours['config']}"
    if key not in baseline:
        return False, "is not in the baseline; add it with --write-baseline"
    cycles, config = baseline[key]
    change = ours["cycles"] / cycles - 1
    verdict = f"takes {ours['cycles']} cycles, {change:+.1%} against {cycles}"
    if ours["config"] != config:
        verdict += f", with {ours['config']} instead of {config}"
    if change < -TOLERANCE:
        verdict += "; keep the gain with --write-baseline"
    return change <= TOLERANCE, verdict


def check(baseline: Baseline, results: list[Record]) -> bool:
    failures = 0
    for row in results:
        passed, verdict = judge(baseline, row)
        failures += not passed
        print(f"{'ok' if passed else 'FAILED'}: {row['workload']} on {row['arch']} {verdict}")
    print(f"{len(results) - failures} of {len(results)} kernels pass the gate")
    return not failures
