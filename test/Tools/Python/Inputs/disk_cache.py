import os
import subprocess
import sys

import numpy as np
import rocmlir

# Prints a line for each compiler that it starts.
CALL = """
import sys, numpy as np, rocmlir
sys.addaudithook(lambda event, _: event == "subprocess.Popen" and print("compiled"))
a = np.arange(16, dtype=np.float32).reshape(4, 4)
assert (rocmlir.gemm(a, a, fixed_sizes=True) == a @ a).all()
"""


def count_compiles(processes=1, **variables):
    command, environment = [sys.executable, "-c", CALL], os.environ | variables
    started = [
        subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) for _ in range(processes)
    ]
    compiles = sum(process.communicate()[0].count(b"compiled") for process in started)
    assert not any(process.returncode for process in started)
    return compiles


assert count_compiles(3) == 1
assert count_compiles() == 0
(entry,) = rocmlir.cache_folder().glob("*.rpk")
whole = entry.read_bytes()
middle = len(whole) // 2
for damaged in (
    b"",
    whole[:middle],
    whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1 :],
):
    entry.write_bytes(damaged)
    assert count_compiles() == 1
    assert entry.read_bytes() == whole
assert count_compiles(ROCMLIR_CACHE_DIR=str(entry / "not a folder")) == 1

# Room for two entries: the one that was used longest ago goes, and nothing of the user's.
entry.with_name("mine.rpk").write_bytes(whole * 3)
os.environ["ROCMLIR_CACHE_SIZE"] = f"{len(whole) * 2.8 / 1024:.1f} KiB"
before = set(entry.parent.iterdir())
a = np.ones((4, 4), np.float32)
rocmlir.gemm(a, a, out_dtype="f16", fixed_sizes=True)
(older,) = set(entry.parent.iterdir()) - before
assert count_compiles() == 0
a = np.ones((4, 4), np.float16)
rocmlir.gemm(a, a, fixed_sizes=True)
assert entry.exists() and not older.exists() and entry.with_name("mine.rpk").exists()
assert len(list(entry.parent.iterdir())) == 3
