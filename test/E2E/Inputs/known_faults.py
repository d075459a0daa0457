"""Ways in which GEMM and attention compilers have gone wrong, each with its right value.

Every run also passes --verify, so the CPU reference must give the same value. A case runs on each
chip if the fault depends on the chip, and otherwise on one, which differs from case to case.

Example: PYTHONPATH=e2e python test/E2E/Inputs/known_faults.py build/bin Attention
"""

import sys
import unittest
import zlib
from pathlib import Path

import numpy as np
from kernels import CHIPS, ToolError, Tools
from numpy.testing import assert_allclose, assert_array_equal

INPUTS = Path(__file__).parent
ONE_TILE = "v4:32,32,4,32,32,16,4,{split},1,2,0,0,1,1"


def full(size, value):
    return np.full(size, value, float)


class Case(unittest.TestCase):
    tools: Tools

    @property
    def chip(self):
        return CHIPS[zlib.crc32(self._testMethodName.encode()) % len(CHIPS)]

    def generate(self, flags, chip=None):
        return self.tools.generate(f"-arch {chip or self.chip} {flags}")

    def run_module(self, module, inputs, outputs=1, chip=None):
        """The outputs follow the inputs; an input of None is random."""
        given = {i: np.asarray(array) for i, array in enumerate(inputs) if array is not None}
        flags = ["--device=sim", f"--arch={chip or self.chip}", "--verify"]
        wanted = range(len(inputs), len(inputs) + outputs)
        arrays = self.tools.run(module, given, wanted, flags).outputs
        return arrays if outputs > 1 else arrays[0]

    def run_file(self, name, inputs, **options):
        return self.run_module((INPUTS / name).read_text(), inputs, **options)

    def gemm(self, flags, *inputs, chip=None, **options):
        module = self.generate(f"-operation gemm {flags}", chip)
        return self.run_module(module, inputs, chip=chip, **options)

    def attention(self, flags, *inputs, chip=None, **options):
        module = self.generate(f"-operation attention -transK {flags}", chip)
        return self.run_module(module, inputs, chip=chip, **options)

    def verify(self, flags, chip=None):
        self.tools.call("rocmlir-run", ["--device=sim", "--verify"], self.generate(flags, chip))

    def assert_refused(self, flags, reason, chip=None):
        with self.assertRaisesRegex(ToolError, reason) as caught:
            self.verify(flags, chip)
        self.assertEqual(caught.exception.status, 1)


class Attention(Case):
    def test_fully_masked_row(self):
        lse, out = self.attention(
            "-t f16 -seq_len_q 1 -seq_len_k 64 -head_dim 16 -causal -current_seq_len 2 "
            "-sliding_window_size 1 -return_lse",
            *[None] * 4,
            outputs=2,
        )
        assert_array_equal(out, 0)
        assert_array_equal(lse, -np.inf)

    def test_first_tiles_masked_by_a_bias(self):
        bias = np.where(np.arange(192) < 128, -np.inf, 0)
        flags = "-t f32 -seq_len_q 1 -seq_len_k 192 -head_dim 1 -with-attn-bias"
        assert_array_equal(self.attention(flags, [0], None, np.arange(192), bias), 159.5)

    def test_padding_stays_out_of_the_softmax(self):
        for sq, sk in (5, 3), (3, 5):
            flags = f"-t f16 -seq_len_q {sq} -seq_len_k {sk} -head_dim 8 -scores add:2"
            assert_array_equal(self.attention(flags, full(sq * 8, 0), None, full(sk * 8, 1)), 1)

    def test_causal_mask_is_anchored_top_left(self):
        flags = "-t f16 -seq_len_q 129 -seq_len_k 3 -head_dim 1 -causal"
        out = self.attention(flags, full(129, 0), None, np.arange(3))
        assert_array_equal(out, np.minimum(np.arange(129), 2) / 2)

    def test_cache_index_is_inclusive(self):
        sizes = "-t f16 -seq_len_q 1 -seq_len_k 8 -head_dim 1"
        flags = f"{sizes} -current_seq_len 5 -sliding_window_size 2"
        assert_array_equal(self.attention(flags, [0], None, np.arange(8), [5]), 4)
        self.assert_refused(f"-operation attention {sizes} -current_seq_len 8", "current_seq_len")

    def test_wild_cache_index_reads_nothing_outside(self):
        flags = "-t f16 -g 4 -seq_len_q 1 -seq_len_k 8 -head_dim 1 -current_seq_len 0,0,0,0"
        indices = [8, 2**31 - 1, -1, -(2**31)]
        out = self.attention(flags, full(4, 0), None, np.tile(np.arange(8), 4), indices)
        assert_array_equal(out, [3.5, 3.5, 0, 0])

    def test_garbage_in_the_unused_cache(self):
        cache = np.repeat(np.where(np.arange(64) > 2, np.nan, np.arange(64)), 16)
        flags = "-t f16 -seq_len_q 1 -seq_len_k 64 -head_dim 16 -current_seq_len 2"
        for chip in CHIPS:
            assert_array_equal(self.attention(flags, full(16, 0), cache, cache, [2], chip=chip), 1)

    def test_scores_beyond_f16(self):
        flags = "-t f16 -seq_len 4 -head_dim 64 -attn-scale 0.125"
        assert_array_equal(self.attention(flags, full(256, 40), full(256, 40), full(256, 1)), 1)

    def test_score_and_maximum_are_scaled_alike(self):
        flags = "-t bf16 -seq_len 1 -head_dim 16 -attn-scale 0.25"
        for chip in CHIPS:
            assert_array_equal(self.attention(flags, *[full(16, 133120)] * 3, chip=chip), 133120)

    def test_grouped_heads(self):
        for heads, sq, mask in (8, 1, ""), (14, 3, "-causal"):
            lse, out = self.attention(
                f"-t f16 -g 2 -num_heads_q {heads} -num_heads_kv 2 -seq_len_q {sq} -seq_len_k 4 "
                f"-head_dim 1 -return_lse {mask}",
                full(2 * heads * sq, 0),
                None,
                np.tile(np.repeat([0, 1], 4), 2),
                outputs=2,
            )
            assert_array_equal(out, np.tile(np.repeat(np.arange(heads) // (heads // 2), sq), 2))
            visible = np.arange(1, sq + 1) if mask else [4]
            assert_allclose(lse, np.tile(np.log(visible), 2 * heads), atol=1e-3)
        self.assert_refused(
            "-operation attention -t f16 -seq_len 4 -head_dim 4 -num_heads_q 7 -num_heads_kv 2",
            "num_heads",
        )

    def test_odd_and_large_heads(self):
        sizes = (1, 1), (40, 40), (72, 72), (257, 257), (512, 512), (535, 290)
        for (qk, v), chip in zip(sizes, CHIPS * 2, strict=True):
            self.verify(
                f"-operation attention -t bf16 -seq_len_q 17 -seq_len_k 35 -head_dim_qk {qk} "
                f"-head_dim_v {v} -attn-scale {qk**-0.5}",
                chip,
            )

    def test_empty_splits(self):
        flags = (
            "-t f16 -seq_len_q 1 -seq_len_k 256 -head_dim 1 -current_seq_len 3 -return_lse "
            "-split_kv 4"
        )
        lse, out = self.attention(flags, [0], None, np.arange(256), [3], outputs=2)
        assert_array_equal(out, [1.5, 0, 0, 0])
        assert_allclose(lse, [np.log(4), -np.inf, -np.inf, -np.inf], atol=1e-3)
        self.verify(f"-operation attention {flags} -epilogue to:f32")
        self.assert_refused(f"-operation attention {flags} -epilogue relu", "(?i)split")

    def test_clamped_index_is_not_taken_for_a_plain_one(self):
        out = self.run_file("clamped_cache_index.mlir", [[0], None, np.arange(16), [12]])
        assert_array_equal(out, 3.5)

    def test_causal_mask_skips_its_hidden_tiles(self):
        def count_mfmas(mask):
            module = self.generate(f"-operation attention -t f16 -seq_len 4096 -head_dim 32 {mask}")
            return self.tools.run(module, {}, [], ["--device=sim"]).report["instructions"]["mfma"]

        self.assertLessEqual(count_mfmas("-causal"), 0.55 * count_mfmas(""))


class Fusion(Case):
    def test_input_op_that_does_not_keep_zero(self):
        sizes = "-t f16 -m 1 -n 1 -k 3"
        flags = f"{sizes} -prologue-a add:4 -prologue-b add:4"
        assert_array_equal(self.gemm(flags, full(3, 0), full(3, 0)), 48)
        assert_array_equal(self.gemm(f"{sizes} -prologue-a recip", full(3, 2), full(3, 1)), 1.5)

    def test_epilogue_under_split_k(self):
        flags = f"-t f32 -m 1 -n 1 -k 128 -perf_config {ONE_TILE.format(split=2)} -epilogue"
        assert_array_equal(self.gemm(f"{flags} bias", full(128, 1), full(128, 1), [1]), 129)
        for step in "relu", "min:6", "square", "to:i8":
            self.assert_refused(f"-operation gemm {flags} {step}", "(?i)split")
        halves = np.repeat([1, -1], 64)
        assert_array_equal(
            self.gemm("-t f32 -m 1 -n 1 -k 128 -epilogue relu", halves, full(128, 1)), 0
        )

    def test_split_k_is_prefilled_on_every_launch(self):
        flags = f"-operation gemm -t f32 -m 16 -n 16 -k 256 -perf_config {ONE_TILE.format(split=4)}"
        module, out = self.generate(flags), full(256, np.nan)
        for _ in range(2):
            inputs = {0: full(4096, 1), 1: full(4096, 1), 2: out}
            out = self.tools.run(module, inputs, [2], ["--device=sim"]).outputs[0]
            assert_array_equal(out, 256)

    def test_fused_maximum_starts_from_minus_infinity(self):
        flags = "-t f32 -m 5 -n 70 -k 2 -atomic_fmax_f32 on -reduce max:2"
        assert_array_equal(self.gemm(flags, full(10, -1), full(140, 3)), -6)

    def test_packed_f16_atomics_stay_inside(self):
        # The simulator reports any byte that is touched past the ninth element.
        flags = "-operation gemm -t f16 -m 3 -n 3 -k 64 -store-method atomic_add"
        inputs = {0: full(192, 1), 1: full(192, 1), 2: full(9, 1)}
        for chip in CHIPS:
            run = self.tools.run(self.generate(flags, chip), inputs, [2], ["--device=sim"])
            assert_array_equal(run.outputs[0], 65)

    def test_tuning_key_holds_what_decides_legality(self):
        def key(flags):
            return self.generate(f"{flags} --emit-tuning-key")

        gemm = "-operation gemm -t f16 -m 2 -n 1280 -k 1280"
        self.assertNotEqual(key(gemm), key(f"{gemm} -epilogue relu"))
        window = "-operation attention -t f16 -seq_len 64 -head_dim 8 -current_seq_len 9"
        self.assertNotEqual(*(key(f"{window} -sliding_window_size {size}") for size in (4, 8)))

    def test_quantization_widens_and_saturates(self):
        product, quantized = self.run_file(
            "quantization.mlir", [[-128], [127], [1, -200 / 255, -300 / 255]], outputs=2
        )
        assert_allclose(product.ravel(), [-255, 200, 300], rtol=1e-6)
        assert_array_equal(quantized.ravel(), [0, 200, 255])


class Addressing(Case):
    """Offsets past 2 and 4 GiB are in test/Driver/Unit, which can leave memory untouched."""

    def test_tails_shorter_than_a_dword(self):
        for chip in CHIPS:
            for kind in "i8", "f16":
                flags = f"-t {kind} -m 3 -n 3 -k 3"
                assert_array_equal(self.gemm(flags, full(9, 1), full(9, 1), chip=chip), 3)

    def test_broadcast_under_merged_batches(self):
        out = self.run_file("broadcast_batch.mlir", [np.repeat([1, 2], 6), full(36, 1)])
        assert_array_equal(out.ravel(), np.repeat([3, 6], 12))

    def test_gaps_in_a_strided_result_are_left_alone(self):
        size = 3 * 288 + 5 * 24
        module = (INPUTS / "strided_result.mlir").read_text()
        inputs = {0: full(40, 1), 1: full(192, 1), 2: full(size, 7)}
        flags = ["--device=sim", f"--arch={self.chip}", "--verify"]
        out = self.tools.run(module, inputs, [2], flags).outputs[0]
        assert_array_equal(out, np.where(np.arange(size) % 288 < 120, 2, 7))

    def test_each_tile_is_written_once(self):
        # An atomic store shows a tile that is written twice as well as one that is missed.
        for tiles, chiplets in (13, 8), (13, 4), (7, 8), (1, 8):
            module = self.generate(
                f"-operation gemm -t f32 -m {32 * tiles} -n 32 -k 1 -num_cu 80 -store-method "
                f"atomic_add -num_chiplets {chiplets} -perf_config {ONE_TILE.format(split=1)}",
                "gfx942",
            )
            inputs = {0: full(32 * tiles, 1), 1: full(32, 1), 2: full(1024 * tiles, 0)}
            assert_array_equal(self.tools.run(module, inputs, [2], ["--device=sim"]).outputs[0], 1)


class Synchronization(Case):
    """The simulator fails a run in which any order of the waves would change the result."""

    def test_back_edge_with_any_trip_count(self):
        config = "-perf_config attn:v3:32,32,128,4,32,32,32,8,1,1,2,0,1"
        flags = f"-operation attention -t f16 -seq_len_q 128 -head_dim 32 {config}"
        for keys in 32, 64, 96:
            self.verify(f"{flags} -seq_len_k {keys}")
        self.verify(f"{flags} -seq_len_k 256 -g 4 -current_seq_len 0,40,70,255")

    def test_loads_finish_before_the_barrier(self):
        for chip, schedule in ("gfx90a", 1), ("gfx942", 3), ("gfx950", 3), ("gfx950", 4):
            config = f"v4:128,128,16,64,32,32,4,1,{schedule},2,0,0,1,1"
            self.verify(f"-operation gemm -t f32 -m 256 -n 256 -k 256 -perf_config {config}", chip)

    def test_padding_does_not_show_stale_lds(self):
        # The simulator reports the use of LDS that was never written.
        flags = "-t f16 -seq_len_q 12 -seq_len_k 52 -head_dim 32 -schedule_version 3"
        out = self.attention(flags, None, None, full(52 * 32, 1), chip="gfx950")
        assert_allclose(out, 1, atol=1e-3)
        flags = "-t f16 -m 16 -n 16 -k 33 -schedule_version 3"
        assert_array_equal(self.gemm(flags, full(528, 1), full(528, 1), chip="gfx950"), 33)

    def test_configurations_that_do_not_fit(self):
        flags = "-operation gemm -t f32 -m 256 -n 256 -k 64 -perf_config"
        big = f"{flags} v4:256,256,16,128,64,32,4,1,1,2,0,0,1,1"
        for chip in "gfx90a", "gfx942":
            self.assert_refused(big, "LDS", chip)
        self.verify(big, "gfx950")
        self.assert_refused(f"{flags} v4:256,128,4,32,32,32,1,1,1,2,0,0,1,1", "1024")


class Numbers(Case):
    def test_fp8_families(self):
        def product(kind, chip, a, b):
            flags = f"-t {kind} -m 1 -n 1 -k 32"
            return self.gemm(flags, np.uint8(a), np.full(32, b, np.uint8), chip=chip)

        for kind, value in ("f8E4M3FNUZ", 32), ("f8E4M3FN", 128):
            for chip in "gfx942", "gfx950":
                assert_array_equal(product(kind, chip, [0x40] * 32, 0x40), value)
        for byte, in_fnuz, in_ocp in (0x80, np.nan, 0), (0x7F, 240, np.nan):
            assert_array_equal(product("fp8", "gfx942", [byte] + [0] * 31, 0x40), in_fnuz)
            assert_array_equal(product("fp8", "gfx950", [byte] + [0] * 31, 0x38), in_ocp)

    def test_the_last_e8m0_is_nan_and_not_infinity(self):
        scales = np.repeat(np.uint8([255, 128]), 4)
        for chip in CHIPS:
            for kind in "f16", "bf16":
                flags = f"-t {kind} -mxfp4 -transB -m 1 -n 2 -k 128"
                out = self.gemm(flags, full(128, 1), full(256, 1), scales, chip=chip)
                assert_array_equal(out, [np.nan, 256])
        assert_array_equal(self.run_file("constant_nan_scale.mlir", [full(8, 1)]), full(8, np.nan))

    def test_f16_subnormals_and_full_precision(self):
        flags = "-t f16 -tc f32 -m 2 -n 1 -k 16"
        a = np.repeat([2.0**-20, 1 + 2.0**-10], 16)
        for chip in CHIPS:
            out = self.gemm(flags, a, full(16, 1024), chip=chip)
            assert_array_equal(out, [0 if chip == "gfx90a" else 2.0**-6, 16.015625 * 1024])

    def test_bf16_rounds_to_nearest_even_and_keeps_nan(self):
        a = [1, 3 / 512, 1, 1 / 256, 1, 3 / 256, 1, np.nan]
        for chip in CHIPS:
            out = self.gemm("-t bf16 -m 4 -n 1 -k 2", a, [1, 1], chip=chip)
            assert_array_equal(out, [1.0078125, 1, 1.015625, np.nan])


class Backend(Case):
    """The simulator fails a run that lacks a wait state."""

    def test_wide_stores_at_large_offsets(self):
        for chip in "gfx942", "gfx950":
            config = "v4:128,128,4,64,64,32,2,1,1,0,0,0,1,1"
            self.verify(f"-operation gemm -t f32 -m 128 -n 2048 -k 8 -perf_config {config}", chip)

    def test_k_that_two_instructions_would_cover(self):
        flags = "-t f16 -m 16 -n 16 -k 48 -perf_config v4:16,16,6,16,16,16,8,1,1,2,0,0,1,1"
        assert_array_equal(self.gemm(flags, full(768, 1), full(768, 1), chip="gfx950"), 48)

    def test_longest_matrix_instruction(self):
        flags = "-t fp8 -m 32 -n 32 -k 64 -perf_config v4:32,32,2,32,32,32,32,1,1,2,0,0,1,1"
        assert_array_equal(self.gemm(flags, full(2048, 1), full(2048, 1), chip="gfx950"), 64)

    def test_too_many_registers_are_refused(self):
        self.assert_refused(
            "-operation attention -t bf16 -seq_len 512 -head_dim 512 "
            "-perf_config attn:v3:256,512,256,4,256,256,32,8,1,1,2,0,1",
            "registers",
            "gfx950",
        )
        self.assert_refused(
            "-operation gemm -t f16 -m 4096 -n 320 -k 320 "
            "-perf_config v4:256,256,4,256,256,32,8,1,1,2,0,0,1,1",
            "registers",
        )


class Tuning(Case):
    def test_tiny_problems_have_a_configuration(self):
        for flags in (
            "-operation gemm -t f16 -g 12 -m 1 -n 1 -k 64",
            "-operation attention -t f16 -seq_len 1 -head_dim 64",
        ):
            self.verify(flags)
            quick, wider = (
                set(self.generate(f"{flags} --emit-tuning-space={space}").split())
                for space in ("quick", "full")
            )
            self.assertTrue(quick)
            self.assertLessEqual(quick, wider)

    def test_bad_perf_config(self):
        for config in "v4:0,32,4,32,32,16,4,1,1,2,0,0,1,1", "v4:32,32,4", "v9:32,32,4":
            flags = f"-operation gemm -t f16 -m 8 -n 8 -k 8 -perf_config {config}"
            self.assert_refused(flags, "perf_config")

    def test_code_size_does_not_grow_with_the_loop(self):
        for flags in (
            f"-operation gemm -t f16 -m 64 -n 64 -perf_config {ONE_TILE.format(split=1)} -k",
            "-operation attention -t f16 -seq_len_q 64 -head_dim 64 "
            "-perf_config attn:v3:32,64,64,8,32,32,32,8,1,1,2,0,1 -seq_len_k",
        ):
            short, long = (
                self.tools.call("rocmlir-driver", ["--emit=asm"], self.generate(f"{flags} {n}"))
                for n in (1024, 65536)
            )
            self.assertLess(long.count("\n"), 1.1 * short.count("\n"))


if __name__ == "__main__":
    Case.tools = Tools(Path(sys.argv.pop(1)))
    unittest.main()
