"""Writes a graph of PyTorch's as ONNX, with PyTorch's own exporter."""

import logging
import re
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from torch import fx

from rocmlir._torch_graphs import name_size, sample

# The first with Attention.
OPSET = 23
HOST = torch.device("cpu")
# A type and a shape, whose lengths may be symbolic.
Port = tuple[torch.dtype, Sequence[Any]]


class Refusal(Exception):
    """The exporter or the compiler cannot take a graph."""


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
