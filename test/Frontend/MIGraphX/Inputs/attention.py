"""Attention in many spellings. Each must become one rock.attention with the right masks."""

import numpy as np
from judge import case, main

INF = np.inf
FUSED = ["rock.attention"]
EXPLICIT = ["causal", "currentSeqLen"]


def inputs(g, element="f16", batch=(2, 3), queries=19, keys=21, size=24):
    v = g.argument(element, *batch, keys, size + 8)
    k = g.argument(element, *batch, keys, size)
    return g.argument(element, *batch, queries, size), k, v


def softmax(x, spelling="div"):
    """The probabilities and the log-sum-exp."""
    peak = x.reshape(*x.shape).reduce("max")
    weights = (x - peak).op("exp")
    total = weights.reshape(-1, x.shape[-1]).reduce("sum").reshape(*peak.shape)
    lse = total.op("log") + peak
    if spelling == "lse":
        return (x - lse).op("exp"), lse
    return (weights / total if spelling == "div" else total.op("recip") * weights), lse


def finish(g, scores, v):
    g.result(softmax(scores)[0].to(v.element) @ v)


def positions(g, scores, element="si32"):
    queries, keys = scores.shape[-2:]
    rows = g.literal(np.arange(queries), element).reshape(queries, 1)
    return rows, g.literal(np.arange(keys), element)


@case(("div", "f16"), ("recip", "bf16"), ("lse", "f32"), has=FUSED)
def spelled_softmax(g, spelling, element):
    q, k, v = inputs(g, element)
    bias = g.argument(element, 2, 1, 1, 21)
    scores = (bias.to("f32") + (q @ k.t).to("f32")) / 4
    g.result(softmax(scores, spelling)[0].to(element) @ v)


@case("q", "k", "argument", "late", has=FUSED)
def scale_on(g, place):
    q, k, v = inputs(g, batch=(2,))
    scores = (q * 0.5 if place == "q" else q) @ (k.t * 0.5 if place == "k" else k.t)
    if place == "late":
        weights = ((scores - scores.reduce("max")) * 0.5).op("exp")
        return g.result(weights / weights.reduce("sum") @ v)
    g.result((g.argument("f16", 1) * scores if place == "argument" else scores).softmax() @ v)


@case(has=FUSED)
def no_maximum(g):
    q, k, v = inputs(g, "f32", batch=())
    weights = (q @ k.t).op("exp")
    total = weights.reduce("sum")
    g.result(weights / total @ v)
    g.result(total.op("log"))


@case(has=FUSED)
def normalised_last(g):
    q, k, v = inputs(g)
    scores = (q @ k.t).to("f32")
    weights = (scores - scores.reduce("max")).op("exp")
    out = (weights.to("f16") @ v).to("f32") / weights.reduce("sum")
    g.result(out.transpose(0, 2, 1, 3).to("f16"))


@case("row", "all", "mean", "scaled", "biased", "masked", has=FUSED, lacks=["rock.reduce"])
def shifted_before_softmax(g, how):
    g.verifies = True
    q, k, v = inputs(g)
    scores = (q @ k.t).to("f32")
    shift = scores.reduce("mean" if how == "mean" else "max", *[0, 1, 2, 3] * (how == "all"))
    scores = scores - shift
    if how == "scaled":
        scores = scores * 32
    elif how == "biased":
        scores = scores + g.argument("f32", 19, 21)
    elif how == "masked":
        rows, columns = positions(g, scores)
        scores = (columns > rows).op("where", -INF, scores)
    finish(g, scores, v)


@case("column", "clipped", "hidden", loops=True)
def shift_that_counts(g, how):
    q, k, v = inputs(g, "f32")
    scores = q @ k.t
    if how == "hidden":
        # In f32 the mask swallows the scores, and would swallow the bias but for the shift.
        scores = scores * 2.0**-40 + -(2.0**30)
    scores = scores - scores.reduce("max", 2 if how == "column" else 3)
    finish(g, scores.op("max", -1) if how == "clipped" else scores + g.argument("f32", 21), v)


@case("second_mask", "temperature", "mask_of_rows", loops=True)
def shift_of_hidden_rows(g, how):
    q, k, v = inputs(g, "f32")
    lowest = float(np.finfo(np.float32).min)
    padding = np.where(np.arange(19)[:, None] < 3, lowest, np.zeros(21))
    if how == "mask_of_rows":
        mask = g.argument("f32", 19, 21, values=np.where(padding < 0, -INF, 0))
        return finish(g, q @ k.t + mask.reduce("max"), v)
    scores = q @ k.t + g.argument("f32", 19, 21, values=padding)
    scores.values = scores.values.astype(np.float32).astype(float)
    scores = scores - scores.reduce("max")
    rows, columns = positions(g, scores)
    masked = (columns > rows).op("where", lowest, scores)
    finish(g, scores / 0.7 if how == "temperature" else masked, v)


@case(has=FUSED, lacks=["rock.reduce"])
def shift_after_mask(g):
    q, k, v = inputs(g, "f32")
    scores = q @ k.t + g.argument("f32", 19, 21)
    finish(g, scores - scores.reduce("max"), v)


@case("elu", "atan", has=FUSED)
def function_of_scores(g, name):
    q, k, v = inputs(g)
    finish(g, (q @ k.t).op(name), v)


@case("scores", "everything", has=FUSED)
def transposed(g, what):
    q, k, v = inputs(g)
    probabilities = (k @ q.t).softmax(-2)
    g.result(probabilities.t @ v if what == "scores" else v.t @ probabilities)


@case(has=[*FUSED, "numHeadsQ = 3"])
def heads_folded_into_rows(g):
    q, k = g.argument("f16", 2, 3 * 5, 16), g.argument("f16", 2, 16, 33)
    v = g.argument("f16", 2, 1, 33, 8)
    scores = (q @ k).reshape(2, 3, 5, 33) + g.argument("f16", 3, 5, 33)
    g.result(scores.softmax() @ v)


@case(has=FUSED, tuned=True)
def packed_and_strided(g):
    packed = g.argument("f16", 2, 37, 3, 2, 16, strides=[37 * 104, 104, 32, 16, 1])
    q, k, v = (
        packed.slice(2, i, i + 1).reshape(2, 37, 2, 16).transpose(0, 2, 1, 3) for i in range(3)
    )
    keep = g.argument("si8", 2, 1, 1, 37, span=(0, 2))
    scores = keep.op("where", (q @ k.t).reshape(4, 37, 37).reshape(2, 2, 37, 37) * 0.25, -10000)
    out = (scores.to("f32").softmax().to("f16") @ v).op("tanh")
    g.result(out.transpose(0, 2, 1, 3).reshape(2, 37, 32), strides=[37 * 80, 80, 1])


@case(has=FUSED)
def scores_beyond_f16(g):
    q, k = (g.argument("f16", 1, 4, 64, span=(39.9, 40.1)) for _ in range(2))
    finish(g, (q @ k.t).to("f32") * 0.01, g.argument("f16", 1, 4, 8))


@case(has=FUSED)
def one_key(g):
    q, k, v = inputs(g, queries=1, keys=1)
    probabilities, lse = softmax((q @ k.t).to("f32"))
    g.result(probabilities.to("f16") @ v)
    g.result(lse)


@case()
def one_key_without_reductions(g):
    q, k, v = inputs(g, keys=1)
    scores = (q @ k.t).to("f32")
    weights = (scores - scores).op("exp")
    g.result((weights / weights).to("f16") @ v)


@case(has=FUSED)
def int8_scores(g):
    q, k = (g.argument("si8", 2, 17, 32) for _ in range(2))
    scores = (q @ k.t).dequantize(g.literal([1e-4], "f32"))
    finish(g, scores, g.argument("f16", 2, 17, 16))


@case(
    *["ranges", "swapped", "floats", "literal", "added", "selected", "before_scale", "not_less"],
    has=["causal"],
    lacks=["prefixOffset", "arith.select", "memref.global"],
)
def triangle(g, spelling):
    q, k, v = inputs(g, batch=(2,))
    scores = (q @ k.t).to("f32")
    rows, columns = positions(g, scores, "f32" if spelling == "floats" else "si64")
    above = np.triu(np.ones(scores.shape[-2:]), 1)
    masked = {
        "swapped": lambda: (columns < rows + 1).op("where", scores, -INF),
        "literal": lambda: g.literal(1 - above, "si8").op("where", scores, -INF),
        "added": lambda: scores + g.literal(np.where(above, -INF, 0), "f16").to("f32"),
        "selected": lambda: (rows < columns).op("where", -INF, g.literal([0], "f32")) + scores,
        "before_scale": lambda: (columns > rows).op("where", -INF, scores) * 0.3 + 1,
        "not_less": lambda: (columns - 1 < rows).op("not").op("where", -INF, scores),
    }.get(spelling, lambda: (columns > rows).op("where", -INF, scores))()
    finish(g, masked, v)


def mask_by_columns(g, hides_later_keys):
    g.verifies = True
    q, k, v = inputs(g, batch=(2,), queries=21)
    later = np.triu(np.ones((21, 21)), 1)
    hidden = g.literal(later if hides_later_keys else later.T, "si8", strides=[1, 21])
    finish(g, hidden.op("where", -INF, (q @ k.t).to("f32")), v)


case(True, has=["causal"], lacks=["memref.global"])(mask_by_columns)
case(False, has=FUSED, lacks=EXPLICIT)(mask_by_columns)


@case("band", "slopes", has=["causal", "memref.global"])
def more_than_a_triangle(g, kind):
    q, k, v = inputs(g, batch=(2,), queries=21)
    distance = np.arange(21)[:, None] - np.arange(21)
    inside = np.where(distance > 4, -INF, 0) if kind == "band" else distance * -0.25
    finish(g, (q @ k.t).to("f32") + g.literal(np.where(distance < 0, -INF, inside), "f32"), v)


@case("finite", "negative_scale", "one_hole", "under_tanh", "lower", has=FUSED, lacks=EXPLICIT)
def near_miss(g, kind):
    q, k, v = inputs(g, batch=(2,))
    scores = (q @ k.t).to("f32")
    above = np.triu(np.ones(scores.shape[-2:]), 1)
    above[3, 17] = kind != "one_hole"
    hidden = g.literal(1 - above if kind == "lower" else above, "si8")
    scores = hidden.op("where", {"finite": -3, "negative_scale": INF}.get(kind, -INF), scores)
    scores = scores * -1 if kind == "negative_scale" else scores
    finish(g, scores.op("tanh") if kind == "under_tanh" else scores, v)


@case("constant", "argument", has=["causal", "prefixOffset"], lacks=["arith.select"])
def offset_triangle(g, kind):
    q, k, v = inputs(g, queries=5, keys=70)
    scores = (q @ k.t).to("f32")
    rows, columns = positions(g, scores)
    offset = (
        65 if kind == "constant" else g.argument("si32", 2, 1, 1, 1, values=[[[[40]]], [[[-2]]]])
    )
    finish(g, (columns > rows + offset).op("where", -INF, scores), v)


def hide_outside_band(g, scores):
    """The first 0, 100 and all queries of a batch's entries see 9 keys behind them and 4 ahead."""
    ahead = g.iota(scores.shape[-1]) - (rows := g.iota(scores.shape[-2]).reshape(-1, 1))
    count = g.argument("si32", 3, values=[-5, 100, 10**9]).reshape(3, 1, 1, 1)
    hidden = (ahead < -9).op("logical_or", ahead > 4).op("logical_and", rows < count)
    return hidden.op("where", -INF, scores)


@case(has=["causalWindow = 14", "causalQueries", "numHeadsQ = 6"], tuned=True)
def band_of_the_first_queries(g):
    g.verifies = True
    scores, v = cache(g, queries=150, keys=170)
    finish(g, hide_outside_band(g, scores), v)


@case(loops=True)
def band_in_plain_loops(g):
    scores, v = cache(g, queries=110, keys=20)
    out = softmax(hide_outside_band(g, scores))[0].to("f16") @ v
    g.result(out - out.reduce("max"))


def cache(g, queries=1, keys=70):
    """Six query heads on two cached ones."""
    k, v = (g.argument("f16", 3, 2, keys, 16).repeat(1, 3) for _ in range(2))
    q = g.argument("f16", 3, 10, queries, 16).slice(1, 0, 6)
    return (q @ k.t).to("f32") * 0.25, v


GROUPED = ["numHeadsKV = 2", "numHeadsQ = 6", "currentSeqLen"]


@case("last", "count", "clipped", "wide", has=GROUPED, lacks=["arith.select"])
def cache_length(g, kind):
    scores, v = cache(g)
    element = "si64" if kind == "wide" else "si32"
    _, columns = positions(g, scores, element)
    bound = g.argument(element, 3, values=[0, 41, 1000]).broadcast(scores.shape, axis=0)
    if kind == "count":
        return finish(g, (columns < bound).op("where", scores, -INF), v)
    bound = bound.op("clip", 2, 7) if kind == "clipped" else bound
    finish(g, (columns > bound).op("where", -INF, scores), v)


@case(has=GROUPED)
def stale_cache(g):
    stale = np.where(np.arange(40)[:, None] > 8, np.nan, 1)
    k, v = (g.argument("f16", 1, 2, 40, 16) for _ in range(2))
    for buffer in g.arguments:
        buffer.memory[buffer.offsets] *= stale.astype(np.float16)
    scores = (g.argument("f16", 1, 6, 1, 16) @ k.repeat(1, 3).t).to("f32")
    hidden = positions(g, scores)[1] > g.argument("si32", 1, values=[8])
    finish(g, hidden.op("where", -INF, scores), v.repeat(1, 3))


@case("nested", "joined", has=[*GROUPED, "slidingWindowSize = 6"], lacks=["arith.select"])
def window(g, kind):
    scores, v = cache(g)
    _, columns = positions(g, scores)
    last = g.argument("si32", 3, values=[2, 69, 73]).reshape(3, 1, 1, 1)
    early, late = last - 5 - 1 > columns, columns > last
    if kind == "joined":
        return finish(g, early.op("logical_or", late).op("where", -INF, scores), v)
    finish(g, late.op("where", -INF, early.op("where", -INF, scores)), v)


@case(has=[*GROUPED, "causalWindow = 10"], tuned=True)
def prompt_with_window(g):
    scores, v = cache(g, queries=35, keys=40)
    rows, columns = positions(g, scores)
    last = g.argument("si32", 3, values=[34, 20, 0]).reshape(3, 1, 1, 1)
    for hidden in (columns > rows, rows - 9 > columns, columns > last):
        scores = hidden.op("where", -INF, scores)
    probabilities, lse = softmax(scores)
    g.result((lse * 1.442695).to("f16").transpose(0, 2, 1, 3))
    g.result((probabilities.to("f16") @ v).transpose(0, 2, 1, 3).reshape(3, 35, 96))


@case(has=["currentSeqLen", "lse = "])
def split_keys_with_cache(g):
    q, k, v = inputs(g, queries=1, keys=96)
    keys = k.t.reshape(2, 3, 24, 4, 24).transpose(0, 1, 3, 2, 4)
    scores = (q.reshape(2, 3, 1, 1, 24).broadcast((2, 3, 4, 1, 24)) @ keys).to("f32")
    last = g.argument("si32", 2, values=[3, 60]).reshape(2, 1, 1, 1, 1)
    hidden = g.literal(np.arange(96), "si32").reshape(4, 1, 24) > last
    probabilities, lse = softmax(hidden.op("where", -INF, scores))
    g.result(probabilities.to("f16") @ v.reshape(2, 3, 4, 24, 32))
    g.result(lse)


@case(has=["numHeadsKV = 1", "numHeadsQ = 1"])
def heads_repeated_in_turn(g):
    """Head h reads h mod 2, which is not grouped attention."""
    k, v = (g.argument("f16", 1, 2, 9, 8).broadcast((3, 2, 9, 8)).reshape(6, 9, 8) for _ in "kv")
    g.result((g.argument("f16", 6, 4, 8) @ k.t).softmax() @ v)


@case("sigmoid", "none", has=["rock.gemm_elementwise_gemm"])
def two_products(g, between):
    a, b, c = inputs(g, batch=(2,))
    x = a @ b.t
    g.result((x if between == "none" else (x + g.argument("f16", 21)).op(between)) @ c + 1)


main()
