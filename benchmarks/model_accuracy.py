#!/usr/bin/env python3
"""Compare rocmlir-model with ONNX Runtime on a padded batch; exit 1 if they differ too much.

The error of an output is its largest difference over its largest magnitude. Flags that are not
listed here go to rocmlir-model, which must be on PATH. Example:
    model_accuracy.py model.onnx --batch 3 --sequence 19 --arch=gfx942 --fp16
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime
from encoder import Array, make_inputs


def run_reference(model: Path, inputs: dict[str, Array]) -> dict[str, Array]:
    """Runs the graph as it is written. Drops from `inputs` those that the model lacks."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    for name in inputs.keys() - {each.name for each in session.get_inputs()}:
        del inputs[name]
    names = [each.name for each in session.get_outputs()]
    return dict(zip(names, session.run(names, inputs), strict=True))


def save_inputs(folder: Path, inputs: dict[str, Array]) -> list[str]:
    """Returns the flags that name the files."""
    for name, values in inputs.items():
        np.save(folder / f"{name}.npy", values)
    return [f"--input={name}={folder / name}.npy" for name in inputs]


def run_model(model: Path, inputs: dict[str, Array], flags: list[str]) -> dict[str, Array]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        command = ["rocmlir-model", "run", str(model), f"--output-dir={folder / 'out'}", *flags]
        if subprocess.run(command + save_inputs(folder, inputs)).returncode:
            sys.exit(1)
        return {path.stem: np.load(path) for path in (folder / "out").iterdir()}


def measure_error(got: Array, expected: Array) -> float:
    """Infinite unless the shapes agree and all that is not finite is equal."""
    got, expected = got.astype(np.float64), expected.astype(np.float64)
    finite = np.isfinite(expected)
    if got.shape != expected.shape or not np.array_equal(np.isfinite(got), finite):
        return float("inf")
    if not np.array_equal(got[~finite], expected[~finite], equal_nan=True):
        return float("inf")
    largest = np.abs(expected[finite]).max(initial=1e-30)
    return float(np.abs(got[finite] - expected[finite]).max(initial=0) / largest)


def compare(model: Path, inputs: dict[str, Array], flags: list[str], limit: float) -> bool:
    expected = run_reference(model, inputs)
    outputs = run_model(model, inputs, flags)
    passed = outputs.keys() == expected.keys()
    for name, values in expected.items():
        error = measure_error(outputs[name], values)
        exact = values.dtype.kind != "f"
        right = outputs[name].dtype == values.dtype and error <= (0 if exact else limit)
        print(f"{name}: error {error:.1e}, {'ok' if right else 'WRONG'}")
        passed &= right
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("model", type=Path)
    parser.add_argument("--batch", type=int, default=3)
    parser.add_argument("--sequence", type=int, default=19)
    parser.add_argument("--vocabulary", type=int, default=28000, help="token ids stay below this")
    parser.add_argument("--token-types", type=int, default=2, help="RoBERTa has 1")
    own, flags = parser.parse_known_args()
    inputs = make_inputs(own.batch, own.sequence, own.vocabulary)
    inputs["token_type_ids"] %= own.token_types
    return (
        0
        if compare(
            own.model,
            inputs,
            flags,
            2e-2 if "--fp16" in flags else 1e-1 if "--bf16" in flags else 1e-3,
        )
        else 1
    )


if __name__ == "__main__":
    sys.exit(main())
