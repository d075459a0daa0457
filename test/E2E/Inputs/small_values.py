"""Values that a kernel computes must count, even where the matrix unit reads subnormals as 0.

Example: PYTHONPATH=e2e python test/E2E/Inputs/small_values.py build/bin
"""

import sys
import unittest
from pathlib import Path

import numpy as np
from kernels import CHIPS, Tools
from known_faults import Case, full
from numpy.testing import assert_allclose, assert_array_equal

CHIP = "gfx90a"


class SoftmaxWeights(Case):
    def test_many_small_weights_beside_a_sink(self):
        keys = 16384
        flags = f"-operation attention -t f16 -seq_len_q 1 -seq_len_k {keys} -head_dim 1"
        for chip in CHIPS:
            module = self.generate(flags, chip)
            for sink, gap in (0, 10), (0, 17), (keys // 2, 13):
                scores = np.where(np.arange(keys) == sink, gap, 0)
                # This asks for more than --verify does, which lets f16 lose weights below 2^-25.
                inputs = {0: full(1, 1), 1: scores, 2: 1.0 * (scores == 0)}
                out = self.tools.run(module, inputs, [3], ["--device=sim"]).outputs[0]
                assert_allclose(out, (keys - 1) / (keys - 1 + np.exp(gap)), rtol=5e-3)

    def test_scores_that_creep_up_to_each_rescaling(self):
        flags = "-t f16 -seq_len_q 1 -seq_len_k 4096 -head_dim 1"
        for chip in CHIPS:
            out = self.attention(flags, [1], np.arange(4096) / 256, full(4096, 60000), chip=chip)
            assert_allclose(out, 60000, rtol=1e-3)

    def test_values_at_the_top_of_bf16(self):
        late = np.arange(512) == 511
        flags = "-t bf16 -seq_len_q 1 -seq_len_k 512 -head_dim 1"
        out = self.attention(flags, [1], 5 * late, 2.0**126 * late)
        assert_allclose(out, 2.0**126 * np.exp(5) / (511 + np.exp(5)), rtol=1e-2)


class ComputedOperands(Case):
    def test_fused_inputs(self):
        sizes = "-t f16 -tc f32 -m 33 -n 40 -k 48"
        a, b = np.arange(33 * 48) % 7 - 2, np.arange(48 * 40) % 5 - 1
        exact = (a.reshape(33, 48) @ b.reshape(48, 40)).ravel()
        tiny = f"mul:{2.0**-8},mul:{2.0**-8}"
        for sides in ["a"], ["b"], ["a", "b"]:
            steps = " ".join(f"-prologue-{side} {tiny}" for side in sides)
            for order in "", "-transC":
                out = self.gemm(f"{sizes} {steps} {order}", a, b, chip=CHIP)
                out = out.reshape(40, 33).T.ravel() if order else out
                assert_array_equal(out, exact * 2.0 ** (-16 * len(sides)))

    def test_an_argument_that_asks_for_it(self):
        module = self.generate("-operation gemm -t f16 -m 1 -n 1 -k 16", CHIP)
        module = module.replace(
            "%arg0: memref<16xf16>", "%arg0: memref<16xf16> {rock.keep_subnormals}"
        )
        out = self.run_module(module, [full(16, 2.0**-20), full(16, 1024)], chip=CHIP)
        assert_array_equal(out, 2.0**-6)

    def test_infinity_stays_infinite_beside_a_subnormal(self):
        flags = f"-t f16 -tc f32 -m 1 -n 2 -k 2 -prologue-a mul:{2.0**-10}"
        out = self.gemm(flags, [2.0**-10, 1], [1, 1, np.inf, 0], chip=CHIP)
        assert_array_equal(out, [np.inf, 2.0**-20])

    def test_queries_and_values_of_attention(self):
        flags = f"-t f16 -seq_len_q 1 -seq_len_k 2 -head_dim 1 -prologue-a mul:{2.0**-10}"
        out = self.attention(flags, [2.0**-5], [0, 2.0**15], [0, 1], chip=CHIP)
        assert_allclose(out, np.e / (1 + np.e), rtol=2e-3)
        flags = f"-t f16 -seq_len_q 1 -seq_len_k 2 -head_dim 1 -prologue-c mul:{2.0**-10}"
        out = self.attention(flags, [0], [0, 0], [2.0**-5, 2.0**-6], chip=CHIP)
        assert_array_equal(out, 0.75 * 2.0**-15)

    def test_the_first_of_two_products(self):
        module = self.generate("-operation gemm_gemm -t f16 -m 8 -k 4 -n 64 -gemmO 8", CHIP)
        inputs = full(32, 2.0**-10), full(256, 2.0**-10), full(512, 1024)
        assert_array_equal(self.run_module(module, inputs, chip=CHIP), 0.25)

    def test_unpacked_weights(self):
        sizes = "-t f16 -transB -m 1 -n 16 -k 128"
        x = full(128, 1024)
        out = self.gemm(f"{sizes} -mxfp4", x, full(2048, 1.5), full(64, 2.0**-18), chip=CHIP)
        assert_array_equal(out, 0.75)
        inputs = x, full(2048, 3), full(64, 2.0**-18), full(64, 0)
        assert_array_equal(self.gemm(f"{sizes} -int4-group-size 32", *inputs, chip=CHIP), 1.5)


if __name__ == "__main__":
    Case.tools = Tools(Path(sys.argv.pop(1)))
    unittest.main()
