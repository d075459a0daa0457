"""Runs random ONNX graphs on hard data in the simulator, and has ONNX Runtime judge them.

A graph follows from the seed and its number alone. It counts as passed only if at least half of
its result could be judged. The exit status is 1 if any is wrong, or if fewer than half pass.
"""

import argparse
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
from judged_graph import BF16, F16, F32, FLOATS, JudgedGraph, judge
from model_accuracy import save_inputs

CHIPS = "gfx90a", "gfx942", "gfx950"
INTEGERS = [np.dtype(name) for name in ("i8", "i4", "i1", "u1")]
MOST_ELEMENTS = 20_000


class Generator:
    """Each step takes a value and returns the next, or None if it does not apply."""

    def __init__(self, random, graph):
        self.random, self.g = random, graph
        # Small whole numbers make most results exact, so that being off by one shows.
        self.is_whole = self.chance(0.25)
        self.values = []

    def chance(self, probability):
        return self.random.random() < probability

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def sprinkle(self, array, choices):
        where = self.random.random(array.shape) < self.pick(0.02, 0.1, 0.5)
        return np.where(
            where, self.random.choice(np.array(choices, array.dtype), array.shape), array
        )

    def draw(self, shape, dtype):
        random = self.random
        if dtype not in FLOATS:
            low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
            if self.chance(0.2):
                return random.integers(low, high, shape, dtype, endpoint=True)
            small = random.integers(max(low, -9), 10, shape, dtype)
            return (
                self.sprinkle(small, [low, low + 1, high - 1, high, 0])
                if self.chance(0.5)
                else small
            )
        if self.is_whole:
            return (random.integers(-4, 9, shape) * self.pick(1, 1, 3, 7, 41, 47)).astype(dtype)
        x, limits = np.asarray(random.standard_normal(shape)), ml_dtypes.finfo(dtype)
        largest, least = float(limits.max), float(limits.smallest_normal)
        return np.asarray(
            self.pick(
                lambda: x,
                lambda: x * self.pick(1e-4, 30, 300, 1e4),
                lambda: np.abs(x) + self.pick(0, 1, 100),
                lambda: np.full(shape, self.pick(1, 0.1, -41)),
                lambda: np.round(x),
                lambda: self.sprinkle(x, [-120, -20, 15, 300, 6e4]),
                lambda: self.sprinkle(x, [largest, -largest, 0.6 * largest, least, -least, 0]),
                lambda: self.sprinkle(x, [np.nan, np.inf, -np.inf]),
            )()
        ).astype(dtype)

    def leaf(self, shape, dtype):
        return (self.g.input if self.chance(0.5) else self.g.constant)(
            np.asarray(self.draw(shape, dtype))
        )

    def partner(self, x):
        """Something of the same type that broadcasts to x."""
        earlier = [v for v in self.values if (v.shape, v.dtype) == (x.shape, x.dtype)]
        if earlier and self.chance(0.3):
            return self.pick(*earlier)
        return self.leaf(self.pick(x.shape, x.shape[-1:], ()), x.dtype)

    def number(self, x, value):
        return self.g.constant(np.asarray(value).astype(x.dtype))

    def weights(self, x, columns):
        shape = x.shape[-1], columns
        values = (
            self.random.standard_normal(shape) / shape[0] ** 0.5 * self.pick(1, 1, 1, 1e-4, 200)
        )
        if self.is_whole or self.chance(0.2):
            values = self.random.integers(0, 3, shape)
        # Weights that are only stored in f16 must not narrow the arithmetic.
        if x.dtype == F32 and self.chance(0.2):
            return self.g("Cast", values.astype(F16), dtype=F32)
        return self.g.constant(values.astype(x.dtype))

    def axis(self, x):
        return int(self.pick(-1, self.random.integers(len(x.shape))))

    def unary(self, x):
        if not x.is_float:
            return self.g(self.pick("Abs", "Sign", "Abs" if x.dtype.kind == "u" else "Neg"), x)
        exact = "Abs Neg Sign Relu Floor Ceil Round Sqrt Reciprocal IsNaN IsInf"
        smooth = "Exp Log Erf Tanh Sigmoid Softplus Elu Gelu LeakyRelu HardSigmoid HardSwish"
        return self.g(self.pick(*f"{exact} {smooth}".split()), x)

    def binary(self, x):
        other = self.partner(x)
        if x.is_float and self.chance(0.15):
            return self.g(self.pick("Mean", "Sum"), x, other, self.partner(x))
        ops = ["Add", "Sub", "Mul", "Max", "Min", "Equal", "Less", "GreaterOrEqual"]
        return self.g(self.pick(*ops, *["Div", "PRelu"] * x.is_float), x, other)

    def quotient(self, x):
        divisor = self.number(x, self.pick(3, 7, 41, 47, 8))
        if not x.is_float:
            return self.g(self.pick("Div", "Mod"), x, divisor)
        if self.chance(0.2):
            return self.g("Mod", x, divisor, fmod=1)
        return self.g(self.pick("Floor", "Ceil", "Identity"), self.g("Div", x, divisor))

    def power(self, x):
        if x.dtype in INTEGERS[:2]:
            return self.g(
                "Pow", x, self.random.integers(0, 20, x.shape[-1:]).astype(self.pick(x.dtype, F32))
            )
        if x.is_float and self.chance(0.5):
            return self.g("Pow", x, self.number(x, self.pick(2, 3, 5, 0.5, -1, 0)))
        if x.is_float:
            return self.g("Pow", self.number(x, self.pick(2, 3, 10)), x)

    def select(self, x):
        if self.chance(0.5):
            return self.g("Clip", x, self.number(x, 1), self.number(x, self.pick(0, 6)))
        if x.dtype != "i1":
            return self.g("Where", self.g("Greater", x, self.partner(x)), x, self.partner(x))

    def cast(self, x):
        return self.g(
            "Cast", x, dtype=self.pick(F32, F32, F16, F16, BF16, *INTEGERS, np.dtype(bool))
        )

    def reduce(self, x):
        axis, keep = self.axis(x), int(len(x.shape) == 1 or self.chance(0.5))
        if self.chance(0.3):
            last = int(self.chance(0.5))
            return self.g(
                self.pick("ArgMax", "ArgMin"), x, axis=axis, keepdims=keep, select_last_index=last
            )
        ops = ["Max", "Min"] + ["Sum", "Mean", "L1"] * (x.is_float or x.dtype.itemsize >= 4)
        op = self.pick(*ops, *["Sum", "Mean", "L2", "SumSquare"] * x.is_float)
        if op == "Sum" and x.shape[axis] * x.runs[0].size < MOST_ELEMENTS and self.chance(0.3):
            return self.g("CumSum", x, axis, exclusive=keep, reverse=int(self.chance(0.5)))
        return self.g(f"Reduce{op}", x, [axis], keepdims=keep)

    def normalize(self, x):
        if not x.is_float:
            return None
        if self.chance(0.4):
            return self.g(
                self.pick("Softmax", "LogSoftmax", "LpNormalization"), x, axis=self.axis(x)
            )
        if self.chance(0.5):
            return self.g("LayerNormalization", x, self.leaf(x.shape[-1:], x.dtype))
        mean = self.g("ReduceMean", self.g("Mul", x, x), [-1])
        return self.g("Div", x, self.g("Sqrt", self.g("Add", mean, self.number(x, 1e-3))))

    def move(self, x):
        axis = self.axis(x)
        length = x.shape[axis]
        crop = -int(self.random.integers(max(length - 3, 1)))
        mode = self.pick("constant", "edge", "wrap", "reflect" if length > 3 else "edge")
        indices = self.random.integers(-length, length, self.pick(1, 5))
        return self.pick(
            lambda: self.g("Transpose", x, perm=self.random.permutation(len(x.shape)).tolist()),
            lambda: self.g("Flatten", x, axis=axis),
            lambda: self.g("Expand", x, [2] + [1] * len(x.shape)),
            lambda: self.g("Tile", x, self.random.integers(1, 3, len(x.shape))),
            lambda: self.g("Concat", x, self.leaf(x.shape, x.dtype), axis=axis),
            lambda: self.g("Slice", x, [length // 2], [-length - 1], [axis], [self.pick(-1, -2)]),
            lambda: self.g("Slice", x, [length // 2], [length], [axis]),
            lambda: self.g(
                "Gather", x, self.pick(self.g.input, self.g.constant)(indices), axis=axis
            ),
            lambda: self.g(
                "Pad", x, self.pick([crop, 2], [2, crop]), self.number(x, 5), [axis], mode=mode
            ),
        )()

    def project(self, x):
        if not x.is_float or len(x.shape) < 2:
            return None
        columns = self.pick(x.shape[-1] if x.shape[-1] < 100 else 5, 8, 33)
        if len(x.shape) == 2 and self.chance(0.2):
            bias, scale = self.leaf((columns,), x.dtype), self.pick(1.0, 0.1)
            return self.g("Gemm", x, self.weights(x, columns), bias, alpha=scale, beta=2.0)
        y = self.g("MatMul", x, self.weights(x, columns))
        if self.chance(0.3):
            gated = self.g("Mul", self.g("Relu", y), self.g("MatMul", x, self.weights(x, columns)))
            y = self.g("MatMul", gated, self.weights(gated, columns))
        return (
            self.g("Add", y, x if y.shape == x.shape else self.partner(y))
            if self.chance(0.5)
            else y
        )

    def look_up(self, x):
        if x.dtype in INTEGERS[:2] and x.runs[0].size < 200:
            table = self.g.constant(self.draw((9, 16), self.pick(F32, F16)))
            return self.g("Gather", table, self.g("Mod", x, self.number(x, 9)))

    def attend(self, q):
        if not q.is_float or len(q.shape) < 2 or q.shape[-1] > 64 or q.runs[0].size > 600:
            return None
        keys = self.pick(5, 40, 300)
        k = self.random.standard_normal((*q.shape[:-2], q.shape[-1], keys))
        v = self.g.input(self.draw((*q.shape[:-2], keys, 8), q.dtype))
        small = self.pick(0.35, 0.35, 1e-18 if q.dtype == F32 else 1e-3)
        k = self.g.input((k * (0.35 / small)).astype(q.dtype))
        scores = self.g(
            "MatMul",
            q,
            self.g("Mul", k, self.number(q, small)) if small < 0.3 or self.chance(0.3) else k,
        )
        # The first key is a sink, which leaves the others tiny weights.
        bias = np.where(
            np.arange(keys) == 0, self.pick(0, 11, 14), self.sprinkle(np.zeros(keys), [0, -np.inf])
        )
        weights = self.g("Softmax", self.g("Add", scores, self.number(q, bias)))
        self.values.append(weights)
        return self.g("MatMul", weights, v)

    def generate(self):
        shape = self.pick(
            (7,), (3, 5), (4, 16), (17, 32), (2, 3, 8), (2, 9, 24), (2, 3000), (1500, 3)
        )
        x = self.g.input(self.draw(shape, self.pick(*[F32] * 8, F16, F16, F16, BF16, *INTEGERS)))
        self.values.append(x)
        steps = [
            self.unary,
            self.binary,
            self.quotient,
            self.power,
            self.select,
            self.cast,
            self.reduce,
            self.normalize,
            self.move,
            self.project,
            self.attend,
        ]
        steps += [self.unary, self.binary, self.reduce, self.project, self.look_up]
        length = self.random.integers(2, 7)
        while len(self.values) < length and x.runs[0].size < MOST_ELEMENTS:
            if result := (self.cast if x.dtype == bool else self.pick(*steps))(x):
                self.values.append(x := result)
            if self.g.has_open_elements:
                break
        self.g.output(x)
        if self.chance(0.2):
            self.g.output(self.pick(*self.values))


def open_axes(model, random):
    """Gives some lengths a name, the same in every input."""
    is_open = {}
    for port in model.graph.input:
        for axis in port.type.tensor_type.shape.dim:
            if (length := axis.dim_value) > 1 and is_open.setdefault(length, random.random() < 0.7):
                axis.dim_param = f"n{length}"


def try_graph(seed, number, folder, is_open):
    """Returns the verdict and its reason."""
    random = np.random.default_rng([seed, number])
    chip, fp16 = CHIPS[random.integers(len(CHIPS))], random.random() < 0.35
    graph = JudgedGraph(random, fp16, flushes_subnormals=chip == "gfx90a")
    Generator(random, graph).generate()
    model, source = graph.builder.finish(), folder / "model.onnx"
    if is_open:
        open_axes(model, random)
    onnx.save(model, source)
    flags = [f"--arch={chip}", *["--fp16"] * fp16, *save_inputs(folder, graph.inputs)]
    (folder / "flags").write_text("\n".join(flags))
    command = ["rocmlir-model", "run", source, *flags, f"--output-dir={folder}"]
    if is_open:
        settings, package = flags[: 1 + fp16], folder / "model.rpk"
        build = ["rocmlir-model", "compile", source, *settings, "-o", package, "--quiet"]
        if (built := subprocess.run(build, capture_output=True, text=True)).returncode:
            return "refused" if built.returncode == 1 else "wrong", built.stderr.strip()
        command[2 : 3 + len(settings)] = [package]
    run = subprocess.run(
        [*command, "--device=sim", "--quiet", *["--jobs=1"] * (not is_open)],
        capture_output=True,
        text=True,
    )
    if run.returncode:
        reason = run.stderr.strip().partition("\n")[0]
        false_alarm = "overflow of f16" in reason and not (fp16 and graph.largest > 65504)
        is_refusal = run.returncode == 1 and not false_alarm and "simulator found" not in reason
        return "refused" if is_refusal else "wrong", f"status {run.returncode}: {reason}"

    verdict = "unjudged"
    for name, value in graph.outputs.items():
        got = np.load(folder / f"{name}.npy")
        if got.shape != value.shape or got.dtype != (F32 if value.dtype == BF16 else value.dtype):
            return "wrong", f"{name} is {got.shape} {got.dtype}, not {value.shape} {value.dtype}"
        judged, wrong = judge(value, got)
        if wrong.any():
            at = tuple(np.argwhere(wrong)[0].tolist())
            ops = " ".join(node.op_type for node in graph.builder.nodes)
            first = f"at {at} it is {got[at]!s}, not {value.runs[0][at]!s}"
            how = " ".join(flags[: 1 + fp16])
            return "wrong", f"{wrong.sum()} of {wrong.size} in {name}; {first} ({how}: {ops})"
        if name == "y0" and judged.mean() >= 0.5:
            verdict = "passed"
    return verdict, ""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--first", type=int, default=0, help="the number of the first graph")
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--keep", type=Path, help="leave the last graph's files in this folder")
    parser.add_argument("--open", action="store_true", help="compile with open axes")
    flags = parser.parse_args()
    counts = Counter()
    with tempfile.TemporaryDirectory() as scratch, np.errstate(all="ignore"):
        folder = flags.keep or Path(scratch)
        folder.mkdir(exist_ok=True)
        for number in range(flags.first, flags.first + flags.count):
            verdict, reason = try_graph(flags.seed, number, folder, flags.open)
            counts[verdict] += 1
            if reason:
                print(f"graph {number} is {verdict}: {reason}", flush=True)
            if verdict == "wrong":
                again = f"--seed={flags.seed} --first={number} --count=1 --keep=graph"
                again += " --open" * flags.open
                print(f"  repeat: {sys.argv[0]} {again}")
    print(
        ", ".join(f"{counts[each]} {each}" for each in ("passed", "refused", "unjudged", "wrong"))
    )
    return int(counts["wrong"] > 0 or 2 * counts["passed"] < flags.count)


if __name__ == "__main__":
    sys.exit(main())
