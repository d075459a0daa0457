"""Some nodes of a PyTorch graph as a Model.

Weights stay inputs. PyTorch cannot tell of every write to one, so a copy could go stale.
"""

import operator
import shutil
import tempfile
import weakref
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, fx

from rocmlir._cache import CompileError, run_tool
from rocmlir._model import TOOL, Model
from rocmlir._native import Error
from rocmlir._torch_graphs import aten, is_light, log, name_size, order_axes, sample, undo_order
from rocmlir._torch_onnx import HOST, Refusal, export, summarise
from rocmlir._torch_respell import respell

# No open axis is longer.
LONGEST_RULER = 2**20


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
        # A size that no tensor shows goes in as the length of one more, a ruler.
        shown = {None, *(name_size(length) for shape in self._shapes for length in shape)}
        rulers = [node for node in self._sizes if name_size(node.meta["val"]) not in shown]
        self._shapes += [[node.meta["val"]] for node in rulers]
        self.inputs = tensors + rulers
        self._turned = [
            (i, order) for i, order in enumerate(self._orders) if order != sorted(order)
        ]
        self._output_orders = [order_axes(node.meta["val"]) for node in outputs]
        self._is_verified = False
        self._fallback: fx.GraphModule | None = None

    def _extract(self, is_for_export: bool) -> fx.GraphModule:
        """Its tensors are in the model's layouts. For export, they are on the host."""
        graph = fx.Graph()
        ports = [graph.placeholder(f"input{index}") for index in range(len(self.inputs))]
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
            return copies.setdefault(node, graph.call_function(respell(node), args, kwargs))

        for node, port, order in zip(self.inputs, ports, self._orders, strict=False):
            copies[node] = permute(port, undo_order(order))
        axes = {
            name_size(length): (port, axis)
            for port, shape in zip(ports, self._shapes, strict=True)
            for axis, length in enumerate(shape)
        }
        for node in self._sizes:
            if not (name := name_size(node.meta["val"])):
                copies[node] = sample(node.meta["val"])
            elif is_for_export or node not in self.inputs:
                copies[node] = graph.call_function(aten.sym_size.int, axes[name])
            else:
                copies[node] = ports[self.inputs.index(node)]
        for node in self._nodes:
            copy(node)
        graph.output(tuple(map(permute, map(copy, self._outputs), self._output_orders)))
        return fx.GraphModule(constants, graph).eval()

    def _export(self) -> Path:
        # A model that needs fixed sizes reads its file again for each.
        folder = tempfile.mkdtemp(prefix="rocmlir-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        path = Path(folder) / "graph.onnx"
        dtypes = [getattr(node.meta["val"], "dtype", torch.int32) for node in self.inputs]
        ports = list(zip(dtypes, self._shapes, strict=True))
        self._names, self._results = export(self._extract(True), ports, path)
        return path

    def check(self) -> None:
        """Raises what `load` most likely would, but compiles nothing."""
        try:
            run_tool(TOOL, ["plan", "--quiet", "--arch=gfx942", str(self._export())])
        except CompileError as error:
            if "needs fixed sizes" not in str(error):
                raise Refusal(summarise(error)) from error

    def load(self, options: Mapping[str, Any]) -> None:
        if self._device.type not in ("cpu", "cuda"):
            raise Refusal(f"its tensors are on {self._device}")
        try:
            self._model = Model(self._export(), device=self._device.index, **options)
        except Error as error:
            raise Refusal(summarise(error)) from error

    def _make_ruler(self, length: int) -> Tensor:
        if not 0 < length <= LONGEST_RULER:
            raise ValueError(f"a whole number is {length}, not from 1 to {LONGEST_RULER}")
        return torch.empty(length, dtype=torch.int32, device=self._device)

    def _verify(self, results: Sequence[Tensor]) -> None:
        """Nothing else compares what the exporter made of the nodes with what they are."""
        for node, order, result in zip(self._outputs, self._output_orders, results, strict=True):
            right = node.meta["val"]
            fits = (result.dtype, result.dim()) == (right.dtype, right.dim()) and all(
                name_size(right.shape[axis]) or sample(right.shape[axis]) == length
                for axis, length in zip(order, result.shape, strict=True)
            )
            if not fits:
                raise ValueError(f"the export gives {node.name} another type or shape")
        self._is_verified = True

    def run(self, *values: Any) -> list[Tensor]:
        given, count = list(values), len(self._orders)
        for index, order in self._turned:
            given[index] = given[index].permute(order)
        try:
            tensors = *map(Tensor.contiguous, given[:count]), *map(self._make_ruler, given[count:])
            named = self._model(dict(zip(self._names, tensors, strict=True)))
            results = [named[name] for name in self._results]
            if not self._is_verified:
                self._verify(results)
        except (ValueError, CompileError) as error:
            if not self._fallback:
                log({"a call, and any later one like it": summarise(error)})
                self._fallback = self._extract(False)
            results = self._fallback(*given)
        return [
            result if order == sorted(order) else result.permute(undo_order(order))
            for result, order in zip(results, self._output_orders, strict=True)
        ]
