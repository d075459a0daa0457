"""The cycle model on loops whose time follows by hand from the published rules."""

import json

import numpy as np
from harness import WORK, assemble, launch, simulate

START = """s_load_dwordx4 s[4:7], s[0:1], 0; s_waitcnt lgkmcnt(0); v_and_b32 v1, 63, v0;
    v_lshlrev_b32 v1, 4, v1; s_mov_b64 s[8:9], s[4:5]; s_mov_b32 s10, -1; s_mov_b32 s11, 0x27000;"""
MFMA = "v_mfma_f32_16x16x16_f16 a[0:3], v[4:5], v[6:7], a[0:3];"
LONG = "v_mfma_f32_32x32x8_f16 a[0:15], v[4:5], v[6:7], a[0:15];"
ADD = "v_add_f32 v8, v9, v9;"


def estimate(body, chip="gfx942", waves=4, workgroups=1, setup="", trips="100", lds=65536, more=()):
    loop = f"top: {body}; s_add_i32 s20, s20, -1; s_cmp_lg_u32 s20, 0; s_cbranch_scc1 top"
    code = assemble(f"{START} {setup}; s_mov_b32 s20, {trips}; {loop}", chip, lds)
    return simulate(code, [*launch(workgroups, 64 * waves), "--estimate", *more], [])[0]


def trip(*arguments, **options):
    return estimate(*arguments, **options)["hot_loop"]["cycles_per_trip"]


def near(value, wanted, tolerance=0.03):
    assert abs(value / wanted - 1) <= tolerance, (value, wanted)


# The matrix pipe, and the vector work that hides behind it.
near(trip(MFMA * 64), 64 * 16)
near(trip(MFMA.replace("_f16", "f16") * 64, "gfx90a"), 64 * 32)
near(estimate(MFMA * 64, waves=8)["cycles"], 2 * 100 * 64 * 16)
near(trip((MFMA + ADD * 3) * 64), 64 * 16)
near(trip((MFMA + ADD * 5) * 64), 64 * 24)
near(trip((MFMA + "v_exp_f32 v8, v9;") * 64), 64 * 20)
near(trip((LONG + ADD * 6) * 64, "gfx950"), 64 * 32)
near(trip((LONG + "v_pk_add_f32 v[8:9], v[10:11], v[10:11];") * 64, "gfx950"), 64 * 48)

# Four SIMDs that read 16 bytes a lane; a stride of 32 bytes is a two-way conflict.
READS = MFMA + "ds_read_b128 v[12:15], v1;" * 64
near(trip(READS), 64 * 32)
near(trip(READS, "gfx950"), 64 * 16)
conflicted = estimate(READS, setup="v_lshlrev_b32 v1, 1, v1")["hot_loop"]
near(conflicted["cycles_per_trip"], 64 * 64)
assert conflicted["lds_conflict_cycles"] == 64 * 8
assert max(conflicted["stalls"], key=conflicted["stalls"].get) == "lds-issue"

# Two results that Gluon traced on hardware, and that constants are fitted to: 16 LDS stores cost a
# one-wave loop 334 cycles, and small tiles on gfx950 are bound by the loads in flight.
near(trip((MFMA * 16 + "ds_write_b128 v1, v[12:15];") * 16) - trip(MFMA * 256), 334, 0.05)
DOUBLE = "v_mfma_f32_16x16x32_f16 a[0:3], v[4:7], v[4:7], a[0:3];"
DIRECT = "buffer_load_dwordx4 v1, s[8:11], s21 offen lds; s_addk_i32 s21, 4096;"
for m, n, busy in [
    (256, 256, 0.96),
    (256, 128, 0.83),
    (128, 128, 0.69),
    (256, 64, 0.55),
    (128, 64, 0.47),
]:
    loads, products = (m + n) // 32, m * n // 512
    body = "".join(DOUBLE + DIRECT * (i * loads % products < loads) for i in range(products))
    setup = "s_mov_b32 m0, 0; s_mov_b32 s21, 0; v_lshlrev_b32 v1, 4, v0"
    report = estimate(body + f"s_waitcnt vmcnt({2 * loads}); s_barrier", "gfx950", 4, 256, setup)
    near(report["hot_loop"]["mfma_busy"], busy, 0.15)

# A load's latency shows unless it is issued ahead of the work.
LOAD = "buffer_load_dwordx4 v[12:15], v1, s[8:11], s21 offen; s_addk_i32 s21, 1024;"
WAIT = "s_waitcnt vmcnt(0);"
near(trip(LOAD + MFMA * 64 + WAIT, setup="s_mov_b32 s21, 0"), 64 * 16, 0.05)
assert trip(LOAD + WAIT + MFMA * 64, setup="s_mov_b32 s21, 0") > 64 * 16 + 500

# Workgroups hit in L2 only on what others on their own chiplet have loaded.
STREAM = dict(body=LOAD * 8 + MFMA, waves=1, workgroups=304, trips="64")
for which, hits in [("s_and_b32 s21, s2, 7", 37 / 38), ("s_lshr_b32 s21, s2, 3", 0)]:
    report = estimate(**STREAM, setup=which + "; s_lshl_b32 s21, s21, 20")
    assert abs(report["l2_hit_rate"] - hits) < 0.001, report["l2_hit_rate"]
# With no sharing, 320 MB come at the memory's speed.
APART = "s_lshl_b32 s21, s2, 20"
report = estimate(**STREAM | dict(trips="128"), setup=APART)
near(report["global_bytes"] / (report["microseconds"] - 3) / 1e6, 4.2, 0.05)
assert report["roofline"]["bound"] == "memory"
# No faster with the lower clock of busier matrix pipes, either.
report = estimate(LOAD * 8 + MFMA * 24, workgroups=304, waves=1, trips="128", setup=APART)
assert 4 < report["global_bytes"] / (report["microseconds"] - 3) / 1e6 < 4.201, report
# Half as much stays in the last-level cache from launch to launch, but for what is said to be cold.
for cold, speed in [(0, 8.5), (152 << 19, 2 / (1 / 8.5 + 1 / 4.2)), (1 << 40, 4.2)]:
    report = estimate(**STREAM, setup="s_lshl_b32 s21, s2, 19", more=[f"--cold-bytes={cold}"])
    near(report["global_bytes"] / (report["microseconds"] - 3) / 1e6, speed, 0.07)


def nanoseconds(*flags, workgroups=1, waves=1):
    """Of a load that is waited for at once."""
    chain = dict(waves=waves, workgroups=workgroups, setup=APART, trips="64", more=flags)
    report = estimate(LOAD + WAIT + MFMA, "gfx950", **chain)
    return 1000 * report["hot_loop"]["cycles_per_trip"] / report["megahertz"]


# Cold data takes longer to come, and longer again from a busy memory. The first access alone pays
# for translating its address.
COLD = f"--cold-bytes={1 << 30}"
idle = nanoseconds(COLD)
near(idle - nanoseconds(), 50 + 220 / 64, 0.1)
near(nanoseconds(COLD, "--constant=translation-ns=6620") - idle, 100, 0.1)
busy = dict(workgroups=256)
assert nanoseconds(COLD, **busy) > nanoseconds(COLD, "--constant=queue-ns=0", **busy) + 10
# A lone load takes 8 ns from L2, and not the 41 of its compute unit's share of the bandwidth.
steady = ["--constant=burst-bytes=0", "--constant=queue-ns=0", COLD]
near(nanoseconds(*steady, **busy) - nanoseconds(*steady[1:], **busy), 41 - 8, 0.15)
# Stores leave more slowly than loads come.
STORE = LOAD.replace("load", "store")
for access, speed in [(LOAD, 6.4), (STORE, 6.4 / 1.35)]:
    report = estimate(access * 8 + MFMA, "gfx950", 1, 256, "s_lshl_b32 s21, s2, 22", "512")
    near(report["global_bytes"] / (report["microseconds"] - 3) / 1e6, speed)

# One workgroup more than the chip holds costs a whole round, however many rounds come before.
one = estimate(MFMA * 64, workgroups=304)
for workgroups, rounds in [(305, 2), (304 * 500, 500), (304 * 500 + 1, 501)]:
    near(estimate(MFMA * 64, workgroups=workgroups)["cycles"], rounds * one["cycles"], 0.001)
near(estimate(MFMA * 64, workgroups=304, more=["--num-cu=152"])["cycles"], 2 * one["cycles"])
for lds, count, limit in [(65536, 1, "lds"), (32768, 2, "lds"), (1024, 3, "registers")]:
    occupancy = estimate(MFMA, workgroups=9000, lds=lds)["occupancy"]
    assert (occupancy["workgroups_per_cu"], occupancy["limit"]) == (count, limit)

# Unequal workgroups: 608 of them with 1 to 608 trips end sooner if the long ones start first.
RISING, FALLING = "s_add_i32 s21, s2, 1", "s_sub_i32 s21, 608, s2"
for order, trips in [(RISING, 304 + 608), (FALLING, 609)]:
    report = estimate(MFMA * 64, workgroups=608, setup=order, trips="s21")
    near(report["cycles"], trips * one["cycles"] / 100)
    near(report["instructions"]["mfma"], 608 * 609 / 2 * 64 * 4, 0.001)

# A branch on an MFMA's result sees varied values, and too many workgroups to weigh are sampled
# fairly, whether their lengths fall steadily or repeat.
SKIP = (
    "v_accvgpr_read_b32 v8, a0; v_cmp_lt_f32 vcc, {}, v8; s_cbranch_vccz skip;" + ADD * 50 + "skip:"
)
for threshold, share in [("0", 1), ("1000.0", 0)]:
    loop = estimate(MFMA + SKIP.format(threshold))["hot_loop"]
    near(loop["instructions"]["valu"], 2 + 50 * share)
for order, mean in [
    ("s_sub_i32 s21, 99999, s2; s_lshr_b32 s21, s21, 10", 49.3),
    ("s_and_b32 s21, s2, 0x60", 49),
]:
    setup = order + "; s_add_i32 s21, s21, 1"
    report = estimate(MFMA * 9 + SKIP.format(0), workgroups=100000, setup=setup, trips="s21")
    near(report["instructions"]["mfma"], 100000 * mean * 9 * 4)

# A run reports the estimate's cycles and counts, on any number of threads.
code = assemble(START + "s_mov_b32 s21, 0; s_nop 0;" + LOAD + MFMA * 9, "gfx942")
reports = [
    simulate(code, [*launch(40, 128), *flags], [np.zeros(256, np.int32), "null"])[0]
    for flags in (["--jobs=1"], ["--jobs=3"], [f"--timeline={WORK}/t.json"])
]
reports.append(simulate(code, [*launch(40, 128), "--estimate"], ["zeros:1024", "null"])[0])
assert all(report | {"sampled": False} == reports[0] for report in reports)

# The timeline covers each wave from its first instruction to its last, with no overlap.
timeline = json.loads((WORK / "t.json").read_text())
assert timeline["version"] == 1
spans = [e for e in timeline["traceEvents"] if e["ph"] == "X"]
assert len({span["tid"] for span in spans}) == 2
own = [span["args"] for span in spans if span["tid"] == spans[0]["tid"]]
assert all(a["cycle"] + a["cycles"] == b["cycle"] for a, b in zip(own, own[1:], strict=False))
assert {"mfma", "scalar-wait", "vmem-wait"} <= {span["name"] for span in spans}
