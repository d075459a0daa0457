"""One task of rocmlir-tune, without Ray."""

import os
import tempfile
import unittest
from pathlib import Path
from unittest.mock import patch

from rocmlir import tune

PROBLEM = "-t f16 -m 16 -n 16 -k 64"
FLAGS = ["--arch=gfx942", "--device=sim", "--tuning-space=quick"]


class Failures(unittest.TestCase):
    def test_a_driver_that_cannot_write_gives_no_row(self):
        tempfile.gettempdir()
        with patch.dict(os.environ, TMPDIR=os.devnull):
            outcome = tune.tune_problem(PROBLEM, "", FLAGS)
        self.assertEqual((outcome.rows, outcome.failed), ("", True))
        self.assertIn("tuning stopped at", outcome.message)

    def test_a_killed_driver_gives_no_row(self):
        with tempfile.TemporaryDirectory() as folder:
            driver = Path(folder, "driver")
            driver.write_text('#!/bin/sh\necho row >> "${2#*=}"\necho timing >&2\nkill -9 $$\n')
            driver.chmod(0o755)
            with patch.object(tune, "find_tool", return_value=driver):
                outcome = tune.tune_problem(PROBLEM, "", FLAGS)
        self.assertEqual((outcome.rows, outcome.failed), ("", True))
        self.assertIn("killed", outcome.message)


unittest.main()
