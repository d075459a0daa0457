"""The backend of torch.compile: from the graph that Dynamo captures to one of pure operators."""

import threading
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from types import FunctionType
from typing import Any

import torch
from torch import Tensor, fx
from torch._dynamo.backends.common import aot_autograd
from torch._subclasses.fake_tensor import FakeTensor
from torch.fx.experimental.symbolic_shapes import free_unbacked_symbols
from torch.nn import functional

from rocmlir import _torch_ops
from rocmlir._torch_graphs import aten, list_tensors, log, order_axes, undo_order
from rocmlir._torch_split import split_graph

# PyTorch's exporter keeps its state in globals.
_exporting = threading.RLock()


def _fix_floats(graph: fx.Graph) -> None:
    """With dynamic=True each float, such as a norm's epsilon, comes as a tensor on the host."""
    for node in graph.find_nodes(op="call_method", target="item"):
        number = node.meta.get("example_value")
        if isinstance(number, torch.SymFloat) and number.node.has_hint():
            # Reading it makes Dynamo guard its value.
            _replace_with_constant(node, float(number))


def _replace_with_constant(node: fx.Node, value: object) -> None:
    def choose(operand: fx.Node) -> Any:
        return value if operand is node else operand

    for user in list(node.users):
        user.args, user.kwargs = fx.map_arg(user.args, choose), fx.map_arg(user.kwargs, choose)
    node.graph.erase_node(node)


def _has_plain_tensors(node: fx.Node) -> bool:
    """A subclass, such as a quantised weight, may know only PyTorch's own operators."""
    tensors = list_tensors([x.meta.get("example_value") for x in node.all_input_nodes])
    is_plain = all(type(x) is FakeTensor and x.layout == torch.strided for x in tensors)
    return is_plain and not free_unbacked_symbols(tensors)


def _keep_whole(ours: Any, theirs: Any, order: list[int] | None) -> Callable[..., Tensor]:
    """PyTorch would lower its own operator for its own kernels, but leaves ours as it is."""

    def call(*args: Any, **kwargs: Any) -> Tensor:
        try:
            result: Tensor = ours(*args, **kwargs)
        except (TypeError, ValueError):
            result = theirs(*args, **kwargs)
        # The views that follow were checked against PyTorch's layout.
        if order is not None and order_axes(result) != order:
            result = result.permute(order).contiguous().permute(undo_order(order))
        return result

    return call


def _open_multi_head_attention() -> Callable[..., Any]:
    """Dynamo does not look inside that function, so this is a copy that finds our attention."""
    theirs = functional.multi_head_attention_forward
    attend = _keep_whole(
        _torch_ops.scaled_dot_product_attention, functional.scaled_dot_product_attention, None
    )
    names = theirs.__globals__ | {"scaled_dot_product_attention": attend}
    ours = FunctionType(theirs.__code__, names, "multi_head_attention", theirs.__defaults__)
    # While it is traced, it calls itself by its name.
    names[theirs.__name__] = ours
    return ours


def _attend(
    q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None, causal: bool, scale: float | None
) -> Tensor:
    """rocmlir::sdpa, in a form that means the same to PyTorch's kernels and to ONNX."""
    if scale == 0:
        q, scale = q * 0, 1.0
    if mask is not None:
        mask = mask.expand(-1, -1, -1, k.shape[2])
        if causal:
            queries, keys = (torch.arange(x.shape[2], device=x.device) for x in (q, k))
            hidden = -torch.inf if mask.is_floating_point() else False
            mask, causal = torch.where(keys <= queries[:, None], mask, hidden), False
    is_grouped = bool(q.shape[1] != k.shape[1])
    return functional.scaled_dot_product_attention(
        q, k, v, mask, is_causal=causal, scale=scale, enable_gqa=is_grouped
    )


def _fix_widths(node: fx.Node) -> None:
    """Kernels need these lengths when they are compiled. Reading one makes Dynamo guard it."""
    shapes = [x.shape for x in list_tensors(fx.map_arg(node.args[:3], lambda n: n.meta["val"]))]
    if node.target is _attend:
        widths = [length for shape in shapes for length in shape[1::2]]
    else:
        widths = list(shapes[1])
    for width in widths:
        if isinstance(width, torch.SymInt) and width.node.has_hint():
            int(width)


def _compile_pure(module: fx.GraphModule, _: object, options: Mapping[str, Any]) -> Any:
    restored = {
        torch.ops.rocmlir.sdpa.default: _attend,
        torch.ops.rocmlir.linear.default: aten.linear.default,
    }
    for node in module.graph.nodes:
        if node.target in restored:
            node.target = restored[node.target]
            _fix_widths(node)
        elif node.target in (aten.view.default, aten._unsafe_view.default):
            # Nothing is written in place any more, and our results may have other strides.
            node.target = aten.reshape.default
    module.recompile()
    compiled: Callable[..., Any] | None = None

    # The exporter cannot run while PyTorch compiles, so it waits for the first call.
    def run(inputs: list[Any]) -> Any:
        nonlocal compiled
        if compiled is None:
            with _exporting:
                compiled = compiled or split_graph(module, _attend, options)
        return compiled(*inputs)

    run._boxed_call = True  # type: ignore[attr-defined]
    return run


def _needs_gradients(graph: fx.Graph) -> bool:
    def list_examples(nodes: Sequence[fx.Node]) -> list[Tensor]:
        return list_tensors([node.meta.get("example_value") for node in nodes])

    # An input that is written in place is a result too.
    written = [x for x in list_examples(graph.find_nodes(op="placeholder")) if x.grad_fn]
    results = list_examples(graph.output_node().all_input_nodes)
    return any(x.requires_grad for x in results) or (torch.is_grad_enabled() and bool(written))


def backend(
    module: fx.GraphModule,
    example_inputs: Sequence[Any],
    *,
    options: Mapping[str, Any] | None = None,
    mode: str | None = None,
) -> Any:
    """Runs a graph as models of ours, and what those cannot take in PyTorch.

    `options` are `arch` and `progress`, as for rocmlir.Model.
    """
    if mode not in (None, "default"):
        raise ValueError(f"the backend rocmlir has no mode '{mode}'")
    if unknown := set(options or ()) - {"arch", "progress"}:
        raise ValueError(f"the backend rocmlir takes arch and progress, not {unknown}")
    if _needs_gradients(module.graph):
        log({"a whole graph": "it needs gradients; call it under torch.no_grad()"})
        return module.forward

    _fix_floats(module.graph)
    twins = {
        functional.scaled_dot_product_attention: _torch_ops.scaled_dot_product_attention,
        functional.linear: _torch_ops.linear,
    }
    for node in module.graph.nodes:
        if node.target is functional.multi_head_attention_forward and _has_plain_tensors(node):
            node.target = _open_multi_head_attention()
        elif node.target in twins and _has_plain_tensors(node):
            order = order_axes(node.meta["example_value"])
            node.target = _keep_whole(twins[node.target], node.target, order)
    module.recompile()
    compiler = aot_autograd(fw_compiler=partial(_compile_pure, options=options or {}))
    return compiler(module, example_inputs)
