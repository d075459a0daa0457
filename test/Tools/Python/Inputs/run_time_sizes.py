"""New batches, rows and lengths compile nothing. Runs on a simulated gfx942."""

import subprocess
import unittest

import expected
import numpy as np
import rocmlir
from compiles import compiles
from expected import normal, whole
from hip_arrays import DeviceArray, hip, upload
from numpy.testing import assert_allclose, assert_array_equal

LOOK_UP = """
func.func @look_up(%table: memref<8293x8xf16>, %ids: memref<8297xi32>, %out: memref<8297x8xf16>)
    attributes {rock.kernel, rock.arch = "gfx942", rock.sizes = [
      {name = "rows", stand_in = 8293, most = 100}, {name = "ids", stand_in = 8297, most = 100}]} {
  %each = rock.transform %ids by <by [<PassThrough ["i"] at [0] -> ["i"] at [0]>,
      <AddDim{8} ["j"] at [1] -> [] at []>] bounds = [8297, 8] -> [8297]>
      : memref<8297xi32> to memref<8297x8xi32>
  %rows = rock.gather %table[%each] {axis = 0 : index}
      : memref<8293x8xf16>, memref<8297x8xi32> -> memref<8297x8xf16>
  memref.copy %rows, %out : memref<8297x8xf16> to memref<8297x8xf16>
  return
}
"""


def generate(flags):
    return subprocess.check_output(["rocmlir-gen", "-arch=gfx942", *flags.split()], text=True)


def last_positions(queries, keys):
    return np.where(np.tri(queries, keys, keys - queries), 0, -np.inf)


class RunTimeSizes(unittest.TestCase):
    def tearDown(self):
        self.assertEqual(hip.hipDeviceSynchronize(), 0, "the simulator found a fault")

    def test_gemm_rows_and_batches(self):
        b = whole(32, 64)
        with compiles(2):
            for batch, rows in (1, 1), (3, 16), (2, 7), (5, 17), (1, 64):
                a = whole(batch, rows, 32)
                assert_array_equal(rocmlir.gemm(a, b), a @ b)
        with compiles(2):
            for rows in 3, 4, 3:
                a = whole(2, rows, 32)
                assert_array_equal(rocmlir.gemm(a, b, fixed_sizes=True), a @ b)
        with self.assertRaisesRegex(ValueError, r"out has the shape \(2, 4, 64\).*\(2, 3, 64\)"):
            rocmlir.gemm(a, b, out=whole(2, 4, 64))

    def test_gemm_lengths_pass_through_round_numbers(self):
        with compiles(2):
            for length in 31, 32, 33, 64, 50:
                q, k = whole(2, 3, 32), whole(2, 32, length)
                assert_array_equal(scores := rocmlir.gemm(q, k), q @ k)
                scores, v = scores % 3, whole(2, length, 32)
                assert_array_equal(rocmlir.gemm(scores, v), scores @ v)

    def test_gemm_on_unaligned_slices(self):
        a, b = upload(whole(3, 20, 40)), upload(whole(32, 32))
        with compiles(1):
            for batch, rows in (3, 9), (2, 16), (2, 2):
                frame = upload(np.full((3, 20, 48), 9, np.float16))
                left, out = a[:batch, :rows, 3:35], frame[:batch, :rows, 1:33]
                rocmlir.gemm(DeviceArray(left), DeviceArray(b), out=DeviceArray(out))
                assert_array_equal(out, left @ b)
                out[:] = 9
                assert_array_equal(frame, 9)

    def test_linear_with_experts(self):
        nibbles, scales, bias = whole(2, 16, 64, dtype=int) + 8, whole(2, 16, 2), whole(2, 16)
        packed = (nibbles[..., ::2] | nibbles[..., 1::2] << 4).astype(np.uint8)
        weights, plain = rocmlir.Quantized(packed, scales, "int4"), nibbles - 8
        plain = plain * scales.repeat(32, -1).astype(float)
        with compiles(1):
            for tokens, counts in (1, [0, 1]), (5, [7, 3]), (30, [1, 15]):
                x, factors = whole(tokens, 64) / 16, whole(sum(counts))
                rows = expected.random.integers(0, tokens, sum(counts))
                out = rocmlir.linear(
                    x,
                    weights,
                    rows=rows,
                    group_sizes=np.array(counts, np.int32),
                    bias=bias,
                    activation="swiglu",
                    row_weights=factors,
                )
                owners = np.repeat([0, 1], counts)
                sums = np.einsum("mk,mnk->mn", x[rows], plain[owners]) + bias[owners]
                gate, up = np.split(sums, 2, 1)
                right = gate / (1 + np.exp(-gate)) * up * factors[:, None]
                assert_allclose(out, right, rtol=2e-3, atol=1e-3)
        with self.assertRaisesRegex(ValueError, "rows holds 2, which is not from 0 to 1"):
            rocmlir.linear(x[:2], plain[0].astype(x.dtype), rows=np.array([0, 2]))

    def test_linear_with_packed_rows(self):
        table = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6])

        def make(rows):
            codes = expected.random.integers(0, 8, (rows, 64), np.uint8)
            scales = expected.random.integers(126, 129, (rows, 2), np.uint8)
            numbers = table[codes] * (2.0 ** (scales - 127.0)).repeat(32, 1)
            return rocmlir.Quantized(codes[:, ::2] | codes[:, 1::2] << 4, scales, "mxfp4"), numbers

        weights, right = make(16)
        with compiles(1):
            for x, left in map(make, (1, 2, 13)):
                assert_array_equal(rocmlir.linear(x, weights), left @ right.T)

    def test_a_cache_that_grows_within_a_larger_buffer(self):
        with compiles(1):
            for batch, room, lengths in (2, 200, (1, 2, 64, 199)), (1, 90, (3,)), (3, 40, (33,)):
                k, v = upload(normal(batch, 2, room, 32)), upload(normal(batch, 2, room, 32))
                for length in lengths:
                    q, out = upload(normal(batch, 4, 1, 32)), upload(normal(batch, 4, 1, 32))
                    arrays = q, k[:, :, :length], v[:, :, :length]
                    rocmlir.attention(*map(DeviceArray, arrays), out=DeviceArray(out))
                    assert_allclose(out, expected.attention(*arrays)[0], atol=4e-3)

    def test_attention_with_three_axes(self):
        with compiles(1):
            for batch, length in (1, 3), (5, 16):
                q, k = normal(batch, length, 16), normal(batch, length + 2, 16)
                out = rocmlir.attention(q, k, k, lengths=np.array([length], np.int32))
                right = expected.attention(q, k[:, :length], k[:, :length])[0]
                assert_allclose(out, right, atol=4e-3)

    def test_attention_with_a_bias(self):
        with compiles(1):
            for batch, queries, keys in (2, 2, 2), (3, 16, 77), (2, 9, 64):
                q, k = normal(batch, 2, queries, 32), normal(batch, 1, keys, 32)
                bias = normal(queries, keys)
                right = expected.attention(q, k, k, bias=bias, causal=True)[0]
                assert_allclose(
                    rocmlir.attention(q, k, k, bias=bias, causal=True), right, atol=4e-3
                )
        with self.assertRaisesRegex(ValueError, r"\(9, 63\) and \(2, 2, 9, 64\) do not broadcast"):
            rocmlir.attention(q, k, k, bias=bias[:, 1:], causal=True)

    def test_a_paged_cache_in_splits(self):
        pool = normal(9, 1, 16, 32)
        with compiles(1):
            for queries, lengths in (2, [5]), (3, [70, 3, 16]), (5, [128, 100]):
                pages = -(-max(lengths) // 16)
                table = expected.random.integers(0, 9, (len(lengths), pages), np.int32)
                q, counts = normal(len(lengths), 2, queries, 32), np.array(lengths, np.int32)
                parts, lse = rocmlir.attention(
                    q,
                    pool,
                    32,
                    block_table=table,
                    lengths=counts,
                    causal=True,
                    splits=2,
                    return_lse=True,
                )
                shares = np.exp(lse - np.logaddexp.reduce(lse, 2, keepdims=True))
                for i, length in enumerate(lengths):
                    k = pool[table[i]].reshape(1, -1, 32)[:, :length]
                    right = expected.attention(q[i], k, k, bias=last_positions(queries, length))[0]
                    assert_allclose((parts[i] * shares[i, ..., None]).sum(1), right, atol=4e-3)

    def test_a_kernel_takes_its_sizes_from_the_arrays(self):
        kernel = rocmlir.compile(generate("-t=f16 -m=100 -n=64 -k=32 -dynamic=m,n"))
        with compiles(0):
            for m, n in (1, 5), (70, 64), (9, 33):
                a, b = whole(m, 32), whole(32, n)
                assert_array_equal(kernel(a, b)[0], a @ b)
        with self.assertRaisesRegex(ValueError, "m is 9"):
            kernel(a, b, whole(8, 33))
        with self.assertRaisesRegex(ValueError, "m is 4"):
            kernel(a, b, sizes={"m": 4})

    def test_a_kernel_checks_indices_against_its_real_sizes(self):
        kernel, table = rocmlir.compile(LOOK_UP), whole(5, 8)
        assert_array_equal(kernel(table, np.array([4, 0], np.int32)), table[[4, 0]])
        with self.assertRaisesRegex(ValueError, "holds 5, which is not from 0 to 4"):
            kernel(table, np.array([5, 0], np.int32))
        with self.assertRaisesRegex(ValueError, "rows is 101 in '0', but must be at most 100"):
            kernel(whole(101, 8), np.array([0], np.int32))


unittest.main()
