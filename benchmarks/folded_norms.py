#!/usr/bin/env python3
"""Check folded layer norms on a GPU, and time BERT-base with and without them.

    folded_norms.py prepare FOLDER [--arch CHIP] [--shapes 1x384 ...]
        Writes packages, their inputs, and for small encoders ONNX Runtime's results. Needs no GPU.
    folded_norms.py check FOLDER
        Runs each small encoder twice. Its results must be right, and the same both times.
    folded_norms.py time FOLDER
        Times BERT-base both ways, whose results must agree.

The last two need only NumPy and rocmlir-launch.
"""

import argparse
import gzip
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

LIMIT = 4e-3


def prepare(flags: argparse.Namespace, scratch: Path) -> bool:
    import onnx
    from encoder import Config, EncoderBuilder, make_encoder, make_inputs
    from model_accuracy import run_reference

    model = scratch / "model.onnx"

    def write(name: str, shapes: list[str], *options: str) -> None:
        folder = flags.folder / name
        folder.mkdir(parents=True, exist_ok=True)
        command = [flags.bin / "rocmlir-model", "compile", model, f"--arch={flags.arch}", "--fp16"]
        subprocess.run([*command, "--quiet", "-o", scratch / "p.rpk", *options], check=True)
        (folder / "p.rpk.gz").write_bytes(gzip.compress((scratch / "p.rpk").read_bytes(), 4))
        for shape in shapes:
            batch, sequence = map(int, shape.split("x"))
            inputs = make_inputs(batch, sequence, small.vocabulary)
            expected = run_reference(model, inputs) if name.startswith("small") else {}
            # Some rows of each sequence are enough, and keep the folder small.
            np.savez(folder / f"{shape}.expected", **{k: v[:, ::7] for k, v in expected.items()})
            np.savez(folder / f"{shape}.inputs", **inputs)

    small = Config(layers=2, hidden=192, heads=3, ffn=384, vocabulary=1000)
    shapes, folds = ["1x1", "3x19", "8x128", "40x200"], "--fold-norms=always"
    onnx.save(make_encoder(small), model)
    write("small-fixed", ["3x19"], folds, "--shape=input_ids=3x19")
    # Planned for so few compute units, workgroups stay for further tiles.
    write("small-persistent", ["8x128"], folds, "--shape=input_ids=8x128", "--num-cu=2")
    write("small-padded", shapes, folds)
    builder = EncoderBuilder(small, 17, "sdpa")
    builder.output("sentence_embedding", builder.pool(builder.encode()))
    onnx.save(builder.finish(), model)
    write("small-packed", shapes, folds)
    onnx.save(make_encoder(Config(vocabulary=small.vocabulary)), model)
    for shape in flags.shapes:
        for mode in "never", "always":
            write(f"{mode}-{shape}", [shape], f"--fold-norms={mode}", f"--shape=input_ids={shape}")
    return True


def launch(
    flags: argparse.Namespace, inputs: Path, output: str, scratch: Path, *options: str
) -> tuple[Any, Any]:
    """The output, and the launcher's report."""
    (scratch / "p.rpk").write_bytes(gzip.decompress((inputs.parent / "p.rpk.gz").read_bytes()))
    command = [flags.bin / "rocmlir-launch", "--json", scratch / "p.rpk", *options]
    for name, values in np.load(inputs).items():
        np.save(scratch / f"{name}.npy", values)
        command.append(f"--input={name}={scratch / name}.npy")
    command.append(f"--output={output}={scratch}/out.npy")
    report = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
    return np.load(scratch / "out.npy"), json.loads(report)["results"][0]


def measure_error(got: Any, expected: Any) -> float:
    return float(np.abs(got - expected).max() / np.abs(expected).max())


def check(flags: argparse.Namespace, scratch: Path) -> bool:
    verdicts = []
    for inputs in sorted(flags.folder.glob("small-*/*.inputs.npz")):
        shape = inputs.name.split(".")[0]
        for name, expected in np.load(inputs.with_name(f"{shape}.expected.npz")).items():
            first, second = (launch(flags, inputs, name, scratch)[0] for _ in range(2))
            error = measure_error(first[:, ::7], expected)
            verdicts.append(error <= LIMIT and np.array_equal(first, second))
            verdict = "right" if verdicts[-1] else "VARIES" if error <= LIMIT else "WRONG"
            print(f"{inputs.parent.name} at {shape}: error {error:.1e}, {verdict}", flush=True)
    return bool(verdicts) and all(verdicts)


def time(flags: argparse.Namespace, scratch: Path) -> bool:
    verdicts = []
    for folder in sorted(flags.folder.glob("never-*")):
        shape, states = folder.name.split("-")[1], []
        for mode in "never", "always":
            inputs = flags.folder / f"{mode}-{shape}/{shape}.inputs.npz"
            state, report = launch(flags, inputs, "last_hidden_state", scratch, "--per-launch")
            states.append(state)
            each = [f"{launch['microseconds']:.1f}" for launch in report["launches"]]
            print(f"{shape}, {mode}: {report['microseconds']:.0f} us on {report['device']}")
            print(f"    us of the first of {len(each)} launches, each alone:", *each[:16])
        error = measure_error(*states)
        verdicts.append(error <= LIMIT)
        print(f"    they differ by {error:.1e}, {'ok' if verdicts[-1] else 'WRONG'}", flush=True)
    return bool(verdicts) and all(verdicts)


def main() -> int:
    steps = {"prepare": prepare, "check": check, "time": time}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("step", choices=steps)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--arch", default="sm_90")
    parser.add_argument("--shapes", nargs="*", default=["1x128", "1x384", "32x128", "64x256"])
    parser.add_argument("--bin", type=Path, default=Path(__file__).parent.parent / "build/bin")
    flags = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        return 0 if steps[flags.step](flags, Path(scratch)) else 1


if __name__ == "__main__":
    sys.exit(main())
