"""Runs on a simulated gfx90a and gfx950, with every launch logged."""

import ctypes
import os
import tempfile
import unittest

import expected
import numpy as np
import rocmlir
from expected import normal, whole
from hip_arrays import DeviceArray, hip, open_capsule, upload
from numpy.testing import assert_allclose, assert_array_equal

SPLIT_K = "v4:32,32,4,16,16,16,4,2,1,2,0,0,1,1"


def logged(call):
    with tempfile.TemporaryFile("w+") as log:
        saved = os.dup(2)
        os.dup2(log.fileno(), 2)
        try:
            call()
        finally:
            os.dup2(saved, 2)
        assert hip.hipDeviceSynchronize() == 0, "the simulator found a fault"
        log.seek(0)
        return log.read()


def download(array, dtype, shape):
    capsule = array.__dlpack__()
    data = ctypes.c_void_p.from_address(open_capsule(capsule, b"dltensor")).value
    size = np.dtype(dtype).itemsize * int(np.prod(shape))
    return np.frombuffer(ctypes.string_at(data, size), dtype).reshape(shape)


class DeviceArrays(unittest.TestCase):
    def test_strided_arrays_are_used_in_place_on_the_callers_stream(self):
        stream = ctypes.c_void_p()
        hip.hipStreamCreate(ctypes.byref(stream))
        for device in 0, 1:
            frame = upload(np.full((3, 37, 50), 9, np.float16))
            views = upload(whole(3, 41, 35))[:, 1:, 2:].mT, upload(whole(40, 45))[:, 3::2]
            views += (frame[:, 2:35, 5:26],)
            a, b, out = (DeviceArray(view, device) for view in views)
            log = logged(lambda: rocmlir.gemm(a, b, out=out, stream=stream.value))  # noqa: B023
            pointers = " ".join(f"device@{view.ctypes.data & -16:#x}" for view in views)
            self.assertIn(f"on device {device}, stream {stream.value:#x}: {pointers}\n", log)
            self.assertEqual(a.streams, [stream.value])
            assert_array_equal(out.view, a.view @ b.view)
            out.view[:] = 9
            assert_array_equal(frame, 9)

    def test_linear_joins_leading_axes_that_are_evenly_spaced(self):
        frame, w = upload(whole(2, 6, 40)), upload(whole(8, 32))
        x = frame[:, ::2, 8:]
        out = rocmlir.linear(DeviceArray(x, 1), DeviceArray(w, 1))
        assert_array_equal(download(out, x.dtype, (2, 3, 8)), x @ w.T)
        with self.assertRaisesRegex(ValueError, "rows of x are not evenly spaced"):
            rocmlir.linear(DeviceArray(x[:, :2], 1), DeviceArray(w, 1))

    def test_attention_on_a_packed_projection(self):
        packed = upload(normal(2, 21, 3, 2, 32))
        q, k, v = (packed[:, :, i].swapaxes(1, 2) for i in range(3))
        out = rocmlir.attention(*(DeviceArray(x, 1) for x in (q, k, v)))
        self.assertEqual(out.__dlpack_device__(), (10, 1))
        assert_allclose(download(out, q.dtype, q.shape), expected.attention(q, k, v)[0], atol=4e-3)

    def test_packed_weights_at_an_odd_offset(self):
        x, nibbles = upload(whole(64, 5)).T, whole(6, 64, dtype=int) + 8
        packed = upload(np.zeros((6, 45), np.uint8))[:, 3:35]
        packed[...] = nibbles[:, ::2] | nibbles[:, 1::2] << 4
        scales, rows = upload(whole(2, 7))[:, 1:].T, upload(np.array([9, 4, 9, 0, 9, 2]))[1::2]
        weights = rocmlir.Quantized(DeviceArray(packed), DeviceArray(scales), "int4")
        out = rocmlir.linear(DeviceArray(x), weights, rows=DeviceArray(rows))
        right = x[rows] @ ((nibbles - 8) * scales.repeat(32, 1)).T
        assert_array_equal(download(out, x.dtype, (3, 6)), right)

    def test_mxfp4_with_scales_laid_out_ahead(self):
        # Each byte holds 1 and 2.
        data = DeviceArray(upload(np.full((24, 160), 0x42, np.uint8)), 1)
        codes = whole(24, 10, dtype=int).clip(-2, 2)
        scales = upload((127 + codes).astype(np.uint8))
        ahead = upload(rocmlir.Quantized(data, scales, "mxfp4").laid_out().scales.T).T
        x, weights = (rocmlir.Quantized(data, DeviceArray(s, 1), "mxfp4") for s in (scales, ahead))
        right = 80 * 2.0**codes @ 2.0**codes.T
        assert_array_equal(download(rocmlir.linear(x, weights), np.float32, (24, 24)), right)

    def test_counts_on_a_device_may_be_anything(self):
        x, weights, bias = whole(70, 40), whole(3, 24, 40), whole(3, 24)
        left, right, added = (DeviceArray(upload(array)) for array in (x, weights, bias))
        for sizes, owners in [
            ([60, 60, 60], [0] * 60 + [1] * 10),
            ([-1, 9, -(2**31)], [1] * 9),
            ([2**31 - 1] * 3, [0] * 70),
        ]:
            counts = DeviceArray(upload(np.array(sizes, np.int32)))
            out = rocmlir.linear(left, right, group_sizes=counts, bias=added)
            sums = np.zeros((70, 24))
            for row, owner in enumerate(owners):
                sums[row] = weights[owner] @ x[row] + bias[owner]
            assert_array_equal(download(out, x.dtype, sums.shape), sums)

    def test_a_list_on_a_device_skips_what_is_no_key(self):
        q, k = upload(normal(1, 2, 1, 16)), upload(normal(1, 1, 9, 16))
        k[:, :, 0] = k[:, :, 8] = np.nan
        picks = upload(np.array([[7, 3, -1, 3, 9, 3, 2, 3]], np.int32))[:, ::2]
        lengths = upload(np.array([2**31 - 1], np.int32))
        out = rocmlir.attention(
            DeviceArray(q),
            DeviceArray(k),
            16,
            key_indices=DeviceArray(picks),
            lengths=DeviceArray(lengths),
        )
        right = expected.attention(q, k[:, :, [7, 2]], k[:, :, [7, 2]])[0]
        assert_allclose(download(out, q.dtype, q.shape), right, atol=4e-3)

    def test_host_arrays_prefer_a_gpu(self):
        self.assertIn("hip device 0", rocmlir.describe_device())
        self.assertIn("the simulator (gfx942)", rocmlir.describe_device("gfx942"))
        a = whole(8, 8)
        out = np.empty_like(a)
        self.assertIn("on device 1", logged(lambda: rocmlir.gemm(a, a, out=out, arch="gfx950")))
        assert_array_equal(out, a @ a)

    def test_a_prefill_never_reaches_the_gaps_of_a_result(self):
        a = DeviceArray(upload(whole(32, 32, dtype=np.float32)))
        frame = upload(np.full((64, 32), 9, np.float32))
        for out in frame[::2], frame.reshape(-1)[1:1025].reshape(32, 32):
            with self.assertRaisesRegex(rocmlir.CompileError, "gaps"):
                rocmlir.gemm(a, a, out=DeviceArray(out), perf_config=SPLIT_K)
        rocmlir.gemm(a, a, out=DeviceArray(frame[:32]), perf_config=SPLIT_K)
        assert_array_equal(frame[:32], a.view @ a.view)
        assert_array_equal(frame[32:], 9)

    def test_model(self):
        with tempfile.TemporaryDirectory() as folder:
            rows = expected.write_model(f"{folder}/model.onnx")
            model = rocmlir.Model(f"{folder}/model.onnx")
            ids = DeviceArray(upload(np.array([9, 0, 4])))
            assert_array_equal(download(model({"ids": ids})["y"], "f4", (3, 8)), rows[ids.view])
            ids.view[1] = 10
            self.assertRaisesRegex(rocmlir.Error, "valid range", model, {"ids": ids})

    def test_a_read_only_array_is_an_input_and_no_result(self):
        view, out = upload(whole(8, 8)), upload(whole(8, 8))
        view.flags.writeable = False
        rocmlir.gemm(DeviceArray(view), DeviceArray(view), out=DeviceArray(out))
        assert_array_equal(out, view @ view)
        with self.assertRaisesRegex(TypeError, "a writable DLPack array is needed"):
            rocmlir.gemm(DeviceArray(out), DeviceArray(out), out=DeviceArray(view))

    def test_an_exporter_from_before_dlpack_1(self):
        class Older(DeviceArray):
            def __dlpack__(self, stream=None):
                return super().__dlpack__(stream)

        view, out = upload(whole(8, 8)), upload(whole(8, 8))
        rocmlir.gemm(Older(view), Older(view), out=Older(out))
        assert_array_equal(out, view @ view)

    def test_errors(self):
        view = upload(whole(8, 8))
        a = DeviceArray(view)
        repeated = np.lib.stride_tricks.as_strided(upload(view), strides=(2, 2))
        for message, call in [
            ("different devices", lambda: rocmlir.gemm(a, DeviceArray(view, 1))),
            ("different devices", lambda: rocmlir.gemm(a, view)),
            ("negative stride", lambda: rocmlir.gemm(a, DeviceArray(view[::-1]))),
            ("shares device memory", lambda: rocmlir.gemm(a, a, out=a)),
            ("overlap one another", lambda: rocmlir.gemm(a, a, out=DeviceArray(repeated))),
            ("arch is gfx950", lambda: rocmlir.gemm(a, a, arch="gfx950")),
        ]:
            with self.subTest(message):
                self.assertRaisesRegex(ValueError, message, call)


unittest.main()
