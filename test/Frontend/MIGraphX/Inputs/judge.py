"""Runs cases through the tools, and judges what was recognised and what was computed.

A case is a function that fills a Graph. `has` and `lacks` are patterns for its lowered text.
`loops` says whether it must run as plain loops or by a recipe; with None it may do either.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from graph import Graph, is_integer, rounded

CHIPS = ["gfx90a", "gfx942", "gfx950"]
# The largest error allowed, as a share of the largest expected magnitude.
TOLERANCES = {"f64": 1e-12, "f32": 1e-4, "f16": 4e-3, "bf16": 2e-2}
CASES = []


def case(*variants, has=(), lacks=(), chips=CHIPS, tuned=False, loops=False):
    """Adds one case for each variant, a tuple of further arguments or a single one."""

    def add(build):
        for variant in variants or [()]:
            arguments = variant if isinstance(variant, tuple) else (variant,)
            name = re.sub(r"\W+", "_", "_".join(map(str, [build.__name__, *arguments])))
            CASES.append((name, build, arguments, has, lacks, chips, tuned, loops))
        return build

    return add


def seeds(count):
    """SEED and GRAPHS in the environment replace the first seed and the count."""
    first = int(os.environ.get("SEED", "0"))
    return range(first, first + int(os.environ.get("GRAPHS", count)))


def call(*command, text=None):
    run = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
    assert run.returncode == 0, f"{command[0]} failed: {run.stderr[:600]}"
    return run.stdout


def compare_each(result, got):
    """A value may be anything that the ends of its bound round to."""
    wanted = result.values
    bounds = np.where(np.isfinite(wanted), result.bounds, 0)
    low, high = (rounded(wanted + side * bounds, result.element) for side in (-1, 1))
    right = (got == wanted) | (low <= got) & (got <= high) | np.isnan(low) & np.isnan(got)
    for place in np.argwhere(~right)[:1]:
        first = f"{place} is {got[tuple(place)]}, not {wanted[tuple(place)]}"
        raise AssertionError(
            f"{(~right).sum()} of {right.size} {result.element} are wrong: {first}"
        )


def compare(result, after, tolerance, has_floats):
    gaps = np.ones(after.size, bool)
    gaps[result.offsets] = False
    assert after[gaps].tobytes() == result.memory[gaps].tobytes(), "a gap was written"
    got, finite = after[result.offsets].astype(float), np.isfinite(result.values)
    if result.bounds is not None:
        return compare_each(result, got)
    assert not np.isnan(result.values).any(), "the case expects NaN"
    assert np.array_equal(got[~finite], result.values[~finite]), "infinities differ"
    error, size = np.abs(got - result.values)[finite], np.abs(result.values[finite])
    if is_integer(result.element) or result.element not in TOLERANCES:
        # A value on a tie may be quantised the other way.
        step = int(has_floats) if is_integer(result.element) else size / 7
        assert (error <= step).all() and np.mean(error > 0) < 0.01, f"off by {error.max()}"
    else:
        assert error.max() <= tolerance * size.max(), f"error {error.max() / size.max():.2g}"


def run(graph, chip, *flags):
    buffers, first = graph.arguments + graph.results, len(graph.arguments)
    tolerance = max(TOLERANCES.get(buffer.element, 0) for buffer in buffers)
    has_floats = any(re.search(r"xb?f\d", line) for line in graph.lines)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "graph.mlir").write_text(graph.text(chip))
        for i, buffer in enumerate(buffers):
            (folder / f"in{i}").write_bytes(buffer.tobytes())
            flags += (f"--arg={i}={folder}/in{i}",) + (f"--out={i}={folder}/out{i}",) * (i >= first)
        call(
            "rocmlir-run",
            "--device=sim",
            folder / "graph.mlir",
            *flags,
            *["--verify"] * graph.verifies,
        )
        for i, result in enumerate(graph.results, first):
            try:
                after = np.fromfile(folder / f"out{i}", result.memory.dtype)
                compare(result, after, tolerance, has_floats)
            except AssertionError as error:
                raise AssertionError(f"result {i - first}: {error}") from None


def check_way(graph, chip, loops):
    """Loops are right too, so only this shows that a recipe has stopped taking a graph."""
    if loops is not None:
        steps = call("rocmlir-opt", "--migraphx-to-rock", "--rock-normalize", text=graph.text(chip))
        assert ('"-loops' in steps) == loops, "takes a recipe" if loops else "takes plain loops"


def check(graph, chip, has, lacks, every_candidate):
    if has or lacks or every_candidate:
        lowered = call("rocmlir-opt", "--migraphx-to-rock", text=graph.text(chip))
        body = lowered.replace(graph.name, "")
        for pattern in has:
            assert re.search(pattern, body), f"no {pattern}"
        for pattern in lacks:
            assert not re.search(pattern, body), f"found {pattern}"
    if not every_candidate:
        return run(graph, chip)
    candidates = call("rocmlir-gen", "--emit-tuning-space=quick", "-", text=lowered).split()
    assert candidates, "no candidate"
    for candidate in candidates:
        try:
            run(graph, chip, f"--perf-config={candidate}")
        except AssertionError as error:
            raise AssertionError(f"{candidate}: {error}") from None


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("pattern", nargs="?", default="", help="run the cases that match")
    parser.add_argument("--all-chips", action="store_true", help="by default, chips take turns")
    parser.add_argument("--candidates", action="store_true", help="the quick list of tuned cases")
    parser.add_argument("--hopper", action="store_true", help="only compile, for sm_90")
    parser.add_argument("--print", action="store_true", help="print the functions instead")
    options = parser.parse_args()
    passed, failed = 0, 0
    for turn, (name, build, arguments, has, lacks, chips, tuned, loops) in enumerate(CASES):
        if not re.search(options.pattern, name) or (options.candidates and not tuned):
            continue
        graph = Graph(name)
        with np.errstate(all="ignore"):
            build(graph, *arguments)
            for chip in chips if options.all_chips else [chips[turn % len(chips)]]:
                try:
                    if options.print:
                        print(graph.text(chip))
                    elif options.hopper:
                        call(
                            "rocmlir-driver",
                            "-kernel-pipeline=migraphx,gpu,binary",
                            text=graph.text("sm_90"),
                        )
                    else:
                        check_way(graph, chip, loops)
                        check(graph, chip, has, lacks, options.candidates)
                    passed += 1
                except AssertionError as error:
                    print(f"{name} on {chip}: {error}", flush=True)
                    failed += 1
    print(f"// {passed} passed, {failed} failed")
    sys.exit(failed > 0 or passed == 0)
