"""Chooses the device for a call. Each is opened once."""

import os
import warnings
from functools import cache

from rocmlir import _native
from rocmlir._tools import find_library, list_hip_folders

SIMULATED_BY_DEFAULT = "gfx942"

open_gpu = cache(_native.open_gpu)


@cache
def open_simulator(chip: str) -> _native.Device:
    return _native.open_simulator(os.fsencode(find_library()), chip)


def list_gpus() -> list[tuple[str, int, str]]:
    """The driver, the index and the chip of each."""
    _native.prefer_hip_folders([os.fsencode(folder) for folder in list_hip_folders()])
    return [
        (driver, index, chip)
        for driver in ("hip", "cuda")
        for index, chip in enumerate(_native.list_chips(driver))
    ]


def find_gpu(arch: str | None) -> _native.Device | None:
    """The first GPU of that chip, or with none given, of any chip that we compile for."""
    for driver, index, chip in list_gpus():
        if chip == arch or (arch is None and chip in _native.known_chips):
            return open_gpu(driver, index)
    return None


def locate_gpu(index: int) -> tuple[str, int]:
    """The driver and the index of a GPU."""
    gpus = list_gpus()
    for driver, own, _ in gpus:
        if own == index:
            return driver, index
    raise ValueError(f"there is no GPU {index}; this machine has {len(gpus)}")


@cache
def _warn_once() -> None:
    others = ", ".join(chip for _, _, chip in list_gpus())
    found = f"the only GPUs here are {others}" if others else "no GPU was found"
    warnings.warn(
        f"{found}, so rocmlir runs on its simulator, which is slow; "
        "set ROCMLIR_DEVICE=sim to ask for that",
        RuntimeWarning,
        stacklevel=1,
    )


def choose_device(
    gpu: tuple[str, int] | None, arch: str | None, runs: bool = True
) -> _native.Device:
    """`gpu` is where the arrays are, or None for the host."""
    if gpu is not None:
        device = open_gpu(*gpu)
        if gpu[0] == "hip":
            _native.check_hip_is_shared()
        if arch not in (None, device.chip):
            raise ValueError(f"arch is {arch}, but the arrays are on {device}")
        return device
    if found := find_gpu(arch):
        return found
    requested = os.environ.get("ROCMLIR_DEVICE")
    if requested and requested != "sim":
        raise _native.Error(
            f"ROCMLIR_DEVICE is {requested}, but no such GPU has {arch or 'a known chip'}"
        )
    if not requested:
        _native.check_may_simulate()
    simulator = open_simulator(arch or SIMULATED_BY_DEFAULT)
    if runs and not requested:
        _warn_once()
    return simulator


def describe_device(arch: str | None = None) -> str:
    """Where host arrays run, such as "the simulator (gfx942)"."""
    return str(choose_device(None, arch, runs=False))
