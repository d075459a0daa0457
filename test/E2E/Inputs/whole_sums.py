"""Sums into 16 bits are carried in f32 and rounded once.

The terms are small whole numbers, whose f32 sums are exact in any order. So each result must be
NumPy's sum, rounded to the type, to the last bit.

Example: PYTHONPATH=e2e python test/E2E/Inputs/whole_sums.py build/bin
"""

import math
import sys
import unittest
from pathlib import Path

import ml_dtypes
import numpy as np
from kernels import CHIPS, Tools
from known_faults import ONE_TILE, Case, full
from numpy.testing import assert_allclose, assert_array_equal

TYPES = {"f16": np.float16, "bf16": ml_dtypes.bfloat16, "f32": np.float32}
random = np.random.default_rng(0)


def bits(*shape):
    return random.integers(0, 2, shape)


def assert_rounded_once(got, exact, kind):
    assert_array_equal(got.ravel(), np.float32(exact).astype(TYPES[kind]).astype(float).ravel())


def shaped(shape, kind):
    strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    return f"!migraphx.shaped<{'x'.join(map(str, shape))}x{kind}, {'x'.join(map(str, strides))}>"


def write_sums(kind, g, m, k, n, sums):
    """Returns the product, and then its sum over the given axes of each reshaping."""
    a, b, c = (shaped(shape, kind) for shape in [(g, m, k), (g, k, n), (g, m, n)])
    lines, results = [f"%c = migraphx.dot %a, %b : {a}, {b} -> {c}"], {"%c": c}
    for i, (shape, axes) in enumerate(sums):
        cut = shaped(shape, kind)
        total = shaped([1 if axis in axes else size for axis, size in enumerate(shape)], kind)
        lines.append(f"%r{i} = migraphx.reshape %c {{dims = {shape}}} : {c} -> {cut}")
        lines.append(f"%s{i} = migraphx.reduce_sum %r{i} {{axes = {axes}}} : {cut} -> {total}")
        results[f"%s{i}"] = total
    types = ", ".join(results.values())
    return "\n".join(
        [f"func.func @f(%a: {a}, %b: {b}) -> ({types}) attributes {{rock.kernel}} {{", *lines]
        + [f"return {', '.join(results)} : {types} }}"]
    )


class Reshaped(Case):
    def check(self, kind, g, m, n, *sums):
        a, b = bits(g, m, 3), bits(g, 3, n)
        module = write_sums(kind, g, m, 3, n, sums)
        product, *totals = self.run_module(module, [a, b], outputs=1 + len(sums))
        assert_array_equal(product, a @ b)
        for total, (shape, axes) in zip(totals, sums, strict=True):
            assert_rounded_once(total, (a @ b).reshape(shape).sum(tuple(axes)), kind)

    def test_groups_of_rows(self):
        self.check("f16", 2, 256, 300, ([2, 2, 38400], [2]))
        self.check("bf16", 2, 200, 300, ([2, 5, 12000], [2]))

    def test_groups_of_columns(self):
        self.check("bf16", 1, 37, 1200, ([37, 3, 400], [2]))

    def test_every_few_columns(self):
        self.check("bf16", 1, 21, 1200, ([21, 400, 3], [1]))

    def test_rows_that_lie_far_apart(self):
        self.check("bf16", 1, 300 * 37, 9, ([300, 37, 9], [0]))
        self.check("bf16", 1, 2 * 300 * 5, 9, ([2, 300, 5, 9], [1]))
        self.check("bf16", 1, 5, 300 * 3 * 7, ([5, 300, 3, 7], [1, 3]))

    def test_groups_of_batches(self):
        self.check("bf16", 6, 50, 40, ([2, 3, 50, 40], [1, 2]))

    def test_groups_that_cut_rows(self):
        self.check("bf16", 1, 70, 90, ([4, 1575], [1]))
        self.check("bf16", 3, 70, 90, ([4725, 4], [0]))

    def test_everything(self):
        self.check("f16", 2, 130, 130, ([33800], [0]))

    def test_mean_whose_factor_is_below_f16(self):
        a, b = bits(1, 500, 3), bits(1, 3, 600)
        module = write_sums("f16", 1, 500, 3, 600, [([300000], [0])])
        _, mean = self.run_module(module.replace("reduce_sum", "reduce_mean"), [a, b], outputs=2)
        assert_allclose(mean, (a @ b).mean(), rtol=2**-11)

    def test_rows_and_columns_at_once(self):
        self.check("bf16", 2, 700, 500, ([2, 700, 500], [1]), ([2, 700, 500], [2]))


class Generated(Case):
    def test_each_axis_on_each_chip(self):
        for axis, chip in enumerate(CHIPS):
            g, m, n = (900 if axis == own else 19 for own in range(3))
            a, b = bits(g, m, 2), bits(g, 2, n)
            flags = f"-t bf16 -g {g} -m {m} -n {n} -k 2 -reduce sum:{axis}"
            assert_rounded_once(self.gemm(flags, a, b, chip=chip), (a @ b).sum(axis), "bf16")

    def test_split_k(self):
        a, b = bits(5, 4096), bits(4096, 7)
        for kind in "f16", "bf16":
            flags = f"-t {kind} -m 5 -n 7 -k 4096 -perf_config {ONE_TILE.format(split=16)}"
            assert_rounded_once(self.gemm(flags, a, 3 * b, chip="gfx950"), 3 * a @ b, kind)

    def test_a_scale_meets_the_whole_sum(self):
        flags = f"-t f32 -m 1 -n 1 -k 129 -epilogue scale -perf_config {ONE_TILE.format(split=2)}"
        halves = np.repeat([1, -1], [65, 64])
        assert_array_equal(self.gemm(flags, halves, full(129, 1), [2.0**126]), 2.0**126)

    def test_only_f32_is_offered_split_k(self):
        def splits(kind):
            flags = f"-operation gemm -t f16 -tc {kind} -m 16 -n 16 -k 8192"
            space = self.generate(f"{flags} --emit-tuning-space=full").split()
            return {config.split(",")[7] for config in space if config.startswith("v4:")}

        self.assertEqual(splits("f16"), {"1"})
        self.assertIn("2", splits("f32"))

    def test_experts(self):
        a, b, sizes = bits(600, 2), bits(3, 2, 20), [250, 0, 333]
        product = np.concatenate([a[:250] @ b[0], a[250:583] @ b[2], np.zeros((17, 20))])
        for axis in 1, 2:
            flags = f"-t bf16 -m 600 -n 20 -k 2 -group-sizes 1,1,1 -reduce sum:{axis}"
            module = self.generate(f"-operation gemm {flags}")
            out = self.run_module(module, [a, b, sizes])
            assert_rounded_once(out, product.sum(axis - 1), "bf16")

    def test_mean_of_attention_over_queries(self):
        flags = "-t bf16 -seq_len_q 4096 -seq_len_k 4 -head_dim 8 -causal -reduce sum:1"
        assert_allclose(self.attention(flags, None, None, full(32, 1)), 4096, rtol=2**-7)

    def test_two_products(self):
        a, b, c = bits(1500, 2), bits(2, 3), bits(3, 9)
        module = self.generate(
            "-operation gemm_gemm -t bf16 -m 1500 -k 2 -n 3 -gemmO 9 -reduce sum:1"
        )
        assert_rounded_once(self.run_module(module, [a, b, c]), (a @ b @ c).sum(0), "bf16")


if __name__ == "__main__":
    Case.tools = Tools(Path(sys.argv.pop(1)))
    unittest.main()
