"""MFMAs of every shape and type against NumPy, with operands placed by the published layouts."""

import re

import ml_dtypes
import numpy as np
from harness import assemble, launch, simulate_clean

SMALL = [ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2, ml_dtypes.float6_e2m3fn]
SMALL += [ml_dtypes.float6_e3m2fn, ml_dtypes.float4_e2m1fn]
TYPES = dict(f16=np.float16, bf16=ml_dtypes.bfloat16, i8=np.int8, f32=np.float32, f64=np.float64)
TYPES |= dict(xf32=np.float32, fp8=SMALL[0], bf8=SMALL[1])
FNUZ = dict(fp8=ml_dtypes.float8_e4m3fnuz, bf8=ml_dtypes.float8_e5m2fnuz)
FORMS = {
    "gfx90a": """32x32x2f32 16x16x4f32 32x32x1f32:2 16x16x1f32:4 4x4x1f32:16 32x32x8f16 16x16x16f16
        32x32x4f16:2 16x16x4f16:4 4x4x4f16:16 32x32x8i8 16x16x16i8 32x32x4i8:2 16x16x4i8:4
        4x4x4i8:16 32x32x8bf16_1k 16x16x16bf16_1k 32x32x4bf16_1k:2 16x16x4bf16_1k:4
        4x4x4bf16_1k:16 32x32x4bf16 16x16x8bf16 32x32x2bf16:2 16x16x2bf16:4 4x4x2bf16:16
        16x16x4f64 4x4x4f64:4""",
    "gfx942": """16x16x8_xf32 32x32x4_xf32 16x16x4_f32 32x32x1_2b_f32:2 16x16x16_f16 32x32x8_bf16
        4x4x4_16b_f16:16 16x16x32_i8 32x32x16_i8 16x16x32_fp8_fp8 16x16x32_bf8_fp8
        32x32x16_fp8_bf8 32x32x16_bf8_bf8 16x16x4_f64 4x4x4_4b_f64:4""",
    "gfx950": """16x16x32_f16 32x32x16_f16 16x16x32_bf16 32x32x16_bf16 16x16x64_i8 32x32x32_i8
        16x16x32_fp8_bf8 32x32x16_bf8_fp8""",
}
LANE = np.arange(64)[:, None]
generator = np.random.default_rng(4)


def to_registers(values):
    """Each lane's elements, packed densely from the low bits."""
    width = 8 if values.dtype == np.int8 else ml_dtypes.finfo(values.dtype).bits
    bits = np.unpackbits(values.copy().view(np.uint8), bitorder="little")
    bits = bits.reshape(64, values.shape[1], -1)[:, :, :width].reshape(64, -1)
    return np.packbits(bits, axis=1, bitorder="little").view(np.uint32)


def multiply(chip, name, a, b, c, scales=None, modifiers=""):
    """Runs one MFMA on registers given as [lane, register]."""
    words = c.view(np.uint32)
    registers = np.zeros((64, 64), np.uint32)
    operands = []
    for first, part in [(32, words), (0, a), (8, b), (32, words)]:
        registers[:, first : first + part.shape[1]] = part
        operands.append(f"v[{64 + first}:{63 + first + part.shape[1]}]")
    if scales is not None:
        registers[:, 16:18] = scales
        operands += ["v80", "v81"]
    quads = [(f"v[{64 + i}:{67 + i}]", f"s[4:5] offset:{4 * i};") for i in range(0, 64, 4)]
    code = assemble(
        "s_load_dwordx2 s[4:5], s[0:1], 0; v_lshlrev_b32 v1, 8, v0; s_waitcnt lgkmcnt(0);"
        + "".join(f"global_load_dwordx4 {quad}, v1, {at}" for quad, at in quads)
        + f"s_waitcnt vmcnt(0); {name} {', '.join(operands)} {modifiers}; s_nop 15; s_nop 7;"
        + "".join(f"global_store_dwordx4 v1, {quad}, {at}" for quad, at in quads),
        chip,
    )
    result = simulate_clean(code, launch(1, 64), [registers, "null"])[0]
    return result[:, 32 : 32 + words.shape[1]].copy().view(c.dtype)


def place_input(matrix, two_runs=False):
    """From [block, row or column, k]."""
    blocks, m, k = matrix.shape
    e = np.arange(k * m * blocks // 64)
    ks = e.size * (LANE // (m * blocks)) + e
    if two_runs:
        ks = k // 2 * (e // 16) + 16 * (LANE // m) + e % 16
    return to_registers(matrix[LANE // m % blocks, LANE % m, ks])


def place_result(matrix):
    blocks, m, _ = matrix.shape
    r = np.arange(blocks * m * m // 64)
    if matrix.dtype == np.float64:
        return matrix[LANE // m % blocks, 4 * r + LANE // 16, LANE % m].copy()
    t = 4 * (64 // m) * (r // 4) + 4 * (LANE // m) + r % 4
    return matrix[t // m, t % m, LANE % m].copy()


def check(chip, name, m, k, blocks, types, modifiers="", scales=None):
    """Small whole numbers keep every sum exact."""
    a, b = (generator.integers(-4, 5, (blocks, m, k)) for _ in "ab")
    result = {"f32": np.float32, "i32": np.int32, "f64": np.float64}[
        re.findall("[fi]\\d+", name)[0]
    ]
    c = generator.integers(-99, 99, (blocks, m, m))
    placed = [
        place_input(matrix.astype(kind), "f8f6f4" in name and kind in SMALL[:2])
        for matrix, kind in zip((a, b), types, strict=True)
    ]
    if scales is not None:
        # Lane L scales 32 values of k in row L % m.
        a, b = (
            x * 2.0 ** s.reshape(-1, m).T.repeat(32, 1) for x, s in [(a, scales[0]), (b, scales[1])]
        )
        scales = (scales.T + 127) << [8, 16]
    got = multiply(chip, name, *placed, place_result(c.astype(result)), scales, modifiers)
    wanted = place_result((a @ b.transpose(0, 2, 1) + c).astype(result))
    np.testing.assert_array_equal(got, wanted, f"{name} {modifiers}")


for chip, forms in FORMS.items():
    for form in forms.split():
        form, _, blocks = form.partition(":")
        m, _, k = map(int, re.match(r"(\d+)x(\d+)x(\d+)", form).groups())
        names = re.findall(r"[bx]?f[p\d]\d?|i8", form)
        types = [(TYPES | (FNUZ if chip == "gfx942" else {}))[name] for name in (names * 2)[:2]]
        result = {"i8": "i32", "f64": "f64"}.get(names[0], "f32")
        check(chip, f"v_mfma_{result}_{form}", m, k, int(blocks or 1), types)

for left in range(5):
    for m, k, right in [(16, 128, left), (32, 64, (left + 2) % 5)]:
        name, formats = f"f32_{m}x{m}x{k}_f8f6f4", f"cbsz:{left} blgp:{right}"
        types = SMALL[left], SMALL[right]
        check("gfx950", "v_mfma_" + name, m, k, 1, types, formats)
        # Far-off scales that cancel must not overflow on the way.
        scales = generator.integers(-2, 3, (2, 64)) + np.array([[124], [-124]]) * (left % 2)
        selected = "op_sel:[1,0,0] op_sel_hi:[0,1,0] " + formats
        check("gfx950", "v_mfma_scale_" + name, m, k, 1, types, selected, scales)

for chip, name, wanted in [("gfx90a", "16x16x16f16", 0), ("gfx942", "16x16x16_f16", 2**-6)]:
    a, b = (to_registers(np.full((64, 4), value, np.float16)) for value in (2**-20, 1024))
    assert (multiply(chip, "v_mfma_f32_" + name, a, b, np.zeros((64, 4), "f4")) == wanted).all()
