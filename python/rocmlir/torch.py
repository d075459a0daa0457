"""PyTorch operators, `torch.ops.rocmlir.gemm` and `.attention`, which torch.compile can trace.

gemm has a gradient; attention is for inference.
"""

from typing import Any

import torch
from torch import Tensor

from rocmlir import _ops
from rocmlir._attention import attention as attend
from rocmlir._frameworks import FRAMEWORK_TYPES, element_type


def _gemm(a: Tensor, b: Tensor) -> Tensor:
    return _ops.gemm(a, b)


def _describe_gemm(a: Tensor, b: Tensor) -> Tensor:
    dtype = _ops.gemm_type(element_type(a.dtype), element_type(b.dtype))
    shape = (*torch.broadcast_shapes(a.shape[:-2], b.shape[:-2]), a.shape[-2], b.shape[-1])
    return a.new_empty(shape, dtype=getattr(torch, FRAMEWORK_TYPES[dtype]))


def _keep_operands(ctx: Any, inputs: tuple[Tensor, Tensor], output: Tensor) -> None:
    ctx.save_for_backward(*inputs)


def _gemm_gradients(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor | None]:
    a, b = ctx.saved_tensors
    for_a, for_b = ctx.needs_input_grad
    return (
        gemm(gradient, b.mT).sum_to_size(a.shape) if for_a else None,
        gemm(a.mT, gradient).sum_to_size(b.shape) if for_b else None,
    )


def _attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    bias: Tensor | None = None,
    scale: float | None = None,
    causal: bool = False,
) -> Tensor:
    return attend(q, k, v, bias=bias, scale=scale, causal=causal)


def _describe_attention(q: Tensor, k: Tensor, v: Tensor, *rest: object, **named: object) -> Tensor:
    return q.new_empty((*q.shape[:-1], v.shape[-1]))


gemm = torch.library.custom_op("rocmlir::gemm", _gemm, mutates_args=())
gemm.register_fake(_describe_gemm)
gemm.register_autograd(_gemm_gradients, setup_context=_keep_operands)
attention = torch.library.custom_op("rocmlir::attention", _attention, mutates_args=())
attention.register_fake(_describe_attention)
