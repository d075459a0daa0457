"""Results that are exact, or lie at the ends of a type, in kernels and in constant folding."""

import unittest

import numpy as np
from numpy import inf, nan
from numpy.testing import assert_allclose, assert_array_equal
from onnx import TensorProto
from small_models import ModelTest


class Exact(ModelTest):
    def check(self, build, x, *expected, rtol=0):
        """Once with x as an input, and once as a constant."""
        results = self.run_model(
            lambda b, given: build(b, given) + build(b, b.constant(x)), {"x": x}
        )
        for got, want in zip(results, expected * 2, strict=True):
            if rtol:
                assert_allclose(got, want, rtol)
            else:
                assert_array_equal(got, want)

    def test_quotients(self):
        n = np.arange(1, 42, dtype="f")

        def build(b, x):
            root = b("Sqrt", b("Mul", x, x))
            mean = b("ReduceMean", b("Div", x, 41.0), keepdims=0)
            return [b("Floor", b("Div", x, 41.0)), b("Div", x, root), mean]

        self.check(build, n * 41, n, 1, 21)

    def test_powers_of_integers(self):
        x, whole = np.array([3, -3, 7]), np.float32([17, 39, 0.5])
        self.check(
            lambda b, x: [b("Pow", x, whole), b("Pow", x, 21)], x, [3**17, -(3**39), 2], x**21
        )

    def test_roots_of_integers(self):
        x = np.array([(2**24 + 1) ** 2, 2**24 - 1, 94906265**2, 0])
        self.check(lambda b, x: [b("Pow", x, 0.5)], x, [2**24 + 1, 4095, 94906265, 0])

        def build(b, x):
            return [b("Pow", x, 1.5)]

        self.check(build, np.array([4, 1000]), [8, 31622])
        for base in 2**24 + 1, 100001:
            self.refuse(
                f"fractional power in Pow0, such as {base}",
                *self.command(build, {"x": np.array([4, base])}),
            )

    def test_large_odd_exponents(self):
        x = np.array([2**24 + 1, 2**24 + 2, -(2**40) - 1, 3])
        self.check(lambda b, x: [b("Pow", -1.0, x), b("Pow", 1.0, x)], x, [-1, 1, -1, -1], 1)

    def test_norms_before_a_step(self):
        def build(b, x):
            row = b("Pad", x, [0, 0, 0, 1])
            square = b("Add", b("ReduceSum", b("Mul", row, row), [1]), 1e-12)
            unit = b("Div", row, b("Sqrt", square))
            layer = b(
                "LayerNormalization",
                b("Concat", x, b("Neg", x), axis=1),
                [np.float32(1)] * 2,
                epsilon=1e-12,
            )
            return [
                b("ReduceSum", b("Floor", unit), [1]),
                b("Cast", b("MatMul", unit, np.ones((2, 1), "f")), to=TensorProto.INT32),
                b("Equal", b("Abs", layer), 1.0),
            ]

        self.check(build, np.arange(1, 200, dtype="f")[:, None], 1, 1, True)

    def test_integers_at_their_ends(self):
        def build(b, x):
            ends = [b(op, x, [1], keepdims=0) for op in ("ReduceMin", "ReduceMax")]
            return [b("Concat", *ends, axis=0), b("ArgMin", x, axis=1, keepdims=0)]

        for dtype in "u1", "i1", "i4", "i8":
            low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
            x = np.array([[low + 1, low, 9], [high, high - 1, high]], dtype)
            self.check(build, x, np.array([low, high - 1, 9, high], dtype), [1, 1])

    def test_sums_of_large_integers(self):
        x = np.array([2**62 + 1, -5, 2**24 + 1, -(2**40)])
        self.check(lambda b, x: [b("CumSum", x, 0)], x, np.cumsum(x))

    def test_norms_of_integers(self):
        x = np.array([[2**24 + 1, 0], [3 * 10**8 + 3, 4 * 10**8 + 4], [2, 2], [0, 0]])
        self.check(
            lambda b, x: [b("ReduceL2", x, [1], keepdims=0)], x, [2**24 + 1, 5 * 10**8 + 5, 2, 0]
        )

    def test_range_far_from_zero(self):
        self.check(
            lambda b, x: [b("Sub", b("Range", 2**60, 2**60 + 3, 1), x)],
            np.array([2**60]),
            [0, 1, 2],
        )

    def test_nan_in_a_maximum(self):
        def build(b, x):
            last = b("ArgMin", x, axis=1, keepdims=0, select_last_index=1)
            return [b("ArgMax", x, axis=1, keepdims=0), last, b("ReduceMax", x, [1], keepdims=0)]

        x = np.float32([[nan, nan, nan], [nan, 1, 2], [1, nan, 2], [-inf, -inf, -inf]])
        self.check(build, x, [0, 0, 2, 0], [0, 0, 0, 2], [nan, nan, 2, -inf])

    def test_special_floats(self):
        def build(b, x):
            return [b("Sign", x), b("Max", 1.0, x), b("Pow", x, 0.5), b("Gelu", b("Abs", x))]

        x = np.float32([nan, -inf, 2.0**127 * 1.125])
        self.check(build, x, [nan, -1, 1], [nan, 1, x[2]], [nan, inf, 2.0**63 * 1.5], np.abs(x))

    def test_half_power_of_minus_zero(self):
        x = np.float32([-0.0, 0.0, 4])
        self.check(lambda b, x: [b("Reciprocal", b("Pow", x, 0.5))], x, [inf, inf, 0.5])

    def test_a_sign_that_comes_from_another_narrow_type(self):
        def build(b, x):
            half = b("Cast", b("Cast", x, to=TensorProto.BFLOAT16), to=TensorProto.FLOAT16)
            return [b("Pow", half, np.float16(-1))]

        self.check(build, np.float32([-4, 0.5, -0.0]), [-0.25, 2, -inf])

    def test_softmax_of_a_masked_row(self):
        x = np.float32([[-inf, -inf], [-inf, 5]])
        self.check(lambda b, x: [b("Softmax", x)], x, [[nan, nan], [0, 1]])

    def test_softplus(self):
        x = np.float32([-80, -30, -17, -8, -1, 0, 3, 100])
        self.check(lambda b, x: [b("Softplus", x)], x, np.logaddexp(x.astype("d"), 0), rtol=1e-5)

    def test_pads_that_crop(self):
        def build(b, x):
            pads = ([-2, 3], "wrap"), ([3, -1], "wrap"), ([-1, 3], "reflect"), ([1, -3], "edge")
            return [b("Pad", x, amounts, mode=mode) for amounts, mode in pads]

        x = np.arange(5, dtype="f")
        self.check(
            build, x, [2, 3, 4, 2, 3, 4], [1, 2, 3, 0, 1, 2, 3], [1, 2, 3, 4, 3, 2, 1], [0, 0, 1]
        )

    def test_scales_stay_before_a_product_that_needs_them(self):
        for size, scale, flags in (1e25, 1e-25, []), (1e-25, 1e25, []), (1e6, 1e-6, ["--fp16"]):

            def build(b, x, scale=scale):
                return b("MatMul", b("Mul", x, scale), b("Transpose", b("Mul", x, scale)))

            (y,) = self.run_model(build, {"x": np.full((4, 16), size, "f")}, *flags)
            assert_allclose(y, 16, 1e-5)

    def test_division_by_zero(self):
        def build(b, x):
            return b("Cast", b("Div", 7, x), to=TensorProto.INT32)

        assert_array_equal(self.run_model(build, {"x": np.array([2, -7])}), [[3, -1]])
        self.refuse("a division by zero in Div0", *self.command(build, {"x": np.array([2, 0])}))


unittest.main()
