"""Inputs, and what NumPy makes of them."""

import numpy as np

random = np.random.default_rng(0)


def whole(*shape, dtype=np.float16):
    """Small whole numbers, whose products are exact."""
    return random.integers(-3, 4, shape).astype(dtype)


def normal(*shape, dtype=np.float16):
    return random.normal(size=shape).astype(dtype)


def attention(q, k, v, scale=None, bias=0, causal=False, sinks=-np.inf):
    q, k, v = (np.asarray(x, np.float64) for x in (q, k, v))
    if q.ndim > 2:
        k, v = (np.repeat(x, q.shape[-3] // x.shape[-3], -3) for x in (k, v))
    scores = q @ k.swapaxes(-1, -2) * (scale or q.shape[-1] ** -0.5) + bias
    if causal:
        scores = np.where(np.tri(*scores.shape[-2:]), scores, -np.inf)
    lse = np.logaddexp(np.logaddexp.reduce(scores, -1), sinks)
    return np.exp(scores - lse[..., None]) @ v, lse


def write_model(path):
    """y = table[ids] @ weights, for any number of ids."""
    from onnx import TensorProto, helper, numpy_helper, save

    table, weights = whole(10, 16, dtype=np.float32), whole(16, 8, dtype=np.float32)
    graph = helper.make_graph(
        [
            helper.make_node("Gather", ["table", "ids"], ["rows"]),
            helper.make_node("MatMul", ["rows", "weights"], ["y"]),
        ],
        "model",
        [helper.make_tensor_value_info("ids", TensorProto.INT64, ["count"])],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, ["count", 8])],
        [numpy_helper.from_array(table, "table"), numpy_helper.from_array(weights, "weights")],
    )
    save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), path)
    return table @ weights
