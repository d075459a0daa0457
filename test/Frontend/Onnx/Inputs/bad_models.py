"""bad_models.py FOLDER: models and inputs that must be refused, from small_encoder.py's files."""

import os
import shutil
import sys
from pathlib import Path

import numpy as np
import onnx
from encoder import Builder
from onnx import TensorProto

os.chdir(sys.argv[1])
ids = np.load("input_ids.npy")
np.save("short.npy", ids[:, :5])
np.save("flat.npy", ids[0])
np.save("fraction.npy", ids + 0.5)
np.save("stray.npy", np.where(np.arange(19) == 4, 101, ids))
np.save("picks.npy", np.array([0, 3]))
whole, weights = Path("model.onnx").read_bytes(), Path("weights.bin").read_bytes()
Path("cut.onnx").write_bytes(whole[: len(whole) // 2])
Path("empty.onnx").write_bytes(b"")


def relocate(folder, location):
    model = onnx.load("model.onnx", load_external_data=False)
    for tensor in model.graph.initializer:
        for entry in tensor.external_data:
            entry.value = location if entry.key == "location" else entry.value
    Path(folder).mkdir()
    Path(folder, "model.onnx").write_bytes(model.SerializeToString())
    return Path(folder, location)


relocate("above", "../weights.bin")
relocate("absolute", os.path.abspath("weights.bin"))
relocate("linked", "weights.bin").symlink_to("../weights.bin")
relocate("missing", "weights.bin")
relocate("cut", "weights.bin").write_bytes(weights[:-1])

# A model hub's cache, which must be read.
Path("blobs").mkdir()
Path("snapshot").mkdir()
for name in ("model.onnx", "weights.bin"):
    shutil.copy(name, f"blobs/{name}.blob")
    Path("snapshot", name).symlink_to(f"../blobs/{name}.blob")


def save(name, build, opset=17, output="y"):
    b = Builder(opset)
    b.output(output, build(b, b.input("x", TensorProto.INT64, [2])))
    onnx.save(b.finish(), f"{name}.onnx")


table = np.arange(8, dtype=np.float32).reshape(4, 2)
save("unsupported", lambda b, x: b("Resize", b("TopK", b("Resize", x)), b("Fast", x, domain="a.b")))
save("new", lambda b, x: b("Gather", table, x), opset=29)
save("dynamic", lambda b, x: b("Reshape", table, x))
save("mismatch", lambda b, x: b("Add", table, table.T))
save("shifted", lambda b, x: b("Gather", table, b("Add", x, 1)))
save("infinite", lambda b, x: b("Log", b("Gather", table, x)))
save("huge", lambda b, x: b("MatMul", b("Gather", table, x), table.T * 1e5))
save("overflow", lambda b, x: b("MatMul", b("Mul", b("Gather", table, x), 1e5), table.T))
save("named", lambda b, x: b("Gather", table, x), output="../up/100%")


lowest = np.iinfo(np.int64).min
save("rank", lambda b, x: b("Reshape", x, [1] * 64 + [2]))
save("hollow", lambda b, x: b("Transpose", b("ConstantOfShape", [0, 2**30, 2**30, 2**30])))
save("padded", lambda b, x: b("Pad", x, [lowest, lowest + 1], mode="reflect"))
save("far", lambda b, x: b("Gather", table, [2**63 - 1]))
save("twice", lambda b, x: b("Add", x, b.input("x", TensorProto.INT64, [2])))
save("long", lambda b, x: b("Concat", *[b("Expand", x, [2**29, 2])] * 5, axis=0))


def halve_and_double(b, x):
    """Evaluated afresh at each use, this constant would take 2^60 steps."""
    value = b.constant(np.arange(5000))
    for _ in range(60):
        value = b("Slice", b("Concat", value, value, axis=0), [1], [5001])
    return b("Cast", b("Add", x, b("Slice", value, [0], [2])), to=TensorProto.FLOAT)


def odd_truth(b, x):
    flag = b.constant([True])
    b.constants[-1].raw_data = b"\xc8"
    return b("Cast", b("Xor", b("Greater", x, 0), flag), to=TensorProto.FLOAT)


save("doubling", halve_and_double)
save("truth", odd_truth)
