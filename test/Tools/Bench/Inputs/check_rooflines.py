"""The results of small-model.tsv, against work that is counted here."""

import json
import math
import sys
from pathlib import Path

results = json.loads(Path(sys.argv[1]).read_text())["results"]
rows = {row["workload"].removeprefix("small-model/"): row for row in results}
assert len(rows) == len(results), "a workload ran on a chip that it does not name"
time = {name: row["ours"]["microseconds"] for name, row in rows.items()}

QUERIES_AND_RESULT = 2 * (2 * 8 * 64 * 2)
KEYS = 1024 + 2560 + 4096
# FLOPs, bytes, and the peak TFLOP/s.
WORK = {
    "mxfp4": (2 * 32 * 32 * 256, 2 * 32 * (128 + 8) + 32 * 32 * 2, 10066),
    "block": (2 * 4096**2 * 1024, 2 * 4096 * 1024 + (4096 + 32) * 8 * 4 + 4096**2 * 2, 2615),
    "cold": (2 * 16 * 38912 * 2048, 2 * (16 * 2048 + 38912 * 2048 + 16 * 38912), 1307),
    "long": (4 * 2 * 8 * 4096 * 64, 2 * (4096 * 2 * 128 * 2 + 256 * 4) + QUERIES_AND_RESULT, 1307),
    "window": (4 * 2 * 8 * 128 * 64, 2 * (128 * 2 * 128 * 2 + 8 * 4) + QUERIES_AND_RESULT, 1307),
    "split": (2 * 8 * KEYS * (96 + 64), KEYS * 96 * 2 + 3 * 8 * (96 + 64) * 2, 1307),
    "summed": (2 * 2 * 64 * 256 * 128, 2 * ((64 + 256) * 128 + (64 + 256) * 4), 2615),
}
for name, (flops, least_bytes, peak) in WORK.items():
    roofline, bandwidth = rows[name]["roofline"], 6.4 if rows[name]["arch"] == "gfx950" else 4.2
    assert (roofline["flops"], roofline["bytes"]) == (flops, least_bytes), (name, roofline)
    least = max(flops / peak, least_bytes / bandwidth) / 1e6
    assert math.isclose(roofline["share"], least / time[name], rel_tol=1e-3), name
    assert roofline["bound"] == ("matrix" if name == "block" else "memory")
    assert roofline["share"] < 1
    assert (rows[name]["ours"]["other_launch_microseconds"] > 3) == (name in ("split", "summed"))
    assert bool(rows[name]["triton"]) == (name == "mxfp4")

# With lengths of zero, both kernels would stop after their first tile.
assert rows["long"]["ours"]["cycles"] > 3 * rows["window"]["ours"]["cycles"]
assert time["cold"] > time["warm"]
