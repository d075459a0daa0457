"""Scalar stores and atomics, and workgroups that wait for each other, in runs and in estimates."""

import numpy as np
from harness import assemble, kinds, launch, simulate, simulate_clean

# s[4:5] and s[6:7] point at the two buffers, and s2 is the workgroup.
START = "s_load_dwordx4 s[4:7], s[0:1], 0; s_waitcnt lgkmcnt(0); v_mov_b32 v1, 0;"
LGKM, VM = "s_waitcnt lgkmcnt(0);", "s_waitcnt vmcnt(0);"


def buffers():
    return [np.zeros(64, np.uint32), np.zeros(64, np.uint32)]


SCALARS = f"""s_mov_b32 s12, 5; s_mov_b32 s13, 6; s_store_dwordx2 s[12:13], s[4:5], 8;
    s_mov_b64 s[8:9], s[4:5]; s_mov_b32 s10, 28; s_mov_b32 s11, 0x27000; s_mov_b32 s14, 7;
    s_mov_b32 s15, 8; s_buffer_store_dwordx4 s[12:15], s[8:11], 16; {LGKM}
    s_atomic_dec s14, s[4:5], 0; s_atomic_dec s14, s[4:5], 8; s_atomic_add s15, s[4:5], 12 glc;
    s_mov_b32 s16, 9; s_mov_b32 s17, 6; s_atomic_cmpswap s[16:17], s[4:5], 20 glc;
    s_mov_b64 s[18:19], -1; s_atomic_add_x2 s[18:19], s[4:5], 32; {LGKM}
    s_store_dword s15, s[6:7], 0; s_store_dword s16, s[6:7], 4; s_dcache_wb"""
for chip in ["gfx90a", "gfx950"]:
    first, second = simulate_clean(assemble(START + SCALARS, chip), launch(1, 64), buffers())
    assert first[:10].tolist() == [7, 0, 4, 14, 5, 9, 7, 0, 2**32 - 1, 2**32 - 1], first
    assert second[:2].tolist() == [6, 6], second
for body, kind in [
    ("s_store_dword s2, s[4:5], 256", "out-of-bounds"),
    ("s_atomic_add_x2 s[4:5], s[4:5], 252", "out-of-bounds"),
    ("s_store_dword s20, s[4:5], 0", "unwritten"),
    ("s_mov_b32 s12, 1; s_atomic_add s12, s[4:5], 0 glc; s_mov_b32 s13, s12", "missing-wait"),
]:
    report, _ = simulate(assemble(START + body, "gfx942"), launch(1, 64), buffers())
    assert kinds(report) == {kind}, (body, report["findings"])

# Each leaves the word at offset s20 in s21.
READS = {
    "scalar": f"s_load_dword s21, s[4:5], s20 glc; {LGKM}",
    "vector": f"""v_mov_b32 v2, s20; global_load_dword v3, v2, s[4:5] sc1; {VM} s_sleep 1;
        v_readfirstlane_b32 s21, v3;""",
    # As in Triton: one lane's atomic, which the workgroup shares through LDS.
    "shared": f"""v_cmp_eq_u32 vcc, 0, v0; s_and_saveexec_b64 s[24:25], vcc; v_mov_b32 v2, s20;
        global_atomic_or v3, v2, v1, s[4:5] sc0; {VM} ds_write_b32 v1, v3;
        s_or_b64 exec, exec, s[24:25]; {LGKM} s_barrier; ds_read_b32 v3, v1; {LGKM} s_barrier;
        v_readfirstlane_b32 s21, v3;""",
}
MFMAS = "v_mfma_f32_16x16x16_f16 a[0:3], v[4:5], v[6:7], 0;" * 3


def wait(read, wanted):
    return f"top: {read} s_cmp_lt_u32 s21, {wanted}; s_cbranch_scc1 top;"


def meeting(read, count):
    """Each wave counts itself in, and waits for `count` of them."""
    arrive = "s_mov_b32 s20, 0; s_mov_b32 s12, 1; s_atomic_add s12, s[4:5], 0;"
    return arrive + wait(read, count) + MFMAS


def chain(read, last):
    """Workgroup i waits for the word i + 1, and stores one more in the word i."""
    own = "s_lshl_b32 s22, s2, 2; s_add_u32 s20, s22, 4; s_mov_b32 s21, 0;"
    own += f"s_cmp_eq_u32 s2, {last}; s_cbranch_scc1 done;" + wait(read, 1)
    return own + "done: s_add_u32 s21, s21, 1; s_store_dword s21, s[4:5], s22 glc;" + MFMAS


def attempt(body, workgroups, *flags):
    """On two compute units that hold two workgroups each."""
    code = assemble(START + body, "gfx942", lds=32768)
    flags = [*launch(workgroups, 128), "--num-cu=2", "--step-limit=200000", *flags]
    if "--estimate" in flags:
        return simulate(code, flags, ["zeros:256"] * 2)
    return simulate(code, flags, buffers())


for name, read in READS.items():
    for mode in ["--jobs=1", "--jobs=3", "--estimate"]:
        for body, result in [(meeting(read, 8), [8, 0, 0, 0]), (chain(read, 3), [4, 3, 2, 1])]:
            report, (words, _) = attempt(body, 4, mode)
            assert not report["findings"], (name, mode, report["findings"])
            # An estimate scales up its counts.
            error = abs(report["instructions"]["mfma"] / (4 * 2 * 3) - 1)
            assert error <= 0.25 * (mode == "--estimate") and report["cycles"], report
            assert mode == "--estimate" or words[:4].tolist() == result, (name, mode, words)
        # A fifth workgroup cannot start, nobody is the last, and one wave too many is awaited.
        for body, workgroups, is_full in [
            (meeting(read, 10), 5, True),
            (chain(read, 4), 5, True),
            (chain(read, 9), 4, False),
            (meeting(read, 9), 4, False),
        ]:
            report, _ = attempt(body, workgroups, mode)
            [finding] = report["findings"]
            assert (finding["kind"], finding["workgroup"]) == ("endless", 0), (name, mode, finding)
            # A loop with an atomic cannot be proved endless, so it runs to the limit.
            says_full = "1 more cannot start" in finding["message"]
            assert says_full == (is_full and name != "shared"), (name, mode, finding)

# A wait that gives up after a count is no deadlock, even if another waits for it.
TIMEOUT = f"""s_mov_b32 s20, 0; s_mov_b32 s13, 0; top: {READS["scalar"]} s_add_u32 s13, s13, s2;
    s_cmp_eq_u32 s13, 500; s_cbranch_scc1 done; s_cmp_eq_u32 s21, 0; s_cbranch_scc1 top;
    done: s_mov_b32 s13, 1; s_store_dword s13, s[4:5], 0 glc"""
for mode in ["--jobs=1", "--estimate"]:
    report, _ = attempt(TIMEOUT, 2, mode)
    assert not report["findings"], (mode, report["findings"])
