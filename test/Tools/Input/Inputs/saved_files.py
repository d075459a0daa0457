"""Each text input, saved in the ways that people save it, reads as the clean file does."""

import codecs
import unittest
from pathlib import Path

import numpy as np
from as_user import HAS_PYTHON_PACKAGE, SAMPLES, TUNER, copy_sample, run, save_model, write

from benchmarks.suite import gate, workloads


def variants(clean, comment):
    """Each differs from `clean` in several ways at once."""
    lines = clean.splitlines()
    noted = [f"{comment} größe", "", *lines[:1], " \t", *lines[1:]]
    return [
        codecs.BOM_UTF8 + "\r\n".join([f"{comment} 行列 😀", *noted]).encode(),
        codecs.BOM_UTF16_LE + "\r\n".join([*noted, f"{comment} 😀", ""]).encode("utf-16-le"),
        codecs.BOM_UTF16_BE + "\n".join(lines).encode("utf-16-be"),
        "\r".join(noted).encode("latin-1"),
        # Two files with marks, joined.
        f"{comment}\n".encode("utf-8-sig") + clean.encode("utf-8-sig"),
    ]


def through_spreadsheet(clean):
    """Rows are padded to one width, and cells with commas are quoted."""
    rows = [line.split("\t") for line in clean.splitlines()] + [[]]
    width = max(map(len, rows))
    rows = [[f'"{cell}"' if "," in cell else cell for cell in row] for row in rows]
    return "".join("\t".join(row + [""] * (width - len(row))) + "\r\n" for row in rows).encode()


class SavedFiles(unittest.TestCase):
    def check(self, clean, comment, read, has_cells=False):
        path = Path("an input, saved.txt")
        expected = read(write(path, clean))
        self.assertTrue(expected)
        for contents in variants(clean, comment) + [through_spreadsheet(clean)] * has_cells:
            self.assertEqual(read(write(path, contents)), expected, contents[:80])

    def test_mlir(self):
        gemm = (SAMPLES / "gemm.mlir").read_text()
        write("empty.tsv", "")
        for command in [
            ["rocmlir-driver", "-kernel-pipeline=applicability"],
            ["rocmlir-opt"],
            ["rocmlir-gen", "--emit-tuning-key"],
            [*TUNER, "--apply", "--database=empty.tsv"],
        ]:
            self.check(gemm, "//", lambda path, command=command: run(*command, path))

    def test_mlir_that_is_run(self):
        compiled = (SAMPLES / "gemm.binary.mlir").read_text()
        self.check(
            compiled, "//", lambda path: run("rocmlir-run", "--device=sim", "--out=3=-", path)
        )
        harness = run("rocmlir-driver", "-c", SAMPLES / "harness.mlir").decode()
        utf16, piped = variants(harness, "//")[1:3]
        self.assertIn(b"[1 1 1]", run("xmir-run", "-e", "main", write("a harness.mlir", utf16)))
        self.assertIn(b"[1 1 1]", run("rocm-run", stdin=piped))

    def test_bytecode_is_not_taken_for_text(self):
        text = b'module attributes {rock.note = "\\0D\\0A"} {\n}\n'
        self.assertEqual(
            run("rocmlir-driver", stdin=run("rocmlir-opt", "--emit-bytecode", stdin=text)), text
        )

    def test_tuning_database(self):
        def apply(path):
            tuned = run(*TUNER, "--apply", f"--database={path}", SAMPLES / "gemm.mlir")
            self.assertIn(b'"v5:16,16,32,16,16,16,1,2,1,0,0"', tuned)
            return tuned

        self.check((SAMPLES / "database.tsv").read_text(), "#", apply, has_cells=True)

    def test_problem_lists(self):
        tuned = [*TUNER, "--arch=gfx942", f"--database={copy_sample('database.tsv')}"]
        clean = (SAMPLES / "problems.txt").read_text().replace("-k 32", "-k 32 -prologue=neg,neg")
        self.check(clean, "#", lambda path: run(*tuned, f"--problems={path}"), has_cells=True)

    def test_case_lists(self):
        sweep = ["rocmlir-sweep", "--arch=gfx942", "--device=sim", "--verbose", "--jobs=1"]
        clean = "-operation gemm -m 1 -n 1 -k 1 -epilogue=neg,abs\n"
        self.check(clean, "#", lambda path: run(*sweep, path), has_cells=True)

    def test_workloads_and_baseline(self):
        self.check((SAMPLES / "workloads.tsv").read_text(), "#", workloads.read_set, has_cells=True)
        self.check((SAMPLES / "baseline.tsv").read_text(), "#", gate.read_baseline, has_cells=True)

    @unittest.skipUnless(HAS_PYTHON_PACKAGE, "the Python package is not built")
    def test_python(self):
        import rocmlir.tune

        self.check((SAMPLES / "problems.txt").read_text(), "#", rocmlir.tune.read_problems, True)
        text = "\ufeff" + (SAMPLES / "migraphx.mlir").read_text().replace("\n", "\r\n")
        rows = rocmlir.compile(text, arch="gfx942")(np.zeros((4, 64), np.float32))
        np.testing.assert_allclose(rows, 1 / 64, rtol=1e-5)

    def test_arrays_in_every_tool(self):
        x = np.arange(8, dtype=np.float32).reshape(2, 4)
        np.save("an x.npy", np.asfortranarray(x.astype(">f4")))
        expected = x @ save_model("a model.onnx")
        run("rocmlir-model", "compile", "a model.onnx", "--arch=gfx942", "-o", "a model.rpk")
        flags = write("some flags", '"--input=x=an x.npy"\r\n--device=sim\r\n'.encode("utf-16"))
        run("rocmlir-model", "run", "a model.rpk", f"@{flags}", "--output-dir=out put")
        np.testing.assert_array_equal(np.load("out put/y.npy"), expected)
        run("rocmlir-launch", "a model.rpk", "--input=x=an x.npy", "--output=y=a y.npy")
        np.testing.assert_array_equal(np.load("a y.npy"), expected)

        cube = np.arange(512).reshape(4, 8, 16)
        np.save("a cube.npy", np.asfortranarray(cube.astype(">i2")))
        run("rocmlir-driver", SAMPLES / "gemm.binary.mlir", "--emit=hsaco", "-o", "a gemm.hsaco")
        launch = ["--workgroups=1", "--workgroup-size=64", "--arg=0=a cube.npy", "--out=0=same.npy"]
        run("rocmlir-sim", "a gemm.hsaco", *launch, *(f"--arg={i}=zeros:1024" for i in (1, 2, 3)))
        np.testing.assert_array_equal(np.load("same.npy"), cube)


unittest.main()
