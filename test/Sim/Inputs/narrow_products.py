"""MFMAs read every code of each narrow float, and every E8M0 scale, as ml_dtypes does.

Each row of A and column of B holds one value and zeros, so each result is a single product.
"""

import re
from pathlib import Path

import ml_dtypes
import numpy as np
from harness import FNUZ, OCP, WORK, compile_c, launch, simulate_clean

from benchmarks.peers.hot_loop import llvm

WORKGROUPS = 256
generator = np.random.default_rng(7)


def operand(kind, m, words, byte, rises):
    """Registers, scale registers, and the scaled value of each row. Lane L holds row L % m."""
    bits = ml_dtypes.finfo(kind).bits
    codes = generator.permutation(WORKGROUPS * m).reshape(WORKGROUPS, m) % 2**bits
    registers = np.zeros((WORKGROUPS, 64, words), np.uint32)
    registers[:, :m, 0] = codes
    values = codes.astype(np.uint8).view(kind).astype(float)
    # The other bytes are noise. The two sides' scales about cancel, so that f32 holds the product.
    scales = generator.integers(0, 256, (WORKGROUPS, 64, 4), np.uint8)
    if byte is None:
        return registers, scales, values
    exponents = np.uint8(range(256) if rises else [*range(254, -1, -1), 127])
    scales[:, :, byte] = exponents[:, None]
    return (
        registers,
        scales,
        values * exponents.view(ml_dtypes.float8_e8m0fnu).astype(float)[:, None],
    )


np.seterr(all="ignore")
for chip, types, kernels in [("gfx942", FNUZ, 2), ("gfx950", OCP, 8)]:
    code = compile_c(Path(__file__).with_suffix(".cl"), chip, "-O1", "-cl-std=CL2.0")
    names = sorted(set(re.findall(r" (\w+)\.kd", llvm("llvm-nm", "-D", WORK / "c.hsaco"))))
    assert len(names) == kernels
    for index, name in enumerate(names):
        _, size, left, right, *selected = name.split("_")
        m, words = int(size), 8 if selected else 2
        byte_a, byte_b = map(int, selected) if selected else (None, None)
        a, a_scales, rows = operand(types[left], m, words, byte_a, index % 2)
        b, b_scales, columns = operand(types[right], m, words, byte_b, not index % 2)
        result = np.zeros((WORKGROUPS, 64, m * m // 64), np.float32)
        arguments = [a, b, np.stack([a_scales, b_scales], 2), result]
        got = simulate_clean(code, launch(WORKGROUPS, 64, name), arguments)[3]
        lane, r = np.arange(64)[:, None], np.arange(m * m // 64)
        row = 256 // m * (r // 4) + 4 * (lane // m) + r % 4
        wanted = rows[:, row] * columns[:, lane % m]
        np.testing.assert_array_equal(got, wanted.astype(np.float32), f"{chip} {name}")
