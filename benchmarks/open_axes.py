"""Time one package for all sizes against packages that are compiled for each shape.

The model is BERT-base with random weights, in f16, and no token is padding. It is timed with a row
for each token, and with mean pooling, where the one package also packs its tokens.

  python -m benchmarks.open_axes --arch gfx942 [--layers 12] [--kernels]
"""

import argparse
import json
import os
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np

from benchmarks import encoder

SHAPES = "1x16,1x128,1x384,3x50,4x77,8x128,8x384,16x200,32x128,32x512,128x128,128x512"
Shape = tuple[int, int]


def call(*words: object) -> str:
    command = ["rocmlir-model", *map(str, words), "--quiet"]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def write_model(path: Path, layers: int, pooled: bool) -> None:
    builder = encoder.EncoderBuilder(encoder.Config(layers=layers), 17, "eager")
    states = builder.encode()
    builder.output("result", builder.pool(states) if pooled else states)
    path.write_bytes(builder.finish().SerializeToString())


def bench(package: Path, shape: Shape) -> dict[str, Any]:
    mask = package.parent / "mask.npy"
    np.save(mask, np.ones(shape, np.int64))
    report: dict[str, Any] = json.loads(
        call("bench", package, "--json", f"--input=attention_mask={mask}")
    )
    return report


def compare(model: Path, arch: str, shapes: list[Shape], shows_kernels: bool) -> None:
    def build(name: str, *sizes: str) -> Path:
        package = model.with_name(f"{name}.rpk")
        call("compile", model, "--fp16", f"--arch={arch}", "-o", package, *sizes)
        return package

    def build_fixed(shape: Shape) -> Path:
        sizes = f"--dim=batch_size={shape[0]}", f"--dim=sequence_length={shape[1]}"
        return build(f"{shape[0]}x{shape[1]}", *sizes)

    one = build("open")
    with ThreadPoolExecutor(max(1, (os.cpu_count() or 1) // 2)) as pool:
        packages = list(pool.map(build_fixed, shapes))

    ratios = []
    for shape, package in zip(shapes, packages, strict=True):
        reports = bench(package, shape), bench(one, shape)
        package.unlink()
        fixed, opened = (report["microseconds"] for report in reports)
        ratios.append(opened / fixed)
        print(f"{shape[0]:4} x {shape[1]:<4}{fixed:10.1f} us {opened:10.1f} us {ratios[-1]:7.3f}")
        for report in reports if shows_kernels else ():
            for kernel in report["kernels"]:
                print(
                    f"      {kernel['microseconds']:8.1f} x {kernel['launches']:<3}"
                    f"{kernel['name']:36}{kernel['perf_config']}"
                )
    how = "measured" if reports[0]["measured"] else "estimated by the model"
    print(f"geometric mean {geometric_mean(ratios):.3f}, worst {max(ratios):.3f}, {how}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--arch", required=True)
    parser.add_argument("--layers", type=int, default=encoder.Config.layers)
    parser.add_argument("--shapes", default=SHAPES)
    parser.add_argument("--outputs", default="tokens,pooled")
    parser.add_argument("--kernels", action="store_true", help="list each kernel's time too")
    arguments = parser.parse_args()
    pairs = (shape.split("x") for shape in arguments.shapes.split(","))
    shapes = [(int(batch), int(length)) for batch, length in pairs]
    for output in arguments.outputs.split(","):
        print(f"{output} on {arguments.arch}: shape, fixed, open, ratio")
        with tempfile.TemporaryDirectory() as folder:
            model = Path(folder) / "model.onnx"
            write_model(model, arguments.layers, output == "pooled")
            compare(model, arguments.arch, shapes, arguments.kernels)


if __name__ == "__main__":
    main()
