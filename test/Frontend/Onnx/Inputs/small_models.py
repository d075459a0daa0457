"""What the tests of single faults share. Each runs in a fresh folder."""

import contextlib
import subprocess
import tempfile
import unittest
from pathlib import Path

import numpy as np
import onnx
from encoder import Builder
from model_accuracy import save_inputs
from onnx import helper


def save_model(build, inputs, path="m.onnx", open_batch=False, **storage):
    """`build` takes a Builder and the inputs, and returns a value or a list: y0, y1 and so on."""
    b = Builder(20)
    for name, array in inputs.items():
        shape = ["batch", *array.shape[1:]] if open_batch else list(array.shape)
        b.input(name, helper.np_dtype_to_tensor_dtype(array.dtype), shape)
    results = build(b, *inputs)
    for index, value in enumerate(results if isinstance(results, list) else [results]):
        b.output(f"y{index}", value)
        b.outputs[-1].ClearField("type")
    onnx.save(b.finish(), path, **storage)
    return Path(path)


class ModelTest(unittest.TestCase):
    def setUp(self):
        self.enterContext(contextlib.chdir(self.enterContext(tempfile.TemporaryDirectory())))

    def succeed(self, *command):
        run = subprocess.run(command, capture_output=True, text=True)
        self.assertEqual(run.returncode, 0, run.stderr)
        return run.stdout

    def refuse(self, message, *command):
        run = subprocess.run(command, capture_output=True, text=True)
        self.assertEqual(run.returncode, 1, run.stderr)
        self.assertRegex(run.stderr, message)

    def command(self, build, inputs, *flags):
        given = save_inputs(Path(), inputs)
        return (
            "rocmlir-model",
            "run",
            save_model(build, inputs),
            *given,
            "--device=sim",
            "--output-dir=out",
            *flags,
        )

    def run_model(self, build, inputs, *flags):
        self.succeed(*self.command(build, inputs, *flags))
        paths = sorted(Path("out").iterdir(), key=lambda path: int(path.stem[1:]))
        results = [np.load(path) for path in paths]
        for path in paths:
            path.unlink()
        return results
