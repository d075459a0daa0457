"""Triton's kernels give right results and no finding, and findings once they are broken.

With a number as its argument, it checks that many random configurations instead of the list.
"""

import random
import sys

import ml_dtypes
import numpy as np
from harness import CHIPS, WORK, check_mutants, simulate_clean

from benchmarks.peers.hot_loop import disassemble
from benchmarks.peers.triton_peer import Config, compile_peer

LDS_BYTES = {"gfx90a": 65536, "gfx942": 65536, "gfx950": 163840}
LIST = [
    *(Config("gemm", chip, (100, 72, 200), (64, 64, 32)) for chip in CHIPS),
    *(Config("attention", chip, (2, 128, 64), (64, 32), causal=True) for chip in CHIPS),
    Config("gemm", "gfx90a", (64, 64, 96), (64, 64, 32), "bf16", mfma=32, stages=1),
    Config("gemm", "gfx90a", (64, 64, 128), (32, 64, 64), "i8", trans_b=True, warps=2),
    Config("gemm", "gfx942", (256, 256, 192), (256, 256, 64), trans_b=True, warps=8, kpack=2),
    Config("gemm", "gfx942", (33, 65, 17), (32, 32, 16), "f32", warps=2),
    Config("gemm", "gfx942", (64, 64, 128), (64, 64, 64), "e4m3", mfma=32),
    Config("gemm", "gfx950", (128, 128, 320), (128, 128, 64), "bf16", warps=8, stages=3),
    Config("gemm", "gfx950", (64, 64, 256), (64, 64, 64), "i8", mfma=32),
    Config("gemm", "gfx950", (64, 64, 256), (64, 64, 128), "e4m3"),
    Config("attention", "gfx942", (1, 128, 32), (128, 64), "bf16", mfma=32, stages=1),
    Config("attention", "gfx950", (1, 256, 128), (128, 64), mfma=32),
]
# The list must keep vouching for these.
WITNESSED = {"ds_read_b64_tr_b16", "ds_read_b64_tr_b8", "v_mfma_f32_16x16x128_f8f6f4"}


def random_config(draw):
    chip, warps = draw.choice(CHIPS), draw.choice([2, 4, 4, 8])
    common = dict(warps=warps, stages=draw.choice([1, 2, 2, 3, 4]), mfma=draw.choice([16, 32]))
    common["kpack"] = 1 if chip == "gfx950" else draw.choice([1, 2])
    if draw.random() < 0.4:
        tile = draw.choice([(64, 32), (64, 64), (128, 32), (128, 64), (256, 64)])
        shape = (2, 256, draw.choice([32, 64, 128]))
        dtype, causal = draw.choice(["f16", "bf16"]), draw.random() < 0.5
        return Config("attention", chip, shape, tile, dtype, causal=causal, **common)
    tile = (*draw.choices([32, 64, 128, 256 if warps > 2 else 64], k=2), draw.choice([32, 64, 128]))
    step = draw.choice([1, 8, 128, 128])
    shape = tuple(step * draw.randint(-(-130 // step), 400 // step) for _ in range(3))
    dtype = draw.choice(["f16", "f16", "bf16", "f32", "i8"] + ["e4m3"] * (chip != "gfx90a"))
    return Config("gemm", chip, shape, tile, dtype, trans_b=draw.random() < 0.5, **common)


def expected(config, inputs):
    inputs = [array.astype(np.float64) for array in inputs]
    if config.op == "gemm":
        return inputs[0] @ (inputs[1].T if config.trans_b else inputs[1])
    q, k, v = inputs
    scores = q @ k.transpose(0, 2, 1) / np.sqrt(q.shape[2])
    if config.causal:
        scores = np.where(np.tri(q.shape[1], dtype=bool), scores, -np.inf)
    weights = np.exp(scores - scores.max(2, keepdims=True))
    return weights @ v / weights.sum(2, keepdims=True)


def check(config, peer):
    e4m3 = ml_dtypes.float8_e4m3fnuz if config.arch == "gfx942" else ml_dtypes.float8_e4m3fn
    input_type, output_type, tolerance = {
        "f16": (np.float16, np.float16, 2e-3),
        "bf16": (ml_dtypes.bfloat16, ml_dtypes.bfloat16, 1e-2),
        "f32": (np.float32, np.float32, 1e-4),
        "i8": (np.int8, np.int32, 0),
        "e4m3": (e4m3, np.float32, 1e-4),
    }[config.dtype]
    *shapes, output_shape = peer.buffers.values()
    generator, bound = np.random.default_rng(1), 127 if config.dtype == "i8" else 2
    inputs = [generator.uniform(-bound, bound, shape).astype(input_type) for shape in shapes]
    arguments = [
        *inputs,
        np.full(output_shape, -1 if config.dtype == "i8" else np.nan, output_type),
    ]
    result = simulate_clean(peer.code, peer.launch_flags(), arguments)[-1].astype(np.float64)
    np.testing.assert_allclose(result, expected(config, inputs), rtol=tolerance, atol=tolerance)
    return arguments


def main():
    draw, failures, used = random.Random(0), 0, set()
    configs = [random_config(draw) for _ in range(int(sys.argv[1]))] if sys.argv[1:] else LIST
    for config in configs:
        print(config, flush=True)
        peer = compile_peer(config)
        if configs is not LIST and peer.dynamic_lds > LDS_BYTES[config.arch]:
            print("needs too much LDS")
            continue
        try:
            check_mutants(peer.code, peer.launch_flags(), check(config, peer))
            used |= {instruction.name for instruction in disassemble(WORK / "whole.hsaco")}
        except AssertionError as error:
            print("FAILED:", error)
            failures += 1
    assert configs is not LIST or used >= WITNESSED, WITNESSED - used
    sys.exit(failures > 0)


if __name__ == "__main__":
    main()
