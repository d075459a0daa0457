"""Counts the compilers that a block starts, those that fail included. The cache must be fresh."""

import sys
from contextlib import contextmanager

started = []
sys.addaudithook(lambda event, details: event == "subprocess.Popen" and started.append(details[1]))


@contextmanager
def compiles(count):
    started.clear()
    yield
    made = sum(str(command[0]).endswith("rocmlir-run") for command in started)
    assert made == count, f"{made} compiles, not {count}"
