#!/usr/bin/env python3
"""Export an encoder from Hugging Face to ONNX, with open batch and sequence axes.

Needs benchmarks/requirements-models.txt. Example:
    export_encoder.py google-bert/bert-base-uncased bert.onnx --opset 17
"""

import argparse
import inspect
from typing import Any

import torch
import transformers


class Encoder(torch.nn.Module):  # type: ignore[misc,unused-ignore]
    """Takes the inputs by position and returns a tuple, as both exporters want."""

    def __init__(self, model: Any, names: list[str]) -> None:
        super().__init__()
        self.model, self.names = model, names

    def forward(self, *inputs: Any) -> Any:
        return self.model(**dict(zip(self.names, inputs, strict=True))).to_tuple()


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("model")
    parser.add_argument("output")
    parser.add_argument("--opset", type=int, default=17)
    parser.add_argument("--exporter", choices=["torchscript", "dynamo"], default="torchscript")
    parser.add_argument("--attention", choices=["eager", "sdpa"], default="eager")
    parser.add_argument("--loader", default="AutoModel", help="the class that loads the model")
    flags = parser.parse_args()

    loader = getattr(transformers, flags.loader)
    model = loader.from_pretrained(flags.model, attn_implementation=flags.attention).eval()
    mask = torch.tensor([[1] * 9, [1] * 5 + [0] * 4])
    examples = {"input_ids": mask * 100 + 1, "attention_mask": mask, "token_type_ids": mask * 0}
    names = [name for name in examples if name in inspect.signature(model.forward).parameters]
    inputs = tuple(examples[name] for name in names)
    outputs = list(model(**dict(zip(names, inputs, strict=True))).keys())

    axes = {0: "batch_size", 1: "sequence_length"}
    dynamo = flags.exporter == "dynamo"
    torch.onnx.export(
        Encoder(model, names).eval(),
        inputs,
        flags.output,
        input_names=names,
        output_names=outputs,
        opset_version=flags.opset,
        dynamo=dynamo,
        dynamic_shapes=((axes,) * len(names),) if dynamo else None,
        dynamic_axes=None if dynamo else dict.fromkeys(names, axes),
    )


if __name__ == "__main__":
    main()
