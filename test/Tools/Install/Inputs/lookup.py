"""Writes a model whose row for id i is (2i, 2i + 1), for ids up to 9."""

import sys

import numpy as np
from onnx import TensorProto, helper, numpy_helper, save

graph = helper.make_graph(
    [helper.make_node("Gather", ["table", "ids"], ["rows"])],
    "lookup",
    [helper.make_tensor_value_info("ids", TensorProto.INT64, ["count"])],
    [helper.make_tensor_value_info("rows", TensorProto.FLOAT, ["count", 2])],
    [numpy_helper.from_array(np.arange(20, dtype="f").reshape(10, 2), "table")],
)
save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), sys.argv[1])
