"""Runs code objects through rocmlir-sim, from NumPy arrays to NumPy arrays."""

import json
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[3]))
from peers.hot_loop import disassemble  # noqa: E402

CHIPS = ["gfx90a", "gfx942", "gfx950"]
_folder = tempfile.TemporaryDirectory()
WORK = Path(_folder.name)


def simulate(code, flags, arguments):
    """Returns the report, and the arguments with each array as the kernel left it."""
    (WORK / "kernel.hsaco").write_bytes(code)
    (WORK / "report.json").unlink(missing_ok=True)
    command = ["rocmlir-sim", WORK / "kernel.hsaco", f"--report={WORK}/report.json", *flags]
    for index, value in enumerate(arguments):
        if isinstance(value, str):
            command.append(f"--arg={index}={value}")
        else:
            (WORK / f"{index}.bin").write_bytes(value.tobytes())
            command += [f"--{flag}={index}={WORK}/{index}.bin" for flag in ("arg", "out")]
    run = subprocess.run(command, capture_output=True, text=True)
    assert (WORK / "report.json").exists(), run.stderr
    report = json.loads((WORK / "report.json").read_text())
    assert run.returncode == bool(report["findings"]), run.stderr
    results = [
        value
        if isinstance(value, str)
        else np.fromfile(WORK / f"{index}.bin", value.dtype).reshape(value.shape)
        for index, value in enumerate(arguments)
    ]
    return report, results


def simulate_clean(code, flags, arguments):
    report, results = simulate(code, flags, arguments)
    assert not report["findings"], report["findings"][:3]
    return results


def kinds(report):
    return {finding["kind"] for finding in report["findings"]}


def without(code, name):
    """The code object with every instruction called `name` overwritten by s_nop 0."""
    (WORK / "whole.hsaco").write_bytes(code)
    table, count = struct.unpack_from("<Q", code, 32)[0], struct.unpack_from("<H", code, 56)[0]
    segments = [struct.unpack_from("<IIQQ", code, table + 56 * i) for i in range(count)]
    shift = next(offset - at for kind, flags, offset, at in segments if kind == 1 and flags & 1)
    patched = bytearray(code)
    for instruction in disassemble(WORK / "whole.hsaco"):
        if instruction.name == name:
            struct.pack_into("<I", patched, instruction.address + shift, 0xBF800000)
    assert patched != code, f"the kernel has no {name}"
    return bytes(patched)


def check_mutants(code, flags, arguments):
    """A kernel that shares LDS must give findings once it has lost its barriers, or its waits."""
    for name, kind in [("s_barrier", "lds-race"), ("s_waitcnt", "missing-wait")]:
        report, _ = simulate(without(code, name), flags, arguments)
        assert kind in kinds(report), f"no {kind} without {name}"
