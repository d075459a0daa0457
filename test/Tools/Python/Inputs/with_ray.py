"""Tunes on a local cluster, and kills the worker of the first task while its driver runs."""

import subprocess
import sys
import threading
import time
from pathlib import Path

from rocmlir import tune

tune.start_local_cluster(2)

import psutil  # noqa: E402 (Ray carries it)

database = Path(sys.argv[1]) / "tuned.tsv"
problems = [f"-operation gemm -t f16 -m {m} -n 32 -k 32" for m in (16, 32, 48)]
flags = ["--arch=gfx942", "--tuning-space=quick", "--device=sim"]
killed = []


def kill_a_worker():
    while not killed:
        time.sleep(0.1)
        for driver in psutil.Process().children(recursive=True):
            try:
                if driver.name().startswith("rocmlir-tuning") and not killed:
                    worker = driver.parent()
                    worker.kill()
                    killed.append(worker.pid)
                    driver.kill()
            except psutil.NoSuchProcess:
                pass


threading.Thread(target=kill_a_worker, daemon=True).start()
failures = tune.tune([*problems, "-m nonsense"], database, flags)
assert killed
assert list(failures) == ["-m nonsense"] and "nonsense" in failures["-m nonsense"], failures
text = database.read_text()
assert [line.startswith("#") for line in text.splitlines()] == [True] * 2 + [False] * 3, text

# A second run, and the driver alone, find every problem done.
assert not tune.tune(problems, database, flags)
driver = ["rocmlir-tuning-driver", "--problems=-", f"--database={database}", *flags]
run = subprocess.run(driver, input="\n".join(problems), capture_output=True, text=True, check=True)
assert run.stderr.count("already tuned") == 3, run.stderr
assert database.read_text() == text
