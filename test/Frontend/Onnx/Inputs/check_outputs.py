"""check_outputs.py EXPECTED.npz FOLDER LIMIT: the folder holds those outputs and nothing else."""

import sys
from pathlib import Path

import numpy as np
from model_accuracy import measure_error

expected, folder, limit = np.load(sys.argv[1]), Path(sys.argv[2]), float(sys.argv[3])
assert {path.name for path in folder.iterdir()} == {f"{name}.npy" for name in expected}
for name, values in expected.items():
    got = np.load(folder / f"{name}.npy")
    error = measure_error(got, values)
    assert got.dtype == values.dtype and error <= limit, (name, got.dtype, error)
