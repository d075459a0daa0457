"""Both sides of one 64x64x64 GEMM are rated by its FLOPs, and the plot shows their ratio."""

import json
import math
import sys
from pathlib import Path
from xml.etree import ElementTree

document = json.loads(Path(sys.argv[1]).read_text())
(row,) = document["results"]
ours, triton = row["ours"], row["triton"]
for side in (ours, triton):
    assert math.isclose(side["teraflops"] * side["microseconds"] * 1e6, 2 * 64**3)
    assert side["spills"] == 0 and side["compile_seconds"] > 0
assert triton["tried"] > 1 and triton["config"]["trans_b"]
assert math.isclose(row["speedup"], triton["microseconds"] / ours["microseconds"])
assert math.isclose(document["summary"]["gfx942"]["geometric_mean"], row["speedup"])
labels = [element.text for element in ElementTree.parse(sys.argv[2]).iter()]
assert "a<b|c" in labels and f"{row['speedup']:.2f}" in labels
