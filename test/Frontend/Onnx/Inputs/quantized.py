"""Quantised files: their results by ONNX Runtime, and that they stay narrow."""

import re
import unittest
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
from encoder import Config, make_encoder, make_inputs
from model_accuracy import run_model, run_reference
from model_variants import Samples, quantize_to_int8
from onnx import TensorProto
from onnxruntime import quantization
from small_models import ModelTest, by_definition, save_open

RANDOM = np.random.default_rng(0)
OURS = {"domain": "com.microsoft"}
OPEN = {3: "batch", 7: "tokens"}
F8 = ml_dtypes.float8_e4m3fn


def normal(*shape, dtype="f4"):
    return RANDOM.standard_normal(shape).astype(dtype)


def codes(dtype, *shape):
    limits = ml_dtypes.iinfo(dtype)
    return RANDOM.integers(limits.min, limits.max + 1, shape).astype(dtype)


def steps(*shape):
    return RANDOM.uniform(0.01, 0.03, shape).astype("f4")


def requantize(b, x, scale, zero):
    scale, zero = b.constant(scale), b.constant(zero)
    return b("DequantizeLinear", b("QuantizeLinear", x, scale, zero), scale, zero)


def count(launches, pattern):
    return sum(bool(re.search(pattern, text)) for text in launches)


class Operators(ModelTest):
    def test_quantizing_is_exact(self):
        x = normal(3, 7, 24) * 4
        x[0, 0, :8] = [0.25, 0.75, -0.25, -0.75, 1e30, -1e30, np.inf, -np.inf]
        zeros = [np.int8(-3), np.uint8(131), np.int16(-301), np.uint16(7)]
        along = steps(24), codes(np.int8, 24)
        blocks = steps(3, 7, 3), codes(np.uint8, 3, 7, 3)

        def build(b, x):
            results = [b("QuantizeLinear", x, 0.5, zero) for zero in zeros]
            results += [b("QuantizeLinear", x, 0.1), b("QuantizeLinear", x, *along, axis=-1)]
            return results + [
                b("QuantizeLinear", x, *blocks, axis=2, block_size=size) for size in (8, 9)
            ]

        self.check_model(build, {"x": x}, limit=0)

    def test_narrow_types_round_and_saturate(self):
        x = normal(3, 7, 8) * np.float32([1e-3, 0.1, 1, 3, 10, 100, 1e3, 1e6])
        types = [
            ml_dtypes.int4,
            ml_dtypes.uint4,
            F8,
            ml_dtypes.float8_e5m2,
            ml_dtypes.float8_e4m3fnuz,
        ]
        zeros = [np.array(3 * ("int" in each.__name__), each) for each in types]
        self.check_model(
            lambda b, x: [requantize(b, x, 0.3, zero) for zero in zeros],
            {"x": x},
            limit=0,
            axes=OPEN,
            judge=by_definition,
        )

    def test_dynamic_quantizing(self):
        for x in (normal(3, 7, 20), abs(normal(3, 7, 20)), -abs(normal(5)), np.zeros((3, 4), "f")):
            for axes in ({}, OPEN) if x.ndim == 3 else ({},):
                self.check_model(
                    lambda b, x: b.many(3, "DynamicQuantizeLinear", x), {"x": x}, limit=0, axes=axes
                )

    def test_integer_products_are_exact(self):
        for left, right in [(np.uint8, np.int8), (np.uint8, np.uint8), (np.int8, np.int8)]:
            weights, zeros = codes(right, 40, 24), [codes(left), codes(right, 24)]

            def build(b, x, y, weights=weights, zeros=zeros):
                return [
                    b("MatMulInteger", x, weights),
                    b("MatMulInteger", x, weights[:, :16], zeros[0]),
                    b("MatMulInteger", x, y, *zeros),
                ]

            inputs = {"x": codes(left, 3, 7, 40), "y": codes(right, 3, 40, 24)}
            axes = OPEN if left == right == np.uint8 else {}
            launches = self.check_model(build, inputs, limit=0, axes=axes, judge=by_definition)
            self.assertEqual(count(launches, r"quant_dot .*xsi8.*xsi8"), 3)

    def test_products_between_quantizers(self):
        for zero, weights in [
            (np.int8(0), codes(np.int8, 40, 24)),
            (np.uint8(100), codes(np.uint8, 40, 24)),
            (np.array(0, F8), (normal(40, 24) * 50).astype(F8)),
        ]:
            scales, bias = steps(24), normal(24)

            def build(b, x, zero=zero, weights=weights, scales=scales, bias=bias):
                x = requantize(b, x, 0.02, zero)
                right = b("DequantizeLinear", weights.T, scales, axis=0)
                return b("Add", b("MatMul", x, b("Transpose", right)), bias)

            for arch in ("gfx90a", "gfx950"):
                launches = self.check_model(
                    build, {"x": normal(3, 7, 40)}, arch=arch, judge=by_definition
                )
                # Weights whose zero is not in their middle need the sum of each row.
                self.assertEqual(len(launches), 2 + (weights.dtype == "u1"))
                self.assertEqual(count(launches, "quant_dot"), 1)

    def test_limits_count_where_rounding_is_left_out(self):
        """A quantiser whose range starts at 0 is how a ReLU is written."""
        first, second, bias = normal(16, 24), normal(24, 8), normal(24)

        def build(b, x):
            x = requantize(b, b("MatMul", x, first), 0.04, np.int8(0))
            x = requantize(b, b("Mul", b("Add", x, bias), 0.5), 0.008, np.uint8(0))
            return b("MatMul", x, second)

        self.check_model(build, {"x": normal(30, 16)}, limit=8e-3)

    def test_rounding_that_shows_is_kept(self):
        weights = RANDOM.integers(-3, 4, (16, 8)).astype("f4")

        def build(b, x):
            coarse = requantize(b, b("MatMul", x, weights), 8.0, np.int8(0))
            other = requantize(b, b("MatMul", b("Neg", x), weights), 8.0, np.int8(0))
            signs = b("Cast", b("Greater", other, 0.0), to=TensorProto.FLOAT)
            return [b.along("ReduceSum", coarse, [1]), b("MatMul", signs, weights.T)]

        self.check_model(build, {"x": RANDOM.integers(-3, 4, (9, 16)).astype("f4")}, limit=0)

    def test_operators_that_take_codes(self):
        weights, filters = codes(np.int8, 16, 12) // 2, codes(np.int8, 6, 2, 3) // 2
        mine, scales, zeros, zero = [0.02, np.uint8(120)], steps(12), np.zeros(12, "i1"), np.int8(0)
        result, bias = [0.2, np.uint8(130)], codes(np.int16, 12).astype("i4")

        def build(b, x):
            rows = b("Reshape", x, [12, 16])
            return [
                b("QLinearMatMul", x, *mine, weights, scales, zeros, *result),
                b(
                    "QLinearConv",
                    x,
                    *mine,
                    filters,
                    scales[:6],
                    zeros[:6],
                    *result,
                    bias[:6] // 8,
                    group=2,
                    pads=[1, 2],
                ),
                b("QGemm", rows, *mine, weights, 0.02, zero, bias // 8, *result, alpha=0.5, **OURS),
                b("QLinearAdd", x, *mine, x, 0.1, np.uint8(3), *result, **OURS),
                b("QLinearMul", x, *mine, x, 0.1, np.uint8(3), *result, **OURS),
            ]

        # One step.
        self.check_model(build, {"x": codes(np.uint8, 3, 4, 16)}, limit=1 / 128)

    def test_more_operators_that_take_codes(self):
        mine, result, shares = [0.02, np.uint8(120)], [0.015, np.uint8(130)], [1 / 256, np.uint8(0)]
        window = {"kernel_shape": [2], "strides": [2]}

        def build(b, x):
            is_even = np.arange(16) % 2 == 0
            return [
                b("QLinearSigmoid", x, *mine, *shares, **OURS),
                b("QLinearLeakyRelu", x, *mine, *result, alpha=0.3, **OURS),
                b("QLinearSoftmax", x, *mine, *shares, axis=1, opset=13, **OURS),
                b("QLinearGlobalAveragePool", x, *mine, *result, channels_last=1, **OURS),
                b("QLinearAveragePool", x, *mine, *result, **window, **OURS),
                b("QLinearConcat", *result, x, *mine, x, *shares, axis=1, **OURS),
                b("QLinearWhere", is_even, x, *mine, x, *shares, *result, **OURS),
            ]

        self.check_model(build, {"x": codes(np.uint8, 3, 4, 16)}, limit=1 / 128)

    def test_a_zero_point_between_two_codes(self):
        operands = codes(np.uint8, 8, 1, 16), steps(8, 1), np.full((8, 1), 7.5, "f4")

        def build(b, x):
            x = requantize(b, x, 0.03, np.int8(0))
            return b("MatMulNBits", x, *operands, K=32, N=8, block_size=32, **OURS)

        self.check_model(build, {"x": normal(5, 32)})

    def test_limits_stay_with_their_own_projection(self):
        first, second, x = normal(16, 8), normal(16, 8), normal(4, 16)
        x[0, 0] = np.nan

        def build(b, x):
            limited = requantize(b, b("MatMul", x, first), 0.1, np.int8(0))
            return [b("MatMul", x, second), b("MatMul", limited, first.T)]

        self.assertTrue(np.isnan(self.run_model(build, {"x": x})[0][0]).all())

    def test_fused_dynamic_products(self):
        weights, scales, bias = codes(np.int8, 16, 48) // 2, steps(48) / 4, normal(48)

        def build(b, x):
            q, scale, zero = b.many(3, "DynamicQuantizeLinear", x)
            return [
                b("DynamicQuantizeMatMul", x, weights, scales, "", bias, **OURS),
                b("MatMulIntegerToFloat", q, weights, scale, 0.01, zero, **OURS),
                b("QAttention", q, weights, bias, scale, scales, "", zero, num_heads=2, **OURS),
            ]

        launches = self.check_model(build, {"x": normal(3, 7, 16)})
        self.assertEqual(count(launches, r"\.dot"), 1)

    def test_weights_of_few_bits(self):
        for bits, k, block, kind in [
            (4, 64, 32, None),
            (4, 72, 16, "u1"),
            (8, 40, 16, "u1"),
            (4, 32, 16, "f4"),
        ]:
            blocks, zeros = -(-k // block), ""
            packed = codes(np.uint8, 24, blocks, block * bits // 8)
            if kind:
                zeros = (
                    codes(np.uint8, 24, -(-blocks * bits // 8))
                    if kind == "u1"
                    else normal(24, blocks) + 8
                )
            operands = packed, steps(24, blocks), zeros, "", normal(24)
            sizes = {"K": k, "N": 24, "bits": bits, "block_size": block}

            def build(b, x, operands=operands, sizes=sizes):
                return b("MatMulNBits", x, *operands, **sizes, **OURS)

            for flags, limit, axes in [([], 2e-5, {}), (["--fp16"], 2e-3, OPEN if k == 64 else {})]:
                launches = self.check_model(
                    build, {"x": normal(3, 7, k)}, *flags, limit=limit, axes=axes
                )
                self.assertEqual(count(launches, f"unpack .*<{24 * k // 2}xui8"), bits == 4)
                self.assertEqual(count(launches, r"func\.func.*xui8"), 1)

    def test_blocks_and_tables(self):
        nibbles, scales = codes(ml_dtypes.int4, 64, 32), steps(4, 32)
        table, packed = codes(np.uint8, 50, 32), codes(np.uint8, 50, 16)

        def build(b, x, ids):
            rows = b("DequantizeLinear", table, np.resize(scales, 50), table[:, 0], axis=0)
            sizes = {"block_size": 16, **OURS}
            return [
                b("MatMul", x, b("DequantizeLinear", nibbles, scales, axis=0, block_size=16)),
                b("Gather", rows, ids),
                b("GatherBlockQuantized", nibbles, ids, scales.reshape(64, 2), **sizes),
                b("GatherBlockQuantized", packed, ids, np.resize(scales, (50, 2)), **sizes),
            ]

        inputs = {"x": normal(3, 7, 64), "ids": RANDOM.integers(0, 50, (3, 7))}
        launches = self.check_model(build, inputs)
        self.assertEqual(count(launches, r"func\.func.*xu?s?i8"), 4)

    def test_what_is_refused(self):
        x, f8 = {"x": normal(3, 8)}, np.array(0, F8)
        packed = codes(np.uint8, 4, 1, 7), steps(4)
        for message, build in [
            ("only if it saturates", lambda b, x: b("QuantizeLinear", x, 1.0, f8, saturate=0)),
            ("its scale is 5, but needs to be 8", lambda b, x: b("QuantizeLinear", x, steps(5))),
            ("needs matrices of bytes", lambda b, x: b("MatMulInteger", x, x)),
            ("cannot dequantise f32", lambda b, x: b("DequantizeLinear", x, 1.0)),
            (
                "needs 4 rows of 8 unsigned bytes",
                lambda b, x: b("MatMulNBits", x, *packed, K=8, N=4, block_size=16, **OURS),
            ),
            (
                "takes 2, 4 or 8 bits, not 3",
                lambda b, x: b("MatMulNBits", x, *packed, K=8, N=4, block_size=16, bits=3, **OURS),
            ),
        ]:
            save_open(build, x, {}, 21)
            self.refuse(message, "rocmlir-model", "plan", "m.onnx")


class Encoders(ModelTest):
    """Quantised by ONNX Runtime's tools. They must be as near to the float model as it is."""

    def setUp(self):
        super().setUp()
        config = Config(layers=3, hidden=64, heads=2, ffn=128, vocabulary=100, positions=32)
        onnx.save(make_encoder(config, attention="sdpa"), "floats.onnx")
        self.inputs = make_inputs(3, 19, 100)

    def judge(self, *flags):
        self.succeed("rocmlir-model", "compile", "m.onnx", "--arch=gfx942", *flags, "-o", "m.rpk")
        floats, theirs, ours = (
            outputs["last_hidden_state"]
            for outputs in (
                run_reference(Path("floats.onnx"), self.inputs),
                run_reference(Path("m.onnx"), self.inputs),
                run_model(Path("m.rpk"), self.inputs, ["--device=sim", "--quiet"]),
            )
        )
        self.assertLess(np.linalg.norm(ours - floats), 1.1 * np.linalg.norm(theirs - floats))
        return self.list_launches("m.onnx", "--arch=gfx942", "--shape=input_ids=3x19", *flags)

    def test_static(self):
        quantize_to_int8(Path("floats.onnx"), Path("m.onnx"), [make_inputs(8, 24, 100)])
        launches = self.judge()
        self.assertEqual(len(launches), 2 + 3 * 7)
        self.assertEqual(count(launches, "quant_dot"), 3 * 4)
        # The layers differ in their scales alone, and so share their kernels.
        self.assertLess(len({text for text in launches if "quant_dot" in text}), 2 * 4)

    def test_static_around_every_operator(self):
        quantization.quantize_static("floats.onnx", "m.onnx", Samples([make_inputs(8, 24, 100)]))
        self.assertEqual(len(self.judge("--fp16")), 2 + 3 * 7)

    def test_dynamic(self):
        quantization.quantize_dynamic("floats.onnx", "m.onnx", reduce_range=True)
        launches = self.judge("--fp16")
        self.assertEqual(count(launches, "quant_dot"), 3 * 4)
        self.assertEqual(len({text for text in launches if "quant_dot" in text}), 4)


if __name__ == "__main__":
    unittest.main()
