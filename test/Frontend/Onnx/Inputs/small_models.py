"""What the tests of single faults share. Each runs in a fresh folder."""

import contextlib
import subprocess
import tempfile
import unittest
from pathlib import Path

import numpy as np
import onnx
from encoder import Builder
from model_accuracy import measure_error, run_reference, save_inputs
from onnx import helper
from onnx.reference import ReferenceEvaluator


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


def save_open(build, inputs, axes, opset):
    """`axes` names the lengths that are left open."""
    b = Builder(opset)
    for name, array in inputs.items():
        shape = [axes.get(length, length) for length in array.shape]
        b.input(name, helper.np_dtype_to_tensor_dtype(array.dtype), shape)
    results = build(b, *inputs)
    for index, value in enumerate(results if isinstance(results, list) else [results]):
        b.output(f"y{index}", value)
        b.outputs[-1].ClearField("type")
    model = b.finish()
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    onnx.save(model, "m.onnx")


def by_definition(**inputs):
    """A judge for products of bytes, whose sums ONNX Runtime saturates on some processors."""
    return ReferenceEvaluator("m.onnx").run(None, inputs)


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

    def check_model(
        self, build, inputs, *flags, limit=2e-5, axes=None, opset=21, arch="gfx942", judge=None
    ):
        """Compares with ONNX Runtime, or else with `judge`. Returns the text of each launch."""
        save_open(build, inputs, axes or {}, opset)
        wanted = judge(**inputs) if judge else run_reference(Path("m.onnx"), dict(inputs)).values()
        flags = ["m.onnx", f"--arch={arch}", *flags]
        self.succeed("rocmlir-model", "compile", *flags, "-o", "m.rpk")
        given = save_inputs(Path(), inputs)
        self.succeed("rocmlir-model", "run", "m.rpk", *given, "--device=sim", "--output-dir=out")
        for index, expected in enumerate(wanted):
            got = np.load(f"out/y{index}.npy")
            self.assertEqual((got.shape, got.dtype), (expected.shape, expected.dtype))
            self.assertLessEqual(measure_error(got, expected), limit, f"output {index}")
        return self.list_launches(*flags)

    def list_launches(self, *flags):
        folder = Path(tempfile.mkdtemp(dir="."))
        lines = self.succeed("rocmlir-model", "plan", *flags, f"--dump-subgraphs={folder}")
        names = [line.split()[0] for line in lines.splitlines()[:-1]]
        return [
            min(folder.glob(f"{name}[._]*"), key=lambda p: len(p.name)).read_text()
            for name in names
        ]
