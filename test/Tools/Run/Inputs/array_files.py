"""Every ordinary way to save one matrix must give the same product."""

import os
import subprocess
import sys

import ml_dtypes
import numpy as np

with open(sys.argv[1]) as file:
    module = file.read()
os.chdir(sys.argv[2])
a, b = np.arange(6).reshape(2, 3), np.arange(12).reshape(3, 4) - 5
np.save("b.npy", b)


def check(path, source=module):
    flags = ["--device=sim", f"--arg=0={path}", "--arg=1=b.npy", "--out=2=c.npy", "--out=0=a.bin"]
    subprocess.run(["rocmlir-run", *flags], input=source, text=True, check=True)
    np.testing.assert_array_equal(np.load("c.npy"), a @ b)


for array, version in [
    (a.astype("<f2"), (1, 0)),
    (np.asfortranarray(a.astype(">f4")), (2, 0)),
    (a.astype(">i2").ravel(), (3, 0)),
]:
    with open("a.npy", "wb") as file:
        np.lib.format.write_array(file, array, version)
    check("a.npy")
assert np.load("c.npy").dtype == np.float16
assert np.array_equal(np.fromfile("a.bin", "<f2"), a.ravel())
check("a.bin")

np.save("a.npy", a.astype(ml_dtypes.bfloat16))
check("a.npy", module.replace("f16", "bf16"))
assert np.load("c.npy").dtype == np.float32
