"""Compiles a kernel for sm_90 into files, and launches those on PyTorch's tensors.

A kernel is F.ptx and F.json. If its sum is split, F.merge.ptx and F.merge.json lie beside them.
"""

import ctypes
import json
import re
import subprocess
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from benchmarks.suite.measure import run_tool

MAX_DYNAMIC_SHARED_BYTES = 8
EARLY_START = 6


class LaunchConfig(ctypes.Structure):
    """The driver's CUlaunchConfig."""

    _fields_ = (
        ("sizes", ctypes.c_uint * 7),
        ("stream", ctypes.c_void_p),
        ("attributes", ctypes.c_void_p),
        ("attribute_count", ctypes.c_uint),
    )


def list_arguments(ptx: Path) -> list[dict[str, Any]]:
    return list(json.loads(ptx.with_suffix(".json").read_text())["arguments"])


def is_split(ptx: Path) -> bool:
    return bool(list_arguments(ptx)[-1].get("workspace"))


def compile_kernel(tools: Path, source: bytes, ptx: Path, config: str = "") -> None:
    name = re.findall(r"func\.func @(\w+)", source.decode())[0]

    def emit(kernel: str, path: Path) -> None:
        command: list[str | Path] = [
            tools / "rocmlir-driver",
            "--emit=ptx",
            "--split",
            f"-o={path}",
        ]
        command += [f"--kernel={kernel}", f"--launch-info={path.with_suffix('.json')}"]
        run_tool([*command, f"--perf-config={config}"], source)

    emit(name, ptx)
    if is_split(ptx):
        emit(f"{name}_merge", ptx.with_suffix(".merge.ptx"))


def assemble(ptx: Path) -> dict[str, int]:
    """Leaves a cubin beside the PTX, and returns what ptxas says of it."""
    import triton

    if is_split(ptx) and not ptx.name.endswith(".merge.ptx"):
        assemble(ptx.with_suffix(".merge.ptx"))
    ptxas = Path(triton.__file__).parent / "backends/nvidia/bin/ptxas"
    command: list[str | Path] = [ptxas, "-v", "-arch=sm_90a", ptx, "-o", ptx.with_suffix(".cubin")]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    return {
        "registers": int(re.findall(r"Used (\d+) registers", log)[0]),
        "spilled_bytes": int(re.findall(r"(\d+) bytes spill stores", log)[0]),
        "serialised": log.count("serialized"),
    }


@cache
def open_driver() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")


def call_driver(name: str, *arguments: Any) -> None:
    if code := getattr(open_driver(), name)(*arguments):
        raise RuntimeError(f"{name} failed with error {code}")


def request_lds(launch: dict[str, Any], early: bool) -> int:
    """As our runtime does, keeps the workgroups of a small grid on separate compute units."""
    import torch

    card, needed = torch.cuda.get_device_properties(), int(launch["dynamic_lds_bytes"])
    if early and launch["workgroups"] <= card.multi_processor_count and needed >= 16 << 10:
        return max(needed, int(card.shared_memory_per_block_optin) // 2 + 1024)
    return needed


def load_launch(image: Path, tensors: list[Any], early: bool) -> Callable[[], None]:
    import torch

    launch = json.loads(image.with_suffix(".json").read_text())
    module, function, lds = ctypes.c_void_p(), ctypes.c_void_p(), request_lds(launch, early)
    call_driver("cuModuleLoadData", ctypes.byref(module), image.read_bytes())
    call_driver("cuModuleGetFunction", ctypes.byref(function), module, launch["kernel"].encode())
    call_driver("cuFuncSetAttribute", function, MAX_DYNAMIC_SHARED_BYTES, lds)
    pointers = [ctypes.c_void_p(tensor.data_ptr()) for tensor in tensors]
    sizes = (launch["workgroups"], 1, 1, launch["workgroup_size"], 1, 1, lds)
    early &= "griddepcontrol.wait;" in image.with_suffix(".ptx").read_text()
    attribute = (ctypes.c_int64 * 9)(EARLY_START, early)

    def call() -> None:
        for tensor, argument in zip(tensors, launch["arguments"], strict=True):
            if "prefill_bytes" in argument:
                tensor.zero_()
        arguments = (ctypes.c_void_p * len(pointers))(*map(ctypes.addressof, pointers))
        stream = torch.cuda.current_stream().cuda_stream
        config = LaunchConfig(sizes, stream, ctypes.addressof(attribute), 1)
        call_driver("cuLaunchKernelEx", ctypes.byref(config), function, arguments, None)

    return call


def load(image: Path, tensors: list[Any], early: bool = True) -> Callable[[], None]:
    """A call that launches the PTX or cubin, and its merge, on PyTorch's current stream.

    With `early` a launch may overlap the kernel before it, as in our runtime.
    """
    import torch

    if not is_split(image):
        return load_launch(image, tensors, early)
    workspace = torch.empty(list_arguments(image)[-1]["bytes"], device="cuda", dtype=torch.uint8)
    images = image, image.with_suffix(f".merge{image.suffix}")
    launches = [load_launch(each, [*tensors, workspace], early) for each in images]

    def call() -> None:
        for launch in launches:
            launch()

    return call
