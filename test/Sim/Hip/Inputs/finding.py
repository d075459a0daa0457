import os
import shutil
import subprocess
import sys
from pathlib import Path

build, here = Path(sys.argv[1]), Path.cwd()
CALL = """
import numpy, rocmlir
a = numpy.ones((2, 2), "f")
rocmlir.gemm(a, a)
rocmlir.gemm(a, a[0:, :1])
"""
WHERE = "import rocmlir; print(rocmlir.describe_device())"


def place(path):
    (here / path).parent.mkdir(parents=True, exist_ok=True)
    return shutil.copy(build / "lib/hipsim/libamdhip64.so", here / path)


def run(*command, fails=False, **variables):
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert bool(done.returncode) == fails, done.stdout + done.stderr
    return done.stdout + done.stderr


def python(code, **options):
    return run(sys.executable, "-B", "-W", "always", "-c", code, **options)


def compile_library(path, *source):
    (here / path).parent.mkdir(parents=True, exist_ok=True)
    run("clang", "-shared", "-fPIC", "-fuse-ld=lld", "-x", "c", *source, "-o", here / path)
    return here / path


kfd = compile_library("kfd.so", sys.argv[2])
run("rocmlir-gen", "-arch=gfx942", "-m=8", "-n=8", "-k=8", "-o", "k.mlir")

# Each layout of ROCm, and past what is too old, is no HIP, or is no library.
for root, library in [("six", "lib/libamdhip64.so.6"), ("ten", "core-10.0/lib/libamdhip64.so.7")]:
    place(f"{root}/{library}")
    assert "hip:0" in run("rocmlir-inspect", ROCM_PATH=here / root)
compile_library("mixed/lib/libamdhip64.so.8", "/dev/null")
compile_library("mixed/lib/libamdhip64.so.5", "/dev/null")
(here / "mixed/lib/libamdhip64.so.9").write_text("damaged")
message = run("rocmlir-run", "k.mlir", fails=True, ROCM_PATH=here / "mixed", LD_PRELOAD=kfd)
for part in (
    "has an AMD GPU",
    "so.9: ",
    "so.8: it is too old or",
    "so.5: it is too old",
    "--device=/dev/kfd",
):
    assert part in message, message
place("mixed/core-7.14/lib/libamdhip64.so.7")
assert "on hip device 0" in run("rocmlir-run", "k.mlir", ROCM_PATH=here / "mixed", LD_PRELOAD=kfd)

# A framework's copy wins, even before it is imported, and pip's is found too.
MAPS = WHERE + "; print(open('/proc/self/maps').read())"
for package in "_rocm_sdk_core", "torch":
    copy = place(f"site/{package}/lib/libamdhip64.so")
    (here / "site" / package / "__init__.py").write_text("raise SystemExit('imported')")
    maps = python(MAPS, PYTHONPATH=f"{here}/site:{build}/python", ROCM_PATH=here / "six")
    assert "hip device 0" in maps and str(copy) in maps and "six/lib" not in maps

# A failure is not remembered.
late = f"{WHERE}; import ctypes; ctypes.CDLL('{here}/six/lib/libamdhip64.so.6'); {WHERE}"
assert [line[:7] for line in python(late).splitlines()] == ["the sim", "hip dev"]
both = late + "; rocmlir._devices.choose_device(('hip', 0), None)"
message = python(both, fails=True, ROCM_PATH=here / "ten")
assert "two HIP runtimes" in message and "six/lib" in message and "core-10.0" in message

# The simulator stands in only where nothing speaks of a GPU, and says so once.
assert python(CALL).count("RuntimeWarning") == 1
assert "has an AMD GPU" in python(CALL, fails=True, LD_PRELOAD=kfd)
for variable in "ROCMLIR_HIP_LIBRARY", "ROCMLIR_CUDA_LIBRARY":
    assert "misspelt.so" in python(CALL, fails=True, **{variable: here / "misspelt.so"})
    assert "misspelt.so" in run("rocmlir-run", "k.mlir", fails=True, **{variable: "misspelt.so"})
assert python(CALL, LD_PRELOAD=kfd, ROCMLIR_DEVICE="sim") == ""
assert "simulator" in run("rocmlir-run", "k.mlir", LD_PRELOAD=kfd, ROCMLIR_DEVICE="sim")
assert "unknown device 'gpu'" in python(CALL, fails=True, ROCMLIR_DEVICE="gpu")

# The simulated device has sramecc+ and xnack-.
for features, suits in [("xnack+", False), ("sramecc-", False), ("sramecc+:xnack-", True)]:
    command = "rocmlir-run", "k.mlir", f"--arch=gfx942:{features}", "--verify"
    output = run(*command, fails=not suits, ROCM_PATH=here / "six")
    assert ("passed" if suits else f"the code is for {features}") in output
