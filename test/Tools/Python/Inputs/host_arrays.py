import tempfile
import unittest
from concurrent.futures import ThreadPoolExecutor

import expected
import numpy as np
import rocmlir
from expected import normal, whole
from numpy.testing import assert_allclose, assert_array_equal

TEXT = """
func.func @f(%a: !migraphx.shaped<5x8xf32, 8x1>, %b: !migraphx.shaped<8x3xf32, 3x1>)
    -> !migraphx.shaped<5x3xf32, 3x1> attributes {rock.kernel} {
  %0 = migraphx.dot %a, %b : <5x8xf32, 8x1>, <8x3xf32, 3x1> -> <5x3xf32, 3x1>
  %1 = migraphx.relu %0 : <5x3xf32, 3x1> -> <5x3xf32, 3x1>
  return %1 : !migraphx.shaped<5x3xf32, 3x1>
}"""


def strided(*strides):
    return np.lib.stride_tricks.as_strided(np.zeros(64, np.float16), (4, 4), strides)


class HostArrays(unittest.TestCase):
    def test_a_strided_argument_is_passed_as_its_memory(self):
        kernel = rocmlir.compile(TEXT.replace("5x8xf32, 8x1", "5x8xf32, 1x5"))
        a, b = whole(5, 8).astype(np.float32), whole(8, 3).astype(np.float32)
        assert_array_equal(kernel(a.T.flatten(), b), np.maximum(a @ b, 0))
        self.assertRaisesRegex(ValueError, "not row-major", kernel, a, b)

    def test_gemm_takes_any_strides(self):
        a, b = whole(40, 33).T, whole(80, 17)[::-2]
        a.flags.writeable = False
        result = rocmlir.gemm(a, b)
        self.assertEqual((type(result), result.dtype), (np.ndarray, np.float16))
        assert_array_equal(result, a @ b)
        frame = np.full((33, 40), 9, np.float16)
        out = frame[:, 3:37:2]
        self.assertIs(rocmlir.gemm(a, b, out=out), out)
        assert_array_equal(out, a @ b)
        out[:] = 9
        assert_array_equal(frame, 9)

    def test_gemm_broadcasts_batches(self):
        a, b = whole(2, 1, 5, 16, dtype=np.int8), whole(3, 16, 7, dtype=np.int8)
        result = rocmlir.gemm(a, b, arch="gfx950")
        self.assertEqual(result.dtype, np.int32)
        assert_array_equal(result, a.astype(int) @ b)

    def test_sums_do_not_overflow_in_a_wider_result(self):
        a = np.full((1, 4), 200, np.float16)
        assert_array_equal(rocmlir.gemm(a, a.T, out_dtype=np.float32, arch="gfx90a"), [[160000]])

    def test_threads_share_a_kernel(self):
        inputs = [whole(8, 8) for _ in range(16)]
        with ThreadPoolExecutor(4) as pool:
            results = list(pool.map(lambda a: rocmlir.gemm(a, a), inputs))
        assert_array_equal(results, [a @ a for a in inputs])

    def test_attention(self):
        q, k, v = normal(2, 4, 19, 32), normal(2, 2, 23, 32), normal(2, 2, 23, 16)
        bias = normal(2, 1, 1, 23)
        out, lse = rocmlir.attention(q, k, v, bias=bias, causal=True, return_lse=True)
        right, right_lse = expected.attention(q, k, v, bias=bias, causal=True)
        assert_allclose(out, right, atol=4e-3)
        assert_allclose(lse, right_lse, atol=1e-4)
        q, k, v = (x[0, 0].astype(np.float32) for x in (q, k, v))
        right = expected.attention(q, k, v, 0.3)[0]
        assert_allclose(rocmlir.attention(q, k, v, scale=0.3), right, atol=1e-5)

    def test_text(self):
        kernel = rocmlir.compile(TEXT)
        a, b = whole(5, 8, dtype=np.float32), whole(8, 3, dtype=np.float32)
        assert_array_equal(kernel(a, b), np.maximum(a @ b, 0))
        out = np.empty((5, 3), np.float32)
        kernel(-a, b, out)
        assert_array_equal(out, np.maximum(-a @ b, 0))
        self.assertRaisesRegex(TypeError, "its 2 inputs", kernel, a)
        self.assertRaisesRegex(TypeError, "must hold f32, not f64", kernel, a, b.astype(float))
        self.assertRaisesRegex(ValueError, r"needs the shape \(5, 8\)", kernel, a.T, b)

    def test_model(self):
        with tempfile.TemporaryDirectory() as folder:
            for _ in "first weights", "other weights under the same name":
                rows = expected.write_model(f"{folder}/a model.onnx")
                model = rocmlir.Model(f"{folder}/a model.onnx")
                ids = np.array([9, 0, 4])
                assert_array_equal(model({"ids": ids})["y"], rows[ids])
            self.assertRaisesRegex(rocmlir.Error, "valid range", model, {"ids": ids + 1})
            self.assertRaisesRegex(TypeError, "ids", model, {"other": ids})

    def test_rows_of_a_result_may_interleave(self):
        a = whole(4, 8)
        assert_array_equal(rocmlir.gemm(a, a.T, out=strided(8, 10)), a @ a.T)

    def test_errors(self):
        a = whole(4, 8)
        frozen = np.broadcast_to(np.float16(0), (4, 4))
        for error, message, call in [
            (
                rocmlir.CompileError,
                r":4:.*error",
                lambda: rocmlir.compile(TEXT.replace("dot", "x")),
            ),
            (
                rocmlir.CompileError,
                "nonsense",
                lambda: rocmlir.gemm(a, a.T, perf_config="nonsense"),
            ),
            (rocmlir.CompileError, "f64", lambda: rocmlir.gemm(a.astype(float), a.T)),
            (rocmlir.Error, "gfx1", lambda: rocmlir.gemm(a, a.T, arch="gfx1")),
            (ValueError, r"not \(4, 8\) and \(4, 8\)", lambda: rocmlir.gemm(a, a)),
            (ValueError, "no elements", lambda: rocmlir.gemm(a[:0], a.T)),
            (ValueError, "out has the shape", lambda: rocmlir.gemm(a, a.T, out=a)),
            (ValueError, "attention needs", lambda: rocmlir.attention(a, a.T, a)),
            (ValueError, "overlap", lambda: rocmlir.gemm(a, a.T, out=strided(0, 2))),
            (ValueError, "overlap", lambda: rocmlir.gemm(a, a.T, out=strided(6, 2))),
            (TypeError, "masked", lambda: rocmlir.gemm(np.ma.masked_less(a, 0), a.T)),
            (TypeError, "masked", lambda: rocmlir.gemm(a, a.T, out=np.ma.array(a @ a.T))),
            (TypeError, "this list", lambda: rocmlir.gemm([[1.0]], a)),
            (TypeError, "writable", lambda: rocmlir.gemm(a, a.T, out=frozen)),
        ]:
            with self.subTest(message):
                self.assertRaisesRegex(error, message, call)


unittest.main()
