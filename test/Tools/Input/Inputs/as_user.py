"""Runs the tools as a user does. Importing it moves to a new folder with an awkward name."""

import os
import shutil
import subprocess
import tempfile
from importlib.util import find_spec
from pathlib import Path

SAMPLES = Path(__file__).resolve().parents[3] / "Formats/Inputs/1.0.0"
HAS_PYTHON_PACKAGE = find_spec("rocmlir") is not None
TUNER = ["rocmlir-tuning-driver", "--device=sim", "--tuning-space=quick"]

_folder = tempfile.TemporaryDirectory(prefix="my fïles ")
os.chdir(_folder.name)
os.environ["ROCMLIR_CACHE_DIR"] = f"{_folder.name}/cache"


def attempt(*command, stdin=b"", **variables):
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    return subprocess.run([*map(str, command)], input=stdin, capture_output=True, env=environment)


def run(*command, **options):
    """The standard output of a command that must succeed."""
    done = attempt(*command, **options)
    assert done.returncode == 0, (command, done.returncode, done.stderr[-2000:])
    return done.stdout


def refuse(*command, saying, **options):
    """The command must end with status 1 and one error, which holds each part of `saying`."""
    done = attempt(*command, **options)
    errors = [line for line in done.stderr.decode(errors="replace").split("\n") if "error:" in line]
    assert (done.returncode, len(errors)) == (1, 1), (command, done.returncode, done.stderr[:2000])
    assert b"Stack dump" not in done.stderr, command
    for part in [saying] if isinstance(saying, str) else saying:
        assert part in errors[0], (command, part, errors[0])


def write(name, contents):
    Path(name).write_bytes(contents.encode() if isinstance(contents, str) else contents)
    return name


def copy_sample(name):
    return shutil.copyfile(SAMPLES / name, name)


def save_model(path, input_name="x", output_name="y"):
    """y = x @ w, for a 2x4 x. Returns w."""
    import numpy as np
    import onnx
    from encoder import Builder

    weights, real = np.arange(16, dtype=np.float32).reshape(4, 4), onnx.TensorProto.FLOAT
    b = Builder(17)
    b.output(output_name, b("MatMul", b.input(input_name, real, [2, 4]), weights), real)
    onnx.save(b.finish(), path)
    return weights
