"""Builds BERT-style encoders with seeded weights, so that tests and benchmarks need no download.

The weights have the names and layouts of transformers' BertModel.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

Array = NDArray[Any]

# A weight repeats after this prime number of elements. No two of its rows are equal, yet a package
# compresses a hundredfold and so is easy to copy to another machine.
PERIOD = 8191


@dataclass(frozen=True)
class Config:
    """The defaults are BERT-base."""

    layers: int = 12
    hidden: int = 768
    heads: int = 12
    ffn: int = 3072
    vocabulary: int = 30522
    positions: int = 512


def make_weights(config: Config) -> dict[str, Array]:
    random = np.random.RandomState(0)
    weights: dict[str, Array] = {}

    def add(name: str, shape: tuple[int, ...], spread: float, mean: float = 0) -> None:
        weights[name] = np.resize(random.normal(mean, spread, PERIOD).astype(np.float32), shape)

    def add_linear(name: str, inputs: int, outputs: int) -> None:
        add(f"{name}.weight", (outputs, inputs), 1 / math.sqrt(inputs))
        add(f"{name}.bias", (outputs,), 0.1)

    def add_norm(name: str) -> None:
        add(f"{name}.LayerNorm.weight", (config.hidden,), 0.1, 1)
        add(f"{name}.LayerNorm.bias", (config.hidden,), 0.1)

    tables = {"word": config.vocabulary, "position": config.positions, "token_type": 2}
    for table, rows in tables.items():
        add(f"embeddings.{table}_embeddings.weight", (rows, config.hidden), 0.05)
    add_norm("embeddings")
    for index in range(config.layers):
        layer = f"encoder.layer.{index}"
        for part in ("self.query", "self.key", "self.value", "output.dense"):
            add_linear(f"{layer}.attention.{part}", config.hidden, config.hidden)
        add_norm(f"{layer}.attention.output")
        add_linear(f"{layer}.intermediate.dense", config.hidden, config.ffn)
        add_linear(f"{layer}.output.dense", config.ffn, config.hidden)
        add_norm(f"{layer}.output")
    return weights


def make_inputs(batch: int, sequence: int, vocabulary: int) -> dict[str, Array]:
    """The first sentence is whole and each further one has more padding."""
    random = np.random.RandomState(1)
    lengths = np.linspace(sequence, (sequence + 3) // 4, batch).astype(np.int64)[:, None]
    mask = (np.arange(sequence) < lengths).astype(np.int64)
    return {
        "input_ids": random.randint(1, vocabulary, mask.shape, np.int64) * mask,
        "attention_mask": mask,
        "token_type_ids": (np.arange(sequence) >= lengths // 2) * mask,
    }


class Builder:
    """Writes an ONNX graph. Operands that are not names become constants."""

    def __init__(self, opset: int) -> None:
        self.opset = opset
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self.inputs: list[onnx.ValueInfoProto] = []
        self.outputs: list[onnx.ValueInfoProto] = []

    def input(self, name: str, element: int, shape: list[int | str]) -> str:
        self.inputs.append(helper.make_tensor_value_info(name, element, shape))
        return name

    def output(self, name: str, value: str, element: int = TensorProto.FLOAT) -> None:
        self.nodes.append(helper.make_node("Identity", [value], [name]))
        self.outputs.append(helper.make_tensor_value_info(name, element, None))

    def constant(self, value: Any) -> str:
        array = np.asarray(value, np.float32 if isinstance(value, float) else None)
        self.constants.append(numpy_helper.from_array(array, f"constant{len(self.constants)}"))
        return str(self.constants[-1].name)

    def many(self, count: int, op: str, *operands: Any, **attributes: Any) -> list[str]:
        names = [each if isinstance(each, str) else self.constant(each) for each in operands]
        results = [f"{op}{len(self.nodes)}" + "'" * index for index in range(count)]
        self.nodes.append(helper.make_node(op, names, results, **attributes))
        return results

    def __call__(self, op: str, *operands: Any, **attributes: Any) -> str:
        return self.many(1, op, *operands, **attributes)[0]

    def along(self, op: str, value: Any, axes: list[int], **attributes: Any) -> str:
        """For the operators whose axes moved from an attribute to an input."""
        if self.opset >= (13 if op in ("Squeeze", "Unsqueeze", "ReduceSum") else 18):
            return self(op, value, axes, **attributes)
        return self(op, value, axes=axes, **attributes)

    def finish(self) -> onnx.ModelProto:
        graph = helper.make_graph(self.nodes, "graph", self.inputs, self.outputs, self.constants)
        opsets = [helper.make_opsetid("", self.opset)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)


class EncoderBuilder(Builder):
    """Keeps layer norm and GELU whole where the opset has them.

    `attention` imitates an exporter: "eager" adds the mask to scaled scores, "sdpa" scales Q and K
    and expands the mask, and "where" fills masked scores and spells the softmax out.
    """

    def __init__(self, config: Config, opset: int, attention: str) -> None:
        super().__init__(opset)
        self.config, self.attention, self.weights = config, attention, make_weights(config)

    def linear(self, x: str, name: str) -> str:
        product = self("MatMul", x, self.weights[f"{name}.weight"].T)
        return self("Add", self.weights[f"{name}.bias"], product)

    def norm(self, x: str, name: str) -> str:
        scale, bias = (self.weights[f"{name}.LayerNorm.{part}"] for part in ("weight", "bias"))
        if self.opset >= 17:
            return self("LayerNormalization", x, scale, bias, epsilon=1e-12)
        centered = self("Sub", x, self.along("ReduceMean", x, [-1]))
        variance = self.along("ReduceMean", self("Pow", centered, 2.0), [-1])
        normal = self("Div", centered, self("Sqrt", self("Add", variance, 1e-12)))
        return self("Add", self("Mul", normal, scale), bias)

    def gelu(self, x: str) -> str:
        if self.opset >= 20:
            return self("Gelu", x)
        step = self("Add", self("Erf", self("Div", x, math.sqrt(2))), 1.0)
        return self("Mul", self("Mul", x, step), 0.5)

    def shape_of(self, x: str, *tail: int) -> str:
        return self("Concat", self("Slice", self("Shape", x), [0], [2]), list(tail), axis=0)

    def weigh(self, q: str, k: str, mask: str) -> str:
        lowest = float(np.finfo(np.float32).min)
        root = math.sqrt(self.config.hidden // self.config.heads)
        mask = self.along("Unsqueeze", mask, [1, 2])
        if self.attention == "where":
            scores = self("MatMul", self("Div", q, root), k)
            hidden = self("Expand", self("Equal", mask, 0), self("Shape", scores))
            scores = self("Where", hidden, lowest, scores)
            powers = self("Exp", self("Sub", scores, self.along("ReduceMax", scores, [3])))
            return self("Div", powers, self.along("ReduceSum", powers, [3]))
        if self.attention == "sdpa":
            scores = self("MatMul", self("Mul", q, root**-0.5), self("Mul", k, root**-0.5))
            mask = self("Expand", mask, self("Shape", scores))
        else:
            scores = self("Div", self("MatMul", q, k), root)
        bias = self("Mul", self("Sub", 1.0, self("Cast", mask, to=TensorProto.FLOAT)), lowest)
        return self("Softmax", self("Add", scores, bias), axis=3)

    def layer(self, x: str, mask: str, name: str) -> str:
        split = self.shape_of(x, self.config.heads, -1)
        orders = {"query": [0, 2, 1, 3], "key": [0, 2, 3, 1], "value": [0, 2, 1, 3]}
        projections = (self.linear(x, f"{name}.attention.self.{part}") for part in orders)
        q, k, v = (
            self("Transpose", self("Reshape", projection, split), perm=order)
            for projection, order in zip(projections, orders.values(), strict=True)
        )
        heads = self("Transpose", self("MatMul", self.weigh(q, k, mask), v), perm=[0, 2, 1, 3])
        merged = self("Reshape", heads, self.shape_of(heads, -1))
        x = self("Add", self.linear(merged, f"{name}.attention.output.dense"), x)
        x = self.norm(x, f"{name}.attention.output")
        inner = self.gelu(self.linear(x, f"{name}.intermediate.dense"))
        x = self("Add", self.linear(inner, f"{name}.output.dense"), x)
        return self.norm(x, f"{name}.output")

    def encode(self) -> str:
        ids, mask, types = (
            self.input(name, TensorProto.INT64, ["batch_size", "sequence_length"])
            for name in ("input_ids", "attention_mask", "token_type_ids")
        )
        positions = self("Range", 0, self("Gather", self("Shape", ids), 1), 1)
        words, kinds, places = (
            self("Gather", self.weights[f"embeddings.{table}_embeddings.weight"], indices)
            for table, indices in (("word", ids), ("token_type", types), ("position", positions))
        )
        x = self.norm(self("Add", self("Add", words, kinds), places), "embeddings")
        for index in range(self.config.layers):
            x = self.layer(x, mask, f"encoder.layer.{index}")
        return x

    def pool(self, x: str) -> str:
        """The mean of the tokens that are not padding, scaled to length 1."""
        mask = self.along("Unsqueeze", self("Cast", "attention_mask", to=TensorProto.FLOAT), [2])
        mask = self("Expand", mask, self("Shape", x))
        total = self.along("ReduceSum", self("Mul", x, mask), [1], keepdims=0)
        mean = self(
            "Div", total, self("Clip", self.along("ReduceSum", mask, [1], keepdims=0), 1e-9)
        )
        return self("Div", mean, self("Clip", self.along("ReduceL2", mean, [1]), 1e-12))


def make_encoder(
    config: Config, opset: int = 17, attention: str = "eager", pooled: bool = False
) -> onnx.ModelProto:
    builder = EncoderBuilder(config, opset, attention)
    states = builder.encode()
    builder.output("last_hidden_state", states)
    if pooled:
        builder.output("sentence_embedding", builder.pool(states))
    return builder.finish()
