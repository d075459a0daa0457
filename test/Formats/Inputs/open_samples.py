"""What a release wrote must open in every later one, and a newer version must be refused.

Each folder beside this file holds what the release of that name wrote, and next/ the forms that
have come since the last. Never change those files.
"""

import json
import os
import re
import shutil
import struct
import unittest
from pathlib import Path

import numpy as np
from as_user import HAS_PYTHON_PACKAGE, SAMPLES, TUNER, attempt, copy_sample, refuse, run, write

from benchmarks.suite import gate, workloads

SIMULATE = ["rocmlir-run", "--device=sim"]
GEMM, NEXT = SAMPLES / "gemm.mlir", SAMPLES.parent / "next"


def as_newer_package(name):
    contents = bytearray((SAMPLES / name).read_bytes())
    struct.pack_into("<Q", contents, 16, 1000)
    return contents


class Samples(unittest.TestCase):
    def test_mlir(self):
        released = [SAMPLES / name for name in ("gemm", "attention", "gemm-gemm", "migraphx")]
        for path in *released, NEXT / "experts", NEXT / "sinks":
            self.assertIn(b"verification passed", run(*SIMULATE, f"{path}.mlir", "--verify"))
        harness = run("rocmlir-driver", "-c", SAMPLES / "harness.mlir")
        self.assertIn(b"[1 1 1]", run("rocm-run", stdin=harness))

    def test_a_package_with_a_merge(self):
        self.assertIn(b"verification passed", run(*SIMULATE, NEXT / "split.rpk", "--verify"))

    def test_mlir_from_each_stage(self):
        for stage in "planned", "blockwise", "gpu", "rocdl", "binary":
            report = run(*SIMULATE, SAMPLES / f"gemm.{stage}.mlir", f"--reference={GEMM}")
            self.assertIn(b"verification passed", report)

    def test_bytecode(self):
        for name in "gemm", "gemm.blockwise", "gemm.gpu", "attention", "attention.planned":
            reference = f"--reference={SAMPLES / name.split('.')[0]}.mlir"
            report = run(*SIMULATE, SAMPLES / f"{name}.mlirbc", reference)
            self.assertIn(b"verification passed", report)

    def test_generic_form_lists_no_sizes_for_later_operands(self):
        for name in "gemm", "attention", "attention.planned":
            text = (SAMPLES / f"{name}.generic.mlir").read_text()
            # The C API, and older text, give the sizes among the attributes.
            op = r'("rock\.\w*(?:gemm|attention)"\(.*?\)) <(\{.*\})>( \(\{(?s:.*?)\n    \}\))? :'
            moved, count = re.subn(op, r"\1\3 \2 :", text)
            self.assertEqual(count, 1)
            self.assertEqual(*(run("rocmlir-opt", stdin=form.encode()) for form in (text, moved)))

    def test_each_form_of_perf_config(self):
        kernels = {"migraphx.mlir": (SAMPLES / "migraphx.mlir").read_bytes()}
        rows = (SAMPLES / "perf-configs.tsv").read_text().splitlines()[1:]
        rows += (NEXT / "perf-configs.tsv").read_text().splitlines()[1:]
        for kernel, config, *launch in (row.split("\t") for row in rows):
            if kernel not in kernels:
                # Only with an f32 result does the grid show the split that a config asks for.
                result = ["-out_dtype=f32"] * kernel.startswith("-operation gemm")
                kernels[kernel] = run("rocmlir-gen", "-arch=gfx942", *kernel.split(), *result)
            flags = ["--emit=llvm", "-gO=0", "-o", os.devnull, "--launch-info=-"]
            info = json.loads(
                run("rocmlir-driver", *flags, f"--perf-config={config}", stdin=kernels[kernel])
            )
            self.assertEqual([str(info["workgroups"]), str(info["workgroup_size"])], launch, config)

    def test_database_and_problem_list(self):
        flags = ["--arch=gfx942", f"--database={copy_sample('database.tsv')}"]
        report = attempt(*TUNER, *flags, f"--problems={SAMPLES}/problems.txt").stderr.decode()
        self.assertIn("already tuned: v5:16,16,32,16,16,16,1,2,1,0,0;", report)
        self.assertIn("already tuned: attn:v4:16,0,16,0,16,16,16,4,2,0;", report)

    def test_packages(self):
        for name in "gemm", "attention":
            self.assertIn(
                b"verification passed", run(*SIMULATE, SAMPLES / f"{name}.rpk", "--verify")
            )
        described = run("rocmlir-launch", "--describe", SAMPLES / "hopper.rpk")
        self.assertRegex(described.decode(), r"(?s): sm_90.*output 3: 256 f16, checked")
        x, weights = np.arange(8, dtype=np.float32).reshape(2, 4), np.arange(16).reshape(4, 4) - 6
        np.save("x.npy", x)
        run(*SIMULATE, SAMPLES / "model.rpk", "--arg=x=x.npy", "--out=y=y.npy")
        np.testing.assert_array_equal(np.load("y.npy"), np.maximum(x @ weights, 0) @ weights.T)

    def test_launch_info_keeps_its_fields(self):
        stored = json.loads((SAMPLES / "gemm.json").read_text())
        flags = ["--emit=hsaco", "-o", os.devnull, "--launch-info=-"]
        fresh = json.loads(run("rocmlir-driver", SAMPLES / "gemm.binary.mlir", *flags))
        self.assertEqual({key: fresh[key] for key in stored}, stored)

    def test_workloads_and_baseline(self):
        read = [
            (w.name, w.shape, w.dtype, len(w.flags))
            for w in workloads.read_set(SAMPLES / "workloads.tsv")
        ]
        self.assertEqual(
            read, [("projection", (32, 32, 64), "f16", 3), ("heads", (2, 32, 32), "bf16", 3)]
        )
        cycles = {key: row[0] for key, row in gate.read_baseline(SAMPLES / "baseline.tsv").items()}
        self.assertEqual(cycles, {("heads", "gfx942"): 3652, ("projection", "gfx942"): 2532})

    def test_workloads_with_settings(self):
        experts, decode = workloads.read_set(NEXT / "workloads.tsv")
        self.assertEqual((experts.name, experts.flops), ("workloads/experts", 2 * 32 * 64 * 128))
        self.assertEqual((decode.chips, decode.cold, decode.compared), (("gfx950",), True, False))

    @unittest.skipUnless(HAS_PYTHON_PACKAGE, "the Python package is not built")
    def test_python_cache(self):
        import rocmlir
        from rocmlir import _cache

        def fetch():
            return _cache.compile_text((SAMPLES / "gemm.binary.mlir").read_text(), None, None)

        self.assertEqual(len(fetch().ports()), 4)
        (entry,) = rocmlir.cache_folder().glob("*.rpk")
        own = entry.read_bytes()
        shutil.copyfile(SAMPLES / "python-cache.rpk", entry)
        self.assertEqual(len(fetch().ports()), 3)
        entry.write_bytes(as_newer_package("python-cache.rpk"))
        self.assertEqual((len(fetch().ports()), entry.read_bytes()), (4, own))

    def test_newer_versions(self):
        saying = ["version 1000", "reads up to"]
        versioned = GEMM.read_text().replace(
            "{mhal.arch", "{rock.format_version = VERSION, mhal.arch", 1
        )
        run("rocmlir-driver", write("k.mlir", versioned.replace("VERSION", "1")))
        newer = write(
            "k.mlir", versioned.replace("VERSION", "1000").replace("rock.gemm", "rock.future")
        )
        for tool in "rocmlir-driver", "rocmlir-opt", "rocmlir-run":
            refuse(tool, newer, saying=["k.mlir:", *saying])
        refuse("rocmlir-launch", write("k.rpk", as_newer_package("gemm.rpk")), saying=saying)
        for kind, command in {
            "tuning database": ["rocmlir-driver", GEMM, "--tuning-database=newer"],
            "problem list": [*TUNER, "--problems=newer"],
            "workloads": ["env", "WORKLOADS=newer", "rocmlir-bench"],
            "baseline": ["rocmlir-bench", "--gate", "--baseline=newer"],
        }.items():
            write("newer", f"# rocmlir {kind} 1000\t\t\r\nwhatever comes next\r\n")
            refuse(*command, saying=["newer", *saying])
            self.assertTrue(Path("newer").read_text().endswith("whatever comes next\n"))


unittest.main()
