#!/usr/bin/env python3
"""Check and time workloads on a Hopper GPU, beside the peers.

    compare_hopper.py prepare FOLDER [--candidates N] [--configs FILE]
        Compiles each workload's default kernel and tuning candidates. Needs no GPU.
    compare_hopper.py run FOLDER
        Needs the GPU, torch and triton, and no LLVM. Leaves every time in FOLDER/results.json.
    compare_hopper.py all FOLDER
        Both, on a machine that has everything.
    compare_hopper.py assemble FOLDER
        Fails if ptxas spills a register or serialises a wgmma in a default kernel. Needs no GPU.

Every contender works on the same tensors, is checked against PyTorch in f32, and is timed by the
same code. The fastest candidates are timed afresh for the table, taking turns with the peers.
"serial" is the tuned kernel under an ordinary launch, which does not overlap the launch before it.
--workloads takes what rocmlir-bench's WORKLOADS does, such as random:7:50. Attention with heads
above 256, which the libraries lack, is left out.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from benchmarks.hopper_launches import assemble, compile_kernel, load
from benchmarks.suite.measure import run_tool
from benchmarks.suite.problems import Attention
from benchmarks.suite.workloads import ROOT, BadInput, Workload, select

FINALISTS = 4
WIDEST_HEAD = 256
PEER_FLAGS = {"f16", "bf16", "fp8", "i8", "trans-b", "causal", "batch", "queries", "kv-heads"}
OURS = ("default", "tuned", "serial")


def list_kernels(folder: Path, workload: Workload) -> list[Path]:
    """The default comes first."""
    kernels = sorted((folder / workload.name).glob("????.ptx"))
    if not kernels:
        sys.exit(f"error: {folder} holds no kernel for {workload.name}; run `prepare` first")
    return kernels


def prepare(flags: argparse.Namespace, workloads: list[Workload], pool: ThreadPoolExecutor) -> None:
    extra = json.loads(flags.configs.read_text()) if flags.configs else {}

    def build(source: bytes, ptx: Path, config: str) -> None:
        try:
            compile_kernel(flags.bin, source, ptx, config)
        except BadInput as error:
            if not config or "not applicable" not in str(error):
                raise

    jobs = []
    for workload in workloads:
        folder = flags.folder / workload.name
        folder.mkdir(parents=True, exist_ok=True)
        for stale in folder.glob("[0-9][0-9][0-9][0-9].*"):
            stale.unlink()
        generate = [flags.bin / "rocmlir-gen", "-arch=sm_90", *workload.generator_flags()]
        space = [*generate, "-emit-tuning-space=full"]
        ranked = run_tool(space).decode().split() if flags.candidates else []
        listed = extra.get(workload.name, []) + extra.get(workload.op, [])
        source = run_tool(generate)
        for number, config in enumerate(dict.fromkeys(["", *ranked[: flags.candidates], *listed])):
            jobs.append(pool.submit(build, source, folder / f"{number:04}.ptx", config))
    for job in jobs:
        job.result()


def take_turns(calls: dict[str, Callable[[], Any]], replays: int) -> dict[str, float]:
    """The card slows down as it draws power, so each contender has each place in the order once."""
    from benchmarks.peers.nvidia_peers import Replay

    graphs = [(name, Replay(call)) for name, call in calls.items()]
    times: dict[str, list[float]] = {name: [] for name in calls}
    for first in range(len(graphs)):
        for name, graph in graphs[first:] + graphs[:first]:
            times[name].append(graph.microseconds(replays))
    return {name: statistics.median(samples) for name, samples in times.items()}


def compete(contest: Any, kernels: list[Path], pool: ThreadPoolExecutor) -> dict[str, Any]:
    from benchmarks.peers.nvidia_peers import Replay

    trials: list[dict[str, Any]] = []
    for ptx, report in zip(kernels, list(pool.map(assemble, kernels)), strict=True):
        call = load(ptx.with_suffix(".cubin"), contest.tensors)
        config = json.loads(ptx.with_suffix(".json").read_text())["perf_config"]
        trial = {"config": config, "ptx": str(ptx), "error": contest.measure_error(call)}
        trials.append(trial | report | {"microseconds": Replay(call).microseconds(5)})
    right = [trial for trial in trials if trial["error"] < contest.error_limit]
    finalists = sorted(right or trials, key=lambda trial: trial["microseconds"])[:FINALISTS]
    finals = take_turns(
        {
            each["ptx"]: load(Path(each["ptx"]).with_suffix(".cubin"), contest.tensors)
            for each in finalists
        },
        5,
    )
    best = min(finalists, key=lambda trial: finals[trial["ptx"]])

    # From the PTX, as a user's driver would compile it.
    calls = {"default": load(kernels[0], contest.tensors)}
    calls["tuned"] = load(Path(best["ptx"]), contest.tensors)
    calls["serial"] = load(Path(best["ptx"]), contest.tensors, early=False)
    calls |= contest.libraries
    if contest.triton:
        tritons = take_turns({str(i): call for i, call in enumerate(contest.triton)}, 5)
        calls["Triton"] = contest.triton[int(min(tritons, key=tritons.__getitem__))]
    wrong = [
        name
        for name, call in calls.items()
        if not contest.measure_error(call) < contest.error_limit
    ]
    wrong += [trial["config"] for trial in trials if trial not in right]
    times = take_turns(calls, 15)
    return {"microseconds": times, "tuned_config": best["config"], "wrong": wrong, "trials": trials}


def compute_ratios(times: dict[str, float]) -> dict[str, float]:
    """Above 1 we are faster."""
    peers = {"best": min(us for name, us in times.items() if name not in OURS)}
    peers |= {"Triton": times["Triton"]} if "Triton" in times else {}
    return {f"{ours}/{peer}": us / times[ours] for ours in OURS for peer, us in peers.items()}


def format_cells(cells: dict[str, float], digits: int) -> str:
    return "  ".join(f"{name} {value:.{digits}f}" for name, value in cells.items())


def run(flags: argparse.Namespace, workloads: list[Workload], pool: ThreadPoolExecutor) -> bool:
    import torch
    import triton

    if not torch.cuda.is_available() or torch.cuda.get_device_capability() != (9, 0):
        sys.exit("error: the comparison needs a Hopper GPU")
    sys.path.insert(0, str(ROOT))
    from benchmarks.peers.nvidia_peers import make_contest

    card = f"{torch.cuda.get_device_name()}, torch {torch.__version__}, triton {triton.__version__}"
    print(f"{card}; microseconds, then our speed over the peer's")
    contests = [make_contest(w.problem, w.compared and not flags.no_triton) for w in workloads]
    compilations = [partial(call, warmup=True) for each in contests for call in each.triton]
    list(pool.map(lambda job: job(), compilations))

    results: dict[str, Any] = {}
    ratios: dict[str, list[dict[str, float]]] = {}
    for workload, contest in zip(workloads, contests, strict=True):
        result = compete(contest, list_kernels(flags.folder, workload), pool)
        results[workload.name] = result
        (flags.folder / "results.json").write_text(
            json.dumps({"version": 1, "card": card, "results": results})
        )
        kind = workload.op if workload.problem.operand_bits == 16 else workload.dtype
        ratios.setdefault(kind, []).append(compute_ratios(result["microseconds"]))
        print(f"{workload.name:19}", format_cells(result["microseconds"], 1), end=" | ")
        print(format_cells(ratios[kind][-1], 2), "|", result["tuned_config"], flush=True)
        if result["wrong"]:
            print(f"    {len(result['wrong'])} WRONG, among them", *result["wrong"][:4])
    for op, rows in ratios.items():
        columns = {name: [row[name] for row in rows if name in row] for name in rows[0]}
        for title, summarise in ("geometric mean", statistics.geometric_mean), ("lowest", min):
            figures = {name: summarise(column) for name, column in columns.items()}
            print(f"{op}, {len(rows)} problems, {title}:", format_cells(figures, 3))
    return not any(result["wrong"] for result in results.values())


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("step", choices=["prepare", "run", "all", "assemble"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--workloads", default="default", help="sets or names, with commas")
    parser.add_argument("--op", choices=["gemm", "attention"])
    parser.add_argument("--candidates", type=int, default=40, help="of the tuning space (40)")
    parser.add_argument("--configs", type=Path, help="JSON: more candidates, by name or operation")
    parser.add_argument("--no-triton", action="store_true")
    parser.add_argument("--bin", type=Path, default=ROOT / "build/bin")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    flags = parser.parse_args()
    workloads = [each for each in select(flags.workloads) if flags.op in (None, each.op)]
    workloads = [
        each
        for each in workloads
        if not isinstance(problem := each.problem, Attention) or problem.width <= WIDEST_HEAD
    ]
    named = {flag.partition("=")[0] for each in workloads for flag in each.flags}
    if not workloads or named - PEER_FLAGS:
        raise BadInput(
            f"the peers need workloads with only these flags: {', '.join(sorted(PEER_FLAGS))}"
        )
    with ThreadPoolExecutor(flags.jobs) as pool:
        if flags.step == "assemble":
            reports = list(
                pool.map(assemble, [list_kernels(flags.folder, w)[0] for w in workloads])
            )
            for workload, report in zip(workloads, reports, strict=True):
                print(f"{workload.name:19}", format_cells(dict(report), 0))
            return int(any(each["spilled_bytes"] or each["serialised"] for each in reports))
        if flags.step != "run":
            prepare(flags, workloads, pool)
        return int(flags.step != "prepare" and not run(flags, workloads, pool))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except BadInput as bad:
        sys.exit(f"error: {bad}")
    except subprocess.CalledProcessError as failure:
        sys.exit(f"error: {failure.cmd[0]} failed: {failure.stderr.strip()}")
