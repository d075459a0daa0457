"""Some nodes of a PyTorch graph as a Model, by way of PyTorch's ONNX exporter.

Weights stay inputs. PyTorch cannot tell of every write to one, so a copy could go stale.
"""

import logging
import operator
import re
import shutil
import tempfile
import warnings
import weakref
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib.util import find_spec
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any, cast

import torch
from torch import Tensor, fx

from rocmlir._cache import CompileError, run_tool
from rocmlir._model import TOOL, Model

aten = torch.ops.aten
logger = logging.getLogger("rocmlir")
# The first with Attention.
OPSET = 23
HOST = torch.device("cpu")


class Refusal(Exception):
    """The exporter or the compiler cannot take a part."""


def log(reasons: Mapping[str, str]) -> None:
    """One line with what is left to PyTorch, and why."""
    listed = "; ".join(f"{what} ({why})" for what, why in reasons.items())
    logger.warning("rocmlir: left to PyTorch: %s", listed)


def list_tensors(value: object) -> list[Tensor]:
    if isinstance(value, (list, tuple)):
        return [tensor for item in value for tensor in list_tensors(item)]
    return [value] if isinstance(value, Tensor) else []


def is_light(node: fx.Node) -> bool:
    """A view, a constant or arithmetic on sizes. Whoever reads one makes it anew."""
    if node.op != "call_function":
        return bool(node.op == "get_attr")
    if node.target is operator.getitem:
        return is_light(node.all_input_nodes[0])
    if isinstance(node.meta.get("val"), (torch.SymInt, torch.SymFloat, torch.SymBool, int)):
        return node.target is not aten._local_scalar_dense.default
    return getattr(node.target, "is_view", False) or node.target is aten.lift_fresh_copy.default


def _example(length: Any) -> int:
    """Unlike int(), this adds no guard. A length that depends on the data has no example."""
    return int((length.node.hint or 0) if isinstance(length, torch.SymInt) else length)


def _symbol(length: Any) -> str | None:
    is_open = isinstance(length, torch.SymInt) and not length.node.expr.is_number
    return str(length.node.expr) if is_open else None


def order_axes(tensor: Tensor) -> list[int]:
    """Outermost first. Those that do not move through memory keep their places."""
    strides = list(map(_example, tensor.stride()))
    moving = [axis for axis, n in enumerate(tensor.shape) if _example(n) > 1 and strides[axis]]
    ordered = iter(sorted(moving, key=lambda axis: -strides[axis]))
    return [next(ordered) if axis in moving else axis for axis in range(tensor.dim())]


def undo_order(order: Sequence[int]) -> list[int]:
    return sorted(range(len(order)), key=order.__getitem__)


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


def _respell(node: fx.Node) -> Any:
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
        length = _symbol(node.meta["val"].shape[dim])
        if length and not _symbol(x.shape[dim]) and end is not None and _example(start or 0) >= 0:
            return _look_up if length == _symbol(end - (start or 0)) else node.target
    return node.target


def _summarise(error: BaseException) -> str:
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


class Part:
    """`run` takes the values of `inputs`, tensors and then sizes, and gives those of `outputs`."""

    def __init__(
        self,
        module: fx.GraphModule,
        nodes: Sequence[fx.Node],
        outputs: Sequence[fx.Node],
        device: torch.device,
    ) -> None:
        self._module, self._nodes, self._outputs, self._device = module, nodes, outputs, device
        inside, seen = set(nodes), dict.fromkeys(nodes)
        queue = list(seen)
        for node in queue:
            if node in inside or is_light(node):
                queue += [x for x in node.all_input_nodes if x not in seen]
                seen |= dict.fromkeys(node.all_input_nodes)
        given = [node for node in seen if node not in inside and not is_light(node)]
        tensors = [node for node in given if isinstance(node.meta["val"], Tensor)]
        # A tensor goes in with its axes as they lie in memory, so a transposed one is no copy.
        self._orders = [order_axes(node.meta["val"]) for node in tensors]
        self._shapes = [
            [node.meta["val"].shape[axis] for axis in order]
            for node, order in zip(tensors, self._orders, strict=True)
        ]
        self._sizes = [node for node in given if not isinstance(node.meta["val"], Tensor)]
        # A size that no tensor shows goes in as the length of one more.
        shown = {None, *(_symbol(length) for shape in self._shapes for length in shape)}
        rulers = [node for node in self._sizes if _symbol(node.meta["val"]) not in shown]
        self._shapes += [[node.meta["val"]] for node in rulers]
        self.inputs = tensors + rulers
        self._names = [f"input{index}" for index in range(len(self.inputs))]
        self._turned = [
            (i, order) for i, order in enumerate(self._orders) if order != sorted(order)
        ]
        self._output_orders = [order_axes(node.meta["val"]) for node in outputs]
        self._fallback: fx.GraphModule | None = None

    def _extract(self, is_for_export: bool) -> fx.GraphModule:
        """A module on the tensors that the model takes and gives. It is exported on the host."""
        graph = fx.Graph()
        ports = [graph.placeholder(name) for name in self._names]
        constants: dict[str, Tensor] = {}
        copies: dict[fx.Node, Any] = {}

        def permute(node: fx.Node, order: list[int]) -> fx.Node:
            is_plain = order == sorted(order)
            return node if is_plain else graph.call_function(aten.permute.default, (node, order))

        def place(value: Any) -> Any:
            if isinstance(value, fx.Node):
                return copy(value)
            return HOST if is_for_export and isinstance(value, torch.device) else value

        def copy(node: fx.Node) -> Any:
            if node in copies:
                return copies[node]
            if node.op == "get_attr":
                constant = operator.attrgetter(str(node.target))(self._module)
                name = f"constant{len(constants)}"
                constants[name] = constant.cpu() if is_for_export else constant
                return copies.setdefault(node, graph.get_attr(name))
            args, kwargs = fx.node.map_aggregate((node.args, node.kwargs), place)
            return copies.setdefault(node, graph.call_function(_respell(node), args, kwargs))

        for node, port, order in zip(self.inputs, ports, self._orders, strict=False):
            copies[node] = permute(port, undo_order(order))
        axes = {
            _symbol(length): (port, axis)
            for port, shape in zip(ports, self._shapes, strict=True)
            for axis, length in enumerate(shape)
        }
        for node in self._sizes:
            size = node.meta["val"]
            name = _symbol(size)
            copies[node] = graph.call_function(aten.sym_size.int, axes[name]) if name else int(size)
        for node in self._nodes:
            copy(node)
        graph.output(tuple(map(permute, map(copy, self._outputs), self._output_orders)))
        return fx.GraphModule(constants, graph).eval()

    def _export(self) -> Path:
        if not find_spec("onnxscript"):
            raise Refusal("PyTorch's exporter needs onnxscript: pip install 'rocmlir[torch]'")
        dtypes = [getattr(node.meta["val"], "dtype", torch.int32) for node in self.inputs]
        open_axes = [
            {axis: torch.export.Dim.AUTO for axis, length in enumerate(shape) if _symbol(length)}
            for shape in self._shapes
        ]

        def export() -> Any:
            examples = tuple(
                torch.empty(list(map(_example, shape)), dtype=dtype, device=HOST)
                for shape, dtype in zip(self._shapes, dtypes, strict=True)
            )
            program = torch.export.export(
                self._extract(True), examples, dynamic_shapes=open_axes, strict=False
            )
            return torch.onnx.export(
                program, dynamo=True, opset_version=OPSET, optimize=False, verbose=False
            )

        try:
            # A new thread has none of the caller's modes, such as autocast.
            with _quietly(), ThreadPoolExecutor(1) as thread:
                exported = thread.submit(export).result()
        except Exception as error:
            raise Refusal(f"PyTorch's exporter: {_summarise(error)}") from error
        self._tidy(exported.model)
        folder = tempfile.mkdtemp(prefix="rocmlir-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        exported.save(path := Path(folder) / "graph.onnx")
        return path

    def _tidy(self, model: Any) -> None:
        """Equal sizes get one name, and what differs between runs goes, so the cache can serve."""
        model.graph.metadata_props.clear()
        for node in model.graph.all_nodes():
            node.metadata_props.clear()
        for port, shape in zip(model.graph.inputs, self._shapes, strict=True):
            port.shape = port.shape.copy()
            for axis, length in enumerate(shape):
                if not isinstance(port.shape[axis], int):
                    port.shape[axis] = _symbol(length)
        self._names = [port.name for port in model.graph.inputs]
        self._results = [port.name for port in model.graph.outputs]

    def check(self) -> None:
        """Raises what `load` most likely would, but compiles nothing."""
        try:
            run_tool(TOOL, ["plan", "--quiet", "--arch=gfx942", str(self._export())])
        except CompileError as error:
            if "needs fixed sizes" not in str(error):
                raise Refusal(_summarise(error)) from error

    def load(self, options: Mapping[str, Any]) -> None:
        if self._device.type not in ("cpu", "cuda"):
            raise Refusal(f"its tensors are on {self._device}")
        try:
            self._model = Model(self._export(), device=self._device.index, **options)
        except CompileError as error:
            raise Refusal(_summarise(error)) from error

    def run(self, *values: Any) -> list[Tensor]:
        tensors = list(values)
        for index, order in self._turned:
            tensors[index] = tensors[index].permute(order)
        try:
            for index in range(len(self._orders), len(tensors)):
                tensors[index] = torch.empty(tensors[index], dtype=torch.int32, device=self._device)
            named = self._model(
                dict(zip(self._names, map(Tensor.contiguous, tensors), strict=True))
            )
            results = [named[name] for name in self._results]
        except (ValueError, CompileError) as error:
            if not self._fallback:
                log({"a call, and any later one like it": _summarise(error)})
                self._fallback = self._extract(False)
            results = self._fallback(*tensors)
        return [
            result if order == sorted(order) else result.permute(undo_order(order))
            for result, order in zip(results, self._output_orders, strict=True)
        ]
