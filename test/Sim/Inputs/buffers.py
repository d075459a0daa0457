"""Buffer range checks, loads straight to LDS, half-register forms and packed atomics."""

import ml_dtypes
import numpy as np
from harness import assemble, launch, simulate_clean

equal = np.testing.assert_array_equal
WAIT = "s_waitcnt vmcnt(0) lgkmcnt(0);"
SOURCE = np.arange(1024, dtype=np.uint32).view(np.uint16) + np.uint16(0x8181)
WORDS = SOURCE.view(np.uint32)


def run(body, records=4096, chip="gfx950", source=SOURCE):
    """s[8:11] describes the source and v1 is 16 * the lane. Returns it, and each lane's v[4:7]."""
    code = assemble(
        f"""s_load_dwordx4 s[4:7], s[0:1], 0; {WAIT} v_lshlrev_b32 v1, 4, v0; s_mov_b32 m0, 0;
        s_mov_b64 s[8:9], s[4:5]; s_mov_b32 s10, {records}; s_mov_b32 s11, 0x27000;
        v_mov_b32 v4, -1; v_mov_b32 v5, -1; v_mov_b32 v6, -1; v_mov_b32 v7, -1;
        {body}; {WAIT} global_store_dwordx4 v1, v[4:7], s[6:7]""",
        chip,
    )
    return simulate_clean(code, launch(1, 64), [source, np.zeros((64, 4), np.uint32)])


# The check is by the dword: of 42 bytes, 40 can be reached, and the rest reads as 0.
CUT = np.where(np.arange(256) < 10, WORDS[:256], 0)
equal(run("buffer_load_dwordx4 v[4:7], v1, s[8:11], 0 offen", 42)[1].ravel(), CUT)
stored = run("buffer_store_dwordx4 v[4:7], v1, s[8:11], 0 offen", 42)[0].view(np.uint32)
equal(stored, np.where(np.arange(1024) < 10, 0xFFFFFFFF, WORDS))
MASKED = "v_or_b32 v2, 0x80000000, v1; buffer_load_dwordx4 v[4:7], v2, s[8:11], 0 offen"
equal(run(MASKED)[1], 0)
DIRECT = f"buffer_load_dwordx4 v1, s[8:11], 0 offen lds; {WAIT} ds_read_b128 v[4:7], v1"
equal(run(DIRECT, 42)[1].ravel(), CUT)
# The offset moves both ends, and lanes land side by side whatever their addresses.
NARROW = f"""global_load_lds_dword v1, s[4:5] offset:8; {WAIT}
    v_lshlrev_b32 v2, 2, v0; ds_read_b32 v4, v2 offset:8"""
equal(run(NARROW, chip="gfx942")[1][:, 0], WORDS[2:256:4])

HALVES = """global_load_short_d16_hi v4, v1, s[4:5]; buffer_load_ubyte_d16 v5, v1, s[8:11], 0 offen;
    global_load_sbyte v6, v1, s[4:5] offset:1; global_load_dword v7, v1, s[4:5] offset:2"""
first, second = SOURCE[:512:8].astype(np.uint32), SOURCE[2:512:8].astype(np.uint32)
wanted = [first << 16 | 0xFFFF, first & 0xFF | 0xFFFF0000, first >> 8 | 0xFFFFFF00]
equal(run(HALVES)[1].T, [*wanted, second << 16 | 0x8181])

for chip, name, kind, pair in [
    ("gfx90a", "f16", np.float16, 0x40003C00),
    ("gfx950", "bf16", ml_dtypes.bfloat16, 0x40003F80),
]:
    add = f"v_mov_b32 v2, {pair}; buffer_atomic_pk_add_{name} v2, off, s[8:11], 0 offset:4"
    equal(run(add, chip=chip, source=np.ones(6, kind))[0].astype(float), [1, 1, 65, 129, 1, 1])
