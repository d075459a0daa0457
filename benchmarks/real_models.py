#!/usr/bin/env python3
"""Compare rocmlir-model with ONNX Runtime on models as people deploy them, with real weights.

Downloads, exports, optimises and quantises into FOLDER whatever is not there yet. Prints the table
of docs/models.md, and exits 1 if a row misses its limit. Needs requirements-models.txt. Flags that
are not listed here go to rocmlir-model, which must be on PATH. Example:
    real_models.py models --arch=gfx942 --fp16
"""

import argparse
import fnmatch
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from encoder import Array
from export_encoder import export_images, export_speech, export_text
from huggingface_hub import hf_hub_download
from model_accuracy import measure_error, run_model, run_reference
from model_variants import optimize, quantize_to_4_bits, quantize_to_int8
from transformers import AutoTokenizer

MINILM = "Xenova/all-MiniLM-L6-v2"
BERT, MODERNBERT = "google-bert/bert-base-uncased", "answerdotai/ModernBERT-base"
NEWEST_OPSET = 25
FLOAT_LIMIT = 2e-2
# Two right implementations round different numbers the other way, so their distances differ.
DISTANCE_LIMIT = 1.1

SENTENCES = [
    "A dog runs in the park.",
    "Taxes are due in April.",
    "The committee will meet again on Thursday to go through the budget line by line.",
    "She bought fresh bread, two ripe tomatoes and a small jar of olives.",
    "How do I reset the password of my router?",
    "Glaciers carve deep valleys as they creep down from the mountains.",
    "The match was called off because of the rain.",
    "Compilers turn loops into instructions that keep the processor busy.",
]
CALIBRATION = [
    "The train to the coast leaves every hour from platform nine.",
    "Water boils at a lower temperature high in the mountains.",
    "Please send me the report before the end of the week.",
    "Cats sleep for most of the day.",
    "What is the capital of Australia?",
    "The orchestra tuned its instruments while the audience found their seats.",
]


def tokenize(repository: str, texts: list[str]) -> dict[str, Array]:
    tokenizer: Any = AutoTokenizer.from_pretrained(repository)
    encoded = tokenizer(texts, padding=True, return_tensors="np")
    return {name: values.astype(np.int64) for name, values in encoded.items()}


def draw(name: str, *shape: int) -> dict[str, Array]:
    return {name: np.random.RandomState(0).uniform(-1, 1, shape).astype(np.float32)}


def fetch_minilm(name: str = "model") -> Path:
    return Path(hf_hub_download(MINILM, f"onnx/{name}.onnx"))


@dataclass(frozen=True)
class Row:
    name: str
    title: str
    make: Callable[[Path], object]
    make_inputs: Callable[[], dict[str, Array]] = lambda: tokenize(MINILM, SENTENCES)
    is_quantized: bool = False


def calibrate() -> list[dict[str, Array]]:
    return [tokenize(MINILM, [text]) for text in CALIBRATION]


ROWS = [
    Row(
        "minilm-dynamic",
        "MiniLM, Xenova's `model_quantized.onnx`",
        lambda path: onnx.save(onnx.load(fetch_minilm("model_quantized")), path),
        is_quantized=True,
    ),
    Row("minilm-o2", "MiniLM after O2", lambda path: optimize(fetch_minilm(), path, 2)),
    Row("minilm-o4", "MiniLM after O4", lambda path: optimize(fetch_minilm(), path, 4)),
    Row(
        "minilm-int8",
        "MiniLM in static int8",
        lambda path: quantize_to_int8(fetch_minilm(), path, calibrate()),
        is_quantized=True,
    ),
    Row(
        "minilm-4-bits",
        "MiniLM in 4 bits",
        lambda path: quantize_to_4_bits(fetch_minilm(), path),
        is_quantized=True,
    ),
    Row(
        "bert",
        f"bert-base-uncased, opset {NEWEST_OPSET}",
        lambda path: export_text(BERT, path, NEWEST_OPSET),
        lambda: tokenize(BERT, SENTENCES[:3]),
    ),
    Row(
        "vit",
        "ViT-base",
        lambda path: export_images("google/vit-base-patch16-224", path),
        lambda: draw("pixel_values", 1, 3, 224, 224),
    ),
    Row(
        "whisper",
        "Whisper-tiny's encoder",
        lambda path: export_speech("openai/whisper-tiny", path),
        lambda: draw("input_features", 1, 80, 3000),
    ),
    # The short text has queries whose whole band is padding.
    Row(
        "modernbert",
        "ModernBERT-base",
        lambda path: export_text(MODERNBERT, path),
        lambda: tokenize(MODERNBERT, [" ".join(SENTENCES), SENTENCES[0]]),
    ),
]


def embed(outputs: dict[str, Array], inputs: dict[str, Array]) -> Array:
    states = outputs["last_hidden_state"].astype(np.float64)
    sums: Array = (states * inputs["attention_mask"][..., None]).sum(1)
    return sums / np.linalg.norm(sums, axis=1, keepdims=True)


def count_launches(path: Path, inputs: dict[str, Array], flags: list[str]) -> int:
    shapes = [f"--shape={name}={'x'.join(map(str, x.shape))}" for name, x in inputs.items()]
    kept = [flag for flag in flags if not flag.startswith(("--device", "--jobs"))]
    command = ["rocmlir-model", "plan", str(path), *shapes, *kept]
    lines = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    return int(lines.splitlines()[-1].split()[0])


def judge(row: Row, path: Path, flags: list[str]) -> bool:
    inputs = row.make_inputs()
    expected = run_reference(path, inputs)
    outputs = run_model(path, inputs, flags)
    if row.is_quantized:
        floats = embed(run_reference(fetch_minilm(), inputs), inputs)
        ours, theirs = (
            float(np.linalg.norm(embed(each, inputs) - floats, axis=1).mean())
            for each in (outputs, expected)
        )
        cells, passes = f"| {ours:.4f} | {theirs:.4f}", ours <= DISTANCE_LIMIT * theirs
    else:
        error = max(measure_error(outputs[name], values) for name, values in expected.items())
        cells, passes = f"{error:.1e} | |", error <= FLOAT_LIMIT
    launches = count_launches(path, inputs, flags)
    print(f"| {row.title} | {launches} | {cells} |" + " MISSED" * (not passes), flush=True)
    return passes


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    names = ", ".join(row.name for row in ROWS)
    parser.add_argument("--only", default="*", help=f"a pattern among {names}")
    own, flags = parser.parse_known_args()
    rows = [row for row in ROWS if fnmatch.fnmatch(row.name, own.only)]
    if not rows:
        parser.error(f"no row matches '{own.only}'")
    for row in rows:
        if not (own.folder / row.name).exists():
            unfinished = own.folder / f"{row.name}.unfinished"
            unfinished.mkdir(parents=True, exist_ok=True)
            row.make(unfinished / "model.onnx")
            unfinished.rename(own.folder / row.name)
    print("| Model | Launches | Error | Distance, ours | Distance, ONNX Runtime's |")
    print("|---|---|---|---|---|")
    passes = [judge(row, own.folder / row.name / "model.onnx", ["--quiet", *flags]) for row in rows]
    return 0 if all(passes) else 1


if __name__ == "__main__":
    sys.exit(main())
