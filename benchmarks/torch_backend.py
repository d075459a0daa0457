#!/usr/bin/env python3
"""Check and time transformers' encoders in f16 under torch.compile, with our backend and others.

Needs a GPU, PyTorch, transformers and onnxscript. The weights are seeded, and every second row is
padded. Each contender compiles in a process of its own; when all are ready they take turns.
"""

import argparse
import logging
import multiprocessing
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from importlib.metadata import version
from itertools import product
from typing import Any, NamedTuple

ERROR_LIMIT = 2e-2
CONFIGS = {"bert": "BertConfig", "modernbert": "ModernBertConfig"}
# The arguments of torch.compile.
CONTENDERS: dict[str, dict[str, Any]] = {
    "rocmlir": {"backend": "rocmlir"},
    "rocmlir-open": {"backend": "rocmlir", "dynamic": True},
    "default": {},
    "reduce-overhead": {"mode": "reduce-overhead"},
    "eager": {"disable": True},
}
ROUNDS = 5


class Result(NamedTuple):
    card: str
    # The largest difference from eager PyTorch in f16, over its largest output.
    error: float
    # In seconds.
    first_call: float
    # Medians in milliseconds, of calls in a row, of a call and its wait, and of the call alone.
    in_a_row: float
    awaited: float
    host: float


class Refuse(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        raise RuntimeError(record.getMessage())


def time_calls(call: Callable[[], Any], count: int, wait: Callable[[], None]) -> list[float]:
    def now() -> float:
        return time.perf_counter() * 1e3

    for _ in range(count // 4):
        call()
    wait()
    start = now()
    for _ in range(count):
        call()
    wait()
    in_a_row, awaited, host = (now() - start) / count, [], []
    for _ in range(count):
        start = now()
        call()
        host.append(now() - start)
        wait()
        awaited.append(now() - start)
    return [in_a_row, statistics.median(awaited), statistics.median(host)]


def measure(name: str, contender: str, flags: argparse.Namespace, ready: Any, turn: Any) -> Result:
    torch: Any = import_module("torch")
    transformers: Any = import_module("transformers")
    device = "cpu" if flags.small else "cuda"
    wait = (lambda: None) if flags.small else torch.cuda.synchronize
    batch, length = map(int, flags.shape.split("x"))
    torch.set_grad_enabled(False)
    torch.set_num_threads(1)
    # Time that our backend leaves to PyTorch must not count as ours.
    logging.getLogger("rocmlir").addHandler(Refuse())
    try:
        small = {"hidden_size": 32, "num_attention_heads": 2, "intermediate_size": 64}
        sizes = small | {"num_hidden_layers": 2} if flags.small else {}
        config = getattr(transformers, CONFIGS[name])(**sizes)
        torch.manual_seed(0)
        with torch.device(device):
            model = transformers.AutoModel.from_config(config).eval().half()
            mask = torch.ones(batch, length, dtype=torch.int64)
            mask[1::2, length * 3 // 4 :] = 0
            inputs = {"input_ids": torch.randint_like(mask, 1000, 30000), "attention_mask": mask}
        right = model(**inputs).last_hidden_state.float()
        compiled = torch.compile(model, **CONTENDERS[contender])
        start = time.perf_counter()
        result = compiled(**inputs).last_hidden_state
        error = float((result - right).abs().max() / right.abs().max())
        first_call = time.perf_counter() - start
        print(f"{name} {contender} is ready", file=sys.stderr, flush=True)
    finally:
        ready.wait()
    rounds = []
    for _ in range(ROUNDS):
        with turn:
            rounds.append(time_calls(lambda: compiled(**inputs), flags.calls, wait))
    card = "the host" if flags.small else torch.cuda.get_device_name()
    return Result(card, error, first_call, *map(statistics.median, zip(*rounds, strict=True)))


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--models", nargs="+", choices=CONFIGS, default=list(CONFIGS))
    parser.add_argument("--contenders", nargs="+", choices=CONTENDERS, default=list(CONTENDERS))
    parser.add_argument("--shape", default="8x256", help="batch x sequence")
    parser.add_argument("--calls", type=int, default=20, help="in each turn")
    parser.add_argument("--small", action="store_true", help="tiny models on host tensors")
    flags = parser.parse_args()

    jobs = list(product(flags.models, flags.contenders))
    context = multiprocessing.get_context("spawn")
    with context.Manager() as manager, ProcessPoolExecutor(len(jobs), context) as pool:
        ready, turn = manager.Barrier(len(jobs)), manager.Lock()
        futures = {job: pool.submit(measure, job[0], job[1], flags, ready, turn) for job in jobs}
        failures = {job: error for job, future in futures.items() if (error := future.exception())}
    results = {job: future.result() for job, future in futures.items() if job not in failures}

    card = next((own.card for own in results.values()), "nothing")
    print(f"{flags.shape} on {card}, PyTorch {version('torch')},", end=" ")
    print(f"transformers {version('transformers')}. Speedups are over the default backend.")
    for (name, contender), own in results.items():
        base = results.get((name, "default"), own)
        print(
            f"{name:10} {contender:15} in a row {own.in_a_row:5.2f} ms"
            f" ({base.in_a_row / own.in_a_row:.2f}x), awaited {own.awaited:5.2f} ms"
            f" ({base.awaited / own.awaited:.2f}x), host {own.host:5.2f} ms,"
            f" error {own.error:.1e}, first call {own.first_call:.0f} s"
        )
    for job, error in failures.items():
        print(*job, f"failed: {error!r}")
    return int(bool(failures) or not all(own.error <= ERROR_LIMIT for own in results.values()))


if __name__ == "__main__":
    sys.exit(main())
