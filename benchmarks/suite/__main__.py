"""Runs workloads for us and for Triton at its best, under the same cycle model.

WORKLOADS holds sets, single workloads or files of them, separated by commas; --list shows them.
A language model's set runs on its own chip, and rates each kernel by that chip's roofline.

  WORKLOADS=base-b32-qkv,long-4096 rocmlir-bench --arch=gfx942 --plot=speed.svg
  WORKLOADS=kimi_k2_5_mi300x,gpt_oss_120b_mi355x/decode-* rocmlir-bench
  WORKLOADS=assembly rocmlir-bench      # against AMD's hand-written kernels, which it downloads
  WORKLOADS=random:7 rocmlir-bench      # 40 problems drawn from the seed 7; or random:7:COUNT
  rocmlir-bench --gate
"""

import argparse
import json
import os
import re
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NoReturn

from benchmarks.suite import gate, report, workloads
from benchmarks.suite.measure import Settings, measure, run_tool
from benchmarks.suite.roofline import CHIPS
from benchmarks.suite.store import Record, write_whole
from benchmarks.suite.workloads import ROOT, BadInput, Workload

# Each shows the sets that it names in comments, such as <!-- default -->.
PAGES = [ROOT / "docs/generated/triton.md", ROOT / "docs/generated/rooflines.md"]


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise BadInput(message)


def parse_flags() -> argparse.Namespace:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "rocmlir/bench"
    parser = Parser("rocmlir-bench", None, __doc__, formatter_class=argparse.RawTextHelpFormatter)
    add, add_mode = parser.add_argument, parser.add_mutually_exclusive_group().add_argument
    add_mode("--version", action="store_true")
    add_mode("--list", action="store_true", help="show the sets and their workloads")
    add_mode("--json", action="store_true", help="print JSON instead of tables")
    add_mode("--gate", action="store_true", help="check the set 'bert' against the baseline")
    add_mode("--write-baseline", action="store_true", help="make today's cycles the baseline")
    add_mode("--write-docs", action="store_true", help="rewrite the tables in docs/")
    add("--arch", default=",".join(CHIPS), help="chips, separated by commas (all)")
    add("--plot", type=Path, metavar="F.svg", help="also draw the results")
    add("--no-triton", action="store_true", help="run only our kernels")
    add("--rounds", type=int, default=1, help="passes over Triton's settings (%(default)s)")
    add("--perf-config", metavar="CONFIG", help="instead of our default")
    add("--database", type=Path, metavar="F.tsv", help="use this tuning database's winners")
    add("--baseline", type=Path, default=gate.BASELINE, metavar="F.tsv", help="for the gate")
    add("--jobs", type=int, default=len(os.sched_getaffinity(0)), help="processes (all cores)")
    add("--cache", type=Path, default=cache, metavar="DIR", help="of peers (%(default)s)")
    add("--tools", type=Path, default=ROOT / "build/bin", metavar="DIR", help="another build")
    flags = parser.parse_args()
    flags.arch = list(dict.fromkeys(flags.arch.split(",")))
    if unknown := set(flags.arch) - set(CHIPS):
        raise BadInput(f"unknown chip '{min(unknown)}'; the model knows {', '.join(CHIPS)}")
    if flags.jobs < 1 or flags.rounds < 0:
        raise BadInput("--jobs must be at least 1, and --rounds at least 0")
    if flags.plot and not flags.plot.parent.is_dir():
        raise BadInput(f"cannot write {flags.plot}: there is no such folder")
    return flags


def run(
    flags: argparse.Namespace,
    chosen: list[Workload],
    with_triton: bool,
    failures: list[BadInput] | None = None,
) -> list[Record]:
    """A kernel that cannot be built ends the run, unless there is a list of `failures` for it."""
    rounds = flags.rounds if with_triton else None
    settings = Settings(
        flags.tools.resolve(), flags.cache, rounds, flags.perf_config, flags.database
    )
    cases = [(w, arch) for arch in flags.arch for w in chosen if arch in (w.chips or CHIPS)]
    if not cases:
        chips = ", ".join(chosen[0].chips)
        raise BadInput(f"{chosen[0].name} is for {chips}, which --arch leaves out")
    results = []
    with ProcessPoolExecutor(min(flags.jobs, len(cases))) as pool:
        try:
            for done, job in enumerate([pool.submit(measure, settings, c) for c in cases], 1):
                if failures is not None and isinstance(error := job.exception(), BadInput):
                    failures.append(error)
                else:
                    results.append(job.result())
                if sys.stderr.isatty():
                    left = f"{done} of {len(cases)}" if done < len(cases) else ""
                    print(f"\r\033[K{left}", end="", file=sys.stderr, flush=True)
        finally:
            pool.shutdown(cancel_futures=True)
    return results


def write_docs(flags: argparse.Namespace) -> None:
    def tighten(row: re.Match[str]) -> str:
        """One word a cell, with the columns still aligned."""
        cells = row[0][2:-2].split(" | ")
        return "|" + "|".join(cell.replace(" / ", "/").ljust(len(cell)) for cell in cells) + "|"

    marked = r"(?m)^<!-- (?!end )(\S+) -->$"
    page_of = {name: page for page in PAGES for name in re.findall(marked, page.read_text())}
    names = [name.strip() for name in (os.environ.get("WORKLOADS") or ",".join(page_of)).split(",")]
    if unknown := [name for name in names if name not in page_of]:
        raise BadInput(f"the pages show only {', '.join(page_of)}, not '{unknown[0]}'")
    for name in names:
        page, results = page_of[name], run(flags, workloads.select(name), with_triton=True)
        if results[0]["assembly"]:
            figures = report.tables(results)
        elif results[0]["set"]:
            figures = "\n\n".join(report.roofline_tables(results)) + "\n"
        else:
            figures = f"![Speedup over Triton](speedup-{name}.svg)\n\n{report.tables(results)}"
            write_whole(page.with_name(f"speedup-{name}.svg"), report.plot(results))
        figures = re.sub(r"(?m)^\|.*", tighten, figures)
        section = rf"(?s)(?<=<!-- {re.escape(name)} -->\n).*?(?=<!-- end -->)"
        write_whole(page, re.sub(section, figures.replace("\\", "\\\\"), page.read_text(), count=1))


def list_sets() -> None:
    for name, members in workloads.known_sets().items():
        print(name)
        width = max(24, *(len(member.name) + 2 for member in members))
        for member in members:
            shape = ",".join(map(str, member.shape))
            chips = [f"({', '.join(member.chips)})"] if member.chips else []
            print(f"  {member.name:{width}}{member.op:11}{shape}", *sorted(member.flags), *chips)


def benchmark(flags: argparse.Namespace) -> bool:
    is_gate = flags.gate or flags.write_baseline
    chosen = workloads.select(os.environ.get("WORKLOADS") or ("bert" if is_gate else "default"))
    baseline = gate.read_baseline(flags.baseline) if flags.gate else {}
    # A table may lack a row, but what a program will read is whole or absent.
    failures: list[BadInput] = []
    is_table = not (is_gate or flags.json or flags.plot)
    with_triton = not is_gate and not flags.no_triton
    results = run(flags, chosen, with_triton, failures if is_table else None)
    if flags.plot:
        write_whole(flags.plot, report.plot(results))
    if flags.gate:
        return gate.check(baseline, results)
    if flags.write_baseline:
        gate.write_baseline(flags.baseline, results)
    elif flags.json:
        head = {"version": 1, "timing": "estimated", "summary": report.summarise(results)}
        head["scope"] = "single kernels, not a served model's throughput"
        print(json.dumps(head | {"results": results}, indent=1))
    elif results:
        print(report.tables(results), end="", flush=True)
    for failure in failures:
        print(f"error: {failure}", file=sys.stderr)
    return not failures


def main() -> int:
    try:
        flags = parse_flags()
        if flags.version:
            print(run_tool([flags.tools / "rocmlir-driver", "--version"]).decode(), end="")
        elif flags.list:
            list_sets()
        elif flags.write_docs:
            write_docs(flags)
        elif not benchmark(flags):
            return 1
    except (BadInput, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
