"""GEMM and flash attention in Triton, specialised on their shapes as a graph compiler would.

Triton compiles these functions from their source, so they are not typed as Python.
"""

# mypy: ignore-errors

import triton
import triton.language as tl


@triton.jit
def gemm(
    a,
    b,
    c,
    M: tl.constexpr,
    N: tl.constexpr,
    K: tl.constexpr,
    TRANS_B: tl.constexpr,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
    GROUP: tl.constexpr,
    CHIPLETS: tl.constexpr,
):
    """c[M, N] = a[M, K] @ b, where b is stored [N, K] if TRANS_B and [K, N] otherwise."""
    tiles_m: tl.constexpr = (M + BM - 1) // BM
    tiles_n: tl.constexpr = (N + BN - 1) // BN
    pid = _neighbours_on_one_chiplet(tl.program_id(0), tiles_m * tiles_n, CHIPLETS)
    first_m = pid // (GROUP * tiles_n) * GROUP
    height = min(tiles_m - first_m, GROUP)
    tl.assume(height > 0)
    within = pid % (GROUP * tiles_n)
    rows = (first_m + within % height) * BM + tl.arange(0, BM)
    cols = within // height * BN + tl.arange(0, BN)
    ks = tl.arange(0, BK)
    # Rows and columns past the edge wrap around, so that only the store needs their mask.
    load_rows = rows if M % BM == 0 else rows % M
    load_cols = cols if N % BN == 0 else cols % N
    a_at = a + load_rows[:, None] * K + ks[None, :]
    if TRANS_B:
        b_at = b + load_cols[None, :] * K + ks[:, None]
    else:
        b_at = b + ks[:, None] * N + load_cols[None, :]
    acc = tl.zeros((BM, BN), tl.int32 if a.dtype.element_ty == tl.int8 else tl.float32)
    for k0 in range(0, K, BK):
        if K % BK == 0:
            acc = tl.dot(tl.load(a_at), tl.load(b_at), acc, "ieee", out_dtype=acc.dtype)
        else:
            live = ks < K - k0
            left, right = tl.load(a_at, live[None, :], 0.0), tl.load(b_at, live[:, None], 0.0)
            acc = tl.dot(left, right, acc, "ieee", out_dtype=acc.dtype)
        a_at += BK
        b_at += BK if TRANS_B else BK * N
    c_at = c + rows[:, None] * N + cols[None, :]
    if M % BM == 0 and N % BN == 0:
        tl.store(c_at, acc.to(c.dtype.element_ty))
    else:
        tl.store(c_at, acc.to(c.dtype.element_ty), (rows[:, None] < M) & (cols[None, :] < N))


@triton.jit
def _neighbours_on_one_chiplet(pid, COUNT: tl.constexpr, CHIPLETS: tl.constexpr):
    """Workgroups are dealt to chiplets in turn; this gives each chiplet a run of tiles."""
    tl.assume(pid >= 0)
    if CHIPLETS > 1:
        chiplet = pid % CHIPLETS
        pid = chiplet * (COUNT // CHIPLETS) + min(chiplet, COUNT % CHIPLETS) + pid // CHIPLETS
        tl.assume(pid >= 0)
    return pid


@triton.jit
def _attend(
    acc,
    row_sum,
    row_max,
    queries,
    k,
    v,
    rows,
    start,
    end,
    D: tl.constexpr,
    BN: tl.constexpr,
    MASKED: tl.constexpr,
    SCALE: tl.constexpr,
):
    dims = tl.arange(0, D)
    for n0 in range(start, end, BN):
        cols = n0 + tl.arange(0, BN)
        scores = tl.dot(queries, tl.load(k + cols[None, :] * D + dims[:, None]))
        if MASKED:
            scores = tl.where(cols[None, :] <= rows[:, None], scores, float("-inf"))
        new_max = tl.maximum(row_max, tl.max(scores, 1) * SCALE)
        weights = tl.math.exp2(scores * SCALE - new_max[:, None])
        decay = tl.math.exp2(row_max - new_max)
        row_sum = row_sum * decay + tl.sum(weights, 1)
        values = tl.load(v + cols[:, None] * D + dims[None, :])
        acc = tl.dot(weights.to(values.dtype), values, acc * decay[:, None])
        row_max = new_max
    return acc, row_sum, row_max


@triton.jit
def attention(
    q,
    k,
    v,
    o,
    HEADS: tl.constexpr,
    S: tl.constexpr,
    D: tl.constexpr,
    CAUSAL: tl.constexpr,
    BM: tl.constexpr,
    BN: tl.constexpr,
    CHIPLETS: tl.constexpr,
):
    """o = softmax(q @ k^T / sqrt(D)) @ v, all stored [HEADS, S, D]; BM and BN divide S."""
    SCALE: tl.constexpr = 1.4426950408889634 / D**0.5
    pid = _neighbours_on_one_chiplet(tl.program_id(0), HEADS * (S // BM), CHIPLETS)
    head = pid // (S // BM) * S * D
    m0 = pid % (S // BM) * BM
    rows = m0 + tl.arange(0, BM)
    tile = head + rows[:, None] * D + tl.arange(0, D)[None, :]
    queries = tl.load(q + tile)
    acc = tl.zeros((BM, D), tl.float32)
    row_sum = tl.zeros((BM,), tl.float32)
    row_max = tl.full((BM,), float("-inf"), tl.float32)
    k, v = k + head, v + head
    acc, row_sum, row_max = _attend(
        acc, row_sum, row_max, queries, k, v, rows, 0, m0 if CAUSAL else S, D, BN, False, SCALE
    )
    if CAUSAL:
        acc, row_sum, row_max = _attend(
            acc, row_sum, row_max, queries, k, v, rows, m0, m0 + BM, D, BN, True, SCALE
        )
    tl.store(o + tile, (acc * (1.0 / row_sum)[:, None]).to(o.dtype.element_ty))
