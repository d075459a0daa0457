"""PyTorch operators on our kernels, and PyTorch's own signatures on top of those."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.attention.bias import CausalBias, CausalVariant

from rocmlir import _ops
from rocmlir._attention import attention as attend
from rocmlir._frameworks import FRAMEWORK_TYPES, element_type
from rocmlir._linear import linear as apply_layer

FLOATS = torch.float16, torch.bfloat16, torch.float32


def _gemm(a: Tensor, b: Tensor) -> Tensor:
    product: Tensor = _ops.gemm(a, b)
    return product


def _describe_gemm(a: Tensor, b: Tensor) -> Tensor:
    dtype = _ops.gemm_type(element_type(a.dtype), element_type(b.dtype))
    batch = torch.broadcast_shapes(a.shape[:-2], b.shape[:-2])  # type: ignore[no-untyped-call,unused-ignore]
    shape = (*batch, a.shape[-2], b.shape[-1])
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
    result: Tensor = attend(q, k, v, bias=bias, scale=scale, causal=causal)
    return result


def _describe_attention(q: Tensor, k: Tensor, v: Tensor, *rest: object, **named: object) -> Tensor:
    return q.new_empty((*q.shape[:-1], v.shape[-1]))


def _sdpa(
    q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None, causal: bool, scale: float | None
) -> Tensor:
    """On four axes. `mask` holds booleans or a bias."""
    out = _describe_sdpa(q, k, v)
    if out.numel() == 0 or k.shape[2] == 0:
        return out.zero_()
    bias, mask = (mask, None) if mask is not None and mask.is_floating_point() else (None, mask)
    attend(q, k, v, bias=bias, mask=mask, scale=scale, causal=causal, out=out)
    return out


def _describe_sdpa(q: Tensor, k: Tensor, v: Tensor, *rest: object) -> Tensor:
    """Heads that were cut out of each token's row go back there, so joining them is no copy."""
    batch, heads, length, _ = q.shape
    if q.stride(1) < q.stride(2):
        return q.new_empty((batch, length, heads, v.shape[3])).transpose(1, 2)
    return q.new_empty((batch, heads, length, v.shape[3]))


def _linear(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    out = _describe_linear(x, weight)
    if out.numel() == 0 or x.numel() == 0:
        return out.zero_() if bias is None else out.copy_(bias)
    apply_layer(x.reshape(-1, x.shape[-1]), weight, bias=bias, out=out.view(-1, out.shape[-1]))
    return out


def _describe_linear(x: Tensor, weight: Tensor, *rest: object) -> Tensor:
    return x.new_empty((*x.shape[:-1], weight.shape[0]))


def _no_gradient(gradient: Tensor, shape: Sequence[int], name: str) -> Tensor:
    raise NotImplementedError(
        f"rocmlir's {name} has no gradient, since it is for inference; train with PyTorch's own"
    )


def _refuse_gradients(op: Any, name: str) -> None:
    """The error comes from an operator, since torch.compile traces gradients that nobody needs."""

    def keep_shapes(ctx: Any, inputs: Sequence[Any], output: Tensor) -> None:
        ctx.operands = [(x.shape, x.dtype) if isinstance(x, Tensor) else None for x in inputs]

    def gradients(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        return tuple(
            no_gradient(gradient, operand[0], name).to(operand[1]) if is_needed else None
            for operand, is_needed in zip(ctx.operands, ctx.needs_input_grad, strict=False)
        )

    op.register_autograd(gradients, setup_context=keep_shapes)


def _define(name: str, run: Any, describe: Any) -> Any:
    op = torch.library.custom_op(f"rocmlir::{name}", run, mutates_args=())
    op.register_fake(describe)
    return op


gemm = _define("gemm", _gemm, _describe_gemm)
gemm.register_autograd(_gemm_gradients, setup_context=_keep_operands)
no_gradient = _define("no_gradient", _no_gradient, lambda like, shape, _: like.new_empty(shape))
attention = _define("attention", _attention, _describe_attention)
_refuse_gradients(attention, "attention")
_refuse_gradients(_define("sdpa", _sdpa, _describe_sdpa), "scaled_dot_product_attention")
_refuse_gradients(_define("linear", _linear, _describe_linear), "linear")


def _autocast(tensor: Tensor) -> Tensor:
    device = tensor.device.type
    if device != "meta" and torch.is_autocast_enabled(device) and tensor.dtype in FLOATS:
        return tensor.to(torch.get_autocast_dtype(device))
    return tensor


def _check_operands(names: str, tensors: Sequence[Tensor]) -> None:
    for x in tensors:
        if x.is_nested or x.layout != torch.strided:
            raise TypeError(f"{names} must be dense tensors, not nested or sparse ones")
        if x.dtype != tensors[0].dtype or x.dtype not in FLOATS:
            given = ", ".join([str(y.dtype) for y in tensors])
            raise TypeError(f"{names} must all be float16, bfloat16 or float32, not {given}")


def _broadcasts(shape: Sequence[int], target: Sequence[int]) -> bool:
    return len(shape) <= len(target) and all(
        shape[-axis] == target[-axis] or shape[-axis] == 1 for axis in range(1, len(shape) + 1)
    )


def _with_rank(tensor: Tensor, rank: int) -> Tensor:
    return tensor[(None,) * (rank - tensor.dim())] if tensor.dim() < rank else tensor


def _with_batch(tensor: Tensor, batch: Sequence[int]) -> Tensor:
    """With all axes before the heads as one, since that one may change with no new kernel."""
    if len(batch) == 1 and tensor.shape[0] == batch[0]:
        return tensor
    return tensor.expand(*batch, -1, -1, -1).reshape(math.prod(batch), *tensor.shape[-3:])


def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    """As torch.nn.functional's, for inference. A query that sees no key gives zeros."""
    if dropout_p != 0:
        raise ValueError(
            f"rocmlir's attention has no dropout, but dropout_p is {dropout_p}; call eval() first"
        )
    operands = [_autocast(x) for x in (query, key, value)]
    _check_operands("query, key and value", operands)
    rank = max(query.dim(), key.dim(), value.dim())
    # Three axes are a batch and no heads, unless they are grouped.
    lacks_heads = rank == 3 and not enable_gqa

    def arrange(x: Tensor) -> Tensor:
        return _with_rank(x, 3).unsqueeze(1) if lacks_heads else _with_rank(x, max(rank, 4))

    q, k, v = (arrange(x) for x in operands)
    leading = [max(n) if min(n) else 0 for n in zip(*[x.shape[:-2] for x in (q, k, v)])]  # noqa: B905
    batch, heads = leading[:-1], q.shape[-3] if enable_gqa else leading[-1]
    fits = min(query.dim(), key.dim(), value.dim()) >= 2
    fits = fits and q.shape[-1] == k.shape[-1] != 0 and k.shape[-2] == v.shape[-2]
    for x in q, k, v:
        own = x.shape[-3]
        fits = fits and _broadcasts(x.shape[:-3], batch)
        fits = fits and (own == heads or own == 1 or (enable_gqa and own > 0 and heads % own == 0))
    if not fits:
        raise ValueError(
            "attention needs (..., Hq, L, E), (..., H, S, E) and (..., H, S, Ev), where the "
            "leading axes broadcast or, with enable_gqa, H divides Hq; not "
            f"{tuple(query.shape)}, {tuple(key.shape)} and {tuple(value.shape)}"
        )
    shape = (*(batch if lacks_heads else (*batch, heads)), q.shape[-2], v.shape[-1])[-rank:]

    if isinstance(attn_mask, CausalBias):
        # It only stands for a mask.
        counts = attn_mask.seq_len_q, attn_mask.seq_len_kv
        shift = counts[1] - counts[0] if attn_mask.variant == CausalVariant.LOWER_RIGHT else 0
        attn_mask = q.new_ones(counts, dtype=torch.bool).tril(shift)
    if attn_mask is not None:
        attn_mask = _autocast(attn_mask)
        if attn_mask.dtype != torch.bool and attn_mask.dtype not in FLOATS:
            raise TypeError(f"attn_mask must hold booleans or floats, not {attn_mask.dtype}")
        scores = (*shape[:-1], k.shape[-2])
        if not _broadcasts(attn_mask.shape, scores):
            raise ValueError(
                f"attn_mask of {tuple(attn_mask.shape)} does not broadcast to {scores}"
            )
        attn_mask = arrange(attn_mask)
        if len(batch) > 1:
            is_shared = math.prod(attn_mask.shape[:-3]) == 1
            attn_mask = attn_mask.flatten(0, -4) if is_shared else _with_batch(attn_mask, batch)
    q, k, v = (_with_batch(x, batch) for x in (q, k, v))
    if q.shape[1] != heads:
        q = q.expand(-1, heads, -1, -1)
    if k.shape[1] != v.shape[1]:
        k, v = (x.repeat_interleave(heads // x.shape[1], 1) for x in (k, v))
    result: Tensor = torch.ops.rocmlir.sdpa(q, k, v, attn_mask, is_causal, scale)
    return result if rank == 4 else result.reshape(shape)


def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """As torch.nn.functional's, for inference."""
    x, weight = _autocast(input), _autocast(weight)
    bias = None if bias is None else _autocast(bias)
    _check_operands("input, weight and bias", [x, weight] if bias is None else [x, weight, bias])
    if x.dim() == 0 or weight.dim() not in (1, 2) or x.shape[-1] != weight.shape[-1]:
        raise ValueError(
            f"linear needs (..., K) and (N, K) or (K,), not {tuple(x.shape)} and "
            f"{tuple(weight.shape)}"
        )
    shape = (*x.shape[:-1], *weight.shape[:-1])
    if bias is not None and not _broadcasts(bias.shape, shape):
        raise ValueError(f"a bias of {tuple(bias.shape)} does not broadcast to {shape}")
    is_fused = bias is not None and bias.dim() == 1 and bias.shape == weight.shape[:-1]
    result: Tensor = torch.ops.rocmlir.linear(x, _with_rank(weight, 2), bias if is_fused else None)
    result = result if weight.dim() == 2 else result.squeeze(-1)
    return result if is_fused or bias is None else result + bias
