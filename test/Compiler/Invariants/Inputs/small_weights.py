"""Only keys whose weights are near 2^-123 have values, so the result is made of those alone."""

import subprocess
import sys

import numpy as np

KEYS, HEAD, FAINT = 512, 16, -85.0


def run(chip, dtype, scores):
    flags = f"-operation attention -seq_len_q 1 -seq_len_k {KEYS} -head_dim {HEAD} -transK"
    generate = ["rocmlir-gen", f"-arch={chip}", f"-t={dtype}", *flags.split()]
    source = subprocess.run(generate, stdout=subprocess.PIPE, check=True).stdout
    query, keys, values = (np.zeros((rows, HEAD), np.float32) for rows in (1, KEYS, KEYS))
    query[0, 0], keys[:, 0], values[scores == FAINT] = 1, scores, 1
    command = ["rocmlir-run", "--out=3=out.bin"]
    for number, array in enumerate([query, keys, values]):
        (array.view(np.uint16)[:, 1::2] if dtype == "bf16" else array).tofile(f"{number}.bin")
        command.append(f"--arg={number}={number}.bin")
    subprocess.run(command, input=source, stdout=subprocess.DEVNULL, check=True)
    if dtype == "f32":
        return np.fromfile("out.bin", np.float32)
    return (np.fromfile("out.bin", np.uint16).astype(np.uint32) << 16).view(np.float32)


# The largest score comes first, or so late that earlier sums decay by a subnormal factor.
first, late = np.full((2, KEYS), -1000, np.float32)
first[0], first[1] = 0, FAINT
late[0], late[KEYS // 2], late[-1] = -89, FAINT, 0
for chip in sys.argv[1:]:
    for dtype in "bf16", "f32":
        for scores in first, late:
            np.testing.assert_allclose(run(chip, dtype, scores), np.exp(FAINT), rtol=0.1)
