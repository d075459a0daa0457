"""Cuts a graph of pure operators into parts that we run, and what is left to PyTorch."""

import operator
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import torch
from torch import fx

from rocmlir._torch_graphs import aten, find_op, is_light, list_operands, list_tensors, log, logger
from rocmlir._torch_objections import FAST_PATHS, find_objection
from rocmlir._torch_onnx import Refusal
from rocmlir._torch_parts import Part

PRODUCTS = (aten.linear, aten.mm, aten.addmm, aten.bmm, aten.baddbmm, aten.mv, aten.convolution)


def _name(node: fx.Node) -> str:
    if node.target is operator.getitem:
        return _name(node.all_input_nodes[0])
    op = getattr(node.target, "overloadpacket", None)
    return str(op) if op else getattr(node.target, "__name__", node.name).strip("_")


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
            if is_operator and (why := find_objection(node, self.device)):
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
                if any(operand in waiting for operand in list_operands(node)):
                    finish()
                run[node] = None
            elif waiting or any(operand in run for operand in list_operands(node)):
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
    ops = {node: find_op(node) for node in nodes}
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
