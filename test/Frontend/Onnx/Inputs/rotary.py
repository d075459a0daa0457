"""Rotary embeddings and gated blocks pair up columns, which a GEMM's epilogue can do."""

import unittest

import numpy as np
from onnx import TensorProto
from small_models import ModelTest

RANDOM = np.random.default_rng(0)
BATCH, TOKENS, WIDTH, HEAD = 5, 21, 48, 16
OPEN = {BATCH: "batch", TOKENS: "tokens"}
FREQUENCIES = np.float32(100 ** -np.linspace(0, 1, HEAD // 2))


def normal(*shape):
    return (RANDOM.standard_normal(shape) / np.sqrt(shape[0])).astype("f4")


def tokens():
    return {"x": RANDOM.standard_normal((BATCH, TOKENS, WIDTH)).astype("f4")}


def find_angles(b, x, first=0):
    """As transformers does, by a product of a column and a row."""
    length = b("Add", b("Gather", b("Shape", x), 1), first)
    places = b("Cast", b("Range", first, length, 1), to=TensorProto.FLOAT)
    return b("MatMul", b("Reshape", places, [-1, 1]), FREQUENCIES[None])


def split_heads(b, x):
    return b("Transpose", b("Reshape", x, [0, 0, -1, HEAD]), perm=[0, 2, 1, 3])


def by_halves(b, x, angles):
    angles = b("Concat", angles, angles, axis=1)
    low, high = b.many(2, "Split", x, axis=3, num_outputs=2)
    turned = b("Concat", b("Neg", high), low, axis=3)
    return b("Add", b("Mul", x, b("Cos", angles)), b("Mul", turned, b("Sin", angles)))


def turn(b, low, high, angles):
    cosines, sines = b("Cos", angles), b("Sin", angles)
    return (
        b("Sub", b("Mul", low, cosines), b("Mul", high, sines)),
        b("Add", b("Mul", sines, low), b("Mul", high, cosines)),
    )


def half_by_half(b, x, angles):
    return b("Concat", *turn(b, *b.many(2, "Split", x, axis=3, num_outputs=2), angles), axis=3)


def interleaved(b, x, angles):
    halves = turn(b, *(b("Slice", x, [first], [HEAD], [3], [2]) for first in (0, 1)), angles)
    pairs = b("Concat", *(b("Unsqueeze", half, [4]) for half in halves), axis=4)
    return b("Reshape", pairs, [0, 0, 0, HEAD])


def by_operator(b, x, angles):
    shape = b("Concat", b("Shape", x, end=1), [1, 1], axis=0)
    return b("RotaryEmbedding", x, *(b("Expand", b(op, angles), shape) for op in ("Cos", "Sin")))


def attend(b, q, k, v):
    scores = b("Mul", b("MatMul", q, b("Transpose", k, perm=[0, 1, 3, 2])), 0.25)
    return b("MatMul", b("Softmax", scores), v)


class Rotary(ModelTest):
    def test_every_spelling_joins_the_projection(self):
        weights = [(normal(WIDTH, 32), normal(32)) for _ in range(3)]
        for rotate in (by_halves, half_by_half, interleaved, by_operator):

            def build(b, x, rotate=rotate):
                q, k, v = (split_heads(b, b("Add", b("MatMul", x, w), c)) for w, c in weights)
                return attend(b, *(rotate(b, each, find_angles(b, x)) for each in (q, k)), v)

            with self.subTest(rotate.__name__):
                projection, _ = self.check_model(build, tokens(), opset=23)
                # The weights are in such an order that partners are neighbours.
                self.assertRegex(projection, r"reverse .*x2x1xf32")

    def test_one_matrix_with_open_axes(self):
        weights = normal(WIDTH, 96)

        def build(b, x):
            all_three = b("Reshape", b("MatMul", x, weights), [0, 0, 3, -1, HEAD])
            all_three = b("Transpose", all_three, perm=[0, 3, 2, 1, 4])
            q, k, v = (b("Gather", all_three, index, axis=2) for index in range(3))
            # f16 holds neither these positions nor their angles.
            q, k = (by_halves(b, each, find_angles(b, x, 3000)) for each in (q, k))
            return [attend(b, q, k, v), k]

        for arch in ("gfx90a", "gfx950"):
            launches = self.check_model(build, tokens(), "--fp16", limit=4e-3, axes=OPEN, arch=arch)
            self.assertEqual(sum("reverse" in text and "dot" in text for text in launches), 1)

    def test_grouped_heads_with_quantized_weights(self):
        codes = [RANDOM.integers(-8, 8, (WIDTH, width)).astype("i1") for width in (16, 64, 16)]
        scales = [RANDOM.uniform(0.02, 0.04, (3, each.shape[1])).astype("f4") for each in codes]

        def build(b, x):
            weights = (
                b("DequantizeLinear", *pair, axis=0, block_size=16)
                for pair in zip(codes, scales, strict=True)
            )
            k, q, v = (split_heads(b, b("MatMul", x, each)) for each in weights)
            q, k = (by_halves(b, each, find_angles(b, x)) for each in (q, k))
            return b("Attention", q, k, v, is_causal=1)

        launches = self.check_model(build, tokens(), opset=23, axes=OPEN)
        self.assertEqual(sum("reverse" in text and "unpack" in text for text in launches), 1)

    def test_other_readers_see_what_was_not_turned(self):
        weights = normal(WIDTH, 64)

        def build(b, x, same_angles):
            q, k = b.many(2, "Split", b("MatMul", x, weights), axis=2, num_outputs=2)
            turned = [
                by_halves(b, split_heads(b, each), find_angles(b, x, first))
                for each, first in [(q, 0), (k, 0 if same_angles else 4)]
            ]
            return turned + [b("Relu", q)] * same_angles

        for same_angles in (False, True):
            launches = self.check_model(lambda b, x, same=same_angles: build(b, x, same), tokens())
            self.assertFalse(any("gather" in text for text in launches))

    def test_what_only_looks_like_a_rotation(self):
        weights = normal(WIDTH, HEAD)

        def build(b, x):
            y = b("Transpose", b("MatMul", b("Slice", x, [0], [8], [1]), weights), perm=[0, 2, 1])
            low, high = b.many(2, "Split", y, axis=2, num_outputs=2)
            twice = split_heads(b, b("MatMul", x, weights))
            for first in (0, 3):
                twice = by_halves(b, twice, find_angles(b, x, first))
            return [b("Add", y, b("Concat", high, low, axis=2)), twice]

        self.check_model(build, tokens())

    def test_an_infinite_value_leaves_its_partner_alone(self):
        weights, bias = normal(WIDTH, 64), normal(64)
        bias[40] = np.inf

        def build(b, x):
            both = b("Add", b("MatMul", x, weights), bias)
            q, v = b.many(2, "Split", both, axis=2, num_outputs=2)
            return [by_halves(b, split_heads(b, q), find_angles(b, x)), v]

        self.check_model(build, tokens())


class Gates(ModelTest):
    def test_a_gated_block_is_one_launch(self):
        weights, bias = normal(WIDTH, 80), normal(80)

        def from_halves(b, x):
            both = b("Add", b("MatMul", x, weights), bias)
            gate, value = b.many(2, "Split", both, axis=2, num_outputs=2)
            return b("Mul", b("Gelu", gate), value)

        def from_two_matrices(b, x):
            value, gate = (b("MatMul", x, half) for half in np.split(weights, 2, 1))
            return b("Mul", value, b("Mul", gate, b("Sigmoid", gate)))

        for build in (from_halves, from_two_matrices):
            self.assertEqual(len(self.check_model(build, tokens())), 1)
        self.assertEqual(len(self.check_model(from_halves, tokens(), axes=OPEN)), 1)

    def test_halves_that_do_not_pair(self):
        weights = normal(WIDTH, 80)

        def build(b, x):
            gate, value = b.many(2, "Split", b("MatMul", x, weights), axis=2, num_outputs=2)
            gated = b("Mul", gate, value)
            low, high = b.many(2, "Split", b("MatMul", b("Neg", x), weights), axis=2, num_outputs=2)
            twice = b("Mul", *b.many(2, "Split", b("Sub", low, high), axis=2, num_outputs=2))
            return [gated, b("Relu", value), twice]

        self.check_model(build, tokens())


if __name__ == "__main__":
    unittest.main()
