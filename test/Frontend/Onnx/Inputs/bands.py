"""Attention under a band skips keys, and still gives every row what ONNX Runtime does."""

import unittest
from functools import partial
from pathlib import Path

import numpy as np
from onnx import TensorProto
from small_models import ModelTest, save_open

RANDOM = np.random.default_rng(0)
BATCH, TOKENS, REACH = 5, 301, 20
OPEN = {BATCH: "batch", TOKENS: "tokens"}
LOWEST = float(np.finfo("f4").min)
AHEAD = np.arange(TOKENS) - np.arange(TOKENS)[:, None]


def make_inputs():
    """Whole, short, padded on the left, with a hole wider than the band, and all padding."""
    mask = np.ones((BATCH, TOKENS), np.int64)
    mask[1, 37:] = mask[2, :150] = mask[3, 140:230] = mask[4] = 0
    return {"x": RANDOM.standard_normal((BATCH, 2, TOKENS, 16)).astype("f4") / 2, "mask": mask}


def find_places(b, x):
    keys = b("Range", 0, b("Gather", b("Shape", x), 2), 1)
    return b("Unsqueeze", keys, [1]), b("Unsqueeze", keys, [0])


def is_near(b, x):
    return b("LessOrEqual", b("Abs", b("Sub", *find_places(b, x))), REACH)


def is_real(b, mask):
    return b("Cast", b("Unsqueeze", mask, [1, 2]), to=TensorProto.BOOL)


def attend(add_masks):
    def build(b, x, mask):
        scores = b("MatMul", x, b("Transpose", x, perm=[0, 1, 3, 2]))
        return b("MatMul", b("Softmax", add_masks(b, scores, x, mask)), x)

    return build


def filled(b, scores, x, mask):
    padding = b("Where", is_real(b, mask), 0.0, LOWEST)
    return b("Add", scores, b("Where", b("Not", is_near(b, x)), LOWEST, padding))


def joined(b, scores, x, mask):
    return b("Add", b("Where", b("And", is_real(b, mask), is_near(b, x)), 0.0, LOWEST), scores)


def causal_apart(b, scores, x, mask):
    queries, keys = find_places(b, x)
    scores = b("Where", b("Greater", keys, queries), -1e30, scores)
    return b("Add", scores, b("Where", is_real(b, mask), 0.0, -2e30))


def stored(b, scores, x, mask):
    band = np.where((AHEAD >= -70) & (AHEAD <= 3), 0.5, -np.inf).astype("f4")
    return b("Add", b("Add", scores, band), np.sin(AHEAD * AHEAD.T[0]).astype("f4"))


class Bands(ModelTest):
    def lower_attention(self, launches):
        Path("attention.mlir").write_text(next(text for text in launches if "softmax" in text))
        return self.succeed("rocmlir-opt", "attention.mlir", "--migraphx-to-rock")

    def test_finite_masks(self):
        for masks, axes, arch in [
            (filled, {}, "gfx90a"),
            (filled, OPEN, "gfx942"),
            (joined, {}, "gfx950"),
            (causal_apart, OPEN, "gfx950"),
        ]:
            with self.subTest(masks.__name__, axes=axes):
                launches = self.check_model(attend(masks), make_inputs(), axes=axes, arch=arch)
                lowered = self.lower_attention(launches)
                self.assertIn("causalQueries", lowered)
                self.assertEqual(
                    f"causalWindow = {2 * REACH + 1}\n" in lowered, masks != causal_apart
                )
                self.assertNotRegex("".join(launches), rf"%arg\d+: [^,]*{TOKENS}x{TOKENS}x")

    def test_a_stored_band_beside_a_bias(self):
        lowered = self.lower_attention(self.check_model(attend(stored), make_inputs()))
        self.assertIn("causalWindow = 74\n", lowered)
        self.assertNotIn("causalQueries", lowered)

    def test_what_hides_no_key_skips_none(self):
        dented = np.where(abs(AHEAD) <= REACH, 0, -np.inf).astype("f4")
        dented[7, 290] = 3
        weak = np.where(abs(AHEAD) <= REACH, 0, -5).astype("f4")
        strided = np.where((abs(AHEAD) <= REACH) | (AHEAD % 50 == 0), 0, -np.inf).astype("f4")
        for table in (dented, weak, strided):
            build = attend(lambda b, scores, x, mask, table=table: b("Add", scores, table))
            self.assertNotIn("causal", self.lower_attention(self.check_model(build, make_inputs())))

    def test_a_product_may_be_a_mask(self):
        groups = np.float32(np.arange(TOKENS)[:, None] // 200 == [0, 1])

        def hide_own_group(b, scores, x, mask, factor):
            members = b("Mul", groups[None], b("Cast", mask, to=TensorProto.FLOAT))
            same = b(
                "MatMul", b("Mul", members, -1e9 / factor), b("Transpose", members, perm=[0, 2, 1])
            )
            scores = b("Add", scores, np.float32(-1e4 * (AHEAD > 0)))
            return b("Add", scores, b("Mul", same, factor))

        inputs = make_inputs() | {"mask": np.ones((1, 1), "i8")}
        for factor in (2.0, 1e9):
            self.check_model(attend(partial(hide_own_group, factor=factor)), inputs, limit=1e-2)

    def test_a_computed_table_is_cut_to_an_open_length(self):
        def causal(b, scores, x, mask):
            table = b("Trilu", b("Expand", 1.0, [400, 400]), upper=0)
            length = b("Shape", x, start=2, end=3)
            table = b("Slice", table, [0, 0], b("Concat", length, length, axis=0))
            return b("Where", b("Cast", table, to=TensorProto.BOOL), scores, -1e9)

        self.check_model(attend(causal), make_inputs(), axes=OPEN)

    def test_a_large_table_of_powers_is_exact(self):
        def build(b, x):
            places = np.arange(TOKENS)
            return b("Add", x, b("Pow", b("Abs", b("Sub", places[:, None], places)), 1.5))

        self.check_model(build, {"x": np.int64([1])}, limit=0)

    def test_keys_that_a_batch_shares(self):
        def build(b, x, keys):
            return b("MatMul", b("Softmax", b("MatMul", x, b("Transpose", keys))), keys)

        x = make_inputs()["x"][:3, 0, :7]
        self.check_model(build, {"x": x, "keys": x[0]}, axes={7: "tokens"})

    def test_long_inputs_need_no_square(self):
        """Their scores have over 2^31 elements, and a mask of bytes would have 1 GiB."""
        save_open(attend(filled), make_inputs(), OPEN, 21)
        command = "rocmlir-model", "plan", "m.onnx", "--dim=batch=3", "--dim=tokens=32768"
        self.assertRegex(
            self.succeed(*command), r"\D\d{1,6} bytes of constants, \d{1,7} bytes of scratch"
        )

    def test_stored_scores_keep_their_limit(self):
        def build(b, x, mask):
            return b("MatMul", x, b("Transpose", x, perm=[0, 1, 3, 2]))

        save_open(build, make_inputs(), OPEN, 21)
        self.refuse(
            r"has to be stored, and its shape 3x2x32768x32768 has 2\^31 elements or more",
            *("rocmlir-model", "plan", "m.onnx", "--dim=batch=3", "--dim=tokens=32768"),
        )


if __name__ == "__main__":
    unittest.main()
