"""Checks that --rock-check-sync passes a function, and fails without any one barrier or wait."""

import subprocess
import sys

lines = sys.stdin.read().splitlines()
places = [
    i for i, line in enumerate(lines) if "rock.lds_barrier" in line or "rock.async_wait" in line
]
assert places, "nothing to remove"


def check(text):
    command = ["rocmlir-opt", "--rock-check-sync"]
    return subprocess.run(
        command, input="\n".join(text), text=True, capture_output=True, check=False
    )


assert check(lines).returncode == 0
for place in places:
    wanted = "needs a wait" if "async_wait" in lines[place] else "needs a barrier"
    result = check(lines[:place] + lines[place + 1 :])
    assert result.returncode == 1 and wanted in result.stderr, f"line {place + 1}: {result.stderr}"
