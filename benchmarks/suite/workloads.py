"""Workloads are rows of tab-separated files, and each file in benchmarks/workloads is a set."""

import json
import re
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path

from benchmarks.suite import drawn, problems
from benchmarks.suite.roofline import DEVICES

ROOT = Path(__file__).resolve().parents[2]
SETS = ROOT / "benchmarks/workloads"
VERSIONS = {"workloads": 2, "baseline": 1}
LARGEST_FILE = 256 << 20
LARGEST_EXTENT = 2**31 - 1
DRAWN_COUNT = 40
# A row of one of these words and a value holds for the rows after it.
SETTINGS = {
    "chip": tuple(DEVICES),
    "cache": ("warm", "cold"),
    "peer": ("triton", "assembly", "none"),
}


class BadInput(Exception):
    """Its message is all that the user sees."""


@dataclass(frozen=True)
class Workload:
    name: str
    op: str
    shape: tuple[int, ...]
    """M, N, K or heads, S, D."""
    flags: frozenset[str] = frozenset()
    chips: tuple[str, ...] = ()
    """Empty for all. A workload that names its chips is reported against their rooflines."""
    cold: bool = False
    """Whether its data comes from memory even if the last-level cache could hold it."""
    compared: bool = True
    """With Triton."""
    against_assembly: bool = False
    set_name: str = ""
    """Only if it names its chips; `name` then starts with this and a slash."""
    is_drawn: bool = False
    """Such a workload is reported against the simple bound."""

    @property
    def problem(self) -> problems.Problem:
        return problems.parse(self.op, self.shape, self.flags)

    @property
    def dtype(self) -> str:
        return self.problem.dtype

    @property
    def flops(self) -> int:
        """Without what padding or a causal mask's diagonal tiles add."""
        return self.problem.flops

    def generator_flags(self) -> list[str]:
        return self.problem.generator_flags()


def read_text(path: Path) -> str:
    """The same text whatever encoding and line ends the file was saved with."""
    try:
        with path.open("rb") as file:
            data = file.read(LARGEST_FILE + 1)
        if len(data) > LARGEST_FILE:
            raise BadInput(f"cannot read {path}: it is larger than {LARGEST_FILE >> 20} MiB")
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error}") from None
    # A comment may be in any 8-bit code page.
    text = data.decode(json.detect_encoding(data), "replace")
    return re.sub(r"\r\n?", "\n", text).replace("\n\ufeff", "\n")


def split_cells(line: str) -> list[str]:
    """Without the quotes that a spreadsheet puts around a cell with a comma."""
    cells = [cell.strip() for cell in line.strip().split("\t" if "\t" in line.strip() else None)]
    quoted = re.compile(r'"((?:[^"]|"")*)"')
    return [m[1].replace('""', '"').strip() if (m := quoted.fullmatch(c)) else c for c in cells]


def read_rows(path: Path, kind: str, header: str) -> list[tuple[str, list[str]]]:
    """Each row's place and cells, of a file that may open with `# rocmlir KIND VERSION`."""
    rows = []
    for number, line in enumerate(read_text(path).split("\n"), 1):
        stated = re.fullmatch(rf"# rocmlir {kind} (\d+)", line.strip('\t "'))
        if stated and float(stated[1]) > VERSIONS[kind]:
            raise BadInput(
                f"{path} has version {stated[1]}, and this release reads up to {VERSIONS[kind]}"
            )
        cells = split_cells(line)
        is_header = [cell.lower() for cell in cells[:2]] == header.split()
        if any(cells) and not cells[0].lstrip('"').startswith("#") and not is_header:
            rows.append((f"{path}:{number}", cells))
    return rows


def parse_row(place: str, cells: list[str]) -> Workload:
    if len(cells) < 3:
        raise BadInput(f"{place}: a row needs a name, an op and a shape, separated by tabs")
    name, op, shape, *rest = cells
    if op not in problems.OPS:
        raise BadInput(f"{place}: the op is '{op}', but must be gemm or attention")
    if not re.fullmatch(r"[1-9][0-9]*(, *[1-9][0-9]*){2}", shape):
        raise BadInput(f"{place}: the shape is '{shape}', but must be three positive numbers")
    if max(map(float, shape.split(","))) > LARGEST_EXTENT:
        raise BadInput(f"{place}: the shape is '{shape}', but an extent is at most 2^31 - 1")
    flags = frozenset(" ".join(rest).replace(",", " ").split())
    sizes = tuple(map(int, shape.split(",")))
    try:
        problems.parse(op, sizes, flags)
    except ValueError as error:
        raise BadInput(f"{place}: {error}") from None
    return Workload(name, op, sizes, flags)


def parse_setting(place: str, cells: list[str]) -> tuple[str, ...]:
    name, values = cells[0], tuple(dict.fromkeys(" ".join(cells[1:]).replace(",", " ").split()))
    if not values or set(values) - set(SETTINGS[name]) or (len(values) > 1 and name != "chip"):
        known = " or ".join(SETTINGS[name])
        raise BadInput(f"{place}: the {name} is '{' '.join(values)}', but must be {known}")
    return values


def read_set(path: Path) -> list[Workload]:
    workloads = []
    settings: dict[str, tuple[str, ...]] = {"chip": (), "cache": ("warm",), "peer": ("triton",)}
    for place, cells in read_rows(path, "workloads", "name op"):
        # A workload may be called "cache".
        if cells[0] in SETTINGS and not problems.OPS.keys() & set(cells[1:2]):
            settings[cells[0]] = parse_setting(place, cells)
            continue
        workload = parse_row(place, cells)
        if chips := settings["chip"]:
            name = f"{path.stem}/{workload.name}"
            workload = replace(workload, name=name, chips=chips, set_name=path.stem)
        cold, compared = "cold" in settings["cache"], "triton" in settings["peer"]
        workload = replace(workload, against_assembly="assembly" in settings["peer"])
        workloads.append(replace(workload, cold=cold, compared=compared))
    if not workloads:
        raise BadInput(f"{path} holds no workload")
    return workloads


def draw_set(name: str) -> list[Workload]:
    parts = re.fullmatch(r"random:([0-9]{1,18})(?::([1-9][0-9]{0,3}))?", name)
    if not parts:
        raise BadInput(
            f"'{name}' must be random:SEED or random:SEED:COUNT, with 1 to 9999 problems"
        )
    chosen = drawn.draw_problems(int(parts[1]), int(parts[2] or DRAWN_COUNT))
    return [
        Workload(
            f"random:{parts[1]}/{number}",
            op,
            shape,
            frozenset(flags),
            compared=False,
            is_drawn=True,
        )
        for number, (op, shape, flags) in enumerate(chosen)
    ]


def known_sets() -> dict[str, list[Workload]]:
    return {path.stem: read_set(path) for path in sorted(SETS.glob("*.tsv"))}


def select(names: str) -> list[Workload]:
    """Each of the comma-separated names is a set, a workload, a file, a seed, or a pattern."""
    sets = known_sets()
    known = [workload for members in sets.values() for workload in members]
    chosen: list[Workload] = []
    for name in [name.strip() for name in names.split(",") if name.strip()] or ["default"]:
        matching = [workload for workload in known if fnmatchcase(workload.name, name)]
        if name in sets:
            chosen += sets[name]
        elif any(workload.name == name for workload in matching):
            chosen += matching
        elif Path(name).is_file():
            chosen += read_set(Path(name))
        elif name.partition(":")[0] == "random":
            chosen += draw_set(name)
        elif matching:
            chosen += matching
        else:
            # Those of a set that names its chips are listed only if the name starts with that set.
            near = [w.name for w in known if w.set_name and name.startswith(w.set_name + "/")]
            near = near or [*dict.fromkeys(w.name for w in known if not w.set_name)]
            raise BadInput(
                f"unknown workload '{name}'; the sets are {', '.join(sets)}, "
                f"and their workloads are {', '.join(near)}; --list shows them all"
            )
    return list(dict.fromkeys(chosen))
