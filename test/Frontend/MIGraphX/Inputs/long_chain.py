"""Prints 2,000 softmaxes in a row, along alternating axes."""

from graph import Graph

graph = Graph("chain")
x = graph.argument("f32", 8, 8)
for step in range(2000):
    x = x.softmax(step % 2)
graph.result(x)
print(graph.text("gfx942"))
