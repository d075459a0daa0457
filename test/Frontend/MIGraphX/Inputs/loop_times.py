"""Estimates graphs of real sizes on gfx942. Each fails at about three times what it takes today.

A value that loses its table in LDS still gives the right result, but costs far more than that.
"""

import re

from graph import Graph
from judge import call


def scores(g, batch=12, queries=384, keys=384):
    return (g.argument("f16", batch, queries, 64) @ g.argument("f16", batch, keys, 64).t).to("f32")


def attend(g, weights):
    return weights.to("f16") @ g.argument("f16", weights.shape[0], weights.shape[2], 64)


def maximum_subtracted(g):
    x = scores(g)
    return attend(g, (x - x.reduce("max")).softmax())


def layer_norm_of_scores(g):
    x = scores(g)
    x = x - x.reduce("mean")
    return attend(g, (x * ((x * x).reduce("mean") + 1e-5).op("rsqrt")).softmax())


def slot_attention(g):
    weights = scores(g, 8, 7, 4096).softmax(1) + 1e-8
    return attend(g, weights / weights.reduce("sum"))


def box_regression(g):
    logits = (g.argument("f16", 8400, 64) @ g.argument("f16", 64, 64)).reshape(33600, 16)
    return logits.softmax() @ g.argument("f16", 16, 1)


def bytes_of(element):
    return lambda g: g.argument(element, 384, 768) @ g.argument("si8", 768, 3072)


MOST_MICROSECONDS = {
    "attention": (lambda g: attend(g, scores(g).softmax()), 25),
    "maximum_subtracted": (maximum_subtracted, 25),
    "layer_norm_of_scores": (layer_norm_of_scores, 500),
    "softmax_over_heads": (lambda g: attend(g, scores(g).softmax(0)), 300),
    "softmax_over_queries": (lambda g: attend(g, scores(g).softmax(1)), 20000),
    "slot_attention": (slot_attention, 4000),
    "box_regression": (box_regression, 50),
    "dot_of_si32": (lambda g: g.argument("si32", 384, 768) @ g.argument("si32", 768, 768), 250),
    "product_of_si8": (bytes_of("si8"), 25),
    "product_of_ui8": (bytes_of("ui8"), 70),
}

for name, (build, most) in MOST_MICROSECONDS.items():
    graph = Graph(name)
    graph.result(build(graph))
    report = call("rocmlir-run", "--estimate", text=graph.text("gfx942"))
    microseconds = float(re.search(r"([\d.]+) us estimated", report)[1])
    print(f"{name:24}{microseconds:10.1f} us estimated", flush=True)
    assert microseconds <= most, f"over {most} us"
