"""Fits the constants of gfx950's model to the rows that are not held out."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from benchmarks.calibration.assembly_rows import Row, spread

# Each constant's first guess, and a step that moves times by a few percent. Cold rows show only
# the sum of miss-ns and memory-ns, so the first is left to the loops of test/Sim/model.test.
GUESSES = {
    "memory-ns": (60, 40),
    "queue-ns": (160, 80),
    "translation-ns": (300, 400),
    "memory-tbs": (6.4, 0.4),
    "write-cost": (1.2, 0.2),
    "burst-bytes": (3000, 2000),
    "matrix-load": (0.39, 0.04),
    "traffic-load": (0.007, 0.003),
    "start-cycles": (300, 400),
    "launch-us": (3, 0.4),
}
# Of each kind of row, one in this many is enough.
THINNING, ROUNDS = 5, 2
# An error beyond the measurements' own scatter counts in proportion, and not by its square.
SCATTER = 0.08
# Holds back a constant that the rows hardly determine.
DAMPING = 0.004


def choose(rows: Sequence[Row]) -> list[Row]:
    kinds: dict[tuple[str, bool], list[Row]] = {}
    for row in rows:
        if not row.held_out and row.kernels.endswith("MI355X"):
            kinds.setdefault((row.kernels, row.is_short), []).append(row)
    return [row for kind in kinds.values() for row in spread(kind, len(kind) // THINNING + 1)]


def solve(slopes: NDArray[np.float64], errors: NDArray[np.float64]) -> NDArray[np.float64]:
    """The steps that remove most of the errors, by reweighted least squares."""
    steps = np.zeros(slopes.shape[1])
    for _ in range(10):
        weighted = slopes.T / np.maximum(abs(errors + slopes @ steps) / SCATTER, 1)
        normal = weighted @ slopes + DAMPING * np.eye(len(steps))
        steps = np.linalg.solve(normal, -weighted @ errors).astype(np.float64)
    return steps


def fit(rows: Sequence[Row], simulator: Path) -> Iterator[str]:
    """A line for each round of Gauss-Newton on the logarithms of the times."""
    chosen = choose(rows)

    def measure(values: NDArray[np.float64]) -> NDArray[np.float64]:
        constants = dict(zip(GUESSES, values.tolist(), strict=True))
        return np.array([math.log(row.ratio(simulator, constants)) for row in chosen])

    values, units = np.array(list(GUESSES.values())).T
    errors = measure(values)
    for _ in range(ROUNDS):
        slopes = np.array([measure(values + step) - errors for step in np.diag(units)]).T
        values = np.maximum(values + units * solve(slopes, errors), 0)
        errors = measure(values)
        flags = (f"--constant={name}={v:.3g}" for name, v in zip(GUESSES, values, strict=True))
        yield f"{np.sqrt(np.mean(errors**2)):.1%} RMS on {len(chosen)} rows: {' '.join(flags)}"
