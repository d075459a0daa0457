#!/usr/bin/env python3
"""Check and time BERT in f16 on a Hopper GPU, against torch.compile in a CUDA graph.

    bert_hopper.py prepare FOLDER [--tune] [--configs FILE]
        Compiles a package for each shape, a few MB each. Needs the compiler and no GPU.
    bert_hopper.py run FOLDER [--configs FILE]
        Needs the GPU, rocmlir-launch, torch and transformers, and no LLVM or network.

Both sides get the same seeded weights and padded inputs, and both are checked against PyTorch in
f32. With --tune, `run` also times each kernel's candidate tilings and saves the fastest in FILE,
from which a second `prepare` takes them. Both steps need --large for BERT-large.
"""

import argparse
import gzip
import json
import multiprocessing
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from encoder import Array, Config, make_encoder, make_inputs, make_weights
from model_accuracy import measure_error, save_inputs

ERROR_LIMIT = 2e-2
LARGE = Config(layers=24, hidden=1024, heads=16, ffn=4096)
# In a microsecond, by the datasheets of the SXM cards.
PEAK_FLOPS, H100_BYTES, H200_BYTES = 989e6, 3.35e6, 4.8e6


def count_limit(config: Config, batch: int, sequence: int, card: str) -> float:
    """The microseconds of the layers' products, or of reading their weights if that is longer."""
    weights = config.layers * config.hidden * (4 * config.hidden + 2 * config.ffn)
    per_token = 2 * weights + 4 * config.layers * sequence * config.hidden
    peak_bytes = H200_BYTES if "H200" in card else H100_BYTES
    return float(max(batch * sequence * per_token / PEAK_FLOPS, 2 * weights / peak_bytes))


def prepare(flags: argparse.Namespace, scratch: Path) -> None:
    flags.folder.mkdir(parents=True, exist_ok=True)
    onnx.save(make_encoder(flags.model), scratch / "bert.onnx")
    chosen = json.loads(flags.configs.read_text()) if flags.configs else {}
    for shape in flags.shapes:
        batch, sequence = shape.split("x")
        common: list[str | Path] = [
            scratch / "bert.onnx",
            "--arch=sm_90",
            "--fp16",
            "--quiet",
            "-o",
            scratch / "p",
        ]
        common += [f"--dim=batch_size={batch}", f"--dim=sequence_length={sequence}"]
        common.append(f"--fold-norms={flags.fold_norms}")
        configs = [f"--perf-config={name}={text}" for name, text in chosen.get(shape, {}).items()]
        jobs = {"model": ["compile", *configs]}
        if flags.tune:
            jobs["trials"] = ["tune"]
        (flags.folder / f"trials-{shape}.rpk.gz").unlink(missing_ok=True)
        for kind, job in jobs.items():
            subprocess.run([flags.bin / "rocmlir-model", *job, *common], check=True)
            with gzip.open(
                flags.folder / f"{kind}-{shape}.rpk.gz", "wb", compresslevel=4
            ) as packed:
                packed.write((scratch / "p").read_bytes())


def launch(flags: argparse.Namespace, packed: Path, scratch: Path, extra: list[str]) -> Any:
    with gzip.open(packed) as source, open(scratch / "p.rpk", "wb") as target:
        shutil.copyfileobj(source, target)
    command = [flags.bin / "rocmlir-launch", "--json", "--per-launch", scratch / "p.rpk", *extra]
    report = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
    return json.loads(report)["results"][0]


def choose_configs(trials: Any) -> dict[str, str]:
    """A trial's label is its kernel's name; the default tiling comes first."""
    by_kernel: dict[str, list[Any]] = {}
    for trial in trials["launches"]:
        by_kernel.setdefault(trial["label"], []).append(trial)
    chosen = {}
    for name, times in by_kernel.items():
        best = min(times, key=lambda trial: trial["microseconds"])
        chosen[name] = best["perf_config"]
        print(
            f"    {name}: {times[0]['microseconds']:.1f} us by default,"
            f" {best['microseconds']:.1f} with {best['perf_config']}"
        )
    return chosen


def time_in_graph(call: Callable[[], Any]) -> float:
    """Microseconds, taken as rocmlir-launch takes them: the median of 15 replays of 10 passes."""
    import torch

    for _ in range(3):
        call()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(10):
            call()
    times = []
    for _ in range(15):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        graph.replay()
        end.record()
        end.synchronize()
        times.append(start.elapsed_time(end) * 1e3 / 10)
    return float(statistics.median(times))


def load_torch(
    flags: argparse.Namespace, inputs: dict[str, Array]
) -> tuple[Array, float, Callable[[], Any] | None]:
    """The result in f32, and the error and the call of the compiled f16 model."""
    import torch
    import transformers

    torch.set_grad_enabled(False)
    config = transformers.BertConfig(
        num_hidden_layers=flags.model.layers,
        hidden_size=flags.model.hidden,
        num_attention_heads=flags.model.heads,
        intermediate_size=flags.model.ffn,
    )
    with torch.device("cuda"):
        model = transformers.BertModel(config, add_pooling_layer=False).eval()
    model.load_state_dict({k: torch.from_numpy(v) for k, v in make_weights(flags.model).items()})
    given = {name: torch.from_numpy(values).cuda() for name, values in inputs.items()}
    expected = model(**given).last_hidden_state.cpu().numpy()
    if flags.no_baseline:
        return expected, float("nan"), None
    compiled = torch.compile(model.half(), dynamic=False)
    error = measure_error(compiled(**given).last_hidden_state.cpu().numpy(), expected)
    return expected, error, lambda: compiled(**given)


def run_shape(
    flags: argparse.Namespace, shape: str, compiled: Any, card: Any
) -> tuple[bool, dict[str, str] | None]:
    """Whether our result is right, and the fastest tilings if there are trials."""
    batch, sequence = map(int, shape.split("x"))
    inputs = make_inputs(batch, sequence, flags.model.vocabulary)
    try:
        expected, their_error, call = load_torch(flags, inputs)
    finally:
        compiled.wait()
    with card, tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        extra = [*save_inputs(scratch, inputs), f"--output=last_hidden_state={scratch}/out.npy"]
        ours = launch(flags, flags.folder / f"model-{shape}.rpk.gz", scratch, extra)
        theirs = time_in_graph(call) if call else float("nan")
        error = measure_error(np.load(scratch / "out.npy"), expected)
        share = count_limit(flags.model, batch, sequence, ours["device"]) / ours["microseconds"]
        print(
            f"{shape} on {ours['device']}: rocMLIR {ours['microseconds']:.0f} us"
            f" (error {error:.1e}, {'right' if error <= ERROR_LIMIT else 'WRONG'},"
            f" {share:.0%} of the chip's limit),"
            f" torch.compile {theirs:.0f} us (error {their_error:.1e}),"
            f" {theirs / ours['microseconds']:.2f}x"
        )
        # Two launches come before the layers, and a layer has five, or seven with its norms.
        first = " ".join(f"{each['microseconds']:.1f}" for each in ours["launches"][:9])
        print(f"    us of the first launches, each alone: {first}")
        trials = flags.folder / f"trials-{shape}.rpk.gz"
        chosen = choose_configs(launch(flags, trials, scratch, [])) if trials.exists() else None
        sys.stdout.flush()
    return error <= ERROR_LIMIT, chosen


def run(flags: argparse.Namespace) -> bool:
    """torch.compile is slow, so the shapes compile side by side, then take turns on the card."""
    context, count = multiprocessing.get_context("spawn"), len(flags.shapes)
    with context.Manager() as manager, ProcessPoolExecutor(count, context) as pool:
        compiled, card = manager.Barrier(count), manager.Lock()
        jobs = {s: pool.submit(run_shape, flags, s, compiled, card) for s in flags.shapes}
        results = {shape: job.result() for shape, job in jobs.items()}
    chosen = {shape: configs for shape, (_, configs) in results.items() if configs}
    if chosen and flags.configs:
        flags.configs.write_text(json.dumps(chosen, indent=2))
    return all(is_right for is_right, _ in results.values())


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("step", choices=["prepare", "run"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--shapes", nargs="+", default=["1x128", "1x384", "32x128", "64x256"])
    parser.add_argument(
        "--large", dest="model", action="store_const", const=LARGE, default=Config()
    )
    parser.add_argument("--bin", type=Path, default=Path(__file__).parent.parent / "build/bin")
    parser.add_argument("--tune", action="store_true")
    parser.add_argument("--configs", type=Path)
    parser.add_argument("--fold-norms", default="auto", help="as for rocmlir-model")
    parser.add_argument("--no-baseline", action="store_true", help="skip torch.compile")
    flags = parser.parse_args()
    flags.shapes = list(dict.fromkeys(flags.shapes))
    if flags.step == "run":
        return 0 if run(flags) else 1
    with tempfile.TemporaryDirectory() as scratch:
        prepare(flags, Path(scratch))
    return 0


if __name__ == "__main__":
    sys.exit(main())
