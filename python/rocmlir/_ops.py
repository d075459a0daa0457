"""GEMM and attention. Each kernel is compiled for its arrays' own shapes and strides."""

import math
from collections.abc import Sequence
from itertools import zip_longest

from rocmlir import _native
from rocmlir._cache import compile_text
from rocmlir._calls import Dispatcher, Layout, Plan, Shape
from rocmlir._frameworks import Array, element_type
from rocmlir._text import KernelText, memref

FLOATS = ("f16", "bf16", "f32")


def broadcast(first: Shape, second: Shape) -> Shape:
    pairs = list(zip_longest(reversed(first), reversed(second), fillvalue=1))
    if any(a != b and 1 not in (a, b) for a, b in pairs):
        raise ValueError(f"the shapes {first} and {second} do not broadcast")
    return tuple(max(pair) for pair in reversed(pairs))


def _choose_result(given: Sequence[Layout], dtype: str, shape: Shape) -> Layout:
    if given and given[0].may_repeat_elements():
        raise ValueError("the elements of a result overlap one another")
    if given and given[0].shape != shape:
        raise ValueError(f"out has the shape {given[0].shape}, but the result has {shape}")
    return given[0] if given else Layout.row_major(dtype, shape)


def gemm_shape(a: Shape, b: Shape) -> Shape:
    if min(len(a), len(b)) < 2 or a[-1] != b[-2]:
        raise ValueError(f"gemm needs (..., M, K) and (..., K, N), not {a} and {b}")
    return (*broadcast(a[:-2], b[:-2]), a[-2], b[-1])


def gemm_type(a: str, b: str) -> str:
    return "i32" if a == "i8" else a if a == b and a in FLOATS else "f32"


def _plan_gemm(
    layouts: Sequence[Layout], device: _native.Device, options: tuple[object, str | None]
) -> Plan:
    out_dtype, perf_config = options
    a, b, *given = layouts
    dtype = gemm_type(a.dtype, b.dtype) if out_dtype is None else element_type(out_dtype)
    c = _choose_result(given, dtype, gemm_shape(a.shape, b.shape))
    if out_dtype is not None and c.dtype != dtype:
        raise TypeError(f"out holds {c.dtype}, but out_dtype is {dtype}")
    text = KernelText()
    x, y, z = (text.argument(m, c.shape[:-2], m.shape[-2:]) for m in (a, b, c))
    types = f"{text.types[z]} = {text.types[x]} * {text.types[y]}"
    source = text.finish("gemm", device, f"rock.gemm {z} = {x} * {y} storeMethod = set : {types}")
    return Plan(compile_text(source, None, perf_config), range(3), [] if given else [c])


def attention_shape(q: Shape, k: Shape, v: Shape) -> Shape:
    fits = len(q) == len(k) >= 2 and k[:-1] == v[:-1] and q[-1] == k[-1] and q[:-3] == k[:-3]
    if not fits or (len(q) > 2 and q[-3] % k[-3]):
        raise ValueError(
            "attention needs (..., Hq, Sq, D), (..., Hkv, Sk, D) and (..., Hkv, Sk, Dv), with Hq a "
            f"multiple of Hkv, not {q}, {k} and {v}"
        )
    return (*q[:-1], v[-1])


def _score_region(shape: Shape, scale: float, bias: str | None, bias_dtype: str) -> str:
    """Scales the scores and adds the bias, in f32."""
    scores, extra = memref("f32", shape), memref(bias_dtype, shape)
    maps = ", ".join(["affine_map<(g, m, n) -> (g, m, n)>"] * (3 if bias else 2))
    steps = [f"%scale = arith.constant {scale:.9e} : f32", "%scaled = arith.mulf %x, %scale : f32"]
    if bias and bias_dtype != "f32":
        steps.append(f"%wide = arith.extf %y : {bias_dtype} to f32")
    if bias:
        steps.append(f"%sum = arith.addf %scaled, {'%y' if bias_dtype == 'f32' else '%wide'} : f32")
    steps.append(f"linalg.yield {'%sum' if bias else '%scaled'} : f32")

    def with_bias(text: str) -> str:
        return text if bias else ""

    return f"""qk = elementwise {with_bias(f"otherIns({bias} : {extra})")} {{
    ^bb0(%raw: {scores}{with_bias(f", %bias: {extra}")}, %scores: {scores}):
      linalg.generic {{indexing_maps = [{maps}],
                      iterator_types = ["parallel", "parallel", "parallel"]}}
          ins(%raw{with_bias(", %bias")} : {scores}{with_bias(f", {extra}")})
          outs(%scores : {scores}) {{
      ^bb0(%x: f32{with_bias(f", %y: {bias_dtype}")}, %unused: f32):
        {(chr(10) + " " * 8).join(steps)}
      }}
      rock.yield
    }}"""


def _plan_attention(
    layouts: Sequence[Layout],
    device: _native.Device,
    options: tuple[float | None, bool, bool, bool, str | None],
) -> Plan:
    scale, causal, has_bias, return_lse, perf_config = options
    q, k, v = layouts[:3]
    biases, given = layouts[3 : 3 + has_bias], layouts[3 + has_bias :]
    out = _choose_result(given, q.dtype, attention_shape(q.shape, k.shape, v.shape))
    if not q.dtype == k.dtype == v.dtype or any(x.dtype not in FLOATS for x in layouts):
        kinds = ", ".join(layout.dtype for layout in layouts)
        raise TypeError(f"attention takes f16, bf16 or f32, the same for q, k and v, not {kinds}")
    scale = q.shape[-1] ** -0.5 if scale is None else float(scale)
    if not abs(scale) < 2.0**127:
        raise ValueError(f"the scale must be a finite f32, not {scale}")

    text = KernelText()
    batch, scores = q.shape[:-2], (q.shape[-2], k.shape[-2])
    queries, keys, values = (text.argument(x, x.shape[:-2], x.shape[-2:]) for x in (q, k, v))
    clauses = [f"qk = {queries} * tr {keys} : {text.types[queries]}, {text.types[keys]}"]
    if biases and broadcast(biases[0].shape, batch + scores) != batch + scores:
        raise ValueError(f"a bias of {biases[0].shape} does not broadcast to {batch + scores}")
    bias = text.argument(biases[0], batch, scores) if biases else None
    result = text.argument(out, batch, out.shape[-2:])
    results = [] if given else [out]
    if causal:
        clauses.append("causal")
    if return_lse:
        results.append(Layout.row_major("f32", q.shape[:-1]))
        lse = text.argument(results[-1], batch, scores[:1])
        clauses.append(f"lse = {lse} : {text.types[lse]}")
    bias_dtype = biases[0].dtype if biases else "f32"
    clauses.append(_score_region((math.prod(batch), *scores), scale, bias, bias_dtype))
    types = f"{text.types[values]} -> {text.types[result]}"
    clauses.append(f"{result} = softmax(qk) * {values} : {types}")
    heads = [x.shape[-3] if batch else 1 for x in (q, k)]
    attributes = f"numHeadsQ = {heads[0]} : i32, numHeadsKV = {heads[1]} : i32"
    operation = "rock.attention {\n    " + "\n    ".join(clauses) + f"\n  }} {{{attributes}}}"
    package = compile_text(text.finish("attention", device, operation), None, perf_config)
    return Plan(package, range(len(text.arguments)), results)


_gemm = Dispatcher(_plan_gemm)
_attention = Dispatcher(_plan_attention)


def gemm(
    a: Array,
    b: Array,
    *,
    out: Array | None = None,
    out_dtype: object = None,
    arch: str | None = None,
    perf_config: str | None = None,
    stream: int | None = None,
) -> Array:
    """a @ b for (..., M, K) and (..., K, N), with the batch axes broadcast.

    Sums are kept in f32 or i32. The result has the inputs' type; i8 gives i32, and 8-bit floats or
    mixed types give f32.
    """
    outputs = () if out is None else (out,)
    return _gemm((a, b), outputs, (out_dtype, perf_config), arch, stream)[0][0]


def attention(
    q: Array,
    k: Array,
    v: Array,
    *,
    bias: Array | None = None,
    scale: float | None = None,
    causal: bool = False,
    return_lse: bool = False,
    out: Array | None = None,
    arch: str | None = None,
    perf_config: str | None = None,
    stream: int | None = None,
) -> Array:
    """softmax(scale * q @ k^T + bias) @ v for (..., heads, sequence, head size) arrays.

    The scale defaults to 1 / sqrt(head size). k and v may have fewer heads than q. `causal` hides
    key j from query i if j > i. `return_lse` gives a pair, with each row's log-sum-exp in f32.
    """
    inputs = (q, k, v) if bias is None else (q, k, v, bias)
    options = scale, causal, bias is not None, return_lse, perf_config
    results = _attention(inputs, () if out is None else (out,), options, arch, stream)[0]
    return tuple(results) if return_lse else results[0]
