"""Print docs/reference.md: every rock op from its definition, and every pass from rocmlir-opt.

Example: python scripts/write_reference.py > docs/reference.md
"""

import argparse
import json
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
LEVELS = {
    "mlir/Rock/RockGraphOps.td": "What users write",
    "mlir/Rock/RockGridwiseOps.td": "The whole kernel, as values",
    "mlir/Rock/RockTileOps.td": "One workgroup",
    "mlir/Rock/RockThreadOps.td": "One thread",
}
INTRODUCTION = """# Ops and passes

`scripts/write_reference.py` generates this page from the definitions.
[The rock dialect](rock-dialect.md) explains the ops that users write, and
[Graph compilers](graph-compilers.md) the migraphx dialect."""


def row(*cells: str) -> str:
    escaped = (re.sub(r"([|*<])", r"\\\1", cell) for cell in cells)
    return "| " + " | ".join(escaped) + " |"


def list_ops(definitions: str, llvm: Path) -> Iterator[str]:
    includes = [f"-I{ROOT}", f"-I{llvm / 'include'}"]
    command = [str(llvm / "bin/llvm-tblgen"), "--dump-json", *includes, definitions]
    records = json.loads(subprocess.check_output(command, cwd=ROOT))
    for op in sorted((records[n] for n in records["!instanceof"]["Op"]), key=lambda o: o["opName"]):
        dialect = records[op["opDialect"]["def"]]["name"]
        arguments = ", ".join(name for _, name in op["arguments"]["args"])
        yield row(f"`{dialect}.{op['opName']}`", op["summary"], arguments)


def list_passes(tool: Path) -> Iterator[str]:
    text = subprocess.check_output([tool, "--help"], text=True)
    for flag, summary in re.findall(r"^ {6}(--\S*rock\S*) +- +(.*)$", text, re.MULTILINE):
        yield row(f"`{flag}`", summary)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--llvm", type=Path, default=Path("/usr/lib/llvm-22"))
    options = parser.parse_args()

    lines = [INTRODUCTION]
    for definitions, title in LEVELS.items():
        lines += [f"\n## {title}\n", "| Op | Does | Operands and attributes |", "|---|---|---|"]
        lines += list_ops(definitions, options.llvm)
    lines += ["\n## Passes and pipelines of rocmlir-opt\n", "| Flag | Does |", "|---|---|"]
    lines += list_passes(options.build / "bin/rocmlir-opt")
    print("\n".join(lines))


if __name__ == "__main__":
    main()
