"""Folded norms beside separate ones, both judged by ONNX Runtime."""

import subprocess
import unittest
from pathlib import Path

import numpy as np
import onnx
from encoder import Builder, Config, EncoderBuilder, make_encoder, make_inputs
from model_accuracy import run_model, run_reference

MODEL = Path("model.onnx")
CHIPS = "gfx942", "gfx950"
ROWS, WIDTH = 37, 160
FOLDED = ["--fp16", "--fold-norms=always"]


def plan(*flags):
    command = ["rocmlir-model", "plan", MODEL, "--arch=gfx942", "--quiet", *flags]
    lines = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return [line.split("_")[0] for line in lines.splitlines()[:-1]]


def measure_spread(got, expected):
    """Unlike the largest difference, this hardly depends on the luck of one rounding."""
    return np.linalg.norm(got - expected) / np.linalg.norm(expected)


class Case(unittest.TestCase):
    def compare(self, inputs, chip, limit, *flags):
        expected = run_reference(MODEL, inputs)
        common = [f"--arch={chip}", "--device=sim", "--quiet", *flags]
        folded = run_model(MODEL, inputs, [*common, *FOLDED])
        apart = run_model(MODEL, inputs, [*common, "--fp16", "--fold-norms=never"])
        for name, values in expected.items():
            error = measure_spread(folded[name], values)
            self.assertLess(error, limit)
            self.assertLess(error, 1.2 * measure_spread(apart[name], values))


class Encoders(Case):
    config = Config(layers=2, hidden=96, heads=3, ffn=136, vocabulary=101, positions=40)
    layer = ["gemm", "attention", "gemm", "gemm", "gemm"]

    def check(self, model, chip, *flags):
        onnx.save(model, MODEL)
        kinds = plan(*FOLDED, *flags)
        start = kinds.index("gemm")
        self.assertEqual(kinds[start : start + 11], [*self.layer, *self.layer, "reduce"])
        self.compare(make_inputs(3, 19, self.config.vocabulary), chip, 2e-3, *flags)

    def test_fixed_sizes_and_a_norm_that_is_spelt_out(self):
        self.check(make_encoder(self.config, 11), "gfx942", "--shape=input_ids=3x19")

    def test_packed(self):
        builder = EncoderBuilder(self.config, 17, "sdpa")
        builder.output("embedding", builder.pool(builder.encode()))
        self.check(builder.finish(), "gfx950")

    def test_open_and_padded(self):
        onnx.save(make_encoder(self.config), MODEL)
        command = ["rocmlir-model", "compile", MODEL, "--arch=gfx942", "--quiet", "-o", "open.rpk"]
        subprocess.run([*command, *FOLDED], check=True)
        for shape in (1, 1), (5, 33):
            inputs = make_inputs(*shape, self.config.vocabulary)
            got = run_model(Path("open.rpk"), inputs, ["--device=sim", "--quiet"])
            for name, values in run_reference(MODEL, inputs).items():
                self.assertLess(measure_spread(got[name], values), 2e-3)


class Block(Builder):
    """A bounded input, a GEMM and a norm. `offsets` is the GEMM's bias."""

    def __init__(self, offsets=0.7, gain=1.0, size=1.0, width=WIDTH, centers=True):
        super().__init__(17)
        self.random, self.width = np.random.RandomState(0), width
        x = self("Tanh", self.input("x", onnx.TensorProto.FLOAT, [ROWS, width]))
        product = self("MatMul", x, self.draw(width, width) * np.float32(size / width**0.5))
        self.sum = self("Add", product, np.full(width, offsets, np.float32))
        gains = (gain * (1 + self.draw(width) / 4)).astype(np.float32)
        if centers:
            self.norm = self("LayerNormalization", self.sum, gains, self.draw(width), epsilon=1e-12)
        else:
            square = self.along("ReduceMean", self("Pow", self.sum, 2.0), [-1])
            root = self("Sqrt", self("Add", square, 1e-6))
            self.norm = self("Mul", gains, self("Div", self.sum, root))

    def draw(self, *shape):
        return self.random.standard_normal(shape).astype(np.float32)

    def project(self, x, columns):
        return self("MatMul", x, self.draw(self.width, columns) / np.float32(self.width**0.5))

    def add_residual(self):
        inner = self("Tanh", self.project(self.norm, self.width))
        return self("Add", self.project(inner, self.width), self.norm)

    def save(self, *results):
        for number, result in enumerate(results):
            self.output(f"y{number}", result)
        onnx.save(self.finish(), MODEL)
        return {"x": self.draw(ROWS, self.width)}


class HardRows(Case):
    def check(self, block, limit, chips=("gfx942",)):
        inputs = block.save(block.add_residual())
        self.assertNotIn("reduce", plan(*FOLDED))
        for chip in chips:
            self.compare(inputs, chip, limit)

    def test_a_mean_of_seventy_deviations(self):
        # Midway between powers of two, f16 rounds the mean as well as it does any multiple of it.
        self.check(Block(offsets=44), 2e-2, CHIPS)

    def test_outliers_with_small_and_large_gains(self):
        offsets, gain = np.zeros(WIDTH), np.ones(WIDTH)
        offsets[[3, 70, 71]], gain[[3, 70, 100]] = (900, -300, 40), (0.01, 6, 0)
        self.check(Block(offsets, gain), 1e-3)

    def test_a_gain_that_would_overflow_the_input(self):
        offsets = np.zeros(WIDTH)
        offsets[5] = 30000
        self.check(Block(offsets, gain=20, size=100), 5e-3)

    def test_a_small_gain_on_a_small_input(self):
        self.check(Block(offsets=0.03, gain=0.02, size=0.1), 1e-3)

    def test_small_gains_that_the_next_weights_undo(self):
        for small in 1e-3, 2e-5:
            gain = np.where(np.arange(WIDTH) % 3, 1, small).astype(np.float32)
            block = Block(offsets=0, size=0.08)
            norm = block("LayerNormalization", block.sum, gain, epsilon=1e-12)
            weights = block.draw(WIDTH, WIDTH) / gain[:, None] / np.float32(WIDTH**0.5)
            inputs = block.save(block("MatMul", norm, weights))
            for chip in "gfx942", *["gfx90a"] * (small == 1e-3):
                self.compare(inputs, chip, 2e-2)

    def test_an_rms_norm(self):
        self.check(Block(offsets=2, centers=False), 1e-3)

    def test_a_constant_row_gives_the_bias(self):
        block = Block(offsets=0.75)
        inputs = block.save(block.add_residual())
        inputs["x"][::2] = 0
        self.assertNotIn("reduce", plan(*FOLDED))
        self.compare(inputs, "gfx942", 1e-3)


class Readers(Case):
    def test_one_column_and_a_transposed_result(self):
        block = Block()
        gated = block("Relu", block.project(block("Reshape", block.norm, [1, ROWS, WIDTH]), 48))
        inputs = block.save(block.project(block.norm, 1), block("Transpose", gated, perm=[0, 2, 1]))
        self.assertNotIn("reduce", plan(*FOLDED))
        self.compare(inputs, "gfx942", 2e-3)


class Refusals(Case):
    def check(self, block, *results, flags=FOLDED):
        block.save(block.add_residual(), *results)
        self.assertIn("reduce", plan(*flags))

    def test_f32(self):
        self.check(Block(), flags=["--fold-norms=always"])

    def test_an_input_that_may_be_tiny(self):
        self.check(Block(offsets=0))

    def test_a_width_that_is_no_whole_number_of_runs(self):
        self.check(Block(width=72))

    def test_other_readers(self):
        for read in "norm", "sum":
            block = Block()
            self.check(block, block("Softmax", getattr(block, read), axis=0))

    def test_gains_that_span_too_much(self):
        offsets, gain = np.full(WIDTH, 20000), np.full(WIDTH, 0.02)
        gain[0] = 50
        self.check(Block(offsets, gain))


class Estimate(Case):
    def plan_after_a_sum_of(self, depth):
        b, random = Builder(17), np.random.RandomState(0)
        x = b("Tanh", b.input("x", onnx.TensorProto.FLOAT, [4, depth]))
        first, second = (random.normal(0, 0.02, (k, 64)).astype("f") for k in (depth, 64))
        x = b("LayerNormalization", b("Add", b("MatMul", x, first), 1.0), np.ones(64, "f"))
        b.output("y", b("MatMul", x, second))
        onnx.save(b.finish(), MODEL)
        self.assertNotIn("reduce", plan(*FOLDED))
        return plan("--fp16")

    def test_a_gemm_that_gains_more_from_a_split_keeps_its_norm(self):
        self.assertNotIn("reduce", self.plan_after_a_sum_of(256))
        self.assertIn("reduce", self.plan_after_a_sum_of(32768))


unittest.main()
