"""Print the manual's list of every rock op, from its definition, and of rocmlir-opt's passes.

Example: python scripts/write_reference.py > docs/generated/reference.md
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
    "mlir/Rock/RockRoleOps.td": "Waves with roles",
    "mlir/Rock/RockThreadOps.td": "One thread",
}
INTRODUCTION = """# Ops and passes

`scripts/write_reference.py` writes this page. Each heading links to the definitions, which give the
operands. [The rock dialect](../rock-dialect.md) explains the ops that users write."""


def item(name: str, summary: str) -> str:
    return f"- `{name}`: " + re.sub(r"([*<])", r"\\\1", summary)


def list_ops(definitions: str, llvm: Path) -> Iterator[str]:
    includes = [f"-I{ROOT}", f"-I{llvm / 'include'}"]
    command = [str(llvm / "bin/llvm-tblgen"), "--dump-json", *includes, definitions]
    records = json.loads(subprocess.check_output(command, cwd=ROOT))
    for op in sorted((records[n] for n in records["!instanceof"]["Op"]), key=lambda o: o["opName"]):
        dialect = records[op["opDialect"]["def"]]["name"]
        yield item(f"{dialect}.{op['opName']}", op["summary"])


def list_passes(tool: Path) -> Iterator[str]:
    text = subprocess.check_output([tool, "--help"], text=True)
    for flag, summary in re.findall(r"^ {6}(--\S*rock\S*) +- +(.*)$", text, re.MULTILINE):
        yield item(flag, summary)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--llvm", type=Path, default=Path("/usr/lib/llvm-22"))
    options = parser.parse_args()

    lines = [INTRODUCTION]
    for definitions, title in LEVELS.items():
        lines += [f"\n## [{title}](../../{definitions})\n"]
        lines += list_ops(definitions, options.llvm)
    lines += ["\n## Passes and pipelines of rocmlir-opt\n"]
    lines += list_passes(options.build / "bin/rocmlir-opt")
    print("\n".join(lines))


if __name__ == "__main__":
    main()
