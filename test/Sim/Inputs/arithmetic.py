"""Ordinary C gives the same bits on the simulator as on the host, with no finding."""

import ctypes
import subprocess
import sys
from pathlib import Path

import numpy as np
from harness import CHIPS, WORK, compile_c, launch, simulate_clean

SOURCE = Path(__file__).with_suffix(".c")
FLAGS = ["-fwrapv", "-ffp-contract=off", "-fno-math-errno", "-ffreestanding", "-w"]
LIST = [
    ("gfx90a", "-O2"),
    ("gfx950", "-O2"),
    ("gfx942", "-O2", "-DUNIFORM"),
    ("gfx90a", "-O0", "-DSHORT"),
    ("gfx942", "-O0", "-DSHORT"),
]
EVERY = [(c, f"-O{level}", f"-D{d}") for c in CHIPS for level in "0123" for d in ("A", "UNIFORM")]


def make_inputs(items):
    """Random bits, small integers, and the special and ordinary values of each float type."""
    generator = np.random.default_rng(2)
    pools = [generator.integers(0, 2**64, 400, np.uint64), np.arange(-40, 40).view(np.uint64)]
    for real in (np.float16, np.float32, np.float64):
        info = np.finfo(real)
        special = [0, 1, 0.5, 2.5, np.inf, np.nan, info.max, info.tiny, info.smallest_subnormal]
        values = np.array([*special, *generator.normal(0, 9, 20)], real)
        pools.append(generator.choice([*values, *-values], 3200 // info.bits * 8).view(np.uint64))
    return np.array([generator.choice(pools[i % len(pools)], 3) for i in range(items)])


def on_host(inputs, defines):
    library = WORK / f"host{len(defines)}.so"
    if not library.exists():
        # libgcc has no conversion to bf16.
        runtime = WORK / "bf16.c"
        runtime.write_text("""__bf16 __truncsfbf2(float x) {
            unsigned u = __builtin_bit_cast(unsigned, x);
            unsigned short rounded = x != x ? 0x7fc0 : (u + 0x7fff + (u >> 16 & 1)) >> 16;
            return __builtin_bit_cast(__bf16, rounded); }""")
        command = ["clang", *FLAGS, *defines, "-shared", "-fPIC", SOURCE, runtime, "-lm"]
        subprocess.run([*command, "-o", library], check=True)
    out = np.zeros((len(inputs), 1024), np.uint64)
    pointers = [array.ctypes.data_as(ctypes.c_void_p) for array in (inputs, out)]
    ctypes.CDLL(library).run(*pointers, len(inputs))
    return out


for chip, *flags in EVERY if sys.argv[1:] == ["every"] else LIST:
    print(chip, *flags, flush=True)
    uniform = "-DUNIFORM" in flags
    inputs = make_inputs(256 if uniform or "-O0" in flags else 8192)
    wanted = on_host(inputs, [flag for flag in flags if flag == "-DSHORT"])
    grid = launch(len(inputs), 1) if uniform else launch(len(inputs) // 64, 64)
    code = compile_c(SOURCE, chip, *FLAGS, *flags)
    _, got = simulate_clean(code, grid, [inputs, np.zeros_like(wanted)])
    assert wanted[:, 100].all(), "the host computed nothing"
    for column in np.flatnonzero((got != wanted).any(0)):
        item = np.flatnonzero(got[:, column] != wanted[:, column])[0]
        line = wanted[0, column & ~1] // 256
        nth = np.sum(wanted[0, :column:2] // 256 == line)
        values = [hex(value) for value in (*inputs[item], got[item, column], wanted[item, column])]
        print(f"line {line}, result {nth}: inputs {values[:3]} give {values[3]}, not {values[4]}")
    assert (got == wanted).all()
