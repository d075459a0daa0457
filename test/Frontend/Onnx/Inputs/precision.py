"""A value has at least the precision that the model declares, and --fp16 never overflows unseen."""

import re
import unittest
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
from encoder import Config, make_encoder, make_inputs
from model_accuracy import compare, measure_error, run_reference
from numpy.testing import assert_allclose, assert_array_equal
from onnx import TensorProto
from small_models import ModelTest, save_model

FLOAT, HALF, DOUBLE = TensorProto.FLOAT, TensorProto.FLOAT16, TensorProto.DOUBLE
random = np.random.RandomState(0)


def normal(rows, columns, size=1.0, dtype="f"):
    return (random.standard_normal((rows, columns)) * size / rows**0.5).astype(dtype)


def rms(b, x):
    return b("Div", x, b("Sqrt", b("Add", b("ReduceMean", b("Mul", x, x), [-1]), 1e-6)))


class Precision(ModelTest):
    def compare(self, build, x, limit, *flags):
        results = self.run_model(build, {"x": x}, *flags)
        for got, want in zip(
            results, run_reference(Path("m.onnx"), {"x": x}).values(), strict=True
        ):
            self.assertEqual(got.dtype, want.dtype)
            self.assertLess(measure_error(got, want), limit)

    def plan(self, build, x, *flags):
        """The type of each launch's result, and that of each product's operands."""
        model = save_model(build, {"x": x})
        rows = [
            row.split()
            for row in self.succeed(
                "rocmlir-model", "plan", model, "--dump-subgraphs=k", *flags
            ).splitlines()[:-1]
        ]
        text = "".join(Path(f"k/{row[0]}.mlir").read_text() for row in rows)
        return [row[1] for row in rows], re.findall(r"migraphx.dot .*?x(b?f\d\d),", text)

    def test_f16_constants_do_not_narrow_a_model(self):
        def build(b, x):
            b.constant(normal(4, 4, dtype="e"))
            stored = b("Cast", normal(16, 16, dtype="e"), to=FLOAT)
            return b("MatMul", b("MatMul", x, stored), normal(16, 16))

        self.compare(build, normal(4, 16, 1e6), 1e-6)

    def test_bf16_is_declared_or_asked_for_and_needs_no_check(self):
        weights = [normal(64, 64).astype(ml_dtypes.bfloat16) for _ in range(2)]
        x = normal(16, 64, 1e20).astype(ml_dtypes.bfloat16).astype("f")
        want = np.maximum(x @ weights[0].astype("f"), 0) @ weights[1].astype("f")

        def build(b, x, dtype="f"):
            first, second = (each.astype(dtype) for each in weights)
            product = b("MatMul", b("Relu", b("MatMul", b("CastLike", x, first), first)), second)
            return b("Cast", product, to=FLOAT)

        for model, flags in [(lambda b, x: build(b, x, weights[0].dtype), []), (build, ["--bf16"])]:
            stored, multiplied = self.plan(model, x, *flags)
            self.assertEqual((stored[0], stored[-1], multiplied), ("bf16", "f32", ["bf16"] * 2))
            self.assertLess(measure_error(self.run_model(model, {"x": x}, *flags)[0], want), 8e-3)
        self.refuse(
            "in f16 or in bf16, not both", *self.command(build, {"x": x}, "--fp16", "--bf16")
        )

    def test_an_encoder_in_bf16(self):
        onnx.save(make_encoder(Config(2, 64, 2, 128, 100, 32)), "m.onnx")
        inputs = make_inputs(3, 19, 100)
        for folding, launches in ("never", 16), ("always", 13):
            flags = ["--bf16", f"--fold-norms={folding}", "--quiet"]
            self.assertTrue(compare(Path("m.onnx"), inputs, [*flags, "--device=sim"], 2e-2))
            plan = self.succeed("rocmlir-model", "plan", "m.onnx", "--shape=input_ids=3x19", *flags)
            self.assertEqual(plan.count(" bf16 "), launches - 2)

    def test_a_narrow_output_does_not_narrow_others(self):
        x = normal(4, 16)
        narrow, wide = self.run_model(
            lambda b, x: [b("Cast", y := b("Neg", x), to=HALF), b("Abs", y)], {"x": x}
        )
        assert_array_equal(narrow, -x.astype("e"), strict=True)
        assert_array_equal(wide, np.abs(x), strict=True)

    def test_each_product_of_a_mixed_model_has_its_own_type(self):
        def build(b, x):
            y = b("Cast", b("Relu", b("MatMul", x, normal(16, 32))), to=HALF)
            y = b(
                "MatMul",
                b("Relu", b("MatMul", y, normal(32, 48, dtype="e"))),
                normal(48, 16, dtype="e"),
            )
            return b("MatMul", b("Mul", b("Cast", y, to=FLOAT), 1e6), normal(16, 8))

        self.assertEqual(
            self.plan(build, normal(4, 16)),
            (["f16", "f16", "f32", "f32"], ["f32", "f16", "f16", "f32"]),
        )
        self.compare(build, normal(4, 16), 5e-3)

    def test_the_squares_of_an_f16_norm_are_wide(self):
        weights, x = np.eye(16, dtype="e"), np.full((4, 16), 1000, "e")
        (y,) = self.run_model(lambda b, x: b("ReduceL2", b("MatMul", x, weights), [1]), {"x": x})
        assert_array_equal(y, 4000)

    def test_what_an_f16_operator_scales_down_is_wide(self):
        ones = np.ones((4, 4), "e")

        def build(b, x):
            scaled = b("Mean", x, x), b("ReduceMean", x, [1]), b("Gemm", x, ones, alpha=0.25)
            small = b("Div", b("Sign", x), np.float16(4))
            others = small, b("Slice", small, [0], [1]), small
            products = [b("MatMul", *pair) for pair in zip(scaled, others, strict=True)]
            return [*products, b("MatMul", x, -ones / 4)]

        results = self.run_model(build, {"x": np.full((4, 4), 4e4, "e")})
        for got, want in zip(results, [4e4, 1e4, 4e4, -4e4], strict=True):
            assert_array_equal(got, want)

    def test_a_cast_rounds(self):
        x = np.float32([2049, 0.1, 7e4, 3e-8])
        for code, dtype in (HALF, "e"), (TensorProto.BFLOAT16, ml_dtypes.bfloat16):

            def build(b, given, code=code):
                return [b("Cast", b("Cast", each, to=code), to=FLOAT) for each in (given, x)]

            with np.errstate(over="ignore"):
                assert_array_equal(
                    self.run_model(build, {"x": x}), [x.astype(dtype).astype("f")] * 2
                )

    def test_double_is_computed_for_constants_and_otherwise_refused(self):
        stamps, x = np.array([1.7e9 + 1, 1.7e9 + 30]), {"x": np.float32([1, 2])}

        def subtract(b, value):
            return b("Cast", b("Sub", value, np.array(1.7e9)), to=FLOAT)

        assert_array_equal(
            self.run_model(lambda b, x: b("Add", x, subtract(b, stamps)), x), [[2, 32]]
        )
        self.refuse(
            "Cast0.*computes in double",
            *self.command(lambda b, x: subtract(b, b("Cast", x, to=DOUBLE)), x),
        )

    def test_products_of_double_constants(self):
        left, right = np.array([[1e9, 1]]), np.array([[1.0, 1], [0, 1]])

        def build(b, x):
            products = b("MatMul", left, right), b("Einsum", left, right, equation="ij,jk")
            return [b("Add", x, b("Cast", b("Softmax", y), to=FLOAT)) for y in products]

        for y in self.run_model(build, {"x": np.float32([0])}):
            assert_allclose(y, [[1 / (1 + np.e), 1 / (1 + 1 / np.e)]], 1e-6)

    def test_double_that_no_output_needs(self):
        def build(b, x):
            return b("Reshape", b("Neg", x), b("Shape", b("Exp", b("Cast", x, to=DOUBLE))))

        assert_array_equal(self.run_model(build, {"x": np.float32([1, 2])}), [[-1, -2]])

    def test_residuals_and_gated_values_stay_wide(self):
        def residual(b, x):
            hidden = b("Relu", b("MatMul", rms(b, x), normal(32, 64, 1000)))
            return rms(b, b("Add", x, b("MatMul", hidden, normal(64, 32, 100))))

        def gated(b, x):
            gate, value = (b("MatMul", x, normal(32, 64, 1000)) for _ in range(2))
            hidden = b("Mul", b("Mul", gate, b("Sigmoid", gate)), value)
            return rms(b, b("MatMul", hidden, normal(64, 32)))

        def gated_by_input(b, x):
            large = b("Mul", x, 1000.0)
            gates = b("Relu", b("MatMul", x, normal(32, 32, 1000))), b("Relu", large)
            return [b("MatMul", b("Mul", gate, large), normal(32, 32)) for gate in gates]

        for build in residual, gated, gated_by_input:
            self.compare(build, normal(16, 32, 4), 5e-3, "--fp16")

    def test_what_provably_fits_is_narrow_and_unchecked(self):
        def build(b, x):
            gate, value = (b("MatMul", rms(b, x), normal(32, 64)) for _ in range(2))
            return b("MatMul", b("Mul", b("Relu", gate), value), normal(64, 32))

        self.assertEqual(
            self.plan(build, normal(16, 32), "--fp16"), (["f16"] * 2 + ["f32"], ["f16"] * 2)
        )

    def test_an_overflow_is_an_error_whatever_hides_it(self):
        identity = np.eye(16, dtype="f")
        hiders = [
            lambda b, y: b("ArgMax", y, axis=1),
            lambda b, y: b("Greater", y, 0.0),
            lambda b, y: b("Tanh", y),
        ]
        # The input overflows, or the value between the products does.
        for hide, size in zip(hiders, [7e4, -4e4, 32760], strict=True):

            def build(b, x, hide=hide):
                return hide(b, b("MatMul", b("MatMul", x, 2 * identity), identity / 4))

            x = np.ones((3, 16), "f")
            x[2, 9] = size
            self.refuse(
                "overflow of f16 in MatMul.*without --fp16",
                *self.command(build, {"x": x}, "--fp16"),
            )
            self.assertFalse(Path("out").exists())

    def test_the_largest_f16_and_the_models_own_infinity_are_no_overflow(self):
        ones = np.ones((1, 1), "f")
        x = np.float32([[65504], [-65519], [np.inf], [np.nan], [3]])
        (y,) = self.run_model(
            lambda b, x: b("MatMul", b("MatMul", x, ones), ones), {"x": x}, "--fp16"
        )
        assert_allclose(y, x, 1e-3)

    def test_small_operands_survive_a_chip_that_flushes_subnormals(self):
        def build(b, x):
            return [b("MatMul", x, normal(32, 16, size)) for size in (1e-4, 1)]

        flags = "--fp16", "--arch=gfx90a"
        self.compare(build, normal(4, 32, 10), 2e-3, *flags)
        for squash in "Relu", "Tanh":

            def two_layers(b, x, squash=squash):
                return b("MatMul", b(squash, b("MatMul", x, normal(32, 32))), normal(32, 16))

            self.compare(two_layers, normal(4, 32, 4e-5), 5e-3, *flags)
        sink = np.float32([[10] + [0] * 1999])
        self.compare(
            lambda b, x: b("MatMul", b("Softmax", x), np.ones((2000, 8), "f")), sink, 2e-3, *flags
        )

    def test_small_values_of_an_f16_model_survive_that_chip(self):
        ones, sink = np.ones((2000, 8), "e"), np.float16([[10] + [0] * 1999])

        def build(b, ids):
            scores = b("Cast", ids, to=HALF)
            low, unit = (
                b("Sub", b("Sign", scores), np.float16(11)),
                b("Cos", b("Sub", *[scores] * 2)),
            )
            small = b("Mul", unit, np.float16(2**-5))
            weights = [
                b("Mul", b("Softmax", scores), b("Cast", b("Add", b("Mul", ids, 0), 1), to=HALF)),
                b("Exp", b("LogSoftmax", scores)),
                b("Div", unit, b("Mul", b("ReduceSum", unit, [1]), np.float16(16))),
                b("Sigmoid", low),
                b("Softplus", low),
                b("Mul", b("Mul", b("Max", scores, unit), np.float16(2**-5)), np.float16(2**-10)),
                b("Pow", small, np.float16(3)),
            ]
            rows = b("Expand", b("Transpose", unit), [2000, 8])
            folded = b("MatMul", b("Softmax", sink), b("Abs", rows))
            return [*(b("MatMul", each, ones) for each in weights), folded]

        tail = np.exp(-10) + 1999 * np.exp(-11)
        expected = 1, 1, 1 / 16, tail, tail, 2009 / 2**15, 2000 / 2**15, 1
        results = self.run_model(build, {"ids": sink.astype(int)}, "--arch=gfx90a")
        for index, (got, want) in enumerate(zip(results, expected, strict=True)):
            assert_allclose(got, want, 5e-3, err_msg=f"y{index}")

    def test_an_encoder_does_not_pay_for_subnormals(self):
        config = Config(layers=2, hidden=72, heads=3, ffn=136, vocabulary=101, positions=40)
        for opset, attention in (11, "eager"), (14, "where"), (20, "sdpa"):
            onnx.save(make_encoder(config, opset, attention), "m.onnx")
            flags = "--fp16", "--shape=input_ids=3x19", f"--dump-subgraphs={opset}"
            self.succeed("rocmlir-model", "plan", "m.onnx", *flags)
            text = "".join(path.read_text() for path in Path(str(opset)).iterdir())
            self.assertNotIn("keep_subnormals", text)
            self.assertIn("migraphx.rsqrt", text)

    def test_a_long_softmax_that_is_spelt_out_joins_its_attention(self):
        def build(b, x):
            scores = b("MatMul", x, normal(8, 5000))
            powers = b("Exp", b("Sub", scores, b("ReduceMax", scores, [1])))
            return b("MatMul", b("Div", powers, b("ReduceSum", powers, [1])), normal(5000, 8))

        self.assertEqual(self.plan(build, normal(4, 8)), (["f32"], ["f32", "f32"]))


unittest.main()
