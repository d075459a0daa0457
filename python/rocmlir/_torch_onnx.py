"""Writes a graph of PyTorch's as ONNX, with PyTorch's own exporter."""

import logging
import re
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib.util import find_spec
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any, cast

import torch
from torch import Tensor, fx

from rocmlir._torch_graphs import aten, name_size, sample

# The first with Attention.
OPSET = 23
HOST = torch.device("cpu")
# A type and a shape, whose lengths may be symbolic.
Port = tuple[torch.dtype, Sequence[Any]]


class Refusal(Exception):
    """The exporter or the compiler cannot take a graph."""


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


def respell(node: fx.Node) -> Any:
    """A target with the same result, where the exporter's ONNX for the node's would not do."""
    # Those become sequences.
    if node.target in (aten.split.Tensor, aten.split_with_sizes.default):
        return _cut
    if node.target is aten.unbind.int:
        return _unbind
    if node.target is aten.select_scatter.default:
        return _put
    # ONNX's Slice may run past the end of a table. Here PyTorch has made sure that it does not.
    if node.target is aten.slice.Tensor and len(node.args) == 4:
        x, dim, start, end = cast(Any, fx.map_arg(node.args, lambda each: each.meta["val"]))
        length = name_size(node.meta["val"].shape[dim])
        if length and not name_size(x.shape[dim]) and end is not None and sample(start or 0) >= 0:
            return _look_up if length == name_size(end - (start or 0)) else node.target
    return node.target


def summarise(error: BaseException) -> str:
    while error.__cause__:
        error = error.__cause__
    line = next(iter(str(error).strip().splitlines()), type(error).__name__)
    # Neither a temporary file nor a node of the export means anything to the user.
    return re.sub(r"^.*?\.onnx'?: | '(node|val)_\w+'|\. Failure message.*", "", line)


@contextmanager
def _quietly() -> Iterator[None]:
    """A failure gets our own line."""
    loggers = [logging.getLogger(name) for name in ("torch.onnx", "torch._subclasses.fake_tensor")]
    levels = [each.level for each in loggers]
    try:
        for each in loggers:
            each.setLevel(logging.CRITICAL)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    finally:
        for each, level in zip(loggers, levels, strict=True):
            each.setLevel(level)


def _trace(module: fx.GraphModule, ports: Sequence[Port]) -> Any:
    examples = [torch.empty(list(map(sample, shape)), dtype=dtype) for dtype, shape in ports]
    open_axes = [
        {axis: torch.export.Dim.AUTO for axis, length in enumerate(shape) if name_size(length)}
        for _, shape in ports
    ]
    program = torch.export.export(module, tuple(examples), dynamic_shapes=open_axes, strict=False)
    return torch.onnx.export(
        program, dynamo=True, opset_version=OPSET, optimize=False, verbose=False
    )


def export(
    module: fx.GraphModule, ports: Sequence[Port], path: Path
) -> tuple[list[str], list[str]]:
    """Gives the names of the inputs and of the outputs."""
    if not find_spec("onnxscript"):
        raise Refusal("PyTorch's exporter needs the package onnxscript")
    try:
        # A new thread has none of the caller's modes, such as autocast.
        with _quietly(), ThreadPoolExecutor(1) as thread:
            exported = thread.submit(_trace, module, ports).result()
    except Exception as error:
        raise Refusal(f"PyTorch's exporter: {summarise(error)}") from error
    graph = exported.model.graph
    # These differ between processes, and the cache knows a model by its contents.
    for owner in graph, *graph.all_nodes():
        owner.metadata_props.clear()
    # The exporter does not know which axes are equal.
    for value, (_, shape) in zip(graph.inputs, ports, strict=True):
        value.shape = value.shape.copy()
        for axis, length in enumerate(shape):
            if not isinstance(value.shape[axis], int):
                value.shape[axis] = name_size(length)
    exported.save(path)
    return [value.name for value in graph.inputs], [value.name for value in graph.outputs]
