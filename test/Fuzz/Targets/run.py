"""Run libFuzzer targets for a span of CPU time each. `./build.sh fuzz` builds them and calls this.

A target's corpus is kept between runs, beside its log and any input that broke it.
"""

import argparse
import os
import re
import resource
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from seeds import TARGETS, write_seeds

DICTIONARIES = Path(__file__).resolve().parent / "dictionaries"


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def wait_for(process: subprocess.Popen[bytes], seconds: float) -> resource.struct_rusage:
    """libFuzzer's own limit is wall time, which means little on a busy machine."""
    while True:
        ended, status, usage = os.wait4(process.pid, os.WNOHANG)
        if ended:
            process.returncode = os.waitstatus_to_exitcode(status)
            return usage
        if cpu_seconds(process.pid) >= seconds:
            os.kill(process.pid, signal.SIGUSR1)
        time.sleep(1)


def fuzz(target: str, build: Path, seconds: float) -> bool:
    folder = build / "fuzzing" / target
    (folder / "corpus").mkdir(parents=True, exist_ok=True)
    write_seeds(target, folder / "seeds")
    command = [
        f"{build}/test/bin/fuzz-{target}",
        f"-dict={DICTIONARIES}/{target}.dict",
        f"-artifact_prefix={folder}/",
        "-timeout=120",
        "-print_final_stats=1",
        f"{folder}/corpus",
        f"{folder}/seeds",
    ]
    # Writing a database waits for the disk, unless its folder is in memory.
    in_memory = {"TMPDIR": "/dev/shm"} if os.access("/dev/shm", os.W_OK) else {}
    with (folder / "log").open("w") as log:
        process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=os.environ | in_memory
        )
        usage = wait_for(process, seconds)
    text = (folder / "log").read_text(errors="replace")
    runs = re.findall(r"number_of_executed_units: (\d+)", text) or ["0"]
    edges = re.findall(r"cov: (\d+)", text) or ["0"]
    verdict = f"FAILED, see {folder}/log" if process.returncode else "no fault"
    print(
        f"{target}: {usage.ru_utime + usage.ru_stime:.0f} s of CPU, {int(runs[-1]):,} inputs, "
        f"{int(edges[-1]):,} edges, {verdict}",
        flush=True,
    )
    return process.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a build with the address sanitizer")
    parser.add_argument("targets", nargs="*", help=f"of {', '.join(TARGETS)}; by default all")
    parser.add_argument("--seconds", type=float, default=600, help="of CPU, for each target")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    options = parser.parse_intermixed_args()
    for target in set(options.targets) - set(TARGETS):
        parser.error(f"there is no target '{target}'; there are {', '.join(TARGETS)}")
    with ThreadPoolExecutor(options.jobs) as pool:
        targets = options.targets or TARGETS
        passed = list(pool.map(lambda name: fuzz(name, options.build, options.seconds), targets))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
