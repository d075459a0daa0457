"""The peers on an NVIDIA GPU: cuBLAS, cuDNN and FlashAttention through PyTorch, and Triton.

A `Contest` holds one problem's tensors, its result in f32, and a call for each peer.
"""

import statistics
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from benchmarks.peers import triton_kernels

Call = Callable[[], Any]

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

    def microseconds(self, replays: int = 15) -> float:
        times = []
        for _ in range(replays):
            start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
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

    def measure_error(self, call: Call) -> float:
        """Relative, in the Euclidean norm. An element that is not written makes it NaN."""
        output = self.tensors[-1]
        output.fill_(float("nan"))
        returned = call()
        result = returned if isinstance(returned, torch.Tensor) else output
        return float((result.float() - self.expected).norm() / self.expected.norm())


def _random(*shape: int) -> Any:
    return torch.randn(*shape, device="cuda", dtype=torch.float16)


def _triton(kernel: Any, workgroups: int, *arguments: Any, **options: int) -> Callable[..., Any]:
    return partial(kernel.run, *arguments, grid=(workgroups,), warmup=False, **options)


def make_gemm(m: int, n: int, k: int, trans_b: bool) -> Contest:
    a, b, c = _random(m, k), _random(n, k) if trans_b else _random(k, n), _random(m, n)
    right = b.T if trans_b else b
    triton = []
    for bm, bn, bk, warps, stages in GEMM_TILES:
        arguments = (a, b, c, m, n, k, trans_b, bm, bn, bk, 4, 1)
        tiles = -(-m // bm) * -(-n // bn)
        triton.append(
            _triton(triton_kernels.gemm, tiles, *arguments, num_warps=warps, num_stages=stages)
        )
    libraries: dict[str, Call] = {"cuBLAS": partial(torch.matmul, a, right, out=c)}
    return Contest([a, b, c], a.float() @ right.float(), libraries, triton)


def make_attention(heads: int, length: int, size: int, causal: bool) -> Contest:
    q, k, v, o = (_random(1, heads, length, size) for _ in range(4))

    def attend(backend: Any, *inputs: Any) -> Any:
        with sdpa_kernel(backend):
            return torch.nn.functional.scaled_dot_product_attention(*inputs, is_causal=causal)

    triton = []
    for bm, bn, warps, stages in ATTENTION_TILES:
        arguments = (q, k, v, o, heads, length, size, causal, bm, bn, 1)
        tiles = heads * length // bm
        triton.append(
            _triton(triton_kernels.attention, tiles, *arguments, num_warps=warps, num_stages=stages)
        )
    libraries: dict[str, Call] = {
        "cuDNN": partial(attend, SDPBackend.CUDNN_ATTENTION, q, k, v),
        "Flash2": partial(attend, SDPBackend.FLASH_ATTENTION, q, k, v),
    }
    expected = attend(SDPBackend.MATH, q.float(), k.float(), v.float())
    return Contest([q, k, v, o], expected, libraries, triton)
