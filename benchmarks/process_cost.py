"""The CPU time and peak memory of one whole process."""

import os
import subprocess
import tempfile
from typing import NamedTuple


class Cost(NamedTuple):
    status: int
    messages: str
    seconds: float
    megabytes: float


def measure(command: list[str]) -> Cost:
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        log.seek(0)
        messages = log.read().decode(errors="replace")
    return Cost(
        process.returncode, messages, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024
    )
