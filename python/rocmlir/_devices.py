"""Chooses the device for a call. Each is opened once."""

from functools import cache

from rocmlir import _native

SIMULATED_BY_DEFAULT = "gfx942"

open_gpu = cache(_native.open_gpu)
open_simulator = cache(_native.open_simulator)


def find_gpu(arch: str | None) -> _native.Device | None:
    """The first GPU of that chip, or with none given, of any chip that we compile for."""
    for driver in "hip", "cuda":
        for index, chip in enumerate(_native.list_chips(driver)):
            if chip == arch or (arch is None and chip in _native.known_chips):
                return open_gpu(driver, index)
    return None


def choose_device(gpu: tuple[str, int] | None, arch: str | None) -> _native.Device:
    """`gpu` is where the arrays are, or None for the host."""
    if gpu is None:
        return find_gpu(arch) or open_simulator(arch or SIMULATED_BY_DEFAULT)
    device = open_gpu(*gpu)
    if arch not in (None, device.chip):
        raise ValueError(f"arch is {arch}, but the arrays are on {device}")
    return device


def describe_device(arch: str | None = None) -> str:
    """Where host arrays run, such as "the simulator (gfx942)"."""
    return str(choose_device(None, arch))
