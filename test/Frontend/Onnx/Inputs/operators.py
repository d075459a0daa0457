"""operators.py FILE OPSET inputs|constants: every operator against ONNX Runtime.

With `constants` the operands are initializers, so the same cases check constant folding.
`--write-only` leaves the model in FILE and runs nothing.
"""

import sys
from pathlib import Path

import numpy as np
import onnx
from encoder import Builder
from model_accuracy import compare
from onnx import TensorProto, helper

FLOAT, INT, BOOL = TensorProto.FLOAT, TensorProto.INT64, TensorProto.BOOL
path, opset, mode = Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3]
b = Builder(opset)
random = np.random.RandomState(0)
inputs = {}


def operand(name, values):
    if mode == "constants":
        return b.constant(values)
    inputs[name] = values
    return b.input(name, helper.np_dtype_to_tensor_dtype(values.dtype), list(values.shape))


def floats(*shape):
    return random.normal(0, 1, shape).astype(np.float32)


def check(*values, element=FLOAT):
    for value in values:
        b.output(f"{len(b.outputs)} {value}", value, element)


def check_together(*values, element=FLOAT):
    """Values of one shape share a kernel, which keeps the test short."""
    check(b("Concat", *(b.along("Unsqueeze", v, [0]) for v in values), axis=0), element=element)


x, y = operand("x", floats(2, 3, 5)), operand("y", floats(3, 1))
m, v = operand("m", floats(5, 7)), operand("v", floats(5))
n = operand("n", random.randint(-9, 10, (2, 3, 5), np.int64))
picks = operand("picks", np.array([[[2, -1], [0, -3]], [[1, 1], [-2, 2]]]))
odd = operand("odd", np.array([0, np.inf, -np.inf, np.nan, -2.5, 3.5], np.float32))
positive = b("Add", b("Abs", x), 0.5)
p, q = b("Greater", x, 0.0), b("Less", n, 2)


def pointwise():
    check_together(*(b(op, x) for op in ["Abs", "Ceil", "Floor", "Neg", "Relu", "Round", "Sign"]))
    check_together(*(b(op, x) for op in ["Cos", "Erf", "Sigmoid", "Sin", "Softplus", "Tanh"]))
    check_together(*(b(op, positive) for op in ["Exp", "Log", "Reciprocal", "Sqrt"]))
    check_together(b("Elu", x, alpha=0.5), b("LeakyRelu", x), b("HardSigmoid", x), b("PRelu", x, v))
    check_together(*(b(op, x, y) for op in ["Add", "Sub", "Mul", "Max", "Min"]), b("Mean", x, y, v))
    check_together(
        b("Div", y, positive), b("Pow", positive, y), b("Pow", x, 3.0), b("Tan", b("Erf", x))
    )
    check_together(b("Clip", x, -0.5, 0.25), b("Clip", x, "", 0.5), b("Where", q, x, y))
    check_together(b("Mod", x, positive, fmod=1), b("Sum", x, y, v), b("Dropout", x))
    check_together(b("Div", n, -4), b("Mod", n, -4), b("Mod", n, 4), b("Abs", n), element=INT)
    check_together(b("Cast", b("Mul", x, 3.0), to=INT), b("Cast", p, to=INT), element=INT)
    check(b("Sub", b("Add", n, 2**60), 2**60 - 1), element=INT)
    check(b("Cast", b("Cast", b("Mul", n, 50), to=TensorProto.INT8), to=INT), element=INT)
    logic = [b(op, p, q) for op in ["And", "Or", "Xor", "Equal"]]
    check_together(*logic, b("Not", p), b("Cast", b("Relu", x), to=BOOL), element=BOOL)
    signs = b("IsInf", odd), b("IsInf", odd, detect_negative=0)
    check_together(b("IsNaN", odd), *signs, element=BOOL)


def reductions():
    for op in ["ReduceL1", "ReduceL2", "ReduceMin", "ReduceProd", "ReduceSumSquare"]:
        check(b.along(op, x, [-1], keepdims=0))
    check(b.along("ReduceLogSum", positive, [0, 2]), b("ReduceMean", x, keepdims=0))
    check(b.along("ReduceMax", x, [1]))
    check(b.along("ReduceSum", n, [2]), b("CumSum", n, -1), element=INT)
    check(b("ArgMax", n, axis=2), b("ArgMin", x, axis=1, keepdims=0), element=INT)
    check(b("CumSum", x, 1, exclusive=1, reverse=1))
    check(b("Softmax", x), b("LogSoftmax", x, axis=1), b("LpNormalization", x, p=1, axis=0))


def products():
    check(b("MatMul", x, m), b("MatMul", x, v), b("MatMul", v, m), b("MatMul", floats(4, 3), x))
    check(b("Gemm", m, floats(4, 5), floats(4), transA=1, transB=1, alpha=0.5, beta=2.0))
    check(b("MatMul", b("Softmax", b("MatMul", x, floats(5, 6)), axis=2), floats(2, 6, 4)))


def movement():
    last = np.iinfo(np.int64).max
    check(b("Slice", x, [-2, 1], [last, -1], [1, -1]), b("Slice", x, [last], [-last], [2], [-2]))
    check(b("Transpose", x), b("Reshape", x, [0, -1]), b("Flatten", x, axis=-1))
    check(b("Tile", y, [2, 3]), b("Expand", y, [2, 1, 4]), b("Squeeze", y))
    check(b("Concat", x, floats(2, 1, 5), b("Slice", x, [1], [1], [1]), b("Neg", x), axis=-2))
    check(b("Pad", m, [1, -1, 0, 2], 7.0), b("Pad", m, [2, 0, 1, 3], mode="reflect"))
    check(b("Gather", x, picks, axis=1), b("Gather", x, -1, axis=2))
    check(b("GatherElements", x, picks, axis=2), b("GatherND", m, picks))
    check(b("Gather", m, b("Add", picks, 1)), b("OneHot", picks, 3, np.float32([2, 5]), axis=1))
    check(b("ScatterND", m, [[3], [0]], floats(2, 7)))
    size = b("Size", x)
    fill = helper.make_tensor("fill", INT, [1], [3])
    check(b("Range", size, 2, -7), b("ConstantOfShape", b("Shape", y), value=fill), element=INT)
    check(b("NonZero", np.eye(3, 4, 1, np.float32)), b("Constant", value=fill), element=INT)

    def branch(op):
        result = helper.make_tensor_value_info(op, FLOAT, None)
        return helper.make_graph([helper.make_node(op, [x], [op])], op, [], [result])

    check(b("If", b("Equal", size, 30), then_branch=branch("Tanh"), else_branch=branch("Exp")))


def oldest():
    """What opset 11 spells or means differently."""
    check(b("Softmax", x), b("LogSoftmax", x, axis=0), b.along("ReduceMean", x, [0, -1]))
    check(b.along("Squeeze", b.along("Unsqueeze", x, [-1, 1]), [1]))
    check(*b.many(2, "Split", x, axis=2, split=[1, 4]), b("Softmax", m))


def newest():
    check_together(b("Gelu", x), b("Gelu", x, approximate="tanh"), b("HardSwish", x))
    check_together(b("GreaterOrEqual", n, 3), b("LessOrEqual", x, y), element=BOOL)
    check(*b.many(3, "LayerNormalization", x, floats(3, 5), axis=1, epsilon=0.1))
    check(*b.many(2, "Split", x, axis=2, num_outputs=2), b("CastLike", n, x))
    check_together(b("Trilu", m, 1), b("Trilu", m, upper=0))
    check(b("Pad", m, [3, 2], "", [-1], mode="wrap"), b("ReduceSum", x, noop_with_empty_axes=1))
    check(b("GatherND", x, picks, batch_dims=1))
    check(b("Einsum", x, x, equation="bik,bjk->jbi"), b("Einsum", x, m, equation="...k,kn"))
    check(b("Shape", x, start=-2), b("ArgMax", n, axis=1, select_last_index=1), element=INT)

    # PyTorch's guard: a row that is masked entirely, with minus infinity, gives zeros.
    hidden = np.float32([[[0, -np.inf, 0]], [[-np.inf] * 3]])
    scores = b("MatMul", x, b("Transpose", x, perm=[0, 2, 1]))
    weights = b("Softmax", b("Add", scores, operand("hidden", hidden)))
    check(b("MatMul", b("Where", b("IsNaN", weights), 0.0, weights), x))
    check(b("Leaky", x, domain="local"), b("Leaky", x, domain="local", slope=0.5))


def define_function(model):
    node = helper.make_node("LeakyRelu", ["a"], ["r"])
    node.attribute.add(name="alpha", type=onnx.AttributeProto.FLOAT, ref_attr_name="slope")
    function = helper.make_function("local", "Leaky", ["a"], ["r"], [node], model.opset_import)
    function.attribute_proto.append(helper.make_attribute("slope", 0.25))
    model.functions.append(function)
    model.opset_import.append(helper.make_opsetid("local", 1))


for group in [oldest] if opset < 13 else [pointwise, reductions, products, movement, newest]:
    group()
model = b.finish()
define_function(model)
onnx.save(model, path)
if "--write-only" in sys.argv:
    sys.exit()
sys.exit(0 if compare(path, inputs, ["--quiet", "--device=sim", *sys.argv[4:]], 1e-5) else 1)
