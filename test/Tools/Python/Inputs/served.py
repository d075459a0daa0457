"""A small model to serve: y = table[ids] @ weights + x, and total, the sum of each row of y."""

import numpy as np
import onnx
from encoder import Builder

ROWS, WIDTH, LONGEST = 10, 16, 40
random = np.random.RandomState(0)
TABLE, WEIGHTS, PLACES = (
    random.randint(-3, 4, (rows, WIDTH)).astype("f") for rows in (ROWS, WIDTH, LONGEST)
)


def write(path, shape=("batch", "length")):
    """A table of positions limits the length."""
    b = Builder(17)
    ids = b.input("ids", onnx.TensorProto.INT64, list(shape))
    x = b.input("x", onnx.TensorProto.FLOAT, [*shape, WIDTH])
    places = b("Gather", PLACES, b("Range", 0, b("Gather", b("Shape", ids), 1), 1))
    y = b("Add", b("MatMul", b("Add", b("Gather", TABLE, ids), places), WEIGHTS), x)
    b.output("y", y)
    b.output("total", b.along("ReduceSum", y, [2], keepdims=0))
    onnx.save(b.finish(), path)
    return path


def make_inputs(batch, length, dtype=np.int64):
    return {
        "ids": random.randint(0, ROWS, (batch, length)).astype(dtype),
        "x": random.randint(-3, 4, (batch, length, WIDTH)).astype("f"),
    }


def compute(inputs):
    ids = inputs["ids"].astype(np.int64)
    y = (TABLE[ids] + PLACES[: ids.shape[1]]) @ WEIGHTS + inputs["x"]
    return {"y": y, "total": y.sum(2)}
