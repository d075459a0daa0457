"""Writes a migraphx function and evaluates it with NumPy, one op at a time.

Floats are evaluated in float64. Inner values get arbitrary strides, which must not matter.
"""

import math
import zlib
from dataclasses import dataclass

import ml_dtypes
import numpy as np

STORAGE = {
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f32": np.float32,
    "f64": np.float64,
    "f8E4M3FN": ml_dtypes.float8_e4m3fn,
    "f8E4M3FNUZ": ml_dtypes.float8_e4m3fnuz,
    "f8E5M2": ml_dtypes.float8_e5m2,
    "f8E5M2FNUZ": ml_dtypes.float8_e5m2fnuz,
    "f8E8M0FNU": ml_dtypes.float8_e8m0fnu,
    "f4E2M1FN": ml_dtypes.float4_e2m1fn,
    "si8": np.int8,
    "ui8": np.uint8,
    "si16": np.int16,
    "ui16": np.uint16,
    "si32": np.int32,
    "ui32": np.uint32,
    "si64": np.int64,
    "ui64": np.uint64,
}
TYPE_CODES = {"bool": 0, "f16": 1, "f32": 2, "ui8": 4, "si8": 5, "si32": 8, "si64": 9, "bf16": 15}


def is_integer(element):
    return element[1] == "i"


def row_major(shape):
    return [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]


def limits(element):
    info = (np.iinfo if is_integer(element) else ml_dtypes.finfo)(STORAGE[element])
    return float(info.min), float(info.max)


def is_narrow(element):
    return not is_integer(element) and np.dtype(STORAGE[element]).itemsize == 1


def rounded(values, element):
    """As NumPy and ml_dtypes round, but integers and floats of 8 bits or fewer saturate."""
    values, (low, high) = np.asarray(values, float), limits(element)
    if is_integer(element):
        return np.trunc(np.clip(np.where(np.isnan(values), 0, values), low, high))
    if element == "f8E8M0FNU":
        values = np.where(values < 0, values, np.clip(values, low, high))
    elif is_narrow(element):
        values = np.clip(values, low, high)
    return values.astype(STORAGE[element]).astype(float)


def divide(a, b, element):
    return np.trunc(a / b) if is_integer(element) else np.where(a == 0, 0, a / b)


ELEMENTWISE = {
    "abs": np.abs,
    "neg": np.negative,
    "not": np.logical_not,
    "relu": lambda x: np.maximum(x, 0),
    "sign": np.sign,
    "layout": np.positive,
    "acos": np.arccos,
    "acosh": np.arccosh,
    "asin": np.arcsin,
    "asinh": np.arcsinh,
    "atan": np.arctan,
    "atanh": np.arctanh,
    "cosh": np.cosh,
    "sinh": np.sinh,
    "elu": lambda x, alpha=1: np.where(x > 0, x, np.float32(alpha) * np.expm1(x)),
    "leaky_relu": lambda x, alpha=0.01: np.where(x > 0, x, np.float32(alpha) * x),
    "ceil": np.ceil,
    "cos": np.cos,
    "erf": np.vectorize(math.erf),
    "exp": np.exp,
    "floor": np.floor,
    "isinf": np.isinf,
    "isnan": np.isnan,
    "log": np.log,
    "log2": np.log2,
    "nearbyint": np.rint,
    "recip": lambda x: 1 / x,
    "rsqrt": lambda x: x**-0.5,
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "sin": np.sin,
    "sqrt": np.sqrt,
    "tan": np.tan,
    "tanh": np.tanh,
    "add": np.add,
    # A row of minus infinity stays one, so that its softmax is zeros.
    "sub": lambda a, b: np.where(np.isneginf(a), a, a - b),
    "mul": np.multiply,
    "pow": np.power,
    "max": np.maximum,
    "min": np.minimum,
    "max_number": np.fmax,
    "min_number": np.fmin,
    "mod": np.mod,
    "fmod": np.fmod,
    "prelu": lambda x, slope: np.where(x < 0, x * slope, x),
    "sqdiff": lambda a, b: (a - b) ** 2,
    "equal": np.equal,
    "greater": np.greater,
    "less": np.less,
    "logical_and": np.logical_and,
    "logical_or": np.logical_or,
    "logical_xor": np.logical_xor,
    "bitwise_and": lambda a, b: a.astype(int) & b.astype(int),
    "clip": np.clip,
    "where": np.where,
}


@dataclass
class Buffer:
    """An argument or a result, with its whole span of memory."""

    element: str
    shape: tuple
    strides: list
    values: np.ndarray = None
    memory: np.ndarray = None
    # For a result, the error that each element may have.
    bounds: np.ndarray = None

    @property
    def offsets(self):
        return np.tensordot(self.strides, np.indices(self.shape), 1)

    def tobytes(self):
        if self.element != "f4E2M1FN":
            return self.memory.tobytes()
        nibbles = np.resize(self.memory.view(np.uint8), (self.memory.size + 1) // 2 * 2)
        return (nibbles[0::2] | nibbles[1::2] << 4).tobytes()


class Tensor:
    def __init__(self, graph, name, element, values, strides):
        self.graph, self.name, self.element, self.strides = graph, name, element, strides
        self.values = np.asarray(values, float)
        self.shape = self.values.shape

    @property
    def type(self):
        lengths, strides = ("x".join(map(str, part)) for part in (self.shape, self.strides))
        return f"<{lengths}x{self.element}, {strides}>"

    def op(self, name, *others, **attributes):
        """An elementwise op. Numbers become literals, and broadcasts are made explicit."""
        element = self.element
        if name == "where":
            element = next(x.element for x in others if isinstance(x, Tensor))
        given = [x if isinstance(x, Tensor) else self.graph.literal([x], element) for x in others]
        shape = np.broadcast_shapes(self.shape, *(x.shape for x in given))
        operands = [x.broadcast(shape) for x in (self, *given)]
        values = [x.values for x in operands]
        result = (
            divide(*values, element) if name == "div" else ELEMENTWISE[name](*values, **attributes)
        )
        if is_integer(element):
            result = np.asarray(result).astype(np.int64).astype(STORAGE[element])
        return self.graph.emit(name, operands, element, result, attributes)

    def __add__(self, other):
        return self.op("add", other)

    def __sub__(self, other):
        return self.op("sub", other)

    def __mul__(self, other):
        return self.op("mul", other)

    def __truediv__(self, other):
        return self.op("div", other)

    def __gt__(self, other):
        return self.op("greater", other).to("bool")

    def __lt__(self, other):
        return self.op("less", other).to("bool")

    def __matmul__(self, other):
        other = other.broadcast(self.shape[:-2] + other.shape[-2:])
        name, element = "dot", self.element
        if np.dtype(STORAGE[element]).itemsize == 1:
            name, element = "quant_dot", "si32" if is_integer(element) else "f32"
        if is_integer(element):
            exact = self.values.astype(np.int64) @ other.values.astype(np.int64)
            return self.graph.emit(name, [self, other], element, exact.astype(STORAGE[element]))
        return self.graph.emit(name, [self, other], element, self.values @ other.values)

    def convolve(self, filters, stride=1, padding=0, group=1):
        """Along one axis."""
        padded = np.pad(self.values, [(0, 0), (0, 0), (padding, padding)])
        windows = np.lib.stride_tricks.sliding_window_view(padded, filters.shape[2], 2)
        parts = zip(
            np.split(windows[:, :, ::stride], group, 1),
            np.split(filters.values, group),
            strict=True,
        )
        values = np.concatenate([np.einsum("ncxt,fct->nfx", *part) for part in parts], 1)
        fields = {"stride": [stride], "padding": [padding] * 2, "dilation": [1], "group": group}
        if is_integer(self.element):
            return self.graph.emit("quant_convolution", [self, filters], "si32", values, fields)
        return self.graph.emit("convolution", [self, filters], self.element, values, fields)

    def derive(self, name, values, **attributes):
        return self.graph.emit(name, [self], self.element, values, attributes)

    def convert(self, target):
        """Unlike `to`, the values are rounded."""
        values = self.values
        if is_integer(self.element) and is_integer(target):
            values = values.astype(STORAGE[self.element]).astype(STORAGE[target])
        elif target != self.element:
            largest = limits(target)[1]
            values = np.where(
                np.isinf(values), values, np.clip(values, -largest - is_integer(target), largest)
            )
            values = rounded(values, target)
        return self.graph.emit("convert", [self], target, values)

    def to(self, target):
        if target == self.element:
            return self
        element, values = target, self.values
        if target == "bool":
            element, values = "si8", values != 0
        elif is_integer(target):
            values = np.trunc(np.clip(values, *limits(target)))
        else:
            values = np.where(np.isinf(values), values, np.clip(values, *limits(target)))
        return self.graph.emit(
            "convert", [self], element, values, {"target_type": TYPE_CODES[target]}
        )

    def reshape(self, *dims):
        return self.derive("reshape", self.values.reshape(dims), dims=list(dims))

    def transpose(self, *order):
        return self.derive("transpose", self.values.transpose(order), permutation=list(order))

    @property
    def t(self):
        rank = len(self.shape)
        return self.transpose(*range(rank - 2), rank - 1, rank - 2)

    def slice(self, axis, start, end):
        values = self.values.take(range(start, end), axis)
        return self.derive("slice", values, axes=[axis], starts=[start], ends=[end])

    def broadcast(self, shape, axis=None):
        if axis is not None:
            padded = self.values.reshape(self.shape + (1,) * (len(shape) - len(self.shape) - axis))
            values = np.broadcast_to(padded, shape)
            return self.derive("broadcast", values, axis=axis, out_lens=list(shape))
        if tuple(shape) == self.shape:
            return self
        values = np.broadcast_to(self.values, shape)
        return self.derive("multibroadcast", values, out_dyn_dims=[], out_lens=list(shape))

    def repeat(self, axis, count):
        before, after = self.shape[: axis + 1], self.shape[axis + 1 :]
        spread = self.reshape(*before, 1, *after).broadcast((*before, count, *after))
        return spread.reshape(*before[:-1], before[-1] * count, *after)

    def concat(self, axis, *others):
        values = np.concatenate([x.values for x in (self, *others)], axis)
        return self.graph.emit("concat", [self, *others], self.element, values, {"axis": axis})

    def pad(self, widths, mode="constant", value=0.0):
        filler = {"constant_values": value} if mode == "constant" else {}
        return self.derive(
            "pad",
            np.pad(self.values, widths, mode, **filler),
            pads=np.transpose(widths).ravel().tolist(),
            mode=["constant", "reflect", "edge"].index(mode),
            value=value,
        )

    def reverse(self, *axes):
        return self.derive("reverse", np.flip(self.values, axes), axes=list(axes))

    def step(self, axis, step):
        values = self.values.take(range(0, self.shape[axis], step), axis)
        return self.derive("step", values, axes=[axis], steps=[step])

    def bit_cast(self, target):
        values = self.values.astype(STORAGE[self.element]).view(STORAGE[target])
        return self.graph.emit("bit_cast", [self], target, values)

    def reduce(self, kind, *axes):
        axes = [axis % len(self.shape) for axis in axes or [-1]]
        values = getattr(self.values, kind)(tuple(axes), keepdims=True)
        if is_integer(self.element):
            values = np.trunc(values * 1.0).astype(np.int64).astype(STORAGE[self.element])
        return self.derive(f"reduce_{kind}", values, axes=axes)

    def softmax(self, axis=-1):
        weights = np.exp(ELEMENTWISE["sub"](self.values, self.values.max(axis, keepdims=True)))
        values = divide(weights, weights.sum(axis, keepdims=True), "f32")
        return self.derive("softmax", values, axis=axis % len(self.shape))

    def unpack(self):
        raw = self.values.astype(int)
        nibbles = np.stack([raw & 15, raw >> 4 & 15], -1).reshape(*self.shape[:-1], -1)
        values = nibbles - 16 * (nibbles > 7) * (self.element == "si8")
        return self.derive("unpack", values, axis=len(self.shape) - 1)

    def gather(self, indices, axis):
        values = self.values.take(indices.values.astype(int), axis)
        return self.graph.emit("gather", [self, indices], self.element, values, {"axis": axis})

    def dequantize(self, scale, *zero):
        operands = [x.broadcast(self.shape) for x in (self, scale, *zero)]
        values = (self.values - sum(x.values for x in zero)) * scale.values
        return self.graph.emit("dequantizelinear", operands, scale.element, values)

    def quantize(self, element, scale, *zero):
        operands = [x.broadcast(self.shape) for x in (self, scale, *zero)]
        values = self.values / scale.values
        values = (np.rint(values) if is_integer(element) else values) + sum(x.values for x in zero)
        values = np.clip(values, *limits(element)).astype(STORAGE[element])
        return self.graph.emit("quantizelinear", operands, element, values)


class Graph:
    def __init__(self, name):
        self.name = name
        self.random = np.random.default_rng(zlib.crc32(name.encode()))
        self.arguments, self.results, self.lines = [], [], []
        self.parameters, self.returned = [], []
        self.attributes = ""
        # Whether the CPU reference must agree as well.
        self.verifies = False
        # If set, it changes the values of each op.
        self.disturb = None

    def argument(self, element, *shape, strides=None, values=None, span=None):
        """Random within `span` unless `values` are given."""
        buffer = Buffer(element, shape, strides or row_major(shape))
        size = buffer.offsets.max() + 1
        if is_integer(element):
            low, high = limits(element)
            memory = self.random.integers(*span or (max(low, -128), min(high, 255) + 1), size)
        else:
            memory = self.random.uniform(*span or (-1, 1), size)
        buffer.memory = memory.astype(STORAGE[element])
        if values is not None:
            buffer.memory[buffer.offsets] = np.asarray(values, float).astype(STORAGE[element])
        self.arguments.append(buffer)
        name, values = f"%arg{len(self.parameters)}", buffer.memory[buffer.offsets]
        self.parameters.append(Tensor(self, name, element, values, buffer.strides))
        return self.parameters[-1]

    def iota(self, length):
        value = self.emit("iota", [], "si32", np.arange(length))
        self.lines[-1] = self.lines[-1].replace(" -> ", "")
        return value

    def literal(self, values, element, strides=None):
        """The payload is the memory. It has the literal's lengths unless gaps make it longer."""
        shape = np.shape(values)
        buffer = Buffer(element, shape, strides or row_major(shape))
        size = max(buffer.offsets.max() + 1, math.prod(shape))
        memory = np.ones(size, STORAGE[element])
        memory[buffer.offsets] = np.asarray(values, float).astype(STORAGE[element])
        result = Tensor(
            self, f"%{len(self.lines)}", element, memory[buffer.offsets], buffer.strides
        )
        tensor = "x".join([*map(str, shape if size == math.prod(shape) else [size]), element])
        payload = f'dense<"0x{memory.tobytes().hex()}"> : tensor<{tensor}>'
        self.lines.append(f"{result.name} = migraphx.literal({payload}) : {result.type}")
        return result

    def emit(self, name, operands, element, values, attributes=None, strides=None):
        strides = strides or list(self.random.integers(0, 99, np.ndim(values)))
        values = self.disturb(values) if self.disturb and not is_integer(element) else values
        result = Tensor(self, f"%{len(self.lines)}", element, values, strides)
        types = [x.type for x in operands]
        fields = ", ".join(f"{key} = {value}" for key, value in (attributes or {}).items())
        self.lines.append(
            f"{result.name} = migraphx.{name} {', '.join(x.name for x in operands)} {{{fields}}}"
            f" : {', '.join(types)} {'to' if name == 'convert' else '->'} {result.type}"
        )
        return result

    def scaled_dot(self, a, a_scale, b, b_scale):
        values = (a.values * a_scale.values) @ (b.values * b_scale.values)
        result = Tensor(self, f"%{len(self.lines)}", "f32", values, row_major(values.shape))
        self.lines.append(
            f"{result.name} = migraphx.quant_dot {a.name} scaled by {a_scale.name}, {b.name} scaled"
            f" by {b_scale.name} : {a.type} scaled by !migraphx.shaped{a_scale.type}, {b.type}"
            f" scaled by !migraphx.shaped{b_scale.type} -> {result.type}"
        )
        return result

    def result(self, tensor, strides=None, bounds=None):
        """Without `bounds`, the error may be a share of the largest element."""
        strides = strides or row_major(tensor.shape)
        tensor = self.emit(
            "reshape",
            [tensor],
            tensor.element,
            tensor.values,
            {"dims": list(tensor.shape)},
            strides,
        )
        buffer = Buffer(tensor.element, tensor.shape, strides, tensor.values, bounds=bounds)
        poison = 77 if is_integer(tensor.element) else np.nan
        buffer.memory = np.full(buffer.offsets.max() + 1, poison).astype(STORAGE[tensor.element])
        self.results.append(buffer)
        self.returned.append(tensor)

    def text(self, arch):
        parameters = ", ".join(f"{x.name}: !migraphx.shaped{x.type}" for x in self.parameters)
        types = ", ".join(f"!migraphx.shaped{x.type}" for x in self.returned)
        attributes = f'rock.kernel = "mixr", rock.arch = "{arch}"{self.attributes}'
        ending = f"return {', '.join(x.name for x in self.returned)} : {types}"
        body = "".join(f"  {line}\n" for line in [*self.lines, ending])
        signature = f"@{self.name}({parameters}) -> ({types})"
        return f"func.func {signature} attributes {{{attributes}}} {{\n{body}}}\n"
