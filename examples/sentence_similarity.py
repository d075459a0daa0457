#!/usr/bin/env python3
"""Rank sentences by how close they are in meaning to the first.

Downloads the model (90 MB) and runs it with rocmlir-model, on a GPU or in the simulator. Flags
that are not listed here go to rocmlir-model. Example:
    sentence_similarity.py "A dog runs." "A puppy is playing." "Taxes are due."
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from tokenizers import Padding, Tokenizer

BUILT_TOOL = Path(__file__).resolve().parent.parent / "build/bin/rocmlir-model"


def fetch(model: str, name: str) -> str:
    return str(Path(model, name) if Path(model).is_dir() else hf_hub_download(model, name))


def embed(model: str, sentences: list[str], flags: list[str]) -> NDArray[np.float64]:
    """One vector of length 1 for each sentence: the mean of its tokens' states."""
    tokenizer = Tokenizer.from_file(fetch(model, "tokenizer.json")).compile()
    encodings = tokenizer.encode_batch(sentences, padding=Padding())
    inputs = {
        "input_ids": np.array([each.ids for each in encodings]),
        "attention_mask": np.array([each.attention_mask for each in encodings]),
        "token_type_ids": np.array([each.type_ids for each in encodings]),
    }
    with tempfile.TemporaryDirectory() as folder:
        tool = shutil.which("rocmlir-model") or str(BUILT_TOOL)
        command = [tool, "run", fetch(model, "onnx/model.onnx"), "--fp16", f"--output-dir={folder}"]
        for name, values in inputs.items():
            np.save(f"{folder}/{name}.npy", values)
            command.append(f"--input={name}={folder}/{name}.npy")
        if subprocess.run(command + flags).returncode:
            sys.exit(1)
        states = np.load(f"{folder}/last_hidden_state.npy")
    sums = (states * inputs["attention_mask"][..., None]).sum(axis=1)
    return np.asarray(sums / np.linalg.norm(sums, axis=1, keepdims=True))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("query")
    parser.add_argument("sentences", nargs="+")
    parser.add_argument(
        "--model",
        default="Xenova/all-MiniLM-L6-v2",
        help="a name on Hugging Face, or a folder with tokenizer.json and onnx/model.onnx",
    )
    own, flags = parser.parse_known_args()
    vectors = embed(own.model, [own.query, *own.sentences], flags)
    scores = vectors[1:] @ vectors[0]
    for score, sentence in sorted(zip(scores, own.sentences, strict=True), reverse=True):
        print(f"{score:6.3f}  {sentence}")


if __name__ == "__main__":
    main()
