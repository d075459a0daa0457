"""OpenCL kernels give right results and no finding, and findings once they are broken."""

import math
import sys
from pathlib import Path

import numpy as np
from harness import CHIPS, check_mutants, compile_c, launch, simulate_clean

BITCODE = next(Path("/usr/lib").glob("*/amdgcn/bitcode"))
LIBRARIES = ["ocml", "oclc_finite_only_off", "oclc_unsafe_math_off", "oclc_daz_opt_off"]
LIBRARIES += ["oclc_correctly_rounded_sqrt_on", "oclc_isa_version_90a"]
FUNCTIONS = [np.exp, np.log, np.sin, np.cos, np.tan, np.tanh, np.vectorize(math.erf), np.arctan]
FUNCTIONS += [np.log1p, np.expm1, np.cbrt]
equal = np.testing.assert_array_equal
generator = np.random.default_rng(3)


def check_sharing(code):
    matrix = generator.normal(size=(32, 32)).astype(np.float16)
    call = launch("2,2", "16,16", "transpose"), [matrix, matrix * 0, "i32:32"]
    equal(simulate_clean(code, *call)[1], matrix.T)
    check_mutants(code, *call)
    values = generator.integers(-1000, 1000, (3, 256), np.int32)
    call = launch(3, 256, "reduce"), [values, np.zeros(3, np.int32)]
    equal(simulate_clean(code, *call)[1], values.sum(1))
    check_mutants(code, *call)


def check_atomics(code):
    values = generator.integers(-1000, 1000, 512, np.int32)
    kinds = [(11, np.int32), (3, np.float32), (3, np.float16), (1, np.int64)]
    arguments = [values, *(np.zeros(*kind) for kind in kinds)]
    _, integers, singles, halves, wide = simulate_clean(code, launch(4, 128, "atomics"), arguments)
    equal(integers[:8], np.bincount(values & 7))
    equal(integers[8:], [values.sum(), values.min(), np.bitwise_xor.reduce(values)])
    equal(singles, [*np.bincount(values & 1, values), values.max()])
    equal(halves, np.bincount(values.view(np.uint32) % 3))
    equal(wide, int(values.max()) << 33)


def check_lanes(code):
    lane = np.arange(64)
    row, place = lane // 16, lane % 16
    rotated = np.where(np.isin(place // 4, [1, 2]), row * 16 + (place - 3) % 16, -1)
    wanted = [
        lane ^ 3,
        np.where(place < 13, lane + 3, -1),
        np.where(place >= 3, lane - 3, 0),
        np.where(row % 2 == 0, rotated, -1),
        lane ^ 15,
        np.where(row % 2, row * 16 - 1, -1),
        np.where(row >= 2, 31, -1),
        lane ^ 16,
        lane * 5 % 64,
        (lane - 2) % 64,
        np.full(64, 123),
        np.full(64, 22),
    ]
    equal(simulate_clean(code, launch(1, 64, "lanes"), [np.zeros((12, 64), np.int32)])[0], wanted)


def check_library(code):
    inputs = generator.normal(size=512) * 10.0 ** generator.choice([-3, 0, 0, 1, 9, 30, 200], 512)
    _, got = simulate_clean(code, launch(8, 64, "library"), [inputs, np.zeros((512, 11, 2))])
    for column, function in enumerate(FUNCTIONS):
        for width, real in enumerate([np.float32, np.float64]):
            wanted = function(inputs.astype(real).astype(np.float64)).astype(real)
            info = np.finfo(real)
            np.testing.assert_allclose(got[:, column, width], wanted, 6 * info.eps, info.tiny)


np.seterr(all="ignore")
for chip in sys.argv[1:] or CHIPS:
    print(chip, flush=True)
    flags = ["-O2", "-w", "-cl-std=CL2.0", "-mcode-object-version=5"]
    flags += ["-mllvm", "-amdgpu-atomic-optimizer-strategy=" + ("Iterative", "DPP")[chip > "gfx91"]]
    if chip == "gfx942":
        flags += ["-mllvm", "-amdgpu-kernarg-preload-count=8"]
    for library in LIBRARIES:
        flags += ["-Xclang", "-mlink-builtin-bitcode", "-Xclang", f"{BITCODE}/{library}.bc"]
    code = compile_c(Path(__file__).with_suffix(".cl"), chip, *flags)
    for check in (check_sharing, check_atomics, check_lanes, check_library):
        check(code)
