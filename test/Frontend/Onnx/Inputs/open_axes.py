"""open_axes.py FOLDER GROUP: each model compiles once, and matches ONNX Runtime at many sizes."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
from encoder import Builder, Config, EncoderBuilder
from onnx import TensorProto

folder = Path(sys.argv[1])
folder.mkdir(parents=True, exist_ok=True)
random = np.random.default_rng(17)
FLOAT, INT, BOOL = TensorProto.FLOAT, TensorProto.INT64, TensorProto.BOOL
SMALL = Config(layers=2, hidden=48, heads=2, ffn=72, vocabulary=101, positions=90)
LAST = 2**63 - 1


def rand(*shape):
    return random.standard_normal(shape).astype("f4")


def tool(*words):
    command = ["rocmlir-model", *map(str, words), "--quiet"]
    return subprocess.run(command, capture_output=True, text=True)


class Compiled:
    def __init__(self, builder, *flags, arch="gfx942"):
        self.model, self.package = folder / "model.onnx", folder / "model.rpk"
        self.model.write_bytes(builder.finish().SerializeToString())
        done = tool("compile", self.model, f"--arch={arch}", "-o", self.package, *flags)
        assert done.returncode == 0, done.stderr
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4
        self.session = onnxruntime.InferenceSession(self.model, options)
        self.is_packed = "offsets of the sequences" in tool("plan", self.model, *flags).stdout

    def start(self, inputs):
        for name, array in inputs.items():
            np.save(folder / f"{name}.npy", array)
        flags = (f"--input={name}={folder}/{name}.npy" for name in inputs)
        return tool("run", self.package, "--device=sim", f"--output-dir={folder}/out", *flags)

    def check(self, inputs, tolerance=2e-5, change=lambda expected: expected):
        done = self.start(inputs)
        assert done.returncode == 0, done.stderr
        results = {}
        outputs = self.session.get_outputs()
        for output, expected in zip(outputs, self.session.run(None, inputs), strict=True):
            got = results[output.name] = np.load(folder / "out" / f"{output.name}.npy")
            assert got.shape == expected.shape, (output.name, got.shape, expected.shape)
            limit = tolerance * np.nanmax(np.abs(expected), initial=1)
            np.testing.assert_allclose(got, change(expected), 0, limit, err_msg=output.name)
        return results

    def refuses(self, inputs, *words):
        done = self.start(inputs)
        assert done.returncode == 1 and all(word in done.stderr for word in words), done.stderr


def tokens(mask):
    mask = np.array(mask, "i8")
    return {
        "input_ids": random.integers(0, SMALL.vocabulary, mask.shape),
        "attention_mask": mask,
        "token_type_ids": random.integers(0, 2, mask.shape),
    }


def padded(*lengths):
    return tokens(np.arange(max(lengths)) < np.array(lengths)[:, None])


# Padding on the left, holes, a sequence that is all padding, and a column that is.
ODD_MASKS = [[0, 0, 1, 1, 1, 0], [1, 0, 1, 0, 0, 0], [0, 0, 0, 0, 0, 0], [1, 0, 0, 0, 0, 0]]


def encoder(head, attention="eager", opset=17):
    builder = EncoderBuilder(SMALL, opset, attention)
    builder.output("y", head(builder, builder.encode()))
    return builder


def check_tokens():
    for arch, attention in ("gfx90a", "eager"), ("gfx950", "sdpa"):
        model = Compiled(encoder(lambda b, x: x, attention), "--fp16", arch=arch)
        assert not model.is_packed
        for inputs in padded(1), padded(19, 3, 7), padded(90), tokens(ODD_MASKS):
            model.check(inputs, 5e-3)
    model.refuses(padded(91), "sequence_length is 91 in 'input_ids'", "at most 90")
    model.refuses(padded(5) | {"token_type_ids": np.zeros((1, 4), "i8")}, "'token_type_ids' is 1x4")
    model.refuses(padded(5) | {"input_ids": np.full((1, 5), 101)}, "'input_ids'", "101")

    model = Compiled(encoder(lambda b, x: x), "--skip-padding")
    assert model.is_packed
    for inputs in padded(33, 3, 70), tokens(ODD_MASKS):
        model.check(inputs, change=lambda y, mask=inputs["attention_mask"]: y * mask[..., None])


def check_packing():
    def first(b, x):
        return b("Tanh", b("MatMul", b("Gather", x, 0, axis=1), rand(SMALL.hidden, 3)))

    def unmasked_mean(b, x):
        return b.along("ReduceMean", x, [1])

    def last(b, x):
        return b("Gather", x, -1, axis=1)

    cases = [
        (EncoderBuilder.pool, "eager", "gfx90a", True),
        (EncoderBuilder.pool, "sdpa", "gfx950", True),
        (first, "where", "gfx942", True),
        (unmasked_mean, "eager", "gfx942", False),
        (last, "eager", "gfx942", False),
    ]
    many = padded(*random.integers(1, 4, 70))
    for head, attention, arch, is_packed in cases:
        model = Compiled(encoder(head, attention), arch=arch)
        assert model.is_packed == is_packed, head
        for inputs in [padded(1), padded(2, 67, 33), tokens(ODD_MASKS)] + [many] * is_packed:
            model.check(inputs)
        if attention == "eager":
            model.check(tokens([[-1, 0, 0], [2, 0, 0], [-1, 1, 0]]), 2e-3)
    check_products_with_masks()
    check_second_masks()
    check_choice_of_mask()


def attend(b, hide):
    x = b("MatMul", b.input("x", FLOAT, ["batch", "length", 16]), rand(16, 16) / 4)
    scores = hide(b("MatMul", x, b("Transpose", x, perm=[0, 2, 1])))
    return b("MatMul", b("MatMul", b("Softmax", scores, axis=2), x), rand(16, 16))


def key_mask(b, name):
    return b("Cast", b("Unsqueeze", b.input(name, INT, ["batch", "length"]), [1]), to=BOOL)


def check_products_with_masks():
    """A mask of 0 cancels what is not computed, but no NaN of a position that is."""

    def per_token(b, x, mask):
        return b("Div", x, b.along("ReduceSum", mask, [1]))

    def unit_length(b, x, mask):
        return b("Div", x, b.along("ReduceL2", x, [2]))

    def logarithm(b, x, mask):
        return b("Log", b("Abs", x))

    for scale in per_token, unit_length, logarithm:
        b = Builder(17)
        keys = key_mask(b, "mask")
        mask = b("Cast", b("Transpose", keys, perm=[0, 2, 1]), to=FLOAT)
        x = attend(b, lambda scores, b=b, keys=keys: b("Where", keys, scores, np.float32(-1e9)))
        b.output("y", b.along("ReduceSum", b("Mul", scale(b, x, mask), mask), [1]))
        model = Compiled(b)
        assert model.is_packed, scale
        y = model.check({"x": rand(4, 6, 16), "mask": np.array(ODD_MASKS)}, 1e-3)["y"]
        assert np.isnan(y[2]).all() == (scale is per_token) and not np.isnan(y[[0, 1, 3]]).any()


def check_second_masks():
    """Where they hide every token that the first mask keeps, the padding has weight."""
    lowest = np.finfo("f").min

    def causal(b, scores):
        numbers = b("Range", 0, b("Gather", b("Shape", scores), 1), 1)
        return b("Where", b("LessOrEqual", numbers, b("Unsqueeze", numbers, [1])), scores, lowest)

    def other(b, scores):
        return b("Where", key_mask(b, "other"), scores, lowest)

    for second in causal, other, None:
        b = Builder(17)
        keys = key_mask(b, "mask")

        def hide(scores, b=b, keys=keys, second=second):
            return b("Where", keys, second(b, scores) if second else scores, lowest)

        b.output("y", b("Gather", attend(b, hide), 0, axis=1))
        model = Compiled(b)
        assert second or model.is_packed
        mask = np.array([[0, 0, 1, 1, 0, 0]])
        others = {"other": 1 - mask} if second is other else {}
        model.check({"x": rand(1, 6, 16), "mask": mask} | others)


def check_choice_of_mask():
    b = Builder(17)
    b.input("special_tokens_mask", INT, ["batch", "length"])
    b.output(
        "y", attend(b, lambda scores: b("Where", key_mask(b, "mask"), scores, np.float32(-1e9)))
    )
    inputs = {"special_tokens_mask": np.array([[1, 0, 1]]), "mask": np.ones((1, 3), "i8")}
    Compiled(b, "--skip-padding").check(inputs | {"x": rand(1, 3, 16)})

    b = Builder(17)
    b.output(
        "y", attend(b, lambda scores: b("Where", key_mask(b, "mask"), np.float32(-1e9), scores))
    )
    (folder / "inverse.onnx").write_bytes(b.finish().SerializeToString())
    for sizes in [], ["--shape=mask=2x5"]:
        refused = tool("plan", folder / "inverse.onnx", "--skip-padding", *sizes)
        assert refused.stderr.endswith("in 'mask' it may be 1\n"), refused.stderr


def length(b, x, axis):
    return b("Gather", b("Shape", x), [axis])


def check_shapes():
    def swap_sizes(b, x):
        return b("Reshape", x, b("Concat", length(b, x, 1), length(b, x, 0), [6], axis=0))

    def flat_softmax_rows(b, x):
        return b("Softmax", b("Reshape", b("Transpose", x, perm=[0, 2, 1]), [0, 6, -1]), axis=2)

    def all_mean(b, x):
        return b.along("ReduceMean", b("Reshape", x, [-1, 6]), [0])

    def numbered(b, x):
        count = b("Mul", b("Gather", b("Shape", x), 0), b("Gather", b("Shape", x), 1))
        numbers = b("Reshape", b("Range", 0, count, 1), b("Slice", b("Shape", x), [0], [2]))
        return b("Cast", numbers, to=FLOAT)

    def scaled_by_length(b, x):
        return b("Mul", x, b("Sqrt", b("Cast", length(b, x, 1), to=FLOAT)))

    def shifted(b, x):
        return b("Concat", b("Slice", x, [1], [LAST], [1]), b("Slice", x, [0], [1], [1]), axis=1)

    def self_product(b, x):
        scores = b("MatMul", x, b("Transpose", x, perm=[0, 2, 1]))
        return b("MatMul", b("Trilu", scores, upper=0), x)

    def running_sum(b, x):
        return b("CumSum", x, 1)

    def largest(b, x):
        return b("Gather", x, b("ArgMax", b.along("ReduceSum", x, [0, 2], keepdims=0)), axis=1)

    def tiled(b, x):
        return b(
            "Tile", b("Slice", x, [0], [1], [1]), b("Concat", [1], length(b, x, 0), [2], axis=0)
        )

    def own_shape(b, x):
        return b("Cast", b("Add", b("Shape", x), 1), to=FLOAT)

    def softmax_along_length(b, x):
        return b("Softmax", b.along("ReduceSum", x, [2], keepdims=0), axis=1)

    def padded_rows(b, x):
        return b("Pad", x, [0, 0, 2, 0, 0, 3])

    makers = [swap_sizes, flat_softmax_rows, all_mean, numbered, scaled_by_length, shifted]
    makers += [self_product, running_sum, largest, tiled, own_shape, softmax_along_length]
    for make in makers + [padded_rows]:
        print(make.__name__, flush=True)
        b = Builder(17)
        b.output("y", make(b, b.input("x", FLOAT, ["batch", "length", 6])))
        model = Compiled(b)
        for shape in (1, 2), (3, 5), (2, 300):
            model.check({"x": rand(*shape, 6)})

    check_two_lengths()


def check_two_lengths():
    """What the sizes decide is left to a compile for fixed ones, and is right there."""

    def build(make):
        b = Builder(17)
        b.input("p", FLOAT, ["past", 4])
        b.input("x", FLOAT, ["new", 4])
        b.output("y", make(b, length(b, "p", 0), length(b, "x", 0)))
        return b

    def cut(b, x, start, end=None):
        return b("Slice", x, start, end or [LAST], [0])

    def both(b):
        return b("Concat", "p", "x", axis=0)

    def count(b, n):
        return b("Range", 0, b("Squeeze", n, [0]), 1)

    def regrouped(b, p, n):
        rows = b("Reshape", "p", b("Concat", [-1], p, axis=0))
        return b("Add", both(b), b("Cast", length(b, rows, 0), to=FLOAT))

    def float_range(b, p, n):
        return b("Range", 0.0, b("Cast", b("Squeeze", n, [0]), to=FLOAT), 1.0)

    cases = [
        ("an axis of new at 4", lambda b, p, n: cut(b, "x", [0], [4])),
        ("either end", lambda b, p, n: cut(b, both(b), b("Neg", p))),
        ("either end", lambda b, p, n: cut(b, "x", b("Sub", [1], n))),
        ("either end", lambda b, p, n: cut(b, "x", [0], b("Sub", [1], n))),
        ("an axis of new at past", lambda b, p, n: cut(b, "x", [0], p)),
        ("new up to past + 1", lambda b, p, n: cut(b, "x", [0], b("Add", p, [1]))),
        ("to be at least 0", lambda b, p, n: b("Gather", "x", count(b, p))),
        ("may be 0", regrouped),
        ("depends on an open length", float_range),
    ]

    def refuse(make, *words):
        (folder / "cut.onnx").write_bytes(build(make).finish().SerializeToString())
        refused = tool("plan", folder / "cut.onnx")
        assert all(word in refused.stderr for word in words), (words, refused.stderr)

    for words, make in cases:
        refuse(make, words, "needs fixed sizes")
        Compiled(build(make), "--dim=past=2", "--dim=new=5").check(
            {"p": rand(2, 4), "x": rand(5, 4)}
        )
    refuse(lambda b, p, n: b("Gather", "x", b("Add", count(b, n), 1)), "outside its input")

    model = Compiled(build(lambda b, p, n: cut(b, both(b), b("Neg", n))))
    for past, new in (0, 3), (4, 1):
        model.check({"p": rand(past, 4), "x": rand(new, 4)})
    model.refuses({"p": rand(2, 4), "x": rand(3)}, "'x' is 3, but needs 2 axes")

    # A mask ends with the joined axis, also if the number of new tokens is fixed.
    b = Builder(17)
    b.input("p", FLOAT, ["past", 4])
    b.input("x", FLOAT, ["new", 4])
    mask = cut(b, b.input("mask", FLOAT, ["all", 1]), [0], length(b, both(b), 0))
    b.output("y", b("Mul", both(b), mask))
    for flags in [], ["--dim=new=1"]:
        Compiled(b, *flags).check({"p": rand(3, 4), "x": rand(1, 4), "mask": rand(4, 1)})


def check_decoder():
    """Generates from one package, as Optimum's exports do: the first past is empty."""
    heads, width, vocabulary = 2, 16, 50
    b = Builder(17)
    ids = b.input("input_ids", INT, ["batch", "new"])
    mask = b.input("attention_mask", INT, ["batch", "all"])
    past = [b.input(name, FLOAT, ["batch", heads, "past", width]) for name in ("keys", "values")]
    start, count = (b("Squeeze", length(b, *where), [0]) for where in ((past[0], 2), (ids, 1)))
    end = b("Add", start, count)
    places = b("Range", start, end, 1)
    x = b("Add", b("Gather", rand(vocabulary, 32), ids), b("Gather", rand(12, 32), places))
    q, k, v = (
        b(
            "Transpose",
            b("Reshape", b("MatMul", x, rand(32, 32) / 6), [0, 0, heads, width]),
            perm=[0, 2, 1, 3],
        )
        for _ in range(3)
    )
    k, v = b("Concat", past[0], k, axis=2), b("Concat", past[1], v, axis=2)
    is_earlier = b("LessOrEqual", b("Range", 0, end, 1), b("Unsqueeze", places, [1]))
    is_seen = b("And", is_earlier, b("Cast", b("Unsqueeze", mask, [1, 2]), to=TensorProto.BOOL))
    scores = b("MatMul", q, b("Transpose", k, perm=[0, 1, 3, 2]))
    weights = b("Softmax", b("Where", is_seen, scores, np.float32(-1e9)), axis=-1)
    mixed = b("Reshape", b("Transpose", b("MatMul", weights, v), perm=[0, 2, 1, 3]), [0, 0, 32])
    b.output("logits", b("MatMul", mixed, rand(32, vocabulary)))
    b.output("new_keys", k)
    b.output("new_values", v)
    model = Compiled(b)

    ids, keys = random.integers(0, vocabulary, (2, 9)), rand(2, heads, 0, width)
    values = keys
    while True:
        total = keys.shape[2] + ids.shape[1]
        mask = np.ones((2, total), "i8")
        inputs = {"input_ids": ids, "attention_mask": mask, "keys": keys, "values": values}
        if total > 12:
            break
        got = model.check(inputs)
        ids, keys, values = got["logits"][:, -1:].argmax(-1), got["new_keys"], got["new_values"]
    model.refuses(inputs, "must be at most 12", "past is 12")


def check_splits():
    def count_merges(*flags):
        done = tool("bench", model.package, "--device=sim", *flags)
        assert done.returncode == 0, done.stderr
        return done.stdout.count("_merge")

    for rows in "rows", 3:
        b = Builder(17)
        x = b("MatMul", b.input("x", FLOAT, [rows, 8000]), rand(8000, 24) / 90)
        b.output("y", b("MatMul", b("Tanh", b("Add", x, rand(24))), rand(24, 8)))
        model = Compiled(b)
        model.check({"x": rand(3, 8000)})
        if rows == 3:
            assert count_merges() == 1
        else:
            model.check({"x": rand(70, 8000)})
            assert (count_merges("--dim=rows=3"), count_merges("--dim=rows=100000")) == (1, 0)


globals()[f"check_{sys.argv[2]}"]()
