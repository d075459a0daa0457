import math
import subprocess
import unittest

import expected
import ml_dtypes
import numpy as np
import rocmlir
from expected import normal, random, whole
from numpy.testing import assert_allclose, assert_array_equal
from rocmlir import Quantized

LARGEST, SMALLEST = 2**31 - 1, -(2**31)


def i32(*values):
    return np.array(values, np.int32)


def pack(nibbles):
    return nibbles[..., ::2] | nibbles[..., 1::2] << 4


def spread(scales, block, shape):
    wide = scales.astype(float).repeat(block[0], -2).repeat(block[1], -1)
    return wide[..., : shape[-2], : shape[-1]]


def blocks(shape, block):
    return (*shape[:-2], -(-shape[-2] // block[0]), -(-shape[-1] // block[1]))


# Each gives a Quantized, and the numbers that it stands for.
def mxfp4(*shape):
    nibbles = random.integers(0, 16, shape, np.uint8)
    scales = random.integers(123, 127, blocks(shape, (1, 32)), np.uint8)
    factors = spread(scales.view(ml_dtypes.float8_e8m0fnu), (1, 32), shape)
    numbers = nibbles.view(ml_dtypes.float4_e2m1fn).astype(float) * factors
    return Quantized(pack(nibbles), scales, "mxfp4"), numbers


def int4(*shape, has_zero_points):
    nibbles = random.integers(0, 16, shape, np.uint8)
    scales = (2.0 ** random.integers(-5, -2, blocks(shape, (1, 32)))).astype(np.float16)
    zeros = random.integers(0, 16, scales.shape, np.uint8) if has_zero_points else None
    centred = nibbles - (spread(zeros, (1, 32), shape) if has_zero_points else 8.0)
    numbers = centred * spread(scales, (1, 32), shape)
    return Quantized(pack(nibbles), scales, "int4", zero_points=zeros), numbers


def fp8(*shape, dtype, block):
    data = normal(*shape, dtype=dtype)
    scales = random.uniform(0.1, 0.4, blocks(shape, block)).astype(np.float32)
    numbers = data.astype(float) * spread(scales, block, shape)
    return Quantized(data.view(np.uint8), scales, dtype, block), numbers


def by_expert(x, weights, sizes, bias=None):
    ends = np.minimum(np.maximum(sizes, 0).astype(int).cumsum(), len(x))
    experts = np.searchsorted(ends, np.arange(len(x)), "right")
    known = np.minimum(experts, len(sizes) - 1)
    sums = np.einsum("mk,mnk->mn", x.astype(float), weights[known])
    return (sums if bias is None else sums + bias[known]) * (experts == known)[:, None]


def swiglu(sums):
    gate, up = np.split(sums, 2, -1)
    return gate / (1 + np.exp(-gate)) * up


def close(result, right, tolerance=2e-3):
    assert_allclose(result, right, rtol=tolerance, atol=tolerance)


class Linear(unittest.TestCase):
    def test_counts_are_read_at_run_time_and_rows_without_a_group_are_0(self):
        x, weights, bias = whole(70, 40), whole(5, 24, 40), whole(5, 24)
        for sizes in [
            i32(0, 50, 1, 0, 19),
            i32(70, 0, 0, 0, 0),
            i32(0, 0, 0, 0, 0),
            i32(3, 1, 1, 1, 17),
        ]:
            with self.subTest(sizes=sizes):
                result = rocmlir.linear(x, weights, group_sizes=sizes, bias=bias)
                assert_array_equal(result, by_expert(x, weights, sizes, bias))

    def test_bad_rows_and_counts_are_refused(self):
        x, weights = whole(5, 16), whole(2, 8, 16)
        for rows in i32(0, -1, 2), i32(5, 0, 0), np.array([0, 0, 2**32]):
            with self.subTest(rows), self.assertRaisesRegex(ValueError, "rows holds .* 0 to 4"):
                rocmlir.linear(x, weights[0], rows=rows)
        for sizes in i32(-1, 3), i32(3, 3), i32(LARGEST, LARGEST):
            with self.subTest(sizes), self.assertRaisesRegex(ValueError, "group_sizes"):
                rocmlir.linear(x, weights, group_sizes=sizes)
        # The last row belongs to no expert, so its index is not in use.
        result = rocmlir.linear(x, weights, rows=i32(4, 1, -1), group_sizes=i32(1, 1))
        assert_array_equal(result, by_expert(x[[4, 1, 0]], weights, i32(1, 1)))

    def test_zero_points_keep_their_sign(self):
        x, nibbles = whole(3, 64), random.integers(0, 16, (4, 64), np.uint8)
        scales = np.ones((4, 2), np.float16)
        zeros = np.array([[-1, 3], [-128, 127], [0, -8], [15, -2]], np.int8)
        for zero_points in zeros, zeros.view(np.uint8):
            weights = Quantized(pack(nibbles), scales, "int4", zero_points=zero_points)
            right = x @ (nibbles - spread(zero_points, (1, 32), nibbles.shape)).T
            assert_array_equal(rocmlir.linear(x, weights, out_dtype="f32"), right)

    def test_scales_at_the_ends_of_their_range(self):
        ones = np.full((4, 32), 0x38, np.uint8)
        large, small = (
            Quantized(ones, np.full((4, 1), code, np.uint8), "f8E4M3FN") for code in (254, 1)
        )
        assert_array_equal(rocmlir.linear(large, small), 64)
        assert_array_equal(rocmlir.linear(small, large), 64)

        def sixes(code):
            return Quantized(np.full((4, 32), 0x77, "u1"), np.full((4, 2), code, "u1"), "mxfp4")

        x = np.full((1, 64), 2.0**-13, np.float16)
        assert_array_equal(rocmlir.linear(x, sixes(140)), 384)
        for code in 141, 103, 20, 240:
            result = rocmlir.linear(x, sixes(code), out_dtype="f32")
            assert_array_equal(result, 384 * 2.0 ** (code - 140))
        with self.assertRaisesRegex(ValueError, "scale of weights is .* beyond f32"):
            rocmlir.linear(x, sixes(253))

    def test_scaled_weights_may_leave_the_range_of_x(self):
        x, nibbles = whole(3, 64), random.integers(0, 16, (4, 64), np.uint8)
        data = whole(4, 64, dtype=ml_dtypes.float8_e4m3fn)
        for kind, stored, numbers in [
            ("int4", pack(nibbles), nibbles - 8.0),
            ("mxfp4", pack(nibbles), nibbles.view(ml_dtypes.float4_e2m1fn).astype(float)),
            ("f8E4M3FN", data.view(np.uint8), data.astype(float)),
        ]:
            for scale in np.float32(2**15), np.float32(-(2**-30)), np.float16(2**15):
                with self.subTest(kind=kind, scale=scale):
                    scales = np.ones((2, 4), scale.dtype).T
                    scales[2] = scale
                    weights = Quantized(stored, scales, kind, (1, 32))
                    right = x @ (numbers * spread(scales, (1, 32), numbers.shape)).T
                    assert_array_equal(rocmlir.linear(x, weights, out_dtype="f32"), right)

    def test_blocks_of_zeros_leave_the_weights_in_f16(self):
        x, nibbles = np.eye(1, 64, dtype=np.float16), np.full((4, 64), 8, np.uint8)
        nibbles[:, 0] = 9
        scales = np.array([[0.1, 1e-30], [0, 0], [0.1, 0], [0.1, 1]], np.float32)
        result = rocmlir.linear(x, Quantized(pack(nibbles), scales, "int4"), out_dtype="f32")
        assert_array_equal(result[0], scales[:, 0].astype(np.float16))

    def test_no_factor_reaches_a_row_without_a_group(self):
        x, weights, sizes = whole(6, 32), whole(3, 8, 32), i32(2, 0, 1)
        factors, right = np.array([2, 2, 2, np.nan, np.inf, 1], "f4"), by_expert(x, weights, sizes)
        options = dict(group_sizes=sizes, row_weights=factors)
        assert_array_equal(rocmlir.linear(x, weights, **options), 2 * right)
        assert_array_equal(rocmlir.linear(x, weights, activation="swiglu", **options)[3:], 0)
        scaled = Quantized(x.astype(ml_dtypes.float8_e5m2).view("u1"), factors[:, None], "f8E5M2")
        assert_array_equal(rocmlir.linear(scaled, weights, group_sizes=sizes), 2 * right)

    def test_an_expert_without_rows_is_never_multiplied(self):
        x, weights = whole(20, 16), whole(3, 8, 16)
        right = by_expert(x, weights, i32(0, 11, 0))
        weights[0] = weights[2] = np.nan
        assert_array_equal(rocmlir.linear(x, weights, group_sizes=i32(0, 11, 0)), right)

    def test_gpt_oss_experts(self):
        (weights, numbers), x, bias = mxfp4(3, 40, 96), normal(6, 96), normal(3, 40)
        rows, sizes, routing = i32(5, 0, 0, 5, 2, 2, 1), i32(2, 0, 5), normal(7)
        sums = by_expert(x[rows], numbers, sizes, bias)
        self.assertGreater(sums.max(), 7)
        gate, up = np.minimum(sums[:, ::2], 7), sums[:, 1::2].clip(-7, 7)
        right = gate / (1 + np.exp(-1.702 * gate)) * (up + 1) * routing[:, None]
        options = dict(activation="clamped_swiglu", interleaved=True, row_weights=routing)
        close(rocmlir.linear(x, weights, rows=rows, group_sizes=sizes, bias=bias, **options), right)

    def test_int4(self):
        x, sizes = normal(11, 80), i32(4, 7)
        for has_zero_points in (False, True):
            weights, numbers = int4(2, 36, 80, has_zero_points=has_zero_points)
            result = rocmlir.linear(x, weights, group_sizes=sizes, activation="swiglu")
            close(result, swiglu(by_expert(x, numbers, sizes)))

    def test_int4_with_one_scale_a_row(self):
        x, nibbles = normal(5, 80), random.integers(0, 16, (12, 80), np.uint8)
        scales = np.linspace(0.125, 0.25, 12).astype(np.float16)[:, None]
        result = rocmlir.linear(x, Quantized(pack(nibbles), scales, "int4"))
        close(result, x.astype(float) @ ((nibbles - 8.0) * scales).T)

    def test_each_fp4_is_exact_under_each_scale(self):
        # 253 and 254 would leave the range of bf16.
        scales = np.array([*range(253), 255], np.uint8)[:, None].repeat(4, 1)
        nibbles = (np.add.outer(np.arange(254), np.arange(128) * 5) % 16).astype(np.uint8)
        factors = spread(scales.view(ml_dtypes.float8_e8m0fnu), (1, 32), nibbles.shape)
        numbers = nibbles.view(ml_dtypes.float4_e2m1fn).astype(float) * factors
        for rows in (16, 128):
            ones = pack(2 * np.eye(rows, 128, dtype=np.uint8))
            x = Quantized(ones, np.full((rows, 4), 127, np.uint8), "mxfp4")
            result = rocmlir.linear(x, Quantized(pack(nibbles), scales, "mxfp4"))
            assert_array_equal(result, numbers.T[:rows])

    def test_fp4_by_fp4(self):
        (x, left), (weights, right) = mxfp4(9, 160), mxfp4(20, 160)
        assert_array_equal(rocmlir.linear(x, weights, arch="gfx950"), left @ right.T)

    def test_laid_out_scales_change_only_their_order_in_memory(self):
        (x, left), (weights, right) = mxfp4(9, 160), mxfp4(2, 20, 160)
        ahead, sizes = weights.laid_out(), i32(4, 5)
        self.assertEqual(ahead.scales.strides, (100, 1, 20))
        result = rocmlir.linear(x, ahead, group_sizes=sizes, arch="gfx950")
        assert_array_equal(result, by_expert(left, right, sizes))
        with self.assertRaisesRegex(TypeError, "cannot transpose scales of type list"):
            Quantized(weights.data, [127], "mxfp4").laid_out()

    def test_fp8_in_each_encoding_with_each_kind_of_scales(self):
        sizes = i32(2, 0, 7)
        for dtype, arch, block_x, block_w in [
            (ml_dtypes.float8_e4m3fn, "gfx950", (1, 128), (128, 128)),
            (ml_dtypes.float8_e4m3fnuz, "gfx942", (1, 128), (128, 128)),
            (ml_dtypes.float8_e5m2, "gfx942", (1, 160), (1, 160)),
            (ml_dtypes.float8_e5m2fnuz, "gfx90a", (9, 160), (144, 160)),
        ]:
            with self.subTest(dtype=dtype):
                x, left = fp8(9, 160, dtype=dtype, block=block_x)
                weights, right = fp8(3, 144, 160, dtype=dtype, block=block_w)
                result = rocmlir.linear(
                    x, weights, group_sizes=sizes, activation="swiglu", arch=arch
                )
                close(result, swiglu(by_expert(left, right, sizes)), 1e-4)

    def test_half_precision_scales_are_not_rounded_further(self):
        dtype, block = ml_dtypes.float8_e4m3fn, tuple(np.array([1, 32]))
        data, scales = normal(6, 64, dtype=dtype), random.uniform(1, 2, (6, 2)).astype(np.float16)
        numbers = data.astype(float) * spread(scales, block, data.shape)
        x = Quantized(data.view(np.uint8), scales, dtype, block)
        close(rocmlir.linear(x, x, arch="gfx950"), numbers @ numbers.T, 1e-4)

    def test_one_scale_may_be_a_scalar(self):
        x, weights, sizes = whole(5, 32), whole(2, 6, 32, dtype=ml_dtypes.float8_e5m2), i32(4, 1)
        packed = Quantized(weights.view(np.uint8), np.array(0.5, np.float32), "f8E5M2")
        right = by_expert(x, weights.astype(float) / 2, sizes)
        assert_array_equal(rocmlir.linear(x, packed, group_sizes=sizes), right)

    def test_geglu_with_fp8_weights_alone(self):
        x, (weights, numbers) = (
            normal(5, 32),
            fp8(12, 32, dtype=ml_dtypes.float8_e4m3fn, block=(1, 32)),
        )
        gate, up = np.split(x @ numbers.T, 2, -1)
        right = gate * (1 + np.vectorize(math.erf)(gate / 2**0.5)) / 2 * up
        close(rocmlir.linear(x, weights, activation="geglu"), right)

    def test_plain_activations(self):
        x, w, bias = normal(5, 32), normal(12, 32), normal(12)
        y = x.astype(float) @ w.T + bias
        for name, right in {
            "relu": np.maximum(y, 0),
            "gelu": y * (1 + np.vectorize(math.erf)(y / 2**0.5)) / 2,
            "gelu_tanh": y * (1 + np.tanh((2 / np.pi) ** 0.5 * (y + 0.044715 * y**3))) / 2,
            "silu": y / (1 + np.exp(-y)),
            "sigmoid": 1 / (1 + np.exp(-y)),
            "tanh": np.tanh(y),
        }.items():
            with self.subTest(name):
                close(
                    rocmlir.linear(x, w, bias=bias, activation=name, out_dtype="f32"), right, 2e-5
                )

    def test_any_leading_axes(self):
        w = whole(6, 32)
        for leading in (), (2, 3), (2, 1, 2):
            x, factors = whole(*leading, 32), whole(*leading, 1)[..., 0]
            result = rocmlir.linear(x, w, row_weights=factors)
            assert_array_equal(result, x @ w.T * factors[..., None], strict=True)
        data, scales, out = whole(2, 3, 32, dtype=np.int8), whole(2, 3, 1), whole(2, 3, 6)
        rocmlir.linear(Quantized(data, scales), w, out=out)
        assert_array_equal(out, data * scales @ w.T)
        with self.assertRaisesRegex(ValueError, r"out of \(3, 2, 6\) does not have a row for"):
            rocmlir.linear(data, w, out=whole(3, 2, 6))
        with self.assertRaisesRegex(ValueError, r"x must be \(M, K\)"):
            rocmlir.linear(data, w, rows=i32(0))

    def test_int8(self):
        def int8(rows, block, has_zero_points=False):
            data = random.integers(-128, 128, (rows, 64), np.int8)
            scales = (2.0 ** random.integers(-6, -3, blocks(data.shape, block))).astype(np.float32)
            zeros = random.integers(-9, 9, scales.shape, np.int8) if has_zero_points else None
            centred = data - (spread(zeros, block, data.shape) if has_zero_points else 0.0)
            numbers = centred * spread(scales, block, data.shape)
            return Quantized(data, scales, None, block, zeros), numbers

        floats, bare = whole(5, 64), random.integers(-128, 128, (5, 64), np.int8)
        for name, ((x, left), (w, right)) in {
            "weights": ((floats, floats), int8(12, (1, 64))),
            "weights in blocks": ((floats, floats), int8(12, (1, 32), True)),
            "both": (int8(5, (1, 64)), int8(12, (1, 64))),
            "a zero point for x": (int8(5, (5, 64), True), int8(12, (12, 64))),
            "no scales": ((bare, bare), (bare, bare)),
            "beside int4": (int8(5, (1, 64)), int4(12, 64, has_zero_points=False)),
            "beside mxfp4": (int8(5, (1, 64)), mxfp4(12, 64)),
        }.items():
            with self.subTest(name):
                result = rocmlir.linear(x, w, out_dtype="f32")
                assert_array_equal(result, left.astype(float) @ right.T)

    def test_mistakes_are_named(self):
        x, w, data = whole(4, 64), whole(6, 64), np.zeros((6, 32), np.uint8)
        for error, message, weights, options in [
            (ValueError, "linear needs", w, dict(group_sizes=i32(4))),
            (
                ValueError,
                r"group_sizes must have the shape \(1,\)",
                w[None],
                dict(group_sizes=i32(1, 3)),
            ),
            (TypeError, "group_sizes must hold i32", w[None], dict(group_sizes=np.array([4]))),
            (ValueError, "K is 64 in x but 32", w[:, :32], {}),
            (ValueError, "one of swiglu", w, dict(activation="mish")),
            (ValueError, "needs an activation", w, dict(interleaved=True)),
            (ValueError, "with a gate", w, dict(activation="gelu", interleaved=True)),
            (ValueError, "even number", w[:5], dict(activation="swiglu")),
            (ValueError, r"needs scales of \(6, 2\)", Quantized(data, data, "mxfp4"), {}),
            (ValueError, "give its block", Quantized(data, w[:2, :2], "f8E5M2"), {}),
            (TypeError, "weights must hold i8 or ui8", Quantized(w, w, "int4"), {}),
            (TypeError, "scales .* not i8", Quantized(data, data[:, :2].view("i1"), "int4"), {}),
            (TypeError, "needs a format", Quantized(data, w), {}),
            (TypeError, "int4, mxfp4 or an 8-bit float, not nf4", Quantized(data, w, "nf4"), {}),
            (ValueError, "two whole numbers", Quantized(data, w, "int4", 32), {}),
            (TypeError, "to Quantized as bytes", w.astype(ml_dtypes.float8_e5m2), {}),
            (TypeError, "out holds f16, but", w, dict(out=whole(4, 6), out_dtype="f32")),
            (ValueError, "only int4", Quantized(data, data[:, :2], "mxfp4", None, data[:, :2]), {}),
        ]:
            with self.subTest(message), self.assertRaisesRegex(error, message):
                rocmlir.linear(x, weights, **options)


def hide(visible):
    return np.where(visible, 0, -np.inf)


class Attention(unittest.TestCase):
    def test_a_boolean_mask(self):
        q, k, v = normal(2, 4, 9, 16), normal(2, 2, 70, 16), normal(2, 2, 70, 16)
        mask, bias = random.random((2, 1, 9, 70)) < 0.5, normal(4, 9, 70)
        right = expected.attention(q, k, v, bias=bias + hide(mask))[0]
        mask[1, 0, 3], right[1, :, 3] = False, 0
        close(rocmlir.attention(q, k, v, bias=bias, mask=mask), right)
        with self.assertRaisesRegex(TypeError, "mask must hold booleans"):
            rocmlir.attention(q, k, v, mask=bias)
        with self.assertRaisesRegex(ValueError, "a mask of .* does not broadcast"):
            rocmlir.attention(q, k, v, mask=mask[None])

    def test_sinks_and_a_window(self):
        q, k, v = normal(2, 4, 70, 16), normal(2, 2, 70, 16), normal(2, 2, 70, 16)
        sinks = np.array([0.5, 30, -np.inf, -2], np.float32)
        band = hide(np.tri(70) > np.tri(70, k=-9))
        results = rocmlir.attention(q, k, v, window=9, sinks=sinks, return_lse=True)
        for pair in zip(
            results, expected.attention(q, k, v, bias=band, sinks=sinks[:, None]), strict=True
        ):
            close(*pair)

    def test_a_paged_shared_cache_in_splits(self):
        q, pages, sinks = normal(4, 8, 2, 48), normal(9, 1, 16, 48), normal(8)
        table = random.integers(0, 8, (4, 5), np.int32)
        # These are only where sequences have ended.
        table[1, 2:], table[2, 1:] = LARGEST, -1
        pages[8] = np.nan
        lengths = i32(80, 19, 2, 0)
        out, lse = rocmlir.attention(
            q,
            pages,
            32,
            block_table=table,
            lengths=lengths,
            causal=True,
            sinks=sinks,
            splits=3,
            return_lse=True,
        )
        total = np.logaddexp.reduce(lse, 2, keepdims=True)
        merged = (out * np.exp(lse - total)[..., None]).sum(2)
        keys = pages[table.clip(0, 7)].reshape(4, 1, 80, 48)
        last = lengths.astype(int)[:, None, None, None] - 2 + np.arange(2)[:, None]
        mask = hide(np.arange(80) <= last)
        right = expected.attention(q, keys, keys[..., :32], bias=mask, sinks=sinks[:, None])
        close(merged, right[0])
        close(total[:, :, 0], right[1])

    def test_a_window_that_is_not_causal_has_two_sides(self):
        q, k, v = normal(2, 2, 70, 16), normal(2, 1, 90, 16), normal(2, 1, 90, 16)
        distance = np.arange(70)[:, None] - np.arange(90)
        for window in 1, 9, LARGEST:
            right = expected.attention(q, k, v, bias=hide(abs(distance) < window))[0]
            close(rocmlir.attention(q, k, v, window=window, causal=False), right)
        lengths = i32(90, 75)[:, None, None, None]
        band = hide((abs(distance + lengths - 70) < 9) & (np.arange(90) < lengths))
        result = rocmlir.attention(q, k, v, window=9, causal=False, lengths=lengths.ravel())
        close(result, expected.attention(q, k, v, bias=band)[0])

    def test_bad_lengths_and_pages_are_refused(self):
        q, pages = normal(1, 2, 1, 16), normal(3, 1, 4, 16)

        def attend(table, length):
            return rocmlir.attention(
                q, pages, 8, block_table=table[None], lengths=i32(length), window=4
            )

        for message, table, length in [
            ("lengths holds 13", i32(0, 1, 2), 13),
            ("lengths holds -1", i32(0, 1, 2), -1),
            ("block_table holds -1", i32(0, -1, 2), 5),
            ("block_table holds 3", i32(3, 1, 2), 7),
        ]:
            with self.subTest(message), self.assertRaisesRegex(ValueError, message):
                attend(table, length)
        # Pages before the window and after the end are not in use.
        right = expected.attention(q, pages[2:], pages[2:, ..., :8])[0]
        close(attend(i32(-1, 2, SMALLEST), 8), right)

    def test_keys_before_every_window_may_hold_anything(self):
        q, k, v = normal(1, 8, 4, 32), normal(1, 1, 70, 32), normal(1, 1, 70, 32)
        band = hide(np.tri(4, 70, 66) > np.tri(4, 70, 50))
        right = expected.attention(q, k, v, bias=band)[0]
        k[:, :, :51] = v[:, :, :51] = np.nan
        close(rocmlir.attention(q, k, v, lengths=i32(70), window=16), right)

    def test_in_a_list_of_keys_minus_1_is_no_key(self):
        q, picks = normal(3, 4, 2, 32), random.integers(1, 50, (3, 21))
        picks[0, ::3] = picks[1] = -1
        for batch, dtype in (1, np.int32), (3, np.int64):
            k, v = normal(batch, 2, 50, 32), normal(batch, 2, 50, 16)
            chosen = [np.take_along_axis(x, picks[:, None, :, None], 2) for x in (k, v)]
            with np.errstate(invalid="ignore"):
                right = expected.attention(q, *chosen, bias=hide(picks >= 0)[:, None, None])
            k[:, :, 0] = v[:, :, 0] = np.nan
            out, lse = rocmlir.attention(q, k, v, key_indices=picks.astype(dtype), return_lse=True)
            close(out, np.nan_to_num(right[0]))
            close(lse, right[1])
        for picks[2, 5] in -2, 50:
            with self.assertRaisesRegex(ValueError, "key_indices holds .* -1 to 49"):
                rocmlir.attention(q, k, v, key_indices=picks, return_lse=True)

    def test_mistakes_are_named(self):
        q, table = normal(2, 2, 4, 8), np.zeros((2, 3), np.int32)
        for error, message, options in [
            (ValueError, r"sinks must have the shape \(2,\)", dict(sinks=normal(3))),
            (ValueError, "window must be", dict(window=0)),
            (TypeError, "window must be a whole number", dict(window=True)),
            (TypeError, "scale must be a number", dict(scale="2")),
            (TypeError, "scale must be a number", dict(scale=True)),
            (TypeError, "scale must be a number", dict(scale=np.True_)),
            (TypeError, "causal must be True or False", dict(causal="false")),
            (ValueError, "needs return_lse", dict(splits=2)),
            (ValueError, "exclude", dict(block_table=table, key_indices=table)),
            (ValueError, r"shape \(batch, count\)", dict(block_table=table[:1])),
            (TypeError, "lengths must hold i32", dict(lengths=normal(2))),
        ]:
            with self.subTest(message), self.assertRaisesRegex(error, message):
                rocmlir.attention(q, q, q, **options)
        self.assertRaisesRegex(ValueError, "values of size 9", rocmlir.attention, q, q, 9)


def generate(flags):
    command = ["rocmlir-gen", "-arch", "gfx942", "-t", "f16", *flags.split()]
    return rocmlir.compile(subprocess.check_output(command, text=True))


class CompiledKernels(unittest.TestCase):
    def test_rows_and_counts(self):
        flags = "-m 3 -n 8 -k 16 -transB -experts 2 -grouped -gather-from 5 -epilogue expertbias"
        kernel = generate(flags)
        x, weights, bias = whole(5, 16), whole(2, 8, 16), whole(2, 8)
        result = kernel(x, weights, i32(1, 1), i32(4, 1, -1), bias).reshape(3, 8)
        assert_array_equal(result, by_expert(x[[4, 1, 0]], weights, i32(1, 1), bias))
        for message, sizes, rows in [
            ("argument 3 holds -1", i32(2, 1), i32(0, -1, 0)),
            ("argument 2 add up to 4", i32(2, 2), i32(0, 1, 0)),
        ]:
            with self.subTest(message), self.assertRaisesRegex(ValueError, message):
                kernel(x, weights, sizes, rows, bias)

    def test_a_list_of_keys(self):
        kernel = generate("-seq_len_q 2 -seq_len_k 4 -head_dim 16 -transK -gather-from 6")
        q, k, v = normal(2, 16), normal(6, 16), normal(6, 16)
        v[0] = np.nan
        right = expected.attention(q, k[[5, 2]], v[[5, 2]], scale=1)[0]
        close(kernel(q, k, v, i32(5, -1, 2, -1)).reshape(2, 16), right)
        self.assertRaisesRegex(ValueError, "holds 6", kernel, q, k, v, i32(5, 6, 2, 1))

    def test_pages(self):
        kernel = generate("-seq_len_q 1 -seq_len_k 8 -head_dim 16 -page-size 4 -current_seq_len 3")
        q, k, v = normal(1, 16), normal(2, 4, 16), normal(2, 4, 16)
        close(kernel(q, k, v, i32(3), i32(1, -1)), expected.attention(q, k[1], v[1], 1)[0][0])
        self.assertRaisesRegex(ValueError, "4 holds -1", kernel, q, k, v, i32(4), i32(1, -1))
        self.assertRaisesRegex(ValueError, "3 holds 8", kernel, q, k, v, i32(8), i32(1, 0))


unittest.main()
