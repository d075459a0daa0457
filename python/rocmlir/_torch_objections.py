"""Why an operator must be left to PyTorch."""

import math

import torch
from torch import fx
from torch.fx.experimental.symbolic_shapes import free_unbacked_symbols

from rocmlir._torch_graphs import (
    aten,
    find_op,
    is_light,
    list_operands,
    list_tensors,
    read_arguments,
)

FAST_PATHS = aten._native_multi_head_attention, aten._transformer_encoder_layer_fwd
# PyTorch's exporter gives many operators another meaning with no error: it takes a batch norm in
# training for one in inference, and lets logaddexp overflow. So these are listed one by one. Add a
# name only after reading its translation in onnxscript, or its decomposition.
FAITHFUL = """
    addmm baddbmm bmm convolution dot linear mm mv
    _fused_rms_norm _log_softmax _native_batch_norm_legit _native_batch_norm_legit_no_training
    _safe_softmax _softmax _weight_norm_interface linalg_vector_norm native_group_norm
    native_layer_norm
    _adaptive_avg_pool2d avg_pool2d avg_pool3d max_pool2d_with_indices max_pool3d_with_indices
    all any cumsum mean prod std sum var var_mean
    _prelu_kernel elu gelu glu hardsigmoid hardswish hardtanh leaky_relu relu sigmoid silu softplus
    tanh threshold
    abs add addcdiv addcmul ceil clamp clamp_max clamp_min cos div erf exp exp2 floor fmod frac lerp
    log log10 log2 maximum minimum mul nan_to_num neg pow reciprocal round rsqrt rsub sin sqrt sub
    tan trunc
    bitwise_and bitwise_not bitwise_or bitwise_xor eq ge gt isinf isnan isneginf isposinf le
    logical_and logical_not logical_or logical_xor lt masked_fill ne where
    _to_copy _unsafe_index cat clone constant_pad_nd copy embedding flip gather index index_put
    index_select pixel_unshuffle repeat roll select_scatter slice_scatter stack tril triu
    reflection_pad1d reflection_pad2d reflection_pad3d replication_pad1d replication_pad2d
    replication_pad3d convert_element_type
    arange empty empty_like eye fill full full_like linspace new_empty new_full new_ones new_zeros
    ones ones_like scalar_tensor zero zeros zeros_like
""".split()  # noqa: SIM905
# These are faithful on integers.
EXTREMES = "amax", "amin", "aminmax", "argmax", "argmin", "max", "min"
STEPS = "floor_divide", "remainder", "sign"
DIFFERS = "its ONNX is not known to give the same result"


def _find_difference(node: fx.Node) -> str | None:
    name, given = find_op(node).__name__, read_arguments(node)
    has_floats = any(
        x.is_floating_point() for x in list_tensors([node.meta["val"], *given.values()])
    )
    if (name in EXTREMES and has_floats) or math.isinf(given.get("ord", 2)):
        return "in ONNX it would pass over NaN"
    if name in (*EXTREMES, *STEPS) or given.get("rounding_mode"):
        return DIFFERS if has_floats else None
    is_misread = (
        given.get("divisor_override") is not None
        or given.get("input_scale", 1) != 1
        or (given.get("training") and given.get("running_mean") is not None)
        or (name in ("all", "any") and node.meta["val"].dtype != torch.bool)
        or ("ord" in given and given["keepdim"] and given["dim"] is None)
    )
    return DIFFERS if is_misread or name not in FAITHFUL else None


def find_objection(node: fx.Node, device: torch.device) -> str | None:
    """What can be told without exporting it."""
    op, operands = find_op(node), list_operands(node)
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
    if isinstance(op, torch._ops.OpOverloadPacket) and (why := _find_difference(node)):
        return why
    if any(isinstance(x, torch.SymFloat) for x in values):
        return "it takes a float that changes"
    if free_unbacked_symbols([*tensors, *(x for x in values if isinstance(x, torch.SymInt))]):
        return "a size or a number depends on the data"
    # A batch norm also gives statistics, which are empty and never read.
    read = results if len(results) == 1 else list_tensors([x.meta.get("val") for x in node.users])
    if any(n == 0 for x in read for n in x.shape if isinstance(n, int)):
        return "it gives an empty tensor"
    # A constant goes into the model, wherever it lies.
    for x in results + list_tensors([x.meta.get("val") for x in operands if not is_light(x)]):
        if x.device != device:
            return f"it has a tensor on {x.device}, not on {device}"
    return None
