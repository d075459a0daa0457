"""Count what the hot loop of an AMD code object does, from its disassembly alone.

The hot loop is the innermost loop with the most matrix work (the whole kernel if no loop has any).
Counts are per wave and per million matrix FLOPs, so kernels with different tiles can be compared.
They involve no model of time. One kernel per file.

  python -m benchmarks.peers.hot_loop FILE.hsaco...
"""

import os
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path
from typing import NamedTuple

LLVM_BIN = os.environ.get("LLVM_BIN", "/usr/lib/llvm-22/bin")
KINDS = {
    "mfma": r"v_s?mfma",
    "valu": r"v_",
    "lds": r"ds_",
    "vmem": r"buffer_|global_|flat_",
    "scratch": r"scratch_",
    "barrier": r"s_barrier",
    "wait": r"s_waitcnt|s_nop",
    "salu": r"s_",
}


class Instruction(NamedTuple):
    address: int
    name: str
    operands: str


def llvm(tool: str, *arguments: str | Path) -> str:
    return subprocess.check_output([f"{LLVM_BIN}/{tool}", *arguments], text=True)


def disassemble(path: str | Path) -> list[Instruction]:
    listing = llvm("llvm-objdump", "-d", path)
    lines = re.findall(r"^\t(\w+) *(.*?) *// ([0-9A-F]+):", listing, re.MULTILINE)
    return [Instruction(int(address, 16), name, operands) for name, operands, address in lines]


def flops(instruction: Instruction) -> int:
    shape = re.match(r"v_mfma\w*?_(\d+)x(\d+)x(\d+)", instruction.name)
    return 2 * int(shape[1]) * int(shape[2]) * int(shape[3]) if shape else 0


def hot_loop(code: list[Instruction]) -> list[Instruction]:
    spans = [
        (branch.address + 4 + 4 * (int(branch.operands) - 0x10000), branch.address)
        for branch in code
        if re.match(r"s_c?branch", branch.name) and int(branch.operands) >= 0x8000
    ]
    loops = {span: [i for i in code if span[0] <= i.address <= span[1]] for span in spans}
    loops = {span: body for span, body in loops.items() if any(map(flops, body))}
    innermost = [
        body
        for (start, end), body in loops.items()
        if not any(start <= s and e <= end and (s, e) != (start, end) for s, e in loops)
    ]
    return max(innermost or [code], key=lambda body: sum(map(flops, body)))


def report(path: str | Path) -> dict[str, float]:
    """`other` is all instructions but MFMA."""
    loop = hot_loop(disassemble(path))
    mflop = sum(map(flops, loop)) / 1e6
    if not mflop:
        raise SystemExit(f"{path}: no matrix instruction")
    counts = Counter(next(k for k, form in KINDS.items() if re.match(form, i.name)) for i in loop)
    notes = llvm("llvm-readelf", "--notes", path)
    result: dict[str, float] = {
        key: int(re.findall(rf"\.{field}:\s+(\d+)", notes)[0])
        for key, field in (("vgprs", "vgpr_count"), ("spills", "vgpr_spill_count"))
    }
    result["other"] = round((len(loop) - counts["mfma"]) / mflop, 1)
    return result | {kind: round(counts[kind] / mflop, 1) for kind in KINDS}


if __name__ == "__main__":
    for file in sys.argv[1:] or sys.exit(__doc__):
        print(file, *(f"{key}={value}" for key, value in report(file).items()))
