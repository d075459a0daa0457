"""Conversions of 8-, 6- and 4-bit floats against ml_dtypes: every code up, and every f16 down."""

import re
from pathlib import Path

import ml_dtypes
import numpy as np
from harness import WORK, compile_c, launch, simulate_clean

from peers.hot_loop import llvm

OCP = dict(fp8=ml_dtypes.float8_e4m3fn, bf8=ml_dtypes.float8_e5m2, fp4=ml_dtypes.float4_e2m1fn)
OCP |= dict(fp6=ml_dtypes.float6_e2m3fn, bf6=ml_dtypes.float6_e3m2fn)
FNUZ = dict(fp8=ml_dtypes.float8_e4m3fnuz, bf8=ml_dtypes.float8_e5m2fnuz)
WIDE = dict(f32=np.float32, f16=np.float16, bf16=ml_dtypes.bfloat16)
COUNT = 1 << 16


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


np.seterr(all="ignore")
for chip, small, kernels in [("gfx942", FNUZ, 6), ("gfx950", OCP, 27)]:
    code = compile_c(Path(__file__).with_suffix(".cl"), chip, "-O1", "-cl-std=CL2.0")
    names = set(re.findall(r" (\w+)\.kd", llvm("llvm-nm", "-D", WORK / "c.hsaco")))
    assert len(names) == kernels
    for name in sorted(names):
        source, target = name.split("_")[:2]
        before, after = ((small | WIDE)[kind] for kind in (source, target))
        scale = 4 if name.endswith("scaled") else 1
        if source in small:
            codes = np.random.default_rng(5).permutation(COUNT) % 2 ** ml_dtypes.finfo(before).bits
            values = codes.astype(np.uint8).view(before)
            wanted = (values.astype(np.float32) * scale).astype(after)
        else:
            values = np.arange(COUNT, dtype=np.uint16).view(np.float16).astype(before)
            if ml_dtypes.finfo(after).bits < 8:
                values[np.isnan(values)] = 0
            wanted = (values.astype(np.float32) / scale).astype(after)
        per_lane = 32 if "fp6" in name or "bf6" in name else 4
        per_lane = 8 if "fp4" in name else 2 if "singly" in name else per_lane
        arguments = [pack(values), np.zeros_like(pack(wanted)), f"f32:{scale}"]
        raw = simulate_clean(code, launch(COUNT // per_lane // 64, 64, name), arguments)[1]
        got, wanted = unpack(raw, after).astype(np.float32), wanted.astype(np.float32)
        np.testing.assert_array_equal(got, wanted, f"{chip} {name}")
        assert (np.signbit(got) == np.signbit(wanted))[wanted == 0].all(), name
