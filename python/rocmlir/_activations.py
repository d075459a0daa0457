"""The activations of a linear layer, on f32 elements."""

import math
from collections.abc import Callable

from rocmlir._text import Body


def _relu(body: Body, x: str) -> str:
    return body.op("arith.maximumf", x, body.real(0))


def _tanh(body: Body, x: str) -> str:
    return body.op("math.tanh", x)


def _gate(body: Body, value: str, x: str, steepness: float = 1) -> str:
    """value * sigmoid(steepness * x)"""
    decay = body.op("math.exp", body.op("arith.mulf", x, body.real(-steepness)))
    return body.op("arith.divf", value, body.op("arith.addf", decay, body.real(1)))


def _sigmoid(body: Body, x: str) -> str:
    return _gate(body, body.real(1), x)


def _silu(body: Body, x: str) -> str:
    return _gate(body, x, x)


def _gelu(body: Body, x: str) -> str:
    erf = body.op("math.erf", body.op("arith.mulf", x, body.real(math.sqrt(0.5))))
    half = body.op("arith.mulf", x, body.real(0.5))
    return body.op("arith.mulf", half, body.op("arith.addf", erf, body.real(1)))


def _gelu_tanh(body: Body, x: str) -> str:
    """(1 + tanh(y)) / 2 is sigmoid(2y)."""
    square = body.op("arith.mulf", body.op("arith.mulf", x, x), body.real(0.044715))
    cubic = body.op("arith.mulf", x, body.op("arith.addf", square, body.real(1)))
    return _gate(body, x, cubic, math.sqrt(8 / math.pi))


def _swiglu(body: Body, gate: str, up: str) -> str:
    return body.op("arith.mulf", _silu(body, gate), up)


def _geglu(body: Body, gate: str, up: str) -> str:
    return body.op("arith.mulf", _gelu(body, gate), up)


def _clamped_swiglu(body: Body, gate: str, up: str) -> str:
    gate = body.op("arith.minimumf", gate, body.real(7))
    up = body.op("arith.maximumf", body.op("arith.minimumf", up, body.real(7)), body.real(-7))
    opened = _gate(body, gate, gate, 1.702)
    return body.op("arith.mulf", opened, body.op("arith.addf", up, body.real(1)))


PLAIN: dict[str, Callable[[Body, str], str]] = {
    "relu": _relu,
    "gelu": _gelu,
    "gelu_tanh": _gelu_tanh,
    "silu": _silu,
    "sigmoid": _sigmoid,
    "tanh": _tanh,
}
GATED: dict[str, Callable[[Body, str, str], str]] = {
    "swiglu": _swiglu,
    "geglu": _geglu,
    "clamped_swiglu": _clamped_swiglu,
}
