"""An error, a kill or a full disk leaves each earlier file whole. Takes faulty_disk.so."""

import os
import shutil
import signal
import sys
import unittest
from pathlib import Path

import numpy as np
from as_user import HAS_PYTHON_PACKAGE, SAMPLES, TUNER, attempt, refuse, run, write

FAULTY_DISK = sys.argv.pop()
GEMM, COMPILED = SAMPLES / "gemm.mlir", SAMPLES / "gemm.binary.mlir"
KEPT = Path("kept").resolve()


def snapshot():
    """Without a tuning journal and the cache's empty locks, which are meant to stay."""
    files = [path for path in KEPT.rglob("*") if path.suffix not in (".partial", ".lock")]
    return {path: path.read_bytes() for path in files if path.is_file()}


def faulty(fault):
    preloaded = f"{os.environ.get('LD_PRELOAD', '')} {FAULTY_DISK}"
    sanitizer = os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"
    return dict(LD_PRELOAD=preloaded, ASAN_OPTIONS=sanitizer, FAULTY_FOLDER=KEPT, FAULT=fault)


def keeps_drafts_unnamed():
    try:
        os.close(os.open(".", os.O_TMPFILE | os.O_WRONLY))
    except OSError:
        return False
    return True


class NothingLost(unittest.TestCase):
    def setUp(self):
        shutil.rmtree(KEPT, ignore_errors=True)
        KEPT.mkdir()

    def survives(self, *command, leaves_draft=False, **variables):
        """Both faults change nothing, and then the command itself does."""
        before = snapshot()
        self.assertTrue(before)
        refuse(*command, saying="No space left on device", **faulty("full"), **variables)
        self.assertEqual(snapshot(), before)
        self.assertEqual(
            attempt(*command, **faulty("kill"), **variables).returncode, -signal.SIGKILL
        )
        after = snapshot()
        if leaves_draft or not keeps_drafts_unnamed():
            for draft in [path for path in after if path.name.startswith(".")]:
                draft.unlink()
            after = snapshot()
        self.assertEqual(after, before)
        run(*command, **variables)
        self.assertNotEqual({path: path.read_bytes() for path in before}, before)

    def test_outputs(self):
        run("rocmlir-driver", COMPILED, "--emit=hsaco", "-o", "k.hsaco")
        np.save("x.npy", np.ones((2, 4), np.float32))
        simulate = ["rocmlir-sim", "k.hsaco", "--workgroups=1", "--workgroup-size=64", "--estimate"]
        model = ["rocmlir-model", "run", SAMPLES / "model.rpk", "--device=sim", "--input=x=x.npy"]
        for command in [
            ["rocmlir-gen", GEMM, "-o", "kept/y.npy"],
            ["rocmlir-opt", GEMM, "-o", "kept/y.npy"],
            ["rocmlir-driver", COMPILED, "--emit=hsaco", "-o", "kept/y.npy"],
            ["rocmlir-run", COMPILED, "--verify=false", "--package=kept/y.npy"],
            ["rocmlir-run", SAMPLES / "gemm.rpk", "--device=sim", "--out=3=kept/y.npy"],
            ["rocmlir-launch", SAMPLES / "gemm.rpk", "--output=3=kept/y.npy"],
            [*simulate, "--report=kept/y.npy"],
            [*model, "--output-dir=kept"],
        ]:
            write("kept/y.npy", "earlier")
            self.survives(*command)

    def test_an_error_changes_none_of_the_files_that_belong_together(self):
        write("kept/first", "earlier")
        before = snapshot()
        emit = ["rocmlir-driver", "--emit=hsaco", "--launch-info=kept/first"]
        refuse(*emit, COMPILED, "-o", "absent/k.hsaco", saying="cannot write 'absent/k.hsaco'")
        refuse(*emit, GEMM, "--perf-config=v1:0", "-o", "kept/second", saying="bad perf_config")
        outputs = ["--out=0=kept/first", "--out=3=absent/c.npy"]
        refuse("rocmlir-run", SAMPLES / "gemm.rpk", *outputs, saying="cannot write 'absent/c.npy'")
        limited = ["bash", "-c", 'ulimit -f 2; exec "$@"', "-"]
        refuse(*limited, *emit, COMPILED, "-o", "kept/second", saying="File too large")
        self.assertEqual(snapshot(), before)

    def test_a_file_keeps_its_mode_and_its_links(self):
        os.chmod(write("kept/shared", "earlier"), 0o666)
        os.symlink("shared", "kept/link")
        run("rocmlir-opt", GEMM, "-o", "kept/link")
        self.assertEqual(os.stat("kept/shared").st_mode & 0o777, 0o666)
        once = Path("kept/shared").read_bytes()
        run("bash", "-c", 'rocmlir-opt "$0" -o /dev/stdout >> kept/shared', GEMM)
        self.assertEqual(Path("kept/link").read_bytes(), once * 2)

    def test_the_database(self):
        earlier = (SAMPLES / "database.tsv").read_bytes()
        write("kept/tuned.tsv", earlier)
        self.survives(*TUNER, SAMPLES / "migraphx.mlir", "--database=kept/tuned.tsv")
        self.assertEqual(Path("kept/tuned.tsv").read_bytes().removeprefix(earlier).count(b"\n"), 1)

    def test_the_benchmarks_baseline_and_cache(self):
        program = """if True:
            import pathlib, sys
            from benchmarks.suite import store
            try:
                store.remember(pathlib.Path("kept"), "key", lambda: {"cycles": "1" * 200})
                store.write_whole(pathlib.Path("kept/entry"), "later" * 50)
            except OSError as error:
                sys.exit(f"error: {error}")
        """
        # The first time the cache's entry is being written, and the second time the other file.
        for _ in range(2):
            write("kept/entry", "earlier")
            self.survives(sys.executable, "-c", program, leaves_draft=True)

    @unittest.skipUnless(HAS_PYTHON_PACKAGE, "the Python package is not built")
    def test_the_database_of_rocmlir_tune(self):
        shutil.copyfile(SAMPLES / "database.tsv", "kept/tuned.tsv")
        program = """if True:
            import pathlib, sys
            from rocmlir.tune import Outcome, append
            try:
                append(pathlib.Path("kept/tuned.tsv"), Outcome(rows="gfx942\\t-m 1\\tNone\\n"))
            except OSError as error:
                sys.exit(f"error: {error}")
        """
        self.survives(sys.executable, "-c", program)

    @unittest.skipUnless(HAS_PYTHON_PACKAGE, "the Python package is not built")
    def test_the_python_cache(self):
        program = f"import rocmlir; rocmlir.compile(open({str(COMPILED)!r}).read() + ' ' * %d)"
        run(sys.executable, "-c", program % 0, ROCMLIR_CACHE_DIR=KEPT)
        before = snapshot()
        full = attempt(sys.executable, "-c", program % 1, ROCMLIR_CACHE_DIR=KEPT, **faulty("full"))
        self.assertEqual((full.returncode, snapshot()), (0, before), full.stderr)
        self.assertIn(b"compiled kernels are not kept", full.stderr)
        killed = attempt(
            sys.executable, "-c", program % 1, ROCMLIR_CACHE_DIR=KEPT, **faulty("kill")
        )
        self.assertIn(b"rocmlir-run ended with status -9", killed.stderr)
        self.assertEqual({path: path.read_bytes() for path in KEPT.glob("*.rpk")}, before)
        run(sys.executable, "-c", program % 1, ROCMLIR_CACHE_DIR=KEPT)
        self.assertEqual(len(list(KEPT.glob("*.rpk"))), 2)


unittest.main()
