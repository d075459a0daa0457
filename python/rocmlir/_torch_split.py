"""Cuts a graph of pure operators into parts that we run, and what is left to PyTorch."""

import operator
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import torch
from torch import fx
from torch.fx.experimental.symbolic_shapes import free_unbacked_symbols

from rocmlir._torch_graphs import aten, is_light, list_tensors, log, logger
from rocmlir._torch_onnx import Refusal
from rocmlir._torch_parts import Part

PRODUCTS = (aten.linear, aten.mm, aten.addmm, aten.bmm, aten.baddbmm, aten.mv, aten.convolution)
FAST_PATHS = aten._native_multi_head_attention, aten._transformer_encoder_layer_fwd
EXTREMES = aten.amax, aten.amin, aten.aminmax, aten.argmax, aten.argmin, aten.max, aten.min


def _find_op(node: fx.Node) -> Any:
    return getattr(node.target, "overloadpacket", node.target)


def _name(node: fx.Node) -> str:
    if node.target is operator.getitem:
        return _name(node.all_input_nodes[0])
    op = getattr(node.target, "overloadpacket", None)
    return str(op) if op else getattr(node.target, "__name__", node.name).strip("_")


def _list_operands(node: fx.Node) -> list[fx.Node]:
    """With the light nodes that it reads through."""
    found = dict.fromkeys(node.all_input_nodes)
    for operand in node.all_input_nodes:
        if is_light(operand):
            found |= dict.fromkeys(_list_operands(operand))
    return list(found)


def _find_objection(node: fx.Node, device: torch.device) -> str | None:
    """What can be told without exporting it."""
    op, operands = _find_op(node), _list_operands(node)
    values = [x.meta.get("val") for x in (node, *operands) if x.op != "get_attr"]
    tensors, results = list_tensors(values), list_tensors(values[0])
    if getattr(node.target, "namespace", "aten") not in ("aten", "prims"):
        return "it is no basic operator"
    if op in FAST_PATHS:
        return "it is a whole layer; call torch.backends.mha.set_fastpath_enabled(False)"
    if not results:
        return "it gives no tensor"
    for x in tensors:
        if x.layout != torch.strided:
            return "it has a sparse tensor"
        if x.is_complex() or x.dtype == torch.float64:
            return f"it computes in {x.dtype}"
    if torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ()):
        return "it draws random numbers"
    if op in EXTREMES and node.all_input_nodes[0].meta["val"].is_floating_point():
        return "in ONNX it would pass over NaN"
    if any(isinstance(x, torch.SymFloat) for x in values):
        return "it takes a float that changes"
    if free_unbacked_symbols([*tensors, *(x for x in values if isinstance(x, torch.SymInt))]):
        return "a size or a number depends on the data"
    if any(n == 0 for x in results for n in x.shape if isinstance(n, int)):
        return "it gives an empty tensor"
    # A constant goes into the model, wherever it lies.
    for x in results + list_tensors([x.meta.get("val") for x in operands if not is_light(x)]):
        if x.device != device:
            return f"it has a tensor on {x.device}, not on {device}"
    return None


def _classify(node: fx.Node) -> Hashable:
    """Equal for nodes that can be expected to fare alike."""

    def describe(operand: fx.Node) -> Any:
        types = [(x.dtype, x.dim()) for x in list_tensors(operand.meta.get("val"))]
        return types, operand.target if is_light(operand) else None

    return node.target, repr(fx.map_arg((node.args, node.kwargs), describe))


class _Splitter:
    def __init__(
        self, module: fx.GraphModule, products: Sequence[fx.Node], options: Mapping[str, Any]
    ) -> None:
        self.module, self.products, self.options = module, set(products), options
        self.device = list_tensors(products[-1].meta["val"])[0].device
        # Why each node is left to PyTorch.
        self.refused: dict[fx.Node, str] = {}
        for node in module.graph.nodes:
            is_operator = node.op == "call_function" and not is_light(node)
            if is_operator and (why := _find_objection(node, self.device)):
                self.refused[node] = why
        self.graph = fx.Graph()
        self.copies: dict[fx.Node, fx.Node] = {}

    def find_culprits(self, suspects: Sequence[fx.Node]) -> dict[Hashable, str]:
        """Tries the nodes side by side, and halves a set that fails."""
        outputs = [
            result
            for node in suspects
            for result in ([node] if isinstance(node.meta["val"], torch.Tensor) else node.users)
        ]
        try:
            Part(self.module, [*suspects, *outputs], outputs, self.device).check()
        except Refusal as refusal:
            if len(suspects) == 1:
                return {_classify(suspects[0]): str(refusal)}
            half = len(suspects) // 2
            return self.find_culprits(suspects[:half]) | self.find_culprits(suspects[half:])
        return {}

    def copy(self, node: fx.Node) -> fx.Node:
        if node not in self.copies:
            self.copies[node] = self.graph.node_copy(node, self.copy)
        return self.copies[node]

    def add(self, nodes: Sequence[fx.Node], may_search: bool) -> None:
        """PyTorch's operators keep their order, so random numbers and side effects do too."""
        run: dict[fx.Node, None] = {}
        # Those of PyTorch's that follow the run.
        waiting: dict[fx.Node, None] = {}

        def finish() -> None:
            self.add_run(list(run), may_search)
            for node in waiting:
                self.copy(node)
            run.clear()
            waiting.clear()

        for node in nodes:
            source = node.all_input_nodes[0] if node.target is operator.getitem else node
            if source not in self.refused:
                if any(operand in waiting for operand in _list_operands(node)):
                    finish()
                run[node] = None
            elif waiting or any(operand in run for operand in _list_operands(node)):
                waiting[node] = None
            else:
                self.copy(node)
        finish()

    def add_run(self, nodes: Sequence[fx.Node], may_search: bool) -> None:
        if self.products.isdisjoint(nodes):
            for node in nodes:
                self.copy(node)
            return
        inside = set(nodes)

        def escapes(node: fx.Node) -> bool:
            return any(escapes(x) if is_light(x) else x not in inside for x in node.users)

        outputs = list(filter(escapes, nodes))
        try:
            part = Part(self.module, nodes, outputs, self.device)
            part.load(self.options)
        except Refusal as refusal:
            self.recover(nodes, refusal, may_search)
            return
        results = self.graph.call_function(part.run, tuple(map(self.copy, part.inputs)))
        for index, node in enumerate(outputs):
            self.copies[node] = self.graph.call_function(operator.getitem, (results, index))

    def recover(self, nodes: Sequence[fx.Node], refusal: Refusal, may_search: bool) -> None:
        kinds = {node: _classify(node) for node in nodes if node.target is not operator.getitem}
        samples = list({kind: node for node, kind in kinds.items()}.values())
        if culprits := may_search and self.find_culprits(samples):
            self.refused |= {node: culprits[k] for node, k in kinds.items() if k in culprits}
        else:
            self.refused |= dict.fromkeys(nodes, str(refusal))
        self.add(nodes, False)

    def report(self) -> None:
        names: dict[str, dict[str, None]] = {}
        for node, why in self.refused.items():
            if node.target is not operator.getitem:
                names.setdefault(why, {})[_name(node)] = None
        if names:
            log({", ".join(listed): why for why, listed in names.items()})


def split_graph(module: fx.GraphModule, attention: object, options: Mapping[str, Any]) -> Any:
    """`attention` is the target that stands for it. `options` are for each Model."""
    nodes = [node for node in module.graph.nodes if node.op == "call_function"]
    ops = {node: _find_op(node) for node in nodes}
    products = [node for node, op in ops.items() if op in (attention, *PRODUCTS, *FAST_PATHS)]
    if not products:
        logger.info("rocmlir: a graph with no matrix product runs in PyTorch")
        return module.forward
    if aten.as_strided in ops.values() or aten.as_strided_scatter in ops.values():
        log({"a whole graph": "as_strided depends on how its tensors lie in memory"})
        return module.forward
    splitter = _Splitter(module, products, options)
    for node in module.graph.find_nodes(op="placeholder"):
        splitter.copy(node)
    splitter.add([node for node in nodes if not is_light(node)], True)
    splitter.copy(module.graph.output_node())
    splitter.report()
    return fx.GraphModule(module, splitter.graph).forward
