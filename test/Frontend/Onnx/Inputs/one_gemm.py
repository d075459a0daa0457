"""one_gemm.py FILE [compare]: writes a GEMM in f16, and compares it with ONNX Runtime."""

import sys
from pathlib import Path

import numpy as np
import onnx
from encoder import Builder
from model_accuracy import compare

HALF = onnx.TensorProto.FLOAT16
random = np.random.RandomState(0)
x = random.normal(0, 100, (32, 16)).astype(np.float16)
# Many of these are subnormal, and must come through the weights' layout unchanged.
weights = random.normal(0, 1e-4, (16, 32)).astype(np.float16)
b = Builder(17)
b.output("y", b("MatMul", b.input("x", HALF, [32, 16]), weights), HALF)
onnx.save(b.finish(), sys.argv[1])
if sys.argv[2:]:
    sys.exit(0 if compare(Path(sys.argv[1]), {"x": x}, ["--device=sim"], 1e-3) else 1)
