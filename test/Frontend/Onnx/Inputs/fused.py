"""The operators of new opsets and of ONNX Runtime's optimiser, judged by ONNX Runtime.

Each case runs with fixed sizes, and with its batch and tokens open.
"""

import unittest
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from encoder import Builder, Config, make_encoder
from model_accuracy import make_inputs, measure_error, save_inputs
from onnx import helper
from onnx.reference import ReferenceEvaluator
from small_models import ModelTest, save_model

BATCH, TOKENS, KEYS, PAST = 3, 7, 11, 5
NAMES = {BATCH: "batch", TOKENS: "tokens", KEYS: "keys", PAST: "past"}
RANDOM = np.random.default_rng(0)
OURS = {"domain": "com.microsoft"}
LENGTHS = np.int32([TOKENS, 2, 4])
PADDING = (np.arange(TOKENS) < LENGTHS[:, None]).astype(np.int32)


def normal(*shape, dtype="f4"):
    return RANDOM.standard_normal(shape).astype(dtype)


def write(op, operands, results, is_open, opset, attributes):
    """An operand with a length of NAMES is an input. A result is wanted if it is true."""
    b, inputs, names = Builder(opset), {}, []
    for array in operands:
        if array is not None and NAMES.keys() & set(array.shape):
            shape = [NAMES.get(length, length) if is_open else length for length in array.shape]
            names.append(
                b.input(f"x{len(names)}", helper.np_dtype_to_tensor_dtype(array.dtype), shape)
            )
            inputs[names[-1]] = array
        else:
            names.append("" if array is None else b.constant(array))
    outputs = [f"y{index}" * wanted for index, wanted in enumerate(results)]
    b.nodes.append(helper.make_node(op, names, outputs, **attributes))
    b.outputs += [helper.make_empty_tensor_value_info(name) for name in outputs if name]
    model = b.finish()
    model.opset_import.append(helper.make_opsetid(OURS["domain"], 1))
    onnx.save(model, "m.onnx")
    return inputs


class Fused(ModelTest):
    def agree(self, judge, inputs, limit):
        names = [port.name for port in onnx.load("m.onnx").graph.output]
        self.succeed("rocmlir-model", "compile", "m.onnx", "--arch=gfx942", "-o", "m.rpk")
        given = save_inputs(Path(), inputs)
        self.succeed("rocmlir-model", "run", "m.rpk", *given, "--device=sim", "--output-dir=out")
        for name, wanted in zip(names, judge.run(None, inputs), strict=True):
            got = np.load(f"out/{name}.npy")
            self.assertEqual((got.shape, got.dtype), (wanted.shape, wanted.dtype), name)
            self.assertLessEqual(measure_error(got, wanted), limit, name)

    def check(self, op, *operands, results=(1,), opset=23, fixed=False, judge=None, **attributes):
        for is_open in [False] if fixed else [False, True]:
            with self.subTest(op=op, is_open=is_open, **attributes):
                inputs = write(op, operands, results, is_open, opset, attributes)
                limit = 4e-3 if operands[0].dtype == "f2" else 2e-5
                self.agree((judge or onnxruntime.InferenceSession)("m.onnx"), inputs, limit)

    def test_attention(self):
        q = normal(BATCH, 4, TOKENS, 8)
        k, v = normal(BATCH, 2, KEYS, 8), normal(BATCH, 2, KEYS, 16)
        visible = normal(BATCH, 1, TOKENS, KEYS) > -0.5
        visible[..., 0] = True
        self.check("Attention", q, k, v, visible, is_causal=1)
        self.check("Attention", q, k, v, normal(TOKENS, KEYS), scale=0.7, softcap=1.5)
        flat = [normal(BATCH, TOKENS, width, dtype="f2") for width in (32, 16, 16)]
        self.check("Attention", *flat, q_num_heads=4, kv_num_heads=2)
        past = normal(BATCH, 2, PAST, 8), normal(BATCH, 2, PAST, 16)
        new = k[:, :, :TOKENS], v[:, :, :TOKENS]
        self.check("Attention", q, *new, None, *past, results=(1, 1, 1), is_causal=1)

    def test_attention_by_its_definition(self):
        q, k, v = (normal(BATCH, 2, tokens, 8) for tokens in (TOKENS, KEYS, KEYS))
        options = {"opset": 25, "judge": ReferenceEvaluator}
        self.check("Attention", q, k, v, left_window_size=2, right_window_size=1, **options)
        lengths = np.int64([KEYS, 8, 4])
        self.check("Attention", q, k, v, None, None, None, lengths, is_causal=1, **options)
        self.check("Attention", q, k, v, normal(TOKENS, 9), fixed=True, **options)
        options |= {"results": (1, 0, 0, 1), "fixed": True}
        for mode in range(4):
            # The evaluator caps the raw scores of mode 0 too, against the operator's text.
            mask, options["softcap"] = normal(TOKENS, KEYS), 2.0 * (mode > 0)
            self.check("Attention", q, k, v, mask, qk_matmul_output_mode=mode, **options)

    def test_attention_with_weights(self):
        x, weights, bias = normal(BATCH, TOKENS, 16), normal(16, 48) / 4, normal(48)
        options = {"num_heads": 2, **OURS}
        self.check("Attention", x, weights, bias, PADDING, mask_filter_value=-3e38, **options)
        self.check("Attention", x, weights, bias, LENGTHS, qkv_hidden_sizes=[8, 8, 32], **options)
        extra = normal(1, 2, TOKENS, TOKENS)
        square = (normal(BATCH, TOKENS, TOKENS) > -1).astype(np.int32)
        self.check("Attention", x, weights, bias, square, None, extra, scale=0.2, **options)
        ends_and_starts = np.int32([*LENGTHS, 1, 0, 2])
        self.check("Attention", x, weights, bias, ends_and_starts, fixed=True, **options)
        past = normal(2, BATCH, 2, PAST, 8)
        options |= {"unidirectional": 1, "results": (1, 1)}
        self.check("Attention", x, weights, bias, None, past, **options)

    def test_multi_head_attention(self):
        q, k, v = (normal(BATCH, tokens, 16) for tokens in (TOKENS, KEYS, KEYS))
        options = {"num_heads": 2, **OURS}
        padding = (np.arange(KEYS) < LENGTHS[:, None]).astype(np.int32)
        extra = normal(BATCH, 1, TOKENS, KEYS)
        self.check("MultiHeadAttention", q, k, v, normal(48), padding, extra, **options)
        by_heads = [normal(BATCH, 2, KEYS, 8) for _ in "kv"]
        self.check("MultiHeadAttention", q, *by_heads, normal(48), **options)
        past = [normal(BATCH, 2, PAST, 8) for _ in "kv"]
        options |= {"unidirectional": 1, "results": (1, 1, 1)}
        self.check("MultiHeadAttention", q, q / 2, -q, None, None, None, *past, **options)

    def test_packed_operands(self):
        """On the CPU, ONNX Runtime takes only the separate ones."""
        packed = normal(BATCH, TOKENS, 2, 3, 8)
        parts = [packed[:, :, :, i].reshape(BATCH, TOKENS, 16) for i in range(3)]
        options = {"num_heads": 2, **OURS}
        inputs = write("MultiHeadAttention", parts, [1], False, 23, options)
        (wanted,) = onnxruntime.InferenceSession("m.onnx").run(None, inputs)
        for operands in [packed], [parts[0], packed[:, :, :, 1:]]:
            given = save_inputs(
                Path(), write("MultiHeadAttention", operands, [1], True, 23, options)
            )
            self.succeed("rocmlir-model", "run", "m.onnx", *given, "--output-dir=out")
            self.assertLess(measure_error(np.load("out/y0.npy"), wanted), 2e-5)

    def test_rotary(self):
        x, flat = normal(BATCH, 2, TOKENS, 16), normal(BATCH, TOKENS, 32)
        places = RANDOM.integers(0, 20, (BATCH, TOKENS))
        tables, narrow = [normal(20, 8) for _ in "cs"], [normal(20, 4) for _ in "cs"]
        self.check("RotaryEmbedding", x, *(table[places] for table in tables))
        partly = {"interleaved": 1, "rotary_embedding_dim": 8, "num_heads": 2}
        self.check("RotaryEmbedding", flat, *narrow, places, **partly)
        self.check("RotaryEmbedding", flat, places, *tables, **OURS)
        self.check("RotaryEmbedding", x, np.int64([4]), *narrow, **partly, **OURS)

    def test_norms(self):
        x, skip, scale, bias = normal(BATCH, TOKENS, 16), normal(1, TOKENS, 16), *normal(2, 16)
        self.check("RMSNormalization", x.astype("f2"), scale.astype("f2"), epsilon=0.1)
        self.check("RMSNormalization", normal(BATCH, 2, 8), normal(2, 8), axis=1)
        self.check("SimplifiedLayerNormalization", x, scale, results=(1, 1), axis=-1, epsilon=0.1)
        options = {"results": (1, 0, 0, 1), **OURS}
        self.check("SkipLayerNormalization", x, skip, scale, None, bias, epsilon=0.1, **options)
        self.check("SkipSimplifiedLayerNormalization", x, -x / 2, scale, bias, **options)
        halves = [each.astype("f2") for each in (x, x[::-1], scale, bias)]
        self.check("SkipLayerNormalization", *halves, **options)

    def test_embeddings(self):
        words, segments, places = RANDOM.integers(0, 2, (3, BATCH, TOKENS), np.int32)
        tables, norm = [normal(rows, 16) for rows in (20, 12, 2)], normal(2, 16)
        options = {"results": (1, 1, 1), **OURS}
        self.check(
            "EmbedLayerNormalization", words * 9, segments, *tables, *norm, PADDING, **options
        )
        operands = words, None, *tables[:2], None, *norm, None, places * 9
        self.check("EmbedLayerNormalization", *operands, **options)

    def test_activations(self):
        x, bias = normal(BATCH, TOKENS, 16) * 3, normal(16)
        self.check("Swish", x, alpha=0.6, opset=24, judge=ReferenceEvaluator)
        for op, *operands in ["Gelu"], ["BiasGelu", bias], ["FastGelu", bias], ["QuickGelu"]:
            self.check(op, x, *operands, fixed=True, **OURS)

    def test_products(self):
        a, b = normal(16, BATCH, 2, TOKENS), normal(KEYS, BATCH, 2, 16)
        options = {"transA": 1, "transB": 1, "transBatchA": 1, "transBatchB": 1, "alpha": 0.3}
        self.check("FusedMatMul", a, b, **options, **OURS)
        operands = normal(TOKENS, 16), normal(8, 16), normal(8)
        options = {"activation": "LeakyRelu", "activation_alpha": 0.2, "alpha": 0.5, "transB": 1}
        self.check("FusedGemm", *operands, **options, **OURS)

    def test_gemm_fast_gelu(self):
        """ONNX Runtime has it only for a GPU."""
        x, weights, bias = normal(TOKENS, 16), normal(16, 8), normal(8)
        given = save_inputs(Path(), write("GemmFastGelu", [x, weights, bias], [1], True, 23, OURS))
        self.succeed("rocmlir-model", "run", "m.onnx", *given, "--output-dir=out")
        y = x @ weights + bias
        wanted = y / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (y + 0.044715 * y**3)))
        self.assertLess(measure_error(np.load("out/y0.npy"), wanted), 2e-5)

    def test_remainder_of_floats(self):
        x = np.float32([5.5, -5.5, 5.5, -5.5, 1e-9, 4, -3])
        y = np.float32([2, 2, -2, -2, 1e3, -2, np.inf])
        given = save_inputs(Path(), write("Mod", [x, y], [1], False, 28, {}))
        self.succeed("rocmlir-model", "run", "m.onnx", *given, "--output-dir=out")
        self.assertEqual(np.load("out/y0.npy").tobytes(), np.mod(x, y).tobytes())

    def test_long_running_sums(self):
        integers = RANDOM.integers(-(2**40), 2**40, (BATCH, 700))
        self.check("CumSum", integers, np.array(1))
        self.check(
            "CumSum", normal(BATCH, 640, 2), np.array(-2), reverse=1, exclusive=1, fixed=True
        )

    def test_keys_or_values_that_the_batch_shares_keep_attention_whole(self):
        for k, v in [((BATCH, 16, KEYS), (KEYS, 8)), ((16, KEYS), (BATCH, KEYS, 8))]:
            inputs = {"q": normal(BATCH, TOKENS, 16), "k": normal(*k), "v": normal(*v)}
            save_model(lambda b, q, k, v: b("MatMul", b("Softmax", b("MatMul", q, k)), v), inputs)
            self.agree(onnxruntime.InferenceSession("m.onnx"), inputs, 2e-5)
            self.assertIn('"attn:', self.succeed("rocmlir-model", "bench", "m.rpk", "--json"))

    def test_refusals(self):
        x, weights = normal(BATCH, TOKENS, 16), normal(16, 48)
        for message, operands, attributes in [
            ("its attribute 'do_rotary' is not supported", [], {"do_rotary": 1}),
            ("its input number 6 is not supported", [None] * 4 + [np.int32([1])], {}),
            ("3 heads do not divide its 16 columns", [], {"num_heads": 3}),
            ("a mask of 11 is not supported", [None, np.ones(KEYS, np.int32)], {}),
        ]:
            attributes = {"num_heads": 2, **OURS, **attributes}
            write("Attention", [x, weights, *operands], [1], False, 23, attributes)
            self.refuse(message, "rocmlir-model", "plan", "m.onnx")
        past, table = normal(BATCH, 2, PAST, 8), normal(20, 4)
        words, norm = np.zeros((BATCH, TOKENS), np.int32), normal(2, 4)
        heads = {"num_heads": 2}
        for message, op, operands, attributes in [
            ("needs 4 axes", "MultiHeadAttention", [x, x, x, *[None] * 3, past, normal()], heads),
            ("its bias has 49 elements", "MultiHeadAttention", [x, x, x, normal(49)], heads),
            ("for 1 of 7 tokens", "RotaryEmbedding", [x, words[:, :1], table, table], heads),
            (
                "lacks input number 1",
                "EmbedLayerNormalization",
                [words, None, *[table] * 3, *norm],
                {},
            ),
        ]:
            write(op, operands, [1], False, 23, attributes | OURS)
            self.refuse(message, "rocmlir-model", "plan", "m.onnx")

    def test_an_optimised_encoder_has_no_more_launches(self):
        onnx.save(make_encoder(Config(2, 32, 2, 64, 100, 32), opset=17), "plain.onnx")
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
        options.optimized_model_filepath = "m.onnx"
        onnxruntime.InferenceSession("plain.onnx", options)
        self.assertIn(OURS["domain"], {node.domain for node in onnx.load("m.onnx").graph.node})
        self.agree(
            onnxruntime.InferenceSession("plain.onnx"), make_inputs(BATCH, TOKENS, 100), 2e-5
        )
        plain, optimised = (
            self.succeed("rocmlir-model", "plan", path).count("\n")
            for path in ("plain.onnx", "m.onnx")
        )
        self.assertLessEqual(optimised, plain)


unittest.main()
