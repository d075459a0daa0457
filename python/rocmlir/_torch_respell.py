"""Operators in other words, where the ONNX that PyTorch's exporter has for them would not do."""

import operator
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

import torch
from torch import Tensor, fx
from torch.fx.experimental.symbolic_shapes import statically_known_true

from rocmlir._torch_graphs import aten, find_op, name_size, read_arguments, sample

HALVES = torch.float16, torch.bfloat16


def _cut(x: Tensor, lengths: Any, dim: int = 0) -> list[Tensor]:
    pieces = torch.split(x, lengths, dim)
    starts = accumulate((piece.shape[dim] for piece in pieces), initial=0)
    return [aten.slice(x, dim, start, end) for start, end in pairwise(starts)]


def _unbind(x: Tensor, dim: int = 0) -> list[Tensor]:
    return [x.select(dim, index) for index in range(x.shape[dim])]


def _put(x: Tensor, part: Tensor, dim: int, index: Any) -> Tensor:
    start = index + x.shape[dim] if index < 0 else index
    return x.slice_scatter(part.unsqueeze(dim), dim, start, start + 1)


def _look_up(x: Tensor, dim: int, start: Any, end: Any) -> Tensor:
    return x.index_select(dim, torch.arange(start or 0, end, device=x.device))


def _copy(x: Tensor, source: Tensor, non_blocking: bool = False) -> Tensor:
    return source.to(x.dtype).expand(x.shape).clone()


def _keep(x: Tensor, dim: int) -> Tensor:
    return x


def _mean(
    x: Tensor, dim: Sequence[int] | None, keepdim: bool = False, dtype: torch.dtype | None = None
) -> Tensor:
    return x.to(dtype or x.dtype).mean(list(dim or range(x.dim())), keepdim)


def _divide(x: Any, y: Any, rounding_mode: str | None) -> Tensor:
    if rounding_mode is None:
        return torch.div(x, y)
    x = x if isinstance(x, Tensor) else torch.full_like(y, x)
    return torch.floor_divide(x - x.fmod(y) if rounding_mode == "trunc" else x, y)


def _divide_sizes(x: Any, y: Any) -> Any:
    return (x - x % y) // y


def _multiply(_: Tensor, x: Tensor, y: Tensor, beta: float, alpha: float = 1) -> Tensor:
    return x.bmm(y) * alpha


def _accumulate_in_f32(target: Any, result: torch.dtype) -> Any:
    def widened(x: Tensor, *args: Any, dtype: object = None, **kwargs: Any) -> Any:
        return target(x.to(result).float(), *args, **kwargs).to(result)

    return widened


ALWAYS = {
    # These become sequences.
    aten.split.Tensor: _cut,
    aten.split_with_sizes.default: _cut,
    aten.unbind.int: _unbind,
    aten.select_scatter.default: _put,
    # It would not broadcast.
    aten.copy.default: _copy,
    # It would convert only the result.
    aten.mean.dim: _mean,
    # It would divide integers as floats.
    aten.div.Tensor_mode: _divide,
}


def respell(node: fx.Node) -> Any:
    """A target with the same result as the node's."""
    if node.target in ALWAYS:
        return ALWAYS[node.target]
    operands: Any = fx.map_arg(node.args, lambda each: each.meta.get("val"))
    # The exporter widens these itself, and then forgets to narrow the result.
    if find_op(node) in (aten.sum, aten.prod, aten.cumsum) and node.meta["val"].dtype in HALVES:
        return _accumulate_in_f32(node.target, node.meta["val"].dtype)
    # ONNX rounds towards zero.
    if node.target is operator.floordiv and not all(
        statically_known_true(n >= 0) for n in operands
    ):
        return _divide_sizes
    # ONNX refuses an axis that is longer than 1.
    if node.target is aten.squeeze.dim and node.meta["val"].dim() == operands[0].dim():
        return _keep
    # The addend may then hold anything, NaN too.
    if node.target is aten.baddbmm.default and read_arguments(node)["beta"] == 0:
        return _multiply
    # ONNX's Slice may run past the end of a table. Here PyTorch has made sure that it does not.
    if node.target is aten.slice.Tensor and len(operands) == 4:
        x, dim, start, end = operands
        length = name_size(node.meta["val"].shape[dim])
        if length and not name_size(x.shape[dim]) and end is not None and sample(start or 0) >= 0:
            return _look_up if length == name_size(end - (start or 0)) else node.target
    return node.target
