"""Replays a server's batches through BERT-base with mean pooling, beside torch.compile.

Both sides get the same padded batches, already on the GPU, and each call is timed from Python until
its result is ready. `--small` checks the replay on host arrays, with no GPU and no PyTorch.
"""

import argparse
import math
import os
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from encoder import Array, Config, EncoderBuilder, make_weights

SMALL = Config(layers=1, hidden=32, heads=2, ffn=64, vocabulary=100, positions=24)
OUTPUT = "sentence_embedding"
# Of an element of an embedding, whose length is 1.
ERROR_LIMIT = 5e-3
OVERHEAD_SHAPES = (1, 16), (8, 128), (32, 256)

Batch = Mapping[str, Any]
Serve = Callable[[Batch], Any]


def make_trace(count: int, config: Config, most: int, median: int) -> list[dict[str, Array]]:
    """Batches of 1 to `most` sequences with log-normal lengths, each padded to its longest."""
    random, trace = np.random.RandomState(0), []
    for _ in range(count):
        drawn = random.lognormal(math.log(median), 0.8, (random.randint(1, most + 1), 1))
        lengths = drawn.round().clip(1, config.positions)
        mask = (np.arange(lengths.max()) < lengths).astype(np.int64)
        ids = random.randint(1, config.vocabulary, mask.shape, np.int64) * mask
        trace.append({"input_ids": ids, "attention_mask": mask, "token_type_ids": mask * 0})
    return trace


def count_packages() -> int:
    return len(list(Path(os.environ["ROCMLIR_CACHE_DIR"]).glob("*.rpk")))


def replay(
    name: str, serve: Serve, trace: Sequence[Batch], tokens: int, measure: Callable[[], int]
) -> float:
    """Prints the figures of one pass, and returns its real tokens a second."""
    seconds, memory = [], []
    for index, batch in enumerate(trace):
        start = time.perf_counter()
        serve(batch)
        seconds.append(time.perf_counter() - start)
        if (index + 1) % max(len(trace) // 10, 1) == 0:
            memory.append(f"{measure() / 2**20:.0f}")
    median, tail = np.percentile(seconds, [50, 99]) * 1e3
    rate = tokens / sum(seconds)
    print(f"{name}: {rate:,.0f} real tokens/s, median {median:.2f} ms, p99 {tail:.2f} ms")
    print(f"    MiB on the device after each tenth: {' '.join(memory)}", flush=True)
    return rate


def measure_error(path: Path, trace: Sequence[Batch], results: Sequence[Array]) -> float:
    import onnxruntime

    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    pairs = zip(trace, results, strict=False)
    return float(np.max([abs(session.run(None, batch)[0] - got).max() for batch, got in pairs]))


def time_median(call: Callable[[], object], wait: Callable[[], object]) -> float:
    """In microseconds, from an idle device."""
    seconds = []
    for _ in range(200):
        start = time.perf_counter()
        call()
        wait()
        seconds.append(time.perf_counter() - start)
    return float(np.median(seconds)) * 1e6


def report_overhead(model: Any, batch: int, length: int) -> None:
    """The kernels' time is that of a graph, replayed back to back."""
    import torch

    ones = torch.ones((batch, length), dtype=torch.int64, device="cuda")
    inputs = {"input_ids": ones, "attention_mask": ones, "token_type_ids": ones * 0}
    graph, wait = torch.cuda.CUDAGraph(), torch.cuda.current_stream().synchronize
    with torch.cuda.graph(graph):
        model(inputs)
    kernels = time_median(lambda: [graph.replay() for _ in range(10)], wait) / 10
    whole = time_median(lambda: model(inputs), wait)
    print(
        f"{batch}x{length}: kernels {kernels:.0f} us, call and wait {whole:.0f} us,"
        f" so a call adds {whole - kernels:.0f} us"
    )


def make_baseline(config: Config) -> Serve:
    import torch
    import transformers

    bert = transformers.BertModel(transformers.BertConfig(), add_pooling_layer=False)
    bert.load_state_dict({k: torch.from_numpy(v) for k, v in make_weights(config).items()})
    bert = bert.eval().half().cuda()

    def embed(batch: Batch) -> Any:
        mask = batch["attention_mask"].unsqueeze(2).float()
        mean = (bert(**batch).last_hidden_state * mask).sum(1) / mask.sum(1).clamp(min=1e-9)
        return torch.nn.functional.normalize(mean)

    serve: Serve = torch.no_grad()(torch.compile(embed, dynamic=True))
    return serve


def run_on_gpu(
    model: Any, trace: Sequence[Batch], tokens: int, flags: argparse.Namespace
) -> list[Array]:
    """Returns the first few results."""
    import torch

    def measure() -> int:
        free, total = torch.cuda.mem_get_info()
        return int(total - free)

    def replay_twice(name: str, serve: Serve) -> float:
        """The first pass includes whatever a new shape costs."""
        wait = torch.cuda.current_stream().synchronize
        serve(batches[0])
        wait()
        return [
            replay(f"{name}, {which} pass", lambda b: (serve(b), wait()), batches, tokens, measure)
            for which in ("first", "second")
        ][-1]

    batches = [{k: torch.from_numpy(v).cuda() for k, v in batch.items()} for batch in trace]
    ours = replay_twice("rocMLIR", model)
    for shape in OVERHEAD_SHAPES:
        report_overhead(model, *shape)
    results = [model(batch)[OUTPUT].cpu().numpy() for batch in batches[:3]]
    model.close()
    if not flags.no_baseline:
        theirs = replay_twice("torch.compile", make_baseline(Config()))
        compiles = torch._dynamo.utils.counters["stats"]["unique_graphs"]
        print(f"torch.compile compiled {compiles} graphs")
        print(f"in the second pass rocMLIR serves {ours / theirs:.2f} times the real tokens")
    return results


def run(flags: argparse.Namespace, folder: Path) -> bool:
    if not flags.small:
        # PyTorch comes first, so that the two share its GPU runtime.
        import torch

        print(torch.cuda.get_device_name())
    import rocmlir

    os.environ["ROCMLIR_CACHE_DIR"] = str(folder / "cache")
    config = SMALL if flags.small else Config()
    builder = EncoderBuilder(config, 17, "eager")
    builder.output(OUTPUT, builder.pool(builder.encode()))
    onnx.save(builder.finish(), path := folder / "encoder.onnx")
    most, median, count = (3, 6, 4) if flags.small else (32, 70, 1000)
    trace = make_trace(flags.batches or count, config, most, median)
    masks = [batch["attention_mask"] for batch in trace]
    tokens, shapes = sum(int(mask.sum()) for mask in masks), {mask.shape for mask in masks}
    padded = sum(mask.size for mask in masks)
    print(f"{len(trace)} batches of {len(shapes)} shapes: {tokens:,} tokens, {padded:,} if padded")

    start = time.perf_counter()
    with rocmlir.Model(path, fp16=True, database=flags.database) as model:
        print(f"compiled and loaded in {time.perf_counter() - start:.1f} s", flush=True)
        if flags.small:
            replay("rocMLIR", model, trace, tokens, lambda: model.workspace_bytes)
            results = [model(batch)[OUTPUT] for batch in trace[:2]]
        else:
            results = run_on_gpu(model, trace, tokens, flags)
    print(f"rocMLIR's compiles after the first: {count_packages() - 1}")
    error = measure_error(path, trace, results)
    print(
        f"error against ONNX Runtime: {error:.1e}, {'right' if error <= ERROR_LIMIT else 'WRONG'}"
    )
    return error <= ERROR_LIMIT and count_packages() == 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", action="store_true", help="a tiny model, on host arrays")
    parser.add_argument("--batches", type=int, help="how many to replay (1000)")
    parser.add_argument("--database", type=Path, help="a tuning database")
    parser.add_argument("--no-baseline", action="store_true", help="leave torch.compile out")
    flags = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(not run(flags, Path(folder)))


if __name__ == "__main__":
    main()
