"""AMD's kernels, launched as the calibration and the peer launch them, against NumPy."""

import re

import ml_dtypes
import numpy as np
from harness import kinds, simulate

from benchmarks.peers import assembly_launches, assembly_peer
from benchmarks.peers.assembly_launches import Attention

random = np.random.default_rng(0)
BF16 = ml_dtypes.bfloat16


def run(launch, inputs):
    """The report, and the result in slot 0. `inputs` are by slot."""
    flags = assembly_launches.launch_flags(launch, "rocmlir-sim")
    values = [re.fullmatch(r"--arg=\d+=(.*)", flag)[1] for flag in flags[2:]]
    arrays = inputs | {0: np.zeros(launch.buffers[0] // 2, BF16)}
    places = [index for index, value in enumerate(values) if value.startswith("zeros:")]
    for index, slot in zip(places, sorted(launch.buffers), strict=True):
        assert arrays[slot].nbytes == launch.buffers[slot]
        values[index] = arrays[slot]
    report, results = simulate(launch.code.read_bytes(), [*flags[:2], "--jobs=1"], values)
    return report, results[0].astype(np.float64)


def draw_mxfp4(rows, k):
    """The values, the packed codes, and the scales in AMD's blocks of 32 rows by 8."""
    codes = random.integers(0, 16, (rows, k), np.uint8)
    scales = random.integers(126, 129, (-(-rows // 256) * 256, k // 32), np.uint8)
    values = codes.view(ml_dtypes.float4_e2m1fn).astype(np.float64)
    values *= np.repeat(2.0 ** (scales[:rows] - 127.0), 32, axis=1)
    blocks = scales.reshape(-1, 2, 16, k // 256, 2, 4).transpose(0, 3, 5, 2, 4, 1)
    return values, codes[:, ::2] | codes[:, 1::2] << 4, blocks


def check_mxfp4(m, n, k, count):
    (a, a_codes, a_scales), (b, b_codes, b_scales) = draw_mxfp4(m, k), draw_mxfp4(n, k)
    tiled = b_codes.reshape(n // 16, 16, -1, 16).transpose(0, 2, 1, 3)
    launches = assembly_peer.mxfp4_launches("gfx950", m, n, k)
    assert len(launches) == count
    for launch in launches:
        is_plain = "noBpreShuffle" in launch.code.name
        inputs = {2: a_codes, 3: b_codes if is_plain else tiled, 17: a_scales, 18: b_scales}
        report, result = run(launch, inputs)
        # The manual describes these findings.
        races = assembly_launches.tile_of(launch.code) in [(160, 256), (192, 256), (224, 256)]
        wanted = {"hazard"} if is_plain else {"lds-race"} if races else set()
        assert kinds(report) == wanted, (launch, report["findings"])
        np.testing.assert_allclose(result[: m * n].reshape(m, n), a @ b.T, rtol=2**-8)


def check_attention(arch, shape, wanted):
    q = random.standard_normal((shape.heads, shape.queries, 128)).astype(BF16)
    k, v = random.standard_normal((2, 1, shape.keys, 128)).astype(BF16)
    scores = q.astype(np.float64) @ k.astype(np.float64).mT / 128**0.5
    if shape.causal:
        scores[:, ~np.tri(shape.queries, shape.keys, shape.keys - shape.queries, bool)] = -np.inf
    weights = np.exp(scores)
    expected = weights / weights.sum(-1, keepdims=True) @ v.astype(np.float64)
    for launch in assembly_peer.attention_launches(arch, shape, 128):
        report, result = run(launch, {1: q, 2: k, 3: v})
        assert kinds(report) <= wanted, (launch.code, report["findings"][:3])
        for finding in report["findings"]:
            assert finding["kind"] != "hazard" or "after the MFMA" in finding["message"], finding
        if "lds-race" in wanted:
            assert report["findings"]
        else:
            np.testing.assert_allclose(result.reshape(q.shape), expected, atol=0.03)


check_mxfp4(40, 160, 512, 30)
check_mxfp4(256, 512, 768, 35)
for causal in [False, True]:
    check_attention("gfx942", Attention(1, 2, 1, 300, 384, causal), {"hazard"})
check_attention("gfx950", Attention(1, 2, 1, 300, 384, False), set())
# No barrier lies between a causal workgroup's two tiles of queries.
check_attention("gfx950", Attention(1, 2, 1, 200, 384, True), set())
check_attention("gfx950", Attention(1, 1, 1, 512, 512, True), {"lds-race"})
