"""Whatever a name holds, it stays text in each file that we write."""

import json
import os
import re
import unittest
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from as_user import SAMPLES, TUNER, refuse, run, save_model, write

from benchmarks.suite import gate

NAME = '../a "b"\\ <é&>\t%s{0}\n.entry x;'
ESCAPED = "".join(f"\\{byte:02X}" for byte in NAME.encode())
GEMM = (SAMPLES / "gemm.mlir").read_text()
KERNEL = write("k.mlir", GEMM.replace("@rock_gemm", f'@"{ESCAPED}"'))


def load(path):
    return json.loads(Path(path).read_text())


class Names(unittest.TestCase):
    def test_a_kernel_in_json_and_timelines(self):
        run("rocmlir-driver", KERNEL, "--emit=hsaco", "-o", "k.hsaco", "--launch-info=k.json")
        self.assertEqual(load("k.json")["kernel"], NAME)
        launch = ["--workgroups=1", f"--workgroup-size={load('k.json')['workgroup_size']}"]
        run("rocmlir-sim", "k.hsaco", *launch, "--estimate", "--report=r.json", "--timeline=t.json")
        self.assertEqual(load("r.json")["kernel"], NAME)
        self.assertTrue(load("t.json"))
        run("rocmlir-run", KERNEL, "--package", write('"k\n.rpk', ""))
        (result,) = json.loads(run("rocmlir-launch", "--json", '"k\n.rpk'))["results"]
        self.assertEqual((result["launches"][0]["label"], result["status"]), (NAME, "passed"))
        self.assertEqual(result["package"], '"k\n.rpk')

    def test_a_kernel_in_ptx(self):
        hopper = write(
            "h.mlir",
            re.sub(r"features = \S+", "", Path(KERNEL).read_text())
            .replace("amdgcn-amd-amdhsa:", "")
            .replace("gfx942", "sm_90"),
        )
        ptx = run("rocmlir-driver", hopper, "--emit=ptx").decode("ascii")
        (symbol,) = re.findall(r"\.entry ([\w$]+)\(", ptx)
        self.assertEqual(ptx.count(".entry"), 1)
        self.assertEqual(
            re.sub(rb"\$(..)", lambda m: bytes([int(m[1], 16)]), symbol.encode()), NAME.encode()
        )

    def test_only_the_problem_reaches_a_tuning_key(self):
        key = run("rocmlir-gen", "--emit-tuning-key", SAMPLES / "gemm.mlir")
        self.assertEqual(run("rocmlir-gen", "--emit-tuning-key", KERNEL), key)
        spaced = re.sub(r'arch = "([^"]*)"', r'arch = "\\0A\1\\09"', GEMM)
        self.assertEqual(run("rocmlir-gen", "--emit-tuning-key", write("s.mlir", spaced)), key)
        formula = write("f.mlir", re.sub(r'arch = "[^"]*"', 'arch = "=1-2-3:gfx942"', GEMM))
        refuse(*TUNER, formula, "--database=d.tsv", saying="needs the triple")

    def test_a_model_in_json_and_paths(self):
        weights = save_model("m\t.onnx", output_name=NAME)
        np.save("x.npy", np.ones((2, 4), np.float32))
        model = ["m\t.onnx", "--device=sim", "--input=x=x.npy"]
        run(
            "rocmlir-model", "run", *model, "--output-dir=deep/out", "--dump-subgraphs=deep/kernels"
        )
        self.assertEqual(sorted(os.listdir("deep")), ["kernels", "out"])
        (saved,) = Path("deep/out").iterdir()
        self.assertEqual(saved.name, '..%2Fa "b"\\ <é&>%09%25s{0}%0A.entry x;.npy')
        np.testing.assert_array_equal(np.load(saved), np.ones((2, 4)) @ weights)
        self.assertIn(
            "m\t.onnx", json.loads(run("rocmlir-model", "bench", *model, "--json"))["model"]
        )

    def test_a_workload_in_plots_and_tables(self):
        name = '=HYPERLINK("x")</text>&\x01'
        write("w.tsv", f"{name}\tgemm\t16,16,16\n")
        bench = ["rocmlir-bench", "--arch=gfx942", "--baseline=b.tsv"]
        run(*bench, "--write-baseline", "--plot=p.svg", WORKLOADS="w.tsv")
        self.assertIn(name[:-1] + "\ufffd", ElementTree.parse("p.svg").getroot().itertext())
        self.assertIn(f"\n'{name}\t", Path("b.tsv").read_text())
        self.assertEqual(list(gate.read_baseline(Path("b.tsv"))), [(name, "gfx942")])


unittest.main()
