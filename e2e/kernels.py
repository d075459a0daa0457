"""Runs our command-line tools on NumPy arrays, for the checks that NumPy judges."""

import json
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
CHIPS = ("gfx90a", "gfx942", "gfx950")


class ToolError(Exception):
    """A tool exited with a status other than 0."""

    def __init__(self, finished: "subprocess.CompletedProcess[str]") -> None:
        super().__init__(f"{Path(finished.args[0]).name}: {finished.stderr.strip()}")
        self.status = finished.returncode


@dataclass
class Run:
    outputs: list[Array]
    report: dict[str, Any]
    log: str


@dataclass
class Tools:
    folder: Path

    def call(self, tool: str, flags: Sequence[str], text: str = "") -> str:
        finished = subprocess.run(
            [self.folder / tool, *flags], input=text, capture_output=True, text=True
        )
        if finished.returncode:
            raise ToolError(finished)
        return finished.stdout

    def generate(self, flags: str) -> str:
        return self.call("rocmlir-gen", flags.split())

    def run(
        self,
        module: str,
        inputs: Mapping[int, Array],
        outputs: Sequence[int],
        flags: Sequence[str] = (),
    ) -> Run:
        """Arguments that `inputs` lacks are random, or NaN if the kernel writes them."""
        with tempfile.TemporaryDirectory() as folder:
            for index, array in inputs.items():
                np.save(f"{folder}/in{index}.npy", array)
            files = [f"--arg={index}={folder}/in{index}.npy" for index in inputs]
            files += [f"--out={index}={folder}/out{index}.npy" for index in outputs]
            report = Path(folder, "report.json")
            log = self.call("rocmlir-run", [*flags, *files, f"--report={report}"], module)
            arrays = [np.load(f"{folder}/out{index}.npy") for index in outputs]
            return Run(arrays, json.loads(report.read_text()), log)
