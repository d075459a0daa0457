"""An ONNX graph that knows, as it grows, what each of its values may be.

ONNX Runtime computes each node several times: once as it is, and then with the errors that the
node's types allow, somewhat enlarged. A result is right if it lies about as near to the first as
the others do. Where those disagree on an integer, or on whether a float is finite, nothing is said.
"""

from dataclasses import dataclass

import ml_dtypes
import numpy as np
import onnxruntime
from encoder import Builder
from onnx import helper

F32, F16, BF16 = np.dtype("f4"), np.dtype("f2"), np.dtype(ml_dtypes.bfloat16)
FLOATS = F32, F16, BF16
OPSET, RUNS, ENLARGEMENT = 20, 14, 4
UNIT = 2.0**-24

# Exact on small whole numbers.
ARITHMETIC = {"Add", "Sub", "Mul", "Div", "Sqrt", "Reciprocal", "Mean", "Sum", "Pow", "PRelu"}
SUMS = {"MatMul", "Gemm", "CumSum", "ReduceSum", "ReduceMean", "ReduceL1", "ReduceSumSquare"}
# With the absolute error that each may have beside its relative one.
APPROXIMATE = {
    **dict.fromkeys(["Exp", "Softplus", "Softmax", "LeakyRelu", "ReduceProd"], 0),
    **dict.fromkeys(["ReduceL2", "LpNormalization"], 0),
    **dict.fromkeys(["Erf", "Tanh", "Sigmoid", "Elu", "HardSigmoid", "Log"], 2e-7),
    **dict.fromkeys(["Gelu", "HardSwish", "LogSoftmax", "LayerNormalization"], 5e-7),
}


@dataclass
class Value:
    name: str
    dtype: np.dtype
    # The first axis counts the runs. Floats of every type are f32 here.
    runs: np.ndarray
    is_softmax: bool = False

    @property
    def shape(self):
        return self.runs.shape[1:]

    @property
    def is_float(self):
        return self.dtype in FLOATS


def get_code(dtype):
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def run_node(op, operands, attributes):
    """Each operand and the result hold all the runs."""
    names = [f"x{i}" for i in range(len(operands))]
    ports = [
        helper.make_tensor_value_info(name, get_code(runs.dtype), runs.shape[1:])
        for name, runs in zip(names, operands, strict=True)
    ]
    node, result = (
        helper.make_node(op, names, ["y"], **attributes),
        helper.make_empty_tensor_value_info("y"),
    )
    graph = helper.make_graph([node], "node", ports, [result])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=10)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), options, providers=["CPUExecutionProvider"]
    )
    feeds = (
        {name: np.array(runs[i]) for name, runs in zip(names, operands, strict=True)}
        for i in range(len(operands[0]))
    )
    return np.stack([session.run(None, feed)[0] for feed in feeds])


def is_whole(runs):
    return ~(np.abs(runs - np.round(runs)) > 0)


class JudgedGraph:
    def __init__(self, random, fp16, flushes_subnormals):
        self.random, self.fp16, self.flushes_subnormals = random, fp16, flushes_subnormals
        self.builder = Builder(OPSET)
        self.inputs, self.outputs = {}, {}
        # Of the finite floats in any run.
        self.largest = 0.0
        # A few runs cannot stand for all that may follow from such an element.
        self.has_open_elements = False

    def hold(self, name, dtype, runs):
        if dtype in FLOATS:
            self.largest = max(self.largest, np.abs(runs[np.isfinite(runs)]).max(initial=0))
        return Value(name, dtype, runs)

    def repeat(self, name, array):
        wide = array.astype(F32) if array.dtype in FLOATS else array
        return self.hold(name, array.dtype, np.stack([wide] * RUNS))

    def input(self, array):
        name = self.builder.input(f"x{len(self.inputs)}", get_code(array.dtype), list(array.shape))
        value = self.repeat(name, array)
        self.inputs[name] = value.runs[0]
        return value

    def constant(self, array):
        array = np.asarray(array)
        return self.repeat(self.builder.constant(array), array)

    def output(self, value):
        name = f"y{len(self.outputs)}"
        self.builder.output(name, value.name, get_code(value.dtype))
        self.outputs[name] = value

    def shake(self, runs, relative, absolute=0.0, where=True):
        """Leaves the first run alone."""
        size = self.random.uniform(0.5, 1, runs.shape) * self.random.choice([-1, 1], runs.shape)
        size[0], size[1], size[2] = 0, 1, -1
        shaken = runs + size * ENLARGEMENT * (relative * np.abs(runs.astype("f8")) + absolute)
        return np.where(where & np.isfinite(runs), shaken, runs).astype(F32)

    def forget(self, runs, where):
        """For elements that ONNX leaves open."""
        self.has_open_elements |= bool(np.any(where))
        wild = [0, 1, -1, 3, -100, 100, 7]
        if runs.dtype == F32:
            wild += [np.nan, np.inf, -np.inf, 3e4, -3e4, 1e30, -1e30]
        choices = np.arange(RUNS).reshape([RUNS] + [1] * (runs.ndim - 1))
        choices = self.random.permuted(np.broadcast_to(choices, runs.shape), axis=0)
        wild = np.resize(wild, RUNS).astype(runs.dtype)[choices]
        return np.where(np.any(where, axis=0), wild, runs)

    def allow_rounding(self, runs, dtype):
        for narrow in {dtype, F16 if self.fp16 else F32} - {F32}:
            limits = ml_dtypes.finfo(narrow)
            rounded = runs.astype(narrow).astype(F32)
            inexact = (rounded != runs) | (np.abs(runs) == limits.max)
            runs = self.shake(
                runs, float(limits.eps) / 2, float(limits.smallest_subnormal), inexact
            )
            # Only true rounding makes ties and zeros.
            runs[4] = np.where(np.isinf(rounded), runs, rounded)[4]
            # Only a type that the model declares may overflow unreported.
            if narrow == dtype:
                runs[3::2] = np.where(np.isinf(rounded), rounded, runs)[3::2]
        return runs

    def prepare_matrix(self, value):
        runs = self.allow_rounding(value.runs, value.dtype)
        # Attention gives zeros for a row that is all masked, and ONNX Runtime NaN.
        if value.is_softmax:
            self.has_open_elements |= bool(np.isnan(runs).any())
            runs = np.concatenate([runs[:-1], np.nan_to_num(runs[-1:])])
        # The weights of a softmax are small by nature, so they must survive such a chip.
        if self.flushes_subnormals and (self.fp16 or value.dtype == F16) and not value.is_softmax:
            runs = self.shake(runs, 1 / ENLARGEMENT, where=np.abs(runs) < 2.0**-14)
        return runs

    def compute_floats(self, op, operands, attributes):
        multiplies = op in ("MatMul", "Gemm")
        given = [self.prepare_matrix(each) if multiplies else each.runs for each in operands]
        result = run_node(op, given, attributes)
        if op not in ARITHMETIC | SUMS | APPROXIMATE.keys():
            return result
        terms = given[0].shape[-1] if multiplies else given[0].size // result.size
        if op in ("CumSum", "Softmax", "LogSoftmax", "LayerNormalization", "LpNormalization"):
            terms = max(given[0].shape[1:])
        relative = UNIT * np.sqrt(max(terms, 1)) * (8 if op in APPROXIMATE or op == "Pow" else 1)
        reach = result
        if op in SUMS:
            reach = run_node(
                op,
                [
                    np.abs(np.nan_to_num(x, posinf=0, neginf=0)) if x.dtype == F32 else x
                    for x in given
                ],
                attributes,
            )
        if op in ("Sum", "Mean"):
            reach = sum(np.abs(x).max() for x in given)
        exact = op not in APPROXIMATE and all(is_whole(x).all() for x in given)
        exact = exact and is_whole(attributes.get("alpha", 1))
        exact = (
            exact
            & is_whole(result)
            & (np.abs(reach) * (terms if op == "ReduceMean" else 1) <= 2**24)
            & (result != 0 if op in ("Pow", "Div", "Reciprocal") else True)
        )
        if op not in ARITHMETIC - {"Sum", "Mean", "Pow"}:
            # A power's exponent must stay whole.
            shaken = [
                self.shake(x, relative) if x.dtype == F32 and (i == 0 or op != "Pow") else x
                for i, x in enumerate(given)
            ]
            result = np.where(exact, result, run_node(op, shaken, attributes))
        absolute = APPROXIMATE.get(op, 0) + np.where((result != 0) | (op in APPROXIMATE), 2e-38, 0)
        result = self.shake(result, relative, absolute, ~exact)
        result[4] = np.where(np.abs(result) < 1e-36, 0, result)[4]
        # Whether a sum overflows on the way depends on its order.
        return self.forget(result, np.isinf(reach)) if op in SUMS else result

    def compute_integers(self, op, operands, attributes):
        given = [each.runs for each in operands]
        result = run_node(op, given, attributes)
        if op not in SUMS - {"CumSum"} and op != "Pow":
            return result
        # ONNX Runtime computes these in double, and saturates.
        floats = [
            np.abs(x.astype(F32)) if i == 0 or op == "Pow" else x for i, x in enumerate(given)
        ]
        reach = run_node("ReduceSum" if op == "ReduceMean" else op, floats, attributes)
        return self.forget(result, reach > 0.99 * min(2**53, np.iinfo(result.dtype).max))

    def find_open_elements(self, op, x, attributes, dtype):
        """None if there are none."""
        axis = attributes.get("axis", -1) % max(x.ndim - 1, 1) + 1
        if op in ("LayerNormalization", "LpNormalization"):
            # Whether squares overflow or vanish depends on the type that holds them.
            largest = np.abs(x).max(axis, keepdims=True)
            return (largest > 1e17) | ((largest > 0) & (largest < 1e-17))
        if op in ("ReduceMax", "ReduceMin") and x.dtype == F32:
            # After a NaN, ONNX Runtime loses whichever numbers share its vector lane.
            return np.isnan(x).ravel()
        if op == "Cast" and x.dtype == F32 and dtype.kind in "iu":
            limits = np.iinfo(dtype)
            return ~((x.astype("f8") > limits.min - 1) & (x.astype("f8") < limits.max + 1))
        return None

    def __call__(self, op, *operands, dtype=None, **attributes):
        """`dtype` is the target of a cast."""
        operands = [x if isinstance(x, Value) else self.constant(x) for x in operands]
        data = operands[1 if op == "Where" else 0]
        declared = attributes | ({"to": get_code(dtype)} if op == "Cast" else {})
        name = self.builder(op, *(each.name for each in operands), **declared)
        if op == "Cast":
            attributes["to"] = get_code(F32 if dtype in FLOATS else dtype)
        compute = self.compute_floats if data.is_float else self.compute_integers
        runs = compute(op, operands, attributes)
        if op != "Cast":
            dtype = data.dtype if runs.dtype == F32 else runs.dtype
        if (is_open := self.find_open_elements(op, data.runs, attributes, dtype)) is not None:
            runs = self.forget(runs, is_open)
        value = self.hold(
            name, dtype, self.allow_rounding(runs, dtype) if dtype in FLOATS else runs
        )
        value.is_softmax = op == "Softmax" or (op == "Cast" and data.is_softmax)
        return value


def judge(value, got):
    """Which elements can be judged, and which of those are wrong."""
    want = value.runs[0]
    if not value.is_float:
        judged = np.all(value.runs == want, axis=0)
        return judged, judged & (got != want)
    runs, got = value.runs.astype("f8"), got.astype("f8")
    same = np.all((runs == want) | (np.isnan(runs) & np.isnan(want)), axis=0)
    spread = np.where(same, 0, np.abs(runs - want).max(axis=0))
    # A spread as large as the results themselves would pass anything.
    typical = np.abs(runs[0][np.isfinite(spread) & np.isfinite(want)]).max(initial=1e-30)
    judged = np.isfinite(spread) & (spread <= typical / 8)
    right = (
        (got == want)
        | (np.isnan(got) & np.isnan(want))
        | (np.abs(got - want) <= 2 * spread + 2e-38)
    )
    return judged, judged & ~right
