"""The peers on an NVIDIA GPU: cuBLAS, cuDNN and FlashAttention through PyTorch, and Triton.

A `Contest` holds one problem's tensors, its result in f32, and a call for each peer.
"""

import statistics
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from benchmarks.peers import triton_kernels
from benchmarks.suite.problems import Attention, Gemm, Problem

Call = Callable[[], Any]

TYPES = {"f16": torch.float16, "bf16": torch.bfloat16, "fp8": torch.float8_e4m3fn, "i8": torch.int8}
# Block sizes, then warps and stages.
GEMM_TILES = [(128, 256, 64, 8, 3), (128, 128, 64, 4, 4), (64, 128, 64, 4, 4), (64, 64, 64, 4, 5)]
ATTENTION_TILES = [(128, 128, 8, 3), (128, 64, 8, 3), (128, 64, 4, 3), (64, 64, 4, 3)]


class Replay:
    """Ten calls in a CUDA graph, so that the host's time does not count."""

    CALLS = 10

    def __init__(self, call: Call) -> None:
        call()
        torch.cuda.synchronize()
        self.graph = torch.cuda.CUDAGraph()
        # torch.cuda.graph would also collect garbage, which takes longer than most kernels.
        with torch.cuda.stream(torch.cuda.Stream()):
            self.graph.capture_begin()
            for _ in range(self.CALLS):
                call()
            self.graph.capture_end()

    def microseconds(self, replays: int = 15, idle_cycles: int = 0) -> float:
        """The card first spins for `idle_cycles`, in which a busy host can queue the replay."""
        times = []
        for _ in range(replays):
            start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
            if idle_cycles:
                torch.cuda._sleep(idle_cycles)
            start.record()
            self.graph.replay()
            end.record()
            end.synchronize()
            times.append(start.elapsed_time(end) * 1e3 / self.CALLS)
        return float(statistics.median(times))


@dataclass
class Contest:
    tensors: list[Any]
    """The inputs, then the output."""
    expected: Any
    libraries: dict[str, Call]
    triton: list[Callable[..., Any]]
    """With warmup=True each only compiles."""

    @property
    def error_limit(self) -> float:
        limits = {torch.float16: 2e-3, torch.bfloat16: 8e-3}
        return limits.get(self.tensors[-1].dtype, 1e-6)

    def measure_error(self, call: Call) -> float:
        """Relative, in the Euclidean norm. An element that is not written makes it NaN."""
        output = self.tensors[-1]
        output.fill_(float("nan") if output.is_floating_point() else 1 << 30)
        returned = call()
        result = returned if isinstance(returned, torch.Tensor) else output
        return float((result.float() - self.expected).norm() / self.expected.norm())


def _random(dtype: str, *shape: int) -> Any:
    values = torch.randn(*shape, device="cuda")
    return (values * 16 if dtype == "i8" else values).to(TYPES[dtype])


def _triton(kernel: Any, workgroups: int, *arguments: Any, **options: int) -> Callable[..., Any]:
    return partial(kernel.run, *arguments, grid=(workgroups,), warmup=False, **options)


def make_gemm(problem: Gemm, with_triton: bool) -> Contest:
    m, n, k, dtype, trans_b = problem.m, problem.n, problem.k, problem.dtype, problem.trans_b
    a, b = _random(dtype, m, k), _random(dtype, *((n, k) if trans_b else (k, n)))
    right = b.T if trans_b else b
    result = {"fp8": torch.bfloat16, "i8": torch.int32}.get(dtype, a.dtype)
    c, one = torch.empty(m, n, device="cuda", dtype=result), torch.ones((), device="cuda")
    triton = []
    for bm, bn, bk, warps, stages in GEMM_TILES if with_triton else []:
        arguments = (a, b, c, m, n, k, trans_b, bm, bn, bk, 4, 1)
        tiles = -(-m // bm) * -(-n // bn)
        triton.append(
            _triton(triton_kernels.gemm, tiles, *arguments, num_warps=warps, num_stages=stages)
        )
    libraries: dict[str, Call] = {"cuBLAS": partial(torch.matmul, a, right, out=c)}
    if dtype == "fp8":
        libraries = {"cuBLASLt": partial(torch._scaled_mm, a, right, one, one, out_dtype=result)}
    elif dtype == "i8":
        libraries = {"cuBLASLt": partial(torch._int_mm, a, right, out=c)}
    return Contest([a, b, c], a.float() @ right.float(), libraries, triton)


def make_attention(problem: Attention, with_triton: bool) -> Contest:
    heads, length, size, causal = problem.heads, problem.keys, problem.width, problem.causal
    q, o = (_random(problem.dtype, problem.batch, heads, problem.queries, size) for _ in "qo")
    k, v = (_random(problem.dtype, problem.batch, problem.kv_heads, length, size) for _ in "kv")

    def attend(backend: Any, *inputs: Any) -> Any:
        with sdpa_kernel(backend):
            return torch.nn.functional.scaled_dot_product_attention(
                *inputs, is_causal=causal, enable_gqa=inputs[0].shape[1] != inputs[1].shape[1]
            )

    triton = []
    for bm, bn, warps, stages in ATTENTION_TILES if with_triton else []:
        arguments = (q, k, v, o, heads, length, size, causal, bm, bn, 1)
        tiles = heads * length // bm
        triton.append(
            _triton(triton_kernels.attention, tiles, *arguments, num_warps=warps, num_stages=stages)
        )
    libraries: dict[str, Call] = {}
    backends = {"cuDNN": SDPBackend.CUDNN_ATTENTION, "Flash2": SDPBackend.FLASH_ATTENTION}
    for name, backend in backends.items():
        # A library refuses the shapes that it has no kernel for.
        with suppress(RuntimeError):
            attend(backend, q, k, v)
            libraries[name] = partial(attend, backend, q, k, v)
    wide = [x.float().repeat_interleave(heads // x.shape[1], 1) for x in (q, k, v)]
    return Contest([q, k, v, o], attend(SDPBackend.EFFICIENT_ATTENTION, *wide), libraries, triton)


def make_contest(problem: Problem, with_triton: bool) -> Contest:
    """Triton's kernels take plain problems in f16."""
    with_triton &= problem.dtype == "f16"
    if isinstance(problem, Gemm):
        return make_gemm(problem, with_triton)
    plain = Attention(problem.heads, problem.keys, problem.width, "f16", causal=problem.causal)
    return make_attention(problem, with_triton and problem == plain)
