"""seeds.py FOLDER [TARGET...]: write each target's first inputs into a folder of its name.

Binary seeds are made by the tools on PATH, so they follow the formats as those change.
"""

import io
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import onnx

ROOT = Path(__file__).resolve().parents[3]
SAMPLES = ROOT / "test/Fuzz/Targets/samples"
sys.path += [str(ROOT / "benchmarks"), str(ROOT / "test/Sim/Inputs")]

import encoder  # noqa: E402
import harness  # noqa: E402

Seeds = Iterator[bytes]
GEMM = "-operation gemm -m 4 -n 4 -k 8"
ATTENTION = "-operation attention -t f16 -seq_len_q 2 -seq_len_k 4 -head_dim_qk 4 -head_dim_v 2"


def run(*command: str | Path, given: bytes = b"") -> bytes:
    return subprocess.run(command, input=given, stdout=subprocess.PIPE, check=True).stdout


def generate(flags: str, chip: str = "gfx942") -> bytes:
    return run("rocmlir-gen", "-arch", chip, *flags.split())


def lines(name: str) -> Seeds:
    yield from (SAMPLES / name).read_bytes().splitlines()


def npy() -> Seeds:
    values = np.arange(-2, 4).reshape(2, 3)
    arrays = [values.astype(code) for code in ("?", "i1", "<u2", ">i4", ">u8", "<f2", ">f4", "<f8")]
    arrays += [np.asfortranarray(values.reshape(1, 2, 3), "f4"), np.array(1.5), np.zeros((0, 4))]
    arrays += [values.astype("u2").view("V2")]
    for index, array in enumerate(arrays):
        file = io.BytesIO()
        np.lib.format.write_array(file, array, version=(index % 3 + 1, 0))
        yield file.getvalue()


def databases() -> Seeds:
    text = (SAMPLES / "database.tsv").read_text()
    yield from (line.encode() for line in text.splitlines())
    yield from (text.encode(encoding) for encoding in ("utf-8", "utf-16"))
    yield text.replace("\n", "\r\n").encode("utf-8-sig")


def functions() -> Seeds:
    """Each function of the dialects' tests, valid or not, with the aliases that it uses."""
    for folder in ("Dialects", "Frontend/MIGraphX", "Compiler/Passes", "E2E/Inputs"):
        for path in sorted((ROOT / "test" / folder).rglob("*.mlir")):
            for part in path.read_text().split("// -----"):
                part = re.sub(r"//.*", "", part)
                aliases = re.findall(r"^([#!]\w+)( = .*\n(?: .*\n)*)", part, re.MULTILINE)
                found = re.findall(r"^func\.func.*?^}", part, re.MULTILINE | re.DOTALL)
                for text in found or [part]:
                    for name, value in reversed(aliases if found else []):
                        text = name + value + text if name in text else text
                    if not re.search(r"(linalg|scf|tensor)\.", text):
                        yield re.sub(r"\n\s+", "\n", text).encode()


def code_objects() -> Seeds:
    """Short kernels that hold, between them, each instruction of some real ones."""
    blank = b"\x00\x00\x80\xbf" * 16
    for chip in harness.CHIPS:
        source = generate(ATTENTION + " -causal", chip)
        real = run("rocmlir-driver", "--emit=hsaco", given=source)
        listing = run("llvm-objdump", "-d", "-", given=real).decode()
        named = dict(re.findall(r"^\t(\w+) .*// \w+: ([0-9A-F ]+)", listing, re.MULTILINE))
        codes = [b"".join(bytes.fromhex(w)[::-1] for w in each.split()) for each in named.values()]
        empty = harness.assemble("s_nop 0;" * 16, chip, scratch=64)
        for at in range(0, len(codes), 8):
            yield empty.replace(blank, (b"".join(codes[at : at + 8]) + blank)[: len(blank)])
    linked = harness.compile_c(ROOT / "test/Sim/Inputs/scale.cl", "gfx942", "-O2")
    yield linked
    name = b"hipv4-amdgcn-amd-amdhsa--gfx942:xnack-"
    header = np.array([1, 56 + len(name), len(linked), len(name)], "<u8").tobytes()
    yield b"__CLANG_OFFLOAD_BUNDLE__" + header + name + linked


def packages() -> Seeds:
    """The target runs no kernel, so its code is cut to a byte, and the header written anew."""
    for flags in [
        GEMM + " -t f32 -perf_config v5:32,32,16,16,16,16,2,1,0,0,0",
        GEMM + " -t i8",
        ATTENTION + " -return_lse -split_kv 2 -current_seq_len 3",
    ]:
        whole = run("rocmlir-run", "--package=-", given=generate(flags))
        start = whole.index(b"\x7fELF")
        end = start + int.from_bytes(whole[start - 8 : start], "little")
        yield whole[: start - 8] + (1).to_bytes(8, "little") + b"?" + whole[end:]


def isolate(model: onnx.ModelProto, output: onnx.ValueInfoProto) -> bytes:
    """The part of the model that one output needs."""
    needed, nodes = {output.name}, []
    for node in reversed(model.graph.node):
        if needed & set(node.output):
            nodes.append(node)
            branches = [inner for each in node.attribute for inner in each.g.node]
            needed.update(name for user in [node, *branches] for name in user.input)
    inputs = [each for each in model.graph.input if each.name in needed]
    constants = [each for each in model.graph.initializer if each.name in needed]
    graph = onnx.helper.make_graph(nodes[::-1], "", inputs, [output], constants)
    called = [each for each in model.functions if each.name in {node.op_type for node in nodes}]
    part = onnx.helper.make_model(graph, opset_imports=model.opset_import, functions=called)
    return bytes(part.SerializeToString())


def models() -> Seeds:
    """Each case of the operators' test, on inputs and on constants, and a whole encoder."""
    writer = [sys.executable, "-B", f"{ROOT}/test/Frontend/Onnx/Inputs/operators.py"]
    for case in ("20 inputs", "20 constants", "11 inputs"):
        with tempfile.NamedTemporaryFile(suffix=".onnx") as file:
            path = f"PYTHONPATH={ROOT}/benchmarks"
            run("env", path, *writer, file.name, *case.split(), "--write-only")
            model = onnx.load(file.name)
        yield from (isolate(model, output) for output in model.graph.output)
    config = encoder.Config(layers=1, hidden=4, heads=2, ffn=4, vocabulary=3, positions=4)
    model = encoder.make_encoder(config, 17, "sdpa")
    for value in model.graph.input:
        for axis in value.type.tensor_type.shape.dim:
            axis.dim_value = 2
    yield model.SerializeToString()


TARGETS: dict[str, Callable[[], Seeds]] = {
    "syntax": functions,
    "perf-config": lambda: lines("perf-configs.txt"),
    "target": lambda: lines("targets.txt"),
    "database": databases,
    "npy": npy,
    "code-object": code_objects,
    "package": packages,
    "onnx": models,
}


def write_seeds(target: str, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for index, seed in enumerate(TARGETS[target]()):
        (folder / f"{index:03}").write_bytes(seed)


if __name__ == "__main__":
    for name in sys.argv[2:] or TARGETS:
        write_seeds(name, Path(sys.argv[1], name))
