"""Runs on a simulated gfx90a, gfx942 and gfx950."""

import unittest
from itertools import pairwise

import expected
import numpy as np
import rocmlir
from compiles import compiles
from expected import normal
from hip_arrays import DeviceArray, hip, upload
from numpy.testing import assert_allclose, assert_array_equal


def each_sequence(q, k, v, offsets, **options):
    out, lse = np.zeros((*q.shape[:2], v.shape[2])), np.zeros(q.shape[:2])
    for start, end in pairwise(offsets):
        if end > start:
            parts = (x[start:end].swapaxes(0, 1) for x in (q, k, v))
            rows, sums = expected.attention(*parts, **options)
            out[start:end], lse[start:end] = rows.swapaxes(0, 1), sums.T
    return out, lse


def problem(lengths, heads=(2, 2), width=32):
    offsets = np.cumsum([0, *lengths], dtype=np.int32)
    return *(normal(offsets[-1], count, width) for count in (*heads, heads[1])), offsets


class PackedAttention(unittest.TestCase):
    def test_one_kernel_serves_any_sequences(self):
        batches = [1], [0, 5, 0, 0, 150, 1, 33, 0], [64, 64], [*[0] * 70, 2, 3]
        for arch in "gfx90a", "gfx942", "gfx950":
            for causal, heads in (False, (2, 2)), (True, (4, 2)):
                with self.subTest(arch=arch, causal=causal), compiles(1):
                    for lengths in batches:
                        q, k, v, offsets = problem(lengths, heads)
                        out = rocmlir.attention(q, k, v, offsets=offsets, causal=causal, arch=arch)
                        right = each_sequence(q, k, v, offsets, causal=causal)[0]
                        assert_allclose(out, right, atol=4e-3)

    def test_options(self):
        q, k, _, offsets = problem([9, 0, 40], (2, 1))
        sinks = normal(2, dtype=np.float32)
        out, lse = rocmlir.attention(
            q, k, 16, offsets=offsets, scale=0.3, sinks=sinks, return_lse=True
        )
        right = each_sequence(q, k, k[..., :16], offsets, scale=0.3, sinks=sinks[:, None])
        assert_allclose(out, right[0], atol=4e-3)
        assert_allclose(lse, right[1], atol=4e-3)

        q, k, v, offsets = problem([20, 20], (1, 1))
        band = np.where(abs(np.arange(20) - np.arange(20)[:, None]) < 4, 0, -np.inf)
        out = rocmlir.attention(q, k, v, offsets=offsets, window=4, causal=False)
        assert_allclose(out, each_sequence(q, k, v, offsets, bias=band)[0], atol=4e-3)

    def test_any_offsets_on_a_device_leave_no_row_unwritten(self):
        projection = upload(normal(40, 3, 2, 32))
        q, k, v = (projection[:, i] for i in range(3))
        for offsets, sequences, zeros in [
            ([0, 7, 7, 40], [0, 7, 40], []),
            ([3, 10, 30], [3, 10, 30], [0, 1, 2, *range(30, 40)]),
            ([-5, 10, 2**31 - 1], [0, 10, 40], []),
            ([30, 20, 10], [], range(40)),
            ([0, 30, 5, 40], [], []),
        ]:
            out = upload(np.full(q.shape, np.nan, q.dtype))
            on_device = DeviceArray(upload(np.array(offsets, np.int32)))
            rocmlir.attention(*map(DeviceArray, (q, k, v)), offsets=on_device, out=DeviceArray(out))
            self.assertEqual(hip.hipDeviceSynchronize(), 0, "the simulator found a fault")
            self.assertTrue(np.isfinite(out).all())
            assert_array_equal(out[list(zeros)], 0)
            if sequences:
                assert_allclose(out, each_sequence(q, k, v, sequences)[0], atol=4e-3)

    def test_errors(self):
        q, k, v, good = problem([3, 4], (3, 3))
        many = np.zeros(2**16 + 2, np.int32)
        for message, offsets, others in [
            ("offsets go backwards, from 5 to 2 at entry 2", [0, 5, 2, 7], {}),
            ("from 0 to the 7 tokens of q, not from 0 to 8", [0, 3, 8], {}),
            ("from 0 to the 7 tokens of q, not from 1 to 7", [1, 3, 7], {}),
            ("2 to 65537 entries", [0], {}),
            ("2 to 65537 entries", many, {}),
            ("offsets and bias exclude", good, {"bias": q}),
            (r"out has the shape \(7, 3\)", good, {"out": q[..., 0].copy()}),
        ]:
            with self.subTest(message), self.assertRaisesRegex(ValueError, message):
                rocmlir.attention(q, k, v, offsets=np.array(offsets, np.int32), **others)
        with self.assertRaisesRegex(ValueError, r"\(7, 3, 32\), \(6, 3, 32\)"):
            rocmlir.attention(q, k[:6], v[:6], offsets=good)
        with self.assertRaisesRegex(TypeError, "offsets must hold i32"):
            rocmlir.attention(q, k, v, offsets=good.astype(np.int64))


unittest.main()
