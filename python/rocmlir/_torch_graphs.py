"""What the parts of the torch.compile backend ask of a graph's nodes and values."""

import logging
import operator
from collections.abc import Mapping, Sequence
from typing import Any, cast

import torch
from torch import Tensor, fx

aten = torch.ops.aten
logger = logging.getLogger("rocmlir")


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


def find_op(node: fx.Node) -> Any:
    return getattr(node.target, "overloadpacket", node.target)


def list_operands(node: fx.Node) -> list[fx.Node]:
    """With the light nodes that it reads through."""
    found = dict.fromkeys(node.all_input_nodes)
    for operand in node.all_input_nodes:
        if is_light(operand):
            found |= dict.fromkeys(list_operands(operand))
    return list(found)


def read_arguments(node: fx.Node) -> dict[str, Any]:
    """Those of an operator by name, with its defaults, and an example for each tensor."""
    declared = cast(Any, node.target)._schema.arguments
    given = dict(zip((each.name for each in declared), node.args, strict=False)) | node.kwargs
    examples: Any = fx.map_arg(given, lambda each: each.meta.get("val"))
    return {each.name: examples.get(each.name, each.default_value) for each in declared}


def sample(length: Any) -> int:
    """Unlike int(), this adds no guard. A length that depends on the data has no example."""
    return int((length.node.hint or 0) if isinstance(length, torch.SymInt) else length)


def name_size(length: Any) -> str | None:
    """None for a fixed one."""
    is_open = isinstance(length, torch.SymInt) and not length.node.expr.is_number
    return str(length.node.expr) if is_open else None


def order_axes(tensor: Tensor) -> list[int]:
    """Outermost first. Those that do not move through memory keep their places."""
    strides = list(map(sample, tensor.stride()))
    moving = [axis for axis, n in enumerate(tensor.shape) if sample(n) > 1 and strides[axis]]
    ordered = iter(sorted(moving, key=lambda axis: -strides[axis]))
    return [next(ordered) if axis in moving else axis for axis in range(tensor.dim())]


def undo_order(order: Sequence[int]) -> list[int]:
    return sorted(range(len(order)), key=order.__getitem__)
