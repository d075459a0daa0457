"""Workloads are rows of tab-separated files, and each file in workloads/ is a named set."""

import codecs
import re
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SETS = ROOT / "workloads"
VERSION = 1
FLAGS = {"gemm": {"trans-b", "bias", "gelu"}, "attention": {"causal", "mask"}}
# In the order in which they apply, with the generator's flag. Triton's kernels have none of them.
FUSIONS = {"bias": "-epilogue=bias", "gelu": "-epilogue=gelu", "mask": "-with-attn-bias"}
TYPES = {"f16", "bf16"}


class BadInput(Exception):
    """Its message is all that the user sees."""


@dataclass(frozen=True)
class Workload:
    name: str
    op: str
    shape: tuple[int, ...]
    """M, N, K or heads, S, D."""
    flags: frozenset[str] = frozenset()

    @property
    def dtype(self) -> str:
        return min(self.flags & TYPES, default="f16")

    @property
    def flops(self) -> int:
        """Without what padding or a causal mask's diagonal tiles add."""
        a, b, c = self.shape
        if self.op == "gemm":
            return 2 * a * b * c
        return (2 if "causal" in self.flags else 4) * a * b * b * c

    def generator_flags(self) -> list[str]:
        a, b, c = self.shape
        if self.op == "gemm":
            sizes = f"-m {a} -n {b} -k {c} -transB={str('trans-b' in self.flags).lower()}"
        else:
            # Keys are stored [S, D] and scores are scaled, as in the peer's kernel.
            sizes = f"-g {a} -seq_len_q {b} -seq_len_k {b} -head_dim_qk {c} -head_dim_v {c}"
            sizes += f" -transK=true -attn-scale={c**-0.5}" + " -causal" * ("causal" in self.flags)
        fusions = [flag for name, flag in FUSIONS.items() if name in self.flags]
        return ["-operation", self.op, "-t", self.dtype, *sizes.split(), *fusions]


def read_text(path: Path) -> str:
    """The same text whatever byte-order mark and line ends the file was saved with."""
    try:
        data = path.read_bytes()
        wide = [((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE), "utf-32")]
        wide.append(((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE), "utf-16"))
        text = data.decode(
            next((name for marks, name in wide if data.startswith(marks)), "utf-8-sig")
        )
    except (OSError, UnicodeError) as error:
        raise BadInput(f"cannot read {path}: {error}") from None
    return re.sub(r"\r\n?", "\n", text)


def read_rows(path: Path, kind: str, header: str) -> list[tuple[str, list[str]]]:
    """Each row's place and cells, of a file that may open with `# rocmlir KIND VERSION`."""
    rows = []
    for number, line in enumerate(read_text(path).split("\n"), 1):
        stated = re.fullmatch(rf"# rocmlir {kind} (\d+)", line.strip())
        if stated and int(stated[1]) > VERSION:
            raise BadInput(
                f"{path} has version {stated[1]}, and this release reads up to {VERSION}"
            )
        cells = [cell.strip() for cell in line.strip().split("\t" if "\t" in line else None)]
        if line.strip() and not cells[0].startswith("#") and cells[:2] != header.split():
            rows.append((f"{path}:{number}", cells))
    return rows


def parse_row(place: str, cells: list[str]) -> Workload:
    if len(cells) < 3:
        raise BadInput(f"{place}: a row needs a name, an op and a shape")
    name, op, shape, *rest = cells
    if op not in FLAGS:
        raise BadInput(f"{place}: the op is '{op}', but must be gemm or attention")
    if not re.fullmatch(r"[1-9][0-9]*(, *[1-9][0-9]*){2}", shape):
        raise BadInput(f"{place}: the shape is '{shape}', but must be three positive numbers")
    flags = frozenset(" ".join(rest).replace(",", " ").split())
    if unknown := flags - FLAGS[op] - TYPES:
        known = ", ".join(sorted(FLAGS[op] | TYPES))
        raise BadInput(f"{place}: unknown flag '{min(unknown)}'; {op} takes {known}")
    return Workload(name, op, tuple(map(int, shape.split(","))), flags)


def read_set(path: Path) -> list[Workload]:
    workloads = [parse_row(*row) for row in read_rows(path, "workloads", "name op")]
    if not workloads:
        raise BadInput(f"{path} holds no workload")
    return workloads


def known_sets() -> dict[str, list[Workload]]:
    return {path.stem: read_set(path) for path in sorted(SETS.glob("*.tsv"))}


def select(names: str) -> list[Workload]:
    """Each of the comma-separated names is a set, a workload of some set, or a file."""
    sets = known_sets()
    single = {workload.name: workload for members in sets.values() for workload in members}
    chosen: list[Workload] = []
    for name in [name.strip() for name in names.split(",") if name.strip()] or ["default"]:
        if name in sets:
            chosen += sets[name]
        elif name in single:
            chosen.append(single[name])
        elif Path(name).is_file():
            chosen += read_set(Path(name))
        else:
            raise BadInput(
                f"unknown workload '{name}'; the sets are {', '.join(sets)}, "
                f"and their workloads are {', '.join(single)}"
            )
    return list(dict.fromkeys(chosen))
