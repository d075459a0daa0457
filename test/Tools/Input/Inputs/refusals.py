"""Empty and cut files, unknown chips and bad perf_configs get one message from each tool."""

import codecs
import unittest
from pathlib import Path

import numpy as np
from as_user import SAMPLES, TUNER, attempt, refuse, run, save_model, write

GEMM = SAMPLES / "gemm.mlir"
MLIR_READERS = [
    ["rocmlir-driver"],
    ["rocmlir-gen", "-ph"],
    ["rocmlir-opt"],
    ["rocmlir-run"],
    ["rocm-run"],
    TUNER,
]
BAD_CONFIGS = {
    "v5:16,0,32,16,16,16,1,2,1,0,0": "nPerBlock is '0'",
    "v5:16,16,32,16,16,16,1,2,1,0": "it has 10 fields",
    "v99:16,16": "unknown version 'v99'",
}
FLAGS = "-operation gemm -t f16 -m 16 -n 16 -k 32"


class Refusals(unittest.TestCase):
    def test_empty_and_cut_mlir(self):
        text = GEMM.read_bytes()
        for tool in MLIR_READERS:
            refuse(*tool, write("k.mlir", ""), saying="'k.mlir' is empty")
            aliases = write("k.mlir", text[: text.index(b"module")])
            refuse(*tool, aliases, saying=["k.mlir:", "ends before any operation"])
            refuse(*tool, write("k.mlir", text[:-10]), saying="k.mlir:")
            refuse(
                *tool, write("k.mlir", (SAMPLES / "gemm.rpk").read_bytes()), saying="binary file"
            )
        for length in range(text.index(b"module") + 20, len(text) - 2, 97):
            cut = write("k.mlir", text[:length])
            refuse("rocmlir-driver", cut, saying=["k.mlir:", "may be cut short"])
        odd = write("k.mlir", text.decode().encode("utf-16")[:-1])
        refuse("rocmlir-driver", odd, saying="'k.mlir' is UTF-16 text cut inside a character")
        for exotic in "utf-32", "utf-16-le", "utf-16-be":
            saved = write("k.mlir", text.decode().encode(exotic))
            refuse("rocmlir-driver", saved, saying="save it as UTF-8")

    def test_marks_that_disagree_leave_a_database_whole(self):
        rows = (SAMPLES / "database.tsv").read_bytes()
        for mark in codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE:
            saved = codecs.BOM_UTF8 + mark + b"\t-m 1\tNone\n" + rows
            database = Path(write("d.tsv", saved))
            refuse(*TUNER, GEMM, "--database=d.tsv", saying="marks of two different encodings")
            self.assertEqual(database.read_bytes(), saved)

    def test_a_no_break_space_is_named(self):
        text = GEMM.read_text()
        run("rocmlir-opt", write("k.mlir", f"//\xa0note\n{text}"))
        pasted = write("k.mlir", text.replace(" = ", "\xa0= "))
        refuse("rocmlir-opt", pasted, saying="k.mlir:1: a no-break space")

    def test_empty_and_cut_binary_files(self):
        code = run("rocmlir-driver", SAMPLES / "gemm.binary.mlir", "--emit=hsaco")
        np.save("whole.npy", np.zeros((16, 32), np.float16))
        save_model("whole.onnx")
        with open("whole.npy", "rb") as array, open("whole.onnx", "rb") as model:
            package = (SAMPLES / "gemm.rpk").read_bytes()
            for name, whole, command in [
                ("f.rpk", package, ["rocmlir-run", "f.rpk"]),
                ("f.rpk", package, ["rocmlir-launch", "--describe", "f.rpk"]),
                ("f.rpk", package, ["rocmlir-model", "bench", "--quiet", "f.rpk"]),
                ("f.hsaco", code, ["rocmlir-sim", "--list", "f.hsaco"]),
                ("f.npy", array.read(), ["rocmlir-run", SAMPLES / "gemm.rpk", "--arg=0=f.npy"]),
                ("f.onnx", model.read(), ["rocmlir-model", "plan", "--quiet", "f.onnx"]),
            ]:
                for length in 0, 20, len(whole) // 2:
                    write(name, whole[:length])
                    refuse(*command, saying=f"{name}: ")

    def test_empty_and_cut_lists(self):
        tuner = [*TUNER, "--arch=gfx942", "--problems=f.txt"]
        for command in tuner, ["rocmlir-sweep", "f.txt"]:
            write("f.txt", "")
            refuse(*command, saying="'f.txt' lists no problem")
            write("f.txt", f"{FLAGS}\n{FLAGS[:-3]}")
            refuse(*command, saying=["f.txt:2: ", "-k"])
        refuse("rocmlir-bench", WORKLOADS=write("f.tsv", ""), saying="f.tsv holds no workload")
        refuse(
            "rocmlir-bench", WORKLOADS=write("f.tsv", "x\tgemm\t64,6"), saying="f.tsv:1: the shape"
        )

    def test_a_cut_database(self):
        text = (SAMPLES / "database.tsv").read_text()
        for end in "-head_dim_v", ",16,4,2,0", "\t1.0.0", "mated":
            write("f.tsv", text[: text.rindex(end)])
            refuse(
                "rocmlir-driver", GEMM, "--tuning-database=f.tsv", saying=["f.tsv:4: ", "cut short"]
            )

    def test_unknown_chips(self):
        saying = "unknown chip 'gfx999'"
        text = GEMM.read_text().replace("gfx942", "gfx999")
        for tool in [
            ["rocmlir-driver", "--emit=hsaco"],
            ["rocmlir-gen", "--emit-tuning-key"],
            ["rocmlir-opt", "--rock-normalize"],
            ["rocmlir-run"],
            TUNER,
        ]:
            refuse(*tool, write("k.mlir", text), saying=["k.mlir:", saying])
        save_model("m.onnx")
        for command in [
            ["rocmlir-driver", GEMM],
            ["rocmlir-gen", *FLAGS.split()],
            ["rocmlir-run", GEMM],
            [*TUNER, GEMM],
            ["rocmlir-sweep", "--random=1"],
            ["rocmlir-model", "plan", "m.onnx"],
            ["rocmlir-bench"],
        ]:
            refuse(*command, "--arch=gfx999", saying=saying)
        refuse("xmir-run", SAMPLES / "harness.mlir", "--targets=gfx999", saying=saying)
        write("f.txt", f"\n{FLAGS} -arch gfx999\n")
        for command in [*TUNER, "--problems=f.txt"], ["rocmlir-sweep", "f.txt"]:
            refuse(*command, saying=["f.txt:2: ", saying])

    def test_bad_perf_configs(self):
        save_model("m.onnx")
        for config, cause in BAD_CONFIGS.items():
            saying = [f"'{config}'", cause]
            refuse(
                "rocmlir-gen", "-arch=gfx942", *FLAGS.split(), "-perf_config", config, saying=saying
            )
            refuse("rocmlir-driver", GEMM, "--emit=hsaco", f"--perf-config={config}", saying=saying)
            refuse("rocmlir-run", GEMM, f"--perf-config={config}", saying=saying)
            refuse(*TUNER, GEMM, f"--benchmark-config={config}", saying=saying)
            model = ["rocmlir-model", "compile", "m.onnx", "-o", "m.rpk"]
            refuse(*model, f"--perf-config=gemm_2x4x4={config}", saying=["gemm_2x4x4", *saying])
            text = GEMM.read_text().replace(
                "storeMethod =  set", f'storeMethod = set {{perf_config = "{config}"}}'
            )
            refuse("rocmlir-driver", write("k.mlir", text), "-c", saying=["k.mlir:", *saying])
            write("f.txt", f"{FLAGS} -arch gfx942 -perf_config {config}\n")
            refuse(*TUNER, "--problems=f.txt", saying=["f.txt:1: ", *saying])
            # In a sweep it is one case that fails, and the others still run.
            swept = attempt("rocmlir-sweep", "f.txt")
            self.assertEqual((swept.returncode, swept.stdout.decode().count(cause)), (1, 1))


unittest.main()
