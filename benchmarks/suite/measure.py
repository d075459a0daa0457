"""One workload on one chip: the figures of our kernel and of Triton's best."""

import json
import re
import resource
import struct
import subprocess
import tempfile
from dataclasses import asdict, dataclass
from pathlib import Path

from benchmarks.peers import hot_loop
from benchmarks.suite import assembly, bound, roofline
from benchmarks.suite.store import Record
from benchmarks.suite.workloads import BadInput, Workload


@dataclass(frozen=True)
class Settings:
    tools: Path
    cache: Path
    rounds: int | None
    """Of Triton's sweep; None leaves the peers out."""
    perf_config: str | None = None
    database: Path | None = None


def run_tool(command: list[str | Path], text: bytes = b"") -> bytes:
    run = subprocess.run(command, input=text, capture_output=True, check=False)
    if run.returncode:
        lines = run.stderr.decode(errors="replace").strip().split("\n")
        reason = next((line for line in lines if "error" in line), lines[0])
        raise BadInput(f"{Path(command[0]).name} failed: {reason or run.returncode}")
    return run.stdout


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def summarise(code: Path, report: Record, compile_seconds: float) -> Record:
    counts, loop = hot_loop.report(code), report.get("hot_loop", {})
    return {
        "microseconds": report["microseconds"],
        "cycles": report["cycles"],
        "mfma_busy": report["mfma_busy"],
        "hot_loop_mfma_busy": loop.get("mfma_busy"),
        "stalls": report["stalls"],
        "registers": counts.pop("vgprs"),
        "spills": counts.pop("spills"),
        "hot_loop_per_mflop": counts,
        "compile_seconds": round(compile_seconds, 3),
    }


def list_sample_values(source: str) -> dict[int, list[int]]:
    """By argument: the lengths, counts and indices that the generator made up."""
    samples = r"%arg(\d+): memref<\w+> {[^{}]*?rock\.sample_values = array<i32: ([^>]*)>"
    found = {int(i): list(map(int, text.split(","))) for i, text in re.findall(samples, source)}
    if len(found) != source.count("rock.sample_values"):
        raise BadInput("cannot read the rock.sample_values that rocmlir-gen wrote")
    return found


def run_time_inputs(source: str, folder: Path) -> list[str]:
    """The simulator's flags for those."""
    flags = []
    for index, values in list_sample_values(source).items():
        path = folder / f"{index}.bin"
        path.write_bytes(struct.pack(f"<{len(values)}i", *values))
        flags.append(f"--arg={index}={path}")
    return flags


def cache_flags(workload: Workload) -> list[str]:
    return [f"--cold-bytes={workload.problem.least_bytes}"] if workload.cold else []


def prefill_microseconds(arch: str, arguments: list[Record]) -> float:
    filled = [argument["bytes"] for argument in arguments if "prefill_bytes" in argument]
    return sum(roofline.streaming_launch_microseconds(arch, count) for count in filled)


def measure_ours(workload: Workload, arch: str, settings: Settings, folder: Path) -> Record:
    """The time is that of all launches, and the other figures are those of the first."""
    tools, code, info = settings.tools, folder / "ours.hsaco", folder / "ours.json"
    source = run_tool([tools / "rocmlir-gen", "-arch", arch, *workload.generator_flags()])
    if settings.database:
        tuner = tools / "rocmlir-tuning-driver"
        source = run_tool([tuner, "--apply", f"--database={settings.database}"], source)
    forced = [f"--perf-config={settings.perf_config}"] if settings.perf_config else []
    emit = ["--emit=hsaco", "--split", f"-o={code}", f"--launch-info={info}", *forced]

    def estimate(name: str, data: list[str]) -> tuple[Record, Record, float]:
        started = children_seconds()
        run_tool([tools / "rocmlir-driver", *emit, f"--kernel={name}"], source)
        seconds = children_seconds() - started
        launch = json.loads(info.read_text())
        grid = [
            f"--workgroups={launch['workgroups']}",
            f"--workgroup-size={launch['workgroup_size']}",
        ]
        report = run_tool([tools / "rocmlir-sim", code, "--estimate", "--report=-", *grid, *data])
        return launch, json.loads(report), seconds

    name = re.findall(r"func\.func @(\w+)", source.decode())[0]
    inputs = run_time_inputs(source.decode(), folder)
    launch, report, seconds = estimate(name, [*inputs, *cache_flags(workload)])
    ours = {"config": launch["perf_config"]} | summarise(code, report, seconds)
    others = 0.0
    if any(argument.get("workspace") for argument in launch["arguments"]):
        launch, report, _ = estimate(f"{name}_merge", inputs)
        others += report["microseconds"]
        ours["cycles"] += report["cycles"]
    others += prefill_microseconds(arch, launch["arguments"])
    ours["microseconds"] += others
    return ours | {"other_launch_microseconds": others}


def measure_triton(
    workload: Workload, arch: str, settings: Settings, folder: Path
) -> Record | None:
    """None if Triton is left out or has no kernel for the workload."""
    if settings.rounds is None or not workload.compared:
        return None
    # Importing Triton takes longer than the gate's smallest runs.
    from benchmarks.suite import sweep

    sweeper = sweep.Sweeper(settings.tools / "rocmlir-sim", settings.cache, cache_flags(workload))
    trials = sweeper.sweep(workload, arch, settings.rounds)
    if not trials:
        return None
    best, code = trials[0], folder / "triton.hsaco"
    code.write_bytes(best.peer.code)
    facts = {"version": sweep.TRITON_VERSION, "config": asdict(best.config), "tried": len(trials)}
    return facts | summarise(code, best.report, best.peer.compile_seconds)


def measure_assembly(workload: Workload, arch: str, settings: Settings) -> Record | None:
    if settings.rounds is None or not workload.against_assembly:
        return None
    simulator, flags = settings.tools / "rocmlir-sim", cache_flags(workload)
    try:
        return assembly.measure(workload.problem, arch, simulator, settings.cache, flags)
    except ValueError as error:
        raise BadInput(f"{workload.name} on {arch}: {error}") from None


def measure(settings: Settings, case: tuple[Workload, str]) -> Record:
    workload, arch = case
    with tempfile.TemporaryDirectory() as folder:
        try:
            ours = measure_ours(workload, arch, settings, Path(folder))
        except BadInput as error:
            raise BadInput(f"{workload.name} on {arch}: {error}") from None
        triton = measure_triton(workload, arch, settings, Path(folder))
    amd = measure_assembly(workload, arch, settings)
    for side in filter(None, (ours, triton, amd)):
        side["teraflops"] = workload.flops / side["microseconds"] / 1e6
    return {
        "workload": workload.name,
        "set": workload.set_name or None,
        "arch": arch,
        "op": workload.op,
        "shape": workload.shape,
        "flags": sorted(workload.flags),
        "ours": ours,
        "triton": triton,
        "speedup": triton["microseconds"] / ours["microseconds"] if triton else None,
        "assembly": amd,
        "assembly_speedup": amd["microseconds"] / ours["microseconds"] if amd else None,
        "cache": "cold" if workload.cold else "warm",
        "roofline": roofline.rate(workload.problem, arch, ours["microseconds"]),
    } | (
        {"bound_microseconds": bound.microseconds(workload.problem, arch)}
        if workload.is_drawn
        else {}
    )
