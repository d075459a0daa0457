"""GEMM on 8-bit floats and on MXFP4 in Triton, specialised on its shape like the f16 one.

Triton compiles this function from its source, so it is not typed as Python.
"""

# mypy: ignore-errors

import triton
import triton.language as tl

from benchmarks.peers.triton_kernels import _neighbours_on_one_chiplet


@triton.jit
def narrow_gemm(
    a,
    b,
    a_scale,
    b_scale,
    c,
    M: tl.constexpr,
    N: tl.constexpr,
    K: tl.constexpr,
    SCALES: tl.constexpr,
    TRANS_SCALES: tl.constexpr,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
    GROUP: tl.constexpr,
    CHIPLETS: tl.constexpr,
):
    """c[M, N] = a[M, K] @ b[N, K]^T, where BK divides K.

    SCALES is "none", "tensor", "row", "block" (1x128 of a and 128x128 of b), or "mx": two e2m1
    values a byte, and an E8M0 scale for every 32, stored [K / 32, M or N] if TRANS_SCALES.
    """
    PER_BYTE: tl.constexpr = 2 if SCALES == "mx" else 1
    tiles_m: tl.constexpr = (M + BM - 1) // BM
    tiles_n: tl.constexpr = (N + BN - 1) // BN
    pid = _neighbours_on_one_chiplet(tl.program_id(0), tiles_m * tiles_n, CHIPLETS)
    first_m = pid // (GROUP * tiles_n) * GROUP
    height = min(tiles_m - first_m, GROUP)
    tl.assume(height > 0)
    within = pid % (GROUP * tiles_n)
    rows = (first_m + within % height) * BM + tl.arange(0, BM)
    cols = within // height * BN + tl.arange(0, BN)
    load_rows = rows if M % BM == 0 else rows % M
    load_cols = cols if N % BN == 0 else cols % N
    ks = tl.arange(0, BK // PER_BYTE)
    a_at = a + load_rows[:, None] * (K // PER_BYTE) + ks[None, :]
    b_at = b + load_cols[None, :] * (K // PER_BYTE) + ks[:, None]
    if SCALES == "mx":
        groups = tl.arange(0, BK // 32)
        ROW_STEP: tl.constexpr = 1 if TRANS_SCALES else K // 32
        A_STEP: tl.constexpr = M if TRANS_SCALES else 1
        B_STEP: tl.constexpr = N if TRANS_SCALES else 1
        a_scale_at = a_scale + load_rows[:, None] * ROW_STEP + groups[None, :] * A_STEP
        b_scale_at = b_scale + load_cols[:, None] * ROW_STEP + groups[None, :] * B_STEP
    acc = tl.zeros((BM, BN), tl.float32)
    for k0 in range(0, K, BK):
        left, right = tl.load(a_at), tl.load(b_at)
        if SCALES == "mx":
            of_left, of_right = tl.load(a_scale_at), tl.load(b_scale_at)
            acc = tl.dot_scaled(left, of_left, "e2m1", right, of_right, "e2m1", acc)
            a_scale_at += BK // 32 * A_STEP
            b_scale_at += BK // 32 * B_STEP
        elif SCALES == "block":
            of_left = tl.load(a_scale + load_rows * (K // 128) + k0 // 128)
            of_right = tl.load(b_scale + load_cols // 128 * (K // 128) + k0 // 128)
            acc += tl.dot(left, right) * (of_left[:, None] * of_right[None, :])
        else:
            acc = tl.dot(left, right, acc)
        a_at += BK // PER_BYTE
        b_at += BK // PER_BYTE
    if SCALES == "tensor":
        acc *= tl.load(a_scale) * tl.load(b_scale)
    elif SCALES == "row":
        acc = acc * tl.load(a_scale + load_rows)[:, None] * tl.load(b_scale + load_cols)[None, :]
    c_at = c + rows[:, None] * N + cols[None, :]
    if M % BM == 0 and N % BN == 0:
        tl.store(c_at, acc.to(c.dtype.element_ty))
    else:
        tl.store(c_at, acc.to(c.dtype.element_ty), (rows[:, None] < M) & (cols[None, :] < N))
