#!/usr/bin/env python3
"""Export an encoder from Hugging Face to ONNX, with open batch and sequence axes.

Needs benchmarks/requirements-models.txt. Example:
    export_encoder.py google-bert/bert-base-uncased bert.onnx --opset 17
"""

import argparse
import inspect
from pathlib import Path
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


def export(
    model: Any,
    examples: dict[str, Any],
    axes: dict[int, str],
    path: Path,
    opset: int | None = None,
    dynamo: bool = True,
) -> None:
    names = [name for name in examples if name in inspect.signature(model.forward).parameters]
    inputs = tuple(examples[name] for name in names)
    outputs = list(model.eval()(**dict(zip(names, inputs, strict=True))).keys())
    torch.onnx.export(
        Encoder(model, names).eval(),
        inputs,
        path,
        input_names=names,
        output_names=outputs,
        opset_version=opset,
        dynamo=dynamo,
        dynamic_shapes=((axes,) * len(names),) if dynamo else None,
        dynamic_axes=None if dynamo else dict.fromkeys(names, axes),
        verbose=False,
    )


def export_text(
    name: str,
    path: Path,
    opset: int | None = None,
    dynamo: bool = True,
    attention: str = "sdpa",
    loader: str = "AutoModel",
) -> None:
    model = getattr(transformers, loader).from_pretrained(name, attn_implementation=attention)
    mask = torch.tensor([[1] * 9, [1] * 5 + [0] * 4])
    examples = {"input_ids": mask * 100 + 1, "attention_mask": mask, "token_type_ids": mask * 0}
    export(model, examples, {0: "batch_size", 1: "sequence_length"}, path, opset, dynamo)


def export_images(name: str, path: Path) -> None:
    model: Any = transformers.AutoModel.from_pretrained(name, add_pooling_layer=False)
    side = model.config.image_size
    export(model, {"pixel_values": torch.zeros(2, 3, side, side)}, {0: "batch_size"}, path)


def export_speech(name: str, path: Path) -> None:
    """Of an encoder and a decoder, the encoder."""
    model: Any = transformers.AutoModel.from_pretrained(name)
    shape = 2, model.config.num_mel_bins, 2 * model.config.max_source_positions
    export(model.encoder, {"input_features": torch.zeros(shape)}, {0: "batch_size"}, path)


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

    dynamo = flags.exporter == "dynamo"
    export_text(flags.model, Path(flags.output), flags.opset, dynamo, flags.attention, flags.loader)


if __name__ == "__main__":
    main()
