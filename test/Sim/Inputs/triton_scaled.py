"""Triton's block-scaled GEMMs, which rest on its own knowledge of gfx950's layouts."""

import ml_dtypes
import numpy as np
import triton
import triton.language as tl
from harness import launch, simulate_clean
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

M, K = 64, 256
TYPES = dict(e4m3=ml_dtypes.float8_e4m3fn, e2m1=ml_dtypes.float4_e2m1fn)


@triton.jit
def tile(at, ROWS: tl.constexpr, COLUMNS: tl.constexpr):
    return at + tl.arange(0, ROWS)[:, None] * COLUMNS + tl.arange(0, COLUMNS)[None, :]


@triton.jit
def scaled(a, b, a_scale, b_scale, c, A: tl.constexpr, B: tl.constexpr, K_PACK: tl.constexpr):
    left = tl.load(tile(a, 64, 128 if A == "e2m1" else 256))
    if K_PACK:
        right = tl.load(tile(b, 128 if B == "e2m1" else 256, 64))
    else:
        right = tl.load(tile(b, 256, 32))
    scales = tl.load(tile(a_scale, 64, 8)), tl.load(tile(b_scale, 64, 8))
    product = tl.dot_scaled(left, scales[0], A, right, scales[1], B, rhs_k_pack=K_PACK)
    tl.store(tile(c, 64, 64), product)


def pack(values, axis):
    codes = values.view(np.uint8)
    if values.dtype != TYPES["e2m1"]:
        return codes
    low, high = (codes.take(range(i, codes.shape[axis], 2), axis) for i in (0, 1))
    return low | high << 4


generator = np.random.default_rng(6)
for left, right, k_pack, mfma in [
    ("e2m1", "e2m1", True, 16),
    ("e4m3", "e4m3", True, 32),
    ("e4m3", "e2m1", True, 16),
    ("e2m1", "e2m1", False, 32),
]:
    constants = dict(A=left, B=right, K_PACK=k_pack)
    signature = dict(a="*u8", b="*u8", a_scale="*u8", b_scale="*u8", c="*fp32")
    signature |= dict.fromkeys(constants, "constexpr")
    aligned = {(i,): [["tt.divisibility", 16]] for i in range(5)}
    options = dict(matrix_instr_nonkdim=mfma, enable_fp_fusion=True)
    source = ASTSource(scaled, signature, constants, aligned)
    kernel = triton.compile(source, GPUTarget("hip", "gfx950", 64), options)
    assert "v_mfma_scale" in kernel.asm["amdgcn"]
    assert k_pack or "ds_read_b64_tr_b4" in kernel.asm["amdgcn"]

    a, b = (generator.integers(-4, 5, (M, K)).astype(TYPES[kind]) for kind in (left, right))
    scales = generator.integers(125, 130, (2, M, K // 32), np.uint8)
    arguments = [pack(a, 1), pack(b.T, 0 if k_pack else 1), *scales, np.zeros((M, M), "f4")]
    flags = [*launch(1, 256), f"--dynamic-lds={kernel.metadata.shared}"]
    got = simulate_clean(kernel.asm["hsaco"], flags, [*arguments, "null", "null"])[4]
    a, b = np.array([a.astype(float), b.astype(float)]) * 2.0 ** (scales - 127.0).repeat(32, 2)
    np.testing.assert_array_equal(got, a @ b.T, f"{left} {right}")
