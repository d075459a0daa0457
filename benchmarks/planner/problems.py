"""The problems that are sampled: named workloads, and random ones from a fixed seed."""

import math
import random
from dataclasses import dataclass

from benchmarks.suite import workloads

SEED = 1
GEMMS_PER_CHIP, ATTENTIONS_PER_CHIP = 40, 24
# `other-shapes` is never sampled, so that it stays a test of the finished planner.
UNSAMPLED_SET = "other-shapes"
# What users run most counts more in the fit.
FAVOURED_SET = "bert"
ROLES = ("fitted", "favoured", "held-out")


@dataclass(frozen=True)
class Problem:
    flags: str
    """Of rocmlir-gen."""
    role: str
    """One of ROLES."""


def draw_size(draw: random.Random, least: int, most: int, grain: int) -> int:
    size = math.exp(draw.uniform(math.log(least), math.log(most)))
    return max(1, round(size / grain)) * grain


def draw_gemm(draw: random.Random) -> str:
    rows = draw.choice([(8, 256, 8), (128, 2048, 32), (256, 4096, 128), (2048, 16384, 256)])
    m = draw_size(draw, *rows) - (draw.randrange(8) if draw.random() < 0.2 else 0)
    n, k = (draw_size(draw, 256, 6144, draw.choice([64, 128, 256])) for _ in range(2))
    types = draw.choice(["f16"] * 7 + ["bf16"] * 3 + ["f32", "i8"])
    layout = draw.choice(["", "-transB"] * 4 + ["-transA"])
    epilogues = ["", "", "-epilogue=bias", "-epilogue=bias,gelu", "-epilogue=bias,residual"]
    epilogue = draw.choice(epilogues) if types != "i8" else ""
    return f"-operation gemm -t {types} -m {m} -n {n} -k {k} {layout} {epilogue}"


def draw_attention(draw: random.Random) -> str:
    keys = draw_size(draw, 96, 4096, draw.choice([16, 64, 128]))
    heads = draw_size(draw, 8, min(1024, 400_000 // keys), 4)
    width = draw.choice([32, 64, 64, 64, 80, 96, 128, 128])
    mask = draw.choice(["", "", "", "-causal", "-causal", "-with-attn-bias"])
    return (
        f"-operation attention -t {draw.choice(['f16', 'f16', 'bf16'])} -g {heads} "
        f"-seq_len_q {keys} -seq_len_k {keys} -head_dim_qk {width} -head_dim_v {width} "
        f"-transK -attn-scale={width**-0.5:.3f} {mask}"
    )


def list_problems(chip: str) -> list[Problem]:
    """One in four is held out, of all but the workloads that every chip runs."""
    draw = random.Random(f"{SEED} {chip}")
    drawn = [draw_gemm(draw) for _ in range(GEMMS_PER_CHIP)]
    drawn += [draw_attention(draw) for _ in range(ATTENTIONS_PER_CHIP)]
    sets = workloads.known_sets()
    named = [workload for name in sets if name != UNSAMPLED_SET for workload in sets[name]]
    common = [" ".join(w.generator_flags()) for w in named if not w.chips]
    special = [" ".join(w.generator_flags()) for w in named if chip in w.chips]
    roles = dict.fromkeys(drawn + special, "fitted")
    roles |= dict.fromkeys((drawn + special)[3::4], "held-out")
    roles |= dict.fromkeys(common, "fitted")
    roles |= {" ".join(w.generator_flags()): "favoured" for w in workloads.select(FAVOURED_SET)}
    return [Problem(" ".join(["-arch", chip, *f.split()]), role) for f, role in roles.items()]
