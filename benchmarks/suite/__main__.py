"""Runs workloads for us and for Triton at its best, under the same cycle model.

WORKLOADS holds sets, single workloads or files of them, separated by commas; --list shows them.

  WORKLOADS=base-b32-qkv,long-4096 rocmlir-bench --arch=gfx942 --plot=speed.svg
  rocmlir-bench --gate
"""

import argparse
import json
import os
import re
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import NoReturn

from benchmarks.suite import gate, report, workloads
from benchmarks.suite.measure import Settings, measure, run_tool
from benchmarks.suite.store import Record, write_whole
from benchmarks.suite.workloads import ROOT, BadInput, Workload

CHIPS = ["gfx90a", "gfx942", "gfx950"]
PAGE, PAGE_SETS = ROOT / "docs/performance.md", ["default", "other-shapes"]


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
    add_mode("--write-docs", action="store_true", help="rewrite docs/performance.md's figures")
    add("--arch", default=",".join(CHIPS), help="chips, separated by commas (all)")
    add("--plot", type=Path, metavar="F.svg", help="also draw the results")
    add("--no-triton", action="store_true", help="run only our kernels")
    add("--rounds", type=int, default=1, help="passes over Triton's settings (%(default)s)")
    add("--perf-config", metavar="CONFIG", help="instead of our default")
    add("--database", type=Path, metavar="F.tsv", help="use this tuning database's winners")
    add("--baseline", type=Path, default=gate.BASELINE, metavar="F.tsv", help="for the gate")
    add("--jobs", type=int, default=len(os.sched_getaffinity(0)), help="processes (all cores)")
    add("--cache", type=Path, default=cache, metavar="DIR", help="of Triton (%(default)s)")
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


def run(flags: argparse.Namespace, chosen: list[Workload], with_triton: bool) -> list[Record]:
    rounds = flags.rounds if with_triton else None
    settings = Settings(
        flags.tools.resolve(), flags.cache, rounds, flags.perf_config, flags.database
    )
    cases = [(workload, arch) for arch in flags.arch for workload in chosen]
    results = []
    with ProcessPoolExecutor(min(flags.jobs, len(cases))) as pool:
        for row in pool.map(partial(measure, settings), cases):
            results.append(row)
            if sys.stderr.isatty():
                left = f"{len(results)} of {len(cases)}" if len(results) < len(cases) else ""
                print(f"\r\033[K{left}", end="", file=sys.stderr, flush=True)
    return results


def write_docs(flags: argparse.Namespace) -> None:
    page = PAGE.read_text()
    for name in (os.environ.get("WORKLOADS") or ",".join(PAGE_SETS)).split(","):
        if name not in PAGE_SETS:
            raise BadInput(f"the page shows only {' and '.join(PAGE_SETS)}, not '{name}'")
        results = run(flags, workloads.select(name), with_triton=True)
        section = rf"(?s)(?<=<!-- {name} -->\n).*?(?=<!-- end -->)"
        figures = f"![Speedup over Triton](speedup-{name}.svg)\n\n{report.tables(results)}"
        page = re.sub(section, figures.replace("\\", "\\\\"), page, count=1)
        write_whole(PAGE.with_name(f"speedup-{name}.svg"), report.plot(results))
    write_whole(PAGE, page)


def list_sets() -> None:
    for name, members in workloads.known_sets().items():
        print(name)
        for member in members:
            shape = ",".join(map(str, member.shape))
            print(f"  {member.name:24}{member.op:11}{shape}", *sorted(member.flags))


def benchmark(flags: argparse.Namespace) -> bool:
    is_gate = flags.gate or flags.write_baseline
    chosen = workloads.select(os.environ.get("WORKLOADS") or ("bert" if is_gate else "default"))
    baseline = gate.read_baseline(flags.baseline) if flags.gate else {}
    results = run(flags, chosen, with_triton=not is_gate and not flags.no_triton)
    if flags.plot:
        write_whole(flags.plot, report.plot(results))
    if flags.gate:
        return gate.check(baseline, results)
    if flags.write_baseline:
        gate.write_baseline(flags.baseline, results)
    elif flags.json:
        head = {"version": 1, "timing": "estimated", "summary": report.summarise(results)}
        print(json.dumps(head | {"results": results}, indent=1))
    else:
        print(report.tables(results), end="")
    return True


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
