"""Convolutions, pooling and their norms in ONNX, judged by ONNX Runtime."""

import unittest

import ml_dtypes
import numpy as np
from small_models import ModelTest, by_definition, save_open

RANDOM = np.random.default_rng(0)
BATCH = {5: "batch"}


def normal(*shape):
    return RANDOM.standard_normal(shape).astype("f4")


class Convolutions(ModelTest):
    def test_geometries(self):
        cases = [
            ((5, 6, 17), (8, 6, 3), {"strides": [2], "pads": [1, 1]}),
            ((5, 4, 9, 11), (6, 2, 3, 2), {"group": 2, "dilations": [2, 1], "pads": [0, 1, 2, 3]}),
            (
                (5, 8, 10, 7),
                (8, 1, 3, 3),
                {"group": 8, "auto_pad": "SAME_UPPER", "strides": [2, 3]},
            ),
            ((5, 1, 10, 7), (3, 1, 1, 1), {}),
            ((1, 3, 10, 7), (1, 3, 4, 2), {"auto_pad": "SAME_LOWER"}),
            ((5, 2, 4, 6, 7), (3, 2, 2, 3, 2), {"auto_pad": "VALID"}),
        ]
        for shape, taps, attributes in cases:
            weights = normal(*taps), normal(taps[0])

            def build(b, x, weights=weights, attributes=attributes):
                return b("Relu", b("Conv", x, *weights, **attributes))

            with self.subTest(shape=shape):
                self.assertEqual(len(self.check_model(build, {"x": normal(*shape)})), 1)
                self.check_model(build, {"x": normal(*shape)}, axes=BATCH)

    def test_a_stem_feeds_tokens(self):
        patches, token, weights = normal(16, 3, 4, 4) / 7, normal(1, 1, 16), normal(16, 8)

        def build(b, x):
            rows = b("Reshape", b("Conv", x, patches, strides=[4, 4]), [0, 16, -1])
            first = b("Expand", token, b("Concat", b("Shape", x, end=1), [1, 16], axis=0))
            rows = b("Concat", first, b("Transpose", rows, perm=[0, 2, 1]), axis=1)
            return b("MatMul", rows, weights)

        self.check_model(build, {"x": normal(5, 3, 8, 12)}, "--fp16", limit=2e-3, axes=BATCH)

    def test_filters_and_data_may_be_either_inputs_or_constants(self):
        data, taps = normal(2, 4, 9), normal(6, 2, 3)
        self.check_model(
            lambda b, x, w: [
                b("Conv", *operands, group=2, pads=[1, 0])
                for operands in [(x, w), (data, w), (data, taps)]
            ],
            {"x": normal(5, 4, 9), "w": normal(6, 2, 3)},
            axes=BATCH,
        )

    def test_open_lengths_of_space(self):
        taps = normal(6, 4, 3)
        self.check_model(
            lambda b, x: [
                b("Conv", x, taps, pads=[1, 1]),
                b("Conv", x, taps, dilations=[2]),
                b("AveragePool", x, kernel_shape=[3], pads=[2, 1]),
                b("GlobalAveragePool", x),
                b("InstanceNormalization", x, taps[0, :, 0], taps[1, :, 0]),
            ],
            {"x": normal(5, 4, 13)},
            axes={5: "batch", 13: "frames"},
        )
        save_open(
            lambda b, x: b("Conv", x, taps, strides=[2]), {"x": normal(1, 4, 13)}, {13: "n"}, 21
        )
        self.refuse("takes strides along.*needs fixed sizes", "rocmlir-model", "plan", "m.onnx")

    def test_an_open_batch_of_long_entries(self):
        taps = normal(4, 2, 3)
        self.check_model(
            lambda b, x: [
                b("Conv", x, taps),
                b("MaxPool", b("Unsqueeze", x, [3]), kernel_shape=[2, 1]),
            ],
            {"x": normal(5, 2, 3000)},
            axes=BATCH,
        )

    def test_integers_are_exact(self):
        x = RANDOM.integers(0, 256, (5, 4, 7, 6)).astype("u1")
        signed = RANDOM.integers(-128, 128, (6, 2, 3, 3)).astype("i1")
        zero, padded = np.uint8(99), {"group": 2, "pads": [1, 0, 2, 1]}
        self.check_model(
            lambda b, x: [
                b("ConvInteger", x, signed, **padded),
                b("ConvInteger", x, signed, np.uint8(128), **padded),
                b("ConvInteger", x, signed, zero, group=2, strides=[2, 1]),
                b("ConvInteger", x, signed.view("u1"), zero, np.uint8(77), **padded),
            ],
            {"x": x},
            limit=0,
            judge=by_definition,
        )

    def test_quantized_ones_stay_narrow(self):
        for zero, weights in [
            (np.int8(0), RANDOM.integers(-128, 128, (6, 2, 3, 3)).astype("i1")),
            (np.uint8(99), RANDOM.integers(0, 256, (6, 2, 3, 3)).astype("u1")),
            (
                np.array(0, ml_dtypes.float8_e4m3fn),
                normal(6, 2, 3, 3).astype(ml_dtypes.float8_e4m3fn),
            ),
        ]:

            def build(b, x, zero=zero, weights=weights):
                x = b("DequantizeLinear", b("QuantizeLinear", x, 0.03, zero), 0.03, zero)
                taps = b("DequantizeLinear", weights, np.float32([1, 2, 3, 4, 5, 6]) / 64, axis=0)
                return [b("Conv", x, taps, group=2, pads=[side] * 4) for side in (0, 1)]

            launches = self.check_model(build, {"x": normal(5, 4, 7, 6)}, judge=by_definition)
            self.assertEqual(sum("migraphx.quant_" in text for text in launches), 2)

    def test_indices_that_nothing_reads(self):
        self.check_model(
            lambda b, x: b.many(2, "MaxPool", x, kernel_shape=[2])[0], {"x": normal(2, 4, 9)}
        )

    def test_pooling(self):
        windows = [
            {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1, 1, 1, 1]},
            {"kernel_shape": [2, 3], "strides": [2, 3], "ceil_mode": 1, "pads": [1, 0, 1, 2]},
            {"kernel_shape": [2, 18], "auto_pad": "SAME_LOWER"},
            {"kernel_shape": [2, 2], "dilations": [3, 2]},
        ]

        def build(b, x):
            results = [b(op, x, **each) for op in ("MaxPool", "AveragePool") for each in windows]
            results += [b("AveragePool", x, count_include_pad=1, **each) for each in windows[:2]]
            return [*results, b("GlobalMaxPool", x), b("GlobalAveragePool", x)]

        self.check_model(build, {"x": normal(5, 3, 9, 20) - 3}, axes=BATCH)

    def test_norms(self):
        gain, bias, mean, variance = normal(6), normal(6), normal(6), normal(6) ** 2
        self.check_model(
            lambda b, x: [
                b("BatchNormalization", x, gain, bias, mean, variance, epsilon=0.1),
                b("InstanceNormalization", x, gain, bias),
                b("GroupNormalization", x, gain, bias, num_groups=2),
            ],
            {"x": normal(5, 6, 4, 7) + 2},
        )

    def test_what_is_refused(self):
        taps = normal(6, 4, 3)
        for message, build in [
            ("6x4x3 in 2 groups does not fit", lambda b, x: b("Conv", x, taps, group=2)),
            (
                "window of 11 is longer than an axis of 9",
                lambda b, x: b("Conv", x, taps, dilations=[5]),
            ),
            ("'strides' needs 1 numbers from 1", lambda b, x: b("Conv", x, taps, strides=[0])),
            ("there is no auto_pad 'SAME'", lambda b, x: b("Conv", x, taps, auto_pad="SAME")),
            ("no output number 1", lambda b, x: b.many(2, "MaxPool", x, kernel_shape=[2])),
        ]:
            save_open(build, {"x": normal(2, 4, 9)}, {}, 21)
            self.refuse(message, "rocmlir-model", "plan", "m.onnx")


if __name__ == "__main__":
    unittest.main()
