"""AMD's hand-written kernels as the peer of a workload, and the table of ratios to them."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import geometric_mean

from benchmarks.peers import aiter_wheel, assembly_launches, assembly_peer
from benchmarks.peers.assembly_launches import Launch
from benchmarks.suite.problems import Attention, Gemm, Problem
from benchmarks.suite.store import Record, digest_file, digest_model, remember

# The flags of a GEMM that ask for more than a product. The others only say how its inputs lie.
EXTRA_WORK = ["experts", "tokens", "bias", "gelu", "relu", "swiglu", "clamped_swiglu"]
EXTRA_WORK += ["row_scale", "sum_rows"]


def launches_of(problem: Problem, arch: str) -> list[Launch]:
    """Raises ValueError if AMD has no kernel for the problem."""
    if isinstance(problem, Gemm):
        has_extras = problem.batch > 1 or any(getattr(problem, name) for name in EXTRA_WORK)
        if (problem.dtype, problem.b_type) != ("mxfp4", "mxfp4") or has_extras:
            raise ValueError("AMD's GEMM is one plain product of mxfp4")
        return assembly_peer.mxfp4_launches(arch, problem.m, problem.n, problem.k)
    sizes = problem.batch, problem.heads, problem.kv_heads, problem.queries, problem.keys
    plain = Attention(problem.heads, problem.keys, problem.width, "bf16", problem.batch)
    plain = replace(plain, queries=problem.queries, kv_heads=problem.kv_heads, split=problem.split)
    if replace(problem, causal=False) != plain:
        raise ValueError("AMD's attention is in bf16, with no mask but a causal one")
    shape = assembly_launches.Attention(*sizes, problem.causal)
    return assembly_peer.attention_launches(arch, shape, problem.width)


def measure(problem: Problem, arch: str, simulator: Path, cache: Path, flags: list[str]) -> Record:
    """The fastest kernel that rounds to nearest, as ours do."""
    nearest: list[Record] = []
    truncating: list[Record] = []
    for launch in launches_of(problem, arch):
        key = [digest_model(simulator), digest_file(launch.code), repr(launch), flags]
        estimate = partial(assembly_launches.estimate, launch, simulator, flags)
        report = remember(cache / "estimates", key, estimate)
        figures = {name: report[name] for name in ("microseconds", "cycles", "mfma_busy", "stalls")}
        side = truncating if assembly_peer.truncates(launch) else nearest
        side.append({"kernel": launch.code.stem} | figures)
    best = min(nearest, key=lambda trial: trial["microseconds"])
    return best | {
        "version": aiter_wheel.VERSION,
        "tried": len(nearest),
        "truncating_microseconds": min((t["microseconds"] for t in truncating), default=None),
    }


def family(row: Record) -> str:
    """Rows of one family differ only in their sizes."""
    words = [flag for flag in row["flags"] if "=" not in flag]
    return " ".join([row["op"], *words])


def problem_rows(results: list[Record]) -> list[list[str]]:
    rows = [["Workload", "Chip", "Speedup", "us", "MFMA %", "AMD's kernel", "Truncating us"]]
    for row in results:
        sides, truncating = (
            (row["ours"], row["assembly"]),
            row["assembly"]["truncating_microseconds"],
        )
        rows.append(
            [
                row["workload"].removeprefix(f"{row['set']}/"),
                row["arch"],
                f"{row['assembly_speedup']:.2f}",
                " / ".join(f"{side['microseconds']:.1f}" for side in sides),
                " / ".join(f"{100 * side['mfma_busy']:.0f}" for side in sides),
                row["assembly"]["kernel"].removeprefix("f4gemm_bf16_per1x32Fp4_"),
                f"{truncating:.1f}" if truncating else "-",
            ]
        )
    return rows


def summary_rows(results: list[Record]) -> list[list[str]]:
    groups: dict[tuple[str, str], list[float]] = {}
    for row in results:
        groups.setdefault((family(row), row["arch"]), []).append(row["assembly_speedup"])
    rows = [["Speedup over AMD's assembly", "Chip", "Workloads", "Geometric mean", "Lowest"]]
    for (name, arch), speedups in groups.items():
        figures = [f"{geometric_mean(speedups):.2f}", f"{min(speedups):.2f}"]
        rows.append([name, arch, str(len(speedups)), *figures])
    return rows
