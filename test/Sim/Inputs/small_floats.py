"""Conversions of 8-, 6- and 4-bit floats against ml_dtypes.

Upwards, every code meets every E8M0 scale. Downwards, every f16 and bf16 is converted, and every
upper half of an f32 with lower halves that decide each way of rounding.
"""

import re
from pathlib import Path

import ml_dtypes
import numpy as np
from harness import FNUZ, OCP, WORK, compile_c, launch, simulate_clean

from benchmarks.peers.hot_loop import disassemble, llvm

WIDE = dict(f32=np.float32, f16=np.float16, bf16=ml_dtypes.bfloat16)
COUNT = 1 << 18


def pack(values):
    """32 six-bit values take six dwords of eight."""
    bits = ml_dtypes.finfo(values.dtype).bits
    if bits >= 8:
        return values.view(np.uint8)
    rows = np.unpackbits(values.view(np.uint8)[:, None], 1, bits, "little").reshape(-1, 32 * bits)
    return np.packbits(np.pad(rows, [(0, 0), (0, 64 * (bits == 6))]), bitorder="little")


def unpack(raw, kind):
    bits = ml_dtypes.finfo(kind).bits
    if bits >= 8:
        return raw.view(kind)
    rows = np.unpackbits(raw, bitorder="little").reshape(COUNT // 32, -1)[:, : 32 * bits]
    return np.packbits(rows.reshape(-1, bits), 1, "little").view(kind).ravel()


def inputs(kind, per_lane):
    """The values, and the scale of each lane."""
    bits = ml_dtypes.finfo(kind).bits
    at, lanes = np.arange(COUNT, dtype=np.uint32), np.arange(COUNT // per_lane)
    if bits <= 8:
        codes = (at // per_lane + at % per_lane * 37) % 2**bits
        return codes.astype(np.uint8).view(kind), lanes * 256 // lanes.size
    # Each quarter holds all 16-bit patterns. The last has every scale.
    codes, quarter = at.astype(np.uint16), lanes * 4 // lanes.size
    if bits == 32:
        codes = at << 16 | np.uint32([0, 1, 0xFFFF, 0x8000])[at >> 16]
    return codes.view(kind), np.choose(quarter, [127, 131, 118, lanes % 256])


def check(code, name, small):
    before, after = ((small | WIDE)[kind] for kind in name.split("_")[:2])
    per_lane = 32 if "fp6" in name or "bf6" in name else 4
    per_lane = 8 if "fp4" in name else 2 if "singly" in name else per_lane
    values, exponents = inputs(before, per_lane)
    exponents = exponents.astype(np.uint32) if "scaled" in name else np.uint32([127] * COUNT)
    scales = exponents.astype(np.uint8).view(ml_dtypes.float8_e8m0fnu).astype(float)
    scales = scales.repeat(per_lane)[:COUNT]
    exact = values.astype(float) * (scales if before in small.values() else 1 / scales)
    if "saturating" in name:
        largest = float(ml_dtypes.finfo(after).max)
        exact = np.where(np.isinf(exact), exact, exact.clip(-largest, largest))
    wanted = exact.astype(after)

    arguments = [pack(values), np.zeros_like(pack(wanted)), exponents << 23]
    raw = simulate_clean(code, launch(COUNT // per_lane // 64, 64, name), arguments)[1]
    # Formats below 8 bits have no NaN, and no source says what takes its place.
    defined = ~np.isnan(exact) | (ml_dtypes.finfo(after).bits >= 8)
    got, wanted = (x.astype(np.float32)[defined] for x in (unpack(raw, after), wanted))
    np.testing.assert_array_equal(got, wanted, name)
    assert (np.signbit(got) == np.signbit(wanted))[wanted == 0].all(), name


np.seterr(all="ignore")
for chip, small, kernels, instructions in [("gfx942", FNUZ, 8, 6), ("gfx950", OCP, 42, 40)]:
    print(chip)
    code = compile_c(Path(__file__).with_suffix(".cl"), chip, "-O1", "-cl-std=CL2.0")
    names = set(re.findall(r" (\w+)\.kd", llvm("llvm-nm", "-D", WORK / "c.hsaco")))
    used = {re.sub("_(e32|e64|sdwa)$", "", i.name) for i in disassemble(WORK / "c.hsaco")}
    assert (len(names), sum(name.startswith("v_cvt") for name in used)) == (kernels, instructions)
    for name in sorted(names):
        check(code, name, small)
