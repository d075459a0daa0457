"""Random convolutions, judged by ONNX Runtime. SEED and GRAPHS in the environment ask for more."""

import math

import numpy as np
import onnxruntime
from graph import is_integer, row_major
from judge import case, main, seeds
from onnx import TensorProto, helper


def evaluate(operator, data, weights, attributes):
    inputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in "xwy"]
    node = helper.make_node(operator, ["x", "w"], ["y"], **attributes)
    graph = helper.make_graph([node], "judge", inputs[:2], inputs[2:])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    feeds = {"x": data.astype(np.float32), "w": weights.astype(np.float32)}
    return session.run(None, feeds)[0].astype(float)


def lay_out(g, shape, kind):
    order = list(range(len(shape)))
    if kind == "channels last":
        order.append(order.pop(1))
    elif kind == "any":
        g.random.shuffle(order)
    strides = row_major(
        [shape[axis] + (kind == "any" and g.random.random() < 0.1) for axis in order]
    )
    return [strides[order.index(axis)] for axis in range(len(shape))]


def convolve(g, x, w, kind, is_backward=False, group=1, **geometry):
    """Returns the result, and the error that f32 sums may have."""
    operator = "ConvTranspose" if is_backward else "Conv"
    attributes = {"group": group} | geometry
    values = evaluate(operator, x.values, w.values, attributes)
    error = 2**-20 * evaluate(operator, abs(x.values), abs(w.values), attributes)
    name, element = "backwards_data_convolution" if is_backward else "convolution", x.element
    if element not in ("f16", "bf16", "f32"):
        name, element = "quant_convolution", "si32" if is_integer(element) else "f32"
    fields = {"dilation": geometry["dilations"], "group": group, "padding": geometry["pads"]}
    fields |= {"padding_mode": 0, "stride": geometry["strides"]}
    result = g.emit(name, [x, w], element, values, fields, lay_out(g, values.shape, kind))
    return result, error * (not is_integer(element))


def draw_axis(g, rank, is_backward):
    def pick(*choices):
        return int(g.random.choice(choices))

    window = pick(1, 1, 2, 3, 3, 3, *[4, 5, 7][: 3 * (rank < 3)])
    stride, dilation = pick(1, 1, 1, 2, 2, 3, 4), pick(1, 1, 1, 2, 3)
    reach = dilation * (window - 1) + 1
    low = pick(0, window // 2, *range(window + 1))
    high = pick(low, low, 0, 2)
    extra = int(g.random.integers({1: 120, 2: 14, 3: 5}[rank] // (1 + is_backward)))
    if is_backward:
        return (
            1 + max(0, -((reach - low - high - 1) // stride)) + extra,
            window,
            stride,
            dilation,
            low,
            high,
        )
    return max(reach - low - high, 1) + extra, window, stride, dilation, low, high


@case(*seeds(45))
def drawn(g, seed):
    def channels(most):
        return int(
            g.random.choice([g.random.integers(1, most), 8 * g.random.integers(1, most // 8 + 1)])
        )

    rank, is_backward = g.random.choice([1, 2, 2, 2, 3]), g.random.random() < 0.3
    element = g.random.choice(
        ["f16", "f16", "bf16", "f32", *["si8", "f8E4M3FN", "f8E4M3FNUZ"] * (not is_backward)]
    )
    lengths, window, strides, dilations, low, high = map(
        list, zip(*(draw_axis(g, rank, is_backward) for _ in range(rank)), strict=True)
    )
    group = int(g.random.choice([1, 1, 1, 2, 3, 0]))
    most = 64 if group == 1 and math.prod(window) <= 9 else 16
    summed, made = channels(most), channels(most)
    if not group:
        group, summed, made = channels(40), 1, int(g.random.choice([1, 1, 2]))
    kind = g.random.choice(["channels first", "channels last", "channels last", "any"])
    x_shape = [int(g.random.integers(1, 4)), group * summed, *lengths]
    w_shape = [group * summed, made, *window] if is_backward else [group * made, summed, *window]

    def operand(shape):
        # gfx90a reads subnormal operands as 0.
        values = g.random.choice([-1, 1], shape) * g.random.uniform(0.02, 1, shape)
        values = np.round(127 * values) if is_integer(element) else values
        return g.argument(element, *shape, strides=lay_out(g, shape, kind), values=values)

    x, w = operand(x_shape), operand(w_shape)
    geometry = {"strides": strides, "dilations": dilations, "pads": low + high}
    y, error = convolve(g, x, w, kind, is_backward, group, **geometry)
    span = (-99, 99) if is_integer(y.element) else None
    if g.random.random() < 0.5:
        y += g.argument(y.element, y.shape[1], span=span).broadcast(y.shape, axis=1)
    if g.random.random() < 0.3:
        y += g.argument(y.element, *y.shape, strides=lay_out(g, y.shape, kind), span=span)
    if g.random.random() < 0.4:
        y = y.op("relu")
    error += 2**-22 * (not is_integer(y.element))
    g.result(y, lay_out(g, y.shape, kind), error + 2**-22 * abs(y.values) * (error > 0))
    g.verifies = True


PLAIN = {"strides": [1, 1], "dilations": [1, 1], "pads": [1, 1, 1, 1]}


@case()
def padding_follows_the_fused_ops(g):
    x = g.argument("f16", 2, 8, 6, 7) + 3
    y, _ = convolve(g, x, g.argument("f16", 16, 8, 3, 3), "channels first", **PLAIN)
    g.result(y)


@case()
def four_bit_filter(g):
    packed = g.argument("si8", 16, 3, 3, 4)
    scale = g.argument("f16", 16, 1, 1, 1, span=(0.1, 0.2))
    w = packed.unpack().dequantize(scale).transpose(0, 3, 1, 2)
    g.result(convolve(g, g.argument("f16", 1, 8, 5, 6), w, "channels last", **PLAIN)[0])


@case(1, 8)
def pooled(g, group):
    x, w = g.argument("f32", 2, 8, 9, 9), g.argument("f32", 8, 8 // group, 3, 3)
    y, _ = convolve(g, x, w, "channels last", group=group, **PLAIN)
    g.result(y)
    g.result(y.reduce("mean", 2, 3))


@case()
def patches_become_tokens(g):
    geometry = {"strides": [4, 4], "dilations": [1, 1], "pads": [0, 0, 0, 0]}
    x, w = g.argument("f16", 2, 3, 16, 16), g.argument("f16", 24, 3, 4, 4)
    y, _ = convolve(g, x, w, "channels first", **geometry)
    g.result(y.reshape(2, 24, 16).transpose(0, 2, 1) + g.argument("f16", 16, 24))


@case((1, True), (4, False), (4, True))
def infinity_reaches_only_its_own_results(g, group, is_backward):
    """Not those of a phase that lacks the tap, nor those of another group."""
    values = g.random.uniform(0.5, 1, (1, 4, 5, 5))
    values[0, 1, 2, 2] = np.inf
    x = g.argument("f32", *values.shape, values=values)
    w = g.argument("f32", 4, 4 // group, 3, 3, span=(0.5, 1))
    geometry = PLAIN | {"strides": [2, 2]}
    g.result(convolve(g, x, w, "channels last", is_backward, group, **geometry)[0])


main()
