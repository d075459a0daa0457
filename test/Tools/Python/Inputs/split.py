"""Long sums are split unasked, and serve as any kernel does. Runs on a simulated gfx942."""

import ctypes
import unittest
from functools import partial

import expected
import numpy as np
import rocmlir
from compiles import compiles
from expected import normal, whole
from hip_arrays import DeviceArray, hip, upload
from numpy.testing import assert_allclose, assert_array_equal


def make_stream():
    stream = ctypes.c_void_p()
    assert hip.hipStreamCreate(ctypes.byref(stream)) == 0
    return stream


def count_free_bytes():
    free, total = ctypes.c_size_t(), ctypes.c_size_t()
    assert hip.hipMemGetInfo(ctypes.byref(free), ctypes.byref(total)) == 0
    return free.value


def capture(call):
    """Whether `call` takes a workspace for its graph, and a function that replays that."""
    stream, graph, executable = make_stream(), ctypes.c_void_p(), ctypes.c_void_p()
    before = count_free_bytes()
    assert hip.hipStreamBeginCapture(stream, 0) == 0
    call(stream.value)
    assert hip.hipStreamEndCapture(stream, ctypes.byref(graph)) == 0
    hip.hipGraphInstantiateWithFlags(ctypes.byref(executable), graph, ctypes.c_uint64(0))
    return count_free_bytes() < before, lambda: hip.hipGraphLaunch(executable, stream)


class Split(unittest.TestCase):
    def tearDown(self):
        self.assertEqual(hip.hipDeviceSynchronize(), 0, "the simulator found a fault")

    def attend(self, q, k, v):
        arrays = [DeviceArray(upload(array)) for array in (q, k, v)]
        out = upload(np.zeros_like(q))
        rocmlir.attention(*arrays, out=DeviceArray(out))
        assert_allclose(out, expected.attention(q, k, v)[0], atol=2e-3)
        return capture(lambda s: rocmlir.attention(*arrays, out=DeviceArray(out), stream=s))[0]

    def test_a_growing_cache_is_split_once_that_pays(self):
        with compiles(1):
            for batch, keys in (1, 20), (1, 9000), (2, 3001), (300, 17):
                shapes = ((batch, 2, length, 32) for length in (1, keys, keys))
                self.assertEqual(self.attend(*(normal(*shape) for shape in shapes)), keys > 1000)

    def test_a_row_that_a_bias_hides_whole_weighs_all_keys_alike(self):
        q, k, v = normal(2, 3, 32), normal(2, 5000, 32), normal(2, 5000, 32)
        v[:, 4900:] += 50
        bias = np.zeros((3, 5000), "f")
        bias[0], bias[1], bias[2, :4000] = np.finfo("f").min, -1e12, -np.inf
        for fixed_sizes in False, True:
            out, lse = rocmlir.attention(
                q, k, v, bias=bias, return_lse=True, fixed_sizes=fixed_sizes
            )
            for row in 0, 1:
                assert_allclose(out[:, row], v.mean(1, "f"), atol=5e-3)
            wanted, wanted_lse = expected.attention(q[:, 2:], k[:, 4000:], v[:, 4000:])
            assert_allclose(out[:, 2:], wanted, 2e-3)
            assert_allclose(lse[:, 2:], wanted_lse, 2e-3)

    def test_values_near_the_largest_float(self):
        q, k = np.zeros((1, 32), "f"), np.zeros((6000, 32), "f")
        out = rocmlir.attention(q, k, np.full((6000, 32), 1e36, "f"), fixed_sizes=True)
        assert_allclose(out, 1e36, 1e-4)

    def test_a_graph_keeps_its_own_workspace(self):
        a, b = upload(whole(3, 20000)), upload(whole(20000, 24))
        out, other = upload(np.zeros((3, 24), "f")), upload(np.zeros((16, 24), "f"))

        def multiply(left, result, stream=None):
            rocmlir.gemm(DeviceArray(left), DeviceArray(b), out=DeviceArray(result), stream=stream)

        multiply(a, out)
        is_split, replay = capture(lambda stream: multiply(a, out, stream))
        self.assertTrue(is_split)
        more = upload(whole(16, 20000))
        multiply(more, other, make_stream().value)
        a[...] = whole(3, 20000)
        self.assertEqual(replay(), 0)
        hip.hipDeviceSynchronize()
        assert_array_equal(out, a.astype("f") @ b.astype("f"))
        assert_array_equal(other, more.astype("f") @ b.astype("f"))

    def test_a_depth_that_changes(self):
        with compiles(1):
            for k in 33, 20001, 9999:
                a, b = upload(whole(k, 8)), upload(whole(k, 32))
                out = upload(np.zeros((8, 32), "f"))
                arrays = DeviceArray(a.T), DeviceArray(b)
                rocmlir.gemm(*arrays, out=DeviceArray(out))
                assert_array_equal(out, a.T.astype("f") @ b.astype("f"))
                call = partial(rocmlir.gemm, *arrays, out=DeviceArray(out))
                self.assertEqual(capture(lambda s, call=call: call(stream=s))[0], k > 1000)

    def test_an_activation_sees_the_whole_sum(self):
        x, weights, bias = normal(5, 9001), normal(32, 9001) / 64, normal(32)
        gate, up = np.split(x.astype("d") @ weights.T + bias, 2, 1)
        results = [rocmlir.linear(x, weights, bias=bias, activation="swiglu") for _ in range(2)]
        assert_allclose(results[0], gate / (1 + np.exp(-gate)) * up, 2e-3, 2e-3)
        assert_array_equal(*results)


unittest.main()
