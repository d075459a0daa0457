"""Times samples on a Hopper GPU. Threads compile side by side, and take turns on the card."""

import tempfile
import threading
from pathlib import Path
from typing import Any

import torch

from benchmarks import hopper_launches
from benchmarks.peers.nvidia_peers import Replay
from benchmarks.suite.measure import list_sample_values

FLOATS = {
    "f32": torch.float32,
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "f8E4M3FN": torch.float8_e4m3fn,
}
CARD = threading.Lock()
# The host is busy compiling, and its delays would count as much as a short kernel.
IDLE_CYCLES = 1_000_000


def make_tensors(source: bytes, ptx: Path) -> list[Any]:
    """The card's clock depends on the data, so that is random."""
    tensors, given = [], list_sample_values(source.decode())
    for index, argument in enumerate(hopper_launches.list_arguments(ptx)):
        element, count = FLOATS.get(argument["element_type"]), argument["bytes"]
        if index in given:
            tensors.append(torch.tensor(given[index], device="cuda", dtype=torch.int32))
        elif element and not argument.get("workspace"):
            tensors.append(torch.randn(count // element.itemsize, device="cuda").to(element))
        elif not argument.get("workspace"):
            is_scale = "E8M0" in argument["element_type"]
            span = (120, 128) if is_scale else (0, 256)
            tensors.append(torch.randint(*span, (count,), device="cuda", dtype=torch.uint8))
    return tensors


def measure(tools: Path, source: bytes, configs: list[str]) -> dict[str, tuple[int, int, int]]:
    """Each config's nanoseconds, registers and spilled registers."""
    with tempfile.TemporaryDirectory() as folder:
        kernels = [Path(folder) / f"{number}.ptx" for number in range(len(configs))]
        for ptx, config in zip(kernels, configs, strict=True):
            hopper_launches.compile_kernel(tools, source, ptx, config)
        reports = [hopper_launches.assemble(ptx) for ptx in kernels]
        with CARD:
            tensors = make_tensors(source, kernels[0])
            calls = [hopper_launches.load(ptx.with_suffix(".cubin"), tensors) for ptx in kernels]
            times = [Replay(call).microseconds(3, IDLE_CYCLES) for call in calls]
    return {
        config: (round(1000 * time), report["registers"], report["spilled_bytes"] // 4)
        for config, time, report in zip(configs, times, reports, strict=True)
    }
