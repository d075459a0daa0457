"""The host's cost of a cached call from Python, on device arrays.

The simulated HIP library drops the launches, so a real driver's launch is not in the figures.
"""

import os
import sys
import time
import timeit
from collections.abc import Callable
from pathlib import Path

BUILD = Path(__file__).resolve().parent.parent / "build"


def main() -> None:
    os.environ["ROCMLIR_HIP_LIBRARY"] = str(BUILD / "lib/hipsim/libamdhip64.so")
    os.environ["ROCMLIR_HIPSIM_FLAGS"] = "skip-launches"
    sys.path.insert(0, str(BUILD / "python"))
    import rocmlir
    from rocmlir import _devices, _native

    def on_device(*shape: int) -> object:
        return _native.make_array(_devices.open_gpu("hip", 0), "f16", shape)

    a, b, c = (on_device(1024, 1024) for _ in range(3))
    q, k, v, out = (on_device(2, 8, 512, 64) for _ in range(4))
    calls: dict[str, Callable[[], object]] = {
        "gemm": lambda: rocmlir.gemm(a, b, out=c, stream=0),
        "attention": lambda: rocmlir.attention(q, k, v, causal=True, out=out, stream=0),
    }
    for name, call in calls.items():
        start = time.perf_counter()
        call()
        first = time.perf_counter() - start
        samples = sorted(timeit.repeat(call, timer=time.thread_time, number=2000, repeat=15))
        print(f"{name}: {samples[7] / 2000 * 1e6:.1f} us a cached call; first {first * 1e3:.0f} ms")

    q, out = on_device(2, 8, 1, 64), on_device(2, 8, 1, 64)
    caches = [on_device(2, 8, length, 64) for length in range(1, 202)]
    rocmlir.attention(q, caches[0], caches[0], out=out, stream=0)
    start = time.thread_time()
    for cache in caches[1:]:
        rocmlir.attention(q, cache, cache, out=out, stream=0)
    print(f"attention: {(time.thread_time() - start) / 200 * 1e6:.0f} us a call with a new length")


if __name__ == "__main__":
    main()
