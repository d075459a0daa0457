"""The fit finds constants that were planted in the times, and does not look at held-out rows."""

import re
from dataclasses import replace
from pathlib import Path

from benchmarks.calibration import assembly_rows, fit

SIMULATOR, PLANTED = Path("rocmlir-sim"), {"memory-ns": 250, "launch-us": 5}
short = [row for row in assembly_rows.read_wheel() if row.microseconds < 15 and not row.held_out]
rows = [
    replace(row, microseconds=row.microseconds * row.ratio(SIMULATOR, PLANTED))
    for row in assembly_rows.spread(short, 30)
]
assert min(row.ratio(SIMULATOR, {}) for row in rows) < 0.75
rows += [replace(row, microseconds=1, held_out=True) for row in rows]
*_, last = fit.fit(rows, SIMULATOR)
found = {name: float(value) for name, value in re.findall(r"--constant=(\S+)=(\S+)", last)}
assert float(last.partition("%")[0]) < 3 and found["memory-ns"] > 150, last
