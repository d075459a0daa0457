"""Compare the cycle model with times that were published for hardware.

Prints the tables of docs/generated/calibration.md: AMD's hand-written kernels, from the amd-aiter
wheel, and GEMMs that Triton rebuilds. The first run downloads the wheel.
"""

import argparse
import statistics
from collections.abc import Sequence
from pathlib import Path

from benchmarks.calibration import assembly_rows, fit, self_test
from benchmarks.calibration.assembly_rows import SHORT_MICROSECONDS, Row

ROOT = Path(__file__).resolve().parent.parent
PAGE = "docs/generated/calibration.md"
LARGEST_ERROR = 0.15
# The share of held-out rows that must be within that error, by whether they are short.
LEAST_SHARES = {False: 0.9, True: 0.8}
CHECKED_ROWS = 80


def compare_assembly(rows: Sequence[Row], simulator: Path) -> tuple[list[str], list[str]]:
    """The lines of a table, and those of them that miss their share."""
    groups: dict[tuple[str, bool, bool], list[float]] = {}
    for row in rows:
        key = row.kernels, row.is_short, row.held_out
        groups.setdefault(key, []).append(row.ratio(simulator, {}))
    lines = [
        f"| Kernels | Time | Use | Rows | Within {LARGEST_ERROR:.0%} | Median | Least | Most |",
        "|---|---|---|---|---|---|---|---|",
    ]
    missed = []
    for (kernels, is_short, held_out), ratios in sorted(groups.items()):
        share = statistics.fmean(abs(ratio - 1) <= LARGEST_ERROR for ratio in ratios)
        cells = [kernels, f"{'under' if is_short else 'from'} {SHORT_MICROSECONDS} us"]
        cells += ["held out" if held_out else "fitted", str(len(ratios)), f"{share:.0%}"]
        cells += [f"{x:.2f}" for x in (statistics.median(ratios), min(ratios), max(ratios))]
        lines.append("| " + " | ".join(cells) + " |")
        if held_out and share < LEAST_SHARES[is_short]:
            missed.append(lines[-1])
    return lines, missed


def compare_sample(rows: Sequence[Row], simulator: Path) -> tuple[list[str], list[str]]:
    kinds = [[r for r in rows if r.held_out and r.is_short == short] for short in LEAST_SHARES]
    sample = [row for kind in kinds for row in assembly_rows.spread(kind, CHECKED_ROWS)]
    return compare_assembly(sample, simulator)


def compare_triton(simulator: Path) -> tuple[list[str], list[str]]:
    """The lines of a table, and those of them that are too far off."""
    # Importing Triton takes longer than --report.
    from benchmarks.calibration.triton_rows import HEAD, ROWS, describe

    results = [result for row in ROWS for result in describe(row, simulator)]
    missed = [line for line, error in results if error > LARGEST_ERROR]
    return [*HEAD, *(line for line, _ in results)], missed


def check(lines: list[str], missed: list[str]) -> None:
    table = "\n".join(lines)
    print(table)
    if missed:
        raise ValueError(f"the model is too far off for {missed[0]}")
    if table not in (ROOT / PAGE).read_text():
        raise ValueError(f"{PAGE} shows another table; put today's tables there")


def calibrate(options: argparse.Namespace) -> None:
    simulator: Path = options.simulator
    if options.report:
        print(self_test.compare_report(options.report, simulator.parent))
        return
    if options.check == "triton":
        check(*compare_triton(simulator))
        return
    rows = assembly_rows.read_wheel()
    if options.check:
        check(*compare_sample(rows, simulator))
        return
    rows += assembly_rows.read_checkout(options.aiter) if options.aiter else []
    if options.fit:
        for line in fit.fit(rows, simulator):
            print(line, flush=True)
        return
    tables = [compare_assembly(rows, simulator)]
    tables.append(compare_sample(assembly_rows.read_wheel(), simulator))
    tables.append(compare_triton(simulator))
    print("\n\n".join("\n".join(lines) for lines, _ in tables))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add, add_mode = parser.add_argument, parser.add_mutually_exclusive_group().add_argument
    add("--simulator", type=Path, default=ROOT / "build/bin/rocmlir-sim")
    add("--aiter", type=Path, metavar="DIR", help="a checkout of ROCm/aiter, for more rows")
    add_mode("--check", choices=["assembly", "triton"], help="the error, and the page's table")
    add_mode("--fit", action="store_true", help="print the constants that suit the fitted rows")
    add_mode("--report", type=Path, help="compare with `rocmlir-inspect --self-test --json`")
    try:
        calibrate(parser.parse_args())
    except (OSError, ValueError) as error:
        raise SystemExit(f"error: {error}") from None


if __name__ == "__main__":
    main()
