"""Whatever runs a model's package needs all its inputs, and makes its checks."""

import sys
import unittest
from pathlib import Path

import numpy as np
from model_accuracy import save_inputs
from numpy.testing import assert_array_equal
from small_models import ModelTest, save_model

SAMPLES = Path(sys.argv.pop(1))
TABLE = np.arange(8, dtype="f").reshape(4, 2)
INPUTS = {"ids": np.array([0, 2]), "x": np.float32([[12345, 6789], [1, 2]])}


def build(b, ids, x):
    return b("Add", b("Gather", TABLE, b("Add", ids, 1)), b("MatMul", x, np.eye(2, dtype="f")))


def list_runners(package, names, output="y0"):
    """Each writes the output to a file of its name."""
    inputs = [f"{name}={name}.npy" for name in names]
    return [
        [
            "rocmlir-launch",
            package,
            *(f"--input={x}" for x in inputs),
            f"--output={output}={output}.npy",
        ],
        ["rocmlir-run", package, *(f"--arg={x}" for x in inputs), f"--out={output}={output}.npy"],
        ["rocmlir-model", "run", package, *(f"--input={x}" for x in inputs), "--output-dir=."],
    ]


class Packages(ModelTest):
    def compile(self, *flags):
        given = save_inputs(Path(), INPUTS)
        self.succeed(
            "rocmlir-model",
            "compile",
            save_model(build, INPUTS),
            *given,
            "--arch=gfx942",
            "-o",
            "m.rpk",
            *flags,
        )
        return Path("m.rpk").read_bytes()

    def test_samples_are_stored_only_on_request(self):
        self.assertNotIn(INPUTS["x"].tobytes(), self.compile())
        self.assertIn(INPUTS["x"].tobytes(), self.compile("--store-samples"))
        self.assertIn(
            "input x: 2x2 f32, with a sample", self.succeed("rocmlir-launch", "--describe", "m.rpk")
        )

    def test_a_forgotten_input_gives_no_answer(self):
        self.compile("--store-samples")
        for command in list_runners("m.rpk", ["ids"]):
            self.refuse("given for .*'x'", *command)
        for command in (
            *list_runners("m.rpk", []),
            ["rocmlir-launch", "m.rpk"],
            ["rocmlir-run", "m.rpk"],
        ):
            self.refuse("given for .*'ids'", *command)
        self.assertFalse(Path("y0.npy").exists())

    def test_nor_does_the_sample_in_a_package_of_version_1(self):
        package = SAMPLES / "model-with-sample.rpk"
        self.assertIn(
            "input x: 2x2 f32, with a sample", self.succeed("rocmlir-launch", "--describe", package)
        )
        save_inputs(Path(), INPUTS)
        for command in list_runners(package, ["ids"]):
            self.refuse("given for .*'x'", *command)
        self.check_results(package)

    def test_version_2(self):
        self.check_results(SAMPLES / "model.rpk")

    def test_version_3(self):
        for rows in 1, 5:
            inputs = {"ids": np.arange(rows) % 3, "x": np.full((rows, 2), 7, "f")}
            save_inputs(Path(), inputs)
            for command in list_runners(SAMPLES / "open-model.rpk", inputs):
                self.succeed(*command)
                assert_array_equal(np.load("y0.npy"), TABLE[inputs["ids"] + 1] + 7)
                Path("y0.npy").unlink()

    def check_results(self, package):
        for command in list_runners(package, INPUTS):
            save_inputs(Path(), INPUTS | {"ids": np.array([0, 3])})
            self.refuse("integers outside a table of 4 entries in Gather1, such as 4", *command)
            self.assertFalse(Path("y0.npy").exists())
            save_inputs(Path(), INPUTS)
            self.succeed(*command)
            assert_array_equal(np.load("y0.npy"), TABLE[[1, 3]] + INPUTS["x"])
            Path("y0.npy").unlink()

    def test_every_runner_reports_an_overflow(self):
        self.compile("--fp16")
        save_inputs(Path(), INPUTS | {"x": INPUTS["x"] * 10})
        bench = ["rocmlir-model", "bench", "m.rpk", "--input=ids=ids.npy", "--input=x=x.npy"]
        for command in *list_runners("m.rpk", INPUTS), bench:
            self.refuse("overflow of f16.*without --fp16", *command)

    def test_an_overflow_that_shows_in_a_package_of_version_1(self):
        for command in list_runners(Path(__file__).parent / "unchecked-f16.rpk", ["x"]):
            np.save("x.npy", INPUTS["x"] * 4)
            self.refuse("'y0' holds NaN or infinity.*compile the model again", *command)
            self.assertFalse(Path("y0.npy").exists())
            for x, want in ([[1, 2], [3, 4]], [[12, 12], [28, 28]]), ([[np.inf, 1]] * 2, np.inf):
                np.save("x.npy", np.float32(x))
                self.succeed(*command)
                assert_array_equal(np.load("y0.npy"), want)
                Path("y0.npy").unlink()

    def test_checks_are_not_listed_as_outputs(self):
        self.compile("--fp16")
        self.refuse("there are 'ids', 'x', 'y0'\n", "rocmlir-run", "m.rpk", "--out=z=z.npy")

    def test_flags_without_effect_are_refused(self):
        model = save_model(build, INPUTS)
        for command, *flags in (
            ["digest", "--digest=00"],
            ["digest", "--fp16"],
            ["plan", "--device=hip"],
            ["plan", "--jobs=2"],
            ["tune", "--perf-config=gemm_2x2x2=x"],
            ["compile", "--device=sim", "--arch=gfx942", "-o", "m.rpk"],
        ):
            self.refuse(
                f"{flags[0].split('=')[0]} has no effect", "rocmlir-model", command, model, *flags
            )
        self.refuse("no kernel named 'z'", "rocmlir-model", "plan", model, "--perf-config=z=x")

    def test_timing_needs_no_inputs(self):
        self.compile()
        for command in (
            ["rocmlir-launch", "--time"],
            ["rocmlir-run", "--time"],
            ["rocmlir-model", "bench"],
        ):
            self.assertIn(" us ", self.succeed(*command, "m.rpk"))


unittest.main()
