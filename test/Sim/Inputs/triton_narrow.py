"""Triton's kernels on narrow types match NumPy, and use the instructions that they vouch for.

These are the benchmark's peers, and GEMMs that widen scaled weights in registers.
"""

import re

import ml_dtypes
import numpy as np
import triton
import triton.language as tl
from harness import FNUZ, OCP, WORK, launch, simulate_clean
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

from benchmarks.peers.hot_loop import llvm
from benchmarks.peers.triton_peer import NarrowConfig, compile_peer

generator = np.random.default_rng(8)


def require(code, pattern):
    (WORK / "used.hsaco").write_bytes(code)
    assert re.search(pattern, llvm("llvm-objdump", "-d", WORK / "used.hsaco")), pattern


def matrix(rows, k, kind):
    """Its bytes and its values, which are few enough that every sum is exact."""
    values = (generator.integers(-8, 9, (rows, k)) / 2).astype(kind)
    codes = values.view(np.uint8)
    return codes[:, ::2] | codes[:, 1::2] << 4 if kind == OCP["fp4"] else codes, values.astype(
        float
    )


def check_peer(chip, scales, tile, pattern, **settings):
    m, n, k = shape = (100, 256, 512)
    config = NarrowConfig("narrow_gemm", chip, shape, tile, scales=scales, **settings)
    peer = compile_peer(config)
    require(peer.code, pattern)
    kind = OCP["fp4"] if scales == "mx" else (FNUZ if chip == "gfx942" else OCP)["fp8"]
    (a, left), (b, right) = matrix(m, k, kind), matrix(n, k, kind)
    stored = []
    for name, values, rows in [("a_scale", left, m), ("b_scale", right, n)]:
        exponents = generator.integers(-1, 2, peer.buffers[name])
        stored.append(np.uint8(exponents + 127) if scales == "mx" else np.float32(2.0**exponents))
        blocks = exponents.T if config.trans_scales else exponents.reshape(len(exponents), -1)
        values *= 2.0 ** blocks.repeat(rows // len(blocks), 0).repeat(k // blocks.shape[1], 1)
    arguments = [a, b, *stored, np.zeros((m, n), ml_dtypes.bfloat16)]
    got = simulate_clean(peer.code, peer.launch_flags(), arguments)[4]
    np.testing.assert_array_equal(got, (left @ right.T).astype(got.dtype), str(config))


@triton.jit
def widening(a, b, scales, c, A: tl.constexpr, B: tl.constexpr):
    BYTES: tl.constexpr = 64 if B == "e2m1" else 128
    rows = tl.arange(0, 64)
    left = tl.load(a + rows[:, None] * 128 + tl.arange(0, 128)[None, :])
    right = tl.load(b + rows[None, :] * BYTES + tl.arange(0, BYTES)[:, None])
    of_right = tl.load(scales + rows[:, None] * 4 + tl.arange(0, 4)[None, :])
    tl.store(
        c + rows[:, None] * 64 + rows[None, :], tl.dot_scaled(left, None, A, right, of_right, B)
    )


def check_widening(chip, wide, narrow, pattern):
    signature = dict(a=f"*{wide}", b="*u8", scales="*u8", c="*fp32", A="constexpr", B="constexpr")
    aligned = {(i,): [["tt.divisibility", 16]] for i in range(4)}
    source = ASTSource(widening, signature, dict(A=wide, B=narrow), aligned)
    kernel = triton.compile(source, GPUTarget("hip", chip, 64), dict(enable_fp_fusion=True))
    require(kernel.asm["hsaco"], pattern)
    a, left = matrix(64, 128, ml_dtypes.bfloat16 if wide == "bf16" else np.float16)
    b, right = matrix(64, 128, OCP[{"e2m1": "fp4", "e4m3": "fp8"}[narrow]])
    scales = generator.integers(125, 130, (64, 4), np.uint8)
    flags = [*launch(1, 256), f"--dynamic-lds={kernel.metadata.shared}"]
    arguments = [a, b, scales, np.zeros((64, 64), "f4"), "null", "null"]
    got = simulate_clean(kernel.asm["hsaco"], flags, arguments)[3]
    wanted = left @ (right * 2.0 ** (scales - 127.0).repeat(32, 1)).T
    np.testing.assert_array_equal(got, wanted, f"{chip} {wide} {narrow}")


check_peer("gfx942", "tensor", (64, 64, 64), "v_mfma_f32_16x16x32_fp8_fp8")
check_peer("gfx942", "block", (64, 64, 64), "v_mfma_f32_32x32x16_fp8_fp8", mfma=32)
check_peer("gfx950", "row", (64, 64, 128), "v_mfma_f32_16x16x128_f8f6f4")
check_peer("gfx950", "mx", (64, 64, 256), r"v_mfma_scale_f32_16x16x128_f8f6f4.*op_sel:\[1")
check_peer("gfx950", "mx", (64, 64, 256), "v_mfma_scale_f32_32x32x64", trans_scales=True, mfma=32)
check_widening("gfx950", "bf16", "e2m1", "v_cvt_scalef32_pk_bf16_fp4")
check_widening("gfx950", "bf16", "e4m3", "v_cvt_scalef32_pk_bf16_fp8")
check_widening("gfx950", "fp16", "e4m3", "v_cvt_scalef32_pk_f16_fp8")
check_widening("gfx942", "bf16", "e2m1", "v_perm_b32")
