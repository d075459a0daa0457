#!/usr/bin/env python3
"""Time BERT-base with seeded weights in f16 and in static int8, both with --fp16.

ONNX Runtime quantises it. The times are measured on a GPU, and else estimated. Flags that are not
listed here go to `rocmlir-model bench`, which must be on PATH. Example:
    quantized_bert.py --shape 32x384 --arch=gfx942
"""

import argparse
import re
import subprocess
import tempfile
from pathlib import Path

import onnx
from encoder import Config, make_encoder, make_inputs
from model_variants import quantize_to_int8


def time_model(path: Path, shape: str, flags: list[str]) -> float:
    command = ["rocmlir-model", "bench", str(path), "--quiet", f"--shape=input_ids={shape}", *flags]
    report = subprocess.run(
        [*command, "--fp16"], stdout=subprocess.PIPE, text=True, check=True
    ).stdout
    print(report)
    return float(re.findall(r"total: ([\d.]+)", report)[0])


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--shape", default="32x384", help="batch x sequence")
    own, flags = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as folder:
        paths = Path(folder, "floats.onnx"), Path(folder, "int8.onnx")
        onnx.save(make_encoder(Config()), paths[0])
        quantize_to_int8(*paths, [make_inputs(2, 32, Config().vocabulary)])
        halves, codes = (time_model(path, own.shape, flags) for path in paths)
    print(f"f16 {halves:.0f} us, int8 {codes:.0f} us: {halves / codes:.2f} times as fast")


if __name__ == "__main__":
    main()
