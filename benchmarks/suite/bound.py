"""A time that a good kernel comes close to on any problem, and the table of ratios to it."""

from statistics import geometric_mean

from benchmarks.suite.problems import Problem
from benchmarks.suite.store import Record

FIXED_MICROSECONDS = 5
# TFLOP/s and TB/s that tuned 16-bit kernels sustain. They stay as they are when the model changes.
RATES = {"gfx90a": (155, 1.37), "gfx942": (600, 4.2), "gfx950": (1450, 5.33)}


def microseconds(problem: Problem, arch: str) -> float:
    teraflops, terabytes = RATES[arch]
    return (
        FIXED_MICROSECONDS + max(problem.flops / teraflops, problem.least_bytes / terabytes) / 1e6
    )


def ratio(row: Record) -> float:
    return float(row["ours"]["microseconds"] / row["bound_microseconds"])


def problem_rows(results: list[Record]) -> list[list[str]]:
    chips = list(dict.fromkeys(row["arch"] for row in results))
    cells = {(row["workload"], row["arch"]): row for row in results}
    rows = [["Problem", "Shape", "Flags", *(f"{chip} us, over bound" for chip in chips)]]
    for name, first in {row["workload"]: row for row in results}.items():
        own = [cells.get((name, chip)) for chip in chips]
        times = [
            f"{row['ours']['microseconds']:.1f}, {ratio(row):.2f}" if row else "-" for row in own
        ]
        rows.append(
            [
                name,
                ",".join(map(str, first["shape"])),
                " ".join([first["op"], *first["flags"]]),
                *times,
            ]
        )
    return rows


def summary_rows(results: list[Record]) -> list[list[str]]:
    rows = [["Time over bound", "Problems", "Geometric mean", "Worst", "Over 2", "Spilling"]]
    for name in [*dict.fromkeys(row[key] for key in ("arch", "op") for row in results), "all"]:
        own = [row for row in results if name in (row["arch"], row["op"], "all")]
        ratios = list(map(ratio, own))
        counts = [sum(value > 2 for value in ratios), sum(row["ours"]["spills"] > 0 for row in own)]
        figures = [f"{geometric_mean(ratios):.2f}", f"{max(ratios):.2f}"]
        rows.append([name, str(len(own)), *figures, *map(str, counts)])
    return rows
